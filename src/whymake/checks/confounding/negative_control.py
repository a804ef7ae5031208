"""The `negative_control` check: no effect may show on an outcome that cannot be affected."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, replace

import numpy as np
import pandas as pd
from scipy.special import stdtr

from whymake.checks.base import FittedEstimator
from whymake.checks.confounding.dependence import evenness
from whymake.data.sample import Sample
from whymake.estimators import aipw, regression
from whymake.estimators.base import Fit, Task
from whymake.estimators.inference.widening import widened
from whymake.estimators.nuisance.models import fit_nuisances, outcome_model
from whymake.estimators.population.robust import doubly_robust
from whymake.spec.check import CheckResult, Status
from whymake.spec.checks import NEGATIVE_CONTROL
from whymake.spec.errors import NotApplicable
from whymake.spec.findings import Findings
from whymake.spec.level import USUAL, confidence
from whymake.spec.results import Estimate
from whymake.spec.settings.adjustment import Aipw, Regression
from whymake.spec.settings.checks import Checks
from whymake.spec.settings.learners import Learners
from whymake.spec.words import number
from whymake.stats.intervals import critical

Method = Callable[[Sample], Estimate]
_ROWS, _MOST_LEVELS = 50_000, 5
_NEGLIGIBLE = 0.02
"""In standard deviations of the control. On a large table, smaller effects are detectable."""


def of_route(fitted: FittedEstimator[Sample], checks: Checks) -> Findings:
    """An instrument or a front door is tested by its own method."""
    return judge_controls(fitted.task, checks, lambda rows: fitted.refit(rows, fitted.task.seed))


def judge_controls(task: Task[Sample], checks: Checks, method: Method | None = None) -> Findings:
    """One row for each control, all judged together at `checks.alpha`.

    Left out, the `method` that estimates the effect on a control is a flexible adjustment.
    """
    results, skipped = [], []
    for name in checks.negative_controls:
        try:
            results += [_test(task, label, each, method) for label, each in _outcomes(task, name)]
        except NotApplicable as reason:
            skipped.append(
                NEGATIVE_CONTROL.result("not_evaluated", f"`{name}` was not tested. {reason}")
            )
    if not results:
        return Findings.of(*skipped)
    table = pd.DataFrame(results)
    table["p_adjusted"] = (table.pop("p") * len(table)).clip(upper=1)
    table["limit"] = table["se"] * [
        critical(d, 1 - checks.alpha / len(table)) for d in table["dof"]
    ]
    shown = ["control", "estimate", "ci_low", "ci_high", "standardised", "p_adjusted", "n"]
    judged = [_judge(row, len(task.sample)) for _, row in table.iterrows()]
    return Findings.of(*judged, *skipped, negative_controls=table[shown])


def _outcomes(task: Task[Sample], name: str) -> Iterator[tuple[str, Sample]]:
    """The sample with the control as its outcome: a number, or each common level in turn."""
    sample = task.sample
    if name in (*sample.covariates, sample.treatment, sample.outcome):
        raise NotApplicable(
            "It is the treatment, the outcome or adjusted for, so it cannot reveal a confounder. "
            "Name an outcome that is none of those."
        )
    if sample.frame[name].hasnans:
        sample = sample.take(sample.frame[name].notna().to_numpy())
    if sample.frame[name].nunique() < 2 or not np.ptp(sample.t):
        raise NotApplicable("It has fewer than two values, or has values in one arm only.")
    sample = sample.about(name)
    column = sample.frame[name]
    if column.dtype != "category":
        yield name, sample
        return
    levels = column.cat.remove_unused_categories().value_counts().index
    for level in levels[1:] if len(levels) == 2 else levels[:_MOST_LEVELS]:
        yield f"{name} = {level}", sample.with_column(name, (column == level).astype(float))


def _test(
    task: Task[Sample], label: str, whole: Sample, method: Method | None
) -> dict[str, float | str]:
    rows = whole.draw_rows(_ROWS, task.rng(NEGATIVE_CONTROL.name))
    sample = whole.reweighted(rows)
    shared = rows if len(whole) == len(task.sample) else None
    if method:
        effect = method(sample)
    else:
        effect = widened(_fit(task, sample, shared), sample).estimate
        # Small counts widen the interval on one side, and it is the side towards zero that counts.
        edge = effect.ci_low if effect.estimate > 0 else effect.ci_high
        effect = replace(effect, se=abs(effect.estimate - edge) / critical(effect.dof))
    contrast = 2 * whole.t.std() / abs(sample.step) if sample.dose else 1.0
    statistic = abs(effect.estimate) / effect.se if effect.se else np.inf
    return asdict(effect) | {
        "control": label,
        "standardised": effect.estimate * contrast / whole.y.std(),
        "negligible": _NEGLIGIBLE * evenness(whole.y),
        "p": 2 * stdtr(min(effect.dof, 1e9), -statistic),
    }


def _fit(task: Task[Sample], sample: Sample, rows: np.ndarray | None) -> Fit:
    """By flexible models where the rows allow, so that a curve is not taken for a confounder.

    The effect is that among overlapping rows, which is the one that can be measured best.
    `rows` are the sample's positions in the shared fits, unless blanks have selected it.
    """
    own = replace(
        task, sample=sample, shared=None, estimand=task.estimand if sample.dose else "ato"
    )
    try:
        if sample.dose:
            return aipw.estimate(own, Aipw())
        if task.shared and rows is not None:
            once = replace(own, shared=replace(task.shared, splits=task.shared.splits[:1, rows]))
            outcome = outcome_model(once, "spline").predictions
            return doubly_robust(own, task.shared.propensity.mean[None, rows], outcome)
        models = fit_nuisances(own, Learners(repeats=1))
        return aipw.estimate(replace(own, shared=models), Aipw())
    except NotApplicable:
        return regression.estimate(own, Regression())


def _judge(row: pd.Series, rows: int) -> CheckResult:
    size, name = abs(row["estimate"]), f"`{row['control']}`"
    interval = f"{number(row['ci_low'])} to {number(row['ci_high'])}"
    found = f"{number(row['estimate'])} ({confidence()} interval {interval})"
    status: Status = "pass"
    if size <= row["limit"] and row["p_adjusted"] < 1 - USUAL:
        status = "warn"
        message = (
            f"The treatment seems to change {name} by {found}, which it cannot. That may be "
            "chance, or a confounder that was left out. Ask what else could differ."
        )
    elif size <= row["limit"]:
        message = (
            f"The effect on {name}, which should be none, is {found}: within chance. A confounder "
            f"that moved it by less than {number(row['limit'], 2)} would go unseen."
        )
    elif abs(row["standardised"]) < row["negligible"]:
        status = "warn"
        message = (
            f"The treatment seems to change {name} by {found}, which it cannot. That is tiny, but "
            "if the effect of interest is tiny too, it may be the same bias."
        )
    else:
        status = "fail"
        message = (
            f"The treatment seems to change {name} by {found}, which it cannot. Something that is "
            "not adjusted for differs between the arms, and may bias the answer too. Measure it "
            "and adjust for it, or find an instrument."
        )
    if row["n"] < rows:
        message += f" It was tested on {row['n']:,} of {rows:,} rows."
    return NEGATIVE_CONTROL.result(status, message, size, row["limit"])
