"""Treatments that switch on and off, and doses. Matrices are of units by periods."""

import numpy as np
import pandas as pd

from whymake.spec.errors import StudyError
from whymake.spec.words import count

OFTEN, MOST = 0.15, 0.9
"""A dose counts as switching on from this share of zeros, if so many of its other rows have a zero
in their unit and in their period."""
_SHARED = 0.05
"""The most of a treatment's variance that may lie within groups that are said to share it."""


def since(on: np.ndarray) -> np.ndarray:
    """The number of periods since this was last true: 0 while it is, and infinite until it is."""
    time = np.arange(on.shape[1])
    return time - np.maximum.accumulate(np.where(on, time, -np.inf), axis=1)


def until(on: np.ndarray) -> np.ndarray:
    """The number of periods until this is next true."""
    return since(on[:, ::-1])[:, ::-1]


def lagged(values: np.ndarray, periods: int) -> np.ndarray:
    """As they were so many periods earlier, or later if that is negative. NaN beyond the ends."""
    return pd.DataFrame(values).shift(periods, axis=1).to_numpy(float)


def needs_later_rows(status: np.ndarray, stop: np.ndarray) -> bool:
    """Whether the rows from each unit's `stop` on are treated again, or are all that some treated
    row can be compared with. If not, they can be left out, and no carry-over can do harm."""
    later = np.arange(status.shape[1]) >= stop[:, None]
    on, off = status == 1, status == 0
    gained = (on & _comparable(off)) & ~(_comparable(off & ~later) & ~later)
    return bool((on & later).any() or gained.any())


def where_on(doses: np.ndarray) -> np.ndarray | None:
    """Where a dose is not 0, if the rows in which it is can stand as the untreated."""
    off, on = doses == 0, np.nan_to_num(doses) != 0
    one_sign = not ((doses < 0).any() and (doses > 0).any())
    ample = off.sum() >= OFTEN * (off | on).sum() and _comparable(off)[on].mean() >= MOST
    return on if one_sign and ample else None


def _comparable(off: np.ndarray) -> np.ndarray:
    return np.outer(off.any(axis=1), off.any(axis=0))


def in_absent_rows(status: np.ndarray, zeros: np.ndarray, treatment: str) -> np.ndarray:
    """With the treatment of the rows that count as zeros: the unit's, if that never changes, or
    else the one that all the changing units have in that period."""
    own = np.fmax.reduce(status, axis=1, keepdims=True)
    steady = own == np.fmin.reduce(status, axis=1, keepdims=True)
    changing = np.where(steady, np.nan, status)
    high, low = np.fmax.reduce(changing), np.fmin.reduce(changing)
    filled = np.where(zeros, np.where(steady, own, np.where(high == low, high, np.nan)), status)
    if unknown := int(np.isnan(filled[zeros]).sum()):
        raise StudyError(
            f"`design.absent: zero` adds {count(unknown, 'row')} in which `{treatment}` is not "
            "known, since it goes up and down. Add those rows to the table, with their "
            f"`{treatment}` and an outcome of 0."
        )
    return filled


def shared_within(codes: np.ndarray, x: np.ndarray) -> bool:
    """Whether units share these codes, and the treatment with the others of their code."""
    paths = pd.DataFrame(x)
    within = paths.groupby(codes).var().stack().mean()
    return bool(within < _SHARED * paths.var().mean())
