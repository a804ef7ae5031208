"""The effects on outcomes that the treatment cannot affect."""

from collections.abc import Iterator

import pandas as pd

from whymake.report.blocks import Block, Grid, View
from whymake.report.checks.common import finding, fixed
from whymake.report.scale import Scale, p_value


def negative_controls(view: View) -> Iterator[Block]:
    yield from finding(view, "negative_control")
    if len(rows := view.findings["negative_controls"]) > 1:
        estimates = rows[["estimate", "ci_low", "ci_high"]].itertuples(index=False)
        table = {
            "Negative control": "`" + rows["control"] + "`",
            "Effect (95% interval)": [Scale().estimate(*each) for each in estimates],
            "In standard deviations": fixed(rows["standardised"]),
            "Adjusted p": rows["p_adjusted"].map(p_value),
        }
        yield Grid(
            pd.DataFrame(table), "Each effect should be zero. The p-values allow for their number."
        )
