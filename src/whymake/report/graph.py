"""The causal graph, and what it says to adjust for."""

from collections.abc import Iterator

import pandas as pd

from whymake.report.blocks import Block, Details, Grid, Text, View, shows
from whymake.report.figures.drawing import draw
from whymake.report.notebook import example
from whymake.spec.errors import listing
from whymake.spec.words import count, joined

_UNFOLDED = 15


@shows("roles")
def section(view: View, roles: pd.DataFrame) -> Iterator[Block]:
    paths, listed = view.findings["paths"], view.settings.graph is None
    yield Text(_summary(view, list(roles.loc[roles["adjusted"], "variable"]), listed))
    caption = "The graph that these settings stand for." if listed else ""
    yield draw(view.findings["nodes"], view.findings["edges"], caption=caption)
    yield from _glossary(view)
    if listed:
        return
    others = roles[~roles["role"].isin(["treatment", "outcome"])]
    if len(others):
        yield _folded(_roles(others), f"The roles of {count(len(others), 'variable')}")
    if len(paths):
        yield _paths(paths)


@shows("roles")
def summary(view: View, roles: pd.DataFrame) -> Iterator[Block]:
    """For a whole run of many comparisons: one drawing at most, and what each is adjusted for."""
    sets: dict[tuple[str, ...], list[str]] = {}
    for outcome, own in roles.groupby("outcome", sort=False):
        sets.setdefault(tuple(own.loc[own["adjusted"], "variable"]), []).append(str(outcome))
    if view.settings.graph is None and len(sets) == 1:
        yield Text(_summary(view, list(next(iter(sets))), listed=True))
        yield from _glossary(view)
        return
    yield from example(section, per="outcome")(view)
    lines = [
        {"Outcome": listing(outcomes), "Adjusted for": listing(adjusted, _UNFOLDED) or "Nothing"}
        for adjusted, outcomes in sets.items()
    ]
    yield Grid.of(lines)


def _glossary(view: View) -> Iterator[Block]:
    """The detail keeps the columns' own names, where the answer used labels."""
    nodes, labels = set(view.findings["nodes"]["node"]), view.settings.report.labels
    pairs = [
        f"`{name}` stands for {label}"
        for name, label in labels.items()
        if name in nodes and name.replace("_", " ") != label.removeprefix("the ")
    ]
    if pairs:
        yield Text(f"Among the table's columns, {joined(pairs)}.", "small")


def _summary(view: View, adjusted: list[str], listed: bool) -> str:
    names = listing(adjusted, most=_UNFOLDED)
    if view.settings.randomised:
        precision = f" Adjusting for {names} only narrows the interval."
        return (
            "The settings declare a randomised experiment, so nothing can confound the effect."
            + (precision if adjusted else "")
        )
    if listed:
        return (
            f"The analysis adjusts for {names}, as listed. It assumes that none of these is "
            "affected by the treatment, and that no confounder is missing."
        )
    found = view.findings["identification"].fillna("").iloc[0]
    if found["open_path"]:
        return _detour(found)
    if not adjusted:
        return "If the graph is right, nothing confounds the effect, so nothing is adjusted for."
    return (
        f"The analysis adjusts for {names}. If the graph is right, that leaves no source of "
        "association between treatment and outcome but the effect itself."
    )


def _detour(found: pd.Series) -> str:
    routes = [
        f"{title} {found[key]}"
        for key, title in (("instruments", "instrumenting with"), ("mediators", "the front door"))
        if found[key]
    ]
    rest = f" The effect can be reached by {', or by '.join(routes)}." if routes else ""
    return f"No adjustment can close the path `{found['open_path']}`.{rest}"


def _roles(roles: pd.DataFrame) -> Grid:
    table = {
        "Variable": roles["variable"],
        "Role": roles["role"].str.capitalize(),
        "Adjusted for": roles["adjusted"].map({True: "Yes", False: "No"}),
        "Why": roles["reason"],
    }
    return Grid.of(table)


def _paths(paths: pd.DataFrame) -> Block:
    blockers = paths["blocked_by"].mask(paths["open"].astype(bool), "Nothing: it stays open")
    caption = (
        "A back-door path starts with an arrow into the treatment. If left open, it mixes an "
        "association that is not causal into the estimate."
    )
    title = count(len(paths), "back-door path")
    if paths["capped"].any():
        title = f"The {len(paths)} shortest back-door paths"
        caption += " Only the shortest are listed; the adjustment set takes account of them all."
    table = pd.DataFrame({"Back-door path": paths["path"], "Closed by": blockers})
    return _folded(Grid(table, caption), title)


def _folded(grid: Grid, summary: str) -> Block:
    return Details(summary, [grid]) if len(grid.frame) > _UNFOLDED else grid
