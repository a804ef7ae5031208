"""The outcome and the covariates by arm, before any adjustment."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from whymake.report.blocks import Block, Details, Facts, Grid, Plot, Text, View, shows
from whymake.report.figures.plots import by_arm
from whymake.report.figures.style import canvas
from whymake.report.headline import named
from whymake.report.reading import label
from whymake.report.wording import short
from whymake.spec.results import Answer
from whymake.spec.words import value_of

_ARMS = {
    "control": "Control",
    "treated": "Treated",
    "lower": "Lower doses",
    "higher": "Higher doses",
    "all": "All",
}
_UNFOLDED = 12


@shows("data_summary")
def section(view: View, summary: pd.DataFrame) -> Iterator[Block]:
    others = (view.findings[name] for name in ("data_crosstabs", "data_trends", "data_histogram"))
    summary, counts, trends, histogram = (t.replace({"arm": _ARMS}) for t in (summary, *others))
    yield from _arms(summary, view, view.primary)
    if "data_notes" in view.findings:
        yield Text(" ".join(view.findings["data_notes"]["message"]))
    if view.units.points and len(rates := summary[summary["role"] == "outcome"]):
        outcome = named(view.primary.outcome, view.settings)
        yield Text(f"The rate of {outcome}, before any adjustment:")
        yield Facts(dict(zip(rates["arm"], map(view.units.level, rates["mean"]), strict=True)))
        summary = summary.drop(index=rates.index)
    numbers = summary[~summary["variable"].isin(_flags(counts))]
    yield _summary(numbers, view)
    told = [*numbers["variable"], *[view.primary.outcome] * view.units.points]
    counts = counts[~counts["variable"].isin(told)]
    if len(counts):
        table = _crosstabs(counts)
        yield Details("Counts by category", [table], open=len(table.frame) <= _UNFOLDED)
    if len(histogram) and not view.units.points:
        yield _histogram(histogram, view)
    if len(trends):
        yield from _trends(trends, view)


@shows("data_summary")
def summary(view: View, table: pd.DataFrame) -> Iterator[Block]:
    """For a whole run of many comparisons: every variable by arm, in one table."""
    compared = {answer.contrast: answer.compared for answer in view.answers}
    lines: dict[str, dict[str, str]] = {}
    table = table.sort_values("role", key=lambda roles: roles != "outcome", kind="stable")
    for row in table[table["arm"] != "all"].to_dict("records"):
        names = dict(zip(("control", "treated"), compared[row["contrast"]].names, strict=True))
        arm = f"Arm: {names[row['arm']]}" if row["arm"] in names else _ARMS[row["arm"]]
        line = lines.setdefault(row["variable"], {"Variable": label(view, row["variable"])})
        line.setdefault(arm, f"{value_of(row['mean'])} ({value_of(row['sd'])})")
    caption = "Means before any adjustment, outcomes first, with standard deviations in brackets."
    yield Grid.of(list(lines.values()), caption)


def _arms(summary: pd.DataFrame, view: View, answer: Answer) -> Iterator[Block]:
    sizes = summary.groupby("arm")["n"].first()
    if "Treated" in sizes and view.settings.question:
        control, treated = answer.compared.names
        yield Text(
            f"`{view.settings.question.treatment}` is `{treated}` for the {sizes['Treated']:,} "
            f"treated {view.noun.plural}, and `{control}` for the {sizes['Control']:,} controls."
        )


def _flags(counts: pd.DataFrame) -> list[str]:
    """The variables of two values, which their counts describe in full."""
    levels = counts.groupby("variable")["level"].nunique()
    return list(levels.index[levels == 2])


def _summary(summary: pd.DataFrame, view: View) -> Grid:
    lines = []
    for (variable, role), rows in summary.groupby(["variable", "role"], sort=False):
        whole, arms = rows.iloc[-1], rows.iloc[:-1].to_dict("records")
        median, low, high = (value_of(whole[key]) for key in ("median", "q1", "q3"))
        lines.append(
            {
                "Variable": label(view, str(variable)) + f" ({role})" * (role != "covariate"),
                **{arm["arm"]: f"{value_of(arm['mean'])} ({value_of(arm['sd'])})" for arm in arms},
                "Median of all (quartiles)": f"{median} ({low} to {high})",
            }
        )
    return Grid.of(lines, "Each arm's mean, with its standard deviation in brackets.")


def _crosstabs(counts: pd.DataFrame) -> Grid:
    cells = [f"{row.n:,} ({row.share:.1%})" for row in counts.itertuples()]
    table = counts.assign(cell=cells).pivot_table(
        "cell", ["variable", "level"], "arm", "first", sort=False
    )
    table = table.reindex(pd.MultiIndex.from_frame(counts[["variable", "level"]].drop_duplicates()))
    table = table.rename_axis(["Variable", "Value"]).reset_index()
    table["Variable"] = table["Variable"].mask(table["Variable"].duplicated(), "")
    return Grid(table, "Counts, and their share of the arm.")


def _histogram(histogram: pd.DataFrame, view: View) -> Plot:
    figure, axes = canvas(2.0)
    outcome = short(label(view, view.primary.outcome), 60) + view.units.within
    for index, (arm, bins) in enumerate(histogram.groupby("arm", sort=False)):
        shape = (100 * bins["share"], np.append(bins["low"], bins["high"].iloc[-1]))
        axes.stairs(*shape, fill=True, alpha=0.2, color=f"C{index}")
        axes.stairs(*shape, linewidth=1.4, color=f"C{index}", label=str(arm))
    axes.set(xlabel=outcome, ylabel="Share of the arm, %")
    caption = "The outcome in each arm, before any adjustment."
    if histogram["share"].max() > 0.8:
        axes.set_yscale("log")
        caption += " One bar holds nearly all, so the vertical scale is logarithmic."
    figure.legend(loc="outside upper right", ncols=2)
    return Plot(figure, "outcome by arm", caption)


def _trends(trends: pd.DataFrame, view: View) -> Iterator[Block]:
    trends, answer, plural = trends.rename(columns={"x": "value"}), view.primary, view.noun.plural
    dose = trends["role"] == "treatment"
    if dose.any():
        caption = f"The mean outcome among {plural} of a similar dose, before any adjustment."
        yield Plot(by_arm(trends[dose], answer, "Mean"), "outcome by dose", caption)
    if view.settings.report.full and not dose.all():
        yield Plot(
            by_arm(trends[~dose], answer, "Mean"),
            "outcome by covariate",
            f"The mean outcome among {plural} that are alike in one covariate. Where an arm has no "
            "point, it has few of them or none.",
        )
