"""The figures and tables of a regression discontinuity."""

from collections.abc import Iterator

import pandas as pd
from matplotlib.axes import Axes

from whymake.report.blocks import Block, Grid, Plot, Text, View, shows
from whymake.report.figures.plots import whiskers
from whymake.report.figures.style import (
    CONTROL,
    DASHES,
    INK,
    MUTED,
    PRIMARY,
    TREATED,
    canvas,
    panels,
)
from whymake.report.reading import finding
from whymake.report.scale import Scale, exact, p_value
from whymake.report.wording import short
from whymake.spec import checks
from whymake.spec.level import confidence
from whymake.spec.settings.discontinuity import DiscontinuityDesign
from whymake.spec.words import number

_INTERVAL = ["estimate", "ci_low", "ci_high"]
_SIDES = {"control": ("Untreated side", CONTROL), "treated": ("Treated side", TREATED)}


@shows("cutoff_bins")
def jump(view: View, bins: pd.DataFrame) -> Iterator[Block]:
    design, scale = _design(view), view.scale
    cutoff = design.cutoff if isinstance(design.cutoff, str) else exact(design.cutoff)
    yield Text(
        f"Rows whose `{design.running}` is {'at or ' * (design.ties == 'treated')}"
        f"{design.treated_side} {cutoff} are on the treated side."
    )
    fuzzy = bool(bins["fuzzy"].any())
    figure, grid = panels(1 + fuzzy, height=3.4)
    for side, (label, colour) in _SIDES.items():
        own = bins[bins["side"] == side]
        grid[0].plot(own["score"], own["mean"] * scale.factor, "o", color=colour, ms=4, label=label)
        if fuzzy:
            grid[1].plot(own["score"], own["uptake"] * 100, "o", color=colour, ms=4)
            grid[1].set_ylabel("Treated, %")
        if "cutoff_lines" in view.findings:
            line = view.findings.where(side=side)["cutoff_lines"]
            grid[0].plot(line["score"], line["fitted"] * scale.factor, color=INK)
    for axes in grid:
        _mark_cutoff(axes, design)
    grid[0].set_ylabel(scale.levels(f"Mean {short(view.primary.outcome)}"))
    figure.legend(loc="outside upper right", ncols=2)
    caption = (
        "Each dot is the mean of a bin of rows. The lines are fitted to the rows within a set "
        "distance of the cutoff, the bandwidth. The gap between them at the cutoff is the jump."
    )
    ratio = " The effect is that jump divided by the jump in the share treated."
    yield Plot(figure, "outcome against the score", caption + ratio * fuzzy)
    if "cutoff_results" in view.findings:
        yield _results(view.findings["cutoff_results"], scale)


def continuity(view: View) -> Iterator[Block]:
    yield from finding(view, checks.MANIPULATION, checks.HEAPING)
    if "cutoff_density" in view.findings:
        figure, axes = canvas(2.6)
        for side, (label, colour) in _SIDES.items():
            own = view.findings.where(side=side)["cutoff_density"]
            axes.bar(own["score"], own["rows"], own["width"] * 0.92, color=colour, label=label)
        _mark_cutoff(axes, _design(view))
        axes.set_ylabel("Rows")
        figure.legend(loc="outside upper right", ncols=2)
        caption = "The number of rows should run smoothly through the cutoff."
        yield Plot(figure, "density of the score", caption)
    if "covariate_jumps" in view.findings:
        yield from finding(view, checks.COVARIATE_JUMPS)
        jumps = view.findings["covariate_jumps"]
        shown = {
            "Covariate": jumps["covariate"],
            f"Jump ({confidence()} interval)": Scale().estimates(jumps, "jump"),
            "Adjusted p": jumps["p_value"].map(p_value),
            "Status": jumps["status"],
        }
        caption = (
            "Jumps at the cutoff, in standard deviations. The p-values allow for their number."
        )
        yield Grid.of(shown, caption)


def stability(view: View) -> Iterator[Block]:
    wanted = {"bandwidths": "bandwidth", "placebo_cutoffs": "cutoff"}
    shown = {name: x for name, x in wanted.items() if name in view.findings}
    yield from finding(view, checks.BANDWIDTH_SENSITIVITY, checks.PLACEBO_CUTOFFS)
    if not shown:
        return
    design, scale = _design(view), view.scale
    figure, grid = panels(len(shown), height=3.0, sharey=True)
    for axes, (name, x) in zip(grid, shown.items(), strict=True):
        rows = view.findings[name]
        whiskers(axes, rows[x], rows[_INTERVAL] * scale.factor, color=MUTED)
        axes.axhline(0, color=INK, linewidth=0.8)
        axes.locator_params("x", nbins=4)
        axes.set_xlabel("Bandwidth" if x == "bandwidth" else f"Cutoff on {_score(design, 30)}")
        if "bandwidths" in shown:
            own = view.findings["bandwidths"].query("factor == 1").assign(cutoff=design.origin)
            whiskers(axes, own[x], own[_INTERVAL] * scale.factor, color=PRIMARY)
    grid[0].set_ylabel(f"Effect{scale.within}")
    yield Plot(
        figure,
        "other bandwidths and cutoffs",
        f"Estimates with robust {confidence()} intervals; the study's own is green. Other "
        "bandwidths should give much the same answer, and made-up cutoffs should give about zero.",
    )


def _design(view: View) -> DiscontinuityDesign:
    assert isinstance(view.settings.design, DiscontinuityDesign)
    return view.settings.design


def _score(design: DiscontinuityDesign, longest: int) -> str:
    dated = isinstance(design.cutoff, str)
    return f"days from {design.cutoff}" if dated else short(design.running, longest)


def _mark_cutoff(axes: Axes, design: DiscontinuityDesign) -> None:
    axes.axvline(design.origin, color=MUTED, linestyle=DASHES, linewidth=1)
    axes.set_xlabel(_score(design, 60))


def _results(results: pd.DataFrame, scale: Scale) -> Grid:
    first = results.iloc[0]
    shown = {
        "Method": results["method"].map(
            {"conventional": "Conventional", "robust": "Robust, bias-corrected"}
        ),
        f"Estimate ({confidence()} interval)": scale.estimates(results),
        "Standard error": results["se"] * scale.factor,
    }
    paired = "pairs the conventional estimate with the robust interval"
    answer = paired if first["answer"] else "is the second row"
    return Grid.of(
        shown,
        f"The answer {answer}{scale.within}. The "
        f"bandwidth is {number(first['bandwidth'])}, and holds {first['treated_rows']:,} rows on "
        f"the treated side and {first['control_rows']:,} on the other. The bias correction uses "
        f"the rows within {number(first['bias_bandwidth'])} of the cutoff.",
    )
