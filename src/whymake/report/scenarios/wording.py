"""Each scenario's result in words, for the report and the terminal. Quick to import."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from math import ceil, isfinite
from typing import TYPE_CHECKING, Any

from whymake.report.changes import wording as moved
from whymake.report.nouns import noun
from whymake.report.scale import Scale, chance, exact
from whymake.report.scenarios.statement import Statement, scale_of, vetoed, warnings
from whymake.report.wording import Tone
from whymake.spec.checks import NOISE_INDEPENDENCE
from whymake.spec.contrasts import scenario_label
from whymake.spec.level import confidence
from whymake.spec.settings.scenarios import Change, Scenario
from whymake.spec.settings.study import Settings
from whymake.spec.words import joined, number

if TYPE_CHECKING:
    import pandas as pd

    from whymake.spec.findings import Findings

MOST_STATED = 6
THIN = 0.2
"""A gain that is within this share of its cost leaves little room for error."""
ASSUMPTION = (
    "The answer takes the graph as right, with no common cause left out, and the change as "
    "leaving every other mechanism alone. The data cannot confirm that."
)


def statements(findings: Findings, settings: Settings) -> Iterator[Statement]:
    """The unreliable ones first. Their numbers are not quoted."""
    found = (
        _statement(name, own, settings)
        for name in settings.scenarios
        if "scenario_outcomes" in (own := of_scenario(findings, name))
    )
    doubts = _model_warnings(findings)
    for each in sorted(found, key=lambda each: not each.veto):
        yield each if each.veto else replace(each, warnings=[*each.warnings, *doubts])


def _statement(name: str, own: Findings, settings: Settings) -> Statement:
    scenario, rows = settings.scenarios[name], counterfactual(own["scenarios"])
    rows = rows[rows["variable"].isin(own["scenario_outcomes"]["variable"])]
    checks = own["checks"][own["checks"]["contrast"] == scenario_label(name)]
    outcomes = joined((f"`{label}`" for label in rows["variable"]), MOST_STATED)
    supposing = condition(scenario).replace("Had", "had", 1)
    refusal = f"This study gives no reliable answer on {outcomes}, {supposing}."
    if veto := vetoed(name, checks, "The scenario", refusal):
        return veto
    results = joined(map(_result, rows.to_dict("records")), MOST_STATED)
    headline = f"{condition(scenario)}, {results}."
    if "scenario_benefits" not in own:
        lead, tone = _direction(rows)
        return Statement(name, lead, tone, headline, warnings=warnings(checks))
    benefit = counterfactual(own["scenario_benefits"]).iloc[0]
    lead, tone = _advice(scenario, benefit)
    worth = _worth(benefit, noun(settings).count(rows["rows"].iloc[0]))
    return Statement(
        name, lead, tone, headline, worth, warnings=[*warnings(checks), *_margin(benefit)]
    )


def sentences(findings: Findings, settings: Settings) -> Iterator[tuple[str, str]]:
    """For each scenario and each change: its result, and what to make of it."""
    found = [*statements(findings, settings), *moved.statements(findings, settings)]
    return (each.sentences for each in found)


def of_scenario(findings: Findings, name: str) -> Findings:
    return findings.where(scenario=name, contrast=scenario_label(name))


def _model_warnings(findings: Findings) -> list[str]:
    checks = findings["checks"]
    doubted = (checks["check"] == NOISE_INDEPENDENCE.name) & (checks["status"] == "warn")
    return list(checks.loc[doubted, "message"])


def counterfactual(table: pd.DataFrame) -> pd.DataFrame:
    return table[table["kind"] == "counterfactual"]


def condition(scenario: Scenario) -> str:
    changes = joined(f"`{name}` been {_change(c)}" for name, c in scenario.changes.items())
    return f"Had {changes}{_where(scenario)}"


def _where(scenario: Scenario) -> str:
    return f" where `{scenario.subset.replace('`', '')}`" if scenario.subset else ""


def _action(name: str, change: Change) -> str:
    size, _, way = (words := _change(change)).rpartition(" ")
    if change.operation == "set":
        return f"set `{name}` to {words}"
    if way in ("lower", "higher"):
        return f"{'lower' if way == 'lower' else 'raise'} `{name}` by {size}"
    return f"multiply `{name}` by {way}"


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


def _direction(rows: pd.DataFrame) -> tuple[str, Tone]:
    """With no values, it is neither good news nor bad."""
    moves = [
        f"{'raise' if row['ci_low'] > 0 else 'lower'} `{row['variable']}`"
        for row in rows.to_dict("records")
        if row["ci_low"] > 0 or row["ci_high"] < 0
    ]
    if not moves:
        return "The change would have no clear effect.", "warn"
    return f"The change would {joined(moves, MOST_STATED)}.", "firm"


def _advice(scenario: Scenario, benefit: pd.Series) -> tuple[str, Tone]:
    action = joined(_action(name, each) for name, each in scenario.changes.items()) + _where(
        scenario
    )
    if benefit["ci_low"] > 0:
        return f"It pays to {action}.", "good"
    if benefit["ci_high"] < 0:
        return f"It does not pay to {action}.", "bad"
    return f"It is too close to call whether to {action}.", "warn"


def _margin(benefit: pd.Series) -> Iterator[str]:
    """The interval takes the graph, the values and the cost as known. A slight error could tell."""
    gain, cost = benefit["gain"], benefit["cost"]
    if min(gain, cost) > 0 and abs(off := cost / gain - 1) < THIN:
        size = f"{ceil(100 * abs(off))}%"
        turn = f"{size} larger, it would pay" if off > 0 else f"{size} smaller, it would not pay"
        yield f"The margin is thin: were the effect or its value {turn}."


def _worth(benefit: pd.Series, rows: str) -> str:
    net, interval = Scale().pair(benefit["net"], benefit["ci_low"], benefit["ci_high"])
    cost, interval = benefit["cost"], f"({confidence()} interval {interval})"
    after = f"after a cost of {number(cost)}" if cost else "with no cost counted"
    said = f"Over the {rows}, the net benefit is {net} {interval}, {after}."
    if benefit["ci_low"] <= 0 <= benefit["ci_high"]:
        return f"{said} The chance that it is positive is {chance(benefit['chance'])}."
    if benefit["gain"] > 0:
        return f"{said} It breaks even at a cost of about {number(float(f'{benefit.gain:.3g}'))}."
    return said
