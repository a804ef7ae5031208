"""What an interval owes to the individuals, where each cell is a mean of some."""

from dataclasses import replace
from math import inf, isfinite

import numpy as np

from whymake.data.panel import Panel
from whymake.estimators.panel import placebo
from whymake.estimators.panel.effect import PanelEffect
from whymake.spec.results import Estimate
from whymake.stats.intervals import critical, wald
from whymake.stats.two_way import additive, ratio

BY_INDIVIDUAL = "robust over individuals"
"""Begins the name of an interval that no comparison of groups stands behind."""


def sampled(panel: Panel, effect: PanelEffect, result: Estimate, *, controlled: bool) -> Estimate:
    """The groups' interval, with the error of the covariates' slopes. Where groups are few, it is
    at least the individuals' own. Where they give none, that is all there is."""
    assert panel.sampling is not None
    contrast, n = _whole_contrast(panel, effect, controlled), panel.individuals
    slopes = panel.sampling.adjustment_error(contrast)
    variance, dof = panel.sampling.error(contrast)
    variance = max(variance + slopes, panel.rounding**2)
    own = wald(
        effect.value, np.sqrt(variance), n=n, estimand="att", interval=BY_INDIVIDUAL, dof=dof
    )
    if not isfinite(result.ci_low):
        return _with_shocks(panel, effect, own)
    added = critical() * np.sqrt(slopes)
    below, above = np.hypot(abs(np.array([result.ci_low, result.ci_high]) - effect.value), added)
    se = np.sqrt(result.se**2 + slopes)
    if min(panel.count(effect.treated), panel.count(~panel.ever) or inf) <= placebo.FEW:
        below, above = np.maximum([below, above], own.ci_high - own.estimate)
        se = max(se, own.se)
    low, high = float(effect.value - below), float(effect.value + above)
    return replace(result, se=float(se), ci_low=low, ci_high=high, n=n)


def expected_noise(panel: Panel) -> np.ndarray:
    """Each unit's: that of its individuals, plus shocks like those of all the units (Ferman and
    Pinto 2019)."""
    assert panel.sampling is not None
    seen, variances = panel.seen & ~panel.d, panel.sampling.variances
    w, y = seen * ratio(1.0, variances + np.median(variances[seen])), np.nan_to_num(panel.y)
    spare = max(seen.sum() - seen.any(axis=0).sum() - seen.any(axis=1).sum() + 1, 1)
    squares = (y - additive(w, w * y)) ** 2 * seen.sum() / spare
    shocks = max(float(ratio(np.vdot(w**2, squares - variances), np.vdot(w, w))), 0.0)
    return np.sqrt(shocks + np.average(variances, axis=1, weights=panel.seen + 1e-12))


def _whole_contrast(panel: Panel, effect: PanelEffect, controlled: bool) -> np.ndarray:
    """Every cell's weight. In each period the other untreated units balance the treated."""
    contrast = np.zeros(panel.y.shape)
    contrast[effect.treated] = effect.contrast
    if not controlled:
        return contrast
    others = panel.seen & ~panel.d
    others[effect.treated] = False
    shares = others * effect.mass[:, None]
    return contrast - contrast.sum(axis=0) * ratio(shares, shares.sum(axis=0))


def _with_shocks(panel: Panel, effect: PanelEffect, own: Estimate) -> Estimate:
    """If the gap between the sides moved before adoption by more than sampling explains, the rest
    counts as a shock in every period, by DerSimonian and Laird's (1986) method."""
    assert panel.sampling is not None
    treated = np.isin(np.arange(len(panel.y)), effect.treated)
    sides = [panel.w * ~panel.d * side[:, None] for side in (treated, ~treated)]
    both = sides[0].any(axis=0) & sides[1].any(axis=0)
    shares = np.subtract(*(ratio(side, side.sum(axis=0)) for side in sides))[:, both]
    gaps = np.sum(shares * np.nan_to_num(panel.y[:, both]), axis=0)
    w = 1 / np.maximum(np.sum(shares**2 * panel.sampling.variances[:, both], axis=0), 1e-300)
    if (dof := len(gaps) - 1) < 1:
        return own
    share = w / w.sum()
    excess = share @ (gaps - share @ gaps) ** 2 - dof / w.sum()
    if (added := excess / (1 - share @ share) * np.sum(effect.contrast.sum(axis=0) ** 2)) <= 0:
        return own
    variance = own.se**2 + added
    return wald(
        own.estimate,
        np.sqrt(variance),
        n=own.n,
        estimand=own.estimand,
        interval=f"{BY_INDIVIDUAL}, plus shocks like those before adoption",
        dof=min(own.dof, dof * (variance / added) ** 2),
    )
