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
from whymake.report.reading import ADJUSTED_P, finding, label, own_row, warnings
from whymake.report.scale import Scale, exact, p_value
from whymake.report.wording import opening, short
from whymake.spec import checks
from whymake.spec.level import confidence
from whymake.spec.settings.discontinuity import DiscontinuityDesign
from whymake.spec.words import number, value_of

_INTERVAL = ["estimate", "ci_low", "ci_high"]
_METHODS = {"conventional": "Conventional", "robust": "Robust, bias-corrected"}
_SIDES = {"control": ("Untreated side", CONTROL), "treated": ("Treated side", TREATED)}


@shows("cutoff_bins")
def description(view: View, bins: pd.DataFrame) -> Iterator[Block]:
    design, scale = _design(view), view.units
    yield Text(
        f"{opening(view.noun.plural)} whose `{design.running}` is "
        f"{'at or ' * (design.ties == 'treated')}{design.treated_side} {_cutoff(design)}, the "
        "cutoff, are on the treated side."
    )
    sides = view.findings["cutoff_sides"]
    table = {
        "Side": [_SIDES[side][0] for side in sides["side"]],
        opening(view.noun.plural): sides["rows"],
        f"Middle half of {_score(design, 40)}": [
            f"{value_of(row.low)} to {value_of(row.high)}" for row in sides.itertuples()
        ],
        f"Mean of {label(view, view.primary.outcome)}": sides["mean"].map(scale.level),
    }
    yield Grid.of(table, "As wholes the sides are not alike, so their gap is not an effect.")


@shows("cutoff_bins")
def jump(view: View, bins: pd.DataFrame) -> Iterator[Block]:
    design, scale = _design(view), view.scale
    fuzzy = bool(bins["fuzzy"].any())
    figure, grid = panels(1 + fuzzy, 1, 2.1 if fuzzy else 2.8)
    for side, (name, colour) in _SIDES.items():
        own = bins[bins["side"] == side]
        grid[0].plot(own["score"], own["mean"] * scale.factor, "o", color=colour, ms=4, label=name)
        if fuzzy:
            grid[1].plot(own["score"], own["uptake"] * 100, "o", color=colour, ms=4)
            grid[1].set_ylabel("Treated, %")
        if "cutoff_lines" in view.findings:
            line = view.findings.where(side=side)["cutoff_lines"]
            grid[0].plot(line["score"], line["fitted"] * scale.factor, color=INK)
    for axes in grid:
        _mark_cutoff(axes, design)
    grid[0].set_ylabel(scale.levels(f"Mean {short(label(view, view.primary.outcome))}"))
    figure.legend(loc="outside upper right", ncols=2)
    caption = (
        f"Each dot is the mean of {view.noun.plural} with similar scores. The lines are fitted "
        f"within a set distance of the cutoff, the bandwidth. The gap between them at "
        f"{_cutoff(design)} is the jump."
    )
    ratio = " The estimate is that jump divided by the jump in the share treated."
    yield Plot(figure, "outcome against the score", caption + ratio * fuzzy)
    if "cutoff_results" in view.findings:
        yield _results(view, view.findings["cutoff_results"])
    yield from warnings(view, checks.ASSIGNMENT, checks.WEAK_INSTRUMENT)
    yield from warnings(view, checks.MASS_POINTS, checks.FEW_EVENTS)


def continuity(view: View) -> Iterator[Block]:
    yield from finding(view, checks.MANIPULATION, checks.HEAPING)
    if "cutoff_density" in view.findings:
        figure, axes = canvas(2.6)
        for side, (name, colour) in _SIDES.items():
            own = view.findings.where(side=side)["cutoff_density"]
            axes.bar(own["score"], own["rows"], own["width"] * 0.92, color=colour, label=name)
        _mark_cutoff(axes, _design(view))
        axes.set_ylabel(opening(view.noun.plural))
        figure.legend(loc="outside upper right", ncols=2)
        caption = f"The number of {view.noun.plural} should run smoothly through the cutoff."
        yield Plot(figure, "density of the score", caption)
    if "covariate_jumps" in view.findings:
        yield from finding(view, checks.COVARIATE_JUMPS)
        jumps = view.findings["covariate_jumps"]
        shown = {
            "Covariate": jumps["covariate"],
            "Status": jumps["status"],
            f"Jump ({confidence()} interval)": Scale().estimates(jumps, "jump"),
            "Adjusted p": jumps["p_value"].map(p_value),
        }
        caption = f"Jumps at the cutoff, in standard deviations. {ADJUSTED_P}"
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


def _cutoff(design: DiscontinuityDesign) -> str:
    return design.cutoff if isinstance(design.cutoff, str) else exact(design.cutoff)


def _score(design: DiscontinuityDesign, longest: int) -> str:
    dated = isinstance(design.cutoff, str)
    return f"days from {design.cutoff}" if dated else short(design.running, longest)


def _mark_cutoff(axes: Axes, design: DiscontinuityDesign) -> None:
    axes.axvline(design.origin, color=MUTED, linestyle=DASHES, linewidth=1)
    axes.set_xlabel(_score(design, 60))


def _results(view: View, results: pd.DataFrame) -> Grid:
    first, scale, answer = results.iloc[0], view.scale, view.primary
    names = results["method"].map(_METHODS)
    estimates = dict(zip(names, scale.estimates(results), strict=True))
    caption = (
        f"The bandwidth is {number(first['bandwidth'])}, and holds "
        f"{view.noun.count(first['treated_rows'])} on the treated side and "
        f"{first['control_rows']:,} on the other. The correction allows for the outcome's curve "
        f"within {number(first['bias_bandwidth'])} of the cutoff."
    )
    if answer.verdict != "unreliable":
        row = own_row(view.findings, answer.estimator)
        estimates = {"The answer": scale.estimate(*row[_INTERVAL]), **estimates}
        source = "the conventional estimate with the robust interval"
        source = source if first["answer"] else "the robust estimate and its interval"
        caption = f"The answer takes {source}, which checks can widen. {caption}"
    heading = f"Estimate{scale.within} ({confidence()} interval)"
    return Grid.of({"Method": list(estimates), heading: list(estimates.values())}, caption)
