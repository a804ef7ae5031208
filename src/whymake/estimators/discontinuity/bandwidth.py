"""The bandwidths with the least mean squared error, by the three-step plug-in rule."""

from dataclasses import dataclass

import numpy as np

from whymake.estimators.discontinuity.sides import Side
from whymake.estimators.inference import unit_sums

_TRIANGULAR = 2.576
"""The kernel's constant in the normal reference rule."""
_MASS_SHARE, _LEAST_DISTINCT = 0.2, 10


@dataclass(frozen=True)
class Bandwidths:
    main: float
    bias: float

    def times(self, factor: float) -> "Bandwidths":
        return Bandwidths(self.main * factor, self.bias * factor)


def pilot_bandwidth(sides: tuple[Side, Side]) -> float:
    x = np.concatenate([-sides[0].distance, sides[1].distance])
    quartiles = np.quantile(x, [0.25, 0.75], method="averaged_inverted_cdf")
    spread = min(x.std(ddof=1), np.ptp(quartiles) / 1.349)
    return _limited(_TRIANGULAR * spread * sum(len(s.distinct) for s in sides) ** -0.2, sides)


def choose(sides: tuple[Side, Side], y: np.ndarray, cluster: np.ndarray | None) -> Bandwidths:
    """Each step estimates the derivative that the next one's bias depends on."""
    pilot = pilot_bandwidth(sides)

    def coefficient(side: Side, bandwidth: float, order: int, power: int) -> tuple[float, ...]:
        """A coefficient, its variance, and its bias per unit of the next higher coefficient."""
        near = side.within(bandwidth)
        smoother, values = near.smoother(bandwidth, order), y[near.rows]
        weights = smoother[power]
        terms = weights * near.noise(values, smoother)[0]
        sums = unit_sums(terms, None if cluster is None else cluster[near.rows])
        return weights @ values, sums @ sums, weights @ near.distance ** (order + 1)

    def optimal(order: int, power: int, wider: list[float], *, regularise: bool) -> float:
        variance = bias = penalty = 0.0
        # On the control side the distance runs backwards, which flips the odd derivatives.
        for sign, side, width in zip((-((-1) ** power), 1), sides, wider, strict=True):
            _, noise, constant = coefficient(side, pilot, order, power)
            higher, uncertainty, _ = coefficient(side, width, order + 1, order + 1)
            constant /= pilot ** (order + 1 - power)
            variance += (2 * power + 1) * pilot ** (2 * power + 1) * noise
            bias += sign * constant * higher
            penalty += 3 * constant**2 * uncertainty * regularise
        if variance == 0:  # An outcome with no noise.
            return pilot
        squared = max(2 * (order + 1 - power) * (bias**2 + penalty), 1e-300)
        return _limited((variance / squared) ** (1 / (2 * order + 3)), sides)

    third = optimal(3, 3, [side.distance[-1] * (1 + 1e-9) for side in sides], regularise=False)
    bias = optimal(2, 2, [third] * 2, regularise=True)
    return Bandwidths(optimal(1, 0, [bias] * 2, regularise=True), bias)


def _limited(bandwidth: float, sides: tuple[Side, Side]) -> float:
    """No wider than the data, and wide enough to reach several distinct scores on each side."""
    heaped = any(len(side.distinct) <= (1 - _MASS_SHARE) * len(side.rows) for side in sides)
    least = max(side.distinct[: _LEAST_DISTINCT if heaped else 5][-1] for side in sides)
    return float(max(min(bandwidth, max(s.distance[-1] for s in sides)), least * (1 + 1e-6)))
