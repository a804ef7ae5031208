"""Which of several arms each row should get, and what choosing earns over one arm for all."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from whymake.estimators.population.tilting import weighted_mean
from whymake.heterogeneity.scores import DoublyRobustScores, cells, interval, places
from whymake.heterogeneity.targeting import Stakes


def best_arms(gains: pd.DataFrame, budget: float, rng: np.random.Generator) -> pd.Series:
    """For each row, the column with the highest gain, or nothing if it is not to be treated."""
    best = gains.max(axis=1).to_numpy()
    place = places(best, np.ones(len(best)), np.zeros(len(best)), rng)
    return gains.idxmax(axis=1).where((best > 0) & (place < budget), "")


def compare_variants(
    effects: pd.DataFrame,
    yardsticks: Mapping[str, DoublyRobustScores],
    stakes: Mapping[str, Stakes],
    rng: np.random.Generator,
) -> pd.DataFrame:
    """A row for the control, then one for each contrast, which is a column of `effects`.

    A policy's value is a sum over the contrasts, each measured on its own two arms. They share
    the control rows, so their influence values are added up row by row.
    """
    gains = {name: stakes[name].gain(effects[name].to_numpy()) for name in yardsticks}
    budget = min(each.budget for each in stakes.values())
    chosen = best_arms(pd.DataFrame(gains, effects.index), budget, rng)
    cluster = np.zeros(len(effects), np.intp)
    # By contrast: the value of giving it to the chosen rows and to any, then their influence.
    values, influence = np.zeros((2, len(yardsticks))), np.zeros((2, len(yardsticks), len(effects)))
    shares = []
    for index, (name, yardstick) in enumerate(yardsticks.items()):
        sample = yardstick.sample
        rows = effects.index.get_indexer(sample.frame.index)
        picked, earned = (chosen == name).to_numpy()[rows], stakes[name].gain(yardstick.scores)
        for policy, treated in enumerate((picked, budget)):
            values[policy, index], own = weighted_mean(treated * earned, sample.w)
            influence[policy, index, rows] = own * len(effects) / len(sample)
        cluster[rows] = rows if sample.cluster is None else sample.cluster
        shares.append(np.average(picked, weights=sample.w))
    value, error = values[0].sum(), influence[0].sum(axis=0)
    blankets = zip([0.0, *values[1]], [0.0, *influence[1]], strict=True)
    gaps = [cells(interval(value - v, error - e, cluster), "gain") for v, e in blankets]
    return pd.DataFrame(gaps).assign(share=[max(1 - sum(shares), 0), *shares])
