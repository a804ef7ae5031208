"""What each job asks of the scheduler: threads, memory, time and its place in the queue.

Snakemake calls these with a job's wildcards when the job is ready to start.
"""

from dataclasses import dataclass
from math import ceil
from typing import Any

from whymake.pipeline.blueprint import Blueprint
from whymake.pipeline.store import size

_SMALL_MB, _MB_PER_THREAD = 20, 5
_MOST_THREADS = 8
_TEXT = (".csv", ".tsv", ".txt")
_FITTING = ("share", "estimate", "check", "diagnose", "calibrate", "heterogeneity", "scenarios")
_THREADED = ("share", "estimate-boosting", "calibrate", "heterogeneity", "scenarios")
_CROWDED_MB = 1000
_SLOW = ("estimate-bayes", "calibrate", "heterogeneity", "scenarios")
_FIRST = (
    *("prepare", "validate", "share", *_SLOW),
    *("estimate-boosting", "check-boosting", "estimate", "check-aipw"),
    *("notebook-checks", "notebook-methods"),
)


@dataclass(frozen=True)
class Needs:
    blueprint: Blueprint

    @property
    def small(self) -> bool:
        return self._source_mb() <= _SMALL_MB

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
        return self._source_mb()

    def _source_mb(self) -> float:
        """Every format but plain text is compressed."""
        source = self.blueprint.snapshot.path
        return (1 + size(source)) * (1.5 if source.suffix in _TEXT else 6) / 1e6


def _rank(job: str, names: tuple[str, ...]) -> int | None:
    """The first place in `names` of this job or of its kind."""
    return next((i for i, name in enumerate(names) if name in (job, job.partition("-")[0])), None)
