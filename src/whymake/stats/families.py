"""The links and families of generalised linear models. `eta` is the linear predictor."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import ClassVar

import numpy as np
from scipy.special import expit, logit, xlogy

from whymake.stats.products import gram

Elementwise = Callable[[np.ndarray], np.ndarray]

_SHARPNESS = 20.0
"""The softplus link is straight but within about one part in this many of the mean, from 0."""


@dataclass(frozen=True)
class Link:
    """A transformation, of a mean or of the values themselves."""

    title: str
    forward: Elementwise
    inverse: Elementwise
    slope: Elementwise
    """Of the inverse, given its result."""


def _softplus(z: np.ndarray) -> np.ndarray:
    """log(1 + eᶻ), quicker than by `np.logaddexp`."""
    return np.maximum(z, 0) + np.log1p(np.exp(-np.abs(z)))


IDENTITY = Link("identity", lambda y: y, lambda z: z, np.ones_like)
ROOT = Link("square root", np.sqrt, lambda z: np.maximum(z, 0) ** 2, lambda y: 2 * np.sqrt(y))
LOG = Link("log", np.log, lambda z: np.exp(z.clip(-200, 200)), lambda y: y)
LOGIT = Link("logit", logit, lambda z: expit(z.clip(-30, 30)), lambda y: y * (1 - y))
SOFTPLUS = Link(
    "softplus",
    lambda y: y + np.log(-np.expm1(-_SHARPNESS * y)) / _SHARPNESS,
    lambda z: _softplus(np.maximum(_SHARPNESS * z, -30)) / _SHARPNESS,
    lambda y: -np.expm1(-_SHARPNESS * y),
)
"""For rates that add up, yet stay positive."""


class Family(ABC):
    link: Link
    safe_step: ClassVar[float] = 0.02
    """A change in `eta` over which a quadratic approximation to the loss holds."""
    fixed_curvature: ClassVar[bool] = False

    @abstractmethod
    def loss(self, y: np.ndarray, eta: np.ndarray) -> np.ndarray:
        """Half of each row's deviance."""

    @abstractmethod
    def derivatives(self, y: np.ndarray, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's score and expected curvature: of its log likelihood, along `eta`."""

    def mean(self, eta: np.ndarray) -> np.ndarray:
        return self.link.inverse(eta)

    def eta(self, mean: float) -> np.ndarray:
        return self.link.forward(np.array(mean))

    def information(self, x: np.ndarray, weights: np.ndarray, curvature: np.ndarray) -> np.ndarray:
        return gram(x, weights * curvature)

    def dispersion(self, y: np.ndarray, eta: np.ndarray, weights: np.ndarray) -> float:
        """Pearson's: the loss that is worth one unit of log likelihood."""
        score, curvature = self.derivatives(y, eta)
        return float(weights @ (score**2 / curvature) / weights.sum())


@dataclass(frozen=True, eq=False)
class Gaussian(Family):
    precision: np.ndarray | float = 1.0
    """Of each row, if the noise is larger in some."""
    link, safe_step = IDENTITY, np.inf

    def loss(self, y: np.ndarray, eta: np.ndarray) -> np.ndarray:
        return (y - eta) ** 2 * (self.precision / 2)

    def derivatives(self, y: np.ndarray, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return (y - eta) * self.precision, np.asarray(self.precision)


class Gamma(Family):
    link, fixed_curvature = LOG, True

    def loss(self, y: np.ndarray, eta: np.ndarray) -> np.ndarray:
        ratio = y / self.mean(eta)
        return ratio - 1 - np.log(ratio)

    def derivatives(self, y: np.ndarray, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return y / self.mean(eta) - 1, np.ones(())


class Bernoulli(Family):
    link, safe_step = LOGIT, 0.4

    def loss(self, y: np.ndarray, eta: np.ndarray) -> np.ndarray:
        return _softplus(eta) - y * eta

    def derivatives(self, y: np.ndarray, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean = expit(eta)
        return y - mean, mean * (1 - mean)


@dataclass(frozen=True)
class CountFamily(Family):
    """Poisson regression by default. As a quasi-likelihood, it needs only its mean to be right."""

    link: Link = LOG
    alpha: float = 0.0
    """The variance is μ + alpha · μ²: negative binomial above 0, and binomial below."""
    unit: float = 1.0
    """The mean at which the link's inverse is 1, such as a binomial's number of trials."""

    def loss(self, y: np.ndarray, eta: np.ndarray) -> np.ndarray:
        mean = self.mean(eta)
        if not self.alpha:
            return xlogy(y, y / mean) - (y - mean)
        seen, fitted = (np.maximum(1 + self.alpha * each, 1e-15) for each in (y, mean))
        return xlogy(y, y / mean) - (y + 1 / self.alpha) * np.log(seen / fitted)

    def derivatives(self, y: np.ndarray, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean = self.mean(eta)
        slope = self.unit * self.link.slope(mean / self.unit)
        ratio = slope / (mean * (1 + self.alpha * mean))
        return (y - mean) * ratio, slope * ratio

    def mean(self, eta: np.ndarray) -> np.ndarray:
        return self.unit * super().mean(eta)

    def eta(self, mean: float) -> np.ndarray:
        return super().eta(mean / self.unit)

    def dispersion(self, y: np.ndarray, eta: np.ndarray, weights: np.ndarray) -> float:
        """A ratio of sums, which a row with a mean near 0 cannot swamp."""
        mean = self.mean(eta)
        return float(weights @ (y - mean) ** 2 / (weights @ (mean * (1 + self.alpha * mean))))


class Multinomial(Family):
    """`y` numbers the levels from 0, and `eta` has a row of log odds for each but the first."""

    safe_step = Bernoulli.safe_step

    def mean(self, eta: np.ndarray) -> np.ndarray:
        """A row of chances for every level. None is quite 0."""
        eta = np.vstack([np.zeros(eta.shape[1]), eta])
        odds = np.exp(np.maximum(eta - eta.max(axis=0), -200))
        return odds / odds.sum(axis=0)

    def loss(self, y: np.ndarray, eta: np.ndarray) -> np.ndarray:
        return -np.log(self.mean(eta)[y.astype(int), np.arange(len(y))])

    def derivatives(self, y: np.ndarray, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The chances stand for the curvature, which is a matrix for each row."""
        chances = self.mean(eta)[1:]
        return (y == np.arange(1, len(eta) + 1)[:, None]) - chances, chances

    def information(self, x: np.ndarray, weights: np.ndarray, curvature: np.ndarray) -> np.ndarray:
        size, levels = x.shape[1], len(curvature)
        blocks = np.empty((levels, size, levels, size))
        for j, k in combinations_with_replacement(range(levels), 2):
            covariance = weights * curvature[j] * np.abs((j == k) - curvature[k])
            blocks[j, :, k] = blocks[k, :, j] = gram(x, covariance) * (1 if j == k else -1)
        return blocks.reshape(levels * size, -1)

    def dispersion(self, y: np.ndarray, eta: np.ndarray, weights: np.ndarray) -> float:
        return 1.0
