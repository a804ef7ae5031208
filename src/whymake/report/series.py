"""One series against its forecast, the model behind that, and the placebo dates."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from whymake.report.blocks import Block, Bullets, Plot, Text, View, shows
from whymake.report.figures.plots import whiskers, zero_line
from whymake.report.figures.style import BAD, CONTROL, INK, TREATED, panels
from whymake.report.headline import named
from whymake.report.panel.timeline import legend_above, mark_adoption
from whymake.report.reading import finding, label
from whymake.report.scale import Scale, chance
from whymake.report.wording import short
from whymake.spec import checks
from whymake.spec.level import USUAL, confidence
from whymake.spec.outcomes import RATIO
from whymake.spec.settings.series import SeriesDesign
from whymake.spec.words import count, joined, number

_SCALES = {
    "amounts": "The trend, seasons and noise add up as amounts.",
    "logarithms": "The trend, seasons and noise act as percentages, so logarithms are modelled.",
    "roots": "The noise grows with the level, as that of a count does, so roots are modelled.",
}
_TRENDS = {"straight": "is straight", "level": "wanders in level", "slope": "wanders in slope"}
_CUMULATIVE = ["cumulative", "cumulative_low", "cumulative_high"]
_SHOWN = 3
"""How many times as many periods are drawn before the forecast as in it."""


@shows("series_path")
def description(view: View, path: pd.DataFrame) -> Iterator[Block]:
    scale, odd, on = Scale(view.primary.kind), path["outlier"], path[path["treated"]]
    launch, names = on["position"].iloc[0], path["period"][path["period"] != ""]
    before = path["actual"][path["position"] < launch]
    yield Text(
        f"The series runs from {names.iloc[0]} to {names.iloc[-1]}, and is treated from "
        f"{on['period'].iloc[0]}. The mean of {named(view.primary.outcome, view.settings)} is "
        f"{scale.level(before.mean())} over the {count(before.count(), 'period')} before that, and "
        f"{scale.level(on['actual'].mean())} over the {len(on):,} treated."
    )
    figure, (axes,) = panels(1, height=2.0)
    x, y = path["position"], path["actual"] * scale.factor
    axes.plot(x, y, color=INK, linewidth=0.8)
    axes.plot(x[odd], y[odd], "x", color=BAD, markersize=5)
    mark_adoption(axes, launch)
    axes.set_ylabel(scale.levels(short(label(view, view.primary.outcome), 24)))
    _name_periods(axes, view, path)
    caption = "The whole series. The dashed line marks the start of the treatment."
    if odd.any():
        caption += " Crosses mark the outliers that were set aside."
    yield Plot(figure, "the whole series", caption)


@shows("series_path")
def actual_and_forecast(view: View, path: pd.DataFrame) -> Iterator[Block]:
    ahead, on = path[path["low"].notna()], path[path["treated"]]
    scale, last = Scale(view.primary.kind), on.iloc[-1]
    launch = on["position"].iloc[0]
    total = Scale().pair(*last[_CUMULATIVE].astype(float))
    counted = view.primary.outcome
    if view.primary.kind == RATIO:
        counted = str(view.settings.outcomes[counted].numerator)
    if view.primary.verdict != "unreliable":
        yield Text(
            f"Over the {count(len(on), 'treated period')} from {on['period'].iloc[0]} to "
            f"{last['period']}, the effect on {named(counted, view.settings)} adds up to "
            f"{total[0]}. The forecast's {confidence()} interval for that is {total[1]}."
            + " The answer's interval is wider, since checks added to it."
            * _widened(view)
        )
    recent = path.tail(max((_SHOWN + 1) * len(ahead), 60))
    figure, (levels, gaps, sums) = panels(3, columns=1, height=2.1, sharex=True)
    x, y = recent["position"], recent[["actual", "expected", "low", "high"]] * scale.factor
    _band(levels, x, y[["expected", "low", "high"]], CONTROL, "Forecast without the treatment")
    levels.plot(x, y["actual"], color=TREATED, linewidth=1.2, label="Actual")
    if (odd := recent["outlier"]).any():
        levels.plot(x[odd], y["actual"][odd], "x", color=BAD, markersize=5, label="Outlier")
    _band(gaps, x, y[["expected", "high", "low"]].rsub(y["actual"], axis=0), TREATED)
    _band(sums, x, recent[_CUMULATIVE], TREATED)
    levels.set_ylabel(scale.levels(short(label(view, view.primary.outcome), 24)))
    gaps.set_ylabel(f"Gap by period{scale.within}".replace(", ", ",\n"))
    sums.set_ylabel("Cumulative gap")
    for axes in (levels, gaps, sums):
        mark_adoption(axes, launch)
        if last["position"] < x.iloc[-1]:
            mark_adoption(axes, last["position"] + 1)
    zero_line(gaps)
    zero_line(sums)
    legend_above(levels)
    _name_periods(sums, view, recent)
    caption = (
        "Before the dashed line, each period is forecast from those before it, and the gaps should "
        f"look like noise. After it, the gap estimates the effect. Bands are {confidence()} "
        "intervals. Only treated periods add to the cumulative gap."
    )
    yield Plot(figure, "actual against forecast", caption)


@shows("series_model")
def model(view: View, table: pd.DataFrame) -> Iterator[Block]:
    parts = {part: rows.set_index("name")["value"] for part, rows in table.groupby("part")}
    trends = (f"{_TRENDS[str(name)]} ({chance(p)})" for name, p in parts["trend"].items())
    said = [
        _SCALES[parts["scale"].index[0]],
        "The forecast blends trends by how probable the past makes them: one that "
        f"{joined(trends).replace(' and ', ' or ')}.",
    ]
    seasons = [
        (f"the {name}, of " if name else "one of ") + f"{length:.4g} periods"
        for name, length in parts.get("season", {}).items()
    ]
    said.append(f"Seasons: {joined(seasons) or 'none was found'}. `design.seasons` sets others.")
    if "control" in parts:
        sizes = parts["control"][parts["control"] > 0].sort_values(ascending=False)
        listed = joined((f"`{name}` ({number(100 * size, 2)}%)" for name, size in sizes.items()), 6)
        said.append(
            "Control series help the forecast. Each one's contribution varies by this share of the "
            f"outcome's own variation: {listed}."
            if listed
            else "The control series did not help to forecast the past, so they have no part."
        )
    yield Bullets(said)
    yield from finding(view, checks.HORIZON, checks.PAST_OUTLIERS, checks.ABSENT_ROWS)


def placebos(view: View) -> Iterator[Block]:
    if "placebo_dates" in view.findings:
        table, scale = view.findings["placebo_dates"], Scale(view.primary.kind)
        figure, (axes,) = panels(1, height=2.6)
        ends = table[["estimate", "ci_low", "ci_high"]] * scale.factor
        whiskers(axes, table["position"], ends, color=CONTROL)
        zero_line(axes)
        axes.set_ylabel(f"Apparent effect{scale.within}".replace(", ", ",\n"))
        _name_periods(axes, view, table)
        caption = (
            "The same method at dates when nothing was launched, each forecast from its own past. "
            f"Most of these {confidence(USUAL)} intervals should hold 0. Neighbours may share "
            "periods, and so miss together."
        )
        yield Plot(figure, "placebo dates", caption)
    yield from finding(
        view, checks.SELF_TEST, checks.EARLY_EFFECT, checks.CONTROL_JUMPS, checks.NEGATIVE_CONTROL
    )


def _widened(view: View) -> bool:
    return "corrections" in view.findings and not view.findings["corrections"].empty


def _band(axes: Axes, x: pd.Series, values: pd.DataFrame, colour: str, name: str = "") -> None:
    """The three columns are a line and the two edges of its band."""
    middle, low, high = (values[column] for column in values)
    axes.fill_between(x, low, high, color=colour, alpha=0.2, linewidth=0)
    if low.count() == 1:  # One period has no band to fill.
        whiskers(axes, x[low.notna()], values.dropna(), color=colour)
    axes.plot(x, middle, color=colour, linewidth=1.2, label=name)


def _name_periods(axes: Axes, view: View, rows: pd.DataFrame) -> None:
    assert isinstance(view.settings.design, SeriesDesign)
    dated = rows[rows["period"] != ""]
    names = [short(name, 20) for name in dated["period"]]
    room = 70 // (max(map(len, names), default=0) + 4)
    ticks = np.arange(0, len(names), max(-(-len(names) // room), 1))
    axes.set_xticks(dated["position"].iloc[ticks], [names[tick] for tick in ticks])
    axes.set_xlabel(short(view.settings.design.time))
