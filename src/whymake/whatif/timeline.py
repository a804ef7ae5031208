"""Lags: looking back from one period to another."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from whymake.spec.errors import StudyError
from whymake.spec.settings.scenarios import Lag
from whymake.whatif.variables import LagSource, Observed


def with_lags(observed: Observed, lags: Mapping[str, Lag], time: str) -> Observed:
    """The rows that have every earlier period, with a variable for each lag."""
    assert observed.period is not None
    series = np.zeros(len(observed), int) if observed.cluster is None else observed.cluster
    stamps = pd.MultiIndex.from_arrays([series, observed.period])
    if not stamps.is_unique:
        raise StudyError(
            f"Several rows share a `{time}`, so a lag has no one value. Keep one row to a period, "
            "or name the column that tells the series apart in `data.cluster`."
        )
    earlier = {
        name: stamps.get_indexer(pd.MultiIndex.from_arrays([series, observed.period - lag.periods]))
        for name, lag in lags.items()
    }
    kept = np.flatnonzero(np.min(list(earlier.values()), axis=0) >= 0)
    place = np.full(len(observed), -1)
    place[kept] = np.arange(len(kept))
    later = observed.take(kept)
    variables, links = dict(later.variables), {}
    for name, lag in lags.items():
        column, rows = observed[lag.column], earlier[name][kept]
        variables[name] = replace(column, name=name, values=column.values[rows])
        links[name] = LagSource(lag.column, place[rows])
    return replace(later, variables=variables, lags=links)
