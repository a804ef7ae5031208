"""An answer that rests on one model gets an interval that allows for that model's being wrong."""

from dataclasses import fields, replace

import pandas as pd

from whymake.estimators.inference.ratios import stretched
from whymake.spec.capabilities import ESTIMATORS
from whymake.spec.findings import Findings
from whymake.spec.results import LEVEL, Estimate
from whymake.stats.intervals import critical


def allow_for_misspecification(findings: Findings, row: pd.Series) -> Findings:
    """Widen this row of the estimates, and its ratios, if the doubly robust estimate lies off it.

    A test cannot see a bias of one or two standard errors, which is enough to spoil an interval.
    But a bias has one direction, so it is enough to reach that estimate's one-sided bounds.
    """
    labels = row[["outcome", "contrast", "estimator", "adjustment"]]
    flexible = findings.where(**labels)["flexible_estimate"]
    if row["status"] != "ok" or flexible.empty or not ESTIMATORS[row["estimator"]].singly_robust:
        return findings
    robust, one_sided = flexible.iloc[0], critical(level=2 * LEVEL - 1) / critical()
    low, high = (
        robust["estimate"] + one_sided * (robust[end] - robust["estimate"])
        for end in ("ci_low", "ci_high")
    )
    own = Estimate(**{field.name: row[field.name] for field in fields(Estimate)})
    wider = replace(own, ci_low=min(own.ci_low, low), ci_high=max(own.ci_high, high))
    if wider == own:
        return findings

    def mine(table: pd.DataFrame) -> pd.Series:
        return table[labels.index].eq(labels).all(axis=1)

    tables = {name: findings[name].copy() for name in ("estimates", "ratios") if name in findings}
    interval = f"{own.interval}, widened toward the doubly robust estimate"
    cells = mine(tables["estimates"]), ["ci_low", "ci_high", "interval"]
    tables["estimates"].loc[cells] = wider.ci_low, wider.ci_high, interval
    if (ratios := tables.get("ratios")) is not None:
        ratios.update(stretched(ratios[mine(ratios)], own, wider))
    return Findings({**findings.tables, **tables})
