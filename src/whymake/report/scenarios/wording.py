"""Each scenario's result in words, for the report and the terminal. Quick to import."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from math import isfinite
from typing import TYPE_CHECKING, Any

from whymake.report.scale import Scale, chance, exact
from whymake.report.wording import check_names
from whymake.spec.checks import NOISE_INDEPENDENCE
from whymake.spec.contrasts import scenario_label
from whymake.spec.level import confidence
from whymake.spec.outcomes import BINARY, NUMBER
from whymake.spec.settings.scenarios import Change, Scenario
from whymake.spec.settings.study import Settings
from whymake.spec.words import count, joined, number

if TYPE_CHECKING:
    import pandas as pd

    from whymake.spec.findings import Findings

MOST_STATED = 6


@dataclass(frozen=True)
class ScenarioWording:
    name: str
    headline: str
    veto: str
    """Why it is unreliable, if it is."""
    failures: list[str]
    benefit: str
    """Empty unless the outcome has a value."""
    warnings: list[str]


def statements(findings: Findings, settings: Settings) -> Iterator[ScenarioWording]:
    """The unreliable ones first. Their numbers are not quoted."""
    found = (
        _statement(name, scenario, own)
        for name, scenario in settings.scenarios.items()
        if "scenario_outcomes" in (own := of_scenario(findings, name))
    )
    return iter(sorted(found, key=lambda each: not each.veto))


def _statement(name: str, scenario: Scenario, own: Findings) -> ScenarioWording:
    rows, checks = counterfactual(own["scenarios"]), own["checks"]
    rows = rows[rows["variable"].isin(own["scenario_outcomes"]["variable"])]
    checks = checks[checks["contrast"] == scenario_label(name)]
    failed = checks[checks["status"] == "fail"]
    if len(failed):
        outcomes = joined((f"`{label}`" for label in rows["variable"]), MOST_STATED)
        supposing = condition(scenario).replace("Had", "had", 1)
        headline = f"This study gives no reliable answer on {outcomes}, {supposing}."
        veto = (
            f"The scenario failed {count(len(failed), 'check')} that it depends on "
            f"({check_names(failed['check'])}). Do not base a decision on its numbers."
        )
        return ScenarioWording(name, headline, veto, list(failed["message"]), "", [])
    results = joined(map(_result, rows.to_dict("records")), MOST_STATED)
    warned = [
        f"Not checked: {check_names([row.check])}. " * (row.status != "warn") + str(row.message)
        for row in checks[checks["status"] != "pass"].itertuples()
    ]
    return ScenarioWording(
        name, f"{condition(scenario)}, {results}.", "", [], _benefit(own), warned
    )


def sentences(findings: Findings, settings: Settings) -> Iterator[tuple[str, str]]:
    """For each scenario: its result, and what to make of it."""
    doubts = model_warnings(findings)
    for each in statements(findings, settings):
        lines = [each.veto, *(f"- {message}" for message in each.failures)]
        lines += [each.benefit and f"Is it worth it? {each.benefit}"]
        lines += [f"Warning: {message}" for message in (*each.warnings, *doubts)]
        headline = f"`{each.name}`: {'Unreliable. ' * bool(each.veto)}{each.headline}"
        yield headline, "\n".join(filter(None, lines))


def of_scenario(findings: Findings, name: str) -> Findings:
    return findings.where(scenario=name, contrast=scenario_label(name))


def model_warnings(findings: Findings) -> list[str]:
    checks = findings["checks"]
    doubted = (checks["check"] == NOISE_INDEPENDENCE.name) & (checks["status"] == "warn")
    return list(checks.loc[doubted, "message"])


def counterfactual(table: pd.DataFrame) -> pd.DataFrame:
    return table[table["kind"] == "counterfactual"]


def scale_of(kind: str) -> Scale:
    """By a variable's type: shares move in percentage points."""
    return Scale(BINARY if kind in ("yes/no", "categorical") else NUMBER)


def condition(scenario: Scenario) -> str:
    changes = joined(f"`{name}` been {_change(c)}" for name, c in scenario.changes.items())
    return f"Had {changes}" + (
        f" where `{scenario.subset.replace('`', '')}`" if scenario.subset else ""
    )


def _change(change: Change) -> str:
    amount = change.amount
    if isinstance(amount, bool | str):
        return f"`{str(amount).lower() if isinstance(amount, bool) else amount}`"
    if change.operation == "set":
        return exact(amount)
    if change.operation == "add":
        return f"{exact(abs(amount))} {'lower' if amount < 0 else 'higher'}"
    if 0 < amount < 2 and amount != 1:
        return f"{exact(round(100 * abs(amount - 1), 10))}% {'lower' if amount < 1 else 'higher'}"
    return f"multiplied by {exact(amount)}"


def _result(row: dict[Any, Any]) -> str:
    scale = scale_of(row["type"])
    change, interval = scale.pair(row["change"], row["ci_low"], row["ci_high"])
    share = isfinite(row["percent"]) and not scale.points
    percent = f", or {number(row['percent'])}%" if share else ""
    after, before = scale.level(row["predicted"]), scale.level(row["observed"])
    verb = "have been" if scale.points else "have averaged"
    return (
        f"{'the rate of ' * scale.points}`{row['variable']}` would {verb} {after} rather than "
        f"{before}: a change of {change}{scale.unit} ({confidence()} interval {interval}){percent}"
    )


def _benefit(own: Findings) -> str:
    if "scenario_benefits" not in own:
        return ""
    row = counterfactual(own["scenario_benefits"]).iloc[0]
    net, interval = Scale().pair(row["net"], row["ci_low"], row["ci_high"])
    cost = f"After a cost of {number(row['cost'])}, the" if row["cost"] else "With no cost, the"
    ruling = "Yes" if row["ci_low"] > 0 else "No" if row["ci_high"] < 0 else "Too close to call"
    return (
        f"{ruling}. {cost} net benefit over all rows is {net} ({confidence()} interval "
        f"{interval}). The chance that it is positive is {chance(row['chance'])}."
    )
