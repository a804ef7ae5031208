"""Cox's proportional hazards model, with strata, weights and Efron's treatment of ties."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from whymake.stats.glm import best_ridge
from whymake.stats.products import crossed, gram, times

_UNPENALISED = 1e-7
"""Keeps the fit finite where a level has no events, and changes nothing otherwise."""
_FAR = 30.0


class RiskSets:
    """Who is at risk at each distinct time of an event. Rows of no weight are outside it."""

    def __init__(self, time: np.ndarray, event: np.ndarray, weights: np.ndarray) -> None:
        self.weights, inside = weights, np.flatnonzero(weights)
        failed = inside[event[inside]]
        self.failed = failed[np.argsort(time[failed], kind="stable")]
        """The rows that have an event, in order of time."""
        self.times, first, self.slot, ties = np.unique(
            time[self.failed], return_index=True, return_inverse=True, return_counts=True
        )
        self.reached = np.searchsorted(self.times, time, "right") * (weights != 0)
        """For each row, the number of those times at which it is at risk."""
        size = len(self.times)
        self._leaving = csr_array(
            (weights[inside], (self.reached[inside], inside)), (size + 1, len(time))
        )[1:]
        self._failing = csr_array(
            (weights[self.failed], (self.slot, self.failed)), (size, len(time))
        )
        self.events = self._failing.sum(axis=1)
        self.mean_weight = (self.events / ties)[self.slot]
        self.gone = (np.arange(len(self.slot)) - first[self.slot]) / ties[self.slot]
        """For each event, the share of those tied with it that Efron takes to have come first."""

    def sums(self, risk: np.ndarray, x: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Of weight times risk, and times `x`: over those at risk at each time, and who fail."""
        if x is None:
            leaving, failing = self._leaving @ risk, self._failing @ risk
        else:
            leaving, failing = (_product(each, risk, x) for each in (self._leaving, self._failing))
        return leaving[::-1].cumsum(axis=0)[::-1], failing

    def baseline(self, risk: np.ndarray) -> np.ndarray:
        """Steps of the cumulative hazard (Kalbfleisch and Prentice, in closed form).

        With every `risk` at 1, the survival curve that they give is Kaplan and Meier's.
        """
        at_risk, failing = self.sums(risk)
        return -np.log1p(-(failing / at_risk).clip(max=1 - 1e-13)) * self.events / failing

    def efron(self, risk: np.ndarray, x: np.ndarray | None = None) -> np.ndarray:
        """The sum over each event's risk set."""
        at_risk, failing = self.sums(risk, x)
        gone = self.gone if x is None else self.gone[:, None].astype(x.dtype)
        return at_risk[self.slot] - gone * failing[self.slot]

    def accrued(self, steps: np.ndarray) -> np.ndarray:
        """For each row, the sum of each event's step times the row's part in its risk set."""
        size = len(self.times)
        total = np.append(0, np.bincount(self.slot, steps, size).cumsum())[self.reached]
        total[self.failed] -= np.bincount(self.slot, steps * self.gone, size)[self.slot]
        return total


@dataclass(frozen=True, eq=False)
class Cox:
    """The partial likelihood of some rows. A `score` is each row's log relative hazard."""

    event: np.ndarray
    weights: np.ndarray
    strata: tuple[RiskSets, ...]

    @classmethod
    def of(
        cls, time: np.ndarray, event: np.ndarray, weights: np.ndarray, arm: np.ndarray | None = None
    ) -> Self:
        """Given `arm`, the arms 0 and 1 have a baseline hazard each."""
        shares = [weights] if arm is None else [weights * (arm == each) for each in (0, 1)]
        return cls(event, weights, tuple(RiskSets(time, event, each) for each in shares))

    def loss(self, score: np.ndarray) -> float:
        risk = relative_hazard(score)
        sets = sum(each.mean_weight @ np.log(each.efron(risk)) for each in self.strata)
        return float(sets - (self.weights * self.event) @ np.log(risk))

    def expected(self, score: np.ndarray) -> np.ndarray:
        """The number of events that each row's follow-up should have brought."""
        risk = relative_hazard(score)
        return risk * sum(each.accrued(each.mean_weight / each.efron(risk)) for each in self.strata)

    def gradient(self, x: np.ndarray, score: np.ndarray) -> np.ndarray:
        return crossed(x, self.weights * (self.event - self.expected(score)))

    def information(self, x: np.ndarray, score: np.ndarray) -> np.ndarray:
        risk, total = relative_hazard(score), gram(x, self.weights * self.expected(score))
        by_row = np.ascontiguousarray(x)
        for each in self.strata:
            total -= gram(each.efron(risk, by_row), each.mean_weight / each.efron(risk) ** 2)
        return total

    def fit(self, x: np.ndarray) -> np.ndarray:
        """Maximum-likelihood coefficients of standardised columns, with no constant."""
        coefficients = np.zeros(x.shape[1])
        for _ in range(50):
            score = times(x, coefficients)
            gradient = self.gradient(x, score) - _UNPENALISED * coefficients
            step = np.linalg.solve(self._curvature(x, score), gradient)
            coefficients = coefficients + self._damped(x, score, coefficients, step, _UNPENALISED)
            if gradient @ step < 1e-9:
                break
        return coefficients

    def ridge(self, x: np.ndarray, offset: np.ndarray, share: float = 1.0) -> np.ndarray:
        """Under this `share` of the penalty of highest marginal likelihood. All may be zero."""
        coefficients, moved = np.zeros(x.shape[1]), np.inf
        for _ in range(10):
            score = offset + times(x, coefficients)
            if moved > 0.2:  # Closer than that, the curvature hardly changes.
                information = self.information(x, score)
            working = self.gradient(x, score) + information @ coefficients
            penalty = share * best_ridge(information, working)[1]
            if np.isinf(penalty):
                break
            guess = np.linalg.solve(information + penalty * np.eye(len(working)), working)
            step = self._damped(x, score, coefficients, guess - coefficients, penalty)
            coefficients, moved = coefficients + step, times(x, step).std()
            if moved < 0.03:
                break
        return coefficients

    def influence(self, x: np.ndarray, score: np.ndarray) -> np.ndarray:
        """Each row's influence values for the coefficients (Lin and Wei 1989)."""
        risk = relative_hazard(score)
        residuals = x * (self.event - self.expected(score))[:, None]
        for each in self.strata:
            sizes = each.efron(risk)
            for column, means in enumerate(each.efron(risk, x).T / sizes):
                tied = np.bincount(each.slot, means) / np.bincount(each.slot)
                residuals[each.failed, column] -= tied[each.slot]
                residuals[:, column] += risk * each.accrued(means * each.mean_weight / sizes)
        scaled = len(x) * self.weights[:, None] * residuals
        return scaled @ np.linalg.inv(self._curvature(x, score))

    def _curvature(self, x: np.ndarray, score: np.ndarray) -> np.ndarray:
        return self.information(x, score) + _UNPENALISED * np.eye(x.shape[1])

    def _damped(
        self, x: np.ndarray, score: np.ndarray, start: np.ndarray, step: np.ndarray, penalty: float
    ) -> np.ndarray:
        """The step, halved until it does not overshoot."""
        change, before = times(x, step), self.loss(score) + penalty * (start @ start) / 2
        for size in 0.5 ** np.arange(20):
            end = start + size * step
            if self.loss(score + size * change) + penalty * (end @ end) / 2 <= before + 1e-9:
                break
        return size * step


def _product(members: csr_array, risk: np.ndarray, x: np.ndarray) -> np.ndarray:
    """members · diag(risk) · x, with no copy of `x`."""
    scaled = (members.data * risk[members.indices]).astype(x.dtype)
    return csr_array((scaled, members.indices, members.indptr), members.shape) @ x


def relative_hazard(score: np.ndarray) -> np.ndarray:
    return np.exp(np.clip(score, -_FAR, _FAR, dtype=float))
