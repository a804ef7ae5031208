"""What adjusting for every measured variable does, when one of them is a bad control."""

from collections.abc import Iterator

import pandas as pd

from whymake.report.blocks import Block, Bullets, Grid, Text, View
from whymake.report.reading import bad_controls, own_row
from whymake.spec.capabilities import ESTIMATORS


def section(view: View) -> Iterator[Block]:
    estimates = view.findings["estimates"]
    rows = estimates[(estimates["adjustment"] == "everything") & (estimates["status"] == "ok")]
    if rows.empty:
        return
    yield Text(
        "It is tempting to adjust for every variable at hand. Here that would be a mistake, "
        "because the graph has a bad control: a variable that brings bias when it is held fixed."
    )
    bad = bad_controls(view.findings)
    yield Bullets([f"`{row.variable}` is a {row.role}. {row.reason}" for row in bad.itertuples()])
    scale = view.scale

    def shown(row: pd.Series) -> str:
        return scale.estimate(row["estimate"], row["ci_low"], row["ci_high"])

    table = [
        {
            "Method": ESTIMATORS[row["estimator"]].title,
            "Adjusting as the graph says": shown(own_row(view.findings, row["estimator"])),
            "Adjusting for everything": shown(row),
        }
        for _, row in rows.iterrows()
    ]
    yield Grid(
        pd.DataFrame(table),
        f"Estimates and 95% intervals{scale.within}. The right-hand column is wrong on purpose, "
        "and plays no part in the answer.",
    )
