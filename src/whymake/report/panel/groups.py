"""Who adopted when, and how each group's outcome moved."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import AutoLocator, ScalarFormatter

from whymake.report.blocks import Block, Plot, Text, View, shows
from whymake.report.figures.style import CONTROL, TREATED, canvas
from whymake.report.panel.description import cohort_name
from whymake.report.panel.timeline import dates, legend_above, mark_adoption, noun, timeline
from whymake.report.reading import label, warnings
from whymake.report.telling import in_nouns
from whymake.report.wording import opening, short
from whymake.spec import checks

_COHORTS = (TREATED, "#97266d", "#2f855a", "#805ad5")
_LABELLED = 14
"""The most cohorts that the map names one by one."""


@shows("adoption")
def adoption(view: View, table: pd.DataFrame) -> Iterator[Block]:
    names, units = dates(view), opening(noun(view).plural)
    cohorts = int((table["position"] < len(names)).sum())
    if view.settings.primary is None and view.settings.estimators is None:
        yield Text(in_nouns(_why(view.primary.estimator, cohorts), view.settings))
    yield from warnings(view, checks.FEW_TREATED, checks.GROUP_SHOCKS, checks.COMPOSITION)
    if cohorts == 1:
        return
    named = len(table) <= _LABELLED
    figure, axes = canvas(1.1 + 0.3 * len(table) if named else 3.4)
    heights = np.ones(len(table)) if named else table["units"].to_numpy()
    tops, start = heights.cumsum() - heights, table["position"]
    bars: dict[str, Any] = {"height": heights * (0.8 if named else 1), "align": "edge"}
    axes.barh(tops, start, left=-0.5, color=CONTROL, alpha=0.35, label="Untreated", **bars)
    axes.barh(tops, len(names) - start, left=start - 0.5, color=TREATED, label="Treated", **bars)
    if named:
        since = [*(f"From {name}" for name in names), "Never"]
        labels = [f"{since[r.position]}: {noun(view).count(r.units)}" for r in table.itertuples()]
        axes.set_yticks(tops + 0.4, labels)
        axes.tick_params(axis="y", length=0)
    else:
        axes.set_ylabel(f"{units}, in order of adoption")
    axes.invert_yaxis()
    timeline(axes, view, 50 if named else 70)
    legend_above(axes)
    yield Plot(figure, "adoption", f"{units} that adopt in the same period make up a cohort.")


def _why(primary: str, cohorts: int) -> str:
    if cohorts > 1 and primary == "staggered_did":
        return (
            "Units adopt on different dates, so the answer compares each cohort with untreated "
            "units only. Two-way fixed effects would also compare it with units already treated."
        )
    if primary in ("synthetic_control", "synthetic_did"):
        return (
            "Very few units are treated, so the answer compares them with a blend of untreated "
            "units. Its interval comes from placebos: the same method, run on untreated units or, "
            "where those are few, on earlier dates."
        )
    if primary == "imputation_did":
        return (
            "The answer predicts each treated row from the untreated rows and averages the gaps, "
            "so every treated row counts alike."
        )
    if cohorts > 1:
        return "Units adopt on different dates."
    return "The treated adopt on one date, so the answer compares their change with the others'."


@shows("trends")
def trends(view: View, table: pd.DataFrame) -> Iterator[Block]:
    names, scale = dates(view), view.units
    figure, axes = canvas(2.8)
    for index, (_, line) in enumerate(table.groupby("first")):
        first, last = line["first"].iloc[0], line["last"].iloc[0]
        if first == len(names):
            name, colour = "Never treated", CONTROL
        else:
            name, colour = cohort_name(names, first, last), _COHORTS[index]
            mark_adoption(axes, first, colour)
        marker = "o" if len(names) <= 16 or line["mean"].hasnans else ""
        mean = line["mean"] * scale.factor
        axes.plot(line["position"], mean, color=colour, marker=marker, markersize=3, label=name)
    axes.set_ylabel(scale.levels(f"Mean {short(label(view, view.primary.outcome), 28)}"))
    timeline(axes, view)
    legend_above(axes)
    caption = (
        "Each cohort's mean, with a dashed line where it adopts. The lines may differ in "
        "level, but should move in parallel until then."
    )
    if view.scale.relative and table["mean"].min() > 0:
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(AutoLocator())
        axes.yaxis.set_major_formatter(ScalarFormatter())
        axes.minorticks_off()
        caption += " On this axis, equal percentages are equal steps."
    elif view.scale.relative:
        caption = caption.replace("in parallel", "by the same percentage")
    yield Plot(figure, "trends", caption)
