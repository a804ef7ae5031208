"""Why a predictive model answers differently: the change, split among the graph's paths."""

import textwrap
from collections.abc import Iterator
from math import isfinite
from typing import Any

import numpy as np
import pandas as pd

from whymake.report.blocks import Block, Details, Grid, Heading, Plot, Text
from whymake.report.figures.plots import zero_line
from whymake.report.figures.style import CONTROL, INK, PRIMARY, TREATED, canvas
from whymake.report.scale import Scale
from whymake.report.scenarios.statement import scale_of
from whymake.report.scenarios.wording import counterfactual
from whymake.report.wording import short
from whymake.spec.findings import Findings
from whymake.spec.level import confidence

_MOST_DRAWN = 3
_REST = "Other paths, or later periods"


def explain(name: str, own: Findings) -> Iterator[Block]:
    """For one scenario."""
    totals = counterfactual(own["scenarios"]).set_index("variable")
    yield Heading("How the change travels", 4)
    for place, outcome in enumerate(own["scenario_outcomes"].itertuples()):
        total = totals.loc[outcome.variable]
        paths, scale = (
            own.where(variable=outcome.variable)["scenario_paths"],
            scale_of(total["type"]),
        )
        blocks: list[Block] = []
        if paths.empty:
            blocks.append(Text("Unmeasured causes keep the change from being split among paths."))
        elif len(paths) > 1 and paths["change"].notna().all():
            if place < _MOST_DRAWN:
                blocks.append(_bars(name, outcome, total, paths, scale))
            blocks.append(_table(paths, scale))
        blocks.append(Text(_ridge(outcome, scale)))
        yield from [Details(f"`{outcome.variable}`", blocks)] if place else blocks


def _ridge(outcome: Any, scale: Scale) -> str:
    def amount(change: float, per_unit: float) -> str:
        each = (
            f", a slope of {scale.figure(per_unit)} per unit changed" if isfinite(per_unit) else ""
        )
        return scale.amount(change) + each

    return (
        f"A predictive model (a ridge regression of `{outcome.variable}` on all else) finds "
        f"{amount(outcome.ridge, outcome.ridge_per_unit)}. It holds those variables fixed, so at "
        f"best it finds the direct path. The causal model lets them respond, and finds "
        f"{amount(outcome.change, outcome.per_unit)}."
    )


def _table(paths: pd.DataFrame, scale: Scale) -> Grid:
    table = {
        "Path": paths["path"].replace("", _REST),
        "Change": [_change(row, scale) for row in paths.itertuples()],
    }
    if paths["per_unit"].notna().all():
        table["Slope"] = [scale.figure(float(f"{v:.3g}")) for v in paths["per_unit"]]
    return Grid.of(
        table,
        f"Each path's part of the change{scale.within}, with a {confidence()} interval if it has "
        "any noise. Where two paths interact, the interaction counts towards the one listed later.",
    )


def _change(path: Any, scale: Scale) -> str:
    if np.isclose(path.ci_low, path.ci_high, rtol=1e-6, atol=0):
        return scale.figure(path.change)
    return scale.estimate(path.change, path.ci_low, path.ci_high)


def _label(path: Any, *, whole: bool) -> str:
    if not path.path:
        return _REST
    return path.path if whole else f"Via {path.through}" if path.through else "Direct"


def _bars(name: str, outcome: Any, total: pd.Series, paths: pd.DataFrame, scale: Scale) -> Plot:
    starts = set(paths["start"]) - {""}
    labels = [_label(row, whole=len(starts) > 1) for row in paths.itertuples()]
    labels = [textwrap.fill(short(t, 80), 44) for t in (*labels, "All paths", "Ridge regression")]
    changes = scale.factor * np.array([*paths["change"], total["change"], outcome.ridge])
    margins = scale.factor * np.array([*paths["ci_high"], total["ci_high"]]) - changes[:-1]
    figure, axes = canvas(0.9 + 0.38 * len(labels))
    places = np.arange(len(labels))
    axes.barh(places, changes, 0.6, color=[*[CONTROL] * len(paths), PRIMARY, TREATED])
    axes.errorbar(changes[:-1], places[:-1], xerr=np.abs(margins), fmt="none", color=INK, capsize=2)
    zero_line(axes, upright=True)
    axes.set_yticks(places, labels)
    axes.invert_yaxis()
    axes.set_xlabel(f"Change in {short(outcome.variable, 28)}{scale.within}")
    caption = "The blue paths add up to the green total. The orange bar is the regression's."
    return Plot(figure, f"paths of {name} to {outcome.variable}", caption)
