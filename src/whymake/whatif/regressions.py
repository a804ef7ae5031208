"""Generalised linear models on a basis, as the prediction models of `dowhy.gcm`."""

from copy import copy
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np
from dowhy.gcm import PredictionModel
from numpy.typing import ArrayLike

from whymake.stats.families import CountFamily, Family, Gamma, Gaussian, Multinomial
from whymake.stats.glm import fit_glm
from whymake.stats.products import gram
from whymake.whatif.basis import Basis

_JITTER = 1e-10
_PRIOR = 0.01
"""The precision of a prior on log odds that is flat but for keeping separated levels finite."""
_CONVERGED = 0.004
"""The Newton decrement at which a fit stops, if the loss is about 1 in each row."""
_FLOOR = 0.01
"""No row's scale is less than this share of the mean one."""


@dataclass(eq=False)
class Glm(PredictionModel):
    """It is fitted to the rows that its basis was made from."""

    basis: Basis
    weights: np.ndarray
    family: Family = field(default_factory=Gaussian)
    coefficients: np.ndarray | None = field(default=None, kw_only=True)
    """If given, where the fit starts."""
    prior: ClassVar[float] = 0.0

    def fit(self, X: np.ndarray, Y: np.ndarray) -> None:
        self.y = Y.ravel()
        self._ends: tuple[ArrayLike, ArrayLike] | None = None
        # Centred, so that the penalty does not shrink a large mean.
        self._centre = 0.0 if isinstance(self.family, Multinomial) else self.family.eta(Y.mean())
        self.coefficients = fit_glm(
            self.basis.design,
            self.y,
            self.weights / self.weights.mean(),
            self.family,
            offset=self._centre,
            penalty=self.prior or _JITTER * len(Y),
            start=self.coefficients,
            tolerance=_CONVERGED / len(Y),
        )

    def eta(self, X: np.ndarray | None = None) -> np.ndarray:
        """The linear predictor, by default in the observed rows."""
        assert self.coefficients is not None
        inputs = self.basis.inputs if X is None else X
        return self._bounded(self._centre + self.basis.combine(inputs, self.coefficients))

    def predict(self, X: np.ndarray) -> np.ndarray:
        return np.atleast_2d(self.family.mean(self.eta(X))).T

    def loss(self, eta: np.ndarray) -> np.ndarray:
        """For each observed row."""
        return self.family.loss(self.y, eta)

    def mean_loss(self) -> float:
        return self.mean(self.loss(self.eta()))

    def null_losses(self) -> np.ndarray:
        """With no inputs."""
        return self.loss(self.family.eta(self.mean(self.y)))

    def dispersion(self) -> float:
        return self.family.dispersion(self.y, self.eta(), self.weights)

    def derivatives(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each linear predictor, the rows' weighted scores and curvatures."""
        score, curvature = self.family.derivatives(self.y, self.eta())
        return [(self.weights * score, self.weights * curvature)]

    def held_out(self, folds: np.ndarray) -> np.ndarray:
        """Each row's loss without its fold: by one Newton step, where that comes close."""
        if isinstance(self.family, Gamma | Multinomial):
            return self.refitted_losses(folds)
        ((score, curvature),), design = self.derivatives(), self.basis.design
        whole = gram(design, curvature) + _JITTER * curvature.sum() * np.eye(design.shape[1])
        eta = self.eta()
        for fold in np.unique(folds):
            part = design[rows := np.flatnonzero(folds == fold)]
            rest = whole - gram(part, curvature[rows])
            eta[rows] -= part @ np.linalg.solve(rest, score[rows] @ part)
        return self.loss(self._bounded(eta))

    def refitted_losses(self, folds: np.ndarray) -> np.ndarray:
        losses = np.empty(len(folds))
        for fold in np.unique(folds):
            held = folds == fold
            rest = replace(self, weights=self.weights * ~held)
            Glm.fit(rest, self.basis.inputs, self.y)
            losses[held] = rest.loss(rest.eta())[held]
        return losses

    def on(self, basis: Basis) -> Self:
        """As fitted, on a basis whose breakpoints were moved."""
        other = copy(self)
        other.basis = basis
        return other

    def mean(self, values: np.ndarray) -> float:
        return float(self.weights @ values / self.weights.sum())

    def clone(self) -> Self:
        return replace(self, coefficients=None)

    def _bounded(self, eta: np.ndarray) -> np.ndarray:
        return eta.clip(*self._ends) if self._ends else eta


@dataclass(eq=False)
class ScaleRegression(Glm):
    """How far from 0 a residual tends to be. It is never beyond the scales of the observed rows."""

    family: Family = field(default_factory=Gamma)

    def fit(self, X: np.ndarray, Y: np.ndarray) -> None:
        super().fit(X, np.abs(Y) + _FLOOR * np.abs(Y).mean())
        eta = self.eta()
        self._ends = eta.min(), eta.max()


@dataclass(eq=False)
class CountRegression(Glm):
    """Its mean is never more than twenty times the greatest count."""

    family: CountFamily = field(default_factory=CountFamily)
    prior = _PRIOR

    def fit(self, X: np.ndarray, Y: np.ndarray) -> None:
        super().fit(X, Y)
        if self.family.alpha >= 0:
            greatest = max(Y.max(), float(self.family.mean(self.eta().max())))
            self._ends = -np.inf, self.family.eta(20 * greatest)


@dataclass(eq=False)
class Classifier(Glm):
    """Multinomial logistic regression. It predicts each level's probability."""

    family: Family = field(default_factory=Multinomial)
    levels: int = field(kw_only=True)
    prior = _PRIOR

    def fit(self, X: np.ndarray, Y: np.ndarray) -> None:
        if self.coefficients is None:
            self.coefficients = np.zeros((self.levels - 1, self.basis.design.shape[1]))
        super().fit(X, Y)

    def loss(self, eta: np.ndarray) -> np.ndarray:
        return np.minimum(super().loss(eta), -np.log(1e-6))

    def null_losses(self) -> np.ndarray:
        codes = self.y.astype(int)
        return -np.log(np.bincount(codes, self.weights)[codes] / self.weights.sum())

    def derivatives(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Of each level against the rest."""
        levels, w = list(enumerate(self.family.mean(self.eta()))), self.weights
        return [(w * ((self.y == k) - p), w * p * (1 - p)) for k, p in levels[self.levels == 2 :]]
