"""The estimate under other defensible choices."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from whymake.report.blocks import Block, Bullets, Plot, View
from whymake.report.checks.common import finding
from whymake.report.figures.marks import threshold_line
from whymake.report.figures.style import CONTROL, GRID, INK, PRIMARY, TREATED, panels
from whymake.report.scale import Scale

_METHODS = {
    "aipw": ("Doubly robust", PRIMARY),
    "ipw": ("Weighting", TREATED),
    "regression": ("Regression", CONTROL),
}


def specifications(view: View) -> Iterator[Block]:
    if len(curve := view.findings["specifications"]) < 2 or view.answer is None:
        return
    yield from finding(view, "specification_curve")
    yield from finding(view, "linear_model")
    yield from finding(view, "agreement")
    if len(curve) > 2:  # The sentence gives both ends of the range.
        yield _plot(curve.sort_values("estimate", kind="stable"), view.scale, view.answer.threshold)
    sets = curve.groupby("set")["adjusted"].first()
    if len(sets) > 1:
        yield Bullets([f"Set {n} adjusts for {names}." for n, names in sets.items()])


def _plot(curve: pd.DataFrame, scale: Scale, threshold: float) -> Plot:
    caption = (
        "Each column is one analysis with the default models: its 95% interval above, and its "
        "choices below. The dashed line is the threshold."
    )
    choices = {_METHODS[m][0]: curve["method"] == m for m in sorted(set(curve["method"]))}
    if curve["set"].nunique() > 1:
        choices |= {f"Set {n}": curve["set"] == n for n in sorted(set(curve["set"]))}
    if curve["trim"].nunique() > 1:
        choices |= {
            f"Trimmed at {trim:.0%}" if trim else "Not trimmed": curve["trim"] == trim
            for trim in sorted(set(curve["trim"]))
        }
        caption += (
            " Trimming drops rows whose chance of treatment is that close to 0% or 100%, which "
            "changes whom the answer is about."
        )
    heights = [2.0, 0.19 * len(choices)]
    figure, (top, bottom) = panels(
        2, 1, sum(heights) / 2 + 0.15, height_ratios=heights, sharex=True
    )
    at, colours = np.arange(len(curve)), curve["method"].map(lambda m: _METHODS[m][1]).to_numpy()
    low, high = (curve[end] * scale.factor for end in ("ci_low", "ci_high"))
    top.vlines(at, low, high, colours, alpha=0.5)
    top.scatter(at, curve["estimate"] * scale.factor, c=colours, s=18, zorder=3)
    threshold_line(top, threshold * scale.factor)
    top.set(
        ylabel=f"Effect{scale.within}".replace(", ", ",\n"), xticks=[], xlim=(-0.6, len(at) - 0.4)
    )
    for line, chosen in enumerate(choices.values()):
        bottom.axhline(line, color=GRID, linewidth=0.7, zorder=0)
        bottom.scatter(at[chosen], np.full(chosen.sum(), line), c=colours[chosen], s=14, marker="s")
    bottom.set_yticks(range(len(choices)), choices, color=INK)
    bottom.set(ylim=(len(choices) - 0.4, -0.6))
    return Plot(figure, "specifications", caption)
