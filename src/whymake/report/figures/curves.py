"""A mean outcome against each of several covariates, with one line to an arm."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from whymake.report.figures.style import panels
from whymake.report.scale import Scale
from whymake.report.wording import short
from whymake.spec.results import Answer


def by_arm(curves: pd.DataFrame, answer: Answer, kind: str) -> Figure:
    """From `variable`, `arm`, `mean`, `value` and `level`, which is empty unless a category."""
    scale, variables = Scale.of(answer), curves["variable"].unique()
    arms = list(curves["arm"].unique())
    columns = 2 if len(variables) in (2, 4) else 3
    size = 2.9 if len(variables) <= 3 else 2.2
    figure, grid = panels(len(variables), columns, size, sharey=True)
    for axes, variable in zip(grid, variables, strict=True):
        rows = curves[curves["variable"] == variable]
        _panel(axes, rows.assign(mean=rows["mean"] * scale.factor), arms)
        axes.set_xlabel(short(variable, 30))
    label = f"{kind} {short(answer.outcome, 24)}" + ", %" * scale.points
    figure.supylabel(label, fontsize="medium")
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
        crowded = len(names) * max(map(len, names)) > 26
        rotation, side = (35, "right") if crowded else (0, "center")
        axes.set_xticks(np.arange(len(levels)), names, rotation=rotation, ha=side)
        axes.set_xlim(-0.5, len(levels) - 0.5)
    elif rows["value"].nunique() <= 3:
        axes.set_xticks(rows["value"].unique())
