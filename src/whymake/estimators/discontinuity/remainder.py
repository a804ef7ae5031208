"""The bias that is left once a parabola has corrected the line on each side."""

import numpy as np

from whymake.estimators.discontinuity.sides import Side

_FEW_NEAR, _FEW = 5, 10
"""A side is coarse with fewer distinct scores than these: within the bandwidth, or in all."""
_GROWTH = 2
"""The outcome may curve this much more on the way to the cutoff than where it was seen."""
_DISCOUNTS = {3: 1, 4: 4}
"""The orders that are tried, and how many variances of each one's shift are put down to chance."""


def is_coarse(sides: tuple[Side, Side], bandwidth: float) -> bool:
    scores = [side.distinct for side in sides]
    return any(np.searchsorted(each, bandwidth) < _FEW_NEAR or len(each) < _FEW for each in scores)


def shift(
    side: Side, y: np.ndarray, cluster: np.ndarray | None, bandwidth: float, order: int
) -> tuple[float, float]:
    """How far a curve of this order moves a parabola's level at the cutoff, and its variance."""
    reach = max(bandwidth, side.holding(order + 1))
    near = side.within(reach)
    other = near.smoother(reach, order)
    return near.total(other[0] - near.smoother(bandwidth, 2)[0], y, cluster, other)


def allowance(
    sides: tuple[Side, Side], y: np.ndarray, cluster: np.ndarray | None, bandwidth: float
) -> float:
    """How much bias the interval must allow for. A fine score's vanishes with the bandwidth."""
    if not is_coarse(sides, bandwidth):
        return 0.0

    def largest(side: Side) -> float:
        # Three scores show no higher term, so the square's own stands in for it.
        orders = [order for order in _DISCOUNTS if order < len(side.distinct)] or [1]
        return max(
            _beyond_chance(*shift(side, y, cluster, bandwidth, k), _DISCOUNTS.get(k, 1))
            for k in orders
        )

    across = _beyond_chance(*_across(sides, y, cluster, bandwidth), 1)
    return _GROWTH * max(sum(map(largest, sides)), across)


def _across(
    sides: tuple[Side, Side], y: np.ndarray, cluster: np.ndarray | None, bandwidth: float
) -> tuple[float, float]:
    """The bias from the cubic term that turns one side's curvature into the other's."""
    parts = []
    for side in sides:
        near = side.within(bandwidth)
        parabola = near.smoother(bandwidth, 2)
        on_level, _, on_square = parabola @ near.distance**3
        parts.append((*near.total(parabola[2], y, cluster, parabola), on_level, on_square))
    _, variance, on_level, on_square = np.sum(parts, axis=0)
    return on_level / on_square * (parts[1][0] - parts[0][0]), (
        on_level / on_square
    ) ** 2 * variance


def _beyond_chance(size: float, variance: float, discount: float) -> float:
    return float(np.sqrt(max(size**2 - discount * variance, 0)))
