"""Which rows are resampled together: as the settings say, or else as the table shows."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import ndtri

from whymake.data.layout import Column, Layout, is_sorted
from whymake.data.rows.kinds import named_like_an_id
from whymake.data.table import Table
from whymake.stats import normal_equations
from whymake.stats.dependence import Pairs
from whymake.whatif.resampling import FEWEST_UNITS, ROUNDING, BayesianBootstrap, block_length
from whymake.whatif.structure import Structure
from whymake.whatif.variables import Observed, Variable

ALPHA, DESIGN_EFFECT = 0.001, 1.2
"""Rows count as dependent at this level, if that also raises a mean's variance by this factor."""
FEWEST_GROUPS = 10
"""Of runs, or of groups that both sides have, whose shocks mostly cancel in a difference."""
SHORT, SHORT_ALPHA = 200, 0.01
"""Fewer rows a side are a series if each has its own date, or if neighbours agree at this level."""
_RUNS, _TIMES = (4, 16, 64), ("time", "date")


def bootstrap(
    table: Table, structure: Structure, whole: Observed, later: np.ndarray, block: int | None
) -> tuple[Observed, BayesianBootstrap, list[str]]:
    """The rows with their clusters or order, their bootstrap, and a notice of what was found."""
    sides, notices = (np.flatnonzero(~later), np.flatnonzero(later)), []
    # A clock that only tells the sides apart puts no rows in order.
    if whole.period is not None and not any(np.ptp(whole.period[rows]) for rows in sides):
        whole = replace(whole, period=None)
    noise = replace(whole, variables=dict(_noises(structure, whole, sides)))
    if (
        whole.cluster is None
        and whole.period is None
        and (found := _found(table, whole, noise, sides))
    ):
        key = "cluster" if found.kind in ("label", "number") else "period"
        whole, noise = (replace(each, **{key: found.codes}) for each in (whole, noise))  # type: ignore[arg-type]
        rows = f"Rows with the same `{found.name}` are" if found.name else "Neighbouring rows are"
        rows = f"Rows that are close in `{found.name}` may be" if found.kind in _TIMES else rows
        notices.append(
            f"{rows} alike, so the intervals of the changes resample them together. To choose "
            "otherwise, set `data.cluster` or `data.time`."
        )
    if whole.period is not None and whole.cluster is None:
        # Taken within each side, since a step between them is no autocorrelation.
        block = block or max(block_length(noise.take(rows)) for rows in sides)
    return whole, BayesianBootstrap.of(whole, block), notices


def lag_one(series: list[np.ndarray]) -> float:
    """The correlation of neighbours, about each series' own mean."""
    centred = [each - each.mean() for each in series]
    squares = sum(each @ each for each in centred)
    return float(sum(each[1:] @ each[:-1] for each in centred) / squares) if squares else 0.0


def _noises(
    structure: Structure, whole: Observed, sides: tuple[np.ndarray, ...]
) -> Iterator[tuple[str, Variable]]:
    """What a straight line in its causes leaves of each node, on each side."""
    for node in structure.nodes:
        causes = [whole[name].standardised() for name in structure.equation(node).inputs]
        x, y = np.vstack([np.ones(len(whole)), *causes]).T, whole[node].values
        left = np.zeros(len(y))
        for rows in sides:
            left[rows] = y[rows] - x[rows] @ normal_equations.solve(x[rows], y[rows])
        if left.std() > ROUNDING**0.5 * y.std() > 0:
            yield node, Variable(node, left)


def _found(
    table: Table, whole: Observed, noise: Observed, sides: tuple[np.ndarray, ...]
) -> Column | None:
    """The id, label, date or run of rows within which some node's noise agrees the most."""
    nodes = list(whole.variables)
    layout = Layout.read(table, table.data, pd.DataFrame(index=whole.positions), but=nodes)
    tried = [
        (replace(each, codes=codes), codes)
        for each in layout.at(whole.positions).values()
        if each.kind in ("label", *_TIMES) or named_like_an_id(each.name)
        if each.codes.min() >= 0 and (codes := np.unique(each.codes, return_inverse=True)[1]).any()
    ]
    numbers, fewest = np.argsort(np.concatenate(sides)), min(map(len, sides))
    in_order = not layout.counted and not any(
        is_sorted(whole[node].values[rows]) for node in nodes for rows in sides
    )
    series = [c for c, codes in tried if c.kind in _TIMES and codes.max() == len(whole) - 1]
    if in_order:
        tried += [(Column("", "index", numbers), numbers // run) for run in _RUNS]
        rhos = [lag_one([each.values[rows] for rows in sides]) for each in noise.variables.values()]
        if max(rhos, default=0) * len(whole) ** 0.5 > ndtri(1 - SHORT_ALPHA / len(nodes)):
            series.append(tried[-1][0])
    effects = [
        _design_effect(units, noise, sides, len(tried)) if _enough(column, units, sides) else 1.0
        for column, units in tried
    ]
    if max(effects, default=0) < DESIGN_EFFECT:
        return series[0] if series and fewest < SHORT else None
    # A named column that shows nearly as much is the better account.
    return next(c for (c, _), e in zip(tried, effects, strict=True) if e >= 0.8 * max(effects))


def _enough(column: Column, units: np.ndarray, sides: tuple[np.ndarray, ...]) -> bool:
    first, second = (np.unique(units[rows]) for rows in sides)
    apart = column.name and not np.isin(first, second).any()
    return min(len(first), len(second)) >= (FEWEST_UNITS if apart else FEWEST_GROUPS)


def _design_effect(
    units: np.ndarray, noise: Observed, sides: tuple[np.ndarray, ...], tries: int
) -> float:
    effects = [1.0]
    for rows in sides:
        pairs = Pairs(pd.factorize(units[rows])[0])
        for values in (each.values[rows] for each in noise.variables.values()):
            if values.any() and pairs.p_value(values) < ALPHA / tries / len(noise.variables):
                effects.append(1 + pairs.products(values) / (values @ values))
    return max(effects)
