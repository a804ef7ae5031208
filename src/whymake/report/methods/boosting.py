"""How the trees were tuned, and what they learnt."""

from collections.abc import Iterator

import pandas as pd

from whymake.report.blocks import Block, Details, Grid, Plot, Text, View
from whymake.report.figures.curves import by_arm
from whymake.spec.words import number

_RULE = "The smallest trees whose loss is within a standard error of the lowest are chosen."


def section(view: View) -> Iterator[Block]:
    if "tuning" not in view.findings or view.answer is None:
        return
    tuning, scale = view.findings["tuning"], view.scale
    yield Text(
        "Averaged as they are, the trees' predictions put the effect at "
        f"{scale.amount(tuning['uncorrected'].iloc[0])}. That figure can be biased, so the "
        "estimate above corrects it by the trees' errors on held-out rows."
    )
    if "partial_dependence" in view.findings:
        curves = view.findings["partial_dependence"].melt(
            ["variable", "value", "level"], ["untreated", "treated"], "arm", "mean"
        )
        curves["arm"] = curves["arm"].map({"untreated": "Control", "treated": "Treated"})
        yield Plot(
            by_arm(curves, view.answer, "Predicted"),
            "partial dependence",
            "Partial dependence: the mean prediction as one covariate moves and the others stay "
            "as they are. Each arm's curves take the same correction as the estimate, so over "
            "the rows their gap averages to it. The slopes only describe the model, and are "
            "not effects.",
        )
    table = pd.DataFrame(
        {
            "Leaves per tree": tuning["leaves"],
            f"Held-out {tuning['measure'].iloc[0]}": tuning["loss"].map(lambda x: number(x, 4)),
            "Chosen": tuning["chosen"].map({True: "yes", False: ""}),
        }
    )
    rows = f"They were tuned, and their curves drawn, on {tuning['rows'].iloc[0]:,} rows."
    yield Details("Tuning", [Grid(table, f"{_RULE} {rows}")])
