"""The augmented Kalman filter (de Jong 1991), for many models of the noise at once.

The noise is white noise, plus a first-order autoregression, plus a level and a slope that follow
random walks. Its gains do not depend on the data, so every column is filtered alike, and
generalised least squares then needs only the cross-products of their innovations.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np


@dataclass(frozen=True)
class NoiseModels:
    """One entry for each model. Variances are in units of an unknown common factor."""

    white: np.ndarray
    persistence: np.ndarray
    steps: np.ndarray
    """The variances of the steps of the autoregression, the level and the slope, as three rows."""

    def take(self, models: np.ndarray) -> Self:
        return type(self)(self.white[models], self.persistence[models], self.steps[:, models])


@dataclass(frozen=True)
class Filtered:
    """What the periods before `origin` tell, under each model."""

    origin: int
    seen: int
    products: np.ndarray
    """Of the standardised innovations: models by columns by columns."""
    log_determinant: np.ndarray
    states: np.ndarray
    """As predicted for the origin: states by models by columns."""
    covariance: np.ndarray
    """Of those states: models by states by states."""
    innovations: np.ndarray
    """Since the origin before: periods by models by columns. They are standardised."""
    variances: np.ndarray
    """By which they were."""

    def of_columns(self, columns: np.ndarray) -> Self:
        """Only what a forecast needs, of these columns."""
        products, none = self.products[:, columns[:, None], columns], np.empty(0)
        states = self.states[:, :, columns]
        return replace(self, products=products, states=states, innovations=none, variances=none)


def run(
    columns: np.ndarray, noisiness: np.ndarray, noise: NoiseModels, origins: Iterable[int]
) -> Iterator[Filtered]:
    """Filter up to each of these rising origins.

    `noisiness` multiplies the white noise's variance in each period, and is NaN in a gap. The
    level and slope start at 0, so the columns should include a constant and a trend.
    """
    count, width = len(noise.white), columns.shape[1]
    move = np.tile(np.array([[0.0, 0, 0], [0, 1, 1], [0, 0, 1]]), (count, 1, 1))
    move[:, 0, 0] = noise.persistence
    back, steps = move.transpose(0, 2, 1).copy(), noise.steps.T[:, None] * np.eye(3)
    covariance = steps.copy()
    covariance[:, 0, 0] /= 1 - noise.persistence**2
    states, products = np.zeros((3, count, width)), np.zeros((count, width, width))
    log_determinant, start, seen = np.zeros(count), 0, ~np.isnan(noisiness)
    for origin in origins:
        errors, variances = (
            np.zeros((origin - start, count, width)),
            np.ones((origin - start, count)),
        )
        for row, time in enumerate(range(start, origin)):
            if seen[time]:
                shared = covariance[:, 0] + covariance[:, 1]
                variances[row] = shared[:, 0] + shared[:, 1] + noise.white * noisiness[time]
                gain = shared / variances[row, :, None]
                errors[row] = columns[time] - states[0] - states[1]
                states += gain.T[:, :, None] * errors[row]
                covariance = covariance - gain[:, :, None] * shared[:, None]
            states[0] *= noise.persistence[:, None]
            states[1] += states[2]
            covariance = move @ covariance @ back + steps
        errors /= np.sqrt(variances)[:, :, None]
        products = products + errors.transpose(1, 2, 0) @ errors.transpose(1, 0, 2)
        log_determinant, start = log_determinant + np.log(variances).sum(axis=0), origin
        known = int(seen[:origin].sum())
        yield Filtered(
            origin, known, products, log_determinant, states.copy(), covariance, errors, variances
        )


def simulate(
    states: np.ndarray, noise: NoiseModels, noisiness: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Periods by paths of the noise, each from its own states and under its own model."""
    swing, level, slope = states
    paths = rng.standard_normal((len(noisiness), len(level)))
    paths *= np.sqrt(np.outer(noisiness, noise.white))
    sizes = np.sqrt(noise.steps)
    for path in paths:
        path += swing + level
        steps = sizes * rng.standard_normal(sizes.shape)
        swing, level = noise.persistence * swing + steps[0], level + slope + steps[1]
        slope = slope + steps[2]
    return paths
