"""Widening the primary estimator's interval for a flaw that is too small to veto it."""

from collections.abc import Iterator
from dataclasses import fields, replace

import pandas as pd

from whymake.estimators.inference.ratios import stretched
from whymake.spec.capabilities import ESTIMATORS
from whymake.spec.findings import Findings
from whymake.spec.level import confidence_level
from whymake.spec.results import Estimate
from whymake.stats.intervals import critical


def corrected(findings: Findings, row: pd.Series, *, modelled: bool) -> Findings:
    """With this row of the estimates, and its ratios, reaching every interval that is called for.

    `modelled` says that the answer rests on a model, which a randomised comparison does not.
    """
    if row["status"] != "ok":
        return findings
    labels = row[["outcome", "contrast", "estimator", "adjustment"]]
    own = wider = Estimate(**{field.name: row[field.name] for field in fields(Estimate)})
    mine = findings.where(**labels)
    asked = [*mine["corrections"][["ci_low", "ci_high", "reason"]].itertuples(False, None)]
    if modelled and ESTIMATORS[row["estimator"]].singly_robust:
        asked[:0] = _misspecification(mine["flexible_estimate"])
    for low, high, reason in asked:
        if low < wider.ci_low or high > wider.ci_high:
            low, high = min(wider.ci_low, low), max(wider.ci_high, high)
            wider = replace(wider, ci_low=low, ci_high=high, interval=f"{wider.interval}, {reason}")
    if wider == own:
        return findings

    def rows(table: pd.DataFrame) -> pd.Series:
        return table[labels.index].eq(labels).all(axis=1)

    tables = {name: findings[name].copy() for name in ("estimates", "ratios") if name in findings}
    cells = rows(tables["estimates"]), ["ci_low", "ci_high", "interval"]
    tables["estimates"].loc[cells] = wider.ci_low, wider.ci_high, wider.interval
    if (ratios := tables.get("ratios")) is not None:
        ratios.update(stretched(ratios[rows(ratios)], own, wider))
    return Findings({**findings.tables, **tables})


def _misspecification(flexible: pd.DataFrame) -> Iterator[tuple[float, float, str]]:
    """A test cannot see a bias of one or two standard errors, which spoils an interval. But a bias
    has one direction, so it is enough to reach the doubly robust estimate's one-sided bounds."""
    one_sided = critical(level=2 * confidence_level() - 1) / critical()
    for centre, *ends in flexible[["estimate", "ci_low", "ci_high"]].head(1).to_numpy():
        low, high = (centre + one_sided * (end - centre) for end in ends)
        yield low, high, "widened toward the doubly robust estimate"
