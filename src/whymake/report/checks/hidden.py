"""Confounders that were left out: the graph's test, negative controls and sensitivity."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from whymake.report.blocks import Block, Grid, Plot, View
from whymake.report.figures.style import BAD, MUTED, SERIES, WARN, canvas
from whymake.report.reading import ADJUSTED_P, featured, finding, fixed, percent
from whymake.report.scale import Scale, exact, p_value
from whymake.report.wording import method_names, short
from whymake.spec import checks
from whymake.spec.level import confidence

_TESTS = 10
_MARKED = 3
_CAP = 0.99
"""A stored share this large stands for any larger one."""


def graph(view: View) -> Iterator[Block]:
    if view.settings.graph is None:
        return
    yield from finding(view, checks.GRAPH)
    if (tests := view.findings["independencies"]).empty:
        return
    rows = tests.head(max(_TESTS, (tests["status"] != "pass").sum()))
    table = {
        "Should be unrelated": "`" + rows["first"] + "` and `" + rows["second"] + "`",
        "Status": rows["status"],
        "Correlation": fixed(rows["correlation"]),
        "Passes if": "within ±" + fixed(rows["limit"]),
        "Holding fixed": rows["given"].replace("", "nothing"),
        "Missing arrow": rows["missing_edge"].str.replace(" -> ", " → "),
    }
    if not rows["missing_edge"].any():
        del table["Missing arrow"]
    caption = (
        "A larger correlation points to a missing arrow. That fails the check only if it would "
        "change what must be adjusted for."
    )
    if len(rows) < len(tests):
        caption += f" These are the {len(rows)} tests that matter most."
    yield Grid.of(table, caption)


def negative_controls(view: View) -> Iterator[Block]:
    yield from finding(view, checks.NEGATIVE_CONTROL)
    if len(rows := view.findings["negative_controls"]) > 1:
        table = {
            "Negative control": "`" + rows["control"] + "`",
            f"Effect ({confidence()} interval)": Scale().estimates(rows),
            "In standard deviations": fixed(rows["standardised"]),
            "Adjusted p": rows["p_adjusted"].map(p_value),
        }
        yield Grid.of(table, f"Each effect should be zero. {ADJUSTED_P}")


def sensitivity(view: View) -> Iterator[Block]:
    yield from finding(view, checks.ROBUSTNESS_VALUE, checks.E_VALUE)
    if (rows := view.findings["robustness"]).empty or rows["randomised"].all():
        return
    name, scale = featured(view, rows), view.scale
    marks = view.findings.where(estimator=name)["benchmarks"]
    bounded = marks[marks["treatment_share"] < _CAP]
    yield _contours(rows[rows["estimator"] == name].iloc[0], bounded.head(_MARKED), scale)
    if len(marks):
        worst = bounded["adjusted"].map(scale.figure).astype(object)
        table = {
            "A hidden cause as strong as": "`" + marks["covariate"] + "`",
            f"Estimate at worst{scale.within}": worst.reindex(marks.index, fill_value="no bound"),
            "Explains of the treatment": _shares(marks["treatment_share"]),
            "Of the outcome": _shares(marks["outcome_share"]),
        }
        yield Grid.of(
            table,
            "Benchmarks: where a hidden cause as strong as each measured covariate could take the "
            f"estimate. Method: {method_names([name], view.primary.kind)}.",
        )


def _shares(shares: pd.Series) -> pd.Series:
    return percent(shares).mask(shares >= _CAP, f"≥ {_CAP:.0%}")


def _contours(row: pd.Series, marks: pd.DataFrame, scale: Scale) -> Plot:
    reach = [
        min(1.25 * max([1.6 * row["value"], 0.01, *marks[side]]), top)
        for side, top in (("treatment_share", 0.995), ("outcome_share", 1.04))
    ]
    d, y = np.meshgrid(*(np.linspace(0, 1, 80) ** 2 * each for each in reach))
    bias = np.sqrt(y * d / (1 - d))
    toward = np.sign(row["threshold"] - row["estimate"]) or 1
    estimates = (row["estimate"] + toward * row["scale"] * bias) * scale.factor
    figure, axes = canvas(3.2)
    _levels(axes, d, y, estimates)
    for share, colour, style, label in (
        (row["value"], BAD, "-", "Estimate reaches the threshold"),
        (row["to_interval"], WARN, "--", "Interval reaches the threshold"),
    ):
        if 0 < share < 1:
            along = d[0, 1:]
            needed = share**2 / (1 - share) * (1 - along) / along
            axes.plot(along, needed, style, color=colour, label=label)
    for mark, colour, marker in zip(marks.itertuples(), SERIES[::3], "Dos", strict=False):
        label = f"As strong as {short(mark.covariate, 22)}"
        at = (mark.treatment_share, mark.outcome_share)
        axes.plot(*at, marker, color=colour, label=label, clip_on=False)
    axes.set(
        xlim=(0, reach[0]),
        ylim=(0, reach[1]),
        xlabel="Share of the treatment that a hidden cause explains",
        ylabel="Share of the outcome",
    )
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")
    if axes.get_legend_handles_labels()[0]:
        figure.legend(loc="outside upper center", ncols=3)
    caption = (
        "The further up and right, the stronger the hidden cause (partial R², after the "
        f"covariates). Grey lines give the estimate that would be left{scale.within}. A cause "
        "above the red line could take it past the threshold."
    )
    return Plot(figure, "sensitivity", caption)


def _levels(axes: Axes, d: np.ndarray, y: np.ndarray, estimates: np.ndarray) -> None:
    """Lines of equal estimate, each labelled where it crosses the diagonal, if there is room."""
    diagonal = estimates.diagonal()
    levels = MaxNLocator(7).tick_values(*sorted(diagonal[[0, -8]]))
    spots, last = {}, 16
    for at, level in sorted((int(np.abs(diagonal - level).argmin()), level) for level in levels):
        if last + 4 <= at < len(diagonal) - 5:
            spots[level], last = at, at
    if spots:
        axes.contour(d, y, estimates, sorted(spots), colors=MUTED, linewidths=0.6, linestyles="-")
    look: dict[str, Any] = {"ha": "center", "va": "center", "fontsize": 8, "zorder": 4}
    for level, at in spots.items():
        axes.text(d[at, at], y[at, at], exact(level), bbox={"color": "white", "pad": 0.5}, **look)
