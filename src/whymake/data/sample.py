"""The rows of one comparison, in the form that estimators take."""

import hashlib
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from whymake.spec.outcomes import BINARY, OutcomeKind, kind_of, part_column
from whymake.spec.settings.outcomes import PLAIN, Definition
from whymake.stats.subsampling import proportional, stratified


def treated_whole(t: np.ndarray, units: np.ndarray) -> bool:
    """Whether the rows of each unit all have the same treatment. `units` are codes from 0."""
    last = np.zeros(units.max() + 1)
    last[units] = t
    return bool((last[units] == t).all())


@dataclass(frozen=True, eq=False)
class Sample:
    """One outcome, one contrast, and the rows that bear on it.

    `frame` is indexed by position in the source table. Its treatment column is 0 or 1, or a
    dose, and its other columns are floats or pandas categoricals. The treatment, outcome,
    covariates, instruments and mediators are complete; any other column may have blanks.
    """

    frame: pd.DataFrame
    treatment: str
    outcome: str
    covariates: tuple[str, ...] = ()
    weights: np.ndarray | None = None
    cluster: np.ndarray | None = None
    """Integer codes of groups that are not independent."""
    dose: bool = False
    """The treatment is continuous."""
    doses: tuple[float, float] | None = None
    """The control and treated doses. Without them, a dose's effect is per unit."""
    instruments: tuple[str, ...] = ()
    mediators: tuple[str, ...] = ()
    selection: np.ndarray | None = None
    """The factor in `weights` that makes these rows stand in for others that were left out."""
    declared: OutcomeKind | None = None
    """The outcome's kind, as read from all its rows. Left out, these rows decide."""
    period: np.ndarray | None = None
    """Each row's period, if the clusters are blocks of a series."""
    definition: Definition = PLAIN
    """The outcome's. One that is made from several columns has each as a `part`."""
    blocks: np.ndarray | None = None
    """Integer codes of the blocks that an experiment was randomised within. `weights` make the
    arms alike in them."""
    counts: np.ndarray | None = None
    """How many identical rows each stands for. It is a factor in `weights` too."""

    def __len__(self) -> int:
        return len(self.frame)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def t(self) -> np.ndarray:
        return self.frame[self.treatment].to_numpy(float)

    @cached_property
    def y(self) -> np.ndarray:
        return self.frame[self.outcome].to_numpy(float)

    def part(self, name: str) -> np.ndarray:
        """One of the columns that define the outcome, such as its `denominator`."""
        return self.frame[part_column(self.outcome, name)].to_numpy(float)

    @cached_property
    def x(self) -> pd.DataFrame:
        """The covariates. They share the frame's memory."""
        columns = {name: self.frame[name] for name in self.covariates}
        return pd.DataFrame(columns, self.frame.index, copy=False)

    @cached_property
    def w(self) -> np.ndarray:
        """Sampling weights with mean 1."""
        return np.ones(len(self)) if self.weights is None else self.weights / self.weights.mean()

    @cached_property
    def copies(self) -> np.ndarray:
        """`counts`, or 1 for every row."""
        return np.ones(len(self)) if self.counts is None else self.counts

    @property
    def size(self) -> int:
        """The number of rows that these stand for."""
        return len(self) if self.counts is None else int(self.counts.sum())

    @cached_property
    def treated_whole(self) -> bool:
        """Whether every independent unit lies in one arm."""
        return self.cluster is None or treated_whole(self.t, self.groups)

    @cached_property
    def groups(self) -> np.ndarray:
        """Each row's independent unit, numbered from 0: its cluster, or else the row itself."""
        return np.arange(len(self)) if self.cluster is None else pd.factorize(self.cluster)[0]

    @cached_property
    def kind(self) -> OutcomeKind:
        return self.declared or kind_of(self.y)

    @property
    def binary(self) -> bool:
        return self.kind == BINARY

    @property
    def width(self) -> int:
        """The number of columns that the covariates make in a regression."""
        levels = (column.cat.categories for _, column in self.x.select_dtypes("category").items())
        return len(self.covariates) + sum(max(len(each) - 2, 0) for each in levels)

    @property
    def fingerprint(self) -> bytes:
        """The same for samples that differ in nothing but their outcome and unused columns."""
        digest = hashlib.sha256(repr((self.covariates, self.dose, self.doses)).encode())
        arrays = [self.t, self.weights, self.cluster, self.blocks, self.counts]
        for _, column in self.x.items():
            if column.dtype == "category":
                digest.update(repr(column.cat.categories.tolist()).encode())
            arrays.append((column.cat.codes if column.dtype == "category" else column).to_numpy())
        for each in arrays:
            digest.update(b"-" if each is None else np.ascontiguousarray(each).data)
        return digest.digest()

    @property
    def step(self) -> float:
        """The change in treatment whose effect is asked for."""
        return self.doses[1] - self.doses[0] if self.doses else 1.0

    @property
    def arms(self) -> tuple[int, int]:
        """Numbers of control and of treated rows."""
        treated = int(self.t.sum() if self.counts is None else self.t @ self.counts)
        return self.size - treated, treated

    def take(self, rows: np.ndarray) -> Self:
        """These rows, by position or mask."""
        return replace(
            self,
            frame=self.frame.iloc[rows],
            weights=None if self.weights is None else self.weights[rows],
            cluster=None if self.cluster is None else self.cluster[rows],
            selection=None if self.selection is None else self.selection[rows],
            period=None if self.period is None else self.period[rows],
            blocks=None if self.blocks is None else self.blocks[rows],
            counts=None if self.counts is None else self.counts[rows],
        )

    def subsample(self, most: int, rng: np.random.Generator) -> Self:
        """About `most` rows at most, weighted to stand for all of them."""
        return self.reweighted(self.draw_rows(most, rng))

    def draw_rows(self, most: int, rng: np.random.Generator) -> np.ndarray:
        """Positions of about `most` rows at most. A rare arm or event keeps more than its share.

        Blocks or clusters stay whole, unless so few would be left that rows are drawn from each.
        """
        if len(self) <= most:
            return np.arange(len(self))
        choices = [self.groups] if self.blocks is None else [self.blocks, self.groups]
        enough = (each for each in choices if (each.max() + 1) * most >= 100 * len(self))
        units = next(enough, np.arange(len(self)))
        sizes = np.bincount(units)
        strata = np.zeros(len(sizes), int)
        if not self.dose:
            strata += np.bincount(units, self.t != self.t[0]) > 0
        if self.binary:
            strata += 2 * (np.bincount(units, self.y != self.y[0]) > 0)
        quotas = proportional(np.bincount(strata, sizes), most, 0.05)
        return np.flatnonzero(stratified(strata, quotas, rng, sizes)[0][units])

    def reweighted(self, rows: np.ndarray) -> Self:
        """These rows, weighted so that each arm and event has its original share again."""
        if len(rows) == len(self):
            return self
        cell = ((not self.dose) * self.t + 2 * self.binary * self.y).astype(int)
        whole = np.bincount(cell, self.w)[cell[rows]]
        part = np.bincount(cell[rows], self.w[rows])[cell[rows]]
        return replace(self.take(rows), weights=self.w[rows] * whole / part)

    def unselected(self) -> Self:
        """With the sampling weights alone, for a method that does not average over a population."""
        if self.selection is None:
            return self
        return replace(self, weights=self.w / self.selection, selection=None)

    def with_column(self, name: str, values: ArrayLike) -> Self:
        frame = self.frame.copy(deep=False)
        frame[name] = values
        return replace(self, frame=frame)

    def about(self, outcome: str) -> Self:
        """The same rows with another column as their outcome."""
        return replace(self, outcome=outcome, declared=None, definition=PLAIN)

    def adjusting_for(self, covariates: tuple[str, ...]) -> Self:
        """The same comparison with other covariates, less any row that lacks one."""
        sample = replace(self, covariates=covariates)
        complete = sample.x.notna().all(axis=1).to_numpy()
        return sample if complete.all() else sample.take(complete)
