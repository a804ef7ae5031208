"""The estimate under other defensible choices."""

from collections.abc import Iterator

import numpy as np

from whymake.report.blocks import Block, Bullets, Plot, View
from whymake.report.checks.common import finding
from whymake.report.figures.style import BAD, CONTROL, GRID, INK, PRIMARY, TREATED, panels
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
    curve, scale = curve.sort_values("estimate", kind="stable"), Scale.of(view.answer)
    choices = {_METHODS[m][0]: curve["method"] == m for m in sorted(set(curve["method"]))}
    if curve["set"].nunique() > 1:
        choices |= {f"Set {n}": curve["set"] == n for n in sorted(set(curve["set"]))}
    if curve["trim"].nunique() > 1:
        choices |= {
            f"Trimmed at {trim:.0%}" if trim else "Not trimmed": curve["trim"] == trim
            for trim in sorted(set(curve["trim"]))
        }
    heights = [2.0, 0.19 * len(choices)]
    figure, (top, bottom) = panels(
        2, 1, sum(heights) / 2 + 0.15, height_ratios=heights, sharex=True
    )
    at, colours = np.arange(len(curve)), curve["method"].map(lambda m: _METHODS[m][1]).to_numpy()
    low, high = (curve[end] * scale.factor for end in ("ci_low", "ci_high"))
    top.vlines(at, low, high, colours, alpha=0.5)
    top.scatter(at, curve["estimate"] * scale.factor, c=colours, s=18, zorder=3)
    top.axhline(view.answer.threshold * scale.factor, color=BAD, linestyle="--", linewidth=1)
    top.set(ylabel="Effect" + (" (points)" if scale.points else ""), xticks=[])
    for line, chosen in enumerate(choices.values()):
        bottom.axhline(line, color=GRID, linewidth=0.7, zorder=0)
        bottom.scatter(at[chosen], np.full(chosen.sum(), line), c=colours[chosen], s=14, marker="s")
    bottom.set_yticks(range(len(choices)), choices, color=INK)
    bottom.set(ylim=(len(choices) - 0.4, -0.6))
    caption = (
        "Each column is one analysis, with its 95% interval above and its choices marked below. "
        "The dashed line is the threshold. Trimming drops rows whose chance of treatment is that "
        "close to 0 or 1, which changes whom the answer is about. All use the default models."
    )
    yield Plot(figure, "specifications", caption)
    sets = curve.groupby("set")["adjusted"].first()
    if len(sets) > 1:
        yield Bullets([f"Set {n} adjusts for {names}." for n, names in sets.items()])
