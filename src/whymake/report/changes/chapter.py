"""What moved each mean: a waterfall, and the figures behind it."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.patches import Patch

from whymake.report.blocks import Block, Details, Grid, Plot, Text, View
from whymake.report.changes import wording
from whymake.report.figures.plots import height, zero_line
from whymake.report.figures.style import CONTROL, GRID, INK, MUTED, TREATED, canvas
from whymake.report.nouns import noun
from whymake.report.scale import Scale
from whymake.report.scenarios.opening import opening
from whymake.report.scenarios.statement import scale_of
from whymake.report.wording import short
from whymake.spec.findings import Findings
from whymake.spec.level import confidence

_KINDS = {
    "distribution": ("Distribution", CONTROL),
    "mechanism": ("Mechanism", TREATED),
    "unexplained": ("Unexplained", MUTED),
}
_MOST_BARS = 10


def summary(view: View) -> Iterator[Block]:
    """The opening screen, for the whole run."""
    return opening(view, list(wording.statements(view.findings, view.settings)), wording.ASSUMPTION)


def section(view: View) -> Iterator[Block]:
    """For the whole run."""
    names = list(view.settings.changes) if "changes" in view.findings else []
    for place, name in enumerate(names):
        blocks = _one(name, wording.of_change(view.findings, name), view)
        yield from [Details(f"`{name}`", blocks, open=not place)] if names[1:] else blocks


def _one(name: str, own: Findings, view: View) -> Iterator[Block]:
    total, parts = own["change_totals"].iloc[0], wording.ranked(own["changes"])
    scale, sides = scale_of(total["type"]), wording.sides(view.settings.changes[name])
    sound = "unreliable" not in set(parts["verdict"])
    if sound:
        yield _waterfall(name, parts, total, scale)
    yield _table(parts if sound else parts[["variable"]], own["change_means"], scale, sides)
    rows = noun(view.settings)
    yield Text(
        f"Each mechanism is fitted to `{sides[0]}` ({rows.count(total['rows_before'])}) and to "
        f"`{sides[1]}` ({rows.count(total['rows_after'])}). A variable's contribution is its "
        "Shapley value: how far the mean moves when it is switched from one to the other, averaged "
        "over the orders of switching (Budhathoki and others 2021). Intervals come from "
        f"{view.settings.model.resamples:,} refits, with random weights on {total['resampled']}.",
        "small",
    )


def _table(parts: pd.DataFrame, means: pd.DataFrame, scale: Scale, sides: tuple[str, str]) -> Grid:
    """Without contributions, it has only what was observed."""
    means = means.set_index("variable").loc[parts["variable"]]
    levels = (label.removeprefix(name) for name, label in means["label"].items())
    names = [n + f" (share of {v[3:]})" * bool(v) for n, v in zip(means.index, levels, strict=True)]
    table = {"Variable": names}
    caption = "Each variable's mean or, for a category, the share of the level that moved most."
    for key, side in zip(("before", "after"), sides, strict=True):
        pairs = zip(means["type"], means[key], strict=True)
        table[f"Mean, {side}"] = [scale_of(kind).level(mean) for kind, mean in pairs]
    if "contribution" in parts:
        table["Contribution"] = wording.sizes(parts, scale)
        table["Through its"] = [
            "Distribution" if kind == "distribution" else "Mechanism" for kind in parts["kind"]
        ]
        caption += (
            f" Contributions{scale.within} with {confidence()} intervals: a variable that only "
            "followed its causes contributes nothing, however far it moved."
        )
    return Grid.of(table, caption)


def _waterfall(name: str, parts: pd.DataFrame, total: pd.Series, scale: Scale) -> Plot:
    bars = parts.assign(label=parts["variable"].mask(parts["kind"] == "unexplained", "Unexplained"))
    bars["colour"] = [_KINDS[kind][1] for kind in bars["kind"]]
    if len(bars) > _MOST_BARS:
        rest = bars.iloc[_MOST_BARS - 2 : -1]
        lumped = {"label": f"{len(rest)} others", "contribution": rest["contribution"].sum()}
        others = pd.DataFrame([lumped | {"colour": INK}])
        bars = pd.concat([bars.iloc[: _MOST_BARS - 2], others, bars.iloc[-1:]])
    sizes = scale.factor * np.array([*bars["contribution"], total["difference"]])
    starts = np.array([0, *sizes[:-2].cumsum(), 0])
    ends = [scale.factor * np.array([*bars[end], total[end]]) for end in ("ci_low", "ci_high")]
    figure, axes = canvas(height(len(sizes) + 1))
    places = np.arange(len(sizes))
    axes.use_sticky_edges = False
    axes.barh(places, sizes, 0.6, starts, color=[*bars["colour"], GRID], edgecolor=MUTED, lw=0.4)
    axes.vlines((starts + sizes)[:-1], places[:-1] - 0.3, places[1:] + 0.3, MUTED, linewidth=0.6)
    axes.hlines(places, starts + ends[0], starts + ends[1], INK, linewidth=1.2)
    zero_line(axes, upright=True)
    axes.set_yticks(places, [*map(short, bars["label"]), "Observed change"])
    axes.invert_yaxis()
    axes.set_xlabel(f"Change in {short(total['variable'], 28)}{scale.within}")
    shown = [key for kind, key in _KINDS.items() if kind in set(parts["kind"])]
    keys, labels = [Patch(color=colour) for _, colour in shown], [label for label, _ in shown]
    axes.legend(keys, labels, ncols=3, loc="lower left", bbox_to_anchor=(0, 1))
    caption = (
        "Each bar starts where the one above ends, so they add up to the observed change. Lines "
        f"are {confidence()} intervals."
    )
    return Plot(figure, f"waterfall of {name}", caption)
