"""Each node's contribution, on the rows as they are and on every resample."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Self

import numpy as np
from dowhy import gcm
from dowhy.gcm.shapley import ShapleyApproximationMethods, ShapleyConfig, estimate_shapley_values

from whymake.whatif.changes.worlds import Models, Worlds
from whymake.whatif.resampling import ROUNDING, BootstrapInterval

REPEATS = 10
"""Sets of simulated rows."""
MOST_EXACT, ORDERS = 8, 4
"""More nodes than this are taken in so many random orders, and their reverses, for each set."""


@dataclass(frozen=True, eq=False)
class Contributions:
    """By node, with the target's last: what the others leave of the observed change."""

    values: list[BootstrapInterval]
    observed: BootstrapInterval
    unmodelled: BootstrapInterval
    """The part of the observed change that the fitted mechanisms do not reproduce."""
    extrapolated: np.ndarray
    """How each would differ, were no mechanism used beyond its own period's rows."""

    @classmethod
    def of(cls, models: Models) -> Self:
        """A resample is set against the estimate from the same simulated rows and order.

        What simulation leaves uncertain in the estimate itself is then added.
        """
        periods, rng = models.periods, models.periods.rng("orders")
        own = [side.observed.weights for side in periods.problems]
        fitted = {node: [each.model for each in both] for node, both in models.choices.items()}
        plain = [Worlds(models, k, models.ranks(k), own, fitted) for k in range(REPEATS)]
        orders = [[rng.permutation(periods.nodes).tolist() for _ in range(ORDERS)] for _ in plain]
        exact = len(periods.nodes) <= MOST_EXACT
        bases = np.array([[w.along(o) for o in row] for w, row in zip(plain, orders, strict=True)])
        repeats = _exact(plain) if exact else bases.mean(axis=1)
        estimate = repeats.mean(axis=0)
        simulation = (repeats - estimate) / np.sqrt(REPEATS - 1)
        changes, rounds = [], []
        for number in range(periods.model.resamples):
            turn, k = divmod(number % (ORDERS * REPEATS), REPEATS)
            rng = periods.rng("resample", number)
            weights = periods.whole.weights * periods.resampling.draw(rng)
            sides = [weights[rows] / weights[rows].sum() for rows in periods.rows]
            refitted = {
                node: [each.fitted(side, rng) for each, side in zip(both, sides, strict=True)]
                for node, both in models.choices.items()
            }
            found = Worlds(models, k, plain[k].ranks, sides, refitted).along(orders[k][turn])
            rounds.append(estimate + found - bases[k, turn] + simulation[k])
            changes.append(np.diff(periods.means(weights))[0])
        within = [
            Worlds(models, k, plain[k].ranks, own, fitted, extrapolate=False).along(orders[k][0])
            - bases[k, 0]
            for k in range(REPEATS)
        ]
        change = np.diff(periods.means(periods.whole.weights))[0]
        draws = np.array([change, *changes]), np.array([estimate, *rounds])
        *values, observed, unmodelled = _intervals(models, *draws)
        return cls(values, observed, unmodelled, np.mean(within, axis=0))


def _exact(repeats: Sequence[Worlds]) -> np.ndarray:
    """Shapley values over all coalitions, with a row for each set of simulated rows."""
    nodes = repeats[0].models.periods.nodes

    def means(members: np.ndarray) -> np.ndarray:
        return np.array([each.mean(frozenset(compress(nodes, members))) for each in repeats])

    config = ShapleyConfig(ShapleyApproximationMethods.EXACT, n_jobs=1)
    shown, gcm.config.show_progress_bars = gcm.config.show_progress_bars, False
    try:
        return estimate_shapley_values(means, len(nodes), config)
    finally:
        gcm.config.show_progress_bars = shown


def _intervals(models: Models, changes: np.ndarray, shares: np.ndarray) -> list[BootstrapInterval]:
    """Of each contribution, the observed change and the unmodelled part. Estimates come first."""
    periods, unmodelled = models.periods, changes - shares.sum(axis=1)
    draws = np.column_stack([shares[:, :-1], shares[:, -1] + unmodelled, changes, unmodelled])
    # A formula with no noise leaves only errors of arithmetic, which are no finding.
    floor = np.sqrt(ROUNDING) * np.std(changes)
    draws[np.abs(draws) < floor * np.sqrt(ROUNDING)] = 0.0
    shrinkage = max(
        each.candidate.selection.best.fit.basis.size / len(each.inputs)
        for both in models.choices.values()
        for each in both
    )
    units = min(periods.units)
    found = [BootstrapInterval.of(float(d[0]), d[1:], units, shrinkage) for d in draws.T]
    return [
        replace(each, below=floor, above=floor) if 0 < each.margin < floor else each
        for each in found
    ]
