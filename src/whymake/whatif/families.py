"""The kinds of mechanism that a node can have, each with its shapes tried and its likelihood."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import minimize_scalar
from scipy.stats import nbinom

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
from whymake.whatif.regressions import Classifier, LinearMean, LogMean, Rate, Spread
from whymake.whatif.scales import IDENTITY, LOG, LOGIT, Transform, natural_range
from whymake.whatif.shapes import CLEARLY, MARGIN, SEARCH, Shapes, TrainingRows, least

ROWS_PER_SPREAD_TERM = 25
LOSS = 1.5
"""The ratio of variances that is paid for an estimate that asks nothing of the noise."""
_SPREADS = (Form(4, 0), Form(1, 0, True), Form(4, 0, True))
_BANDWIDTH, _CELL = 0.12, 0.03
"""Of the noise's density, in its median deviations."""


@dataclass(frozen=True, eq=False)
class Family(ABC):
    shapes: Shapes[Any]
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
        return self.shapes.best.fit.basis.form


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
    scale: Transform = IDENTITY
    spread: Spread | None = None
    ends: tuple[float, float] = (-np.inf, np.inf)

    @classmethod
    def plain(cls, target: np.ndarray, rows: TrainingRows, scale: Transform = IDENTITY) -> Self:
        make = partial(LinearMean, weights=rows.weights)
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
        spreads = [Spread(basis, rows.weights) for basis in bases]
        held_out = [np.zeros(len(inputs))]
        for each in spreads:
            each.fit(inputs, residuals)
            held_out.append(each.held_out(residuals, rows.folds))
            each.basis.release()
        losses, rows = np.array(held_out), self.shapes.shortlist(rows)
        made = replace(self, ends=natural_range(self.target))
        clear = least(losses, rows.weights, CLEARLY)
        spread = spreads[clear - 1] if clear else None
        if self.scale is LOG and not (clear and passed_on) and _is_short_tailed(fit, scaled):
            shapes = Shapes.of(partial(LogMean, weights=rows.weights), scaled, rows)
            return replace(made, shapes=shapes, spread=spread)
        if not clear and self.scale is not IDENTITY and bases[0].size <= most:
            spread = spreads[least(losses[1:], rows.weights, MARGIN)]
        if spread and clear and rows.shape != "linear":
            precision = spread.predict(inputs)[:, 0] ** -2
            make = partial(LinearMean, weights=rows.weights, precision=precision / precision.mean())
            made = replace(made, shapes=Shapes.of(make, scaled, rows))
        return replace(made, spread=spread)

    @property
    def by_mean(self) -> bool:
        """Its mean is fitted as such, and a change multiplies each row by the mean's factor."""
        return isinstance(self.shapes.best.fit, LogMean)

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
        make = partial(Rate, weights=rows.weights, link=LOGIT, unit=trials, excess=-1 / trials)
        return cls(Shapes.of(make, shares * trials, rows), target, ceiling)

    @property
    def title(self) -> str:
        return "bounded amount"

    def mechanism(self, weights: np.ndarray | None, rng: np.random.Generator) -> ShareModel:
        return ShareModel(self.shapes.again(weights, rng), self.ceiling, rng=rng)


@dataclass(frozen=True, eq=False)
class Counts(Family):
    least: float
    excess: float

    @classmethod
    def of(cls, target: np.ndarray, rows: TrainingRows, least: float, link: Transform) -> Self:
        """With the logit link, the greatest count is a ceiling."""
        events, inputs = target - least, rows.causes.inputs
        if link is LOGIT:
            make = partial(Rate, weights=rows.weights, link=link, unit=events.max())
            excess = -1 / events.max()
            return cls(Shapes.of(partial(make, excess=excess), events, rows), target, least, excess)
        make = partial(Rate, weights=rows.weights, link=link, unit=events.mean())
        bases = rows.causes.bases([Form(2, 0), Form(2, 0, True)], len(target))
        pilot = make([rows.causes.basis(LINEAR), *bases][-1], excess=1 / events.mean())
        pilot.fit(inputs, events)
        excess = _excess(events, pilot.predict(inputs), rows.weights)
        shapes = Shapes.of(partial(make, excess=excess), events, rows)
        return cls(
            shapes, target, least, _excess(events, shapes.best.fit.predict(inputs), rows.weights)
        )

    @property
    def title(self) -> str:
        return "bounded count" if self.excess < 0 else "count"

    @property
    def dispersion(self) -> float:
        """The variance against that of a Poisson or a binomial count."""
        fit = copy(self.shapes.best.fit)
        fit.excess = min(self.excess, 0.0)
        return fit.dispersion(self.target - self.least)

    @cached_property
    def losses(self) -> np.ndarray:
        fit, events = self.shapes.best.fit, self.target - self.least
        optimism = self.shapes.best.loss - fit.mean(fit.losses(events))
        return _surprise(events, fit.predict(fit.basis.inputs), self.excess) + optimism

    def mechanism(self, weights: np.ndarray | None, rng: np.random.Generator) -> CountModel:
        return CountModel(self.shapes.again(weights, rng), self.least, self.excess, rng=rng)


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


def _is_short_tailed(squares: LinearMean, logs: np.ndarray) -> bool:
    """Whether a gamma regression loses little to least squares on these logarithms."""
    gamma = LogMean(squares.basis, squares.weights)
    gamma.fit(squares.basis.inputs, logs)
    return gamma.dispersion(logs) < LOSS * squares.mean(squares.losses(logs))


def _surprise(events: np.ndarray, means: np.ndarray, excess: float) -> np.ndarray:
    """Minus the negative binomial's log likelihood."""
    return -nbinom.logpmf(events, 1 / excess, 1 / (1 + excess * means.clip(1e-6)))[:, 0]


def _excess(events: np.ndarray, means: np.ndarray, weights: np.ndarray) -> float:
    def loss(log: float) -> float:
        return weights @ _surprise(events, means, np.exp(log))

    return float(np.exp(minimize_scalar(loss, bounds=(-9, 6), options={"xatol": 0.02}).x))


def _log_density(noise: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A kernel estimate, on an axis that draws in long tails."""
    centred = noise - np.median(noise)
    unit = max(np.median(np.abs(centred)), np.abs(centred).mean() / 20)
    drawn_in = np.arcsinh(centred / unit)
    cells = np.rint((drawn_in - drawn_in.min()) / _CELL).astype(int)
    shares = gaussian_filter1d(np.bincount(cells, weights), _BANDWIDTH / _CELL, mode="constant")
    return np.log(shares[cells] / (weights.sum() * _CELL * unit * np.cosh(drawn_in)))
