"""The jump at the cutoff: conventional, and bias-corrected with its robust error."""

from dataclasses import dataclass, replace
from math import inf

import numpy as np

from whymake.data.discontinuity import Running
from whymake.estimators.discontinuity.autocorrelation import correlated_error
from whymake.estimators.discontinuity.bandwidth import Bandwidths, choose, pilot_bandwidth
from whymake.estimators.discontinuity.remainder import allowance, is_coarse
from whymake.estimators.discontinuity.sides import Side, split, squares
from whymake.spec.errors import NotApplicable
from whymake.stats.intervals import critical, effective_dof, effective_size, unit_sums

_LARGE = 30
"""With this many degrees of freedom, the interval is the usual normal one."""


@dataclass(frozen=True)
class Jump:
    value: float
    se: float
    corrected: float
    robust_se: float
    dof: float
    bandwidths: Bandwidths
    rows: tuple[int, int]
    """Within the main bandwidth: on the control side, then on the treated side."""
    lines: np.ndarray
    """Each side's level at the cutoff, and its slope away from it."""
    coarse: bool
    """Too few scores lie near the cutoff for the bias to vanish."""
    allowance: float
    """For the bias that is then left after the correction."""
    loadings: np.ndarray
    """The weight that the corrected estimate puts on each row's outcome."""
    inflation: float
    """How many times as large autocorrelation makes the errors."""

    @property
    def interval(self) -> tuple[float, float]:
        margin = critical(self.dof) * self.robust_se + self.allowance
        return self.corrected - margin, self.corrected + margin

    @property
    def biased(self) -> bool:
        """The conventional estimate cannot stand as the answer."""
        return self.coarse or not self.interval[0] <= self.value <= self.interval[1]

    @property
    def estimate(self) -> float:
        return self.corrected if self.biased else self.value

    @property
    def z(self) -> float:
        """The size of what bias cannot explain, in standard errors."""
        return max(abs(self.corrected) - self.allowance, 0) / max(self.robust_se, 1e-12)


def effect(sample: Running, bandwidths: Bandwidths | None = None) -> Jump:
    """The outcome's jump or, in a fuzzy design, that over the treatment's."""
    sides = split(sample)
    if sample.t is None:
        return _jump(sample, sides, sample.y, bandwidths or choose(sides, sample.y, sample.cluster))
    if bandwidths is None:
        _, pilot = _linearised(sample, sides, pilot_bandwidth(sides))
        bandwidths = choose(sides, pilot, sample.cluster)
    ratio, linear = _linearised(sample, sides, bandwidths.main)
    error = _jump(sample, sides, linear, bandwidths)
    lines = _lines(sides, sample.y, bandwidths.main)
    return replace(error, value=ratio, corrected=ratio + error.corrected, lines=lines)


def _jump(sample: Running, sides: tuple[Side, Side], y: np.ndarray, bandwidths: Bandwidths) -> Jump:
    main, bias = bandwidths.main, bandwidths.bias
    values, loadings, terms, rows, lines = np.zeros(2), [], [], [], []
    for sign, side in zip((-1, 1), sides, strict=True):
        near = side.within(max(main, bias))
        linear, curved, own = near.smoother(main, 1), near.smoother(bias, 2), y[near.rows]
        corrected = linear[0] - (linear[0] @ near.distance**2) * curved[2]
        weights = sign * np.array([linear[0], corrected])
        values += weights @ own
        loadings.append(weights[1])
        terms.append(weights * near.noise(own, linear, curved))
        rows.append(near.rows)
        lines.append(linear @ own)
    cluster = None if sample.cluster is None else sample.cluster[np.concatenate(rows)]
    influence = np.hstack(terms)
    if cluster is None:
        # Satterthwaite's. Neighbours share their noise, so four residuals are worth three.
        correction, dof = 1.0, 0.75 * effective_size(np.concatenate(loadings) ** 2)
        dof = dof if dof < _LARGE else inf
    else:
        units = len(np.unique(cluster))
        if units < 4:
            raise NotApplicable(f"Only {units} clusters have rows near the cutoff.")
        # The fit is drawn to the few clusters that carry it, so their residuals do not show them.
        carrying = effective_size(unit_sums(abs(np.concatenate(loadings)), cluster) ** 2)
        correction = carrying / max(carrying - 1, 1)
        dof = min(units - 1, effective_dof(influence[1], cluster), carrying)
    se, robust_se = (np.sqrt(correction * squares(each, cluster)) for each in influence)
    on_rows, inflation = np.bincount(np.concatenate(rows), np.concatenate(loadings), len(y)), 1.0
    if sample.series and robust_se and (found := correlated_error(sample, y, on_rows, bandwidths)):
        inflation, dof = max(found[0] / robust_se, 1.0), (found[1] if found[0] > robust_se else dof)
    return Jump(
        values[0],
        se * inflation,
        values[1],
        robust_se * inflation,
        float(dof),
        bandwidths,
        (len(sides[0].within(main).rows), len(sides[1].within(main).rows)),
        np.array(lines),
        is_coarse(sides, bias),
        allowance(sides, y, sample.cluster, bias),
        on_rows,
        inflation,
    )


def _lines(sides: tuple[Side, Side], y: np.ndarray, bandwidth: float) -> np.ndarray:
    nears = (side.within(bandwidth) for side in sides)
    return np.array([near.smoother(bandwidth, 1) @ y[near.rows] for near in nears])


def _linearised(
    sample: Running, sides: tuple[Side, Side], bandwidth: float
) -> tuple[float, np.ndarray]:
    """The ratio of the two jumps, and an outcome whose jump is that ratio's error."""
    assert sample.t is not None
    outcome, uptake = ([-1, 1] @ _lines(sides, y, bandwidth)[:, 0] for y in (sample.y, sample.t))
    if abs(uptake) < 1e-9:
        raise NotApplicable("The treatment does not change at the cutoff.")
    return outcome / uptake, (sample.y - outcome / uptake * sample.t) / uptake
