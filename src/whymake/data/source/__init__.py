"""Fetching a study's table. Quick to import, since the Snakefile uses it."""

import os
import pkgutil
import shutil
from functools import partial
from importlib import import_module, metadata
from pathlib import Path

from whymake.data import examples
from whymake.data.source import remote
from whymake.data.source.credentials import expand
from whymake.data.source.files import copy_folder, ending, refuse_logged
from whymake.data.source.snapshots import Snapshot, SnapshotCache, Writer, checksum
from whymake.spec.errors import StudyError, did_you_mean, listing
from whymake.spec.settings.address import variables
from whymake.spec.settings.data import Data

__all__ = ["Snapshot", "example_names", "fetch"]

REFRESH = "WHYMAKE_REFRESH"
"""Set this environment variable to 1 to download a URL again."""

_ROWS = ".parquet"


def fetch(data: Data, study: Path, folder: Path, dry_run: bool = False) -> Snapshot:
    """Copy the source into `folder`, unless it is there. A relative path starts at `study`.

    A dry run queries no database, so the file of its snapshot may not exist.
    """
    source, cache = data.source, SnapshotCache(folder)
    pinned = data.sha256.lower() if data.sha256 else None
    try:
        # A file may be called `US$M.csv`.
        address = source if os.path.exists(study / source) else expand(source)  # noqa: PTH110
        if address.startswith("example:"):
            snapshot = _example(source, address.removeprefix("example:").strip(), cache)
        elif data.query:
            snapshot = _query(data, address, pinned, study, folder, dry_run)
        elif "://" in address:
            snapshot = _remote(source, address, pinned, cache)
        else:
            path = os.path.expanduser(address)  # noqa: PTH111 (pathlib's raises on `~$a.xlsx`)
            snapshot = _local(source, study / path, cache)
    except OSError as error:
        raise StudyError(f"Could not copy `{source}`: {error.strerror}.") from None
    if pinned and snapshot.sha256 != pinned:
        upgrade = " A query that whymake 0.2.0 pinned needs the new checksum, once."
        raise StudyError(
            f"`{source}` is not the table that `data.sha256` pins: its checksum is "
            f"{snapshot.sha256}. Restore the table, or change `data.sha256` if it should differ."
            + (upgrade if data.query else "")
        )
    return snapshot


def example_names() -> list[str]:
    modules = pkgutil.iter_modules(examples.__path__)
    return sorted(m.name.replace("_", "-") for m in modules if not m.name.startswith("_"))


def _local(source: str, path: Path, cache: SnapshotCache) -> Snapshot:
    if not path.exists():
        beside = () if variables(source) else (each.name for each in path.parent.glob("*"))
        hint = did_you_mean(path.name, beside)
        raise StudyError(f"There is no file `{source}`.{hint or ' Correct `data.source`.'}")
    if path.is_dir():
        if cache.folder.resolve().is_relative_to(path.resolve()):
            raise StudyError(f"`{source}` is a folder that holds the study. Name the table in it.")
        refuse_logged(source, path.resolve().as_posix(), os.path.exists)
    copy = partial(copy_folder if path.is_dir() else shutil.copyfile, path)
    suffix = ending(path.name)
    return cache.find(checksum(path), suffix) or cache.add(copy, suffix)


def _remote(source: str, url: str, pinned: str | None, cache: SnapshotCache) -> Snapshot:
    """A download is fetched once, and so is a pinned table. A store is read each time."""
    suffix, origin = ending(url.partition("::")[0].partition("?")[0]), repr((url, None))
    if url.lower().startswith(("http://", "https://")):
        return _once(partial(remote.download, source, url), suffix, origin, pinned, cache)
    write = partial(remote.copy_from_store, source, url)
    return _once(write, suffix, origin, pinned, cache) if pinned else cache.add(write, suffix)


def _query(
    data: Data, url: str, pinned: str | None, study: Path, folder: Path, dry_run: bool
) -> Snapshot:
    """Run each time, unless pinned. A dry run takes the rows to be as they last were."""
    from whymake.data.source.database import Query
    from whymake.data.source.rows import rows_checksum

    query = Query(data.source, url, str(data.query), study)
    cache = SnapshotCache(folder, rows_checksum)
    origin = repr((url, data.query)) + ("" if pinned else " unpinned")
    if dry_run:
        unseen = pinned or "0" * 64
        known = cache.find(pinned, _ROWS) if pinned else cache.recall(origin, _ROWS)
        return known or Snapshot(folder / (unseen + _ROWS), unseen)
    if pinned:
        return _once(query.save, _ROWS, origin, pinned, cache)
    return cache.remember(origin, cache.add(query.save, _ROWS))


def _once(
    write: Writer, suffix: str, origin: str, pinned: str | None, cache: SnapshotCache
) -> Snapshot:
    again = os.environ.get(REFRESH, "") not in ("", "0")
    known = None if again else cache.recall(origin, suffix)
    if known and pinned in (None, known.sha256):
        return known
    fresh = cache.add(write, suffix)
    # The copy of a pinned table may be the last one, so no other takes its place.
    return cache.remember(origin, fresh) if pinned in (None, fresh.sha256) else fresh


def _example(source: str, name: str, cache: SnapshotCache) -> Snapshot:
    known = example_names()
    if name.replace("_", "-") not in known:
        typed = source.removeprefix("example:").strip()
        raise StudyError(
            f"There is no example `{typed}`.{did_you_mean(typed, known)} "
            f"The examples are {listing(known, most=20)}."
        )
    versions = [metadata.version(package) for package in ("numpy", "pandas", "causallib")]
    code = map(checksum, sorted(Path(examples.__path__[0]).glob("*.py")))
    key = repr((name, *code, *versions))

    def write(target: Path) -> None:
        module = import_module(f"{examples.__name__}.{name.replace('-', '_')}")
        module.table().to_csv(target, index=False, lineterminator="\n")

    return cache.recall(key, ".csv") or cache.remember(key, cache.add(write, ".csv"))
