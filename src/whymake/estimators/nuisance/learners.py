"""The candidate models, each a sequence of stages, and two fits of the outcome on all rows."""

from dataclasses import replace

import numpy as np

from whymake.data.sample import Sample
from whymake.estimators.nuisance.crossfit import stopping, training
from whymake.estimators.nuisance.encoding import Encoder
from whymake.spec.settings.learners import Learner
from whymake.stats.learners.mars import mars_stage
from whymake.stats.learners.named import NamedStage
from whymake.stats.learners.stages import (
    INTERCEPT,
    LINEAR,
    RIDGE_ROWS,
    Recipe,
    Score,
    by_arm,
    learn_one,
    ridge_stage,
)
from whymake.stats.learners.trees import tree_stage

_MANY_NUMBERS = 100


def recipes(encoder: Encoder, choice: str | Learner, *, arms: bool, seed: int) -> dict[str, Recipe]:
    """The candidates behind a choice of model. With `arms`, each also corrects itself by arm."""
    if isinstance(choice, Learner):
        stage = NamedStage(choice, seed)
        return {choice.learner.rpartition(".")[2]: (by_arm(stage) if arms else stage,)}
    hinges, products = ridge_stage(encoder.hinges), ridge_stage(encoder.products)
    trees = tree_stage()
    spline = (LINEAR, hinges, products, *([by_arm(LINEAR), by_arm(hinges)] if arms else []))
    candidates = {
        "linear": (LINEAR, *([by_arm(LINEAR)] if arms else [])),
        "spline": spline,
        "boosted": boosted(arms=arms),
        "spline, then boosted": (*spline, trees),
    }
    if encoder.rows <= RIDGE_ROWS:
        candidates["selected terms"] = (mars_stage, LINEAR, *([trees] if arms else []))
    if encoder.rows > RIDGE_ROWS or len(encoder.numeric) > _MANY_NUMBERS:
        # Trees that only mend the splines' errors need far fewer rounds, which are dear here.
        candidates["boosted"] = candidates.pop("spline, then boosted")
    name = "linear" if choice == "logistic" else choice
    return candidates if name == "auto" else {name: candidates[name]}


def boosted(*, arms: bool, leaves: int | None = None) -> Recipe:
    trees = tree_stage(leaves)
    return (INTERCEPT, trees, *([by_arm(trees)] if arms else []))


def additive_fit(sample: Sample, *treatments: np.ndarray) -> np.ndarray:
    """Mean outcomes under each of these treatments, from splines plus a constant effect."""
    encoder = Encoder.learn(sample.x)
    z, centre, spread = encoder(sample.x), sample.t.mean(), sample.t.std()
    data = replace(training(sample, z, sample.y), t=(sample.t - centre) / spread)
    spline = recipes(encoder, "spline", arms=False, seed=0)["spline"]
    return learn_one(spline, data)(z, (np.array(treatments) - centre) / spread)


def additive_residuals(sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    """What splines leave of the treatment, times the weights, and of the outcome.

    Their product is each row's part in the error of a partially linear estimate. Of a treatment
    with instruments, only what those explain counts. Unlike trees, splines learn no single unit.
    """

    def left(target: np.ndarray, *more: str) -> np.ndarray:
        x = sample.frame[[*sample.covariates, *more]]
        if not x.shape[1]:
            return target - np.average(target, weights=sample.w)
        encoder = Encoder.learn(x)
        z, spline = encoder(x), recipes(encoder, "spline", arms=False, seed=0)["spline"]
        return target - learn_one(spline, training(sample, z, target))(z, None)

    loadings = left(sample.t)
    if sample.instruments:
        loadings = loadings - left(sample.t, *sample.instruments)
    return sample.w * loadings, left(sample.y, sample.treatment, *sample.instruments)


def flexible_fit(sample: Sample, rng: np.random.Generator) -> tuple[Encoder, Score]:
    """Splines, then boosted trees: a function from encoded covariates and arms to mean outcomes."""
    encoder = Encoder.learn(sample.x)
    richest = (*recipes(encoder, "spline", arms=True, seed=0)["spline"], tree_stage())
    data = training(sample, encoder(sample.x), sample.y, arms=True)
    return encoder, learn_one(richest, stopping(sample, data, rng))
