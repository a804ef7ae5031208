"""Weighted regressions on a basis, as the prediction models of `dowhy.gcm`."""

from abc import abstractmethod
from collections.abc import Callable
from copy import copy
from dataclasses import KW_ONLY, dataclass, replace
from typing import Self

import numpy as np
from dowhy.gcm import PredictionModel
from scipy.special import xlogy

from whymake.stats.products import gram
from whymake.whatif.basis import Basis
from whymake.whatif.scales import Transform

_JITTER = 1e-10
_PRIOR = 0.01
"""The precision of a prior on log odds that is flat but for keeping separated levels finite."""
_FLOOR = 0.01
"""No row's spread is less than this share of the mean one."""


@dataclass(eq=False)
class Predictor(PredictionModel):
    """It is fitted to the rows that its basis was made from."""

    basis: Basis
    weights: np.ndarray
    _: KW_ONLY
    coefficients: np.ndarray | None = None
    """If given, where the fit starts."""

    @abstractmethod
    def loss(self, Y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """For each row."""

    def losses(self, Y: np.ndarray) -> np.ndarray:
        return self.loss(Y, self.predict(self.basis.inputs))

    def baseline(self, Y: np.ndarray) -> float:
        """The mean loss with no inputs."""
        return self.mean(self.loss(Y, np.full_like(Y, self.mean(Y[:, 0]))))

    def dispersion(self, Y: np.ndarray) -> float:
        """The loss that is worth one unit of log likelihood."""
        return 1.0

    def scores(self, Y: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each linear predictor, the slope and curvature of each row's fit along it."""
        return []

    def held_out(self, Y: np.ndarray, folds: np.ndarray) -> np.ndarray:
        losses = np.empty(len(folds))
        for fold in np.unique(folds):
            held = folds == fold
            rest = replace(self, weights=self.weights * ~held)
            rest.fit(self.basis.inputs, Y)
            losses[held] = rest.losses(Y)[held]
        return losses

    def on(self, basis: Basis) -> Self:
        """As fitted, on a basis whose steps were moved."""
        other = copy(self)
        other.basis = basis
        return other

    def mean(self, values: np.ndarray) -> float:
        return float(self.weights @ values / self.weights.sum())

    def clone(self) -> Self:
        return replace(self, coefficients=None)

    def _gram(self, weights: np.ndarray) -> np.ndarray:
        products = gram(self.basis.design, weights)
        return products + _JITTER * weights.sum() * np.eye(len(products))

    def _unfitted(self, Y: np.ndarray, folds: np.ndarray) -> np.ndarray:
        """How each row's linear predictor moves without its fold, by one Newton step."""
        score, curvature = (self.weights * each for each in self.scores(Y)[0])
        whole, moves = self._gram(curvature), np.empty(len(Y))
        for fold in np.unique(folds):
            rows = np.flatnonzero(folds == fold)
            part = self.basis.design[rows]
            rest = whole - gram(part, curvature[rows])
            moves[rows] = -part @ np.linalg.solve(rest, score[rows] @ part)
        return moves[:, None]

    def _combined(self, X: np.ndarray) -> np.ndarray:
        assert self.coefficients is not None
        return self.basis.combine(X, self.coefficients)

    def _start(self, columns: int = 1) -> np.ndarray:
        shape = self.basis.design.shape[1], columns
        return np.zeros(shape) if self.coefficients is None else self.coefficients


@dataclass(eq=False)
class LinearMean(Predictor):
    """Least squares."""

    precision: np.ndarray | float = 1.0
    """Of each row, if the noise is larger in some."""

    def fit(self, X: np.ndarray, Y: np.ndarray) -> None:
        # Centred, so that the jitter does not shrink a large mean.
        self._centre, weights = Y.mean(), self.weights * self.precision
        moments = self.basis.design.T @ (weights[:, None] * (Y - self._centre))
        self.coefficients = np.linalg.solve(self._gram(weights), moments)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self._centre + self._combined(X)

    def loss(self, Y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        return ((Y - predicted) ** 2)[:, 0] * self.precision

    def dispersion(self, Y: np.ndarray) -> float:
        return 2 * self.mean(self.losses(Y))

    def scores(self, Y: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        residuals = (Y - self.predict(self.basis.inputs))[:, 0]
        return [(residuals * self.precision, np.broadcast_to(self.precision, len(Y)))]

    def held_out(self, Y: np.ndarray, folds: np.ndarray) -> np.ndarray:
        return self.loss(Y, self.predict(self.basis.inputs) + self._unfitted(Y, folds))


@dataclass(eq=False)
class LogMean(Predictor):
    """Given logarithms, it predicts the logarithm of the mean: a gamma regression."""

    def fit(self, X: np.ndarray, Y: np.ndarray) -> None:
        """Fisher scoring, in steps that change no row's mean by more than a factor of e²."""
        design, inverse = self.basis.design, np.linalg.inv(self._gram(self.weights))
        self._centre, beta = np.log(np.exp(Y).mean()), self._start()
        gaps = Y - self._centre - design @ beta
        for _ in range(50):
            step = inverse @ (design.T @ (self.weights[:, None] * np.expm1(gaps)))
            moves = design @ step
            longest = np.abs(moves).max()
            beta, gaps = beta + step / max(longest / 2, 1), gaps - moves / max(longest / 2, 1)
            if longest < 3e-3:
                break
        self.coefficients = beta

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self._centre + self._combined(X)

    def loss(self, Y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """Half the deviance."""
        gaps = (Y - predicted)[:, 0]
        return np.expm1(np.minimum(gaps, 50)) - gaps

    def baseline(self, Y: np.ndarray) -> float:
        return self.mean(self.loss(Y, np.full_like(Y, self._centre)))

    def dispersion(self, Y: np.ndarray) -> float:
        return self.mean(self.scores(Y)[0][0] ** 2)

    def scores(self, Y: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        return [(np.expm1(Y - self.predict(self.basis.inputs))[:, 0], np.ones(len(Y)))]


@dataclass(eq=False)
class Spread(LogMean):
    """How far from 0 a residual tends to be."""

    def fit(self, X: np.ndarray, Y: np.ndarray) -> None:
        super().fit(X, self._sizes(Y))
        logs = super().predict(X)
        self._ends = logs.min(), logs.max()

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Never beyond the spreads of the observed rows."""
        return np.exp(super().predict(X).clip(*self._ends))

    def loss(self, Y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """Less that of one spread for all."""
        sizes, same = self._sizes(Y), np.full_like(Y, self._centre)
        return super().loss(sizes, np.log(predicted)) - super().loss(sizes, same)

    def _sizes(self, Y: np.ndarray) -> np.ndarray:
        return np.log(np.abs(Y) + _FLOOR * np.abs(Y).mean())


@dataclass(eq=False)
class Rate(Predictor):
    """The mean of a count, by quasi-likelihood, which needs only that mean to be right."""

    link: Transform
    unit: float
    """The mean count at which the link's inverse is 1."""
    excess: float
    """The variance is μ + excess · μ²: negative binomial above 0, and binomial below."""

    def fit(self, X: np.ndarray, Y: np.ndarray) -> None:
        """By Fisher scoring."""
        design, weights = self.basis.design, self.weights / self.weights.mean()
        self._centre = self.link.forward(np.array(Y.mean() / self.unit))
        ridge = _PRIOR * np.eye(design.shape[1])

        def judged(beta: np.ndarray) -> tuple[float, np.ndarray]:
            means = self._means(design @ beta)
            return _PRIOR * np.sum(beta**2) / 2 + weights @ self._kernel(Y, means), means

        def direction(beta: np.ndarray, means: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            score, curvature = self._score(Y, means)
            slope = design.T @ (weights * score)[:, None] - _PRIOR * beta
            return slope, np.linalg.solve(gram(design, weights * curvature) + ridge, slope)

        self.coefficients, means = _descend(self._start(), judged, direction, 0.05)
        self._most = 20 * max(Y.max(), means.max())

    def predict(self, X: np.ndarray) -> np.ndarray:
        return np.minimum(self._means(self._combined(X)), self._most)

    def loss(self, Y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """Half the deviance."""
        return self._kernel(Y, predicted) - self._kernel(Y, Y)

    def dispersion(self, Y: np.ndarray) -> float:
        """Pearson's."""
        means = self.predict(self.basis.inputs)
        return self.mean((Y - means)[:, 0] ** 2) / self.mean(self._variance(means)[:, 0])

    def scores(self, Y: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        return [self._score(Y, self.predict(self.basis.inputs))]

    def held_out(self, Y: np.ndarray, folds: np.ndarray) -> np.ndarray:
        means = self._means(self._combined(self.basis.inputs) + self._unfitted(Y, folds))
        return self.loss(Y, np.minimum(means, self._most))

    def _means(self, scores: np.ndarray) -> np.ndarray:
        return self.unit * self.link.inverse(self._centre + scores)

    def _variance(self, means: np.ndarray) -> np.ndarray:
        return means * (1 + self.excess * means)

    def _score(self, Y: np.ndarray, means: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        slope = self.unit * self.link.slope(means / self.unit)
        ratio = slope / self._variance(means)
        return ((Y - means) * ratio)[:, 0], (slope * ratio)[:, 0]

    def _kernel(self, Y: np.ndarray, means: np.ndarray) -> np.ndarray:
        """Minus the log likelihood, but for the terms without the mean."""
        rest = xlogy(Y + 1 / self.excess, np.maximum(1 + self.excess * means, 1e-15))
        return (rest - xlogy(Y, means))[:, 0]


@dataclass(eq=False)
class Classifier(Predictor):
    """Multinomial logistic regression. It predicts each level's probability."""

    levels: int

    def fit(self, X: np.ndarray, Y: np.ndarray) -> None:
        design, weights = self.basis.design, self.weights / self.weights.mean()
        chosen = np.arange(self.levels) == Y

        def judged(beta: np.ndarray) -> tuple[float, np.ndarray]:
            chances = _softmax(design @ beta)
            loss = _PRIOR * np.sum(beta**2) / 2 - weights @ np.log(_own(chances, Y))
            return loss, chances[:, 1:]

        def direction(beta: np.ndarray, chances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            slope = design.T @ (weights[:, None] * (chosen[:, 1:] - chances)) - _PRIOR * beta
            step = np.linalg.solve(_curvature(design, weights, chances), slope.T.ravel())
            return slope, step.reshape(-1, len(beta)).T

        self.coefficients, _ = _descend(self._start(self.levels - 1), judged, direction, 1e-3)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return _softmax(self._combined(X))

    def loss(self, Y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        return -np.log(np.maximum(_own(predicted, Y), 1e-6))

    def baseline(self, Y: np.ndarray) -> float:
        codes = Y[:, 0].astype(int)
        return -self.mean(np.log(np.bincount(codes, self.weights)[codes] / self.weights.sum()))

    def scores(self, Y: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        chances = self.predict(self.basis.inputs).T
        levels = list(enumerate(chances))[self.levels == 2 :]
        return [((Y[:, 0] == level) - chance, chance * (1 - chance)) for level, chance in levels]


def _descend(
    beta: np.ndarray,
    judged: Callable[[np.ndarray], tuple[float, np.ndarray]],
    direction: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]],
    tolerance: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Newton's method, halving any step that does not help. It also gives the last fitted values.

    `judged` gives a loss and fitted values, from which `direction` gives a slope and a step.
    """
    loss, fitted = judged(beta)
    for _ in range(100):
        slope, step = direction(beta, fitted)
        if np.sum(step * slope) < tolerance:
            return beta + step, fitted
        while (tried := judged(beta + step))[0] > loss:
            step /= 2
        beta, (loss, fitted) = beta + step, tried
    return beta, fitted


def _own(chances: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Each row's chance of the level that it has."""
    return np.take_along_axis(chances, levels.astype(int), axis=1)[:, 0]


def _softmax(scores: np.ndarray) -> np.ndarray:
    """The first level's score is 0. No chance is quite 0."""
    scores = np.vstack([np.zeros(len(scores)), scores.T])
    odds = np.exp(np.maximum(scores - scores.max(axis=0), -200))
    return (odds / odds.sum(axis=0)).T


def _curvature(design: np.ndarray, weights: np.ndarray, chances: np.ndarray) -> np.ndarray:
    size, others = design.shape[1], chances.shape[1]
    blocks = np.empty((others, size, others, size))
    for j, k in zip(*np.triu_indices(others), strict=True):
        spread = weights * chances[:, j] * np.abs((j == k) - chances[:, k])
        blocks[j, :, k] = blocks[k, :, j] = gram(design, spread) * (1 if j == k else -1)
    return blocks.reshape(others * size, -1) + _PRIOR * np.eye(others * size)
