"""The test of independence that the search uses, and the columns that it works on."""

from collections.abc import Iterator, Sequence

import numpy as np
from causallearn.utils.cit import CIT_Base, register_ci_test
from scipy.special import chdtrc

from whymake.whatif.basis import ROWS_PER_TERM, Basis, Causes, Form
from whymake.whatif.variables import Observed

DEEPEST = 4
"""The most variables that a test holds fixed."""
DETERMINED = 1e-6
"""The share of its variance that a column keeps, below which the others determine it."""
_CURVE = 4


class Wilks(CIT_Base):
    """Whether two variables are correlated, given splines of others. Categories are indicators.

    `blocks` gives each variable's places in `covariance`: when it is tested, and when held fixed.
    `data` is not read.
    """

    def __init__(
        self,
        data: np.ndarray,
        covariance: np.ndarray,
        blocks: Sequence[tuple[np.ndarray, np.ndarray]],
        rows: float,
        joined: set[frozenset[int]],
    ) -> None:
        self.method = "wilks"
        self.covariance, self.blocks, self.rows, self.joined = covariance, blocks, rows, joined

    def __call__(self, x: int, y: int, condition_set: Sequence[int] = ()) -> float:
        """The p-value. It is 0 for a known arrow, and where the others leave nothing to test."""
        if frozenset((x, y)) in self.joined:
            return 0.0
        first, second = self.blocks[x][0], self.blocks[y][0]
        both = np.concatenate([first, second])
        given = np.array([place for z in condition_set for place in self.blocks[z][1]], int)
        left = self.covariance[np.ix_(both, both)]
        if len(given):
            cross = self.covariance[np.ix_(given, both)]
            left = left - cross.T @ np.linalg.lstsq(self.covariance[np.ix_(given, given)], cross)[0]
        if np.linalg.eigvalsh(left)[0] < DETERMINED:
            return 0.0
        at = len(first)
        apart, together = _log_size(left[:at, :at]) + _log_size(left[at:, at:]), _log_size(left)
        freedom = max(self.rows - len(given) - (len(both) + 3) / 2, 0)
        return float(chdtrc(at * len(second), freedom * max(apart - together, 0)))


register_ci_test("wilks", Wilks)


def standardised(observed: Observed) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each variable standardised, and as a spline if it is a number and there are the rows."""
    curved = len(observed) >= ROWS_PER_TERM * DEEPEST * _CURVE
    for name, variable in observed.variables.items():
        plain = variable.columns(variable.values)
        plain = plain[np.ptp(plain, axis=1) > 0]
        plain = (plain - plain.mean(axis=1)[:, None]) / plain.std(axis=1)[:, None]
        if curved and not variable.levels:
            yield (
                plain,
                Basis(Causes([variable], observed.matrix([name])), Form(_CURVE, 0)).design.T,
            )
        else:
            yield plain, plain[:0]


def _log_size(covariance: np.ndarray) -> float:
    return float(np.linalg.slogdet(covariance)[1])
