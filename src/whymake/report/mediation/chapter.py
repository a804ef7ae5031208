"""The chapter on direct and indirect effects."""

from collections.abc import Iterator

import pandas as pd

from whymake.report.blocks import Block, Callout, Grid, Heading, Plot, Text, View, shows
from whymake.report.figures.plots import Line, forest, height, zero_line
from whymake.report.figures.style import INK, MUTED, PRIMARY, canvas
from whymake.report.mediation import wording
from whymake.report.notebook import narrow
from whymake.report.wording import comparison
from whymake.spec.level import confidence

_INTERVAL = ["estimate", "ci_low", "ci_high"]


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
    for own in (narrow(view, answer) for answer in view.answers):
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
    parts = table.set_index("part")[_INTERVAL]
    product = view.findings["mediation_fits"].query("method == 'product'").set_index("part")
    lines = [
        Line("Total", *parts.loc["total"], colour=INK),
        Line("Indirect", *parts.loc["indirect"], colour=PRIMARY, bold=True),
        Line("Direct", *parts.loc["direct"], colour=INK),
        Line("Product of coefficients"),
        *(
            Line(part.capitalize(), *product.loc[part][_INTERVAL], colour=MUTED, hollow=True)
            for part in ("indirect", "direct")
        ),
    ]
    figure, axes = canvas(height(len(lines)))
    forest(axes, lines, view.scale, view.primary.threshold or None)
    zero_line(axes, upright=True)
    axes.set_xlim(min(axes.get_xlim()[0], 0), max(axes.get_xlim()[1], 0))
    caption = (
        f"The two parts add up to the total, and have {confidence()} intervals. The product of "
        "coefficients is the classical method, shown for comparison. It assumes straight lines, "
        "and that the mediator acts alike in both arms."
    )
    return Plot(figure, "mediation", caption)
