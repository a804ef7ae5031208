"""The two stacked models, and how much the estimate owes to the split."""

from collections.abc import Iterator

import pandas as pd

from whymake.report.blocks import Block, Details, Grid, Text, View
from whymake.report.methods import dose
from whymake.report.methods.learners import PROPENSITY, contest

_BLEND = "The candidates are blended for the lowest loss on rows that they had not seen."


def section(view: View) -> Iterator[Block]:
    if len(splits := view.findings["splits"]) > 1:
        spread = view.scale.interval(splits["estimate"].min(), splits["estimate"].max())
        yield Text(
            "Each row is predicted by models that were fitted on other rows. Over "
            f"{len(splits)} ways of splitting the rows, the estimate ran from {spread}"
            f"{view.scale.unit}. The interval includes that variation."
        )
    yield from dose.section(view)
    if "models" in view.findings:
        yield Details("The models behind the estimate", _blends(view.findings["models"]))


def _blends(table: pd.DataFrame) -> Iterator[Block]:
    for target, models in table.groupby("target", sort=False):
        if models["model"].tolist() != ["constant"]:
            shares = models["weight"].map("{:.0%}".format)
            caption = [PROPENSITY] * (target == "propensity") + [_BLEND] * (len(models) > 1)
            yield Grid(contest(models).assign(**{"Share of the blend": shares}), " ".join(caption))
