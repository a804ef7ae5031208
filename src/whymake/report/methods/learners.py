"""The estimators that choose among models: the candidates, and what they learnt."""

from collections.abc import Iterator

import pandas as pd

from whymake.report.blocks import Block, Details, Grid, Heading, Plot, Text, View, shows
from whymake.report.figures.plots import by_arm
from whymake.report.figures.style import BAD, MUTED, PRIMARY, panels
from whymake.report.wording import short
from whymake.spec.level import confidence
from whymake.spec.words import number

_BLEND = "The candidates are blended for the lowest loss on rows that they had not seen."
_RULE = "The smallest trees whose loss is within a standard error of the lowest are chosen."
_PROPENSITY = "The propensity is each row's chance of being treated."

_NAMES = {
    "linear": "Linear",
    "spline": "Splines",
    "boosted": "Boosted trees",
    "spline, then boosted": "Splines, then boosted trees",
    "selected terms": "Hinge terms and products",
    "constant": "Constant",
}


def ipw(view: View) -> Iterator[Block]:
    if len(models := view.findings["models"]) > 1:
        yield Grid(
            _candidates(models).assign(Chosen=models["weight"].map({1.0: "yes", 0.0: ""})),
            f"{_PROPENSITY} The weights come from the simplest model whose loss, on rows that it "
            "had not seen, is within a standard error of the lowest.",
        )


def aipw(view: View) -> Iterator[Block]:
    if len(splits := view.findings["splits"]) > 1:
        spread = view.units.interval(splits["estimate"].min(), splits["estimate"].max())
        what = "difference" if view.scale.relative else "estimate"
        yield Text(
            "Each row is predicted by models that were fitted on other rows. Over "
            f"{len(splits)} ways of splitting the rows, the {what} ran from {spread}"
            f"{view.units.unit}. The interval includes that variation."
        )
    yield from _dose_response(view)
    if "models" in view.findings:
        yield Details("The models behind the estimate", _blends(view.findings["models"]))


def _blends(table: pd.DataFrame) -> Iterator[Block]:
    for target, models in table.groupby("target", sort=False):
        if models["model"].tolist() != ["constant"]:
            shares = models["weight"].map("{:.0%}".format)
            caption = [_PROPENSITY] * (target == "propensity") + [_BLEND] * (len(models) > 1)
            blend = _candidates(models).assign(**{"Share of the blend": shares})
            yield Grid(blend, " ".join(caption))


@shows("dose_response")
def _dose_response(view: View, curve: pd.DataFrame) -> Iterator[Block]:
    question, scale, reach = view.settings.question, view.units, view.findings["dose_reach"]
    assert question
    curve = curve.select_dtypes("number").set_index("dose") * scale.factor
    shown = bool(reach["unreached"].max() >= 0.005)
    sizes = {"height_ratios": [3, 1], "sharex": True} if shown else {}
    figure, axes = panels(1 + shown, 1, 2.3 if shown else 3.4, **sizes)
    top = axes[0]
    for ends, alpha, label in (
        ("band", 0.12, f"{confidence()} band for the whole curve"),
        ("ci", 0.22, f"{confidence()} interval at one dose"),
    ):
        low, high = curve[f"{ends}_low"], curve[f"{ends}_high"]
        top.fill_between(curve.index, low, high, color=PRIMARY, alpha=alpha, lw=0, label=label)
    top.plot(curve["mean"], color=PRIMARY, marker="o" if len(curve) < 15 else "", label="Adjusted")
    top.plot(curve["unadjusted"], color=MUTED, linestyle="--", label="Before adjustment")
    top.set_ylabel(scale.levels(f"Mean {short(view.primary.outcome)}"))
    figure.legend(loc="outside upper center", ncols=4)
    caption = "The mean outcome if every row got the same dose, over the bulk of the doses given."
    if shown:
        axes[1].plot(reach["dose"], 100 * reach["unreached"], color=BAD)
        axes[1].set(ylabel="Out of reach, %", ylim=(0, None))
        caption += (
            " Below it, the share of rows that had almost no chance of each dose. Where that is "
            "high, the curve is the model's guess, and its band is too narrow."
        )
    axes[-1].set_xlabel(short(question.treatment, 60))
    yield Heading("The dose-response curve", 4)
    yield Plot(figure, "dose response", caption)


@shows("tuning")
def boosting(view: View, tuning: pd.DataFrame) -> Iterator[Block]:
    scale = view.units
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
            by_arm(curves, view.primary, "Predicted"),
            "partial dependence",
            "Partial dependence: the mean prediction as one covariate moves and the others stay "
            "as they are. Each arm's curves take the same correction as the estimate, so over "
            "the rows their gap averages to it. The slopes only describe the model, and are "
            "not effects.",
        )
    table = {
        "Leaves per tree": tuning["leaves"],
        f"Held-out {tuning['measure'].iloc[0]}": tuning["loss"].map(lambda x: number(x, 4)),
        "Chosen": tuning["chosen"].map({True: "yes", False: ""}),
    }
    rows = f"They were tuned, and their curves drawn, on {tuning['rows'].iloc[0]:,} rows."
    yield Details("Tuning", [Grid.of(table, f"{_RULE} {rows}")])


def _candidates(models: pd.DataFrame) -> pd.DataFrame:
    """Each candidate for one target, with its held-out loss."""
    target, measure, binary = models.iloc[0][["target", "measure", "binary"]]
    names = _NAMES | ({"linear": "Logistic"} if binary else {})
    return pd.DataFrame(
        {
            f"Model of the {target}": models["model"].map(lambda name: names.get(name, name)),
            f"Held-out {measure}": models["loss"].map(lambda loss: number(loss, 4)),
        }
    )
