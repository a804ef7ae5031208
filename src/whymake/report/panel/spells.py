"""A treatment that comes and goes, or a dose: who has it when, and what moves around it."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_rgba
from matplotlib.ticker import MaxNLocator

from whymake.report.blocks import Block, Plot, View, shows
from whymake.report.figures.plots import whiskers
from whymake.report.figures.style import CONTROL, INK, PRIMARY, TREATED, canvas, panels
from whymake.report.panel.timeline import legend_above, mark_adoption, noun, timeline
from whymake.report.reading import finding, label
from whymake.report.wording import opening, short
from whymake.spec import checks
from whymake.spec.level import confidence

_SHADES = LinearSegmentedColormap.from_list("treatment", [to_rgba(CONTROL, 0.25), to_rgba(TREATED)])


def _treatment(view: View) -> str:
    assert view.settings.question
    return short(label(view, str(view.settings.question.treatment)), 24)


@shows("schedule")
def schedule(view: View, table: pd.DataFrame) -> Iterator[Block]:
    counts = view.findings["schedule_counts"].iloc[0]
    units = noun(view)
    cells = table.pivot_table("treatment", "row", "position", dropna=False)
    figure, axes = canvas(float(np.clip(1.2 + 0.12 * len(cells), 1.8, 3.6)))
    image = axes.imshow(cells, _SHADES, aspect="auto", interpolation="none")
    axes.set(yticks=[], ylabel=opening(units.plural))
    axes.grid(visible=False)
    timeline(axes, view, 60)
    caption = (
        f"Each line is one {units.singular}. The bars mark the periods in which it is treated."
    )
    if view.primary.compared.dose:
        figure.colorbar(image, label=_treatment(view))
        caption = (
            f"Each line is one {units.singular}. Only changes of dose that the others do not share "
            "can show an effect."
        )
    if len(cells) < counts["units"]:
        caption += f" {len(cells)} of the {units.count(counts['units'])} are shown."
    yield Plot(figure, "schedule", caption)


@shows("leads_and_lags")
def leads_and_lags(view: View, table: pd.DataFrame) -> Iterator[Block]:
    around, start, end = (table[table["part"] == part] for part in ("around", "start", "end"))
    before, after = around[around["time"] < 0], around[around["time"] > 0]
    if start.empty:
        figure, axes = canvas(3.0)
        _draw(axes, view, around[around["time"] == 0], around[around["time"] != 0])
        axes.set(xlabel="Periods since the dose", ylabel=f"Effect{view.scale.within}")
        caption = (
            "The effects of the next, the present and the earlier doses, fitted together. A dose "
            "that is yet to come should have none, and an earlier one shows carry-over."
        )
    else:
        figure, (axes, right) = panels(2, columns=2, height=3.0, sharey=True)
        _draw(axes, view, start, before)
        _draw(right, view, end, after)
        mark_adoption(axes, 0)
        mark_adoption(right, 1)
        axes.set(xlabel="Periods since a spell began", ylabel=f"Gap{view.scale.within}")
        right.set_xlabel("Periods since it ended")
        legend_above(axes)
        caption = (
            "The outcome, less what the untreated periods predict. It should be near zero before a "
            "spell. After one, a gap is carry-over, such as sales that were only brought forward."
        )
    yield Plot(figure, "leads_and_lags", f"{caption} Each line is a {confidence()} interval.")
    yield from finding(view, checks.STRICT_EXOGENEITY, checks.CARRYOVER, checks.NO_CONTROLS)


def _draw(axes: Axes, view: View, treated: pd.DataFrame, untreated: pd.DataFrame) -> None:
    for part, colour, name in ((untreated, CONTROL, "Untreated"), (treated, TREATED, "Treated")):
        values = part[["estimate", "ci_low", "ci_high"]] * view.scale.factor
        whiskers(axes, part["time"], values, color=colour, markersize=3.5, label=name)
    axes.axhline(0, color=INK, linewidth=0.7, zorder=0)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))


@shows("dose_bins")
def slope(view: View, table: pd.DataFrame) -> Iterator[Block]:
    dose, outcome = table["dose"], table["residual"] * view.scale.factor
    figure, axes = canvas(3.0)
    axes.plot(dose, outcome, "o", color=TREATED, markersize=4)
    axes.plot(dose, dose * (dose @ outcome) / (dose @ dose), color=PRIMARY)
    axes.set(xlabel=_treatment(view), ylabel=short(view.primary.outcome, 28) + view.scale.within)
    caption = (
        f"The outcome against the dose, both less what {noun(view).plural}, periods and covariates "
        "explain. Each point is the mean of an equal share of the data, and should lie on the line."
    )
    yield Plot(figure, "dose_slope", caption)
    yield from finding(view, checks.VARYING_EFFECTS)
