"""What `whymake clean` does: free the store."""

import shutil
from pathlib import Path

from whymake.pipeline.blueprint import Blueprint
from whymake.pipeline.layout import Layout
from whymake.pipeline.store import discard_drafts, lock, size


def clean(study: Path, everything: bool = False) -> int:
    """Free what the current settings do not use, or everything. Returns the bytes freed.

    `.snakemake/` is left alone, since it also serves the user's own rules.
    """
    layout = Layout(study)
    if not layout.work.exists():
        return 0
    with lock(layout):
        discard_drafts(layout.work)
        keep = set()
        if not everything:
            with layout.importable():
                blueprint = Blueprint.of(layout)
            keep |= {blueprint.entry(name).folder for name in blueprint.jobs}
            # The notes say which download is which, so that it is not fetched again.
            keep |= {blueprint.snapshot.path, *layout.sources.glob("*.origin")}
            for sha256 in blueprint.snapshot.inputs.values():
                keep.update(layout.sources.glob(f"{sha256}*"))
        folders = (layout.store, layout.sources, layout.logs, layout.failures)
        ours = [
            layout.blueprint,
            layout.published,
            *(path for folder in folders for path in folder.glob("*")),
        ]
        return sum(_prune(path, keep) for path in ours)


def _prune(path: Path, keep: set[Path]) -> int:
    if path in keep or not path.exists():
        return 0
    if any(path in kept.parents for kept in keep):
        return sum(_prune(child, keep) for child in path.iterdir())
    freed = size(path)
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink()
    return freed
