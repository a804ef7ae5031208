"""The two mean outcomes whose difference is the effect."""

from collections.abc import Iterator

import pandas as pd

from whymake.report.blocks import Block, Grid, View


def section(view: View) -> Iterator[Block]:
    if "standardised_means" not in view.findings:
        return
    means, scale = view.findings["standardised_means"], view.scale
    unit = ", %" if scale.points else ""
    yield Grid(
        pd.DataFrame(
            {
                "If the target rows had all been": means["treated"].map(
                    {False: "controls", True: "treated"}
                ),
                f"Mean outcome{unit}": means["mean"] * scale.factor,
                "Standard error": means["se"] * scale.factor,
            }
        ),
        "The model's predictions, averaged over the same rows. The effect is their difference.",
    )
