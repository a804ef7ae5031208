"""Heaps of rounded scores whose rows differ from the rest (Barreca, Lindo and Waddell 2016)."""

import numpy as np
import pandas as pd
from scipy.special import ndtr

from whymake.checks.base import FittedEstimator
from whymake.checks.discontinuity.stability import bandwidths_of
from whymake.data.discontinuity import Running
from whymake.estimators.discontinuity.jump import Jump, effect
from whymake.estimators.discontinuity.sides import split, squares
from whymake.spec.checks import HEAPING
from whymake.spec.errors import NotApplicable
from whymake.spec.findings import Findings
from whymake.spec.outcomes import written
from whymake.spec.settings.checks import Checks
from whymake.stats.least_squares import LeastSquares
from whymake.stats.normal_equations import independent

_WIDEN, _FAIL = 0.02, 0.001
_SLIGHT, _HOPELESS = 0.25, 3.0
"""How far the heaps move the estimate, in its standard errors."""


def heaping(fitted: FittedEstimator[Running], checks: Checks) -> Findings:
    """Compares the answer with that of the rows between the heaps, at the same bandwidths."""
    sample, widths = fitted.task.sample, bandwidths_of(fitted)
    whole, kept = effect(sample, widths), sample.off_heaps
    if not whole.loadings[~kept].any():
        message = "The score has heaps, but none near the cutoff."
        return Findings.of(HEAPING.result("pass", message, 0, _HOPELESS))
    others = sample.take(kept)
    if min(len(side.distinct) for side in split(others)) < 3:
        raise NotApplicable("Too few scores lie between the heaps to compare them with.")
    own = effect(others)
    try:
        rest = effect(others, widths)
    except NotApplicable:
        rest = own
    # A fuzzy design's jumps are compared before they are divided by that of the treatment.
    y, uptake = sample.y, 1.0
    if sample.t is not None:
        y, uptake = y - rest.corrected * sample.t, abs(whole.loadings @ sample.t)
    moved = whole.loadings.copy()
    moved[kept] -= rest.loadings
    gap, p_gap, residuals = _gap(sample, y, max(widths.main, widths.bias, rest.bandwidths.bias))
    shift = max(abs(moved @ y) - rest.allowance * uptake, 0)
    noise = np.sqrt(squares(moved * residuals, sample.cluster)) * whole.inflation
    p_shift = 2 * ndtr(-shift / max(noise, 1e-300))
    size = max(shift, abs(gap * whole.loadings[~kept].sum()) * (p_gap < _WIDEN))
    size /= max(uptake * whole.robust_se, 1e-9 * y.std(), 1e-300)
    facts = f"Rows are heaped at `{sample.design.running}` = {_heaviest(sample, whole)}"
    if min(p_gap, p_shift) >= _WIDEN or size < _SLIGHT:
        message = f"{facts}, but the answer without the heaps is much the same."
        limit = _HOPELESS if size <= _HOPELESS else np.nan  # Chance explains a larger move.
        return Findings.of(HEAPING.result("pass", message, size, limit))
    facts += (
        f", as rounded scores are, and differ from their neighbours. Without the heaps the "
        f"estimate is {written(own.estimate, kind=sample.kind)}"
    )
    remedy = "Set `design.heaps: drop` for the effect on the other rows."
    if p_shift < _FAIL and size > _HOPELESS:
        against = written(whole.estimate, kind=sample.kind)
        message = f"{facts}, against {against} with them. {remedy}"
        return Findings.of(HEAPING.result("fail", message, size, _HOPELESS))
    message = f"{facts}, so the interval is extended to cover that one's. {remedy}"
    reach = pd.DataFrame([own.interval], columns=["ci_low", "ci_high"])
    return Findings.of(
        HEAPING.result("warn", message, size, _HOPELESS),
        corrections=reach.assign(reason="widened for heaps in the score"),
    )


def _gap(sample: Running, y: np.ndarray, reach: float) -> tuple[float, float, np.ndarray]:
    """How far the heaps' rows lie above a parabola on each side, its p-value, and the residuals."""
    near, residuals = np.abs(sample.distance) < reach, np.zeros(len(y))
    part = sample.take(near)
    powers = np.vander(part.distance / reach, 3)
    x = np.column_stack([powers[:, :2], powers * part.eligible[:, None], ~part.off_heaps])
    columns = independent(x)
    if columns[-1] != x.shape[1] - 1:
        raise NotApplicable("Too few scores lie between the heaps to compare them with.")
    model = LeastSquares(x[:, columns], y[near], part.w, part.cluster)
    gap, residuals[near] = model.coefficients[-1], model.residuals
    return gap, 2 * ndtr(-abs(gap) / max(model.standard_errors[-1], 1e-300)), residuals


def _heaviest(sample: Running, jump: Jump) -> str:
    """The heaps that weigh most in the estimate, at most three."""
    heaped = ~sample.off_heaps & (jump.loadings != 0)
    weights = pd.Series(jump.loadings[heaped]).groupby(sample.distance[heaped]).sum().abs()
    scores = np.sort(sample.score(weights.nlargest(3).index.to_numpy()))
    return ", ".join(f"{score:.10g}" for score in scores) + " and elsewhere" * (len(weights) > 3)
