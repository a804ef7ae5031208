"""Leakage: covariates that all but reproduce the outcome, and so leave no effect to find.

An exact copy is refused as the rows are read. This finds those that rounding, a transform or a few
errors hide.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import chdtri

from whymake.data.outliers import off_mode, tamed
from whymake.data.panel import Panel
from whymake.data.sample import Sample
from whymake.estimators.base import Task
from whymake.estimators.inference.linearisation import parts
from whymake.spec.checks import LEAKAGE
from whymake.spec.errors import listing
from whymake.spec.findings import Findings
from whymake.spec.outcomes import BINARY, RATIO
from whymake.spec.settings.checks import Checks
from whymake.stats.normal_equations import solve
from whymake.stats.subsampling import systematic

_LEAK = 0.0005
"""The most of the outcome's variance that a leak leaves unexplained."""
_TRANSFORMED = 0.0001
"""The same in ranks or logarithms, where an honest baseline with a long tail looks better."""
_YES_NO, _SURE = 0.1, 0.01
"""The same for a yes/no outcome, where a copy with 1% of errors leaves 4%. An honest status can be
as steady, so above `_SURE` it fails only if it follows a treatment that it cannot have caused."""
_ROWS, _YES_NO_ROWS, _PANEL_ROWS = 2_000, 20_000, 10_000
_FEWEST = 15
_STRICT, _Z = 0.001, 3.3


def leakage(task: Task[Sample], checks: Checks) -> Findings:
    """A ratio can leak through its numerator, or through each row's own ratio."""
    sample = task.sample
    if sample.kind != RATIO:
        return _of_rows(task, sample)
    others = tuple(name for name in sample.covariates if name != sample.definition.denominator)
    top, bottom = parts(replace(sample, covariates=others))
    some = top.take(bottom.y > 0)
    own = some.with_column(some.outcome, some.y / bottom.y[bottom.y > 0])
    found = [_of_rows(task, each) for each in (top, own)]
    return min(found, key=lambda each: each["checks"]["status"].iloc[0] == "pass")


def _of_rows(task: Task[Sample], sample: Sample) -> Findings:
    most = _YES_NO_ROWS if sample.binary else max(_ROWS, 3 * len(sample.covariates))
    rows = _telling(sample.y, most, task.rng("leakage"))
    some = _Rows(sample.y[rows], sample.t[rows], sample.x.iloc[rows])
    return _judge(some, sample.binary, confounded=not task.randomised)


def in_panel(task: Task[Panel], checks: Checks) -> Findings:
    """Unit and period effects explain most of an honest outcome, so only the rest is judged."""
    panel = task.sample.observed
    step = systematic(panel.y.size, _PANEL_ROWS).step
    panel = panel.take(
        np.argsort(~panel.ever, kind="stable")[:: min(step, len(panel.y) // 10 or 1)]
    )
    cells = np.argwhere(panel.seen)
    cells = cells[_telling(panel.y[panel.seen], 10 * _PANEL_ROWS, task.rng("leakage"))]
    at = tuple(cells.T)
    x = {name: values[at] for name, values in panel.numbers.items()}
    x |= {name: pd.Categorical(codes[at]) for name, codes in panel.categories.items()}
    rows = _Rows(panel.y[at], panel.x[at], pd.DataFrame(x), cells)
    return _judge(rows, task.sample.kind == BINARY, confounded=False)


def _telling(y: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    """Positions of some rows to judge by. A heap of zeros or a few giants would flatter any fit."""
    rows = np.flatnonzero(off_mode(y))
    if not len(rows) or np.ptp(y[rows]) == 0:  # It has two values, and both are needed.
        return rng.choice(len(y), min(most, len(y)), replace=False)
    rows = rng.choice(rows, min(most, len(rows)), replace=False)
    distance = abs(y[rows] - np.median(y[rows]))
    return rows[distance <= 2 * np.quantile(distance, 0.95)]


@dataclass(frozen=True, eq=False)
class _Rows:
    y: np.ndarray
    t: np.ndarray
    x: pd.DataFrame
    cells: np.ndarray | None = None
    """In a panel, each row's unit and period."""

    def net(self, values: np.ndarray) -> np.ndarray:
        """Less their means or, in a panel, their unit and period effects."""
        values = values - values.mean(axis=0)
        if self.cells is None:
            return values
        from pyfixest.core.demean import demean

        columns = values.reshape(len(values), -1)
        scale = np.where(columns.any(axis=0), columns.std(axis=0), 1.0)
        left = demean(columns / scale, self.cells, np.ones(len(values)), 1e-8, 10_000)[0]
        return (left * scale * (left.std(axis=0) > 1e-6)).reshape(values.shape)

    @cached_property
    def dof(self) -> int:
        effects = 0 if self.cells is None else sum(len(np.unique(each)) for each in self.cells.T)
        return len(self.y) - max(effects, 1)

    @cached_property
    def numbers(self) -> pd.DataFrame:
        numbers = self.x.select_dtypes("number")
        return pd.DataFrame({name: tamed(numbers[name].to_numpy(float)) for name in numbers})

    def take(self, rows: np.ndarray) -> Self:
        cells = None if self.cells is None else self.cells[rows]
        return replace(self, y=self.y[rows], t=self.t[rows], x=self.x.iloc[rows], cells=cells)


@dataclass(frozen=True)
class _Copy:
    """One way in which some columns reproduce the outcome."""

    columns: list[str]
    unexplained: float
    needs_treatment: bool
    follows_treatment: bool
    """The treatment predicts what these columns reproduce."""


def _judge(rows: _Rows, binary: bool, *, confounded: bool) -> Findings:
    """`confounded` says that the treatment may depend on these columns, as on a diagnosis."""
    limit = _YES_NO if binary else _LEAK
    ways = (_by_levels, _by_cut) if binary else (_by_levels, _by_order, _by_sum, _by_product)
    enough = rows.dof >= _FEWEST and off_mode(rows.y).sum() >= _FEWEST
    copies = [copy for way in ways if enough for copy in way(rows, limit)]
    if not copies:
        return Findings.of(LEAKAGE.result("pass", "The covariates do not reproduce the outcome."))
    closest = min(copies, key=lambda copy: copy.unexplained)
    if closest.needs_treatment:
        message = "The covariates predict the outcome closely, but it needs the treatment too."
        return Findings.of(LEAKAGE.result("pass", message))
    columns = list(dict.fromkeys(name for copy in copies for name in copy.columns))
    it, r2 = "it" if len(columns) == 1 else "them", 1 - closest.unexplained
    sure = closest.unexplained < _SURE or (closest.follows_treatment and not confounded)
    harm = ", which leaves no effect to find." if sure else ". A steady status can do that too."
    message = (
        f"The outcome is all but reproduced by {listing(columns)} (R² = {r2:.5f}){harm} If "
        f"worked out from the outcome, or recorded after the treatment, remove {it} from "
        "`confounders` or `covariates`, or redraw the graph."
    )
    return Findings.of(LEAKAGE.result("fail" if sure else "warn", message, r2, 1 - limit))


def _copy(
    rows: _Rows, columns: list[str], y: np.ndarray, left: np.ndarray, spent: int, limit: float
) -> Iterator[_Copy]:
    """If what is `left` of `y`, for `spent` coefficients, is surely under `limit` of its variance.

    A noisy copy leaves a known share of the treatment's association with the outcome. Any more
    than twice that is an effect which these columns do not hold.
    """
    y, left, t = rows.net(np.column_stack([y, left, rows.t])).T
    if (dof := rows.dof - spent) < _FEWEST or not y.any():
        return
    unexplained = float((left @ left / dof) / (y @ y / rows.dof))
    # What is left may be small by chance only where the rows are few.
    if unexplained * dof / chdtri(dof, 1 - _STRICT) >= limit:
        return

    def z(values: np.ndarray) -> float:
        size = np.linalg.norm(values) * np.linalg.norm(t)
        return float(abs(values @ t) / size * np.sqrt(dof)) if size else 0.0

    needed = unexplained > 1e-20 and z(left) - 2 * np.sqrt(unexplained) * z(y) > _Z
    yield _Copy(columns, unexplained, needed, z(y - left) > _Z)


def _by_levels(rows: _Rows, limit: float) -> Iterator[_Copy]:
    """A category whose levels each have one outcome."""
    for name, column in rows.x.select_dtypes("category").items():
        codes, levels = pd.factorize(column)
        means = np.bincount(codes, rows.y) / np.bincount(codes)
        yield from _copy(rows, [str(name)], rows.y, rows.y - means[codes], len(levels), limit)


def _by_cut(rows: _Rows, limit: float) -> Iterator[_Copy]:
    """A number whose two sides of some cut are the yeses and the noes."""
    y, n = rows.y - rows.y.mean(), len(rows.y)
    some = np.concatenate(
        [np.flatnonzero(side)[:: side.sum() // 250 + 1] for side in (y < 0, y > 0)]
    )
    for name in _in_step(rows.take(some), 0.7).index:
        x = rows.x[name].to_numpy(float)
        order, below = np.argsort(x), np.arange(1, n)
        gains = y[order].cumsum()[:-1] ** 2 / (below * (n - below)) * (np.diff(x[order]) > 0)
        side = 1 * (x > x[order[gains.argmax()]])
        means = np.bincount(side, y) / np.bincount(side)
        yield from _copy(rows, [name], y, y - means[side], 2, limit)


def _by_order(rows: _Rows, limit: float) -> Iterator[_Copy]:
    """A number that puts the rows in the outcome's order, and tells nearly all of them apart."""
    for name, sign in np.sign(_in_step(rows, 0.8)).items():
        x = sign * rows.x[name].to_numpy(float)
        own, other = (1.0 * np.lexsort(keys).argsort() for keys in ((x, rows.y), (rows.y, x)))
        ranks = pd.Series(rows.y).rank()
        tied = (ranks - ranks.groupby(x).transform("mean")).to_numpy()
        spread = np.sum(rows.net(ranks.to_numpy()) ** 2)
        # A few rows can be in order by chance, so they are charged five swaps of neighbours.
        if (
            np.sum((own - other) ** 2) + 10
            < (_TRANSFORMED if rows.cells is None else limit) * spread
        ):
            yield from _copy(rows, [str(name)], ranks.to_numpy(), tied + own - other, 1, limit)


def _by_sum(rows: _Rows, limit: float) -> Iterator[_Copy]:
    if rows.numbers.empty or rows.numbers.shape[1] > rows.dof - _FEWEST:
        return
    y, x = rows.net(rows.y), rows.net(rows.numbers.to_numpy())
    slopes = solve(x, y)
    sizes = pd.Series(abs(slopes) * x.std(axis=0), rows.numbers.columns).sort_values()[::-1]
    needed = list(sizes.index[sizes > np.sqrt(_LEAK) * y.std()])
    yield from _copy(rows, needed, y, y - x @ slopes, x.shape[1], limit)


def _by_product(rows: _Rows, limit: float) -> Iterator[_Copy]:
    """Such as price times quantity, which is a sum of logarithms."""
    positive = rows.numbers.loc[:, (rows.numbers > 0).all()]
    if rows.y.min() > 0 and positive.shape[1] > 1:
        yield from _by_sum(replace(rows, y=np.log(rows.y), x=np.log(positive)), _TRANSFORMED)


def _in_step(rows: _Rows, least: float) -> pd.Series:
    """The rank correlations with the outcome that are at least this large, by column."""
    some = systematic(len(rows.y), 500)
    ranks = rows.x.iloc[some].select_dtypes("number").rank()
    x, y = (
        each.to_numpy(float) - (len(ranks) + 1) / 2
        for each in (ranks, pd.Series(rows.y[some]).rank())
    )
    found = (y @ x) / np.sqrt((x**2).sum(axis=0) * (y @ y)).clip(min=1e-300)
    return pd.Series(found, ranks.columns)[abs(found) >= least]
