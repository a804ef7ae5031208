"""Estimates and their intervals, one to a line."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite, nan

import numpy as np
from matplotlib.axes import Axes

from whymake.report.figures.marks import threshold_line
from whymake.report.figures.style import BAD, GRID, INK, MUTED
from whymake.report.scale import Scale
from whymake.report.wording import short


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
    return 0.85 + 0.27 * lines


def forest(axes: Axes, lines: Sequence[Line], scale: Scale, threshold: float | None) -> None:
    """Labels on the left, intervals against the threshold, and the numbers on the right."""
    left, right = _limits(lines, threshold) * scale.factor
    for y, line in enumerate(lines):
        if not isfinite(line.estimate):
            axes.axhline(y, color=GRID, linewidth=0.8, zorder=0)
            continue
        if line.bold:
            axes.axhspan(y - 0.45, y + 0.45, color=line.colour, alpha=0.08, linewidth=0)
        for ends, width in ((line.outer, 0.8), ((line.low, line.high), 2.2)):
            if ends:
                x = np.clip(np.multiply(ends, scale.factor), left, right)
                axes.plot(x, [y, y], color=line.colour, linewidth=width, solid_capstyle="butt")
        axes.plot(
            line.estimate * scale.factor,
            y,
            marker="D" if line.bold else "o",
            markersize=6,
            color=line.colour,
            markerfacecolor="white" if line.hollow else line.colour,
        )
        axes.text(
            1.02,
            y,
            scale.estimate(line.estimate, line.low, line.high),
            transform=axes.get_yaxis_transform(),
            va="center",
            fontsize=9,
            color=line.colour if line.colour != MUTED else INK,
            weight="bold" if line.bold else "normal",
        )
    axes.set(xlim=(left, right), ylim=(len(lines) - 0.4, -0.6), xlabel=scale.axis)
    axes.locator_params(axis="x", nbins=6)
    axes.spines["left"].set_visible(False)
    axes.tick_params(axis="y", length=0)
    axes.set_yticks(range(len(lines)), [short(line.label, 48) for line in lines])
    for label, line in zip(axes.get_yticklabels(), lines, strict=True):
        if line.bold:
            label.set(weight="bold", color=line.colour)
        elif not isfinite(line.estimate):
            label.set(style="italic", color=MUTED)
    if threshold is not None:
        _mark(axes, threshold, scale)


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
        fontsize=8.5,
        color=BAD,
    )
