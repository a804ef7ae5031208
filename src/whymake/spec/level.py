"""The confidence level of every interval that is being made or described.

It is in force for a whole step, or a whole section of the report, so no estimator can forget it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

USUAL = 0.95
"""The default. Checks keep to it at any level, so that a narrower interval vetoes no more often."""

_LEVEL = ContextVar("level", default=USUAL)


def confidence_level() -> float:
    return _LEVEL.get()


@contextmanager
def at_level(level: float) -> Iterator[None]:
    token = _LEVEL.set(level)
    try:
        yield
    finally:
        _LEVEL.reset(token)


def confidence(level: float | None = None) -> str:
    """This level, or the one in force, as in "97.5%"."""
    return f"{100 * (level or confidence_level()):.6g}%"


def tails() -> list[float]:
    """The quantiles at which an interval ends."""
    return [(1 - confidence_level()) / 2, (1 + confidence_level()) / 2]
