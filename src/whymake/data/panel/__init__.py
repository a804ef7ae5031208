"""Units by periods, in the form that panel estimators take."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from whymake.data.panel.sampling import Sampling, is_amount
from whymake.spec.outcomes import OutcomeKind, kind_of, written
from whymake.spec.settings.outcomes import PLAIN, Definition


def rounding(y: np.ndarray) -> float:
    """A difference in this outcome that is too small to be more than arithmetic's error."""
    return float(1e-8 * np.nanstd(y))


@dataclass(frozen=True, eq=False)
class Omissions:
    """What the table leaves open, or the panel leaves out. Each is None where there is none."""

    absent: np.ndarray | None = None
    """The unit-periods that have no row, unless the study says what that means."""
    dates: np.ndarray | None = None
    """How early and how late each unit may have adopted, where absent rows count as zeros."""
    after_spells: np.ndarray | None = None
    """The outcome in the rows that `design.carryover` leaves out, and NaN elsewhere."""


@dataclass(frozen=True, eq=False)
class Panel:
    """One outcome. Each matrix has a row for each unit and a column for each period, in order.

    A unit is treated from its `start` on, unless `on` says otherwise. The outcome is NaN wherever
    it was not observed.
    """

    y: np.ndarray
    start: np.ndarray
    """Each unit's first treated period, or the number of periods if it has none."""
    units: np.ndarray
    periods: np.ndarray
    """The names of the units and of the periods, as text."""
    numbers: Mapping[str, np.ndarray] = field(default_factory=dict)
    categories: Mapping[str, np.ndarray] = field(default_factory=dict)
    """The covariates: numbers as they are, and categories as codes."""
    weights: np.ndarray | None = None
    cluster: np.ndarray | None = None
    """Each unit's group, where units are not independent."""
    not_yet: bool = False
    """Units that adopt later are wanted as controls, even if some never adopt."""
    negative_controls: Mapping[str, np.ndarray] = field(default_factory=dict)
    omitted: Omissions = Omissions()
    """Of the study's whole panel. A part of it has none."""
    labels: Mapping[str, np.ndarray] = field(default_factory=dict)
    """Each unit's code in the table's columns by which units may have been assigned."""
    sampling: Sampling | None = None
    """In repeated cross-sections, the individuals of whom each cell is the mean."""
    outcome: str = ""
    definition: Definition = PLAIN
    """The outcome's name and definition. A ratio's cells are rates, weighted by their exposure."""
    source: "Panel | None" = None
    """On a relative scale, the panel in its own units, of which this is the working one."""
    on: np.ndarray | None = None
    """Where a treatment that comes and goes is on. A dose has it too, if it is often 0."""
    t: np.ndarray | None = None
    """The dose, which is NaN where it is not known. With no `on`, `start` is its first change."""
    doses: tuple[float, float] | None = None
    """The control and the treated dose, if the question names two."""
    carryover: int = 0
    """The number of periods for which an effect is said to linger."""
    levels: Mapping[str, list[str]] = field(default_factory=dict)
    """What the codes of each category stand for."""

    def __len__(self) -> int:
        return int(self.seen.sum())

    def __getstate__(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @property
    def length(self) -> int:
        return self.y.shape[1]

    @cached_property
    def kind(self) -> OutcomeKind:
        own = self.observed
        return self.definition.kind or (own.sampling.kind if own.sampling else kind_of(own.y))

    @property
    def observed(self) -> "Panel":
        """With the outcome in its own units."""
        return self if self.source is None else self.source

    @cached_property
    def target(self) -> np.ndarray:
        """The weights of the treated cells whose unit and period have untreated ones, else 0."""
        if self.dose and self.on is None:
            return self.w
        untreated = self.seen & ~self.d
        return self.w * self.d * np.outer(untreated.any(axis=1), untreated.any(axis=0))

    @property
    def divisor(self) -> float:
        """What an effect of 1 on this panel is in the outcome's own units."""
        return 1.0 if self.source is None else float(self.target.sum() / self.source.target.sum())

    def written(self, effect: float) -> str:
        """An effect on this panel, for a message."""
        return written(effect, "absolute" if self.source is None else "relative", self.kind)

    @property
    def amount(self) -> bool:
        """The outcome is never much below zero, so it could move by percentages."""
        return self.sampling.amount if self.sampling else is_amount(self.observed.y)

    @property
    def individuals(self) -> int:
        """The number of the table's rows behind the cells."""
        return (
            int(self.sampling.rows[self.sampling.cell[self.seen]].sum())
            if self.sampling
            else len(self)
        )

    @cached_property
    def seen(self) -> np.ndarray:
        return ~np.isnan(self.y)

    @cached_property
    def d(self) -> np.ndarray:
        """Where a unit is treated."""
        return np.arange(self.length) >= self.start[:, None] if self.on is None else self.on

    @property
    def dose(self) -> bool:
        return self.t is not None

    @property
    def absorbing(self) -> bool:
        """The treatment is yes or no, and stays on once it is adopted."""
        return self.on is None and self.t is None

    @cached_property
    def ends(self) -> bool:
        """Some unit is seen untreated after it was treated."""
        return bool((self.seen & ~self.d & (np.arange(self.length) > self.start[:, None])).any())

    @cached_property
    def x(self) -> np.ndarray:
        """The treatment as a regressor, whose coefficient is the effect that was asked for."""
        if self.t is None:
            return 1.0 * self.d
        return self.t / (self.doses[1] - self.doses[0] if self.doses else 1.0)

    @cached_property
    def controls(self) -> np.ndarray:
        """The units that are untreated while some other is treated."""
        return (~self.d & self.d.any(axis=0)).any(axis=1)

    @cached_property
    def w(self) -> np.ndarray:
        """Sampling weights, which are 0 where the outcome was not observed."""
        return np.where(self.seen, 1.0 if self.weights is None else self.weights, 0.0)

    @cached_property
    def ever(self) -> np.ndarray:
        """The units that adopt."""
        return self.start < self.length

    @cached_property
    def starts(self) -> np.ndarray:
        """The periods in which some unit adopts."""
        return np.unique(self.start[self.ever])

    @cached_property
    def groups(self) -> np.ndarray:
        """Each unit's cluster, numbered from 0, or else the unit itself."""
        if self.cluster is None:
            return np.arange(len(self.y))
        return np.unique(self.cluster, return_inverse=True)[1]

    @cached_property
    def rounding(self) -> float:
        return rounding(self.y)

    @property
    def even(self) -> bool:
        """Every unit is seen in every period, with one weight throughout."""
        w = self.observed.w
        return bool((w == w[:, :1]).all())

    @property
    def covariates(self) -> dict[str, np.ndarray]:
        return {**self.numbers, **self.categories}

    @property
    def noun(self) -> str:
        """What messages call an independent group."""
        return "cluster" if self.cluster is not None else "group" if self.sampling else "unit"

    def count(self, units: np.ndarray) -> int:
        """The number of independent groups among these units."""
        return len(np.unique(self.groups[units]))

    def varies(self, values: np.ndarray, within: str) -> bool:
        """Whether a covariate takes several values within some `unit`, or some `period`."""
        axis = {"period": 0, "unit": 1}[within]
        high = values.max(axis=axis, where=self.seen, initial=-np.inf)
        return bool((high > values.min(axis=axis, where=self.seen, initial=np.inf)).any())

    def take(self, units: Any, periods: Any = None) -> Self:
        """These units and, in order, these periods, by position or mask."""
        kept = np.arange(self.length)[slice(None) if periods is None else periods]

        def cut(matrices: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
            return {name: matrix[units][:, kept] for name, matrix in matrices.items()}

        part = replace(
            self,
            y=self.y[units][:, kept],
            start=np.searchsorted(kept, self.start[units]),
            units=self.units[units],
            periods=self.periods[kept],
            numbers=cut(self.numbers),
            categories=cut(self.categories),
            weights=None if self.weights is None else self.weights[units][:, kept],
            cluster=None if self.cluster is None else self.cluster[units],
            negative_controls=cut(self.negative_controls),
            omitted=Omissions(),
            labels={name: codes[units] for name, codes in self.labels.items()},
            sampling=self.sampling and self.sampling.take(units, kept),
            source=None if self.source is None else self.source.take(units, kept),
        )
        if self.absorbing:
            return part
        return part.given(*(None if m is None else m[units][:, kept] for m in (self.on, self.t)))

    def given(self, on: np.ndarray | None, t: np.ndarray | None) -> Self:
        """The same panel with another schedule of treatment, other doses or both."""
        begun = on
        if begun is None:
            assert t is not None
            begun = np.fmax.accumulate(t, axis=1) > np.fmin.accumulate(t, axis=1)
        start = np.where(begun.any(axis=1), begun.argmax(axis=1), self.length)
        return replace(self, on=on, t=t, start=start)

    def adjusting_for(self, terms: Mapping[str, np.ndarray]) -> Self:
        """With further covariates, and without the rows in which one is NaN."""
        known = np.isfinite(sum(terms.values(), np.zeros(self.y.shape)))
        return replace(self, numbers={**self.numbers, **terms}).only(known)

    def of_column(self, name: str) -> "Panel":
        """With a negative control, or a trait of the individuals, in place of the outcome."""
        if self.source is not None:
            return self.source.of_column(name)
        sampling = self.sampling and self.sampling.of_other(name)
        y = sampling.means[sampling.cell] if sampling else self.negative_controls[name]
        return replace(self, y=y, sampling=sampling).only(self.seen)

    def only(self, cells: np.ndarray) -> Self:
        """The same panel with every other unit-period unobserved."""
        return replace(self, y=np.where(cells, self.y, np.nan))
