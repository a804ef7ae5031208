"""Ctrl+C and `kill` while a run is starting, when neither could be answered in plain words."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

STOPS = (signal.SIGINT, signal.SIGTERM)
_deferred: list[int] = []


@contextmanager
def held() -> Iterator[None]:
    """A program started in this block gets no such signal until it calls `handle` or `defer`."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, STOPS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def defer() -> None:
    """Keep the signals for the next call of `handle`."""
    handle(lambda number, _: _deferred.append(number))


def handle(handler: Callable[..., object] | signal.Handlers) -> None:
    """Give `handler` the signals that have waited, and those to come."""
    for number in STOPS:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, handler)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOPS)
    if _deferred:
        signal.raise_signal(_deferred.pop())
