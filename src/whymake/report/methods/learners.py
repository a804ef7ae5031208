"""The estimators that choose among models: the candidates, and what they learnt."""

from collections.abc import Iterator

import pandas as pd

from whymake.report.blocks import Block, Details, Grid, Heading, Plot, Text, View, shows
from whymake.report.figures.plots import by_arm
from whymake.report.figures.style import BAD, MUTED, PRIMARY, panels
from whymake.report.reading import label
from whymake.report.wording import short
from whymake.spec.level import confidence
from whymake.spec.words import joined, number

_RULE = "The smallest trees whose loss is within a standard error of the lowest are chosen."
_TARGETS = {"propensity": "chance of treatment (the propensity score)"}

_NAMES = {
    "linear": "Linear",
    "spline": "Splines",
    "boosted": "Boosted trees",
    "spline, then boosted": "Splines, then boosted trees",
    "selected terms": "Broken lines and interactions",
    "hazards": "Cox hazards",
    "constant": "Constant",
}


def ipw(view: View) -> Iterator[Block]:
    if len(models := view.findings["models"]) > 1:
        yield Grid(
            _candidates(models).assign(Chosen=models["weight"].map({1.0: "yes", 0.0: ""})),
            "The weights come from the simplest model of the chance of treatment whose held-out "
            "loss is within a standard error of the lowest.",
        )


def aipw(view: View) -> Iterator[Block]:
    if len(splits := view.findings["splits"]) > 1:
        spread = view.units.interval(splits["estimate"].min(), splits["estimate"].max())
        what = "difference" if view.scale.relative else "estimate"
        yield Text(
            f"Cross-fitting predicts each {view.noun.singular} from models that were fitted on "
            f"the others. Over {len(splits)} ways of splitting them, the {what} ran from {spread}"
            f"{view.units.unit}, and the interval includes that variation."
        )
    if blends := " ".join(_blends(view.findings["models"])):
        yield Text(f"{blends} The shares are those that predict held-out data best.")
    yield from _dose_response(view)


def _blends(table: pd.DataFrame) -> Iterator[str]:
    for target, models in table.groupby("target", sort=False):
        if len(models) > 1:
            used = models[models["weight"] >= 0.005].sort_values("weight", ascending=False)
            parts = (f"{w:.0%} “{n}”" for n, w in zip(_names(used), used["weight"], strict=True))
            yield f"The model of the {_TARGETS.get(str(target), target)} is {joined(parts)}."


@shows("dose_response")
def _dose_response(view: View, curve: pd.DataFrame) -> Iterator[Block]:
    question, scale, reach = view.settings.question, view.units, view.findings["dose_reach"]
    assert question
    curve = curve.select_dtypes("number").set_index("dose") * scale.factor
    shown = bool(reach["unreached"].max() >= 0.005)
    sizes = {"height_ratios": [3, 1], "sharex": True} if shown else {}
    figure, axes = panels(1 + shown, 1, 2.3 if shown else 3.4, **sizes)
    top = axes[0]
    for ends, alpha, name in (
        ("band", 0.12, f"{confidence()} band for the whole curve"),
        ("ci", 0.22, f"{confidence()} interval at one dose"),
    ):
        low, high = curve[f"{ends}_low"], curve[f"{ends}_high"]
        top.fill_between(curve.index, low, high, color=PRIMARY, alpha=alpha, lw=0, label=name)
    top.plot(curve["mean"], color=PRIMARY, marker="o" if len(curve) < 15 else "", label="Adjusted")
    top.plot(curve["unadjusted"], color=MUTED, linestyle="--", label="Before adjustment")
    top.set_ylabel(scale.levels(f"Mean {short(label(view, view.primary.outcome))}"))
    figure.legend(loc="outside upper center", ncols=4)
    caption = "The mean outcome if all got the same dose, over the bulk of the doses given."
    if shown:
        axes[1].plot(reach["dose"], 100 * reach["unreached"], color=BAD)
        axes[1].set(ylabel="Out of reach, %", ylim=(0, None))
        caption += (
            " Below it, the share that had almost no chance of each dose. Where that is "
            "high, the curve is the model's guess, and its band is too narrow."
        )
    axes[-1].set_xlabel(short(label(view, str(question.treatment)), 60))
    yield Heading("The dose-response curve", 4)
    yield Plot(figure, "dose response", caption)


@shows("tuning")
def boosting(view: View, tuning: pd.DataFrame) -> Iterator[Block]:
    scale = view.units
    yield Text(
        f"Averaged as they are, the trees' predictions give "
        f"{scale.amount(tuning['uncorrected'].iloc[0])}. Trees shrink an effect, so the method's "
        "estimate corrects that by their errors on held-out data."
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
            "as they are. The slopes only describe the model, and are not effects.",
        )
    table = {
        "Leaves per tree": tuning["leaves"],
        f"Held-out {tuning['measure'].iloc[0]}": tuning["loss"].map(lambda x: number(x, 4)),
        "Chosen": tuning["chosen"].map({True: "yes", False: ""}),
    }
    rows = f"They were tuned on {view.noun.count(tuning['rows'].iloc[0])}."
    yield Details("Tuning", [Grid.of(table, f"{_RULE} {rows}")])


def _candidates(models: pd.DataFrame) -> pd.DataFrame:
    """Each candidate for one target, with its held-out loss."""
    target, measure = models.iloc[0][["target", "measure"]]
    return pd.DataFrame(
        {
            f"Model of the {target}": _names(models),
            f"Held-out {measure}": models["loss"].map(lambda loss: number(loss, 4)),
        }
    )


def _names(models: pd.DataFrame) -> pd.Series:
    names = _NAMES | ({"linear": "Logistic"} if models["binary"].iloc[0] else {})
    return models["model"].map(lambda name: names.get(name, name))
