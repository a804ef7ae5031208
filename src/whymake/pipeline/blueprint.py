"""A run's jobs and their content keys, fixed once its table is fetched."""

import pickle
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from whymake.data.source import Snapshot, fetch
from whymake.pipeline import keys
from whymake.pipeline.further import Further, source_key
from whymake.pipeline.imports import read_by_code, read_by_notebook
from whymake.pipeline.layout import Layout
from whymake.pipeline.provenance import content
from whymake.pipeline.store import Entry, size, write_whole
from whymake.report import notebooks
from whymake.spec.analyses import Segments, everyones, whole_plan
from whymake.spec.errors import StudyError
from whymake.spec.load import read_settings
from whymake.spec.own_notebooks import OwnNotebook, own_notebooks
from whymake.spec.plan import SOURCE, Step
from whymake.spec.settings.study import Settings

_SMALL_MB = 20
_TEXT = (".csv", ".tsv", ".txt")


@dataclass(frozen=True)
class Job:
    name: str
    key: str
    needs: tuple[str, ...]
    """The jobs whose results it reads."""
    step: Step | None = None
    """What it computes, if it belongs to the analysis and not to the report."""
    notebook: OwnNotebook | None = None
    """The user's notebook that it runs, as it was when the run began."""
    code: str = ""
    """The key of that notebook and its imports."""

    @property
    def after(self) -> tuple[str, ...]:
        return self.step.after if self.step else ()

    @property
    def kind(self) -> str:
        return self.name.partition("-")[0]

    @property
    def subject(self) -> str:
        """Which estimator, notebook or part."""
        return self.name.partition("-")[2]

    @property
    def expendable(self) -> bool:
        """It concerns one estimator or one further analysis, so the run can go on without it."""
        return self.kind in ("estimate", "check", "check_primary", "analysis")


@dataclass(frozen=True)
class Blueprint:
    """All that a job may know. Editing params.yaml or the data does not reach a run under way."""

    layout: Layout
    settings: Settings
    snapshot: Snapshot
    manifest: dict[str, Any]
    jobs: dict[str, Job]
    further: Further

    @classmethod
    def of(cls, layout: Layout, settings: Settings | None = None, dry_run: bool = False) -> Self:
        """Fetch the table, and work out the jobs. Left out, the settings are params.yaml's."""
        settings = settings or read_settings(layout.params)
        snapshot = fetch(settings.data, layout.study, layout.sources, dry_run)
        code, versions = keys.code(), keys.versions()
        further = Further.of(layout, settings, snapshot, dry_run)
        software, everyone = keys.key(code["analysis"], versions), everyones(settings)
        jobs = _analysis(settings, snapshot, further, software, layout.study)
        read = _contents(read_by_code(everyone, layout.study))
        manifest = {
            "seed": settings.seed,
            "data": _provenance(settings, snapshot, further),
            "code": code,
            "versions": versions | keys.own_code(everyone) | read,
            "steps": {name: job.key for name, job in jobs.items()},
        }
        jobs |= _reporting(
            settings, keys.key(settings, manifest), layout.study, last=list(jobs)[-1]
        )
        return cls(layout, settings, snapshot, manifest, jobs, further)

    @classmethod
    def load(cls, layout: Layout) -> Self:
        return pickle.loads(layout.blueprint.read_bytes())

    def save(self) -> None:
        write_whole(self.layout.blueprint, pickle.dumps(self))

    def entry(self, name: str) -> Entry:
        return Entry(self.layout.store / name / self.jobs[name].key)

    @property
    def published(self) -> list[str]:
        """The jobs whose files make up `results/`."""
        return [name for name, job in self.jobs.items() if job.step is None]

    @property
    def source_mb(self) -> float:
        """A guess at the table's size in memory. Every format but plain text is compressed."""
        source = self.snapshot.path
        return (1 + size(source)) * (1.5 if source.suffix in _TEXT else 6) / 1e6

    @property
    def small(self) -> bool:
        return self.source_mb <= _SMALL_MB

    def verified(self, names: Iterable[str]) -> list[Entry]:
        """These jobs' entries, checked once more just before they are read."""
        entries = [self.entry(name) for name in names]
        if damaged := [entry for entry in entries if not entry.intact()]:
            for entry in damaged:
                entry.discard()
            raise StudyError("A stored result was damaged during the run. Run again to remake it.")
        return entries

    def pending(self, targets: Iterable[str]) -> set[str]:
        """Discard what cannot be trusted on the way to the targets, and name the jobs to run.

        What lies behind an intact entry is not needed, so it is not read.
        """
        pending: set[str] = set()
        seen, stack = set(), list(targets)
        while stack:
            if (name := stack.pop()) in seen:
                continue
            seen.add(name)
            job, entry = self.jobs[name], self.entry(name)
            if entry.provisional or not entry.intact():
                entry.discard()
                pending.add(name)
                stack += [*job.needs, *job.after]
        return pending


def expected_jobs(settings: Settings) -> int:
    """About how many jobs a first run has. It serves the count of progress until the fetch."""
    return len(whole_plan(settings, Segments())) + len(["tables", *notebooks(settings), "report"])


def _provenance(settings: Settings, snapshot: Snapshot, further: Further) -> dict[str, Any]:
    """The source as typed, the table's checksum, and those of the files that a query read."""
    found = {**settings.data.model_dump(mode="json", include={"source"}), "sha256": snapshot.sha256}
    if snapshot.inputs:
        found["sources"] = dict(snapshot.inputs)
    if further.checksums:
        found["further"] = further.checksums
    return found


def _analysis(
    settings: Settings, snapshot: Snapshot, further: Further, software: str, study: Path
) -> dict[str, Job]:
    known = {SOURCE: source_key(snapshot, settings.data), **further.keys}
    jobs = {}
    for step in whole_plan(settings, further.segments):
        inputs = [known[name] for name in step.needs]
        own = keys.own_code(step.settings) | _contents(read_by_code(step.settings, study))
        known[step.name] = keys.key(step.function, step.settings, step.level, inputs, software, own)
        needs = tuple(name for name in step.needs if name in jobs)
        jobs[step.name] = Job(step.name, known[step.name], needs, step)
    return jobs


def _contents(files: dict[str, Path]) -> dict[str, str]:
    return {name: str(content(file)) for name, file in files.items()}


def _reporting(settings: Settings, key: str, study: Path, last: str) -> dict[str, Job]:
    """The tables hold the settings and the manifest, so any change at all gives a new key."""
    pages = {name: Job(f"notebook-{name}", key, ("tables",)) for name in notebooks(settings)}
    for name, notebook in own_notebooks(study, settings.report).items():
        code = keys.notebook(notebook, study)
        own = keys.key(key, code, _contents(read_by_notebook(notebook, study)))
        pages[name] = replace(pages[name], key=own, notebook=notebook, code=code)
    further = [page.key for page in pages.values() if page.notebook]
    needs = ("tables", *(page.name for page in pages.values()))
    report = Job("report", keys.key(further) if further else key, needs)
    jobs = [Job("tables", key, (last,)), *pages.values(), report]
    return {job.name: job for job in jobs}
