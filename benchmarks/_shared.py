"""What the simulations have in common: running repetitions on all cores, and printing tables."""

import multiprocessing
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from whymake.analysis.memory import Steps
from whymake.data.table import Table
from whymake.spec.findings import Conclusion
from whymake.spec.load import validate


def repeat(function: Callable[..., Any], arguments: Iterable[Sequence[Any]]) -> Iterator[Any]:
    """Call the function on each set of arguments. `WORKERS` limits the processes."""
    os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1"))
    workers = int(os.environ.get("WORKERS", os.cpu_count() or 1))
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        yield from pool.map(partial(_call, function), arguments, chunksize=4)


def _call(function: Callable[..., Any], arguments: Sequence[Any]) -> Any:
    return function(*arguments)


def gated(frame: pd.DataFrame, given: dict[str, Any], *estimators: str) -> Iterator[Conclusion]:
    """A run's own steps, less the checks that are no gate, with each estimator as the primary.

    With none named, it is the study's own primary.
    """
    data = {"source": "frame", **given.get("data", {})}
    steps = Steps(Table.of(frame), validate(given | {"data": data}))
    if "question" not in given:
        yield steps.result("conclude")
        return
    for conclusion in steps.answers(*estimators or [steps.primary()]):
        messages = conclusion.findings["checks"]["message"]
        assert not any(message.startswith("The check broke") for message in messages)
        yield conclusion


def percent(hits: Collection[bool]) -> str:
    """A share with its Monte Carlo standard error."""
    if len(hits) == 0:
        return "–"
    share = np.mean(hits)
    return f"{100 * share:.1f} ± {100 * np.sqrt(share * (1 - share) / len(hits)):.1f}"


def show(headers: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print a Markdown table, a row at a time."""
    print("| " + " | ".join(headers) + " |\n" + "|---" * len(headers) + "|", flush=True)
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
