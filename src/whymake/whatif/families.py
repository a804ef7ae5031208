"""The kinds of mechanism that a node can have, each with its shapes tried and its likelihood."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import minimize_scalar
from scipy.stats import nbinom

from whymake.stats.families import IDENTITY, LOG, LOGIT, CountFamily, Gamma, Gaussian, Link
from whymake.whatif.basis import LINEAR, Form
from whymake.whatif.mechanisms import (
    CountModel,
    HurdleModel,
    LevelModel,
    Mechanism,
    NoiseModel,
    ScoreModel,
    ShareModel,
)
from whymake.whatif.regressions import Classifier, CountRegression, Glm, ScaleRegression
from whymake.whatif.shapes import CLEARLY, MARGIN, SEARCH, Shapes, TrainingRows, least

ROWS_PER_SPREAD_TERM = 25
LOSS = 1.5
"""The ratio of variances that is paid for an estimate that asks nothing of the noise."""
_SPREADS = (Form(4, 0), Form(1, 0, True), Form(4, 0, True))
_BANDWIDTH, _CELL = 0.12, 0.03
"""Of the noise's density, in its median deviations."""


@dataclass(frozen=True, eq=False)
class Family(ABC):
    shapes: Shapes
    target: np.ndarray

    @property
    @abstractmethod
    def title(self) -> str: ...

    @property
    def losses(self) -> np.ndarray:
        """Minus each row's log likelihood, with an allowance for overfitting."""
        return self.shapes.best.losses

    @abstractmethod
    def mechanism(self, weights: np.ndarray | None, rng: np.random.Generator) -> Mechanism:
        """Ready to be fitted: to a resample's weights, or to the rows as they are."""

    @property
    def form(self) -> Form:
        return self.shapes.best.form


@dataclass(frozen=True, eq=False)
class Levels(Family):
    values: np.ndarray | None = None
    """Of a number, if these are not positions among levels."""

    @classmethod
    def of(cls, target: np.ndarray, rows: TrainingRows, levels: int) -> Self:
        make = partial(Classifier, weights=rows.weights, levels=levels)
        return cls(Shapes.of(make, target, rows), target)

    @property
    def title(self) -> str:
        return "classifier"

    def mechanism(self, weights: np.ndarray | None, rng: np.random.Generator) -> LevelModel:
        fit = self.shapes.again(weights, rng)
        if self.values is None:
            return LevelModel(fit, rng=rng)
        return ScoreModel(fit, self.values, rng=rng)


@dataclass(frozen=True, eq=False)
class Amounts(Family):
    scale: Link = IDENTITY
    spread: ScaleRegression | None = None
    ends: tuple[float, float] = (-np.inf, np.inf)

    @classmethod
    def plain(cls, target: np.ndarray, rows: TrainingRows, scale: Link = IDENTITY) -> Self:
        make = partial(Glm, weights=rows.weights)
        return cls(Shapes.of(make, scale.forward(target), rows), target, scale)

    def refined(self, rows: TrainingRows, *, passed_on: bool) -> Self:
        """Kept to its range, and with noise that follows the causes if it does.

        Off the identity scale the mean depends on the size of the noise (Santos Silva and Tenreyro
        2006). So either the size may always follow the causes or, if the tail is short enough, the
        mean itself is fitted (Manning and Mullahy 2001).
        """
        scaled, fit = self.scale.forward(self.target), self.shapes.best.fit
        inputs, causes = rows.causes.inputs, rows.causes
        residuals, most = scaled - fit.predict(inputs), len(inputs) // ROWS_PER_SPREAD_TERM
        stepped = [replace(LINEAR, steps=self.form.steps)] * bool(self.form.steps)
        forms = [form for form in _SPREADS if form in rows.forms]
        bases = [causes.basis(LINEAR), *causes.bases([*forms, *stepped], most)]
        spreads = [ScaleRegression(basis, rows.weights) for basis in bases]
        held_out = []
        for each in spreads:
            each.fit(inputs, residuals)
            held_out.append(each.held_out(rows.folds))
            each.basis.release()
        losses, rows = np.array([spreads[0].null_losses(), *held_out]), self.shapes.shortlist(rows)
        made = replace(self, ends=_natural_range(self.target))
        clear = least(losses, rows.weights, CLEARLY)
        spread = spreads[clear - 1] if clear else None
        if self.scale is LOG and not (clear and passed_on) and _is_short_tailed(fit, self.target):
            shapes = Shapes.of(
                partial(Glm, weights=rows.weights, family=Gamma()), self.target, rows
            )
            return replace(made, shapes=shapes, spread=spread)
        if not clear and self.scale is not IDENTITY and bases[0].size <= most:
            spread = spreads[least(losses[1:], rows.weights, MARGIN)]
        if spread and clear and rows.shape != "linear":
            precision = spread.predict(inputs)[:, 0] ** -2
            make = partial(Glm, weights=rows.weights, family=Gaussian(precision / precision.mean()))
            made = replace(made, shapes=Shapes.of(make, scaled, rows))
        return replace(made, spread=spread)

    @property
    def by_mean(self) -> bool:
        """Its mean is fitted as such, and a change multiplies each row by the mean's factor."""
        return isinstance(self.shapes.best.fit.family, Gamma)

    @property
    def title(self) -> str:
        if self.scale is not IDENTITY:
            return f"{self.scale.title} scale"
        return "scaled noise" if self.spread else "additive noise"

    @cached_property
    def losses(self) -> np.ndarray:
        """The noise can have any density, so the scale that wins is the one that frees it most."""
        basis, model = self.shapes.best.fit.basis, self.mechanism(None, np.random.default_rng(0))
        model.spread = self.spread and replace(self.spread)
        model.fit(basis.inputs, self.target)
        noise = model.estimate_noise(self.target, basis.inputs)[0, :, 0]
        stretch = (model.size(basis.inputs) * self.scale.slope(self.target))[:, 0]
        fitted = basis.size + SEARCH * len(self.form.steps)
        fitted += self.spread.basis.size if self.spread else 0
        density = _log_density(noise, model.prediction_model.weights)
        return np.log(stretch) - density + fitted / len(noise)

    def mechanism(self, weights: np.ndarray | None, rng: np.random.Generator) -> NoiseModel:
        fit = self.shapes.again(weights, rng)
        spread = (
            replace(self.spread, weights=fit.weights) if self.spread and not self.by_mean else None
        )
        return NoiseModel(fit, spread, self.scale, self.ends, rng=rng)


@dataclass(frozen=True, eq=False)
class Shares(Family):
    ceiling: float

    @classmethod
    def of(cls, target: np.ndarray, rows: TrainingRows, ceiling: float) -> Self:
        """They are fitted as a binomial count that varies as much."""
        shares = target / ceiling
        trials = shares.mean() * (1 - shares.mean()) / shares.var()
        family = CountFamily(LOGIT, -1 / trials, trials)
        return cls(_count_shapes(family, shares * trials, rows), target, ceiling)

    @property
    def title(self) -> str:
        return "bounded amount"

    def mechanism(self, weights: np.ndarray | None, rng: np.random.Generator) -> ShareModel:
        return ShareModel(self.shapes.again(weights, rng), self.ceiling, rng=rng)


@dataclass(frozen=True, eq=False)
class Counts(Family):
    least: float
    alpha: float

    @classmethod
    def of(cls, target: np.ndarray, rows: TrainingRows, least: float, link: Link) -> Self:
        """With the logit link, the greatest count is a ceiling."""
        events, inputs = target - least, rows.causes.inputs
        if link is LOGIT:
            family = CountFamily(link, -1 / events.max(), events.max())
            return cls(_count_shapes(family, events, rows), target, least, family.alpha)
        family = CountFamily(link, 1 / events.mean(), events.mean())
        bases = rows.causes.bases([Form(2, 0), Form(2, 0, True)], len(target))
        pilot = CountRegression([rows.causes.basis(LINEAR), *bases][-1], rows.weights, family)
        pilot.fit(inputs, events)
        shapes = _count_shapes(replace(family, alpha=_overdispersion(pilot)), events, rows)
        return cls(shapes, target, least, _overdispersion(shapes.best.fit))

    @property
    def title(self) -> str:
        return "bounded count" if self.alpha < 0 else "count"

    @property
    def dispersion(self) -> float:
        """The variance against that of a Poisson or a binomial count."""
        fit, plain = self.shapes.best.fit, CountFamily(IDENTITY, min(self.alpha, 0.0))
        return plain.dispersion(fit.y, fit.family.mean(fit.eta()), fit.weights)

    @cached_property
    def losses(self) -> np.ndarray:
        fit = self.shapes.best.fit
        optimism = self.shapes.best.loss - fit.mean_loss()
        return optimism - _log_likelihood(fit.y, fit.family.mean(fit.eta()), self.alpha)

    def mechanism(self, weights: np.ndarray | None, rng: np.random.Generator) -> CountModel:
        return CountModel(self.shapes.again(weights, rng), self.least, self.alpha, rng=rng)


@dataclass(frozen=True, eq=False)
class Rivals:
    """Families of one node, of which each resample takes the likeliest."""

    families: Sequence[Family]
    best: Family

    @classmethod
    def of(cls, families: Sequence[Family], weights: np.ndarray) -> Self:
        if not families[1:]:
            return cls(families, families[0])
        return cls(
            families, families[least(np.array([f.losses for f in families]), weights, MARGIN)]
        )

    def mechanism(self, weights: np.ndarray | None, rng: np.random.Generator) -> Mechanism:
        if weights is None or not self.families[1:]:
            return self.best.mechanism(weights, rng)
        return min(self.families, key=lambda family: family.losses @ weights).mechanism(
            weights, rng
        )


@dataclass(frozen=True, eq=False)
class Hurdle(Family):
    """Its own shapes say whether the node is other than 0."""

    amounts: Rivals

    @property
    def title(self) -> str:
        return f"zero or {self.amounts.best.title}"

    @cached_property
    def losses(self) -> np.ndarray:
        losses = self.shapes.best.losses.copy()
        losses[self.target[:, 0] != 0] += self.amounts.best.losses
        return losses

    def mechanism(self, weights: np.ndarray | None, rng: np.random.Generator) -> HurdleModel:
        whether = LevelModel(self.shapes.again(weights, rng), rng=rng)
        amount = self.amounts.mechanism(
            None if weights is None else weights[self.target[:, 0] != 0], rng
        )
        assert isinstance(amount, NoiseModel | CountModel)
        return HurdleModel(whether, amount, rng=rng)


def _natural_range(values: np.ndarray) -> tuple[float, float]:
    """An amount stays positive, and a share below 1."""
    if values.min() < 0:
        return -np.inf, np.inf
    return 0.0, 1.0 if values.max() <= 1 else np.inf


def _is_short_tailed(in_logs: Glm, target: np.ndarray) -> bool:
    """Whether a gamma regression loses little to least squares on the logarithms."""
    gamma = Glm(in_logs.basis, in_logs.weights, Gamma())
    gamma.fit(in_logs.basis.inputs, target)
    return gamma.dispersion() < LOSS * in_logs.dispersion()


def _count_shapes(family: CountFamily, events: np.ndarray, rows: TrainingRows) -> Shapes:
    return Shapes.of(partial(CountRegression, weights=rows.weights, family=family), events, rows)


def _log_likelihood(events: np.ndarray, means: np.ndarray, alpha: float) -> np.ndarray:
    return nbinom.logpmf(events, 1 / alpha, 1 / (1 + alpha * means.clip(1e-6)))


def _overdispersion(fit: Glm) -> float:
    """The negative binomial's likeliest `alpha`, about these fitted means."""
    means = fit.family.mean(fit.eta())

    def loss(log: float) -> float:
        return -fit.weights @ _log_likelihood(fit.y, means, np.exp(log))

    return float(np.exp(minimize_scalar(loss, bounds=(-9, 6), options={"xatol": 0.02}).x))


def _log_density(noise: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A kernel estimate, on an axis that draws in long tails."""
    centred = noise - np.median(noise)
    unit = max(np.median(np.abs(centred)), np.abs(centred).mean() / 20)
    drawn_in = np.arcsinh(centred / unit)
    cells = np.rint((drawn_in - drawn_in.min()) / _CELL).astype(int)
    shares = gaussian_filter1d(np.bincount(cells, weights), _BANDWIDTH / _CELL, mode="constant")
    return np.log(shares[cells] / (weights.sum() * _CELL * unit * np.cosh(drawn_in)))
