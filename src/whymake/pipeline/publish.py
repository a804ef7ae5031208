"""Putting a finished run in `results/`, among whatever the user keeps there.

A file is removed only if its checksum shows that whymake wrote it. The folder itself is never
replaced, so it can be a mount point, a link or a git repository.
"""

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from whymake.pipeline.layout import Layout
from whymake.pipeline.store import Entry, checksum, checksums
from whymake.spec.assets import asset
from whymake.spec.inventory import INVENTORY, read_inventory, write_inventory

_SUMMARY = "summary.json"
"""It leaves first and arrives last, so a folder that has one holds a whole run."""
_DRAFT, _READY = ".whymake-draft", ".whymake-ready"
_OPTIONAL = ("effects.parquet", "posterior.nc", "scenarios.csv", "changes.csv", "mediation.csv")
"""Not every run writes these, and a reader would take them for the latest one's."""


def publish(parts: Iterable[Path], layout: Layout) -> str | None:
    """Make the files of these folders the run in `results/`. Says what had to be moved, if any."""
    results = layout.results.resolve()
    wanted: dict[str, str] = {}
    sources: dict[str, Path] = {}
    for part in parts:
        found = checksums(part)
        wanted |= found
        sources |= {name: part / name for name in found}
    changed = [name for name in wanted if _checksum(results / name) != wanted[name]]
    if not changed and read_inventory(results) == wanted:
        return _clear(layout, wanted)
    draft = results / _DRAFT
    try:
        for name in {_SUMMARY, *changed}:
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            _flush(shutil.copyfile(sources[name], draft / name))
        write_inventory(wanted, draft)
        _flush(draft / INVENTORY)
        draft.rename(results / _READY)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return resume(layout)


def is_published(parts: Iterable[Entry], layout: Layout) -> bool:
    """Whether publishing these entries would leave `results/` and its metrics as they are."""
    results = layout.results
    wanted = {name: each for part in parts for name, each in part.sealed().items()}
    return (
        read_inventory(results) == wanted
        and all(_checksum(results / name) == wanted.get(name) for name in {*wanted, *_OPTIONAL})
        and _checksum(layout.study / "metrics.json") == wanted.get("metrics.json")
    )


def resume(layout: Layout) -> str | None:
    """Move in the run that stands ready, if one does. Safe to repeat after a kill at any point."""
    results, ready = layout.results, layout.results / _READY
    shutil.rmtree(results / _DRAFT, ignore_errors=True)
    notice = None
    if (ready / _SUMMARY).exists():
        if wanted := read_inventory(ready):
            notice = _clear(layout, wanted, whole=False)
            (ready / INVENTORY).replace(results / INVENTORY)
        for name in sorted(checksums(ready), key=_SUMMARY.__eq__):
            (results / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(ready / name, results / name)
    shutil.rmtree(ready, ignore_errors=True)
    return notice


def _clear(layout: Layout, wanted: Mapping[str, str], whole: bool = True) -> str | None:
    """Remove what earlier runs wrote, and move away what is in this one's way or could pass for it.

    Unless the run is already there `whole`, the summary goes in any case.
    """
    results, stored = layout.results, list(_stored_runs(layout))
    inventory = read_inventory(results)
    last = inventory or _unlisted_run(results, stored)
    claimed = {*wanted, *last, *_OPTIONAL, *(() if inventory else [INVENTORY])}
    ours, theirs = [], set()
    for name in sorted(claimed.union(*stored), key=lambda name: (name != _SUMMARY, name)):
        found = _checksum(results / name)
        if found and any(run.get(name) == found for run in (wanted, last, *stored)):
            if found != wanted.get(name) or (name == _SUMMARY and not whole):
                ours.append(Path(name))
        elif name in claimed and os.path.lexists(results / name):
            theirs.add(Path(name))
    folders = {folder for name in wanted for folder in Path(name).parents[:-1]}
    theirs |= {f for f in folders if os.path.lexists(results / f) and not (results / f).is_dir()}

    if Path(_SUMMARY) in ours:
        (results / ours.pop(0)).unlink()
    notice = _set_aside(sorted(theirs, key=lambda path: (path != Path(_SUMMARY), path)), layout)
    for path in ours:
        (results / path).unlink()
    for folder in {path.parent for path in [*ours, *theirs]} - folders - {Path()}:
        with suppress(OSError):
            (results / folder).rmdir()
    return notice


def _stored_runs(layout: Layout) -> Iterator[dict[str, str]]:
    """The files of each run in the store, any of which git or DVC may have brought back."""
    for tables in layout.store.glob("tables/*"):
        entries = map(Entry, layout.store.glob(f"*/{tables.name}"))
        yield {name: each for entry in entries for name, each in entry.sealed().items()}


def _unlisted_run(results: Path, stored: Iterable[dict[str, str]]) -> dict[str, str]:
    """The files of a run with no inventory, as up to 0.2.0. With no store, only their names."""
    manifest = _checksum(results / "manifest.json")
    if not manifest or not (results / "estimates.csv").exists():
        return {}
    if run := next((run for run in stored if run.get("manifest.json") == manifest), None):
        return run
    pages = [path.stem for path in asset("notebooks").glob("*.ipynb")]
    patterns = ["tables/*.parquet"]
    patterns += [p for page in pages for p in (f"notebooks/{page}.ipynb", f"figures/{page}-*.png")]
    found = (path for pattern in patterns for path in results.glob(pattern))
    return {path.relative_to(results).as_posix(): "" for path in found}


def _set_aside(names: list[Path], layout: Layout) -> str | None:
    """Beside `results/`, or in it if it has a disk of its own, which may outlast the study's."""
    if not names:
        return None
    results = layout.results
    folder = layout.study if results.stat().st_dev == layout.study.stat().st_dev else results
    home = layout.spare(folder)
    for name in names:
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(results / name, home / name)
    more = f" and {len(names) - 1:,} more" if names[1:] else ""
    return (
        f"results/{names[0]}{more} had to make way for this run, and may be your work, so "
        f"{'they were' if more else 'it was'} moved to {home.relative_to(layout.study)}/."
    )


def _checksum(path: Path) -> str | None:
    return checksum(path) if path.is_file() else None


def _flush(path: Path) -> None:
    """On the disk before it is moved in, so that a power cut cannot publish an empty file."""
    with path.open("rb+") as file:
        os.fsync(file)
