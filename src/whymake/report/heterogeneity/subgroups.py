"""The effect within each subgroup."""

from collections.abc import Iterator

import pandas as pd

from whymake.report.blocks import Block, Details, Grid, Plot, View, shows
from whymake.report.figures.plots import Line, forest, height, zero_line
from whymake.report.figures.style import INK, MUTED, canvas
from whymake.report.wording import whose
from whymake.spec.level import confidence


@shows("subgroups")
def section(view: View, table: pd.DataFrame) -> Iterator[Block]:
    if view.primary.verdict == "unreliable":
        return
    scale = view.scale
    differs = view.findings["variation"].set_index("column")["varies"]
    lines = []
    for column, levels in table.dropna(subset="estimate").groupby("column", sort=False):
        colour = INK if differs[column] else MUTED
        lines.append(Line(str(column)))
        lines += [
            Line(row.level, row.estimate, row.ci_low, row.ci_high, colour, hollow=colour == MUTED)
            for row in levels.itertuples()
        ]
    if lines:
        figure, axes = canvas(height(len(lines)))
        forest(axes, lines, scale, None)
        zero_line(axes, upright=True)
        who = whose(table["estimand"].iloc[0], view.settings)
        what = "effect" if view.settings.design else "doubly robust effect"
        caption = f"The {what} {who} in each subgroup, with its {confidence()} interval."
        if view.settings.design:
            caption += " Each subgroup is fitted alone, and is not checked."
        if any(line.hollow for line in lines):
            caption += " Hollow points differ from each other no more than chance would explain."
        yield Plot(figure, "subgroups", caption)
    both = (pd.Series(scale.estimates(table), table.index) + ". " + table["note"]).str.removesuffix(
        ". "
    )
    effects = both.where(table["estimate"].notna(), table["note"])
    figures = {
        "Column": table["column"],
        "Subgroup": table["level"],
        "Treated": table["treated"],
        "Controls": table["control"],
        f"Effect{scale.within} ({confidence()} interval)": effects,
    }
    yield Details("The subgroups in figures", [Grid.of(figures)], open=table["note"].any())
