"""Weighted regressions on a basis, as the prediction models and mechanisms of `dowhy.gcm`."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from dowhy.gcm import AdditiveNoiseModel, PredictionModel
from dowhy.gcm.causal_mechanisms import InvertibleFunctionalCausalModel

from whymake.estimators.fitting.products import gram
from whymake.whatif.basis import Basis

_JITTER = 1e-10
_PRIOR = 0.01
"""The precision of a prior on log odds that is flat but for keeping separated levels finite."""
_FLOOR = 0.01
"""No row's spread is less than this share of the mean one."""


@dataclass(eq=False)
class Regression(PredictionModel):
    """Least squares on the rows that the basis was made from."""

    basis: Basis
    weights: np.ndarray
    coefficients: np.ndarray | None = None

    def fit(self, X: np.ndarray, Y: np.ndarray) -> None:
        # Centred, so that the jitter does not shrink a large mean.
        self._centre = Y.mean()
        self.coefficients = np.linalg.solve(self._gram(), self._moments(Y - self._centre))

    def predict(self, X: np.ndarray) -> np.ndarray:
        assert self.coefficients is not None
        return self._centre + self.basis.combine(X, self.coefficients)

    def losses(self, Y: np.ndarray) -> np.ndarray:
        return ((Y - self.predict(self.basis.inputs)) ** 2)[:, 0]

    def clone(self) -> Self:
        return replace(self, coefficients=None)

    def _gram(self) -> np.ndarray:
        products = gram(self.basis.design, self.weights / self.weights.sum())
        return products + _JITTER * np.eye(len(products))

    def _moments(self, values: np.ndarray) -> np.ndarray:
        """The weighted mean of each column of the design times these values."""
        return self.basis.design.T @ (self.weights[:, None] * values) / self.weights.sum()


@dataclass(eq=False)
class Spread(Regression):
    """How far from 0 a residual tends to be: a gamma regression of its size, with a log link."""

    def fit(self, X: np.ndarray, Y: np.ndarray) -> None:
        """Fisher scoring, in steps that change no row's spread by more than a factor of e²."""
        design, inverse = self.basis.design, np.linalg.inv(self._gram())
        self._centre = np.abs(Y).mean()
        sizes, beta = self._sizes(Y) / self._centre, np.zeros((design.shape[1], 1))
        logs = np.zeros_like(sizes)
        for _ in range(50):
            step = inverse @ self._moments(sizes * np.exp(-logs) - 1)
            longest = np.abs(design @ step).max()
            beta += step / max(longest / 2, 1)
            logs = design @ beta
            if longest < 1e-3:
                break
        self.coefficients, self._ends = beta, (logs.min(), logs.max())

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Never beyond the spreads of the observed rows."""
        assert self.coefficients is not None
        return self._centre * np.exp(self.basis.combine(X, self.coefficients).clip(*self._ends))

    def losses(self, Y: np.ndarray) -> np.ndarray:
        """Less those of one spread for all."""
        spread, sizes = self.predict(self.basis.inputs), self._sizes(Y)
        return (sizes / spread - sizes / self._centre + np.log(spread / self._centre))[:, 0]

    def _sizes(self, Y: np.ndarray) -> np.ndarray:
        return np.abs(Y) + _FLOOR * self._centre


class ScaledNoiseModel(AdditiveNoiseModel):
    """Additive noise that grows and shrinks with the causes, as that of counts and amounts does."""

    def __init__(self, prediction_model: Regression, spread: Spread) -> None:
        super().__init__(prediction_model)
        self.spread = spread

    def estimate_noise(self, target_samples: np.ndarray, parent_samples: np.ndarray) -> np.ndarray:
        residuals = super().estimate_noise(target_samples, parent_samples)
        return residuals / self._scale(parent_samples)

    def evaluate(self, parent_samples: np.ndarray, noise_samples: np.ndarray) -> np.ndarray:
        return super().evaluate(parent_samples, noise_samples * self._scale(parent_samples))

    def _scale(self, parent_samples: np.ndarray) -> np.ndarray:
        return self.spread.predict(parent_samples)


@dataclass(eq=False)
class Classifier(PredictionModel):
    """Multinomial logistic regression. It predicts each level's probability."""

    basis: Basis
    weights: np.ndarray
    levels: int
    coefficients: np.ndarray | None = None
    """If given, where the fit starts."""

    def fit(self, X: np.ndarray, Y: np.ndarray) -> None:
        """Newton's method, halving any step that does not help."""
        design, weights = self.basis.design, self.weights / self.weights.mean()
        chosen = np.arange(self.levels) == Y
        start = np.zeros((design.shape[1], self.levels - 1))
        beta = start if self.coefficients is None else self.coefficients

        def judged(beta: np.ndarray) -> tuple[float, np.ndarray]:
            chances = _softmax(design @ beta)
            loss = _PRIOR * np.sum(beta**2) / 2 - weights @ np.log(_own(chances, Y))
            return loss, chances[:, 1:]

        loss, chances = judged(beta)
        for _ in range(100):
            slope = design.T @ (weights[:, None] * (chosen[:, 1:] - chances)) - _PRIOR * beta
            step = np.linalg.solve(_curvature(design, weights, chances), slope.T.ravel())
            step = step.reshape(-1, len(beta)).T
            if np.sum(step * slope) < 1e-3:
                beta = beta + step
                break
            while (tried := judged(beta + step))[0] > loss:
                step /= 2
            beta, (loss, chances) = beta + step, tried
        self.coefficients = beta

    def predict(self, X: np.ndarray) -> np.ndarray:
        assert self.coefficients is not None
        return _softmax(self.basis.combine(X, self.coefficients))

    def losses(self, Y: np.ndarray) -> np.ndarray:
        return -np.log(np.maximum(_own(self.predict(self.basis.inputs), Y), 1e-6))

    def clone(self) -> Self:
        return replace(self, coefficients=None)


@dataclass(eq=False)
class LevelModel(InvertibleFunctionalCausalModel):
    """A yes/no or categorical node, as a race that the level with the least noise ÷ chance wins.

    This is the Gumbel-max model of Oberst and Sontag (2019). It does not depend on the order of
    the levels, and a row moves only to a level that gained on its own.
    """

    prediction_model: Classifier
    rng: np.random.Generator = field(repr=False)
    draws: int = 1
    """How many noises that agree with its level are drawn for each row."""

    def fit(self, X: np.ndarray, Y: np.ndarray) -> None:
        self.prediction_model.fit(X, Y)

    def draw_noise_samples(self, num_samples: int) -> np.ndarray:
        shape = (self.draws, num_samples, self.prediction_model.levels)
        return self.rng.standard_exponential(shape)

    def estimate_noise(self, target_samples: np.ndarray, parent_samples: np.ndarray) -> np.ndarray:
        """The observed level finishes at some time, and each other a fresh wait later."""
        chances = self.prediction_model.predict(parent_samples)
        finish = self.rng.standard_exponential((self.draws, len(chances), 1))
        lost = target_samples != np.arange(chances.shape[1])
        return chances * finish + lost * self.draw_noise_samples(len(chances))

    def evaluate(self, parent_samples: np.ndarray, noise_samples: np.ndarray) -> np.ndarray:
        chances = self.prediction_model.predict(parent_samples)
        times = noise_samples / chances.reshape(-1, *noise_samples.shape[1:])
        return times.argmin(axis=2).reshape(-1, 1).astype(float)

    def clone(self) -> Self:
        return replace(self, prediction_model=self.prediction_model.clone())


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
