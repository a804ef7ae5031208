"""Spreading independent fits over the cores. The results are the same on any number of them."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

from whymake.spec.progress import counted

T = TypeVar("T")
R = TypeVar("R")

_CELLS = 200_000
"""On a smaller matrix most of the time goes to Python, where threads only wait for each other."""


def cores_for(cells: int) -> int:
    """How many to use on a matrix of this size. The pipeline gives a job's share as OpenMP's."""
    if cells < _CELLS:
        return 1
    from joblib import cpu_count

    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(int(limit), 1) if limit.isdigit() else cpu_count()


def spread(function: Callable[[T], R], jobs: Sequence[T], cores: int) -> list[R]:
    if cores == 1:
        return list(map(function, counted(jobs, "fit")))
    with ThreadPoolExecutor(cores) as pool:
        context = copy_context()  # A new thread would start without the confidence level.
        results = pool.map(lambda job: context.copy().run(function, job), jobs)
        return [next(results) for _ in counted(jobs, "fit")]
