"""Signs of life from work that takes more than a few seconds."""

import logging
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
PREFIX = "whymake has been at work for "
_SHORTEST, _LONGEST, _DEPTH = 5.0, 60.0, 3
_UNDER_WAY: ContextVar[dict[object, str] | None] = ContextVar("under way", default=None)
log = logging.getLogger("whymake.progress")
"""Set its level to `WARNING` for silence."""


def pause(elapsed: float) -> float:
    """The seconds until the next sign. They grow, so that hours of work fill no log."""
    return min(max(elapsed / 4, _SHORTEST), _LONGEST)


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


@contextmanager
def doing(what: str) -> Iterator[None]:
    """Name the work in this block, should it be reported."""
    under_way, token = _UNDER_WAY.get(), object()
    under_way = {} if under_way is None else under_way
    under_way[token] = what
    try:
        yield
    finally:
        del under_way[token]


def counted(items: Collection[T], noun: str) -> Iterator[T]:
    """The items, with the work on each named as in "fit 3 of 10"."""
    for place, item in enumerate(items, 1):
        with doing(f"{noun} {place:,} of {len(items):,}" if len(items) > 1 else ""):
            yield item


@contextmanager
def every_so_often(sign: Callable[[float], None]) -> Iterator[None]:
    """Call this with the seconds that the block has taken so far, until it ends."""
    start, over = time.monotonic(), threading.Event()

    def beat() -> None:
        while not over.wait(pause(time.monotonic() - start)):
            sign(time.monotonic() - start)

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        over.set()


@contextmanager
def reported() -> Iterator[None]:
    """Say on standard error what this block is doing, once it has taken a few seconds."""
    if _UNDER_WAY.get() is not None or log.level > logging.INFO:
        yield
        return
    under_way: dict[object, str] = {}

    def sign(seconds: float) -> None:
        names = list(filter(None, under_way.copy().values()))[:_DEPTH]
        line = ": ".join(filter(None, [PREFIX + duration(seconds), ", ".join(names)]))
        with suppress(OSError, ValueError):  # The stream may be full or closed.
            print(line, file=sys.stderr, flush=True)

    token = _UNDER_WAY.set(under_way)
    try:
        with every_so_often(sign):
            yield
    finally:
        _UNDER_WAY.reset(token)
