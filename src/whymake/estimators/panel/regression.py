"""Least squares on a panel, with pyfixest absorbing the fixed effects."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import pandas as pd
from pyfixest.core.demean import demean

from whymake.data.panel import Panel
from whymake.estimators.panel.effect import PanelEffect
from whymake.spec.errors import NotApplicable, listing
from whymake.stats.normal_equations import whitener
from whymake.stats.products import gram

K = TypeVar("K")
_ABSORBED = 1e-7
"""A column with no more than this share of its spread left is absorbed by the fixed effects."""


@dataclass(frozen=True)
class PanelRegression:
    effect: PanelEffect
    residuals: np.ndarray
    """For each observed unit-period, in the order of `np.nonzero(panel.seen)`."""
    absorbed: tuple[str, ...]
    drift: float
    """The bias from the treated units gaining one more than the others in each period."""

    @property
    def note(self) -> str:
        if not self.absorbed:
            return ""
        return f"Absorbed by the fixed effects, so adding nothing: {listing(self.absorbed)}."


def regress(panel: Panel, *factors: np.ndarray) -> PanelRegression:
    """The treatment's coefficient, given the covariates and a level for each factor's values."""
    return partial_out(panel, *_absorbed(panel, [panel.x], factors))


def coefficients(panel: Panel, terms: Mapping[K, np.ndarray]) -> dict[K, PanelEffect]:
    """Those of several terms at once, given the covariates and a level for each unit and period.
    A term that the rest explain has none."""
    columns, spent, _ = _absorbed(panel, list(terms.values()), two_way(panel))
    found = {}
    for index, key in enumerate(terms, 1):
        with suppress(NotApplicable):
            order = [0, index, *(k for k in range(1, columns.shape[1]) if k != index)]
            found[key] = partial_out(panel, columns[:, order], spent).effect
    return found


def _absorbed(
    panel: Panel, terms: Sequence[np.ndarray], factors: Sequence[np.ndarray]
) -> tuple[np.ndarray, int, tuple[str, ...]]:
    """The outcome, terms and numbers less the levels, the count of those, and what they absorb."""
    levels = [panel.y * 0 + factor for factor in factors]
    absorbed = [name for name, codes in panel.categories.items() if _nested(panel, codes, levels)]
    levels += [codes for name, codes in panel.categories.items() if name not in absorbed]
    columns = absorb(panel, [panel.y, *terms, *panel.numbers.values()], levels)
    left = np.linalg.norm(columns[:, 1 + len(terms) :], axis=0) > 0
    absorbed += [name for name, varies in zip(panel.numbers, left, strict=True) if not varies]
    # Levels nested in the clusters cost no degrees of freedom, as in fixest and Stata.
    free = [each for each in levels if not _nested(panel, panel.groups[:, None], [each])]
    spent = 1 + sum(len(pd.unique(each[panel.seen])) - 1 for each in free)
    return columns, spent, tuple(absorbed)


def partial_out(
    panel: Panel, columns: np.ndarray, spent: int, absorbed: tuple[str, ...] = ()
) -> PanelRegression:
    """Regress the first column on the rest, of which the first is the treatment."""
    unit, period = np.nonzero(panel.seen)
    w = panel.w[panel.seen]
    pair, rank = unexplained(columns, w, 2)
    y, d = pair.T
    if w @ d**2 <= _ABSORBED**2 * w.sum():
        raise NotApplicable(
            "The fixed effects and covariates fully explain the treatment, so its effect cannot "
            "be told apart from theirs. Remove any covariate that encodes the treatment."
        )
    share = w * d / (w @ d**2)
    value = share @ y
    residuals = y - value * d
    contrast = np.zeros(panel.y.shape)
    contrast[panel.seen] = share
    own = panel.d if panel.absorbing else panel.ever[:, None]
    treated = np.flatnonzero((abs(contrast) * own).sum(axis=1) > 1e-12)
    effect = PanelEffect(
        value,
        influence=np.bincount(unit, share * residuals, len(contrast)),
        mass=abs(contrast).sum(axis=1),
        treated=treated,
        contrast=contrast[treated],
        n=len(y),
        parameters=spent + rank + 1,
    )
    drift = share @ ((period - panel.start[unit]) * panel.ever[unit])
    return PanelRegression(effect, residuals, absorbed, drift)


def absorb(
    panel: Panel, matrices: Sequence[np.ndarray], factors: Sequence[np.ndarray]
) -> np.ndarray:
    """A column for each matrix: its observed cells, less what the factors explain."""
    columns = np.column_stack([matrix[panel.seen] for matrix in matrices]).astype(float)
    codes = np.column_stack([_codes(panel, factor) for factor in factors])
    columns -= columns.mean(axis=0)
    spread = np.where(np.ptp(columns, axis=0) > 0, columns.std(axis=0), np.inf)
    left, converged = demean(columns / spread, codes, panel.w[panel.seen], 1e-11, 100_000)
    if not converged:
        raise ArithmeticError("the fixed effects did not converge")
    return left * np.where(left.std(axis=0) > _ABSORBED, spread, 0.0)


def unexplained(columns: np.ndarray, w: np.ndarray, first: int = 1) -> tuple[np.ndarray, int]:
    """The first columns less what the rest explain, and the rank of the rest."""
    y, x = columns[:, :first], columns[:, first:]
    root = whitener(gram(x, w))
    return y - x @ (root @ (root.T @ ((y.T * w) @ x).T)), root.shape[1]


def two_way(panel: Panel) -> tuple[np.ndarray, np.ndarray]:
    """The factors of unit and period."""
    return np.arange(len(panel.y))[:, None], np.arange(panel.length)[None, :]


def _codes(panel: Panel, factor: np.ndarray) -> np.ndarray:
    return pd.factorize(np.broadcast_to(factor, panel.y.shape)[panel.seen])[0]


def _nested(panel: Panel, coarse: np.ndarray, factors: Sequence[np.ndarray]) -> bool:
    """Whether knowing one of the factors tells the value of `coarse`."""
    values = _codes(panel, coarse)
    for factor in factors:
        codes = _codes(panel, factor)
        sample = np.zeros(codes.max() + 1, int)
        sample[codes] = values
        if (sample[codes] == values).all():
            return True
    return False
