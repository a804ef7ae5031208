"""The meta-learners, which turn models of an outcome into models of an effect."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from whymake.stats.glm import ridge
from whymake.stats.learners.mars import mars_stage
from whymake.stats.learners.stages import INTERCEPT, LINEAR, Score, learn_one
from whymake.stats.learners.training import Training
from whymake.stats.learners.trees import tree_stage

CONSTANT = "constant"
_RECIPE = (INTERCEPT, mars_stage, LINEAR, tree_stage(leaves=6))
"""What every learner regresses with. Each stage adds nothing unless it finds something."""


def robust_scores(
    y: np.ndarray, t: np.ndarray, chance: np.ndarray, outcomes: np.ndarray
) -> np.ndarray:
    """Noisy values whose mean, among rows that are alike, is those rows' effect.

    `chance` is each row's chance of the arm that it was in.
    """
    residuals = y - np.where(t == 1, outcomes[1], outcomes[0])
    return outcomes[1] - outcomes[0] + (2 * t - 1) * residuals / chance


def precision(chance: np.ndarray) -> np.ndarray:
    """How much a row's score says: little, if the row was nearly certain of its arm."""
    weights = chance * (1 - chance)
    return weights / weights.mean()


def fit_learners(
    data: Training, chance: np.ndarray, names: Sequence[str]
) -> Callable[[np.ndarray], np.ndarray]:
    """A model from features to a row for each learner's effects.

    Two last rows hold the predicted outcomes without and with the treatment.
    """
    t = data.t
    assert t is not None
    pooled = learn_one(_RECIPE, data)

    def outcomes(z: np.ndarray) -> np.ndarray:
        return np.array([pooled(z, np.full(len(z), arm)) for arm in (0.0, 1.0)])

    fitted = outcomes(data.z)
    scores = robust_scores(data.y, t, chance, fitted)
    informed = data.weights * precision(chance)
    arms = [replace(data.take(t == arm), t=None) for arm in (0, 1)]
    models: dict[str, list[Score]] = {}
    if "t" in names:
        models["t"] = [_calibrated(arm) if data.binary else learn_one(_RECIPE, arm) for arm in arms]
    if "x" in names:
        imputed = np.where(t == 1, data.y - fitted[0], fitted[1] - data.y)
        models["x"] = [_effect(arm, imputed[t == a], arm.weights) for a, arm in enumerate(arms)]
    if "dr" in names:
        models["dr"] = [_effect(data, scores, informed)]
    if "class_transformation" in names:
        # Weighting makes the arms an even split, in which this label's mean is the effect.
        even = data.weights / chance
        label = 2 * (2 * t - 1) * (data.y - np.average(data.y, weights=even))
        models["class_transformation"] = [_effect(data, label, even * precision(chance))]
    average = np.average(scores, weights=informed)
    treated = np.average(t, weights=data.weights)
    # The X-learner leans on the smaller arm, whose missing outcomes are the better imputed.
    shares = {"t": (-1, 1), "x": (treated, 1 - treated)}

    def predict(z: np.ndarray) -> np.ndarray:
        both = outcomes(z)
        effects = {"s": both[1] - both[0], CONSTANT: np.full(len(z), average)}
        for name, parts in models.items():
            weighed = zip(shares.get(name, [1]), parts, strict=True)
            effects[name] = sum(share * part(z, None) for share, part in weighed)
        return np.vstack([*(effects[name] for name in names), both])

    return predict


def _effect(data: Training, label: np.ndarray, weights: np.ndarray) -> Score:
    return learn_one(
        _RECIPE, replace(data, y=label, weights=weights / weights.mean(), binary=False, t=None)
    )


def _calibrated(data: Training) -> Score:
    """A model of a chance, rescaled on rows that it has not seen (Platt 1999).

    Without this, two models that are overconfident in different places pass for an effect.
    """
    unseen = data.held_out
    if min(data.y[unseen].sum(), (1 - data.y[unseen]).sum()) < 5:
        return learn_one(_RECIPE, data)
    rest = data.take(~unseen)
    model = learn_one(
        _RECIPE, replace(rest, held_out=np.arange(len(rest.y)) >= 5 / 6 * len(rest.y))
    )

    def odds(z: np.ndarray) -> np.ndarray:
        return logit(model(z, None).clip(1e-6, 1 - 1e-6))

    raw = odds(data.z)
    x = np.column_stack([np.ones(len(raw)), raw - raw.mean()])
    slope = 1 + ridge(x[unseen], data.y[unseen], data.weights[unseen], raw[unseen], 1, True)[1]
    level = ridge(x[:, :1], data.y, data.weights, slope * raw, 1, True)[0]
    return lambda z, t: expit(level + slope * odds(z))
