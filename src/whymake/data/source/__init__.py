"""Fetching a study's table. Quick to import, since the Snakefile uses it."""

import os
import pkgutil
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from importlib import import_module, metadata
from pathlib import Path

from whymake.data import examples
from whymake.data.source import remote
from whymake.data.source.credentials import expand
from whymake.data.source.files import copy_folder, ending, refuse_database, refuse_logged
from whymake.data.source.snapshots import Snapshot, SnapshotCache, Writer, checksum
from whymake.spec.errors import StudyError, did_you_mean, listing
from whymake.spec.settings.address import variables
from whymake.spec.settings.data import Data, Source

__all__ = ["Snapshot", "example_names", "fetch", "local_files"]

REFRESH = "WHYMAKE_REFRESH"
"""Set this environment variable to 1 to download a URL again."""

_ROWS = ".parquet"
_FILE_URL = re.compile(r"^(?:file://|(?:sqlite|duckdb)[+\w]*:///)([^?:]+)(?:\?.*)?$")
_READING = {*Source.model_fields, "categorical", "numeric", "cluster"} - {"source", "sha256"}
"""The settings that bear on what a query sees of its sources."""
_QUERY_PACKAGES = ("duckdb", "pandas", "pyarrow", "pyreadstat", "python-calamine")


def fetch(data: Data, study: Path, folder: Path, dry_run: bool = False) -> Snapshot:
    """Put the study's table in `folder`, unless it is there. A relative path starts at `study`.

    A dry run copies, downloads and runs nothing, so the file of its snapshot may not exist.
    """
    cache = SnapshotCache(folder, dry_run=dry_run)
    if not data.query:
        return _one(data, study, cache)
    sources = data.sources
    first, *others = sources.values()
    databases = [name for name, each in sources.items() if _is_database(_address(each, study))]
    if databases and others:
        raise StudyError(
            f"The source `{databases[0]}` is a database, which cannot be one of several. Export "
            "its rows to a file, or make it the only source and join its tables in `data.query`."
        )
    pinned = data.sha256.lower() if data.sha256 else None
    if databases:
        snapshot = _query_database(first, data.query, pinned, study, folder, dry_run)
    else:
        snapshot = _query_files(data, study, cache)
    # A file that was pinned stays so when it is given a query.
    accepted = [snapshot.sha256, *(() if others else snapshot.inputs.values())]
    if pinned and pinned not in accepted and not dry_run:
        upgrade = " A query that whymake 0.2.0 pinned needs the new checksum, once."
        raise StudyError(
            _not_pinned("The result of `data.query`", snapshot) + upgrade * len(databases)
        )
    return snapshot


def local_files(data: Data, study: Path) -> list[Path]:
    """The files and folders on this machine that `fetch` reads, whether or not they exist yet."""
    addresses = (_address(each, study) for each in data.sources.values())
    names = (_FILE_URL.sub(r"\1", address) for address in addresses)
    return list(dict.fromkeys(_path(name, study) for name in names if _is_path(name)))


def example_names() -> list[str]:
    modules = pkgutil.iter_modules(examples.__path__)
    return sorted(m.name.replace("_", "-") for m in modules if not m.name.startswith("_"))


def _address(data: Data, study: Path) -> str:
    source = str(data.source)
    # A file may be called `US$M.csv`.
    return source if os.path.exists(study / source) else expand(source)  # noqa: PTH110


def _is_path(address: str) -> bool:
    return "://" not in address and not address.startswith("example:")


def _path(address: str, study: Path) -> Path:
    return study / os.path.expanduser(address)  # noqa: PTH111 (pathlib's raises on `~$a.xlsx`)


def _is_database(address: str) -> bool:
    """A URL is a database's unless it is the web's or a store's."""
    if "://" not in address:
        return False
    from fsspec import available_protocols, registry

    return address.partition(":")[0].lower() not in (*available_protocols(), *registry)


@contextmanager
def _copying(what: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StudyError(f"Could not copy {what}: {error.strerror}.") from None


def _not_pinned(what: str, snapshot: Snapshot) -> str:
    return (
        f"{what} is not the table that `data.sha256` pins: its checksum is {snapshot.sha256}. "
        "Restore the table, or change `data.sha256` if it should differ."
    )


def _one(data: Data, study: Path, cache: SnapshotCache, in_place: bool = False) -> Snapshot:
    """A source that is no database. With `in_place`, a local one is hashed and not copied."""
    source, address = str(data.source), _address(data, study)
    pinned = data.sha256.lower() if data.sha256 else None
    with _copying(f"`{source}`"):
        if _is_path(address):
            snapshot = _local(source, _path(address, study), cache, in_place)
        elif address.startswith("example:"):
            snapshot = _example(source, address.removeprefix("example:").strip(), cache)
        else:
            snapshot = _remote(source, address, pinned, cache)
    if pinned and snapshot.sha256 != pinned and not cache.dry_run:
        raise StudyError(_not_pinned(f"`{source}`", snapshot))
    return snapshot


def _local(source: str, path: Path, cache: SnapshotCache, in_place: bool) -> Snapshot:
    suffix = ending(path.name)
    if not path.exists():
        if cache.dry_run:  # A rule may be about to make it.
            return cache.unseen(suffix)
        beside = () if variables(source) else (each.name for each in path.parent.glob("*"))
        hint = did_you_mean(path.name, beside)
        raise StudyError(f"There is no file `{source}`.{hint or ' Correct `data.source`.'}")
    if path.is_dir():
        if cache.folder.resolve().is_relative_to(path.resolve()):
            raise StudyError(f"`{source}` is a folder that holds the study. Name the table in it.")
        refuse_logged(source, path.resolve().as_posix(), os.path.exists)
    else:
        refuse_database(source, path)
    if in_place:
        return Snapshot(path, checksum(path))
    copy = partial(copy_folder if path.is_dir() else shutil.copyfile, path)
    if cache.dry_run:
        return cache.unseen(suffix, checksum(path))
    return cache.find(checksum(path), suffix) or cache.add(copy, suffix)


def _remote(source: str, url: str, pinned: str | None, cache: SnapshotCache) -> Snapshot:
    """A download is fetched once, and so is a pinned table. A store is read each time."""
    suffix, origin = ending(url.partition("::")[0].partition("?")[0]), repr((url, None))
    if url.lower().startswith(("http://", "https://")):
        return _once(partial(remote.download, source, url), suffix, origin, pinned, cache)
    write = partial(remote.copy_from_store, source, url)
    if pinned:
        return _once(write, suffix, origin, pinned, cache)
    return _each_time(write, suffix, origin + " unpinned", cache)


def _query_files(data: Data, study: Path, cache: SnapshotCache) -> Snapshot:
    """Run only if the sources, the query, or what reads and runs them has changed."""
    files = {name: _one(each, study, cache, in_place=True) for name, each in data.sources.items()}
    inputs = {name: file.sha256 for name, file in files.items()}
    endings = [ending(file.path.name) for file in files.values()]
    reading = [each.model_dump(include=_READING) for each in data.sources.values()]
    software = _software(_QUERY_PACKAGES, Path(__file__).parents[1])
    origin = repr((data.query, inputs, endings, reading, software))

    def write(target: Path) -> str:
        from whymake.data.source.query import save

        rows = save(data, {name: each.path for name, each in files.items()}, target)
        for name, each in files.items():
            if checksum(each.path) != each.sha256:
                raise StudyError(f"The source `{name}` changed while it was read. Run again.")
        return f".{rows}{_ROWS}"

    with _copying("the result of `data.query`"):
        stored = cache.recall(origin, _ROWS)
        if not stored and cache.dry_run:
            return replace(cache.unseen(_ROWS), inputs=inputs)
        stored = stored or cache.remember(origin, cache.add(write, _ROWS))
    # The name holds the checksum of its bytes, which is quick to check, and then that of its rows.
    return Snapshot(stored.path, stored.path.name.split(".")[1], inputs)


def _query_database(
    data: Data, text: str, pinned: str | None, study: Path, folder: Path, dry_run: bool
) -> Snapshot:
    """Run each time, unless pinned."""
    from whymake.data.source.database import Query
    from whymake.data.source.rows import rows_checksum

    url = _address(data, study)
    query = Query(str(data.source), url, text, study)
    cache = SnapshotCache(folder, rows_checksum, dry_run)
    origin = repr((url, text)) + ("" if pinned else " unpinned")
    with _copying(f"`{data.source}`"):
        if pinned and dry_run:
            return cache.unseen(_ROWS, pinned)
        if pinned:
            return _once(query.save, _ROWS, origin, pinned, cache)
        return _each_time(query.save, _ROWS, origin, cache)


def _each_time(write: Writer, suffix: str, origin: str, cache: SnapshotCache) -> Snapshot:
    """A dry run takes the table to be as it last was."""
    known = cache.recall(origin, suffix) if cache.dry_run else None
    return known or cache.remember(origin, cache.add(write, suffix))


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
    key = repr((name, *_software(("numpy", "pandas", "causallib"), Path(examples.__path__[0]))))

    def write(target: Path) -> None:
        module = import_module(f"{examples.__name__}.{name.replace('-', '_')}")
        module.table().to_csv(target, index=False, lineterminator="\n")

    return cache.recall(key, ".csv") or cache.remember(key, cache.add(write, ".csv"))


def _software(packages: Iterable[str], code: Path) -> list[str]:
    """The checksums of the modules in a folder, and the versions of these packages."""
    return [*map(checksum, sorted(code.rglob("*.py"))), *map(metadata.version, packages)]
