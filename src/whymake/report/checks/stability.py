"""Whether the estimators behave: refuters, other specifications and calibration."""

from collections.abc import Iterator
from math import isclose

import numpy as np
import pandas as pd

from whymake.report.blocks import Block, Bullets, Grid, Plot, Text, View, shows
from whymake.report.checks.measures import measured
from whymake.report.figures.plots import threshold_line
from whymake.report.figures.style import CONTROL, GRID, INK, PRIMARY, TREATED, panels
from whymake.report.reading import (
    featured,
    finding,
    method_title,
    methods,
    own_row,
    percent,
    statuses,
    warnings,
)
from whymake.report.scale import Scale
from whymake.report.wording import check_title
from whymake.spec import checks
from whymake.spec.capabilities import ESTIMATORS
from whymake.spec.level import confidence, confidence_level
from whymake.spec.words import count, number

_DONE = {
    "placebo_treatment": "The treatment was shuffled, so the estimate should be 0.",
    "permuted_outcome": "The outcome was cut off from the treatment, so it should be 0.",
    "random_common_cause": "A column of noise was adjusted for, so it should not move.",
    "data_subset": "Part of the data was left out at random, so it should not move.",
}
REFUTERS = tuple(_DONE)

_METHODS = {
    "aipw": ("Doubly robust", PRIMARY),
    "ipw": ("Weighting", TREATED),
    "regression": ("Regression", CONTROL),
}


@shows("refuters")
def refuters(view: View, rows: pd.DataFrame) -> Iterator[Block]:
    name = featured(view, rows)
    own = rows[rows["estimator"] == name]
    gaps, limits = zip(
        *(measured(r["check"], r["gap"], r["limit"], view.scale) for r in own.to_dict("records")),
        strict=True,
    )
    table = {
        "Refuter": own["check"].map(check_title),
        "Status": statuses(view, own, own["check"]),
        "Off by": gaps,
        "Passes if": limits,
        "What was done": own["check"].map(_DONE),
    }
    yield Grid.of(table, f"{method_title(view, name)}, averaged over its refits.")
    yield from warnings(view, *(checks.CHECKS[each] for each in REFUTERS))
    yield from _permutation(view, own)


def _permutation(view: View, rows: pd.DataFrame) -> Iterator[Block]:
    """A test of the effect itself, which holds only where adjustment removes the confounding."""
    answer = view.primary
    if answer.verdict == "unreliable" or ESTIMATORS[answer.estimator].strategy != "backdoor":
        return
    for row in rows.dropna(subset="p_effect").to_dict("records"):
        least = 1 / (row["refits"] + 1)
        text = (
            "The shuffled outcomes also test whether the effect could be zero. That permutation "
            f"p-value is {number(row['p_effect'], 2)}"
            f"{', the least possible' * isclose(row['p_effect'], least)} "
            f"with {count(int(row['refits']), 'shuffle')}."
        )
        if row["rows"] < own_row(view.findings, row["estimator"])["n"]:
            used = view.noun.count(row["rows"])
            text += f" It uses only {used}, so it can miss what the interval finds."
        yield Text(text)


def specifications(view: View) -> Iterator[Block]:
    if len(curve := view.findings["specifications"]) < 2:
        yield from warnings(view, checks.LINEAR_MODEL, checks.AGREEMENT)
        return
    yield from finding(view, checks.SPECIFICATION_CURVE, checks.LINEAR_MODEL, checks.AGREEMENT)
    if len(curve) > 2:  # The sentence gives both ends of the range.
        yield _plot(
            curve.sort_values("estimate", kind="stable"), view.scale, view.primary.threshold
        )
    sets = curve.groupby("set")["adjusted"].first()
    if len(sets) > 1:
        yield Bullets([f"Set {n} adjusts for {names}." for n, names in sets.items()])


def _plot(curve: pd.DataFrame, scale: Scale, threshold: float) -> Plot:
    caption = (
        f"The specification curve. Each column is one analysis: its {confidence()} interval above, "
        "and its choices below. The dashed line is the threshold."
    )
    choices = {_METHODS[m][0]: curve["method"] == m for m in sorted(set(curve["method"]))}
    if curve["set"].nunique() > 1:
        choices |= {f"Set {n}": curve["set"] == n for n in sorted(set(curve["set"]))}
    if curve["trim"].nunique() > 1:
        choices |= {
            f"Trimmed at {trim:.0%}" if trim else "Not trimmed": curve["trim"] == trim
            for trim in sorted(set(curve["trim"]))
        }
        caption += (
            " Trimming drops those whose chance of treatment is that close to 0% or 100%, which "
            "changes whom the answer is about."
        )
    heights = [1.6, 0.19 * len(choices)]
    figure, (top, bottom) = panels(
        2, 1, sum(heights) / 2 + 0.15, height_ratios=heights, sharex=True
    )
    at, colours = np.arange(len(curve)), curve["method"].map(lambda m: _METHODS[m][1]).to_numpy()
    low, high = (curve[end] * scale.factor for end in ("ci_low", "ci_high"))
    top.vlines(at, low, high, colours, alpha=0.5)
    top.scatter(at, curve["estimate"] * scale.factor, c=colours, s=18, zorder=3)
    threshold_line(top, threshold * scale.factor)
    top.set(
        ylabel=f"Effect{scale.within}".replace(", ", ",\n"), xticks=[], xlim=(-0.6, len(at) - 0.4)
    )
    for line, chosen in enumerate(choices.values()):
        bottom.axhline(line, color=GRID, linewidth=0.7, zorder=0)
        bottom.scatter(at[chosen], np.full(chosen.sum(), line), c=colours[chosen], s=14, marker="s")
    bottom.set_yticks(range(len(choices)), choices, color=INK)
    bottom.set(ylim=(len(choices) - 0.4, -0.6))
    return Plot(figure, "specifications", caption)


def calibration(view: View) -> Iterator[Block]:
    if (rows := view.findings["calibration"]).empty:
        yield from finding(view, checks.CALIBRATION)
        return
    scale, runs = view.scale, int(rows["repetitions"].iloc[0])
    errors = zip(rows["bias"] * scale.factor, rows["bias_error"] * scale.factor, strict=True)
    table = {
        "Method": methods(view, rows),
        "Status": statuses(view, rows, checks.CALIBRATION.name),
        "Bias": [f"{number(bias, 2)} ± {number(error, 1)}" for bias, error in errors],
        "Typical error": rows["rmse"] * scale.factor,
        "Interval width": rows["width"] * scale.factor,
        "Coverage": percent(rows["coverage"], 0),
        "Power": percent(rows["power"], 0),
    }
    yield Grid.of(
        table,
        f"An effect of {scale.amount(rows['truth'].iloc[0])} was planted in {runs:,} simulations. "
        "The bias is the mean error, with the simulation's standard error. "
        f"Coverage is how often the {confidence()} interval held it, give or take "
        f"{100 * np.sqrt(confidence_level() * (1 - confidence_level()) / runs):.0f} points. Power "
        "is how often the interval lay wholly on the true side of the threshold. The simulation "
        "has no hidden confounder.",
    )
    yield from warnings(view, checks.CALIBRATION)
