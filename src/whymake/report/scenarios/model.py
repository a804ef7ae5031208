"""The structural causal model: its arrows, its mechanisms, and the data behind them."""

from collections.abc import Iterator
from math import isfinite
from typing import Any

import numpy as np
import pandas as pd

from whymake.report.blocks import Block, Details, Grid, Plot, Text, View, shows
from whymake.report.figures.drawing import draw
from whymake.report.figures.lettering import wrapped
from whymake.report.figures.style import CONTROL, GRID, WIDTH, canvas
from whymake.report.wording import short
from whymake.spec.checks import NOISE_INDEPENDENCE
from whymake.spec.words import count, number

_MECHANISMS = {"empirical": "As observed", "lag": "An earlier value"}
_CELL, _SPARE = 0.92, 0.5
_PIXELS: dict[str, Any] = {"aspect": "auto", "interpolation": "none", "origin": "lower"}


@shows("mechanisms")
def section(view: View, mechanisms: pd.DataFrame) -> Iterator[Block]:
    """For the whole run."""
    edges, method = view.findings["model_edges"], view.findings["model"].iloc[0]
    signs = ("+" if slope > 0 else "−" if slope < 0 else "" for slope in edges["slope"])
    pairs = zip(signs, edges["strength"], strict=True)
    labels = [f"{sign}{value:.2f}" if isfinite(value) else "" for sign, value in pairs]
    yield draw(
        view.findings["model_nodes"],
        edges.assign(label=labels),
        "strength of the arrows",
        "An arrow's strength is how many standard deviations its effect moves for one of its "
        "cause, with the other causes held fixed. Its sign is that of the mean slope. Treatments "
        "are what scenarios change.",
    )
    yield Details("Each arrow's strength and slope", [_arrows(edges)])
    yield _mechanisms(mechanisms, view.findings["checks"])
    yield Text(
        f"The mechanisms are fitted to {count(int(method['rows']), 'row')}. For the intervals they "
        f"are chosen and fitted again {view.settings.model.resamples:,} times, with random weights "
        f"on {method['resampled']}.",
        "small",
    )
    yield _pair_plot(view.findings["model_bins"], view.findings["model_pairs"])


def _arrows(edges: pd.DataFrame) -> Grid:
    names = {"source": "Cause", "target": "Effect", "strength": "Strength", "slope": "Slope"}
    return Grid(
        edges.loc[edges["kind"] == "arrow", list(names)].rename(columns=names),
        "The slope is the mean change for one more unit of the cause. A category has none, and an "
        "arrow that the data cannot single out has neither figure.",
    )


def _mechanisms(table: pd.DataFrame, checks: pd.DataFrame) -> Grid:
    noise = checks[checks["check"] == NOISE_INDEPENDENCE.name].set_index("outcome")["status"]
    noisy = table["variable"].where(table["mechanism"] != "deterministic")
    shapes = table["shape"].mask(
        ~table["chosen"] & (table["shape"] != ""), table["shape"] + " (as set)"
    )
    frame = {
        "Variable": table["variable"],
        "Type": table["type"].str.capitalize(),
        "Mechanism": table["mechanism"].replace(_MECHANISMS).str.capitalize(),
        "Shape": shapes.str.capitalize().replace("", "–"),
        "Held-out fit": table["fit"].map("{:.3f}".format, "ignore"),
        "If linear": table["linear_fit"].map("{:.3f}".format, "ignore"),
        "Status": noisy.map(noise),
    }
    return Grid.of(
        frame,
        "The fit is R² on held-out rows, on the mechanism's own scale, or else the share of "
        "deviance removed. For “zero or”, it and the shape are those of whether a row is zero. The "
        "status is that of the test that the noise is independent of the causes.",
    )


def _pair_plot(bins: pd.DataFrame, pairs: pd.DataFrame) -> Plot:
    """From binned counts, on one pair of axes, since a grid of them is slow to draw."""
    size, place = len(bins), {name: at for at, name in enumerate(bins["variable"])}
    figure, axes = canvas(min(0.6 + 1.0 * size, 4.8))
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
            shades = np.ma.masked_equal(np.sqrt(shares), 0)
            box = (left, left + _CELL, bottom, bottom + _CELL)
            axes.imshow(shades, "Blues", vmin=-0.1, vmax=1, extent=box, **_PIXELS)
        corners = np.array([[0, 1, 1, 0, 0], [0, 0, 1, 1, 0]]) * _CELL
        axes.plot(left + corners[0], bottom + corners[1], color=GRID, linewidth=0.8)
    for at, axis in enumerate(bins.itertuples()):
        room = (size + _SPARE - at) / (size + _SPARE) * WIDTH - 10
        label = f"{wrapped(short(axis.variable, 30), room)}\n{wrapped(_span(axis), room)}"
        axes.text(at, size - at - 0.04, label, va="bottom")
    axes.set(xlim=(-0.02, size + _SPARE), ylim=(-0.02, size))
    axes.set_axis_off()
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
