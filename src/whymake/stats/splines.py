"""Regression splines: where their knots go, and their linear and natural cubic terms."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import CubicSpline

_SIZES = (2, 3, 4, 5, 6, 8, 11, 15, 20)
_TUNING_ROWS = 200_000
HEAP = 0.05
"""The share of rows from which the least or greatest dose gets a height of its own. Going from
no dose to any is often a jump, which a smooth curve would round off."""


def quantile_knots(x: np.ndarray, count: int, tail: float | None = None) -> np.ndarray:
    """Distinct observed values at evenly spaced quantiles.

    `tail` is the share of rows beyond each outer knot. By default, it is that between two knots.
    """
    inner = np.linspace(0, 1, count + 2)[1:-1]
    levels = inner if tail is None else np.linspace(tail, 1 - tail, count)
    return np.unique(np.quantile(x, levels, method="nearest"))


def hinge_terms(x: np.ndarray, knots: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """A row for each knot. With a line they span a linear spline, and favour neither side."""
    terms = np.subtract(x, knots[:, None], out=out)
    np.abs(terms, out=terms)
    terms /= 2
    return terms


def natural_cubic_terms(x: np.ndarray, knots: np.ndarray) -> list[np.ndarray]:
    """Two fewer than the knots. With a line they span a spline that is straight beyond them."""

    def cubed_excess(knot: float) -> np.ndarray:
        cube = np.maximum(excess := x - knot, 0)
        cube *= excess
        cube *= excess
        return cube

    beyond = cubed_excess(knots[-1])
    *terms, last = ((cubed_excess(knot) - beyond) / (knots[-1] - knot) for knot in knots[:-1])
    return [term - last for term in terms]


@dataclass(frozen=True, eq=False)
class Spline:
    """A natural cubic spline in a dose, whose coefficients are its heights at the knots."""

    knots: np.ndarray
    smooth: slice
    """The knots that the curve runs through. Straight lines join them to a heap at either end."""

    @classmethod
    def of(cls, dose: np.ndarray, count: int) -> Self:
        """With at most `count` knots besides the heaps. Every dose is one, if there are so few."""
        distinct, rows = np.unique(dose, return_counts=True)
        low, high = (int(len(distinct) > 3 and n >= HEAP * len(dose)) for n in rows[[0, -1]])
        inner = distinct[low : len(distinct) - high]
        if len(inner) > count:
            # Halfway between even steps and even shares, so that a long tail gets its knots.
            position = ((inner - inner[0]) / np.ptp(inner) + np.linspace(0, 1, len(inner))) / 2
            inner = inner[np.unique(np.searchsorted(position, np.linspace(0, 1, count)))]
        return cls(np.union1d(inner, distinct[[0, -1]]), slice(low, low + len(inner)))

    @classmethod
    def undersmoothed(cls, dose: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Self:
        """Two sizes more knots than predict best, so that bias is small beside the error."""
        thin = slice(None, None, -(-len(dose) // _TUNING_ROWS))
        a, root = dose[thin], np.sqrt(weights[thin])
        target = y[thin] * root

        def left_out_loss(count: int) -> float:
            q, _ = np.linalg.qr(cls.of(a, count)(a) * root[:, None])
            leverage = np.einsum("ij,ij->i", q, q).clip(max=1 - 1e-9)
            return float(np.mean(((target - q @ (q.T @ target)) / (1 - leverage)) ** 2))

        sizes = [count for count in _SIZES if count <= max(len(a) / 15, 3)]
        best = int(np.argmin([left_out_loss(count) for count in sizes])) if np.ptp(a) else 0
        return cls.of(dose, sizes[min(best + 2, len(sizes) - 1)])

    def __call__(self, doses: ArrayLike) -> np.ndarray:
        """A column for each knot. The columns add up to 1."""
        dose, units, inner = np.asarray(doses), np.eye(len(self.knots)), self.knots[self.smooth]
        columns = CubicSpline(inner, units[self.smooth], bc_type="natural")(dose)
        low, high = dose < inner[0], dose > inner[-1]
        ends = (low & (inner[0] > self.knots[0])) | (high & (inner[-1] < self.knots[-1]))
        columns[ends] = np.column_stack([np.interp(dose[ends], self.knots, u) for u in units])
        return columns
