"""The kinds of mechanism that a node can have, each with its regression and its likelihood."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import minimize_scalar
from scipy.stats import nbinom

from whymake.stats.families import IDENTITY, LOG, LOGIT, CountFamily, Gamma, Gaussian, Link
from whymake.whatif.basis import LINEAR, FunctionalForm
from whymake.whatif.forms import CLEARLY, MARGIN, SEARCH, FormSelection, TrainingRows, least_loss
from whymake.whatif.mechanisms import (
    CountModel,
    FractionalModel,
    GumbelMaxModel,
    HurdleModel,
    LocationScaleModel,
    Mechanism,
    RatingModel,
)
from whymake.whatif.regressions import Classifier, CountRegression, Glm, ScaleRegression

ROWS_PER_SPREAD_TERM = 25
LOSS = 1.5
"""The ratio of variances that is paid for an estimate that asks nothing of the noise."""
_SPREADS = (FunctionalForm(4, 0), FunctionalForm(1, 0, True), FunctionalForm(4, 0, True))
_QUADRATICS = (FunctionalForm(2, 0), FunctionalForm(2, 0, True))
_BANDWIDTH, _CELL = 0.12, 0.03
"""Of the noise's density, in its median deviations."""


@dataclass(frozen=True, eq=False)
class Candidate:
    title: str
    selection: FormSelection
    build: Callable[..., Mechanism]
    """Given the regression, and `rng`."""

    @property
    def losses(self) -> np.ndarray:
        """Minus each row's log likelihood, with an allowance for overfitting."""
        return self.selection.best.losses

    @property
    def exact(self) -> bool:
        return self.selection.best.exact

    def mechanism(self, weights: np.ndarray | None, rng: np.random.Generator) -> Mechanism:
        """Ready to be fitted: to a resample's weights, or to the rows as they are."""
        return self.build(self.selection.resampled(weights, rng), rng=rng)


def categorical(codes: np.ndarray, rows: TrainingRows, levels: int) -> Candidate:
    selection = FormSelection.of(codes, rows, Classifier, levels=levels)
    return Candidate("classifier", selection, GumbelMaxModel)


def rating(target: np.ndarray, rows: TrainingRows, values: np.ndarray) -> Candidate:
    levels = categorical(values.searchsorted(target), rows, len(values))
    return replace(levels, build=partial(RatingModel, values=values))


def fractional(target: np.ndarray, rows: TrainingRows, ceiling: float) -> Candidate:
    """Shares of the ceiling are fitted as a binomial count that varies as much."""
    shares = target / ceiling
    trials = shares.mean() * (1 - shares.mean()) / shares.var()
    family = CountFamily(LOGIT, -1 / trials, trials)
    selection = FormSelection.of(shares * trials, rows, CountRegression, family=family)
    return Candidate("bounded amount", selection, partial(FractionalModel, ceiling=ceiling))


@dataclass(frozen=True, eq=False)
class ContinuousCandidate(Candidate):
    target: np.ndarray
    scale: Link
    spread: ScaleRegression | None = None

    @classmethod
    def plain(cls, target: np.ndarray, rows: TrainingRows, scale: Link = IDENTITY) -> Self:
        title = "additive noise" if scale is IDENTITY else f"{scale.title} scale"
        selection = FormSelection.of(scale.forward(target), rows, Glm)
        return cls(title, selection, partial(LocationScaleModel, scale=scale), target, scale)

    def refined(self, rows: TrainingRows, *, has_children: bool) -> Self:
        """Kept to its range, and with noise that follows the causes if it does.

        Off the identity scale the mean depends on the size of the noise (Santos Silva and Tenreyro
        2006). So either the size may always follow the causes or, if the tail is short enough, the
        mean itself is fitted (Manning and Mullahy 2001).
        """
        target, selection, inputs = self.target, self.selection, rows.causes.inputs
        scaled, fit = self.scale.forward(target), selection.best.fit
        spreads, losses = _scale_regressions(scaled - fit.predict(inputs), fit.basis.form, rows)
        clear, rows = least_loss(losses, rows.weights, CLEARLY), selection.shortlist(rows)
        spread = spreads[clear - 1] if clear else None
        build = partial(self.build, ends=_natural_range(target))
        if self.scale is LOG and not (clear and has_children) and _is_short_tailed(fit, target):
            selection = FormSelection.of(target, rows, Glm, family=Gamma())
            return replace(self, selection=selection, build=build, spread=spread)
        affordable = spreads[0].basis.size <= len(target) // ROWS_PER_SPREAD_TERM
        if not clear and self.scale is not IDENTITY and affordable:
            spread = spreads[least_loss(losses[1:], rows.weights, MARGIN)]
        if spread and clear and rows.shape != "linear":
            precision = spread.predict(inputs)[:, 0] ** -2
            family = Gaussian(precision / precision.mean())
            selection = FormSelection.of(scaled, rows, Glm, family=family)
        title = "scaled noise" if spread and self.scale is IDENTITY else self.title
        build = partial(build, spread=spread)
        return replace(self, title=title, selection=selection, build=build, spread=spread)

    @property
    def by_mean(self) -> bool:
        """Its mean is fitted as such, and a change multiplies each row by the mean's factor."""
        return isinstance(self.selection.best.fit.family, Gamma)

    @cached_property
    def losses(self) -> np.ndarray:
        """The noise can have any density, so the scale that wins is the one that frees it most."""
        fit, rng = replace(self.selection.best.fit), np.random.default_rng(0)
        basis, model = fit.basis, LocationScaleModel(fit, self.spread, self.scale, rng=rng)
        model.fit(basis.inputs, self.target)
        noise = model.estimate_noise(self.target, basis.inputs)[0, :, 0]
        stretch = (model.size(basis.inputs) * self.scale.slope(self.target))[:, 0]
        fitted = basis.size + SEARCH * len(basis.form.steps)
        fitted += self.spread.basis.size if self.spread else 0
        return np.log(stretch) - _log_density(noise, fit.weights) + fitted / len(noise)


@dataclass(frozen=True, eq=False)
class CountCandidate(Candidate):
    alpha: float

    @classmethod
    def of(cls, target: np.ndarray, rows: TrainingRows, least: float, link: Link) -> Self:
        """With the logit link, the greatest count is a ceiling."""
        events, bounded = target - least, link is LOGIT
        if bounded:
            family = CountFamily(link, -1 / events.max(), events.max())
        else:
            family = CountFamily(link, 1 / events.mean(), events.mean())
            bases = rows.causes.bases(_QUADRATICS, len(target))
            pilot = CountRegression([rows.causes.basis(LINEAR), *bases][-1], rows.weights, family)
            pilot.fit(rows.causes.inputs, events)
            family = replace(family, alpha=_overdispersion(pilot))
        selection = FormSelection.of(events, rows, CountRegression, family=family)
        alpha = family.alpha if bounded else _overdispersion(selection.best.fit)
        build = partial(CountModel, least=least, alpha=alpha)
        return cls("bounded count" if bounded else "count", selection, build, alpha)

    @property
    def dispersion(self) -> float:
        """The variance against that of a Poisson or a binomial count."""
        fit, plain = self.selection.best.fit, CountFamily(IDENTITY, min(self.alpha, 0.0))
        return plain.dispersion(fit.y, fit.family.mean(fit.eta()), fit.weights)

    @cached_property
    def losses(self) -> np.ndarray:
        fit = self.selection.best.fit
        optimism = self.selection.best.loss - fit.mean_loss()
        return optimism - _log_likelihood(fit.y, fit.family.mean(fit.eta()), self.alpha)


@dataclass(frozen=True, eq=False)
class ModelSelection:
    """The candidates for one node, of which each resample takes the likeliest."""

    candidates: Sequence[Candidate]
    best: Candidate

    @classmethod
    def of(cls, candidates: Sequence[Candidate], weights: np.ndarray) -> Self:
        if not candidates[1:]:
            return cls(candidates, candidates[0])
        losses = np.array([each.losses for each in candidates])
        return cls(candidates, candidates[least_loss(losses, weights, MARGIN)])

    def mechanism(self, weights: np.ndarray | None, rng: np.random.Generator) -> Mechanism:
        if weights is None or not self.candidates[1:]:
            return self.best.mechanism(weights, rng)
        return min(self.candidates, key=lambda each: each.losses @ weights).mechanism(weights, rng)


@dataclass(frozen=True, eq=False)
class HurdleCandidate(Candidate):
    """Its own regression says whether the node is other than 0."""

    nonzero: np.ndarray
    amounts: ModelSelection

    @cached_property
    def losses(self) -> np.ndarray:
        losses = self.selection.best.losses.copy()
        losses[self.nonzero] += self.amounts.best.losses
        return losses

    @property
    def exact(self) -> bool:
        return super().exact and self.amounts.best.exact

    def mechanism(self, weights: np.ndarray | None, rng: np.random.Generator) -> HurdleModel:
        whether = super().mechanism(weights, rng)
        amount = self.amounts.mechanism(None if weights is None else weights[self.nonzero], rng)
        assert isinstance(amount, LocationScaleModel | CountModel)
        return HurdleModel(whether, amount, rng=rng)


def _scale_regressions(
    residuals: np.ndarray, form: FunctionalForm, rows: TrainingRows
) -> tuple[list[ScaleRegression], np.ndarray]:
    """In several forms. Their held-out losses follow those of one scale for all rows."""
    forms = [each for each in _SPREADS if each in rows.forms]
    forms += [replace(LINEAR, steps=form.steps)] * bool(form.steps)
    bases = rows.causes.bases(forms, len(residuals) // ROWS_PER_SPREAD_TERM)
    fits = [ScaleRegression(basis, rows.weights) for basis in (rows.causes.basis(LINEAR), *bases)]
    losses = []
    for fit in fits:
        fit.fit(rows.causes.inputs, residuals)
        losses.append(fit.held_out(rows.folds))
        fit.basis.release()
    return fits, np.array([fits[0].null_losses(), *losses])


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
