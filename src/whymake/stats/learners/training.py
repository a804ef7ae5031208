"""The rows that a learner is fitted on."""

from dataclasses import dataclass, field, replace
from threading import Lock
from typing import Any, Self

import numpy as np

from whymake.stats.subsampling import stratified
from whymake.stats.unstored import is_stored

BINNING = {
    "max_bin": 127,
    "bin_construct_sample_cnt": 50_000,
    "feature_pre_filter": False,
    "verbosity": -1,
}


def with_arm(z: np.ndarray, t: np.ndarray | None) -> np.ndarray:
    return z if t is None else np.column_stack([z, t.astype(z.dtype)])


@dataclass(frozen=True, eq=False)
class Bins:
    """Some rows of a table in LightGBM's bins.

    Binning costs more than boosting and depends on no target, so folds share it.
    """

    z: np.ndarray
    t: np.ndarray | None
    rows: np.ndarray
    _tables: dict[bool, Any] = field(default_factory=dict)
    _lock: Any = field(default_factory=Lock)

    @classmethod
    def of(cls, z: np.ndarray, t: np.ndarray | None) -> Self:
        return cls(z, t, np.arange(len(z), dtype=np.int32))

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, rows=self.rows[rows])

    def table(self, *, arm: bool, threads: int) -> Any:
        """All the rows, with or without the arm as a last column. None if no column can split."""
        with self._lock:
            if arm not in self._tables:
                self._tables[arm] = _binned(with_arm(self.z, self.t if arm else None), threads)
        return self._tables[arm]


def _binned(x: np.ndarray, threads: int) -> Any:
    import lightgbm

    if x.shape[1] == 0:
        return None
    params = BINNING | {"num_threads": threads}
    table = lightgbm.Dataset(x, np.zeros(len(x), np.float32), params=params).construct()
    return table if any(table.feature_num_bin(i) > 1 for i in range(x.shape[1])) else None


@dataclass(frozen=True, eq=False)
class Training:
    z: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    binary: bool
    held_out: np.ndarray
    """Marks the rows on which boosting decides when to stop. Clusters are kept whole."""
    bins: Bins
    """The same rows of `z` and `t`, as trees take them."""
    t: np.ndarray | None = None
    """The arm, in a model of the outcome."""
    threads: int = 0
    """For boosting on many rows. 0 stands for OpenMP's current limit."""

    def less(self, offset: np.ndarray) -> Self:
        """With this taken from the target, unless that is yes/no."""
        return self if self.binary or not offset.any() else replace(self, y=self.y - offset)

    def take(self, rows: np.ndarray) -> Self:
        z, t = self.z[rows], None if self.t is None else self.t[rows]
        held = is_stored(self.z)
        return replace(
            self,
            z=z,
            y=self.y[rows],
            weights=self.weights[rows],
            held_out=self.held_out[rows],
            bins=self.bins.take(rows) if held else Bins.of(z, t),
            t=t,
        )

    def thinned(self, most: int) -> tuple[Self, np.ndarray]:
        """A weighted random subset, and its positions. It keeps all of a rare arm or outcome."""
        # `t` may be centred, or a dose.
        cell = (2 * (0 if self.t is None else self.t > 0) + self.binary * self.y).astype(int)
        quota = most / np.count_nonzero(np.bincount(cell))
        drawn, chance = stratified(cell, quota, np.random.default_rng(len(cell)))
        rows = np.flatnonzero(drawn)
        some = self.take(rows)
        weights = some.weights / chance[rows]
        return replace(some, weights=weights / weights.mean()), rows
