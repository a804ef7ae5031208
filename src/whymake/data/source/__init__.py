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
from whymake.data.source.formats import ending
from whymake.data.source.snapshots import Shelf, Snapshot, checksum, parts
from whymake.spec.errors import StudyError, did_you_mean, listing
from whymake.spec.settings.data import Data

__all__ = ["Snapshot", "example_names", "fetch"]

REFRESH = "WHYMAKE_REFRESH"
"""Set this environment variable to 1 to download a URL again."""


def fetch(data: Data, study: Path, cache: Path) -> Snapshot:
    """Copy the source into `cache`, unless it is there. A relative path starts at `study`."""
    shelf, address = Shelf(cache), expand(data.source)
    pinned = data.sha256.lower() if data.sha256 else None
    try:
        if address.startswith("example:"):
            snapshot = _example(address.removeprefix("example:").strip(), shelf)
        elif "://" in address or data.query:
            snapshot = _remote(data, address, pinned, study, shelf)
        else:
            path = os.path.expanduser(address)  # noqa: PTH111 (pathlib's raises on `~$a.xlsx`)
            snapshot = _local(data.source, study / path, shelf)
    except OSError as error:
        raise StudyError(f"Could not copy `{data.source}`: {error.strerror}.") from None
    if pinned and snapshot.sha256 != pinned:
        raise StudyError(
            f"`{data.source}` is not the table that `data.sha256` pins: its checksum is "
            f"{snapshot.sha256}. Restore the table, or change `data.sha256` if it should differ."
        )
    return snapshot


def example_names() -> list[str]:
    modules = pkgutil.iter_modules(examples.__path__)
    return sorted(m.name.replace("_", "-") for m in modules if not m.name.startswith("_"))


def _local(source: str, path: Path, shelf: Shelf) -> Snapshot:
    if not path.exists():
        hint = did_you_mean(path.name, (each.name for each in path.parent.glob("*")))
        raise StudyError(f"There is no file `{source}`.{hint or ' Correct `data.source`.'}")

    def copy(target: Path) -> None:
        if not path.is_dir():
            shutil.copyfile(path, target)
            return
        target.mkdir()
        for name in parts(path):
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path / name, target / name)

    if path.is_dir() and shelf.folder.resolve().is_relative_to(path.resolve()):
        raise StudyError(f"`{source}` is a folder that holds the study. Name the table in it.")
    suffix = ending(path.name)
    return shelf.find(checksum(path), suffix) or shelf.add(copy, suffix)


def _remote(data: Data, url: str, pinned: str | None, study: Path, shelf: Shelf) -> Snapshot:
    """A pinned table is fetched once. So is a download; stores and databases are read each time."""
    again = os.environ.get(REFRESH, "") not in ("", "0")
    suffix = ".parquet" if data.query else ending(url.partition("::")[0].partition("?")[0])
    if data.query:
        write = partial(remote.run_query, data.source, url, data.query, study)
        once = pinned is not None
    elif url.lower().startswith(("http://", "https://")):
        write, once = partial(remote.download, data.source, url), True
    else:
        write, once = partial(remote.copy_from_store, data.source, url), pinned is not None
    if not once:
        return shelf.add(write, suffix)
    key = repr((url, data.query))
    known = None if again else shelf.recall(key, suffix)
    if known and pinned in (None, known.sha256):
        return known
    return shelf.add(write, suffix, key)


def _example(name: str, shelf: Shelf) -> Snapshot:
    known = example_names()
    if name.replace("_", "-") not in known:
        raise StudyError(
            f"There is no example `{name}`.{did_you_mean(name, known)} "
            f"The examples are {listing(known, most=20)}."
        )
    versions = [metadata.version(package) for package in ("numpy", "pandas", "causallib")]
    code = map(checksum, sorted(Path(examples.__path__[0]).glob("*.py")))
    key = repr((name, *code, *versions))

    def write(target: Path) -> None:
        module = import_module(f"{examples.__name__}.{name.replace('-', '_')}")
        module.table().to_csv(target, index=False, lineterminator="\n")

    return shelf.recall(key, ".csv") or shelf.add(write, ".csv", key)
