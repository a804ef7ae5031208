"""Did anything that the launch should have left alone move with it?"""

from dataclasses import replace

import numpy as np

from whymake.checks.base import FittedEstimator
from whymake.checks.series.placebos import p_value, reaching
from whymake.data.interrupted import SHORTEST, Series
from whymake.estimators.series.forecast import Gap, gap
from whymake.estimators.series.model import fit_model
from whymake.spec.check import Status
from whymake.spec.checks import CONTROL_JUMPS, NEGATIVE_CONTROL
from whymake.spec.errors import NotApplicable, listing
from whymake.spec.findings import Findings
from whymake.spec.level import USUAL, at_level
from whymake.spec.outcomes import written
from whymake.spec.settings.checks import Checks
from whymake.spec.words import number

_SUSPECT, _SURE = 0.05, 0.002
_DRAWS, _SOON = 2000, 8
_ATTENUATION = 0.25
"""Noise in a control shrinks its coefficient, so the forecast may follow a shared shock by this
share too little."""


def control_jumps(fitted: FittedEstimator[Series], checks: Checks) -> Findings:
    """The controls' joint part in the forecast is itself forecast, from its own past.

    A jump may be the treatment's doing, or a shock that the outcome shared. The data cannot say
    which, so the interval covers both.
    """
    series, model = fitted.task.sample, fitted.task.shared
    parts = {
        name: part
        for name, part in model.parts.items()
        if name not in series.design.unaffected and len(np.unique(part[series.seen])) > 2
    }
    if not parts:
        message = "The forecast leans on no control series that the launch could have moved."
        return Findings.of(CONTROL_JUMPS.result("pass", message))
    joint = replace(series.about(np.sum(list(parts.values()), axis=0)), controls={})
    tests = [joint, *_against_the_rest(series, parts)]
    chances = (_chance(each, fitted.task.rng("controls")) for each in tests)
    limits = (_SUSPECT / 2, _SUSPECT / 2 / len(parts)) if len(parts) > 1 else (_SUSPECT,)
    if all(p >= limit for p, limit in zip(chances, limits, strict=False)):
        message = "After the launch, the control series carry on as their own past foretold."
        return Findings.of(CONTROL_JUMPS.result("pass", message))
    kept = {name: x for name, x in series.controls.items() if name not in parts}
    without = replace(fitted.task, sample=replace(series, controls=kept), shared=None)
    other = fitted.fit_to(without).estimate
    steps = {name: abs(_step(part, series)) for name, part in parts.items()}
    names = listing(name for name in steps if steps[name] >= max(steps.values()) / 2)
    message = (
        f"The control series left their own forecast at the launch, and {names} moved most. If the "
        "treatment moved any, the estimate is biased. Without them it would be "
        f"{written(other.estimate, kind=series.kind)}, which the interval allows for. Remove from "
        "`covariates` any that it can affect, and list the rest in `design.unaffected`."
    )
    result = fitted.fit.estimate
    beyond = _ATTENUATION * (result.estimate - other.estimate)
    low, high = (
        min(other.ci_low, result.ci_low + beyond),
        max(other.ci_high, result.ci_high + beyond),
    )
    reach = replace(other, ci_low=low, ci_high=high)
    corrections = reaching(reach, "widened for a jump in the controls")
    return Findings.of(CONTROL_JUMPS.result("warn", message), corrections=corrections)


def _chance(series: Series, rng: np.random.Generator) -> float:
    """The p-value of a change at the launch: a step is plainest at once, a slow one over all."""
    model, ahead = fit_model(series), slice(series.origin, series.origin + series.horizon)
    paths, treated = model.forecast(model.latest, ahead.stop, _DRAWS, rng), series.treated[ahead]
    spans = (1.0 * (treated & (treated.cumsum() <= n)) for n in (1, _SOON, len(treated)))
    # The three overlap, and are worth about two tests.
    return 2 * min(p_value(gap(series.y[ahead], paths, span, USUAL)) for span in spans)


def _against_the_rest(series: Series, parts: dict[str, np.ndarray]) -> list[Series]:
    """The control that parts most from the others, with them as its own controls, if any does.

    Among controls that wander together, that is far easier to see than a move of their sum.
    """
    if len(parts) == 1:
        return []
    x = np.column_stack([series.controls[name] for name in parts])
    x = (x - x[series.past].mean(axis=0)) / x[series.past].std(axis=0)
    precision = np.linalg.inv(np.cov(x[series.past].T) + 1e-6 * np.eye(len(parts)))
    # Each one's mean residual from a regression on the rest, in its standard deviations.
    apart = abs(precision @ x[series.treated].mean(axis=0)) / np.sqrt(precision.diagonal())
    name = list(parts)[apart.argmax()]
    rest = {other: values for other, values in series.controls.items() if other != name}
    return [replace(series.about(series.controls[name]), controls=rest)] * bool(apart.max() > 0.75)


def _step(values: np.ndarray, series: Series) -> float:
    length = min(series.treated.sum(), series.past.sum())
    return float(values[series.treated][:length].mean() - values[series.past][-length:].mean())


def negative_control(fitted: FittedEstimator[Series], checks: Checks) -> Findings:
    """The same forecast, of outcomes that the treatment cannot affect."""
    series, rows = fitted.task.sample, []
    for name, values in series.negative_controls.items():
        controls = {other: x for other, x in series.controls.items() if other != name}
        other = replace(series.about(values), controls=controls)
        if other.past.sum() < SHORTEST or not (other.treated.any() and np.ptp(values[other.past])):
            raise NotApplicable(f"`{name}` has too few values, or never varies before the launch.")
        with at_level(USUAL):
            result = fitted.refit(other, fitted.task.seed)
        p = p_value(Gap(result.estimate, result.ci_low, result.ci_high))
        status: Status = "fail" if p * len(series.negative_controls) < _SURE else "pass"
        message = (
            f"The apparent effect on `{name}`, which should be 0, is {number(result.estimate)}"
        )
        cause = (
            ". Something else changed at the launch." if status == "fail" else ", as chance allows."
        )
        rows.append(NEGATIVE_CONTROL.result(status, message + cause))
    return Findings.of(*rows)
