"""What adjusting for every measured variable does, when one of them is a bad control."""

from collections.abc import Iterator

import pandas as pd

from whymake.report.blocks import Block, Bullets, Grid, Text, View
from whymake.report.reading import bad_controls, methods, own_row
from whymake.spec.level import confidence


def section(view: View) -> Iterator[Block]:
    estimates = view.findings["estimates"]
    rows = estimates[(estimates["adjustment"] == "everything") & (estimates["status"] == "ok")]
    if rows.empty:
        return
    yield Text("The graph has a bad control: a variable that adds bias when it is adjusted for.")
    bad = bad_controls(view.findings)
    yield Bullets([f"`{row.variable}` is a {row.role}. {row.reason}" for row in bad.itertuples()])
    scale, names = view.scale, rows["estimator"]
    proper = pd.DataFrame(own_row(view.findings, name) for name in names)
    table = {
        "Method": methods(view, rows),
        "Adjusting as the graph says": scale.estimates(proper),
        "Adjusting for everything": scale.estimates(rows),
    }
    yield Grid.of(
        table,
        f"Estimates and {confidence()} intervals{scale.within}. The right-hand column is wrong on "
        "purpose, and plays no part in the answer.",
    )
