"""The effect by time since adoption and by cohort, and what a drift in trends would do to it."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from whymake.report.blocks import Block, Details, Grid, Plot, Text, View, shows
from whymake.report.figures.plots import threshold_line, whiskers
from whymake.report.figures.style import BAD, CONTROL, INK, PRIMARY, TREATED, canvas
from whymake.report.headline import the_threshold
from whymake.report.panel.timeline import legend_above, mark_adoption, noun
from whymake.report.reading import featured, finding, own_row, warnings
from whymake.report.scale import Scale
from whymake.report.telling import in_nouns
from whymake.report.wording import method_names
from whymake.spec import checks
from whymake.spec.errors import listing
from whymake.spec.level import confidence
from whymake.spec.results import verdict

_AVERAGES = {
    "simple": "Treated rows",
    "cohort": "Treated units",
    "event": "Periods since adoption",
}


@shows("event_study")
def event_study(view: View, table: pd.DataFrame) -> Iterator[Block]:
    scale = view.scale
    figure, axes = canvas(2.8)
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
        "The change in the treated since the base period, less that in their controls. "
        "Before adoption it should stay near zero, and after it, it estimates the effect. Each "
        f"line is a {confidence()} interval. An unusual base period shifts them all together."
    )
    if not np.isfinite(table["ci_low"]).all():
        caption += f" A point with no line rests on too few {noun(view).plural} for an interval."
    yield Plot(figure, "event_study", caption)
    yield from finding(view, checks.PRE_TRENDS)


def cohorts(view: View) -> Iterator[Block]:
    table, scale = view.findings["cohort_effects"], view.scale
    if len(table) < 2:
        return
    table = table[table["estimator"] == featured(view, table)]
    threshold, answer = view.primary.threshold, view.primary
    sides = [verdict(r.ci_low, r.ci_high, threshold, sound=True) for r in table.itertuples()]
    frame = _rows("First treated in", table["cohort"], table, scale).assign(Verdict=sides)
    caption = (
        f"Each cohort's interval against {the_threshold(answer, view.settings)}, by "
        f"{method_names(table['estimator'].unique())}."
    )
    yield Details("The effect on each cohort", [Grid(frame, caption)], open=len(table) <= 10)
    yield from (list(warnings(view, checks.COHORTS)) or _dissent(table, sides, answer.verdict))
    averages = view.findings["averages"]
    names = averages["average"].map(lambda name: in_nouns(_AVERAGES[name], view.settings))
    yield Grid(
        _rows("Averaged over", names, averages, scale),
        "Three averages of the same effects. They differ when effects vary by cohort or over time.",
    )


def _dissent(table: pd.DataFrame, sides: Sequence[str], overall: str) -> Iterator[Block]:
    """Cohorts whose verdict is not the average's, though the check found no gap beyond chance."""
    for side in ("above", "below"):
        if side != overall and side in sides:
            names = listing(table["cohort"][[each == side for each in sides]], 4)
            yield Text(
                f"Unlike the average, the interval for {names} lies wholly {side} the threshold. "
                "The cohorts differ by no more than chance, so that may be luck."
            )


def _rows(header: str, names: pd.Series, table: pd.DataFrame, scale: Scale) -> pd.DataFrame:
    cells = [scale.pair(row.estimate, row.ci_low, row.ci_high) for row in table.itertuples()]
    frame = pd.DataFrame(cells, columns=[f"Effect{scale.within}", f"{confidence()} interval"])
    return frame.assign(**{header: list(names)})[[header, *frame]]


@shows("trend_sensitivity")
def sensitivity(view: View, table: pd.DataFrame) -> Iterator[Block]:
    answer, found, scale = view.primary, table.iloc[0], view.scale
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
