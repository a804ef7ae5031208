"""The treated units against their synthetic control, its donors, and the placebos."""

from collections.abc import Iterator
from math import isfinite

import pandas as pd
from matplotlib.axes import Axes

from whymake.report.blocks import Block, Details, Plot, View, shows
from whymake.report.figures.style import CONTROL, INK, MUTED, TREATED, panels
from whymake.report.panel.timeline import legend_above, mark_adoption, noun, timeline
from whymake.report.reading import finding, label, warnings
from whymake.report.scale import Scale
from whymake.report.wording import short
from whymake.spec import checks
from whymake.spec.capabilities import ESTIMATORS
from whymake.spec.findings import Findings
from whymake.spec.level import confidence
from whymake.spec.words import count


@shows("synthetic_path")
def section(view: View, paths: pd.DataFrame) -> Iterator[Block]:
    """The primary method is unfolded, or the first if neither is."""
    primary = view.primary.estimator
    names = sorted(paths["estimator"].unique(), key=primary.__ne__)
    for name in names:
        own = view.findings.where(estimator=name)
        plots = [_paths(view, own, name, label(view, view.primary.outcome))]
        if name == names[0] or view.settings.report.full:
            plots.append(_donors(view, own, name))
        yield Details(ESTIMATORS[name].title, plots, open=name == names[0])
    yield from finding(view, checks.PRE_FIT, checks.PLACEBO_TIME)
    yield from warnings(
        view,
        *(checks.DONOR_RANGE, checks.PLACEBO_SPACE),
        *(checks.LEAVE_ONE_DONOR_OUT, checks.LEAVE_ONE_PERIOD_OUT),
    )


def _paths(view: View, own: Findings, name: str, outcome: str) -> Plot:
    path, scale = own["synthetic_path"], view.scale
    x = path["position"]
    y = path[["gap", "placebo_low", "placebo_high"]] * scale.factor
    y = y.join(path[["actual", "synthetic"]] * view.units.factor)
    figure, (levels, gaps) = panels(2, columns=1, height=2.4, sharex=True)
    levels.plot(x, y["actual"], color=TREATED, label="Treated")
    levels.plot(x, y["synthetic"], color=CONTROL, label="Synthetic control")
    levels.set_ylabel(view.units.levels(short(outcome, 24)))
    caption = (
        "The synthetic control should track the treated up to the dashed line. The later gap "
        "estimates the effect."
    )
    if y["placebo_low"].notna().all():
        band = y["placebo_low"], y["placebo_high"]
        gaps.fill_between(x, *band, color=MUTED, alpha=0.25, linewidth=0, label="Placebos")
        caption += (
            f" The grey band holds {confidence()} of the gaps that the same method finds for "
            f"untreated {noun(view).plural}."
        )
    gaps.plot(x, y["gap"], color=TREATED, label="Treated less synthetic")
    if len(anchors := path[~path["after"] & (path["weight"] > 0.01)]):
        gap = y["gap"][anchors.index]
        size = 60 * anchors["weight"]
        gaps.scatter(anchors["position"], gap, size, INK, zorder=3, label="Counts as “before”")
        caption += (
            " This method lines the two up in the dotted periods, which best predict the later "
            "ones, so other early gaps need not be zero. A larger dot counts for more."
        )
    gaps.axhline(0, color=INK, linewidth=0.7, zorder=0)
    gaps.set_ylabel("Gap, in points" if scale.points else f"Gap{scale.within}")
    timeline(gaps, view)
    for axes in (levels, gaps):
        mark_adoption(axes, x[path["after"]].min())
        legend_above(axes)
    return Plot(figure, f"{name}_paths", caption)


def _donors(view: View, own: Findings, name: str) -> Plot:
    table, scale = own["donor_weights"], view.scale
    labels = [short(r.donor, 28) or count(r.donors, "other") for r in table.itertuples()]
    left_out = own["donors_left_out"]
    height = 0.9 + 0.22 * len(table)
    figure, grid = panels(1 + (not left_out.empty), height=height, sharey=True)
    colours = [CONTROL if donor else MUTED for donor in table["donor"]]
    bars = grid[0].barh(range(len(table)), table["weight"], color=colours)
    grid[0].bar_label(bars, fmt="{:.1%}", padding=3, fontsize=8.5)
    grid[0].set_yticks(range(len(table)), labels)
    grid[0].set(xticks=[], xlim=(0, 1.2 * table["weight"].max()), ylim=(len(table) - 0.4, -0.6))
    grid[0].spines["bottom"].set_visible(False)
    grid[0].set_title("Weight in the synthetic control")
    caption = f"The donors: the untreated {noun(view).plural} that make up the synthetic control."
    if not left_out.empty:
        _left_out(grid[1], left_out, own["estimates"].iloc[0], scale)
        caption += (
            " On the right are the estimate, its interval, and what it becomes as each of the "
            "heaviest donors is left out."
        )
    return Plot(figure, f"{name}_donors", caption)


def _left_out(axes: Axes, table: pd.DataFrame, row: pd.Series, scale: Scale) -> None:
    estimate, low, high = row[["estimate", "ci_low", "ci_high"]].to_numpy(float) * scale.factor
    if isfinite(low):
        axes.axvspan(low, high, color=TREATED, alpha=0.12, linewidth=0)
    axes.axvline(estimate, color=TREATED, linewidth=1)
    axes.plot(table["estimate"] * scale.factor, range(len(table)), "o", color=INK, markersize=4)
    axes.set(title="Estimate without this donor", xlabel=f"Effect{scale.within}")
    axes.locator_params(axis="x", nbins=5)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="y")
