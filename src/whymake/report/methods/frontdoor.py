"""The first link of a front-door estimate."""

from collections.abc import Iterator

import pandas as pd

from whymake.report.blocks import Block, Grid, View
from whymake.report.scale import Scale


def section(view: View) -> Iterator[Block]:
    if "mediators" not in view.findings:
        return
    rows = view.findings["mediators"]
    effects = list(map(Scale().estimate, rows["estimate"], rows["ci_low"], rows["ci_high"]))
    yield Grid(
        pd.DataFrame({"Mediator": rows["mediator"], "Effect on it (95% interval)": effects}),
        "How the treatment moves each mediator. The graph says that the whole effect on the "
        "outcome passes through these.",
    )
