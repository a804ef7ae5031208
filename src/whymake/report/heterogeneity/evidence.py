"""Whether the effect varies at all, which decides how the rest is to be read."""

from collections.abc import Iterator

import pandas as pd

from whymake.report.blocks import Block, Callout, Grid, Text, View
from whymake.report.heterogeneity.doubts import guessed
from whymake.report.scale import p_value
from whymake.report.wording import comparison
from whymake.spec.words import joined

_GAPS = {"rows": "There are no per-row effects.", "subgroups": "There are no subgroup effects."}


def section(view: View) -> Iterator[Block]:
    tests, rows = view.findings["variation"], view.noun.plural
    if view.primary.verdict == "unreliable":
        text = "Effects by subgroup or by row would share the answer's fault, so none is given."
        yield Callout(text, "bad", "Unreliable.")
        return
    if share := guessed(view):
        text = (
            f"{share:.0%} of {rows} were almost sure to get the arm that they got. Their own "
            "effects are the model's guess. Narrow the study with `data.where` or `data.trim` "
            "before acting on this chapter."
        )
        yield Callout(text, "warn", f"Some {rows} have no counterparts.")
    if tests["p"].notna().any():
        yield _finding(tests[tests["varies"]], rows)
        yield _tests(tests)
    for gap in view.findings["heterogeneity_gaps"].itertuples():
        yield Text(f"{_GAPS[str(gap.part)]} {gap.reason}")


def summary(view: View) -> Iterator[Block]:
    """For a whole run of many comparisons."""
    lines = []
    for answer in view.answers:
        tests = view.about(answer).findings["variation"]
        columns = tests["column"][tests["varies"]]
        found = joined(f"by `{name}`" if name else "from row to row" for name in columns)
        if answer.verdict == "unreliable":
            found = "the answer is unreliable"
        absent = "no evidence" if tests["p"].notna().any() else "not tested"
        lines.append({"Comparison": comparison(answer), "The effect varies": found or absent})
    caption = (
        "Each line is tested alone, so about one in twenty may be a fluke. What follows is only "
        "for effects that vary."
    )
    yield Grid.of(lines, caption)


def varies(view: View) -> bool:
    return view.primary.verdict != "unreliable" and bool(view.findings["variation"]["varies"].any())


def _finding(passed: pd.DataFrame, rows: str) -> Callout:
    if passed.empty:
        return Callout(
            "The differences below are no larger than chance would give, so the average effect is "
            f"the best guess for all {rows}. A larger study might still find some.",
            "plain",
            "There is no evidence that the effect varies.",
        )
    columns = [f"`{name}`" for name in passed["column"] if name]
    grounds = [f"It differs by {joined(columns)}."] if columns else []
    if len(columns) < len(passed):
        grounds.append(f"The {rows} that were predicted to gain more did so.")
    return Callout(" ".join(grounds), "firm", "The effect varies.")


def _tests(tests: pd.DataFrame) -> Grid:
    table = pd.DataFrame(
        {
            "Does the effect differ": [
                f"by `{name}`" if name else "as the per-row effects predict"
                for name in tests["column"]
            ],
            "p-value": tests["p"].map(p_value),
            "Adjusted p": tests["p_adjusted"].map(p_value),
            "Evidence": tests["varies"]
            .map({True: "yes", False: "no"})
            .where(tests["p"].notna(), "not tested"),
        }
    )
    if len(table) == 1:
        return Grid(table.drop(columns="Adjusted p"), "A p-value below 0.05 counts as evidence.")
    caption = (
        "Several tests make a fluke likelier, so the p-values are adjusted upward (Holm). An "
        "adjusted one below 0.05 counts as evidence."
    )
    return Grid(table, caption)
