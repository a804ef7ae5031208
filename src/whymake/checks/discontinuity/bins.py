"""The data in bins of the score, none of which straddles the cutoff."""

import numpy as np
import pandas as pd

from whymake.checks.discontinuity.density import bin_edges
from whymake.data.discontinuity import Running
from whymake.estimators.base import Task
from whymake.estimators.discontinuity.bandwidth import pilot_bandwidth
from whymake.estimators.discontinuity.sides import split
from whymake.spec.findings import Findings
from whymake.spec.settings.checks import Checks

_BINS, _LEAST_ROWS = 25, 5
_REACH = 8
"""How far from the cutoff the bins go, in normal reference bandwidths."""


def binned(task: Task[Running], checks: Checks) -> Findings:
    """Each side as a whole, mean outcomes in bins of equal size, and counts in even bins."""
    sample = task.sample
    sides = split(sample)
    # A long tail would squeeze the rows near the cutoff into one bin.
    reach = _REACH * pilot_bandwidth(sides)
    widths = bin_edges(sides, reach / (2 * _BINS), 2 * _BINS)
    means, counts, totals = [], [], []
    for name, sign, whole, even in zip(("control", "treated"), (-1, 1), sides, widths, strict=True):
        low, high = np.sort(sample.score(sign * np.quantile(whole.distance, [0.25, 0.75])))
        mean = np.average(sample.y[whole.rows], weights=whole.w)
        totals.append(
            {"side": name, "rows": len(whole.rows), "low": low, "high": high, "mean": mean}
        )
        side = whole.within(reach)
        bins = int(np.clip(len(side.rows) // _LEAST_ROWS, 1, _BINS))
        edges = np.quantile(side.distance, np.linspace(0, 1, bins + 1)[1:-1])
        _, group = np.unique(np.searchsorted(edges, side.distance), return_inverse=True)
        columns = {
            "score": sample.score(sample.distance),
            "mean": sample.y,
            "uptake": sample.eligible if sample.t is None else sample.t,
        }
        total = np.bincount(group, side.w)
        table = {k: np.bincount(group, side.w * v[side.rows]) / total for k, v in columns.items()}
        means.append(pd.DataFrame({"side": name, **table, "rows": np.bincount(group)}))
        rows = np.trim_zeros(np.diff(np.searchsorted(whole.distance, even)), "b")
        width = even[1] - even[0]
        centres = sample.score(sign * (even[: len(rows)] + width / 2))
        counts.append(pd.DataFrame({"side": name, "score": centres, "width": width, "rows": rows}))
    dots = pd.concat(means).assign(fuzzy=sample.t is not None)
    return Findings.of(
        cutoff_bins=dots, cutoff_density=pd.concat(counts), cutoff_sides=pd.DataFrame(totals)
    )
