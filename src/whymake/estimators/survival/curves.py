"""What the estimators share: curves from pseudo-outcomes, intervals for few events, and tables."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from whymake.data.follow_up import CENSORED, EVENT, FollowUp
from whymake.data.sample import Sample
from whymake.estimators.base import Curves, Fit, Means
from whymake.estimators.inference.widening import FEW_EVENTS, allow_for_small_counts
from whymake.estimators.population.tilting import arm_means, difference
from whymake.estimators.survival.hazards import Hazards
from whymake.spec.findings import Findings
from whymake.spec.outcomes import RISK
from whymake.stats.intervals import critical, effective_size, rebuilt


def curves_of(
    sample: Sample, hazards: Hazards, columns: Iterable[tuple[np.ndarray, np.ndarray]]
) -> Curves:
    """From the arms' means and influence values at each time, and for the restricted mean."""
    return Curves(hazards.grid.times, [difference(sample, *each, "")[1] for each in columns])


def weighted_curves(sample: Sample, hazards: Hazards) -> Curves:
    """Kaplan–Meier or Aalen–Johansen curves, with the hazards' weights taken as known."""
    columns = hazards.pseudo_outcomes().T
    return curves_of(sample, hazards, (arm_means(sample, hazards.weights, y) for y in columns))


def allow_for_few_events(fit: Fit, sample: Sample) -> Fit:
    """Widen the interval as for a yes/no outcome, and put the curves in tables."""
    risk = sample.kind == RISK
    wider = _widened(fit, sample, risk=risk)
    if not (curves := fit.curves):
        return wider
    own = replace(wider, means=wider.means or curves.means[-2 if risk else -1])
    other = _as_fit(fit, curves.means[-1 if risk else -2])
    measures = [own, _widened(other, sample, risk=not risk)][:: 1 if risk else -1]
    tables = Findings.of(
        survival_curves=curve_table(curves),
        survival_measures=pd.DataFrame(_measure_rows(*measures)),
    )
    return replace(wider, findings=wider.findings + tables, curves=None)


def curve_table(curves: Curves) -> pd.DataFrame:
    """Pointwise bands are on the log(−log) scale, which keeps them between 0 and 1."""
    risk = np.array([each.values for each in curves.means[:-1]]).T.clip(0, 1)
    se = np.sqrt([np.diag(each.covariance) for each in curves.means[:-1]]).T
    free = (1 - risk).clip(1e-9, 1 - 1e-9)
    power = np.exp((critical() * se / (free * -np.log(free))).clip(max=20))
    columns = {"risk": risk, "ci_low": 1 - free ** (1 / power), "ci_high": 1 - free**power}
    table = {name: np.where(risk > 1e-9, values, 0).ravel() for name, values in columns.items()}
    arms = np.repeat([False, True], len(curves.times))
    return pd.DataFrame({"treated": arms, "time": np.tile(curves.times, 2), **table})


def _as_fit(fit: Fit, means: Means) -> Fit:
    gap = np.array([-1, 1])
    value, se = float(gap @ means.values), float(np.sqrt(max(gap @ means.covariance @ gap, 0)))
    return replace(fit, estimate=rebuilt(replace(fit.estimate, estimate=value, se=se)), means=means)


def _widened(fit: Fit, sample: Sample, *, risk: bool) -> Fit:
    """A row counts for the share of the horizon that it was followed for, if it was censored."""
    rows, arm = FollowUp.of(sample), sample.t.astype(int)
    event, seen = rows.ending == EVENT, rows.ending != CENSORED
    if np.bincount(2 * arm + event, minlength=4).min() >= FEW_EVENTS:
        return fit
    weights = sample.w if fit.weights is None else np.abs(fit.weights)
    share = np.where(seen, 1, rows.time / rows.horizon)
    arms = [(weights * (arm == each)) for each in (0, 1)]
    followed = np.array([max(np.average(share, weights=w), 1e-3) for w in arms])
    sizes = followed * [effective_size(w) for w in arms]
    rate = (np.array([np.average(event, weights=w) for w in arms]) / followed).clip(max=1)
    # An event costs the restricted mean about this much, if its time is spread evenly.
    return allow_for_small_counts(fit, rate, sizes, 1.0 if risk else -rows.horizon / np.sqrt(3))


def _measure_rows(risk: Fit, restricted: Fit) -> Iterable[dict[str, object]]:
    for name, fit in (("risk", risk), ("rmst", restricted)):
        assert fit.means
        row = {key: getattr(fit.estimate, key) for key in ("estimate", "se", "ci_low", "ci_high")}
        untreated, treated = fit.means.values
        yield {"measure": name, **row, "untreated_mean": untreated, "treated_mean": treated}
    assert risk.means
    yield {"measure": "risk_ratio", **_risk_ratio(risk.means, risk.estimate.dof)}


def _risk_ratio(means: Means, dof: float) -> dict[str, float]:
    """With an interval on the log scale. An arm with no events gives none."""
    if means.values.min() <= 1e-9:
        return {}
    slopes, ratio = np.array([-1, 1]) / means.values, means.values[1] / means.values[0]
    stretch = np.exp(min(critical(dof) * np.sqrt(slopes @ means.covariance @ slopes), 20))
    return {"estimate": ratio, "ci_low": ratio / stretch, "ci_high": ratio * stretch}
