"""Whether the change in the complete rows is the one that was asked about."""

from collections.abc import Iterator

import numpy as np

from whymake.spec.check import CheckResult
from whymake.spec.checks import CHANGE_BLANKS
from whymake.spec.words import number
from whymake.stats.intervals import critical
from whymake.whatif.changes.periods import Periods
from whymake.whatif.misfit import ALPHA

SOME, MOST = 0.1, 0.5
"""Shares of the change, or of the rows."""


def blanks(periods: Periods) -> Iterator[CheckResult]:
    """No result if no row with the target was dropped.

    Dropping rows at random alters the change too, but the intervals allow for that.
    """
    if sum(map(len, periods.known)) <= len(periods.whole):
        return
    of, kept, means, errors = periods.change.of, periods.means(periods.whole.weights), [], []
    for side in periods.known:
        target, complete = side[periods.target], np.isin(side.positions, periods.whole.positions)
        values, every = target.read(target.values, of), side.weights / side.weights.sum()
        means.append(side.mean(values))
        gaps = (every * complete / (every @ complete) - every) * (values - means[-1])
        units = np.arange(len(side)) if side.cluster is None else side.cluster
        errors.append(np.linalg.norm(np.bincount(units, gaps)))
    shifts = np.where(np.isclose(kept, means, rtol=1e-9, atol=0), 0.0, kept - means)
    chance, gap = critical(level=1 - ALPHA) * np.array(errors), abs(np.diff(shifts)[0])
    altered = gap / np.abs(np.diff([kept, means])).max() if gap > np.linalg.norm(chance) else 0.0
    # Complete rows with another mean are another population, even if the change is about the same.
    dropped = 1 - len(periods.whole) / sum(map(len, periods.known))
    share = max(altered, dropped * (np.abs(shifts) > chance).any())
    if share <= SOME:
        yield CHANGE_BLANKS.result("pass", "Dropping rows alters the change little, or by chance.")
        return
    message = (
        f"These figures leave out the rows with a blank cause. In all rows, the mean of `{of}` "
        f"went from {number(means[0], 3)} to {number(means[1], 3)}. Fill in the blanks, as with 0 "
        "or `unknown`, or take those causes out of the graph."
    )
    fails = share > MOST
    yield CHANGE_BLANKS.result("fail" if fails else "warn", message, share, MOST if fails else SOME)
