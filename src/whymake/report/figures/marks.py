"""Strokes that the figures of strata, doses and uplift have in common."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from whymake.report.blocks import View
from whymake.report.figures.style import INK, MUTED
from whymake.report.scale import Scale


def effect_axis(view: View) -> str:
    return Scale.of(view.answer).axis(view.answer.outcome) if view.answer else "Effect"


def zero_line(axes: Axes, *, upright: bool = False) -> None:
    (axes.axvline if upright else axes.axhline)(0, color=MUTED, linewidth=0.7, zorder=1)


def whiskers(axes: Axes, places: Any, values: pd.DataFrame, *, upright: bool = True) -> None:
    """Points with intervals. The three columns are the estimate and its two ends."""
    middle, low, high = values.to_numpy(float).T
    (axes.vlines if upright else axes.hlines)(places, low, high, color=INK, linewidth=1.1)
    axes.plot(*((places, middle) if upright else (middle, places)), "o", color=INK, markersize=4)
