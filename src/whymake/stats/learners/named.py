"""Scikit-learn estimators that the user names."""

import pkgutil
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import logit

from whymake.spec.errors import StudyError
from whymake.spec.settings.learners import Learner
from whymake.stats.learners.stages import Score
from whymake.stats.learners.training import Training


def build(learner: Learner, *, binary: bool) -> Any:
    """The user's scikit-learn estimator, or an error that says what is wrong with it."""
    from sklearn.base import BaseEstimator, is_classifier

    try:
        kind = pkgutil.resolve_name(learner.learner)
    except (ImportError, AttributeError, ValueError):
        raise StudyError(
            f"`{learner.learner}` cannot be imported. Give a class's full name, such as "
            "`sklearn.ensemble.RandomForestRegressor`."
        ) from None
    if not (isinstance(kind, type) and issubclass(kind, BaseEstimator)):
        raise StudyError(f"`{learner.learner}` is not a scikit-learn estimator.")
    try:
        model = kind(**learner.params)
        if hasattr(model, "_parameter_constraints"):
            model._validate_params()
    except (TypeError, ValueError) as error:
        raise StudyError(f"`{learner.learner}` refuses its `params`: {error}") from None
    if not hasattr(model, "predict_proba" if is_classifier(model) else "predict"):
        raise StudyError(f"`{learner.learner}` cannot predict a mean or a probability.")
    if is_classifier(model) and not binary:
        raise StudyError(f"`{learner.learner}` is a classifier, but the outcome is a number.")
    return model


@dataclass(frozen=True, eq=False)
class NamedStage:
    """The user's learner, as a model's only stage."""

    learner: Learner
    seed: int

    def __call__(self, data: Training, offset: np.ndarray) -> Score:
        from sklearn.base import is_classifier
        from sklearn.dummy import DummyRegressor
        from sklearn.utils.validation import has_fit_parameter

        model = build(self.learner, binary=data.binary) if np.ptp(data.y) else DummyRegressor()
        if model.get_params().get("random_state", 0) is None:
            model.set_params(random_state=self.seed)
        weighted = np.ptp(data.weights) > 0
        if weighted and not has_fit_parameter(model, "sample_weight"):
            raise StudyError(f"`{self.learner.learner}` cannot take this study's row weights.")
        model.fit(data.z, data.y, **({"sample_weight": data.weights} if weighted else {}))
        binary = data.binary

        def score(z: np.ndarray, t: np.ndarray | None) -> np.ndarray:
            mean = model.predict_proba(z)[:, 1] if is_classifier(model) else model.predict(z)
            return logit(mean.clip(1e-6, 1 - 1e-6)) if binary else mean

        return score
