"""Choosing a regression's functional form, or shape, by cross-validation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from whymake.spec.settings.scenarios import Shape
from whymake.whatif.basis import FORMS, LINEAR, Basis, FunctionalForm, Predictors
from whymake.whatif.breakpoints import (
    BreakpointPosterior,
    next_breakpoint,
    smooth_transitions,
    threshold_posteriors,
)
from whymake.whatif.regressions import Classifier, Glm

NOISELESS = 1e-6
"""A node with less than this share of its variance left unexplained is deterministic."""
MOST_COEFFICIENTS = 400
"""Of a nonlinear shape, over all levels."""
MARGIN = 0.5
"""The standard errors by which another shape must beat the first."""
SEARCH = 3.0
"""The log likelihood that a step gains by chance, since all rows went into placing it."""
_STARTS = {
    (LINEAR,): 3,
    (FunctionalForm(1, 0, True),): 3,
    (FunctionalForm(4, 0), FunctionalForm(4, 0, True)): 8,
}
"""Steps are added to the best of each set of smooth shapes, up to so many."""
CLEARLY = 2.0
"""The standard errors by which a gain on held-out rows is beyond doubt."""
_SHORTLIST = 5


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """Those that a mechanism is fitted to, and how its shape is to be chosen."""

    causes: Predictors
    weights: np.ndarray
    folds: np.ndarray
    groups: np.ndarray
    """Sets of rows that are about independent of one another."""
    shape: Shape
    forms: Sequence[FunctionalForm] = FORMS
    stepped: bool = True

    @property
    def quick(self) -> Self:
        """With only straight lines and their products to choose from."""
        return replace(self, forms=[form for form in FORMS if form.df == 1], stepped=False)

    def take(self, rows: np.ndarray) -> Self:
        causes = replace(self.causes, inputs=self.causes.inputs[rows], whole=False)
        weights = self.weights[rows] / self.weights[rows].sum()
        folds, groups = self.folds[rows], self.groups[rows]
        return replace(self, causes=causes, weights=weights, folds=folds, groups=groups)


@dataclass(frozen=True, eq=False)
class ValidatedFit:
    """One shape, fitted to all rows."""

    fit: Glm
    losses: np.ndarray
    """For each row, held out."""
    exact: bool

    @cached_property
    def posteriors(self) -> list[BreakpointPosterior]:
        return threshold_posteriors(self.fit)

    @property
    def form(self) -> FunctionalForm:
        return self.fit.basis.form

    @property
    def loss(self) -> float:
        return self.fit.mean(self.losses)

    def resampled(self, weights: np.ndarray, rng: np.random.Generator) -> Glm:
        """Ready to be fitted to these weights, with each step at a place that it may have.

        The tails are drawn more than their share, since a posterior takes the rest as known.
        """
        steps = [each.quantile(rng.beta(0.5, 0.5)) for each in self.posteriors]
        basis = self.fit.basis.moved(steps) if steps else self.fit.basis
        return replace(self.fit, basis=basis, weights=weights)


@dataclass(frozen=True, eq=False)
class FormSelection:
    """The shapes that one regression was tried in."""

    tried: Sequence[ValidatedFit]
    best: ValidatedFit
    score: float
    """The share of the held-out loss that the inputs take away."""
    linear_score: float
    losses: np.ndarray = field(repr=False)

    @classmethod
    def of(cls, target: np.ndarray, rows: TrainingRows, model: type[Glm], **options: Any) -> Self:
        search = _FormSearch(partial(model, weights=rows.weights, **options), target, rows)
        linear, *others = tried = search.run()
        if tried[-1].exact:
            tried = tried[-1:]
        elif rows.shape == "nonlinear":
            tried = others or tried
        losses = np.array([each.losses for each in tried])
        best = tried[least_loss(losses, rows.weights, MARGIN if tried[0] is linear else 0.0)]
        scores = [1 - t.loss / search.baseline if search.baseline else 1.0 for t in (best, linear)]
        return cls(tried, best, scores[0], scores[1], losses)

    @property
    def simple(self) -> bool:
        """Whether no curve or product clearly beats straight lines and steps."""
        plain = [t for t in self.tried if t.form.df == 1 and not t.form.cross_df]
        if not plain:
            return False
        losses = np.array([min(plain, key=lambda each: each.loss).losses, self.best.losses])
        return not least_loss(losses, self.best.fit.weights, CLEARLY)

    def shortlist(self, rows: TrainingRows) -> TrainingRows:
        """For another fit to the same values: the straight shapes, and those that did best."""
        ranked = sorted(self.tried, key=lambda each: each.loss)[:_SHORTLIST]
        forms = [*rows.quick.forms, *(replace(each.form, focus=()) for each in ranked)]
        return replace(rows, forms=list(dict.fromkeys(forms)))

    def resampled(self, weights: np.ndarray | None, rng: np.random.Generator) -> Glm:
        """The shape that wins under a resample's weights, or else the best, ready to be fitted."""
        if weights is None:
            return replace(self.best.fit)
        return self.tried[int(np.argmin(self.losses @ weights))].resampled(weights, rng)


class _FormSearch:
    def __init__(
        self, make: Callable[[Basis], Glm], target: np.ndarray, rows: TrainingRows
    ) -> None:
        self.make, self.target, self.rows = make, target, rows
        self.linear = self._fitted(rows.causes.basis(LINEAR))
        self.baseline = self.linear.mean(self.linear.null_losses()) if np.ptp(target) else 0.0
        levels = self.linear.levels if isinstance(self.linear, Classifier) else 2
        self.most = MOST_COEFFICIENTS // (levels - 1)

    def run(self) -> list[ValidatedFit]:
        """The linear shape first. An exact shape ends the search."""
        tried = [self._validated(self.linear)]
        if self.rows.shape == "linear" or (tried[0].exact and self.rows.shape == "auto"):
            return tried
        if not self._extend(tried, self.rows.forms) or not self.rows.stepped:
            return tried
        smooth = list(tried)
        for starts, most in _STARTS.items():
            alike = [each for each in smooth if each.form in starts]
            fits = self._stepped(min(alike, key=lambda t: t.loss).fit, most) if alike else []
            if not fits:
                continue
            tried.append(self._validated(fits[-1]))
            first = fits[0].basis.form
            smoothed = smooth_transitions(first.steps[0], self.rows.causes.inputs)
            if tried[-1].exact or not self._extend(
                tried, [replace(first, steps=(s,)) for s in smoothed]
            ):
                return tried
        best = min((t for t in tried if not t.form.cross_df), key=lambda t: t.loss).form
        if best.steps:
            simple = (f for f in (LINEAR, *FORMS) if f.df <= 4 and f.logged <= best.logged)
            forms = [replace(form, steps=best.steps) for form in simple if not form.raw]
            self._extend(tried, [form for form in forms if form != best and form.cross_df < 2])
        return tried

    def _extend(self, tried: list[ValidatedFit], forms: Sequence[FunctionalForm]) -> bool:
        """Whether the search goes on."""
        for basis in self.rows.causes.bases(forms, self.most):
            tried.append(self._validated(self._placed(basis)))
            if tried[-1].exact:
                return False
        return True

    def _stepped(self, fit: Glm, most: int) -> list[Glm]:
        """With one step, then two, for as long as it needs more."""
        fits = []
        for _ in range(most):
            form, noisy = fit.basis.form, fit.mean_loss() > NOISELESS * self.baseline
            step = noisy and next_breakpoint(fit, self.rows.groups)
            forms = [replace(form, steps=(*form.steps, step))] if step else []
            if not (basis := next(self.rows.causes.bases(forms, self.most), None)):
                break
            fit.basis.release()
            fits.append(fit := self._placed(basis))
        return fits

    def _fitted(self, basis: Basis) -> Glm:
        fit = self.make(basis)
        fit.fit(basis.inputs, self.target)
        return fit

    def _placed(self, basis: Basis) -> Glm:
        """Fitted, with each step at its posterior median."""
        fit = self._fitted(basis)
        if steps := tuple(each.quantile(0.5) for each in threshold_posteriors(fit)):
            basis.release()
            return self._fitted(Basis(basis.causes, replace(basis.form, steps=steps)))
        return fit

    def _validated(self, fit: Glm) -> ValidatedFit:
        losses = fit.held_out(self.rows.folds)
        if steps := fit.basis.form.steps:
            losses += SEARCH * len(steps) * fit.dispersion() / len(losses)
        tried = ValidatedFit(fit, losses, self._is_exact(fit, fit.mean(losses)))
        fit.basis.release()
        return tried

    def _is_exact(self, fit: Glm, held_out: float) -> bool:
        """A curve can wind round a few rare levels by chance, but then it fails on other rows."""
        if len(self.target) < 2 * fit.basis.size:
            return False
        if isinstance(fit, Classifier):
            chances, own = fit.predict(fit.basis.inputs), self.target == np.arange(fit.levels)
            least_own = chances.min(axis=0, where=own, initial=1)
            apart = least_own > chances.max(axis=0, where=~own, initial=0)
            return bool(apart.all()) and held_out <= self.baseline / 10
        return not self.baseline or fit.mean_loss() < NOISELESS * self.baseline


def least_loss(losses: np.ndarray, weights: np.ndarray, margin: float) -> int:
    """The least loss among the first candidate and those that beat it by the margin."""
    gaps = losses - losses[0]
    means = gaps @ weights
    errors = np.sqrt((gaps - means[:, None]) ** 2 @ weights**2)
    return int(np.argmin(np.where(means + margin * errors < 0, means, 0.0)))
