"""The candidate models, each a sequence of stages, and two fits of the outcome on all rows."""

from dataclasses import replace

import numpy as np
import pandas as pd

from whymake.data.levels import without_levels
from whymake.data.sample import Sample
from whymake.estimators.nuisance.crossfit import stopping, training
from whymake.estimators.nuisance.encoding import Encoder
from whymake.estimators.nuisance.levels import as_effects
from whymake.spec.settings.learners import Learner
from whymake.stats.learners.mars import mars_stage
from whymake.stats.learners.named import Form, NamedStage, offered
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

_MANY_NUMBERS, _EXACT_IN_FLOAT32 = 100, 2**24


def learning(
    encoder: Encoder,
    x: pd.DataFrame,
    z: np.ndarray,
    choice: str | Learner,
    *,
    arms: bool,
    seed: int,
    dose: str | None = None,
) -> tuple[np.ndarray, dict[str, Recipe]]:
    """The matrix to learn from, and the candidates. `z` is `x` encoded, with any `dose` first.

    For a named learner the matrix gains each row's position, by which its raw values are found.
    """
    if not isinstance(choice, Learner):
        return z, recipes(encoder, choice, arms=arms)
    names = [name.replace("\0", "whymake_") for name in encoder.names]
    table = x.rename(columns=lambda name: name.replace("\0", "whymake_"))

    def raw(rows: np.ndarray) -> pd.DataFrame:
        frame = table.iloc[rows[:, -1].astype(int)].reset_index(drop=True)
        if dose is not None:  # A response surface asks about other doses than each row's own.
            frame[dose] = rows[:, 0].astype(float) * encoder.scale[0] + encoder.centre[0]
        return frame

    forms: dict[str, Form] = {
        "raw": raw,
        "encoded": lambda rows: pd.DataFrame(rows[:, :-1], columns=names, copy=True),
        "array": lambda rows: rows[:, :-1].copy(),
    }
    stage = NamedStage(choice, seed, [forms[form] for form in offered(choice, list(x))])
    positions = np.arange(len(z), dtype=z.dtype if len(z) <= _EXACT_IN_FLOAT32 else float)
    name = choice.learner.rpartition(".")[2]
    return np.column_stack([z, positions]), {name: (by_arm(stage) if arms else stage,)}


def recipes(encoder: Encoder, choice: str, *, arms: bool) -> dict[str, Recipe]:
    """The candidates behind a choice of model. With `arms`, each also corrects itself by arm."""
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
    """Mean outcomes under each of these treatments, from splines plus a constant effect.

    Absorbed levels are left in the residuals.
    """
    sample = without_levels(sample)
    encoder = Encoder.learn(sample.x)
    z, centre, spread = encoder(sample.x), sample.t.mean(), sample.t.std()
    data = replace(training(sample, z, sample.y), t=(sample.t - centre) / spread)
    spline = recipes(encoder, "spline", arms=False)["spline"]
    return learn_one(spline, data)(z, (np.array(treatments) - centre) / spread)


def additive_residuals(sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    """What splines leave of the treatment, times the weights, and of the outcome.

    Their product is each row's part in the error of a partially linear estimate. Of a treatment
    with instruments, only what those explain counts. Unlike trees, splines learn no single unit.
    """

    def left(name: str, *more: str) -> np.ndarray:
        own = as_effects(sample.about(name))
        x, target = own.frame[[*sample.covariates, *more]], own.y
        if not x.shape[1]:
            return target - np.average(target, weights=sample.w)
        encoder = Encoder.learn(x)
        z, spline = encoder(x), recipes(encoder, "spline", arms=False)["spline"]
        return target - learn_one(spline, training(sample, z, target))(z, None)

    loadings = left(sample.treatment)
    if sample.instruments:
        loadings = loadings - left(sample.treatment, *sample.instruments)
    return sample.w * loadings, left(sample.outcome, sample.treatment, *sample.instruments)


def flexible_fit(sample: Sample, rng: np.random.Generator) -> tuple[Encoder, Score]:
    """Splines, then boosted trees: a function from encoded covariates and arms to mean outcomes."""
    encoder = Encoder.learn(sample.x)
    richest = (*recipes(encoder, "spline", arms=True)["spline"], tree_stage())
    data = training(sample, encoder(sample.x), sample.y, arms=True)
    return encoder, learn_one(richest, stopping(sample, data, rng))
