"""Taking the individuals' covariates out of each cell's mean, since the mix of them may change.

This is regression adjustment (Heckman, Ichimura and Todd 1997) in two steps (Hansen 2007). The
slopes come from how untreated individuals differ within a group and period. They may differ
between the groups that adopt and the rest, and over time, so trends need only be parallel among
individuals who are alike.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from whymake.data.features import Codes, standardise
from whymake.data.panel.sampling import Individuals, Sampling
from whymake.stats.normal_equations import inverse
from whymake.stats.products import gram
from whymake.stats.splines import natural_cubic_terms, quantile_knots
from whymake.stats.two_way import ratio

_ROWS_PER_TERM, _MOST_TERMS = 20, 400
_KNOTS, _DATES = 5, 6
"""The most knots of a number's spline, and the most dates at which slopes may turn."""
_BLOCK = 4_000_000
_ROUNDING = 1e-9
_STEPS = 6
"""Newton's steps for the exposures. What they leave is taken out by `adjusted`."""


@dataclass(frozen=True)
class _Terms:
    """Each covariate's columns, times each of some functions of the cell."""

    x: np.ndarray
    factors: np.ndarray
    """A row for each cell."""
    cell: np.ndarray

    @classmethod
    def of(cls, people: Individuals, frame: pd.DataFrame, treated: np.ndarray) -> Self:
        """As flexible as the untreated rows can bear: first over time, and then in shape."""
        room = min(np.count_nonzero(~treated.ravel()[people.cell]) // _ROWS_PER_TERM, _MOST_TERMS)
        columns = Codes.of(frame).columns(frame)
        x = columns.values
        curves = [
            term
            for values in x.T[columns.numeric]
            if len(knots := quantile_knots(values, _KNOTS, 0.05)) > 2
            for term in natural_cubic_terms(values, knots)
        ]
        if 3 * (x.shape[1] + len(curves)) <= room:
            x = np.column_stack([x, *curves])
        x = standardise(x[:, np.ptp(x, axis=0) > 0])[:, 1:]
        group, period = np.indices(people.shape).reshape(2, -1)
        dates = min(room // x.shape[1] - 1, _DATES, people.shape[1])
        if dates < 2:
            return cls(x, np.ones((len(group), 1)), people.cell)
        knots = np.linspace(0, people.shape[1] - 1, dates)
        tents = [np.interp(period, knots, peak) for peak in np.eye(dates)]
        return cls(x, np.column_stack([*tents, treated.max(axis=1)[group]]), people.cell)

    def at(self, x: np.ndarray, cell: np.ndarray | slice) -> np.ndarray:
        return (self.factors[cell][:, :, None] * x[:, None, :]).reshape(len(x), -1)

    def blocks(self, centres: np.ndarray, rows: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
        """Some rows at a time, and their terms less their cells' means."""
        size = len(rows) * self.x.shape[1] * self.factors.shape[1]
        for part in np.array_split(rows, 1 + size // _BLOCK):
            yield part, self.at(_less(self.x[part], centres[self.cell[part]]), self.cell[part])


def _less(x: np.ndarray, means: np.ndarray) -> np.ndarray:
    """Exactly 0 where a standardised column is constant in a cell, as a rare level often is.
    Otherwise a slope would be fitted to the rounding of its mean."""
    within = x - means
    return within * (abs(within) > _ROUNDING)


def exposures(
    people: Individuals, y: np.ndarray, frame: pd.DataFrame, treated: np.ndarray
) -> np.ndarray:
    """The factor by which each individual's covariates multiply `y`, with mean 1 among the treated.

    This is indirect standardisation, by Poisson regression within the untreated cells.
    """
    on, factors = treated.ravel()[people.cell], np.ones(len(y))
    if on.all() or not on.any() or (frame.nunique() < 2).all():
        return factors
    x = Codes.of(frame).columns(frame).values
    x = standardise(x[:, np.ptp(x, axis=0) > 0])[:, 1:]
    own, z, values, logs = people.take(~on), x[~on], y[~on], np.zeros(len(y))
    for _ in range(_STEPS):
        exposed = replace(own, w=own.w * factors[~on])
        fit = exposed.means(values / factors[~on]).clip(min=0)[own.cell] * factors[~on]
        within = _less(z, np.column_stack([exposed.means(column) for column in z.T])[own.cell])
        step = x @ (inverse(gram(within, own.w * fit)) @ (own.w * (values - fit) @ within))
        logs = np.clip(logs + step / max(abs(step).max(), 1), -_STEPS, _STEPS)
        factors = np.exp(logs)
    return factors / np.average(factors[on], weights=people.w[on])


def adjusted(
    people: Individuals, y: np.ndarray, frame: pd.DataFrame, treated: np.ndarray
) -> Sampling:
    """The cells' means of `y`, as if each had the whole table's mix of the covariates in `frame`.

    `treated` is a matrix of groups by periods.
    """
    plain, known = Sampling.of(people, y), ~np.isnan(y)
    people, y, frame = people.take(known), y[known], frame[known]
    untreated = np.flatnonzero(~treated.ravel()[people.cell])
    if not len(untreated) or (frame.nunique() < 2).all():
        return plain
    terms = _Terms.of(people, frame, treated)
    shares = ratio(people.w, people.sums(people.w)[people.cell])
    shape = (len(plain.rows), len(y))
    centres = sparse.csr_array((shares, (people.cell, np.arange(len(y)))), shape) @ terms.x
    within, w = y - plain.means[people.cell], people.w
    parts = [
        (gram(z, w[rows]), (w * within)[rows] @ z) for rows, z in terms.blocks(centres, untreated)
    ]
    products, crossed = (np.sum(each, axis=0) for each in zip(*parts, strict=True))
    bread = inverse(products)
    slopes = bread @ crossed
    by_cell = terms.factors @ slopes.reshape(terms.factors.shape[1], -1)
    left = y - np.einsum("ij,ij->i", terms.x, by_cell[people.cell])
    found = Sampling.of(people, left)
    scores = w * (left - found.means[people.cell])
    meat = sum(gram(z, scores[rows] ** 2) for rows, z in terms.blocks(centres, untreated))
    spare = max(len(untreated) - len(slopes), 1) / len(untreated)
    sizes, axes = np.linalg.eigh(bread @ meat @ bread / spare)
    return replace(
        found,
        kind=plain.kind,
        amount=plain.amount,
        explained=np.nan_to_num(plain.means - found.means),
        slopes=terms.at(centres, slice(None)) @ (axes * np.sqrt(sizes.clip(min=0))),
    )
