"""Few treated units may have been drifting by less than a test can find, yet enough to mislead."""

from dataclasses import replace

import numpy as np

from whymake.spec.outcomes import Written
from whymake.spec.results import Estimate
from whymake.stats.intervals import usual_margin

FEWEST = 4
"""The fewest periods before adoption in which a drift is looked for."""
ALONE, SEVERAL = 0.25, 0.55
"""For one treated unit and for several, the share of an interval's half-width from which a bias
counts, and from twice which it counts in full. Lower shares would make sound studies pay more."""


def slope(*paths: np.ndarray) -> float:
    """The one slope that best fits these paths, each at its own level. They are NaN in gaps."""
    seen = [np.flatnonzero(~np.isnan(path)) for path in paths]
    if max(map(len, seen)) < FEWEST:
        return 0.0
    pairs = [(t - t.mean(), path[t]) for t, path in zip(seen, paths, strict=True) if len(t)]
    return float(sum(t @ y for t, y in pairs) / sum(t @ t for t, _ in pairs))


def allowing(result: Estimate, bias: float, treated: int, written: Written) -> Estimate:
    """Stretch one end of the interval, so that it also holds if this bias is real."""
    least = (ALONE if treated == 1 else SEVERAL) * usual_margin(result)
    if not abs(bias) > least:
        return result
    shift = bias * float(np.interp(abs(bias), [least, 2 * least], [0, 1]))
    note = (
        "Had the drift before adoption carried on, the estimate would be "
        f"{written(result.estimate - bias)}, so the interval reaches further on that side."
    )
    return replace(
        result,
        ci_low=result.ci_low - max(shift, 0),
        ci_high=result.ci_high - min(shift, 0),
        note=f"{result.note} {note}".strip(),
    )
