"""The two stacked models, and how much the estimate owes to the split."""

from collections.abc import Iterator

from whymake.report.blocks import Block, Grid, Text, View
from whymake.report.methods import dose
from whymake.report.methods.learners import contest
from whymake.report.scale import Scale

_ROLES = {
    "propensity": "The propensity is each row's chance of being treated.",
    "dose": "The dose is predicted from the covariates.",
    "outcome": "The outcome is predicted under each treatment that is compared.",
}


def section(view: View) -> Iterator[Block]:
    if "models" in view.findings:
        for target, models in view.findings["models"].groupby("target", sort=False):
            if models["model"].tolist() == ["constant"]:
                continue
            shares = models["weight"].map("{:.0%}".format)
            caption = _ROLES.get(str(target), "")
            if len(models) > 1:
                caption += " The candidates are blended to do best on rows that they had not seen."
            yield Grid(contest(models).assign(**{"Share of the blend": shares}), caption)
    if len(splits := view.findings["splits"]) > 1:
        spread = Scale.of(view.answer).interval(splits["estimate"].min(), splits["estimate"].max())
        yield Text(
            "Each row is predicted by models that were fitted on other rows. Over "
            f"{len(splits)} ways of splitting the rows, the estimate ran from {spread}"
            f"{Scale.of(view.answer).unit}. The interval includes that variation."
        )
    yield from dose.section(view)
