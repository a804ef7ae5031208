"""The parts of each answer: made to add up to it, and weighed like it. Fits nothing."""

from collections.abc import Sequence
from math import isfinite, nan, sqrt

import pandas as pd

from whymake.spec.check import CheckResult
from whymake.spec.checks import SPLIT, SPLIT_TOTAL
from whymake.spec.findings import Findings
from whymake.spec.results import Answer, verdict
from whymake.stats.intervals import critical

_INTERVAL = ["estimate", "ci_low", "ci_high"]
_SURE = 0.995
Interval = tuple[float, float, float]


def with_parts(findings: Findings, answers: Sequence[Answer], mediators: Sequence[str]) -> Findings:
    """With the table `mediation`, and only those shares mediated that can be given."""
    parts = []
    for answer in answers:
        labels = {"outcome": answer.outcome, "contrast": answer.contrast}
        if "mediation_basis" in (own := findings.where(**labels)):
            parts.append(_parts(answer, own, ", ".join(mediators)).tag(**labels))
    kept = {name: table for name, table in findings.tables.items() if name != "mediation_shares"}
    return Findings.merge([Findings(kept, validate=False), *parts])


def _parts(answer: Answer, findings: Findings, mediator: str) -> Findings:
    fits = findings["mediation_fits"].query("method == 'robust'").set_index("part")[_INTERVAL]
    own, direct, indirect = fits.reindex(["total", "direct", "indirect"]).itertuples(False, None)
    total = (nan, nan, nan) if answer.estimate is None else (answer.estimate, *answer.ends)
    checks = [_agreement(answer, total, own)] if isfinite(total[0] + own[0]) else []
    made = findings["checks"][findings["checks"]["check"].isin([each.name for each in SPLIT])]
    statuses = {*made["status"], *(each.status for each in checks)}
    sound = answer.verdict != "unreliable" and "fail" not in statuses and bool(checks)
    rows = [("total", *total, answer.verdict)]
    found = {"direct": _rest(total, own, direct, indirect), "indirect": indirect}
    for part, (value, low, high) in found.items():
        rows.append((part, value, low, high, verdict(low, high, answer.threshold, sound=sound)))
    table = pd.DataFrame(rows, columns=["part", *_INTERVAL, "verdict"])
    table.insert(0, "mediator", mediator)
    shares = []
    for low, high in findings["mediation_shares"][_INTERVAL[1:]].to_numpy() if sound else ():
        if isfinite(high - low) and not total[1] <= 0 <= total[2]:
            # It was found as a share of the split's own total, and should hold for both.
            ends = [end * factor for end in (low, high) for factor in (1, own[0] / total[0])]
            shares.append((indirect[0] / total[0], min(ends), max(ends)))
    return Findings.of(*checks).tag(estimator="") + Findings.of(
        mediation=table, mediation_shares=pd.DataFrame(shares, columns=_INTERVAL)
    )


def _rest(total: Interval, own: Interval, direct: Interval, indirect: Interval) -> Interval:
    """The answer less the indirect part. Its interval holds that of the split's `own` direct part,
    and gains whatever the answer's has beyond that of the split's own total."""
    value = total[0] - indirect[0]

    def margin(end: int) -> float:
        part, whole, inner = ((each[end] - each[0]) ** 2 for each in (direct, total, own))
        return sqrt(part + (whole - inner if whole > inner else 0.0))

    return value, min(value - margin(1), direct[1]), max(value + margin(2), direct[2])


def _agreement(answer: Answer, total: Interval, own: Interval) -> CheckResult:
    """Hausman's (1978) test, of a gap that is beyond the margin of the more precise total too."""
    gap = own[0] - total[0]
    margins = (total[2 if gap > 0 else 1] - total[0], own[1 if gap > 0 else 2] - own[0])
    low, high = sorted(map(abs, margins))
    limit = max(low, sqrt(high**2 - low**2) * critical(level=_SURE) / critical())
    if abs(gap) <= limit and answer.estimand not in ("local", "association"):
        message = "The split's own total agrees with the answer."
        return SPLIT_TOTAL.result("pass", message, abs(gap), limit)
    message = (
        "The split's own total, which is doubly robust, is not what the answer gives. If rows that "
        "lack the mediator were dropped, set `data.missing: impute`. Or make `aipw` the `primary`."
    )
    return SPLIT_TOTAL.result("fail", message, abs(gap), min(limit, abs(gap)))
