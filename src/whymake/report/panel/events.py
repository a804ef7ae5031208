"""The effect by time since adoption and by cohort, and what a drift in trends would do to it."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from whymake.report.blocks import Block, Details, Grid, Plot, View, shows
from whymake.report.figures.plots import threshold_line, whiskers
from whymake.report.figures.style import BAD, CONTROL, INK, PRIMARY, TREATED, canvas
from whymake.report.panel.timeline import legend_above, mark_adoption
from whymake.report.reading import finding, own_row
from whymake.report.scale import Scale
from whymake.spec import checks
from whymake.spec.level import confidence

_AVERAGES = {
    "simple": "Every treated row alike",
    "cohort": "Every treated unit alike",
    "event": "Every period since adoption alike",
}


@shows("event_study")
def event_study(view: View, table: pd.DataFrame) -> Iterator[Block]:
    scale = view.scale
    figure, axes = canvas(3.4)
    for after, part in table.groupby(table["time"] >= 0):
        colour, label = (TREATED, "After adoption") if after else (CONTROL, "Before adoption")
        values = part[["estimate", "ci_low", "ci_high"]] * scale.factor
        whiskers(axes, part["time"], values, color=colour, markersize=3.5, label=label)
    base = max(set(range(min(table["time"].min(), 0) - 1, 0)) - set(table["time"]))
    axes.plot(base, 0, "o", color=INK, markerfacecolor="white", markersize=4, label="Base period")
    axes.axhline(0, color=INK, linewidth=0.7, zorder=0)
    mark_adoption(axes, 0)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="Periods since adoption", ylabel=f"Gap to the controls{scale.within}")
    legend_above(axes)
    caption = (
        "The treated units' change since the base period, less their controls'. Before adoption "
        f"it should stay near zero; after, it is the effect. Each line is a {confidence()} "
        "interval of its own. All share the base period, so an unusual one shifts them all "
        "together."
    )
    if not np.isfinite(table["ci_low"]).all():
        caption += " A point with no line rests on too few units for an interval."
    yield Plot(figure, "event_study", caption)


def cohorts(view: View) -> Iterator[Block]:
    table, scale = view.findings["cohort_effects"], view.scale
    if len(table) < 2:
        return
    averages = view.findings["averages"]
    yield Details(
        "The effect on each cohort",
        [Grid(_rows("First treated in", table["cohort"], table, scale))],
        open=len(table) <= 10,
    )
    yield Grid(
        _rows("Counting", averages["average"].map(_AVERAGES), averages, scale),
        "Three averages of the same effects. They differ when effects vary by cohort or over time.",
    )


def _rows(header: str, names: pd.Series, table: pd.DataFrame, scale: Scale) -> pd.DataFrame:
    cells = [scale.pair(row.estimate, row.ci_low, row.ci_high) for row in table.itertuples()]
    frame = pd.DataFrame(cells, columns=[f"Effect{scale.within}", f"{confidence()} interval"])
    return frame.assign(**{header: list(names)})[[header, *frame]]


@shows("trend_sensitivity")
def sensitivity(view: View, table: pd.DataFrame) -> Iterator[Block]:
    answer, found, scale = view.primary, table.iloc[0], view.scale
    if answer.verdict == "unreliable":
        return
    yield from finding(view, checks.TREND_SENSITIVITY)
    row = own_row(view.findings, answer.estimator)
    breakdown, allowed = found[["breakdown", "allowed"]].to_numpy(float) * scale.factor
    plausible = allowed * breakdown > 0
    drift = np.array([0, 1.3 * max([breakdown, allowed][: 1 + plausible], key=abs)])
    middle, low, high = (
        row[key] * scale.factor - drift * found["bias"] for key in ("estimate", "ci_low", "ci_high")
    )
    figure, axes = canvas(2.8)
    if plausible:
        axes.axvspan(0, allowed, color=CONTROL, alpha=0.12, linewidth=0, label="Not ruled out")
    axes.fill_between(drift, low, high, color=PRIMARY, alpha=0.2, linewidth=0)
    axes.plot(drift, middle, color=PRIMARY, label=f"Effect and {confidence()} interval")
    threshold = answer.threshold * scale.factor
    threshold_line(axes, threshold, label="Threshold")
    axes.plot(breakdown, threshold, "o", color=BAD)
    axes.set(xlim=drift, ylabel=f"Effect{scale.within}")
    axes.set_xlabel(f"Drift of the treated from their comparison, per period{scale.within}")
    legend_above(axes)
    caption = "The answer, corrected for a steady drift. The verdict changes at the dot."
    if plausible:
        caption += " The periods before adoption cannot rule out a drift in the blue band."
    yield Plot(figure, "trend_sensitivity", caption)
