"""How long each row of a sample was followed, and how that ended."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from whymake.data.sample import Sample

EVENT, COMPETING, CENSORED = ENDINGS = (0, 1, 2)
"""In the order in which they are taken to happen at a tied time."""
COMPLETE = 3
"""Followed to the horizon with no event."""


@dataclass(frozen=True, eq=False)
class FollowUp:
    time: np.ndarray
    ending: np.ndarray
    horizon: float

    @classmethod
    def whole(cls, sample: Sample) -> Self:
        """All of it, past the horizon too."""
        assert sample.definition.horizon
        return cls(
            sample.part("time"), sample.part("ending").astype(int), sample.definition.horizon
        )

    @classmethod
    def of(cls, sample: Sample) -> Self:
        """Up to the horizon. An event on it counts, and a row that is last seen on it is whole."""
        rows = cls.whole(sample)
        last = (rows.time == rows.horizon) & (rows.ending == CENSORED)
        ending = np.where((rows.time > rows.horizon) | last, COMPLETE, rows.ending)
        return cls(rows.time.clip(max=rows.horizon), ending, rows.horizon)

    @cached_property
    def order(self) -> np.ndarray:
        """Ranks by time, and then by ending, so that a row is at risk up to its own rank."""
        return 4 * np.unique(self.time, return_inverse=True)[1] + self.ending
