"""Scikit-learn estimators that the user names."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import logit

from whymake.spec.errors import StudyError
from whymake.spec.own_code import Given, described, imported, is_own
from whymake.spec.settings.learners import Learner
from whymake.stats.learners.stages import Score
from whymake.stats.learners.training import Training

Form = Callable[[np.ndarray], Any]
"""From rows of the encoded matrix to what a learner is handed."""


def build(learner: Learner, *, binary: bool) -> Any:
    """The user's scikit-learn estimator, or an error that says what is wrong with it."""
    from sklearn.base import BaseEstimator, clone, is_classifier

    name, kind = learner.learner, imported(learner.learner)
    usual = isinstance(kind, BaseEstimator) or (
        isinstance(kind, type) and issubclass(kind, BaseEstimator)
    )
    # Any other installed function would be run on its `params`, whatever it does.
    if not (usual or isinstance(name, Given) or is_own(kind)):
        raise StudyError(f"`{name}` is not a scikit-learn estimator.")
    try:
        model = kind(**learner.params) if callable(kind) else kind
        if not isinstance(kind, type):  # Each fold needs one of its own.
            model = clone(model, safe=False)
        if learner.params and not callable(kind):
            model.set_params(**learner.params)
        if hasattr(model, "_parameter_constraints"):
            model._validate_params()
    except Exception as error:
        fault = "refuses its `params`" if learner.params else "cannot be made"
        raise StudyError(f"`{name}` {fault}: {described(error)}") from None
    if not hasattr(model, "fit"):
        raise StudyError(f"`{name}` gives a `{type(model).__name__}`, which has no `fit`.")
    classifier = isinstance(model, BaseEstimator) and is_classifier(model)
    if not hasattr(model, "predict_proba") and (classifier or not hasattr(model, "predict")):
        raise StudyError(f"`{name}` cannot predict a mean or a probability.")
    if not binary and (classifier or not hasattr(model, "predict")):
        raise StudyError(f"`{name}` is a classifier, but the outcome is a number.")
    return model


def offered(learner: Learner, columns: Collection[str]) -> tuple[str, ...]:
    """The order in which to try `raw` columns, `encoded` ones, and an `array` of the latter.

    A bare class has no preprocessing, so it needs numbers on one scale. But `params` that name a
    column mean the table's: a derived one would let the model escape a monotone constraint.
    """
    if learner.columns:
        return ("raw",) if learner.columns == "raw" else ("encoded", "array")
    blocks = (each for each in learner.params.values() if isinstance(each, Mapping | list))
    by_name = any(isinstance(name, str) and name in columns for block in blocks for name in block)
    bare = isinstance(imported(learner.learner), type) and not by_name
    return ("encoded", "array", "raw") if bare else ("raw", "encoded", "array")


@dataclass(frozen=True, eq=False)
class NamedStage:
    """The user's learner, as a model's only stage."""

    learner: Learner
    seed: int
    forms: Sequence[Form]

    def __call__(self, data: Training, offset: np.ndarray) -> Score:
        """Fitted on the first form that it takes. If it takes none, the first error counts."""
        errors = []
        for form in self.forms:
            try:
                score = self._fit(data, form)
                score(data.z[:2], None)
            except (StudyError, MemoryError):
                raise
            except Exception as error:
                errors.append(error)
            else:
                return score
        raise errors[0]

    def _fit(self, data: Training, form: Form) -> Score:
        from sklearn.dummy import DummyRegressor

        binary = data.binary
        model = build(self.learner, binary=binary) if np.ptp(data.y) else DummyRegressor()
        for key, value in model.get_params().items() if hasattr(model, "get_params") else ():
            if key.rpartition("__")[2] == "random_state" and value is None:
                model.set_params(**{key: self.seed})
        weights = {self._weights_key(model): data.weights} if np.ptp(data.weights) else {}
        model.fit(form(data.z), data.y, **weights)

        def score(z: np.ndarray, t: np.ndarray | None) -> np.ndarray:
            if binary and hasattr(model, "predict_proba"):
                mean = np.asarray(model.predict_proba(form(z)))[:, 1]
            else:
                mean = np.ravel(model.predict(form(z)))
            return logit(mean.clip(1e-6, 1 - 1e-6)) if binary else mean

        return score

    def _weights_key(self, model: Any) -> str:
        """The argument of `fit` that takes row weights. In a pipeline, they go to the last step."""
        from sklearn.pipeline import Pipeline
        from sklearn.utils.validation import has_fit_parameter

        if isinstance(model, Pipeline):
            name, last = model.steps[-1]
            return f"{name}__{self._weights_key(last)}"
        if not has_fit_parameter(model, "sample_weight"):
            raise StudyError(f"`{self.learner.learner}` cannot take this study's row weights.")
        return "sample_weight"
