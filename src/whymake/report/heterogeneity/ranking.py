"""How well the per-row effects rank and match outcomes that their models never saw."""

from collections.abc import Iterator

import pandas as pd
from matplotlib.axes import Axes

from whymake.report.blocks import Block, Details, Grid, Plot, Text, View, shows
from whymake.report.figures.plots import whiskers, zero_line
from whymake.report.figures.style import MUTED, PRIMARY, panels
from whymake.report.heterogeneity.doubts import ranks
from whymake.report.scale import Scale
from whymake.report.wording import opening
from whymake.spec.level import confidence

_LEARNERS = {
    "constant": "One effect for all",
    "s": "S-learner",
    "t": "T-learner",
    "class_transformation": "Class transformation",
    "x": "X-learner",
    "dr": "DR-learner",
    "stack": "The stack",
}


@shows("uplift")
def section(view: View, uplift: pd.DataFrame) -> Iterator[Block]:
    if view.primary.verdict == "unreliable":
        return
    summary, scale, rows = uplift.iloc[0], view.units, view.noun.plural
    yield Text(
        f"Each {view.noun.singular}'s effect is predicted by models that never saw it, and saved "
        f"in `effects.parquet`. It is the average effect among {rows} like it."
    )
    if not ranks(view):
        yield Text(
            f"The predicted effects did not rank {rows} better than chance, so do not choose by "
            "them."
        )
    yield _plot(view, summary["average"] * scale.factor, scale)
    score = scale.estimates(uplift, "qini", "qini")[0]
    yield Text(
        f"The Qini score is {score}{scale.unit}. It is the area between the Qini curve and the "
        "dashed line. Above 0, the ranking beats chance. Compare it only within one study."
    )
    yield Details("The models of per-row effects", [_learners(view, scale)])


def _plot(view: View, average: float, scale: Scale) -> Plot:
    curve, groups = view.findings["uplift_curve"], view.findings["uplift_calibration"]
    figure, (uplift, qini, calibration) = panels(3, 3, 3.0)
    unit = ", points" if scale.points else ""
    _band(uplift, curve, "uplift", scale)
    uplift.axhline(average, color=MUTED, linestyle="--", linewidth=1)
    uplift.set(title="Uplift curve", ylabel=f"Effect among them{unit}")
    origin = pd.DataFrame(0.0, [0], ["share", "gain", "gain_low", "gain_high"])
    _band(qini, pd.concat([origin, curve]), "gain", scale)
    qini.plot([0, 100], [0, average], color=MUTED, linestyle="--", linewidth=1)
    qini.set(title="Qini curve", ylabel=f"Gain per {view.noun.singular}{unit}")
    predicted = groups["predicted"] * scale.factor
    whiskers(calibration, predicted, groups.filter(like="observed") * scale.factor)
    ends = [predicted.min(), predicted.max()]
    calibration.plot(ends, ends, color=MUTED, linestyle="--", linewidth=1)
    calibration.locator_params(axis="x", nbins=3)
    calibration.set(
        title="Calibration", xlabel=f"Predicted effect{unit}", ylabel=f"Measured effect{unit}"
    )
    return Plot(
        figure,
        "uplift",
        f"{opening(view.noun.plural)} are taken in order of predicted effect, highest first. A "
        "useful order keeps both curves above the dashed line of a random one. For "
        "calibration, they are in "
        f"{len(groups)} equal groups, whose effects lie on the dashed line if the predictions are "
        f"the right size. Bands and bars are {confidence()} intervals at each point.",
    )


def _band(axes: Axes, curve: pd.DataFrame, name: str, scale: Scale) -> None:
    share = 100 * curve["share"]
    middle, low, high = (curve[name + end] * scale.factor for end in ("", "_low", "_high"))
    axes.fill_between(share, low, high, color=PRIMARY, alpha=0.15, linewidth=0)
    axes.plot(share, middle, color=PRIMARY)
    zero_line(axes)
    axes.set(xlabel="Rows treated, %", xlim=(0, 100))


def _learners(view: View, scale: Scale) -> Grid:
    learners = view.findings["effect_learners"]
    return Grid.of(
        {
            "Model": learners["learner"].map(_LEARNERS),
            "Share of the stack": learners["weight"].map("{:.0%}".format),
            "Held-out improvement": learners["improvement"] * scale.factor**2,
            f"Spread of its effects{scale.within}": learners["spread"] * scale.factor,
        },
        "The stack is a blend of the models. An improvement is how much smaller a model's squared "
        "error is than that of one effect for all. The spread is a standard deviation.",
    )
