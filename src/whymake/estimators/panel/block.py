"""The complete rectangle of treated units and donors that the synthetic estimators need."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from whymake.data.panel import Panel
from whymake.spec.errors import NotApplicable
from whymake.spec.words import count

SHORTEST = 3
"""The fewest periods before adoption on which units can be matched."""


@dataclass(frozen=True)
class DonorPanel:
    treated: np.ndarray
    donors: np.ndarray
    """A row for each unit, a column for each period."""
    before: int
    """The number of periods before adoption."""

    def pretend(self, group: np.ndarray) -> Self:
        """These donors as the treated units, and the rest as theirs."""
        return replace(self.without(group), treated=self.donors[group])

    def without(self, donors: np.ndarray | int) -> Self:
        return replace(self, donors=np.delete(self.donors, donors, axis=0))

    def without_periods(self, periods: np.ndarray | int) -> Self:
        """Less some of the periods before adoption."""
        treated, donors = (np.delete(y, periods, axis=1) for y in (self.treated, self.donors))
        return type(self)(treated, donors, self.before - np.size(periods))

    def detrended(self, time: np.ndarray) -> Self:
        """Each unit less the slope that it had before adoption, carried on."""
        time = time - time[: self.before].mean()
        early = time[: self.before] / np.sum(time[: self.before] ** 2)
        treated, donors = (
            y - np.outer(y[:, : self.before] @ early, time) for y in (self.treated, self.donors)
        )
        return replace(self, treated=treated, donors=donors)

    def backdated(self, before: int) -> Self:
        """The periods before adoption alone, as if it had come after this many."""
        return type(self)(self.treated[:, : self.before], self.donors[:, : self.before], before)


def rectangle(panel: Panel) -> tuple[Panel, str]:
    """The periods in which all the treated are seen, the donors seen in them, and what it cost."""
    if len(panel.starts) > 1:
        raise NotApplicable(
            f"It needs one adoption date, and there are {len(panel.starts):,}. To use it, keep "
            "one cohort and the untreated units with `data.where`."
        )
    periods = panel.seen[panel.ever].all(axis=0)
    if periods.sum() < 0.75 * panel.seen[panel.ever].any(axis=0).sum():
        raise NotApplicable(
            "It needs the treated units in the same periods, and over a quarter of the periods "
            "lack one of them."
        )
    kept = panel.take(panel.seen[:, periods].all(axis=1), periods)
    if not kept.ever.any() or kept.starts[0] < SHORTEST:
        raise NotApplicable(
            f"It needs the treated in at least {SHORTEST} periods before adoption and 1 after."
        )
    if (~kept.ever).sum() < 2:
        raise NotApplicable(
            "It needs at least 2 untreated units that are seen in every period, and there are "
            f"{(~kept.ever).sum()}."
        )
    units, lost = len(panel.y) - len(kept.y), panel.length - kept.length
    losses = [
        f"{count(units, 'donor')} with gaps" if units else "",
        f"{count(lost, 'period')} in which a treated unit is not seen" if lost else "",
    ]
    return kept, f"It leaves out {' and '.join(filter(None, losses))}." if units or lost else ""
