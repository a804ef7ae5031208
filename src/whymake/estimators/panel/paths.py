"""Outcomes over time, by which few treated units' noise is judged. They are NaN in gaps."""

import numpy as np

from whymake.data.panel import Panel
from whymake.estimators.panel.regression import absorb, least_squares, two_way
from whymake.stats.intervals import unit_sums


def residuals(panel: Panel) -> np.ndarray:
    """Each unit's untreated path, less what units, periods and covariates explain."""
    panel = panel.only(~panel.d)
    factors = [*two_way(panel), *panel.categories.values()]
    columns = absorb(panel, [panel.y, *panel.numbers.values()], factors)
    y, x = columns[:, :1], columns[:, 1:]
    left = np.full(panel.y.shape, np.nan)
    left[panel.seen] = (y - x @ least_squares(x, y, panel.w[panel.seen])[0])[:, 0]
    return left


def by_group(panel: Panel, values: np.ndarray) -> np.ndarray:
    """The mean path of each independent group."""
    return _means(values, panel.w, panel.groups)


def mean_of(panel: Panel, values: np.ndarray, units: np.ndarray) -> np.ndarray:
    """The mean path of these units."""
    if not len(units):
        return np.full(panel.length, np.nan)
    return _means(values[units], panel.w[units], np.zeros(len(units), int))[0]


def _means(values: np.ndarray, w: np.ndarray, groups: np.ndarray) -> np.ndarray:
    w = w * ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return unit_sums(w * np.nan_to_num(values), groups) / unit_sums(w, groups)
