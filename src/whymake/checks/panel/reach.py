"""Widening the answer's interval to reach another reading of the same table."""

from dataclasses import replace

import pandas as pd

from whymake.spec.findings import Findings
from whymake.spec.results import Estimate
from whymake.stats.intervals import usual_margin

HARMLESS = 0.2
"""A bias of this share of a 95% interval's half-width takes its coverage only to 93%."""


def matters(shift: float, result: Estimate) -> bool:
    return abs(shift) > HARMLESS * usual_margin(result)


def shifted(result: Estimate, shift: float) -> Estimate:
    ends = {key: getattr(result, key) + shift for key in ("estimate", "ci_low", "ci_high")}
    return replace(result, **ends)


def reaching(own: Estimate, reason: str, *others: Estimate) -> Findings:
    """Only an end on the side of another estimate moves."""
    low = min([own.ci_low, *(e.ci_low for e in others if e.estimate < own.estimate)])
    high = max([own.ci_high, *(e.ci_high for e in others if e.estimate > own.estimate)])
    table = pd.DataFrame({"ci_low": [low], "ci_high": [high], "reason": [reason]})
    return Findings.of(corrections=table)
