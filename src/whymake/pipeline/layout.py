"""Where a study keeps its files."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path


@dataclass(frozen=True)
class Layout:
    study: Path
    scratch: str | None = None
    """A folder to work in, in place of `.whymake`. Such a run leaves the study as it is."""

    @contextmanager
    def importable(self) -> Iterator[None]:
        """Find the study's own modules, such as a learner. None can stand in for a package."""
        folder = str(self.study.resolve())
        sys.path.append(folder)
        try:
            yield
        finally:
            sys.path.remove(folder)

    @staticmethod
    def spare(folder: Path) -> Path:
        """A name for a new folder in this one, for files of the user's that must make way."""
        homes = (folder / f"results.yours-{n}" for n in count(1))
        return next(path for path in homes if not os.path.lexists(path))

    @property
    def params(self) -> Path:
        return self.study / "params.yaml"

    @property
    def results(self) -> Path:
        return self.study / "results"

    @property
    def marker(self) -> Path:
        """Present while `results/` is not the work of the latest run."""
        return self.study / "results.STALE.txt"

    @property
    def work(self) -> Path:
        """Everything in here can be made again."""
        return self.study / (self.scratch or ".whymake")

    @property
    def sources(self) -> Path:
        return self.work / "sources"

    @property
    def store(self) -> Path:
        return self.work / "store"

    @property
    def logs(self) -> Path:
        return self.work / "logs"

    @property
    def failures(self) -> Path:
        """Where cluster jobs say why they failed."""
        return self.work / "failures"

    @property
    def receipts(self) -> Path:
        """An empty file for each table of scores that was written, named by its checksum."""
        return self.work / "receipts"

    @property
    def provenance(self) -> Path:
        """What the user's rules made their outputs from. A scratch run shares those outputs."""
        return Layout(self.study).work / "provenance"

    @property
    def blueprint(self) -> Path:
        """The current run's jobs, saved for the cluster."""
        return self.work / "blueprint.pickle"

    @property
    def published(self) -> Path:
        """An empty file that stands for `results/` as an output, which Snakemake may remove."""
        return self.work / "published"

    @property
    def lock(self) -> Path:
        return self.work / "lock"
