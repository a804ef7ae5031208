"""Models of the outcome that checks fit for their own use."""

from dataclasses import replace

import numpy as np

from whymake.data.sample import Sample
from whymake.estimators.nuisance.crossfit import stopping, training
from whymake.estimators.nuisance.encoding import Encoder
from whymake.estimators.nuisance.learners import recipes
from whymake.stats.learners.stages import Score, learn_one
from whymake.stats.learners.trees import tree_stage


def additive_fit(sample: Sample, *treatments: np.ndarray) -> np.ndarray:
    """Mean outcomes under each of these treatments, from splines plus a constant effect."""
    encoder = Encoder.learn(sample.x)
    z, centre, spread = encoder(sample.x), sample.t.mean(), sample.t.std()
    data = replace(training(sample, z, sample.y), t=(sample.t - centre) / spread)
    spline = recipes(encoder, "spline", arms=False, seed=0)["spline"]
    return learn_one(spline, data)(z, (np.array(treatments) - centre) / spread)


def flexible_fit(sample: Sample, rng: np.random.Generator) -> tuple[Encoder, Score]:
    """Splines, then boosted trees: a function from encoded covariates and arms to mean outcomes."""
    encoder = Encoder.learn(sample.x)
    richest = (*recipes(encoder, "spline", arms=True, seed=0)["spline"], tree_stage())
    data = training(sample, encoder(sample.x), sample.y, arms=True)
    return encoder, learn_one(richest, stopping(sample, data, rng))
