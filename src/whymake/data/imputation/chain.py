"""A Gibbs sampler for blank covariates that agrees with a flexible model of the outcome.

A blank x is drawn from p(x | treatment, other covariates) × p(outcome | x, treatment, others),
as in substantive-model-compatible imputation (Bartlett, Seaman, White and Carpenter, 2015).
Regressing x on the outcome instead would flatten any curve in the outcome's dependence on x.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from whymake.data.imputation.expansion import Expansion
from whymake.data.rows.kinds import as_floats, is_text
from whymake.stats.penalised import linear_ridge, multinomial_ridge

CANDIDATES = 24
"""Values tried for each blank number in a sweep."""
FEW_VALUES = 6
"""A number with no more values than this is imputed as a choice among them."""
FITTED_ROWS = 100_000
"""Each sweep fits its models on at most this many rows, which can only widen the intervals."""
CELLS = 4_000_000
"""Numbers in the largest array that is built for a batch of blanks."""

Proposal = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
"""From rows and their regressors, each row's candidate values and their log prior weights."""


@dataclass(frozen=True)
class IncompleteVariable:
    index: int
    rows: np.ndarray
    seen: np.ndarray
    """Its distinct observed values, in order."""
    discrete: bool
    shared: bool
    """It is a property of the cluster."""


@dataclass(frozen=True)
class OutcomeModel:
    coefficients: np.ndarray
    variance: np.ndarray | None
    """By arm. None for a yes/no outcome, whose coefficients give log odds."""

    def log_likelihood(self, y: np.ndarray, fitted: np.ndarray, arm: np.ndarray) -> np.ndarray:
        """Up to a constant, and zero where the outcome is blank."""
        if self.variance is None:
            return np.nan_to_num(y * fitted - np.logaddexp(0, fitted))
        return np.nan_to_num(-((y - fitted) ** 2) / (2 * self.variance[arm]))


class GibbsSampler:
    """`values` holds the treatment, then the other columns, with every blank filled."""

    def __init__(
        self,
        columns: Sequence[pd.Series],
        y: np.ndarray,
        weights: np.ndarray,
        units: np.ndarray,
        shared: Sequence[bool],
        rng: np.random.Generator,
    ) -> None:
        self.y, self.weights, self.units, self.rng = y, weights, units, rng
        self.binary = bool(np.isin(y[~np.isnan(y)], (0, 1)).all())
        self.values = np.column_stack([as_floats(column) for column in columns])
        self.arm = self.values[:, 0].astype(int) if is_text(columns[0]) else np.zeros(len(y), int)
        # Until the first sweep, a row with a blank holds a random value and should count little.
        self.trust = np.where(np.isnan(self.values).any(axis=1), 0.05, 1.0)
        self.gaps = []
        for j, x in enumerate(self.values.T):
            if (blank := np.isnan(x)).any():
                seen = np.unique(x[~blank])
                discrete = is_text(columns[j]) or len(seen) <= FEW_VALUES
                self.gaps.append(
                    IncompleteVariable(j, np.flatnonzero(blank), seen, discrete, shared[j])
                )
                x[blank] = rng.choice(x[~blank], blank.sum())
        self.expand = Expansion.of(columns, [gap.index for gap in self.gaps])
        self.owner, self.penalty = self.expand.layout()

    def sweep(self) -> None:
        """Draw the models' parameters by a Bayesian bootstrap of the units, then each blank."""
        n = len(self.y)
        rows = self.rng.choice(n, FITTED_ROWS, replace=False) if n > FITTED_ROWS else np.arange(n)
        draw = self.rng.exponential(size=self.units.max() + 1)[self.units[rows]]
        weights = draw * self.weights[rows] * self.trust[rows]
        weights /= weights.mean()
        self.trust = np.ones(n)
        design = self.expand(self.values[rows])
        outcome = self._outcome(design, rows, weights)
        for gap in self.gaps:
            own = self.owner == gap.index
            model = self._choices if gap.discrete else self._numbers
            self._redraw(gap, model(gap, design[:, ~own], rows, weights), outcome)
            design[:, own] = self.expand.block(gap.index, *self.values[:, [gap.index, 0]][rows].T)

    def _outcome(self, design: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> OutcomeModel:
        known = ~np.isnan(self.y[rows])
        x, y, w, arm = design[known], self.y[rows][known], weights[known], self.arm[rows][known]
        if self.binary:
            both = multinomial_ridge(x, y.astype(int), 2, w, 2 * self.penalty)
            return OutcomeModel(both[:, 1] - both[:, 0], None)
        coefficients, residuals = linear_ridge(x, y, w, self.penalty)
        pooled = max(np.average(residuals**2, weights=w), 1e-12 * np.nanvar(self.y))
        arms = self.arm.max() + 1
        squares, sizes = np.bincount(arm, w * residuals**2, arms), np.bincount(arm, w, arms)
        return OutcomeModel(coefficients, (squares + 5 * pooled) / (sizes + 5))

    def _choices(
        self, gap: IncompleteVariable, x: np.ndarray, rows: np.ndarray, weights: np.ndarray
    ) -> Proposal:
        """Every value, with its probability."""
        codes = np.searchsorted(gap.seen, self.values[rows, gap.index])
        penalty = 2 * self.penalty[self.owner != gap.index]
        slopes = multinomial_ridge(x, codes, len(gap.seen), weights, penalty)
        return lambda blanks, others: (np.tile(gap.seen, (len(blanks), 1)), others @ slopes)

    def _numbers(
        self, gap: IncompleteVariable, x: np.ndarray, rows: np.ndarray, weights: np.ndarray
    ) -> Proposal:
        """The present value, and the fitted one plus residuals of rows with a similar fit."""
        penalty = self.penalty[self.owner != gap.index]
        slopes, residuals = linear_ridge(x, self.values[rows, gap.index], weights, penalty)
        fitted = x @ slopes
        ranked = np.sort(fitted)
        # Donors stand in a line, by arm and then by fit, and each takes up its weight.
        keys = self.arm[rows] * (len(rows) + 1) + np.searchsorted(ranked, fitted)
        order = np.argsort(keys, kind="stable")
        keys, residuals, edges = keys[order], residuals[order], np.cumsum([0, *weights[order]])
        whole = not (gap.seen % 1).any()
        # Blanks may lie beyond the values seen, but a log or a root of them must still work.
        floor = (
            -np.inf if gap.seen[0] < 0 else np.ceil(gap.seen[0] / 2) if whole else gap.seen[0] / 2
        )

        def propose(blanks: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            fit, base = others @ slopes, self.arm[blanks] * (len(rows) + 1)
            places = (base, base + np.searchsorted(ranked, fit), base + len(rows) + 1)
            start, here, end = (edges[np.searchsorted(keys, place)] for place in places)
            reach = np.maximum((end - start) / 8, 30)
            low, high = np.maximum(here - reach, start), np.minimum(here + reach, end)
            spots = low[:, None] + (high - low)[:, None] * self._uniform(gap, blanks, CANDIDATES)
            donors = np.searchsorted(edges[1:-1], spots)
            tried = np.maximum(fit[:, None] + residuals[donors], floor)
            tried[:, 0] = self.values[blanks, gap.index]
            return tried.round() if whole else tried, np.zeros(tried.shape)

        return propose

    def _redraw(self, gap: IncompleteVariable, propose: Proposal, outcome: OutcomeModel) -> None:
        own = self.owner == gap.index
        tries = len(gap.seen) if gap.discrete else CANDIDATES
        batch = max(CELLS // (len(own) + tries * own.sum()), 1)
        for blanks in np.split(gap.rows, range(batch, len(gap.rows), batch)):
            others = self.expand(self.values[blanks])[:, ~own]
            tried, score = propose(blanks, others)
            rest = others @ outcome.coefficients[~own]
            block = self.expand.block(gap.index, tried, self.values[blanks, :1])
            fitted = rest[:, None] + block @ outcome.coefficients[own]
            score += outcome.log_likelihood(self.y[blanks, None], fitted, self.arm[blanks, None])
            gumbel = -np.log(-np.log(self._uniform(gap, blanks, tries)))
            picked = np.argmax(score + gumbel, axis=1)
            self.values[blanks, gap.index] = tried[np.arange(len(blanks)), picked]

    def _uniform(self, gap: IncompleteVariable, rows: np.ndarray, width: int) -> np.ndarray:
        """Rows that lack one and the same value, their cluster's, get the same draws."""
        owners = np.unique(self.units[rows] if gap.shared else rows, return_inverse=True)[1]
        return self.rng.random((owners.max() + 1, width))[owners]
