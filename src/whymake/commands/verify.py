"""What `whymake verify` does: check that `results/` can be had again."""

import signal
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from whymake.commands.diff import show
from whymake.commands.diff.comparison import compare
from whymake.commands.run import command_line, starting
from whymake.pipeline.blueprint import Blueprint
from whymake.pipeline.layout import Layout
from whymake.pipeline.store import lock
from whymake.spec.errors import StudyError
from whymake.spec.folder import load


def verify(study: Path, args: Sequence[str] = ()) -> bool:
    """Recompute the study from nothing, and say whether every table is identical."""
    stored = load(study)
    with _recompute(study, args) as tables:
        difference = compare(stored, load(tables))
    show(difference, ("results/", "recomputed"), every_table=True)
    return difference.same


@contextmanager
def _recompute(study: Path, args: Sequence[str] = ()) -> Iterator[Path]:
    """A folder of the study's tables, made without anything that an earlier run left."""
    # Inside the study, where cluster jobs can reach it, and the next run finds it after a kill.
    layout = Layout(study)
    with lock(layout), tempfile.TemporaryDirectory(dir=layout.work, prefix="scratch-") as folder:
        scratch = Layout(study, f"{layout.work.name}/{Path(folder).name}")
        command = command_line(study, ["tables", *args, "--config", f"scratch={scratch.scratch}"])
        with starting(study):
            process = subprocess.Popen(command, cwd=study)
        # Left alone, it would go on working after this command had ended.
        before = signal.signal(signal.SIGTERM, lambda *_: process.terminate())
        with process:
            failed = process.wait()
        signal.signal(signal.SIGTERM, before)
        if failed:
            raise StudyError("The study could not be recomputed, so nothing was compared.")
        yield study / Blueprint.load(scratch).entry("tables").files
