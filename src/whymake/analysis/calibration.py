"""The step that tries every estimator on simulated outcomes."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from whymake.analysis.designs.base import Comparison, Prepared, Shared
from whymake.analysis.preparation import why_not
from whymake.checks.self_test.plasmode import Plasmode
from whymake.estimators.base import Task
from whymake.estimators.inference.ratios import on_scale
from whymake.estimators.inference.widening import widened
from whymake.spec.capabilities import ESTIMATORS
from whymake.spec.checks import CALIBRATION
from whymake.spec.errors import NotApplicable
from whymake.spec.findings import Findings
from whymake.spec.lazy import resolve
from whymake.spec.outcomes import DURATIONS
from whymake.spec.seeds import derive
from whymake.spec.settings.base import Model
from whymake.spec.settings.checks import Calibration
from whymake.spec.settings.learners import Learners

log = logging.getLogger(__name__)
_KEPT = ("estimate", "ci_low", "ci_high")


def calibrate(
    prepared: Prepared,
    shared: Shared,
    estimators: Mapping[str, Model],
    learners: Learners,
    calibration: Calibration,
    job: int,
) -> Findings:
    """This job's repetitions. Each has its own seed, so how they are shared out is immaterial."""
    jobs = min(calibration.jobs, calibration.repetitions)
    repetitions = np.array_split(np.arange(calibration.repetitions), jobs)[job].tolist()
    parts = []
    for comparison in prepared.comparisons:
        try:
            if "backdoor" not in comparison.samples:
                raise NotApplicable("Outcomes can be simulated only if all confounders are known.")
            if comparison.kind in DURATIONS:
                raise NotApplicable("It does not apply to a time to an event.")
            task = next(prepared.tasks(comparison, "backdoor", shared))
            if task.shared is None:
                raise NotApplicable("An arm has too few rows to fit a model to simulate from.")
            plasmode = Plasmode.of(task, calibration.effect)
        except NotApplicable as reason:
            if job == 0:
                found = Findings.of(CALIBRATION.result("not_evaluated", str(reason)))
                parts.append(found.tag(**comparison.labels, estimator=""))
            continue
        usable = dict(_usable(estimators, comparison))
        rows = []
        for repetition in repetitions:
            sample = plasmode.draw(task.rng("calibration", repetition))
            seed = derive(task.seed, "calibration fit", repetition)
            run = replace(task, sample=sample, seed=seed, shared=None)
            if any(ESTIMATORS[name].shared for name in usable):
                run = replace(run, shared=prepared.design.share(run, "backdoor", learners))
            labels = {"repetition": repetition, "truth": plasmode.truth}
            rows += [labels | _attempt(run, name, options) for name, options in usable.items()]
        parts.append(Findings.of(calibration_runs=pd.DataFrame(rows)).tag(**comparison.labels))
    return Findings.merge(parts)


def _usable(estimators: Mapping[str, Model], comparison: Comparison) -> Iterator[tuple[str, Model]]:
    for name, options in estimators.items():
        if ESTIMATORS[name].strategy == "backdoor" and not why_not(name, comparison):
            yield name, options


def _attempt(task: Task[Any], name: str, options: Model) -> dict[str, Any]:
    estimate = resolve(f"estimators.{ESTIMATORS[name].module}:estimate")
    result = None
    try:
        fit = widened(estimate(replace(task, quick=True), options), task.sample)
        result = on_scale(fit, task.sample)
    except NotApplicable:
        pass
    except Exception:  # It counts as a miss, and must not lose the study.
        log.exception("%s failed on a simulated outcome", name)
    return {"estimator": name} | {key: getattr(result, key, np.nan) for key in _KEPT}
