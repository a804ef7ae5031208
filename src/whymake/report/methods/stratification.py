"""Each stratum's effect, size and propensity."""

from collections.abc import Iterator

import pandas as pd

from whymake.report.blocks import Block, Details, Grid, Plot, Text, View
from whymake.report.figures.marks import whiskers, zero_line
from whymake.report.figures.style import CONTROL, TREATED, panels
from whymake.report.scale import Scale
from whymake.report.wording import short

_LABELLED = 16


def section(view: View) -> Iterator[Block]:
    if "strata" not in view.findings:
        return
    strata, scale = view.findings["strata"], view.scale
    if (total := strata["strata"].iloc[0]) > len(strata):
        yield Text(f"Only {len(strata)} of the {total:,} strata are shown.", "small")
    if len(strata) > 1:
        yield _plot(view, strata, scale)
    effects = [
        scale.estimate(row.effect, row.ci_low, row.ci_high) if row.treated and row.control else
        "discarded"
        for row in strata.itertuples()
    ]  # fmt: skip
    table = pd.DataFrame(
        {
            "Stratum": strata["stratum"],
            "Treated": strata["treated"],
            "Controls": strata["control"],
            "Share treated": strata["propensity"].map("{:.0%}".format),
            "Weight": strata["weight"].map("{:.1%}".format),
            f"Effect{scale.within} (95% interval)": effects,
        }
    )
    grid = Grid(table, "The estimate is the strata's effects, averaged with these weights.")
    yield grid if len(table) <= _LABELLED else Details("Each stratum in figures", [grid])


def _plot(view: View, strata: pd.DataFrame, scale: Scale) -> Plot:
    labelled = len(strata) <= _LABELLED
    height = 1.2 + 0.24 * min(len(strata), _LABELLED)
    figure, (effects, sizes, shares) = panels(3, 3, height, sharey=True, width_ratios=[2, 1, 1])
    y = range(1, len(strata) + 1)
    whiskers(effects, y, strata[["effect", "ci_low", "ci_high"]] * scale.factor, upright=False)
    zero_line(effects, upright=True)
    effects.set(xlabel=f"Effect{scale.within}", ylim=(len(strata) + 0.7, 0.3))
    if labelled:
        effects.set_yticks(y, [short(label, 34) for label in strata["stratum"]])
    else:
        effects.set_ylabel("Stratum, in the order of the table")
    sizes.barh(y, strata["treated"], color=TREATED, label="Treated")
    sizes.barh(y, strata["control"], left=strata["treated"], color=CONTROL, label="Controls")
    sizes.set_xlabel("Rows")
    shares.plot(100 * strata["propensity"], y, "o", color=TREATED, markersize=4, clip_on=False)
    shares.set(xlabel="Share treated, %", xlim=(0, 100))
    figure.legend(loc="outside upper right", ncols=2)
    return Plot(
        figure,
        "strata",
        "Each stratum's effect with its 95% interval, its rows, and the share treated. A stratum "
        "that holds one arm only has no estimate.",
    )
