"""The bandwidths with the least mean squared error, by the three-step plug-in rule."""

from dataclasses import dataclass

import numpy as np

from whymake.estimators.discontinuity.remainder import shift
from whymake.estimators.discontinuity.sides import Side

_TRIANGULAR = 2.576
"""The kernel's constant in the normal reference rule."""
_MASS_SHARE = 0.2
_TAIL = 10
"""Rows beyond this many times a side's median distance say nothing of its shape at the cutoff."""
_MISFIT, _NARROWING = 3, 0.7


@dataclass(frozen=True)
class Bandwidths:
    main: float
    bias: float

    def times(self, factor: float) -> "Bandwidths":
        return Bandwidths(self.main * factor, self.bias * factor)


def pilot_bandwidth(sides: tuple[Side, Side]) -> float:
    x = np.concatenate([-sides[0].distance, sides[1].distance])
    scores, counts = np.unique(x, return_counts=True)
    if counts.max() > len(x) / 2:  # Mostly zeros, say, whose quartiles show no spread.
        x = scores
    quartiles = np.quantile(x, [0.25, 0.75], method="averaged_inverted_cdf")
    spread = min(x.std(ddof=1), np.ptp(quartiles) / 1.349)
    reference = _TRIANGULAR * spread * sum(len(s.distinct) for s in sides) ** -0.2
    return _for_pilot(min(reference, *(side.distance[-1] for side in sides)), sides)


def choose(sides: tuple[Side, Side], y: np.ndarray, cluster: np.ndarray | None) -> Bandwidths:
    """The plug-in bandwidths, narrowed for as long as a parabola clearly does not fit."""
    counts = (2, 3) if _heaped(sides) else (5, 5)
    least = Bandwidths(*(max(side.holding(count) for side in sides) for count in counts))
    if min(len(side.distinct) for side in sides) < 5:
        return least

    def floored(found: Bandwidths) -> Bandwidths:
        return Bandwidths(max(found.main, least.main), max(found.bias, least.bias))

    def misfits(bandwidth: float) -> bool:
        (control, first), (treated, second) = (shift(s, y, cluster, bandwidth, 3) for s in sides)
        return abs(treated - control) > _MISFIT * np.sqrt(first + second) + 1e-9 * y.std()

    chosen = tried = floored(_plug_in(sides, y, cluster))
    while tried != least and misfits(tried.bias):
        tried = floored(tried.times(_NARROWING))
        # A bias that has only just ceased to show is still there, so go one step further.
        chosen = floored(tried.times(_NARROWING))
    return chosen


def _plug_in(sides: tuple[Side, Side], y: np.ndarray, cluster: np.ndarray | None) -> Bandwidths:
    """Each step estimates the derivative that the next one's bias depends on."""
    pilot, widest = pilot_bandwidth(sides), max(side.distance[-1] for side in sides)

    def coefficient(side: Side, bandwidth: float, order: int, power: int) -> tuple[float, ...]:
        """A coefficient, its variance, and its bias per unit of the next higher coefficient."""
        near = side.within(bandwidth)
        smoother = near.smoother(bandwidth, order)
        weights = smoother[power]
        return *near.total(weights, y, cluster, smoother), weights @ near.distance ** (order + 1)

    def optimal(order: int, power: int, wider: list[float], *, regularise: bool) -> float:
        variance = bias = penalty = 0.0
        # On the control side the distance runs backwards, which flips the odd derivatives.
        for sign, side, width in zip((-((-1) ** power), 1), sides, wider, strict=True):
            _, noise, constant = coefficient(side, pilot, order, power)
            reach = max(width, side.holding(order + 2))
            higher, uncertainty, _ = coefficient(side, reach, order + 1, order + 1)
            constant /= pilot ** (order + 1 - power)
            variance += (2 * power + 1) * pilot ** (2 * power + 1) * noise
            bias += sign * constant * higher
            penalty += 3 * constant**2 * uncertainty * regularise
        if variance == 0:  # An outcome with no noise.
            return pilot
        squared = max(2 * (order + 1 - power) * (bias**2 + penalty), 1e-300)
        return float(min((variance / squared) ** (1 / (2 * order + 3)), widest))

    bodies = [min(s.distance[-1] * (1 + 1e-9), _TAIL * np.median(s.distance)) for s in sides]
    third = _for_pilot(optimal(3, 3, bodies, regularise=False), sides)
    bias = optimal(2, 2, [third] * 2, regularise=True)
    return Bandwidths(optimal(1, 0, [bias] * 2, regularise=True), bias)


def _heaped(sides: tuple[Side, Side]) -> bool:
    return any(len(side.distinct) <= (1 - _MASS_SHARE) * len(side.rows) for side in sides)


def _for_pilot(bandwidth: float, sides: tuple[Side, Side]) -> float:
    """Wide enough to reach several distinct scores on each side."""
    least = max(side.distinct[: 10 if _heaped(sides) else 5][-1] for side in sides)
    return float(max(bandwidth, least * (1 + 1e-6)))
