"""Whether an instrument, or a cutoff, moves the treatment enough to learn from."""

from whymake.spec.results import Check
from whymake.spec.words import number

WEAK = 10.0
STRONG = 23.1
"""Montiel Olea and Pflueger's (2013) critical value for a bias of at most a tenth."""


def strength_check(f: float, mover: str) -> Check:
    """Judge a first-stage F statistic."""
    if f >= STRONG:
        message = f"The treatment responds strongly to {mover} (F = {number(f)})."
        return Check("weak_instrument", "pass", message, f, WEAK)
    message = (
        f"The treatment responds {'weakly' if f < WEAK else 'only moderately'} to {mover} "
        f"(F = {number(f)}), so any small flaw in the design is magnified and the estimate is "
        "pulled toward the confounded one. Read the interval, not the estimate, or get more rows."
    )
    return Check("weak_instrument", "fail" if f < WEAK else "warn", message, f, WEAK)
