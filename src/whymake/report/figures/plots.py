"""The marks and plots that several chapters draw."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite, nan
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import blended_transform_factory

from whymake.report.figures.lettering import width
from whymake.report.figures.style import BAD, DASHES, GRID, INK, MUTED, SOFT, panels
from whymake.report.scale import Scale
from whymake.report.wording import short
from whymake.spec.results import Answer

_NUMBERS = 105
"""In points. Beside a forest plot, a wider estimate has its interval under it."""


def threshold_line(axes: Axes, at: float, *, upright: bool = False, label: str = "") -> None:
    draw = axes.axvline if upright else axes.axhline
    draw(at, color=BAD, linewidth=1, linestyle=DASHES, zorder=1.5, label=label)


def zero_line(axes: Axes, *, upright: bool = False) -> None:
    (axes.axvline if upright else axes.axhline)(0, color=MUTED, linewidth=0.7, zorder=1)


def whiskers(
    axes: Axes, places: Any, values: pd.DataFrame, *, upright: bool = True, **look: Any
) -> None:
    """Points with intervals. The three columns are the estimate and its two ends."""
    middle, low, high = values.replace([-np.inf, np.inf], nan).to_numpy(float).T
    colour = look.setdefault("color", INK)
    look.setdefault("markersize", 4)
    (axes.vlines if upright else axes.hlines)(places, low, high, colour, linewidth=1.1)
    axes.plot(*((places, middle) if upright else (middle, places)), "o", **look)


@dataclass(frozen=True)
class Line:
    """With no estimate, it is a heading for the lines below it."""

    label: str
    estimate: float = nan
    low: float = nan
    high: float = nan
    colour: str = INK
    bold: bool = False
    hollow: bool = False
    outer: tuple[float, float] | None = None
    """A wider interval, drawn thin."""


def height(lines: int) -> float:
    return 0.7 + 0.3 * lines


def forest(axes: Axes, lines: Sequence[Line], scale: Scale, threshold: float | None) -> None:
    """Labels on the left, intervals against the threshold, and the numbers on the right."""
    left, right = _limits(lines, threshold) * scale.factor
    numbers = [scale.estimate(line.estimate, line.low, line.high) for line in lines]
    if max(map(width, numbers), default=0) > _NUMBERS:
        numbers = [text.replace(" (", "\n(", 1) for text in numbers]
    for y, line in enumerate(lines):
        if not isfinite(line.estimate):
            _heading(axes, y, line.label)
            continue
        if line.bold:
            axes.axhspan(y - 0.45, y + 0.45, color=line.colour, alpha=0.08, linewidth=0)
        for ends, thickness in ((line.outer, 0.8), ((line.low, line.high), 2.2)):
            if ends:
                x = np.clip(np.multiply(ends, scale.factor), left, right)
                axes.plot(x, [y, y], color=line.colour, linewidth=thickness, solid_capstyle="butt")
        axes.plot(
            line.estimate * scale.factor,
            y,
            marker="D" if line.bold else "o",
            markersize=6,
            color=line.colour,
            markerfacecolor="white" if line.hollow else line.colour,
        )
        axes.text(
            1.03,
            y,
            numbers[y],
            transform=axes.get_yaxis_transform(),
            va="center",
            color=line.colour if line.colour != MUTED else INK,
            weight="bold" if line.bold else "normal",
        )
    axes.set(xlim=(left, right), ylim=(len(lines) - 0.4, -0.6), xlabel=scale.axis)
    axes.locator_params(axis="x", nbins=5)
    axes.spines["left"].set_visible(False)
    axes.tick_params(axis="y", length=0)
    names = [short(line.label, 60) if isfinite(line.estimate) else "" for line in lines]
    axes.set_yticks(range(len(lines)), names)
    for label, line in zip(axes.get_yticklabels(), lines, strict=True):
        if line.bold:
            label.set(weight="bold", color=line.colour)
    if threshold is not None:
        _mark(axes, threshold, scale)


def _heading(axes: Axes, y: int, label: str) -> None:
    """From the figure's left edge, across the names of the rows and the plot."""
    across = blended_transform_factory(axes.figure.transFigure, axes.transData)
    look: dict[str, Any] = {"transform": across, "in_layout": False, "clip_on": False}
    rule = Line2D([0.006, 0.994], [y - 0.45] * 2, color=GRID, linewidth=0.8, **look)
    axes.add_artist(rule)
    text = axes.text(0.006, y + 0.1, short(label, 56), va="center", style="italic", **look)
    text.set(color=SOFT, bbox={"color": "white", "pad": 0.5})


def _limits(lines: Sequence[Line], threshold: float | None) -> np.ndarray:
    """Wide enough for every finite number. An endless interval runs off the edge."""
    numbers = [
        x for line in lines for x in (line.estimate, line.low, line.high, *(line.outer or ()))
    ]
    finite = [x for x in (*numbers, nan if threshold is None else threshold) if isfinite(x)]
    low, high = min(finite, default=0.0), max(finite, default=0.0)
    margin = 0.06 * (high - low) or 1.0
    return np.array([low - margin, high + margin])


def _mark(axes: Axes, threshold: float, scale: Scale) -> None:
    x = threshold * scale.factor
    threshold_line(axes, x, upright=True)
    axes.annotate(
        f"Threshold {scale.threshold(threshold)}",
        (x, 1),
        (0, 3),
        axes.get_xaxis_transform(),
        "offset points",
        ha="center",
        va="bottom",
        color=BAD,
    )


def by_arm(curves: pd.DataFrame, answer: Answer, kind: str) -> Figure:
    """A mean outcome against each of several covariates, with one line to an arm.

    From `variable`, `arm`, `mean`, `value` and `level`, which is empty unless a category.
    """
    scale, variables = Scale.of(answer, absolute=True), curves["variable"].unique()
    arms = list(curves["arm"].unique())
    figure, grid = panels(len(variables), 2, 2.3 if len(variables) <= 2 else 1.55, sharey=True)
    for axes, variable in zip(grid, variables, strict=True):
        rows = curves[curves["variable"] == variable]
        _panel(axes, rows.assign(mean=rows["mean"] * scale.factor), arms)
        axes.set_xlabel(short(variable, 30))
    figure.supylabel(scale.levels(f"{kind} {short(answer.outcome, 24)}"), fontsize="medium")
    if len(arms) > 1:
        handles, labels = grid[0].get_legend_handles_labels()
        figure.legend(handles, labels, loc="outside upper right", ncols=min(len(arms), 4))
    return figure


def _panel(axes: Axes, rows: pd.DataFrame, arms: list[str]) -> None:
    levels = list(filter(None, rows.sort_values("value", kind="stable")["level"].unique()))
    for index, arm in enumerate(arms):
        own = rows[rows["arm"] == arm]
        if levels:
            x = own["level"].map(levels.index) + (index - (len(arms) - 1) / 2) * 0.3 / len(arms)
            axes.plot(x, own["mean"], "o", label=short(arm, 24))
        else:
            axes.plot(own["value"], own["mean"], "o-", markersize=3, label=short(arm, 24))
    axes.locator_params(nbins=5)
    axes.grid(axis="y")
    if levels:
        names = [short(level, 14) for level in levels]
        axes.set_xticks(np.arange(len(levels)), names)
        axes.set_xlim(-0.5, len(levels) - 0.5)
    elif rows["value"].nunique() <= 3:
        axes.set_xticks(rows["value"].unique())
