"""The candidate models, each a sequence of stages."""

from collections.abc import Callable, Mapping

import numpy as np
from scipy.special import expit

from whymake.estimators.nuisance.encoding import Encoder
from whymake.estimators.nuisance.named import NamedStage
from whymake.estimators.nuisance.stages import (
    RIDGE_ROWS,
    Score,
    Stage,
    Training,
    by_arm,
    ridge_stage,
)
from whymake.estimators.nuisance.terms import term_stage
from whymake.estimators.nuisance.trees import tree_stage
from whymake.spec.settings.learners import Learner

Recipe = tuple[Stage, ...]
Predictor = Callable[[np.ndarray, np.ndarray | None], dict[str, np.ndarray]]
"""From covariates and treatment to each candidate's prediction of the target's mean."""

SIMPLE = ("linear", "spline", "boosted")
"""The candidates that a user can name, the simplest first."""
_MANY_NUMBERS = 100


def recipes(encoder: Encoder, choice: str | Learner, *, arms: bool, seed: int) -> dict[str, Recipe]:
    """The candidates behind a choice of model. With `arms`, each also corrects itself by arm."""
    if isinstance(choice, Learner):
        stage = NamedStage(choice, seed)
        return {choice.learner.rpartition(".")[2]: (by_arm(stage) if arms else stage,)}
    lines, bends, products = map(ridge_stage, (encoder.lines, encoder.bends, encoder.products))
    trees = tree_stage()
    spline = (lines, bends, products, *([by_arm(lines), by_arm(bends)] if arms else []))
    candidates = {
        "linear": (lines, *([by_arm(lines)] if arms else [])),
        "spline": spline,
        "boosted": boosted(arms=arms),
        "spline, then boosted": (*spline, trees),
    }
    if encoder.rows <= RIDGE_ROWS:
        candidates["selected terms"] = (term_stage, lines, *([trees] if arms else []))
    if encoder.rows > RIDGE_ROWS or len(encoder.numeric) > _MANY_NUMBERS:
        # Trees that only mend the splines' errors need far fewer rounds, which are dear here.
        candidates["boosted"] = candidates.pop("spline, then boosted")
    name = "linear" if choice == "logistic" else choice
    return candidates if name == "auto" else {name: candidates[name]}


def boosted(*, arms: bool, leaves: int | None = None) -> Recipe:
    trees = tree_stage(leaves)
    return (_LEVEL, trees, *([by_arm(trees)] if arms else []))


_LEVEL = ridge_stage(lambda z: z[:, :0])
"""A constant, and a constant effect."""


def learn(candidates: Mapping[str, Recipe], data: Training) -> Predictor:
    """Fit the candidates. Stages that they begin with in common are fitted once."""
    fitted: dict[Recipe, Score] = {}
    offsets: dict[Recipe, np.ndarray] = {(): np.zeros(len(data.y))}
    for recipe in candidates.values():
        for end in range(1, len(recipe) + 1):
            done, before = recipe[:end], recipe[: end - 1]
            if done in fitted:
                continue
            if before not in offsets:
                offsets[before] = offsets[before[:-1]] + fitted[before](data.z, data.t)
            fitted[done] = done[-1](data, offsets[before])
    binary = data.binary

    def predict(z: np.ndarray, t: np.ndarray | None = None) -> dict[str, np.ndarray]:
        arms = () if t is None else t.shape[:-1]
        scores: dict[Recipe, np.ndarray] = {(): np.zeros((*arms, len(z)))}
        for done, score in fitted.items():
            scores[done] = scores[done[:-1]] + score(z, t)
        return {n: expit(scores[r]) if binary else scores[r] for n, r in candidates.items()}

    return predict
