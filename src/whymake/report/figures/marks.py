"""Strokes that several figures have in common."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from whymake.report.figures.style import BAD, DASHES, INK, MUTED


def threshold_line(axes: Axes, at: float, *, upright: bool = False, label: str = "") -> None:
    draw = axes.axvline if upright else axes.axhline
    draw(at, color=BAD, linewidth=1, linestyle=DASHES, zorder=1.5, label=label)


def zero_line(axes: Axes, *, upright: bool = False) -> None:
    (axes.axvline if upright else axes.axhline)(0, color=MUTED, linewidth=0.7, zorder=1)


def whiskers(axes: Axes, places: Any, values: pd.DataFrame, *, upright: bool = True) -> None:
    """Points with intervals. The three columns are the estimate and its two ends."""
    middle, low, high = values.to_numpy(float).T
    (axes.vlines if upright else axes.hlines)(places, low, high, color=INK, linewidth=1.1)
    axes.plot(*((places, middle) if upright else (middle, places)), "o", color=INK, markersize=4)
