"""Models of the outcome that checks fit for their own use."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from whymake.data.sample import Sample
from whymake.estimators.features import Columns
from whymake.estimators.linear import LeastSquares
from whymake.estimators.nuisance.crossfit import stopping, training
from whymake.estimators.nuisance.encoding import Encoder
from whymake.estimators.nuisance.learners import learn, recipes
from whymake.estimators.nuisance.stages import ridge_stage
from whymake.estimators.regression import regressors
from whymake.spec.errors import NotApplicable


def linear_fit(sample: Sample, terms: str | None = None) -> tuple[LeastSquares, Columns]:
    """The outcome on the treatment, which comes first, and the covariates."""
    columns = regressors(sample, terms)
    model = LeastSquares(columns.values, sample.y, sample.w, sample.cluster)
    if model.residual_dof < 2:
        raise NotApplicable(f"{len(sample):,} rows are too few for this many covariates.")
    return model, columns


def additive_fit(sample: Sample, *treatments: np.ndarray) -> np.ndarray:
    """Mean outcomes under each of these treatments, from splines plus a constant effect."""
    encoder = Encoder.learn(sample.x)
    z, centre, spread = encoder(sample.x), sample.t.mean(), sample.t.std()
    data = replace(training(sample, z, sample.y), t=(sample.t - centre) / spread)
    spline = tuple(map(ridge_stage, (encoder.lines, encoder.bends, encoder.products)))
    return learn({"": spline}, data)(z, (np.array(treatments) - centre) / spread)[""]


def flexible_fit(
    sample: Sample, rng: np.random.Generator
) -> Callable[[pd.DataFrame, np.ndarray], np.ndarray]:
    """A function from covariates and arms to mean outcomes: splines, then boosted trees."""
    encoder = Encoder.learn(sample.x)
    *_, richest = recipes(encoder, "auto", arms=True, seed=0).values()
    data = training(sample, encoder(sample.x), sample.y, arms=True)
    predict = learn({"": richest}, stopping(sample, data, rng))
    return lambda x, t: predict(encoder(x), t)[""]
