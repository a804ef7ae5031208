"""The specification curve: the estimate under other defensible choices."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from whymake.checks.decision import Decision, amount, answers, clearance
from whymake.data.rows.indicators import with_flags
from whymake.data.sample import Sample
from whymake.estimators import aipw, regression
from whymake.estimators.arms import require_arms
from whymake.estimators.base import Fit, Task
from whymake.estimators.inference.ratios import is_relative, on_scale
from whymake.estimators.nuisance.models import bounded, fit_nuisances
from whymake.estimators.population.robust import doubly_robust
from whymake.estimators.population.tilting import arm_means, balancing_weights, difference
from whymake.graph.adjustment import valid_sets
from whymake.spec.check import Status
from whymake.spec.checks import SPECIFICATION_CURVE
from whymake.spec.errors import NotApplicable, listing
from whymake.spec.findings import Findings
from whymake.spec.settings.adjustment import Aipw, Regression
from whymake.spec.settings.checks import Checks
from whymake.spec.settings.learners import Learners
from whymake.spec.words import count

_SETS, _ROWS, _TRIMS = 5, 10_000, (0.0, 0.02, 0.05, 0.1)


def specifications(task: Task[Sample], checks: Checks) -> Findings:
    """Each valid adjustment set, by three estimators, at each trimming level that drops rows."""
    if task.shared is None:
        return Findings()
    most = max(_ROWS, 5 * task.sample.width)
    kept = task.sample.draw_rows(most, task.rng("specifications"))
    few, rows = task.sample.reweighted(kept), []
    for index, names in enumerate(_sets(task)):
        variant = replace(task, sample=few.adjusting_for(names), quick=True)
        with suppress(NotApplicable):
            found = _by_dose(variant) if task.sample.dose else _by_arms(variant, kept, index == 0)
            for method, trim, fit in found:
                each = on_scale(fit, task.sample)
                labels = (index + 1, listing(names, 12) or "nothing", method, trim)
                rows.append((*labels, each.estimate, each.se, each.ci_low, each.ci_high, each.n))
    columns = ["set", "adjusted", "method", "trim", "estimate", "se", "ci_low", "ci_high", "n"]
    table = pd.DataFrame(rows, columns=columns).assign(capped=len(kept) < len(task.sample))
    return Findings.of(specifications=table)


def _sets(task: Task[Sample]) -> list[tuple[str, ...]]:
    """The set in use first. Only a graph or an experiment says which others are valid."""
    sample = task.sample
    others: list[tuple[str, ...]] = [()] if task.randomised else []
    if task.dag is not None:
        others = valid_sets(task.dag, sample.treatment, sample.outcome, _SETS)
    others = [with_flags(names, sample.frame) for names in others]
    others = [names for names in others if set(names) != set(sample.covariates)]
    return [sample.covariates, *(n for n in others if set(n) <= set(sample.frame))][:_SETS]


def _by_dose(task: Task[Sample]) -> Iterator[tuple[str, float, Fit]]:
    if not is_relative(task.sample):  # A slope gives no untreated mean.
        yield "regression", 0.0, regression.estimate(task, Regression())
    yield "aipw", 0.0, aipw.estimate(replace(task, shared=None), Aipw())


def _by_arms(
    task: Task[Sample], kept: np.ndarray, in_use: bool
) -> Iterator[tuple[str, float, Fit]]:
    models = task.shared if in_use else fit_nuisances(task, Learners(folds=3, repeats=1))
    rows = kept if in_use else slice(None)
    assert models.outcome
    propensities, outcomes = (m.predictions[..., rows] for m in (models.propensity, models.outcome))
    e = propensities.mean(axis=0)
    trims = {int((np.minimum(e, 1 - e) >= trim).sum()): trim for trim in reversed(_TRIMS)}
    for trim in sorted(trims.values()):
        inside = np.minimum(e, 1 - e) >= trim
        sample = task.sample.take(inside)
        require_arms(sample, rows=10)
        trimmed = replace(task, sample=sample, shared=None)
        fit = doubly_robust(trimmed, propensities[:, inside], outcomes[..., inside])
        yield "aipw", trim, fit
        weights = sample.w * balancing_weights(sample.t, bounded(trimmed, e[inside]), task.estimand)
        result, means = difference(sample, *arm_means(sample, weights, sample.y), "")
        yield "ipw", trim, Fit(result, means=means)
        yield "regression", trim, regression.estimate(trimmed, Regression())


def specification_curve(decision: Decision, checks: Checks) -> Findings:
    """Warns if another defensible analysis points the other way."""
    rows, curve = answers(decision), decision.findings["specifications"]
    if decision.primary not in rows.index or curve.empty:
        return Findings()
    primary = rows.loc[decision.primary]
    side = 1 if primary["estimate"] > decision.threshold else -1
    # Against an inconclusive answer, or from a part of the rows, only a conclusive one is news.
    capped = curve["capped"].any()
    errors = 1 if clearance(primary, decision.threshold) and not capped else 2
    contrary = curve[side * (curve["estimate"] - decision.threshold) < -errors * curve["se"]]
    message = (
        f"Over {count(len(curve), 'defensible choice')} of analysis, the estimate runs from "
        f"{amount(decision, curve['estimate'].min(), unit=False)} to "
        f"{amount(decision, curve['estimate'].max())}. "
    )
    if contrary.empty:
        message += "None lies clearly on the other side of the threshold."
    else:
        message += (
            f"In {len(contrary)} it lies clearly on the other side of the threshold, so the "
            "conclusion depends on those choices. See which they are before acting on it."
        )
    if capped:
        message += f" They were fitted on {curve['n'].max():,} of the rows."
    status: Status = "pass" if contrary.empty else "warn"
    check = SPECIFICATION_CURVE.result(status, message, len(contrary), 0)
    return Findings.of(check).tag(estimator=decision.primary)
