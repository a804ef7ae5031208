"""Learning the hazards, and putting each row's pseudo-outcome in the sample's outcome column.

The cross-fitted log relative hazards travel in the frame too, so any rows give their hazards again.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from whymake.data.follow_up import CENSORED, ENDINGS, FollowUp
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
from whymake.stats.subsampling import systematic

_FEWEST, _FOR_TREES = 10, 100
"""Endings of one kind from which its hazard is modelled, and from which trees join in."""
_MOST_ROWS, _MOST_ENDINGS = 30_000, 10_000
"""A hazard is learnt on a weighted subset of about so many rows, and so many that end that way."""
_UNDERSMOOTHING = 0.25
"""The share of the best penalty that the events' hazards get. What they and the propensity both
shrink away is left as confounding, whereas their noise averages out."""
_LANDMARKS, _FOR_KERNEL = 80, 12
"""The rows that a kernel is centred on, and the most numeric columns that so few can cover."""
_LEVELS = (0.05, 0.3, 0.5, 0.7, 0.9, 0.97, 1.0)
_FARTHEST = 10.0
_BLOCK = 8192

_Basis = Callable[[np.ndarray], np.ndarray]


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
                penalty = 1.0 if ending == CENSORED else _UNDERSMOOTHING
                new = data.z[test]
                scores[ending][:, test] = _learn(encoder, own, rows.order[drawn], new, penalty)
    return scores.clip(-_FARTHEST, _FARTHEST)


def _thinned(
    event: np.ndarray, rows: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A case-cohort sample of these rows, and each row's chance of being in it."""
    quotas = np.array([_MOST_ROWS - _MOST_ENDINGS, _MOST_ENDINGS])
    chances = (quotas / np.bincount(event[rows], minlength=2).clip(min=1)).clip(max=1)
    chance = chances[event.astype(int)] if rows.sum() > _MOST_ROWS else np.ones(len(rows))
    return rows & (rng.random(len(rows)) < chance), chance


def _learn(
    encoder: Encoder, data: Training, order: np.ndarray, new: np.ndarray, penalty: float
) -> np.ndarray:
    """New rows' scores in each arm: lines, a kernel, splines, products, slopes by arm, and trees.

    Each stage improves on those before it, and adds nothing where it finds no more than chance.
    """
    assert data.t is not None
    cox, share = Cox.of(order, data.y, data.weights, data.t), data.t.mean()
    score, predicted = np.zeros(len(order)), np.zeros((2, len(new)))

    def stage(basis: _Basis, own: np.ndarray, others: np.ndarray, by_arm: bool = False) -> None:
        if not (x := basis(own)).shape[1]:
            return
        centre = x.mean(axis=0)
        x = (x - centre) * (data.t - share)[:, None].astype(x.dtype) if by_arm else x - centre
        if (slopes := cox.ridge(x, score, penalty)).any():
            score[:] += times(x, slopes)
            parts = (basis(others[start : start + _BLOCK]) for start in range(0, len(new), _BLOCK))
            part = np.concatenate([(each - centre) @ slopes for each in parts])
            predicted[:] += part * (BOTH_ARMS - share if by_arm else 1)

    stage(np.asarray, data.z, new)
    linear = score.copy(), predicted[0].copy()
    for basis in (_kernel(data.z, encoder.numeric), encoder.hinges, encoder.products):
        stage(basis, data.z, new)
    # Splines and products run on without end, where a real hazard often levels off.
    if (curved := score - linear[0]).any():
        knots = np.quantile(curved, _LEVELS)
        stage(
            lambda u: np.minimum(u[:, None], knots) / curved.std(), curved, predicted[0] - linear[1]
        )
    stage(np.asarray, data.z, new, by_arm=True)
    if data.y.sum() >= _FOR_TREES:
        # Events over expected events have the mean by which the hazard so far must be multiplied.
        expected = cox.expected(score).clip(min=0.01 * data.y.mean())
        ratios = replace(
            data, y=data.y / expected - 1, weights=data.weights * expected, binary=False
        )
        excess = tree_stage()(ratios, np.zeros(len(order)))(new, BOTH_ARMS)
        predicted += np.log1p(excess.clip(min=-0.8))
    return predicted


def _kernel(z: np.ndarray, numeric: np.ndarray) -> _Basis:
    """Features of a Gaussian kernel in the numeric columns, by the Nyström method."""
    if not 0 < len(numeric) <= _FOR_KERNEL:
        return lambda z: z[:, :0]
    landmarks = z[systematic(len(z), _LANDMARKS)][:, numeric]

    def kernel(rows: np.ndarray) -> np.ndarray:
        return np.exp(-cdist(rows, landmarks, "sqeuclidean") / (2 * len(numeric)))

    sizes, axes = np.linalg.eigh(kernel(landmarks))
    whitening = axes[:, sizes > 1e-4] / np.sqrt(sizes[sizes > 1e-4])
    return lambda z: (kernel(z[:, numeric]) @ whitening).astype(np.float32)
