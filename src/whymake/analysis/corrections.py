"""Final intervals: widened for flaws too small to veto them, and put on the scale asked for."""

from collections.abc import Iterator
from dataclasses import asdict, fields, replace

import pandas as pd

from whymake.analysis.designs.base import Comparison
from whymake.estimators.base import Fit
from whymake.estimators.inference.ratios import divisor_of, on_scale, ratios, stored_means
from whymake.spec.capabilities import ESTIMATORS
from whymake.spec.findings import Findings
from whymake.spec.level import confidence_level
from whymake.spec.results import Estimate
from whymake.spec.tables import TABLES, TAGS
from whymake.stats.intervals import critical

_IN_UNITS = (
    ("differences", ["estimate", "se", "ci_low", "ci_high"], 1),
    ("means", ["untreated", "treated"], 1),
    ("means", ["untreated_variance", "covariance", "treated_variance"], 2),
    ("ratios", ["untreated_mean", "treated_mean"], 1),
)


def corrected(findings: Findings, row: pd.Series, *, modelled: bool) -> Findings:
    """With this row of the estimates, and its ratios, reaching every interval that is called for.

    `modelled` says that the answer rests on a model, which a randomised comparison does not.
    """
    if row["status"] != "ok":
        return findings
    labels = row[list(TAGS)]
    own = wider = _estimate(row)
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
    if "ratios" in mine and (means := stored_means(mine["means"])):
        stale = tables["ratios"][rows(tables["ratios"])]
        fresh = ratios(means, wider, binary=True).set_index("measure")
        stale = stale[stale["measure"].isin(fresh.index)]
        tables["ratios"].loc[stale.index, fresh.columns] = fresh.loc[stale["measure"]].values
    return Findings({**findings.tables, **tables})


def as_lifts(findings: Findings, comparison: Comparison) -> Findings:
    """With this comparison's estimates as lifts. What they were goes to the table `differences`."""
    rows = findings.where(**comparison.labels)["estimates"]
    rows, table = rows[rows["status"] == "ok"], findings["estimates"].copy()
    for index, row in rows.iterrows():
        fit = Fit(_estimate(row), means=stored_means(findings.where(**row[list(TAGS)])["means"]))
        found = asdict(on_scale(fit, comparison.samples[ESTIMATORS[row["estimator"]].strategy][0]))
        for column, value in found.items():
            table.at[index, column] = value
    differences = Findings.of(differences=rows.reindex(columns=list(TABLES["differences"].columns)))
    findings = Findings({**findings.tables, "estimates": table}) + differences
    return _in_own_units(findings, comparison)


def _in_own_units(findings: Findings, comparison: Comparison) -> Findings:
    """A panel's means and differences were those of its working outcome."""
    factor, tables = divisor_of(next(iter(comparison.samples.values()))[0]), dict(findings.tables)
    for name, columns, power in _IN_UNITS if factor != 1 else ():
        if name in findings:
            table = tables[name] = tables[name].copy()
            table.loc[table["outcome"] == comparison.outcome, columns] *= factor**power
    if factor != 1 and "ratios" in findings:
        table = tables["ratios"]
        rows = table["outcome"].eq(comparison.outcome) & table["measure"].str.startswith("number")
        table.loc[rows, ["estimate", "ci_low", "ci_high"]] /= factor
    return Findings(tables)


def _estimate(row: pd.Series) -> Estimate:
    return Estimate(**{field.name: row[field.name] for field in fields(Estimate)})


def _misspecification(flexible: pd.DataFrame) -> Iterator[tuple[float, float, str]]:
    """A test cannot see a bias of one or two standard errors, which spoils an interval. But a bias
    has one direction, so it is enough to reach the doubly robust estimate's one-sided bounds."""
    one_sided = critical(level=2 * confidence_level() - 1) / critical()
    for centre, *ends in flexible[["estimate", "ci_low", "ci_high"]].head(1).to_numpy():
        low, high = (centre + one_sided * (end - centre) for end in ends)
        yield low, high, "widened toward the doubly robust estimate"
