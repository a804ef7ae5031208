"""Whether an instrument, or a cutoff, moves the treatment enough to learn from."""

from whymake.spec.check import CheckResult
from whymake.spec.checks import WEAK_INSTRUMENT
from whymake.spec.words import number

WEAK = 10.0
STRONG = 23.1
"""Montiel Olea and Pflueger's (2013) critical value for a bias of at most a tenth."""


def strength_check(f: float, mover: str) -> CheckResult:
    """Judge a first-stage F statistic."""
    if f >= STRONG:
        message = f"The treatment responds strongly to {mover} (F = {number(f)})."
        return WEAK_INSTRUMENT.result("pass", message, f, WEAK)
    message = (
        f"The treatment responds {'weakly' if f < WEAK else 'only moderately'} to {mover} "
        f"(F = {number(f)}), so any small flaw in the design is magnified and the estimate is "
        "pulled toward the confounded one. Read the interval, not the estimate, or get more rows."
    )
    return WEAK_INSTRUMENT.result("fail" if f < WEAK else "warn", message, f, WEAK)
