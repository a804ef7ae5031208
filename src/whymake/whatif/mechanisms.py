"""How a node follows from its causes and its noise, as the mechanisms of `dowhy.gcm`.

Noise is an array of draws by rows by parts. Causes hold the rows once, or once for each draw.
"""

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np
from dowhy.gcm.causal_mechanisms import InvertibleFunctionalCausalModel
from scipy.special import ndtr, ndtri

from whymake.stats.families import IDENTITY, LOG, Gamma, Link
from whymake.whatif.regressions import Classifier, CountRegression, Glm, ScaleRegression

DRAWS = 4
"""Of the noise that an observed value leaves open."""
_GRID = np.linspace(-3.5, 3.5, 15)
_BEYOND = 3.0
"""How far a logarithm is extrapolated past the observed ones."""
_MANY = 12
"""Events whose mean is larger are counted by an approximation."""


@dataclass(eq=False, kw_only=True)
class Mechanism(InvertibleFunctionalCausalModel):
    rng: np.random.Generator = field(repr=False)
    draws: int = DRAWS
    drawn: ClassVar[bool] = True
    """Whether several noises agree with an observed value."""

    @abstractmethod
    def expected(self, parent_samples: np.ndarray) -> np.ndarray:
        """Each row's mean, or its chance of each level."""

    def stratified_noise(self, ranks: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """One draw for new rows, at these ranks of the noise if it has an order.

        Two mechanisms that are given the same ranks and seed differ by little but themselves.
        """
        return replace(self, rng=rng, draws=1).draw_noise_samples(len(ranks))

    def clone(self) -> Self:
        return replace(self)


@dataclass(eq=False)
class _Invertible(Mechanism):
    """An observed value gives its noise away, and a new row draws one of those."""

    drawn: ClassVar[bool] = False

    def draw_noise_samples(self, num_samples: int) -> np.ndarray:
        return self.rng.choice(self._pool, (self.draws, num_samples), p=self._chances)

    def _remember(self, X: np.ndarray, Y: np.ndarray, weights: np.ndarray) -> None:
        self._pool, self._chances = self.estimate_noise(Y, X)[0], weights / weights.sum()


@dataclass(eq=False)
class LocationScaleModel(_Invertible):
    """A function of the causes plus noise, on some scale. The noise can grow with the causes."""

    prediction_model: Glm
    spread: ScaleRegression | None = None
    scale: Link = IDENTITY
    ends: tuple[float, float] = (-np.inf, np.inf)

    def fit(self, X: np.ndarray, Y: np.ndarray) -> None:
        scaled = self.scale.forward(Y)
        self.prediction_model.fit(X, Y if self._by_mean else scaled)
        if self.spread:
            self.spread = replace(self.spread, weights=self.prediction_model.weights)
            self.spread.fit(X, scaled - self._location(X))
        self._remember(X, Y, self.prediction_model.weights)
        self._most = scaled.max() + _BEYOND if self.scale is LOG else np.inf

    def estimate_noise(self, target_samples: np.ndarray, parent_samples: np.ndarray) -> np.ndarray:
        fitted = self._location(parent_samples)
        return ((self.scale.forward(target_samples) - fitted) / self.size(parent_samples))[None]

    def evaluate(self, parent_samples: np.ndarray, noise_samples: np.ndarray) -> np.ndarray:
        fitted = _by_draw(self._location(parent_samples), noise_samples)
        if self.spread:
            noise_samples = noise_samples * _by_draw(self.size(parent_samples), noise_samples)
        scaled = np.minimum(fitted + noise_samples, self._most)
        return self.scale.inverse(scaled).clip(*self.ends).reshape(-1, 1)

    def expected(self, parent_samples: np.ndarray) -> np.ndarray:
        """Off the identity scale, by quadrature over the noise's normal scores."""
        if self.scale is IDENTITY or self._by_mean:
            return self.prediction_model.predict(parent_samples)
        noise = np.quantile(self._pool, ndtr(_GRID))[:, None, None]
        values = self.evaluate(parent_samples, noise.repeat(len(parent_samples), axis=1))
        return np.average(values.reshape(len(_GRID), -1, 1), 0, np.exp(-(_GRID**2) / 2))

    def stratified_noise(self, ranks: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """On the log scale it is the factors that are averaged, so a long tail keeps its mean."""
        link = LOG if self.scale is LOG and not self.spread else IDENTITY
        means = stratum_means(link.inverse(self._pool[:, 0]), self._chances, len(ranks))
        return link.forward(means)[None, ranks, None]

    def size(self, parent_samples: np.ndarray) -> np.ndarray:
        """Of each row's noise, against the others'."""
        return self.spread.predict(parent_samples) if self.spread else np.ones((1, 1))

    @property
    def _by_mean(self) -> bool:
        return isinstance(self.prediction_model.family, Gamma)

    def _location(self, parent_samples: np.ndarray) -> np.ndarray:
        return self.prediction_model.eta(parent_samples)[:, None]


@dataclass(eq=False)
class FractionalModel(_Invertible):
    """An amount between 0 and a ceiling, whose mean is logistic (Papke and Wooldridge 1996).

    Each row closes its gap to one of the two by the same share as its mean does.
    """

    prediction_model: CountRegression
    ceiling: float

    def fit(self, X: np.ndarray, Y: np.ndarray) -> None:
        self.prediction_model.fit(X, Y / self.ceiling * self.prediction_model.family.unit)
        self._remember(X, Y, self.prediction_model.weights)

    def estimate_noise(self, target_samples: np.ndarray, parent_samples: np.ndarray) -> np.ndarray:
        return np.hstack([target_samples, self.expected(parent_samples)])[None]

    def evaluate(self, parent_samples: np.ndarray, noise_samples: np.ndarray) -> np.ndarray:
        after = _by_draw(self.expected(parent_samples), noise_samples)[..., 0]
        seen, before = np.moveaxis(noise_samples, 2, 0)
        end = self.ceiling * (after > before)
        return (end - (end - seen) * (end - after) / (end - before)).reshape(-1, 1)

    def expected(self, parent_samples: np.ndarray) -> np.ndarray:
        fit = self.prediction_model
        return self.ceiling * fit.predict(parent_samples) / fit.family.unit


@dataclass(eq=False)
class CountModel(Mechanism):
    """Events that happen at a rate. A lower rate thins a row's events, and a higher one adds more.

    The mean is right whatever the distribution. A Poisson, negative binomial or binomial count
    stays one.
    """

    prediction_model: CountRegression
    least: float
    alpha: float
    """As that of the regression's family, but measured about the chosen shape."""

    def fit(self, X: np.ndarray, Y: np.ndarray) -> None:
        self.prediction_model.fit(X, Y - self.least)

    def draw_noise_samples(self, num_samples: int) -> np.ndarray:
        return self._noise(*np.zeros((2, num_samples)))

    def estimate_noise(self, target_samples: np.ndarray, parent_samples: np.ndarray) -> np.ndarray:
        rates = self.prediction_model.predict(parent_samples)
        return self._noise(target_samples[:, 0] - self.least, rates[:, 0])

    def evaluate(self, parent_samples: np.ndarray, noise_samples: np.ndarray) -> np.ndarray:
        after = _by_draw(self.prediction_model.predict(parent_samples), noise_samples)[..., 0]
        events, before, frailty, uniform = np.moveaxis(noise_samples, 2, 0)
        rise = after - before
        if self.alpha < 0:
            room = -1 / self.alpha
            gained = _count_quantiles(
                uniform, rise * (room - events) / (room - before), room - events
            )
        else:
            gained = _count_quantiles(uniform, rise * frailty, np.inf)
        lost = _count_quantiles(uniform, -rise * events / np.maximum(before, 1e-300), events)
        return (self.least + events + gained - lost).reshape(-1, 1)

    def expected(self, parent_samples: np.ndarray) -> np.ndarray:
        return self.least + self.prediction_model.predict(parent_samples)

    def stratified_noise(self, ranks: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        uniform = (ranks + rng.random(len(ranks))) / len(ranks)
        order = rng.permutation(len(ranks))
        frailty = np.sort(rng.standard_gamma(abs(1 / self.alpha), len(ranks)))[order]
        return np.stack([0 * uniform, 0 * uniform, frailty / frailty.mean(), uniform], 1)[None]

    def _noise(self, events: np.ndarray, rates: np.ndarray) -> np.ndarray:
        """What happened, at what rate, the row's frailty or factor on it, and a uniform draw."""
        shape, prior = (self.draws, len(events)), abs(1 / self.alpha)
        frailty = self.rng.standard_gamma(prior + events, shape) / (prior + rates)
        return np.stack(np.broadcast_arrays(events, rates, frailty, self.rng.random(shape)), 2)


@dataclass(eq=False)
class GumbelMaxModel(Mechanism):
    """A yes/no or categorical node, as a race that the level with the least noise ÷ chance wins.

    This is the Gumbel-max model of Oberst and Sontag (2019). It does not depend on the order of
    the levels, and a row moves only to a level that gained on its own.
    """

    prediction_model: Classifier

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
        times = noise_samples / _by_draw(chances, noise_samples)
        return times.argmin(axis=2).reshape(-1, 1).astype(float)

    def expected(self, parent_samples: np.ndarray) -> np.ndarray:
        return self.prediction_model.predict(parent_samples)


@dataclass(eq=False)
class RatingModel(GumbelMaxModel):
    """A number that takes only a few values, as a rating does. They are its levels."""

    values: np.ndarray

    def fit(self, X: np.ndarray, Y: np.ndarray) -> None:
        super().fit(X, self.values.searchsorted(Y))

    def estimate_noise(self, target_samples: np.ndarray, parent_samples: np.ndarray) -> np.ndarray:
        return super().estimate_noise(self.values.searchsorted(target_samples), parent_samples)

    def evaluate(self, parent_samples: np.ndarray, noise_samples: np.ndarray) -> np.ndarray:
        return self.values[super().evaluate(parent_samples, noise_samples).astype(int)]

    def expected(self, parent_samples: np.ndarray) -> np.ndarray:
        return super().expected(parent_samples) @ self.values[:, None]


@dataclass(eq=False)
class HurdleModel(Mechanism):
    """Whether a node is other than 0 and, if so, how much it is (Cragg 1971)."""

    whether: Mechanism
    amount: LocationScaleModel | CountModel

    def fit(self, X: np.ndarray, Y: np.ndarray) -> None:
        self.whether.fit(X, 1.0 * (Y != 0))
        self.amount.fit(self.amount.prediction_model.basis.inputs, Y[Y[:, 0] != 0])

    def draw_noise_samples(self, num_samples: int) -> np.ndarray:
        parts = [part.draw_noise_samples(num_samples) for part in (self.whether, self.amount)]
        return np.concatenate(parts, axis=2)

    def estimate_noise(self, target_samples: np.ndarray, parent_samples: np.ndarray) -> np.ndarray:
        """A row at 0 shows nothing of the amount that it would have had."""
        some = target_samples[:, 0] != 0
        amount = self.amount.draw_noise_samples(len(some))
        amount[:, some] = self.amount.estimate_noise(target_samples[some], parent_samples[some])
        whether = self.whether.estimate_noise(1.0 * some[:, None], parent_samples)
        return np.concatenate([whether, amount], axis=2)

    def evaluate(self, parent_samples: np.ndarray, noise_samples: np.ndarray) -> np.ndarray:
        whether = self.whether.evaluate(parent_samples, noise_samples[..., :2])
        return whether * self.amount.evaluate(parent_samples, noise_samples[..., 2:])

    def stratified_noise(self, ranks: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        parts = [part.stratified_noise(ranks, rng) for part in (self.whether, self.amount)]
        return np.concatenate(parts, axis=2)

    def expected(self, parent_samples: np.ndarray) -> np.ndarray:
        return self.whether.expected(parent_samples)[:, 1:] * self.amount.expected(parent_samples)


def stratum_means(values: np.ndarray, weights: np.ndarray, strata: int) -> np.ndarray:
    """The mean in each of so many slices of equal weight, from the least values to the greatest."""
    order = np.argsort(values)
    shares, least = weights[order] / weights.sum(), values[order[0]]
    ends, sums = (
        np.append(0, each.cumsum()) for each in (shares, shares * (values[order] - least))
    )
    return least + strata * np.diff(np.interp(np.linspace(0, 1, strata + 1), ends, sums))


def _by_draw(predicted: np.ndarray, noise: np.ndarray) -> np.ndarray:
    return predicted.reshape(-1, noise.shape[1], predicted.shape[1])


def _count_quantiles(
    uniform: np.ndarray, means: np.ndarray, trials: np.ndarray | float
) -> np.ndarray:
    """Binomial quantiles, or Poisson ones for endless trials. None happen at a mean below 0.

    SciPy's take a hundred times as long.
    """
    found = np.zeros(uniform.shape)
    # The chance of no event is at least 1 less the mean.
    some = np.nonzero(uniform > 1 - means)
    uniform, means, trials = uniform[some], means[some], np.broadcast_to(trials, found.shape)[some]
    chance = np.minimum(means / trials, 1 - 1e-12)
    z, many = ndtri(uniform.clip(1e-12)), means > _MANY
    skewed = means + z * np.sqrt(means * (1 - chance)) + (z * z - 1) * (1 - 2 * chance) / 6
    counts = np.where(many, np.rint(skewed).clip(0, trials), 0.0)
    chance = chance.clip(1e-300)
    mass = np.exp(means * np.log1p(-chance) / chance)
    rest, going = uniform - mass, np.flatnonzero((uniform > mass) & ~many)
    for count in range(1, 8 * _MANY):
        if not going.size:
            break
        counts[going] = count
        mass[going] *= (means[going] - (count - 1) * chance[going]) / (1 - chance[going]) / count
        rest[going] -= mass[going]
        going = going[(rest[going] > 0) & (count < trials[going])]
    found[some] = counts
    return found
