"""What the simulations have in common: running repetitions on all cores, and printing tables."""

import multiprocessing
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from whymake.analysis.api import inspect
from whymake.analysis.checking import run_checks, suite
from whymake.analysis.conclusion import conclude
from whymake.analysis.estimation import estimate, share
from whymake.checks.base import Trial
from whymake.data.table import Table
from whymake.spec.capabilities import ESTIMATORS
from whymake.spec.load import validate
from whymake.spec.results import Conclusion


def repeat(function: Callable[..., Any], arguments: Iterable[Sequence[Any]]) -> Iterator[Any]:
    """Call the function on each set of arguments. `WORKERS` limits the processes."""
    os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1"))
    workers = int(os.environ.get("WORKERS", os.cpu_count() or 1))
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        yield from pool.map(partial(_call, function), arguments, chunksize=4)


def _call(function: Callable[..., Any], arguments: Sequence[Any]) -> Any:
    return function(*arguments)


def gated(frame: pd.DataFrame, given: dict[str, Any]) -> Conclusion:
    """An adjustment study, less the checks that are no estimator's gate."""
    settings = validate(given)
    prepared, primary = inspect(Table.of(frame), settings), str(settings.primary)
    shared = share(prepared, settings.learners)
    fitted = {name: estimate(prepared, name, o, shared) for name, o in settings.chosen.items()}
    (comparison,), checks = prepared.comparisons, suite("backdoor")
    task = next(prepared.tasks(comparison, "backdoor", shared))
    subjects: list[tuple[Any, Any, str]] = [(checks.diagnostics, task, "")]
    for name, options in settings.chosen.items():
        for fit in fitted[name].fits.values():
            subjects.append((checks.audits, Trial(task, name, options, fit), name))
    parts: list[Any] = list(fitted.values())
    for named, subject, owner in subjects:
        wanted = {
            gate for name in ([owner] if owner else fitted) for gate in ESTIMATORS[name].gates
        }
        gates = {key: check for key, check in named.items() if key in wanted}
        found = run_checks(gates, subject, settings.checks)
        parts += [part.tag(**comparison.labels, estimator=owner) for part in found]
    conclusion = conclude(prepared, parts, 0.0, primary, True, settings.checks)
    assert not conclusion.findings["checks"]["message"].str.startswith("The check broke").any()
    return conclusion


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
