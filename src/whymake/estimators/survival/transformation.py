"""Learning the hazards, and putting each row's pseudo-outcome in the sample's outcome column.

The cross-fitted log relative hazards travel in the frame too, so any rows give their hazards again.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from whymake.data.follow_up import ENDINGS, FollowUp
from whymake.data.rows.indicators import indicated
from whymake.data.sample import Sample
from whymake.estimators.nuisance.crossfit import assign, stopping, training
from whymake.estimators.nuisance.encoding import Encoder
from whymake.estimators.survival.hazards import Hazards
from whymake.spec.outcomes import RISK
from whymake.stats.cox import Cox
from whymake.stats.learners.stages import BOTH_ARMS
from whymake.stats.learners.training import Training
from whymake.stats.learners.trees import tree_stage
from whymake.stats.products import times

_FEWEST, _FOR_TREES = 10, 100
"""Endings of one kind from which its hazard is modelled, and from which trees join in."""
_MOST_ROWS, _MOST_ENDINGS = 30_000, 10_000
"""A hazard is learnt on a weighted subset of about so many rows, and so many that end that way."""
_FARTHEST = 10.0
_BLOCK = 8192


def transformed(sample: Sample, rng: np.random.Generator, more: Sequence[str] = ()) -> Sample:
    """The hazards may depend on the arm, the covariates and `more` columns."""
    added = [sample.frame[name] for name in more if name not in sample.covariates]
    filled = (indicated(each) if each.hasnans else {each.name: each} for each in added)
    x = sample.x.assign(**{name: column for each in filled for name, column in each.items()})
    scores = _cross_fitted(sample, x, rng).astype(np.float32)
    for ending, arm in np.ndindex(scores.shape[:2]):
        sample = sample.with_column(_column(ending, arm), scores[ending, arm])
    return with_pseudo_outcome(sample, learnt_hazards(sample))


def with_pseudo_outcome(sample: Sample, hazards: Hazards) -> Sample:
    at = measure_column(sample)
    return sample.with_column(sample.outcome, hazards.pseudo_outcomes(slice(-2, None))[:, at])


def measure_column(sample: Sample) -> int:
    """The place of the study's own measure, among the risks and the restricted mean."""
    return -2 if sample.kind == RISK else -1


def marginal_hazards(sample: Sample, weights: np.ndarray) -> Hazards:
    return Hazards.marginal(FollowUp.of(sample), sample.t.astype(int), weights)


def learnt_hazards(sample: Sample) -> Hazards:
    """Chances of remaining uncensored are bounded as propensities are, unless all are small."""
    marginal, n = marginal_hazards(sample, sample.w), len(sample)
    scores = [[sample.frame[_column(ending, arm)] for arm in (0, 1)] for ending in ENDINGS]
    if not np.any(scores):
        return marginal
    least = min(marginal.followed(arm)[0] for arm in (0, 1))
    floor = min(5 / (np.sqrt(n) * np.log(n)), 0.025, max(least, 1 / n) / 5)
    return replace(marginal, relative=np.exp(np.array(scores, float)), floor=floor)


def _column(ending: int, arm: int) -> str:
    return f"\0hazard {ending} {arm}"


def _cross_fitted(sample: Sample, x: pd.DataFrame, rng: np.random.Generator) -> np.ndarray:
    """Log relative hazards by ending, arm and row."""
    rows, scores = FollowUp.of(sample), np.zeros((len(ENDINGS), 2, len(sample)))
    if not x.shape[1]:
        return scores
    encoder = Encoder.learn(x)
    data = training(sample, encoder(x), sample.y, arms=True)
    folds = assign(sample, 3 if len(sample) <= 50_000 else 2, rng)
    for fold in np.unique(folds):
        test, data = folds == fold, stopping(sample, data, rng)
        for ending in ENDINGS:
            event = rows.ending == ending
            if np.sum(event & ~test) >= _FEWEST:
                drawn, chance = _thinned(event, ~test, rng)
                own = replace(data, y=event, weights=data.weights / chance).take(drawn)
                own = replace(own, weights=own.weights / own.weights[own.y].mean())
                scores[ending][:, test] = _learn(encoder, own, rows.order[drawn], data.z[test])
    return scores.clip(-_FARTHEST, _FARTHEST)


def _thinned(
    event: np.ndarray, rows: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A case-cohort sample of these rows, and each row's chance of being in it."""
    quotas = np.array([_MOST_ROWS - _MOST_ENDINGS, _MOST_ENDINGS])
    chances = (quotas / np.bincount(event[rows], minlength=2).clip(min=1)).clip(max=1)
    chance = chances[event.astype(int)] if rows.sum() > _MOST_ROWS else np.ones(len(rows))
    return rows & (rng.random(len(rows)) < chance), chance


def _learn(encoder: Encoder, data: Training, order: np.ndarray, new: np.ndarray) -> np.ndarray:
    """New rows' scores in each arm: lines, splines, products, slopes by arm, and then trees.

    Each stage improves on those before it, and adds nothing where it finds no more than chance.
    """
    assert data.t is not None
    cox, score = Cox.of(order, data.y, data.weights, data.t), np.zeros(len(order))
    predicted, sides = np.zeros((2, len(new))), data.t - data.t.mean()
    bases: list[Callable[[np.ndarray], np.ndarray]] = [np.asarray, encoder.hinges, encoder.products]
    for basis, by_arm in [*((each, False) for each in bases), (bases[0], True)]:
        x = basis(data.z)
        if not x.shape[1]:
            continue
        centre = x.mean(axis=0)
        x = (x - centre) * sides[:, None].astype(x.dtype) if by_arm else x - centre
        if (slopes := cox.ridge(x, score)).any():
            score = score + times(x, slopes)
            parts = (basis(new[start : start + _BLOCK]) for start in range(0, len(new), _BLOCK))
            part = np.concatenate([(each - centre) @ slopes for each in parts])
            predicted += part * (BOTH_ARMS - data.t.mean() if by_arm else 1)
    if data.y.sum() >= _FOR_TREES:
        # Events over expected events have the mean by which the hazard so far must be multiplied.
        expected = cox.expected(score).clip(min=0.01 * data.y.mean())
        ratios = replace(
            data, y=data.y / expected - 1, weights=data.weights * expected, binary=False
        )
        excess = tree_stage()(ratios, np.zeros(len(order)))(new, BOTH_ARMS)
        predicted += np.log1p(excess.clip(min=-0.8))
    return predicted
