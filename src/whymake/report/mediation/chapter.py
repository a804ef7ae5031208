"""The chapter on direct and indirect effects."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from whymake.report.blocks import Block, Callout, Grid, Heading, Plot, Text, View, shows
from whymake.report.figures.plots import Line, forest, height, zero_line
from whymake.report.figures.style import MUTED, PRIMARY, canvas
from whymake.report.mediation import wording
from whymake.report.wording import comparison
from whymake.spec.level import confidence


@shows("mediation")
def section(view: View, table: pd.DataFrame) -> Iterator[Block]:
    found = view.findings
    headline = wording.headline(found, view.primary, view.settings)
    if wording.unreliable(found):
        yield Callout(" ".join([headline, *wording.messages(found, "fail")]), "bad")
        return
    yield Text(f"{headline} {wording.share(found)}", "lead")
    yield from (Callout(message, "warn") for message in wording.messages(found, "warn"))
    yield _figure(view, table)
    yield Heading("What it rests on")
    yield Text(" ".join(wording.assumption(found)))
    yield Text(" ".join([wording.hidden_cause(found), *wording.messages(found, "pass")[:1]]))


def concerning(view: View) -> bool:
    return any(wording.messages(view.findings, status) for status in ("fail", "warn"))


def summary(view: View) -> Iterator[Block]:
    """A row for each of many comparisons."""
    rows, assumed = [], []
    for own in (view.about(answer) for answer in view.answers):
        if len(table := own.findings["mediation"]):
            texts = own.scale.estimates(table)
            sound = table["verdict"] != "unreliable"
            cells = pd.Series(texts, table.index).where(sound, "Unreliable")
            row = dict(zip(table["part"].str.capitalize(), cells, strict=True))
            rows.append({"": comparison(own.primary) + own.scale.within, **row})
            assumed += wording.assumption(own.findings)
    yield Grid.of(rows, f"With {confidence()} intervals. `report.full: true` shows each in full.")
    yield Text(assumed[0] + " The other outcomes need the same." * (len(set(assumed)) > 1))


def _figure(view: View, table: pd.DataFrame) -> Plot:
    product = view.findings["mediation_fits"].query("method == 'product'")
    lines = [
        _line(table, "total"),
        _line(table, "indirect", colour=PRIMARY, bold=True),
        _line(table, "direct"),
        Line("Product of coefficients"),
        *(_line(product, part, colour=MUTED, hollow=True) for part in ("indirect", "direct")),
    ]
    figure, axes = canvas(height(len(lines)))
    forest(axes, lines, view.scale, view.primary.threshold or None)
    zero_line(axes, upright=True)
    axes.set_xlim(min(axes.get_xlim()[0], 0), max(axes.get_xlim()[1], 0))
    caption = (
        f"Multiply robust estimates, which add up to the total, with {confidence()} intervals. The "
        "classical product of coefficients is for comparison: it assumes straight lines, and that "
        "the mediator acts alike in both arms."
    )
    return Plot(figure, "mediation", caption)


def _line(table: pd.DataFrame, part: str, **look: Any) -> Line:
    row = table[table["part"] == part].iloc[0]
    return Line(part.capitalize(), row["estimate"], row["ci_low"], row["ci_high"], **look)
