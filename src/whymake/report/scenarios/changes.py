"""What each scenario would do."""

from collections.abc import Iterator, Mapping

import pandas as pd

from whymake.report.blocks import Block, Callout, Details, Grid, Plot, Text, View
from whymake.report.figures.plots import zero_line
from whymake.report.figures.style import CONTROL, TREATED, panels
from whymake.report.nouns import Noun, noun
from whymake.report.scale import Scale, chance, exact
from whymake.report.scenarios import paths, wording
from whymake.report.scenarios.opening import opening
from whymake.report.scenarios.statement import scale_of
from whymake.report.scenarios.wording import counterfactual
from whymake.report.wording import short
from whymake.spec.findings import Findings
from whymake.spec.level import confidence
from whymake.spec.settings.scenarios import Scenario
from whymake.spec.words import joined, number

_KINDS = {
    "counterfactual": "These {} (counterfactual)",
    "intervention": "New {} (intervention)",
}
_AXES = {"set": "{} set to", "add": "Added to {}", "multiply": "{} multiplied by"}
_MOST_CURVES = 6


def summary(view: View) -> Iterator[Block]:
    """The opening screen, for the whole run."""
    found = list(wording.statements(view.findings, view.settings))
    return opening(view, found, wording.ASSUMPTION)


def section(view: View) -> Iterator[Block]:
    """For the whole run."""
    scenarios = view.settings.scenarios if "scenarios" in view.findings else {}
    for place, (name, scenario) in enumerate(scenarios.items()):
        blocks = _one(name, scenario, view)
        if len(scenarios) == 1:
            yield from blocks
        else:
            yield Details(f"`{name}`", blocks, open=not place)


def _one(name: str, scenario: Scenario, view: View) -> Iterator[Block]:
    own = wording.of_scenario(view.findings, name)
    if "unreliable" in set(own["scenarios"]["verdict"]):
        yield Callout(
            "A check failed, so none of these numbers is an answer.", "bad", "Unreliable."
        )
    rows = noun(view.settings)
    yield Text(_moves(own, rows))
    yield _changes(own["scenarios"], rows)
    if "scenario_benefits" in own:
        yield _benefits(own["scenario_benefits"], view.settings.model.values, rows)
    if "scenario_sweeps" in own:
        yield _sweep(name, scenario, own)
    yield from paths.explain(name, own)


def _moves(own: Findings, rows: Noun) -> str:
    first = own["scenarios"].iloc[0]
    size, changed = round(first["rows"]), round(first["rows_changed"])
    moves = joined(
        f"`{row.variable}` goes from {scale_of(row.type).level(row.observed)} to "
        f"{scale_of(row.type).level(row.predicted)}"
        for row in own["scenario_moves"].itertuples()
    )
    whom = "all" if changed == size else f"{changed:,} of the"
    return f"The change applies to {whom} {rows.count(size)}. On average over them all, {moves}."


def _changes(table: pd.DataFrame, rows: Noun) -> Grid:
    new = table[table["kind"] == "intervention"]
    lines = []
    for row, other in zip(counterfactual(table).itertuples(), new.itertuples(), strict=True):
        scale = scale_of(row.type)
        unit = " pp" * scale.points
        lines.append(
            {
                "Variable": row.variable,
                "Observed": scale.level(row.observed),
                "Predicted": scale.level(row.predicted),
                "Counterfactual change": scale.estimate(row.change, row.ci_low, row.ci_high) + unit,
                "Intervention's interval": scale.interval(other.ci_low, other.ci_high) + unit,
                "Per cent": row.percent,
                "Summed": row.total,
            }
        )
    shares = any(scale_of(kind).points for kind in table["type"])
    points = " Shares change in percentage points (pp)." * shares
    return Grid.of(
        lines,
        f"Means per {rows.singular}, with {confidence()} intervals. The last two columns give the "
        f"change as a share of the observed mean, and summed over all {rows.plural}.{points}",
    )


def _benefits(table: pd.DataFrame, values: Mapping[str, float], rows: Noun) -> Grid:
    lines = [
        {
            "For": _KINDS[row.kind].format(rows.plural),
            "Worth of the changes": number(row.gain),
            "Cost": row.cost,
            "Net benefit": Scale().estimate(row.net, row.ci_low, row.ci_high),
            "Chance that it is positive": chance(row.chance),
        }
        for row in table.itertuples()
    ]
    worths = joined(f"{exact(value)} for each unit of `{name}`" for name, value in values.items())
    caption = (
        f"Totals with {confidence()} intervals, counting {worths}. That and the cost are taken as "
        "known."
    )
    return Grid.of(lines, caption)


def _sweep(name: str, scenario: Scenario, own: Findings) -> Plot:
    swept, change = next((n, c) for n, c in scenario.changes.items() if c.sweep)
    table = counterfactual(own["scenario_sweeps"])
    types = own["scenarios"].groupby("variable")["type"].first()
    curves = list(table.groupby("variable", sort=False))[:_MOST_CURVES]
    figure, grid = panels(len(curves))
    for axes, (variable, curve) in zip(grid, curves, strict=True):
        scale = scale_of(types[variable])
        x, y = curve["value"], scale.factor * curve["change"]
        ends = scale.factor * curve[["ci_low", "ci_high"]].to_numpy().T
        zero_line(axes)
        axes.fill_between(x, *ends, color=CONTROL, alpha=0.2, linewidth=0)
        axes.plot(x, y, "o-", color=CONTROL)
        asked, beyond = x == float(change.amount), curve["beyond"].astype(bool)
        axes.plot(x[asked], y[asked], "o", color=TREATED, markersize=8)
        axes.plot(x[beyond], y[beyond], "o", color="white", markersize=3.5)
        axes.set(title=short(variable), xlabel=_AXES[change.operation].format(short(swept)))
        axes.set_ylabel("Change (percentage points)" if scale.points else "Change in the mean")
    caption = (
        f"The response curve, with its {confidence()} band. The orange point is the scenario "
        "itself."
    )
    if table["beyond"].any():
        caption += " Hollow points leave the range of the data."
    return Plot(figure, f"response curve of {name}", caption)
