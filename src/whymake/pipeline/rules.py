"""What a Snakemake rule declares: files, threads, memory, time and its place in the queue.

Snakemake calls these with a job's wildcards, by which the job is looked up in the blueprint.
"""

import re
from dataclasses import dataclass
from math import ceil
from pathlib import Path
from typing import Any, Protocol

from snakemake.io import ancient

from whymake.pipeline.blueprint import Blueprint, Job
from whymake.pipeline.layout import Layout
from whymake.pipeline.store import SEAL, size
from whymake.spec.capabilities import ESTIMATORS
from whymake.spec.errors import StudyError
from whymake.spec.plan import Attempt

_MB_PER_THREAD, _MOST_THREADS = 5, 8
_FITTING = (
    "share",
    "estimate",
    "check",
    "check_primary",
    "diagnose",
    "calibrate",
    "heterogeneity",
    "mediation",
    "scenarios",
    "analysis",
)
_THREADED = ("share", "mediation", "estimate-boosting", "calibrate", "heterogeneity", "scenarios")
_CROWDED_MB = 1000
_SLOW = ("estimate-bayes", "calibrate", "heterogeneity", "scenarios")
_FIRST = (
    *("prepare", "validate", "estimate-bayes", "share", "calibrate", "heterogeneity", "scenarios"),
    *("estimate-boosting", "check-boosting", "estimate", "check_primary", "check-aipw"),
    *("notebook-checks", "notebook-methods"),
)


class Run(Protocol):
    """The blueprint is asked for only when a job is made, which in a real run follows the fetch."""

    layout: Layout

    @property
    def blueprint(self) -> Blueprint: ...


@dataclass(frozen=True)
class Jobs:
    run: Run

    @property
    def blueprint(self) -> Blueprint:
        return self.run.blueprint

    def output(self, names: str) -> str:
        """The seal of any job whose name matches this regular expression."""
        return f"{self.run.layout.store}/{{job,{names}}}/{{key,[0-9a-f]+}}/{SEAL}"

    @property
    def log(self) -> str:
        return str(self.run.layout.logs / "{job}" / "{key}.log")

    @property
    def results(self) -> str:
        """A regular expression for what publishing writes, by a relative or an absolute path."""
        study = re.sub(r"\\[{}]", ".", re.escape(f"{Path.cwd()}/"))  # Braces would be wildcards.
        return rf"(?:\./|{study})?(?:results(?:/.*)?|metrics\.json)"

    def seals(self, *names: str) -> list[str]:
        """Keys alone decide what is out of date, so Snakemake is told to ignore file times."""
        return [ancient(str(self.blueprint.entry(name).seal)) for name in names]

    def inputs(self, wildcards: Any) -> list[str]:
        """A job that is done waits for nothing, or Snakemake would run it again."""
        job = self.job(wildcards)
        done = self.blueprint.entry(job.name).seal.exists()
        if done and job.kind == "analysis":  # What it shared may now be another's job.
            return self.seals(*(n for n in job.needs if self.blueprint.entry(n).seal.exists()))
        plan = self.run.layout.blueprint  # The fetch's output, so that `--dag` joins the two.
        fetched = [] if job.needs or (done and not plan.exists()) else [ancient(str(plan))]
        return [*fetched, *self.seals(*job.needs, *(() if done else job.after))]

    def title(self, wildcards: Any) -> str:
        job = self.job(wildcards)
        if isinstance(job.step, Attempt):
            return job.step.label
        return ESTIMATORS[job.subject].title if job.kind in ("estimate", "check") else job.subject

    def job(self, wildcards: Any) -> Job:
        job = self.blueprint.jobs.get(wildcards.job)
        if job is None or job.key != wildcards.key:
            raise StudyError(f"`{wildcards.job}/{wildcards.key}` is no part of the current run.")
        return job

    def threads(self, wildcards: Any) -> int:
        """One for a small study, which gains more from running its jobs side by side."""
        # Of the other jobs only one may run at a time on a very large table, for want of memory.
        crowded = self._data_mb(wildcards.job) > _CROWDED_MB
        if _rank(wildcards.job, _FITTING if crowded else _THREADED) is None:
            return 1
        return min(ceil(self._data_mb(wildcards.job) / _MB_PER_THREAD), _MOST_THREADS)

    def mem_mb(self, wildcards: Any, attempt: int) -> int:
        return ceil(1500 + 8 * self._data_mb(wildcards.job)) * 2 ** (attempt - 1)

    def minutes(self, wildcards: Any, attempt: int) -> int:
        pace = 1 if _rank(wildcards.job, _SLOW) is None else 4
        return ceil(pace * (15 + self._data_mb(wildcards.job) / 10)) * 2 ** (attempt - 1)

    def priority(self, wildcards: Any) -> int:
        """The longest chains start first, so that no core idles at the end."""
        rank = _rank(wildcards.job, _FIRST)
        return 0 if rank is None else len(_FIRST) - rank

    def _data_mb(self, job: str) -> float:
        """The size of the rows in memory: known once they are prepared, and guessed before."""
        prepared = self.blueprint.entry("prepare")
        if self.blueprint.jobs[job].needs and prepared.seal.exists():
            return size(prepared.files) / 1e6
        return self.blueprint.source_mb


def _rank(job: str, names: tuple[str, ...]) -> int | None:
    """The first place in `names` of this job or of its kind."""
    return next((i for i, name in enumerate(names) if name in (job, job.partition("-")[0])), None)
