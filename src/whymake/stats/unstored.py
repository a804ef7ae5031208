"""A tall matrix that is never held whole."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

import numpy as np


@dataclass(frozen=True, eq=False)
class _Unstored:
    make: Callable[[Any], np.ndarray]
    shape: tuple[int, int]

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Any) -> np.ndarray:
        return self.make(rows)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.make(slice(None)), dtype)


def unstored(make: Callable[[Any], np.ndarray], rows: int) -> np.ndarray:
    """Stands in for an array wherever only rows are taken from it. `make` gives them each time."""
    return cast(np.ndarray, _Unstored(make, (rows, make(slice(1)).shape[1])))
