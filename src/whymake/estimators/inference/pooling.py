"""Rubin's rules, for fits on several imputations of one table."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from whymake.estimators.base import Curves, Fit, Means
from whymake.spec.findings import Findings
from whymake.spec.results import Estimate
from whymake.stats.intervals import rebuilt, wald


def pool(fits: Sequence[Fit]) -> Fit:
    """The first fit, with the estimate and variance of them all."""
    if len(fits) == 1:
        return fits[0]
    means = [fit.means for fit in fits if fit.means]
    return replace(
        fits[0],
        estimate=_pool_estimates([fit.estimate for fit in fits]),
        means=_pool_means(means) if len(means) == len(fits) else None,
        curves=_pool_curves([fit.curves for fit in fits if fit.curves]),
        findings=_mix_draws(fits) if fits[0].posterior else fits[0].findings,
    )


def _mix_draws(fits: Sequence[Fit]) -> Findings:
    """The pooled posterior is a mixture, so each chain takes its draws from the fits in turn."""
    mixed = Findings.merge(
        Findings({name: table[table["draw"] % len(fits) == turn]})
        for turn, fit in enumerate(fits)
        for name, table in fit.findings.tables.items()
        if "draw" in table
    )
    return Findings({**fits[0].findings.tables, **mixed.tables})


def _pool_estimates(estimates: Sequence[Estimate]) -> Estimate:
    first, m = estimates[0], len(estimates)
    values = np.array([each.estimate for each in estimates])
    between = (1 + 1 / m) * values.var(ddof=1)
    total = np.mean([each.se**2 for each in estimates]) + between
    # Degrees of freedom by Barnard and Rubin (1999).
    share = between / total if total else 0.0
    complete = min(first.dof, 1e12)
    observed = (complete + 1) / (complete + 3) * complete * max(1 - share, 1e-3)
    pooled = wald(
        values.mean(),
        np.sqrt(total),
        n=first.n,
        estimand=first.estimand,
        interval=f"{first.interval}; Rubin's rules over {m} imputations",
        dof=1 / (share**2 / (m - 1) + 1 / observed),
    )
    # An interval that is wider than its standard error implies, as for a weak instrument, stays so.
    plain = rebuilt(first)
    return replace(
        pooled,
        ci_low=pooled.ci_low - max(plain.ci_low - first.ci_low, 0),
        ci_high=pooled.ci_high + max(first.ci_high - plain.ci_high, 0),
        note=first.note,
    )


def _pool_curves(curves: Sequence[Curves]) -> Curves | None:
    by_time = zip(*(each.means for each in curves), strict=True)
    return Curves(curves[0].times, list(map(_pool_means, by_time))) if curves else None


def _pool_means(means: Sequence[Means]) -> Means:
    values = np.array([each.values for each in means])
    within = np.mean([each.covariance for each in means], axis=0)
    return Means(values.mean(axis=0), within + (1 + 1 / len(means)) * np.cov(values.T))
