"""A tall matrix that is never held whole."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from whymake.stats.products import blocks, crossed, times

TALL = 2_000_000
"""Beyond this many rows, a regression's columns cost more to hold than to make again."""


class _Unstored(NDArrayOperatorsMixin):
    def __init__(self, make: Callable[[Any], np.ndarray], rows: int) -> None:
        self._make, self.shape = make, (rows, make(slice(1)).shape[1])
        self.size = rows * self.shape[1]

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, at: Any) -> np.ndarray:
        return np.asarray(self)[at] if isinstance(at, tuple) else self._make(at)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self._make(slice(None)), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **more: Any) -> Any:
        if ufunc is np.matmul and not more:
            return times(*inputs) if inputs[0] is self else crossed(*inputs[::-1])
        arrays = (np.asarray(each) if each is self else each for each in inputs)
        return getattr(ufunc, method)(*arrays, **more)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(np.asarray(self), name)


def unstored(make: Callable[[Any], np.ndarray], rows: int) -> np.ndarray:
    """Stands in for the array whose rows `make` gives, by a slice or by their positions.

    Taking rows, and products with `@`, hold a block at a time. Any other use makes it whole.
    """
    return cast(np.ndarray, _Unstored(make, rows))


def is_stored(x: np.ndarray) -> bool:
    return not isinstance(x, _Unstored)


def derived(x: np.ndarray, make: Callable[[np.ndarray, Any], np.ndarray]) -> np.ndarray:
    """A matrix made row by row from `x`, which is held only if that is.

    `make` is given some rows of `x`, and which they are.
    """
    if is_stored(x):
        return make(x, slice(None))
    return unstored(lambda rows: make(x[rows], rows), len(x))


def squares(x: np.ndarray, axis: int) -> np.ndarray:
    """The sums of squares along this axis."""
    parts = (x,) if is_stored(x) else (x[rows] for rows in blocks(x))
    sums = [np.einsum("ij,ij->" + "ji"[axis], part, part) for part in parts]
    return np.concatenate(sums) if axis else np.sum(sums, axis=0)
