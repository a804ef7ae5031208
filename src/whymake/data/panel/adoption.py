"""When each unit of a panel starts and stops being treated."""

from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Adoption:
    """One entry for each unit. The number of periods stands for never."""

    start: np.ndarray
    stop: np.ndarray
    """The first period in which it is untreated again."""
    always: np.ndarray
    """It is already treated when first seen."""
    switched: np.ndarray
    """It adopts, and is later untreated again."""
    unsure: np.ndarray
    """It adopted during a gap in its rows."""

    @classmethod
    def of(cls, status: np.ndarray) -> Self:
        """From units by periods of 1, 0, or NaN where there is no row.

        A unit that adopts during a gap joins the last cohort known to have adopted in that gap, so
        that a missing row does not turn a common date into a staggered one.
        """
        length = status.shape[1]
        time = np.arange(length)
        first = np.where(status == 1, time, length).min(axis=1)
        later = time > first[:, None]
        stop = np.where((status == 0) & later, time, length).min(axis=1)
        last = np.where((status == 0) & ~later, time, -1).max(axis=1)
        adopts = (first < length) & (last >= 0)
        unsure = adopts & (first - last > 1)
        known = np.append(-1, np.unique(first[adopts & ~unsure]))
        nearest = known[np.searchsorted(known, first, side="right") - 1]
        start = np.where(unsure & (nearest > last), nearest, first)
        return cls(start, stop, (first < length) & ~adopts, adopts & (stop < length), unsure)
