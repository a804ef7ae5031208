"""A pair plot from binned counts, on one pair of axes, since a grid of them is slow to draw."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd

from whymake.report.blocks import Plot
from whymake.report.figures.style import CONTROL, GRID, canvas
from whymake.report.wording import short
from whymake.spec.words import number

_CELL = 0.92


def pair_plot(bins: pd.DataFrame, pairs: pd.DataFrame) -> Plot:
    size, place = len(bins), {name: at for at, name in enumerate(bins["variable"])}
    figure, axes = canvas(1.0 + 0.8 * size)
    for (across, up), cells in pairs.groupby(["x", "y"], sort=False):
        left, row = place[across], place[up]
        bottom = size - 1 - row
        shares = np.zeros((bins["bins"].iloc[row], bins["bins"].iloc[left]))
        shares[cells["y_bin"], cells["x_bin"]] = cells["share"] / cells["share"].max()
        x = left + np.linspace(0, _CELL, shares.shape[1] + 1)
        if across == up:
            heights = bottom + _CELL * shares.diagonal()
            axes.stairs(heights, x, baseline=bottom, fill=True, color=CONTROL, alpha=0.5)
        else:
            y = bottom + np.linspace(0, _CELL, len(shares) + 1)
            shades = np.ma.masked_equal(np.sqrt(shares), 0)
            axes.pcolormesh(x, y, shades, cmap="Blues", vmin=-0.1, vmax=1)
        corners = np.array([[0, 1, 1, 0, 0], [0, 0, 1, 1, 0]]) * _CELL
        axes.plot(left + corners[0], bottom + corners[1], color=GRID, linewidth=0.8)
    middles = np.arange(size) + _CELL / 2
    names = [textwrap.fill(short(name), 14) for name in bins["variable"]]
    spans = [f"{name}\n{_span(axis)}" for name, axis in zip(names, bins.itertuples(), strict=True)]
    axes.set_xticks(middles, spans, fontsize=8)
    axes.set_yticks(middles, names[::-1], fontsize=8)
    axes.set(xlim=(-0.02, size), ylim=(-0.02, size))
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return Plot(
        figure,
        "pairs of variables",
        "Each pair of variables, darker where there are more rows, with each variable's histogram "
        "on the diagonal. Values rise to the right and upwards, over the range under each name.",
    )


def _span(axis: Any) -> str:
    return (
        short(axis.levels, 16)
        if axis.levels
        else f"{number(axis.low, 2)} to {number(axis.high, 2)}"
    )
