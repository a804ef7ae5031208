"""Whether the arms can be compared: overlap, weights and balance."""

from collections.abc import Iterator
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.ticker import PercentFormatter

from whymake.report.blocks import Block, Details, Grid, Heading, Plot, Text, View
from whymake.report.figures.plots import zero_line
from whymake.report.figures.style import CONTROL, GRID, MUTED, PRIMARY, SERIES, TREATED, canvas
from whymake.report.reading import featured, finding, fixed, methods, percent, statuses
from whymake.report.wording import short
from whymake.spec import checks
from whymake.spec.capabilities import ESTIMATORS

_PLOTTED = 20
_DEFINITIONS = (
    "A difference is (treated mean − control mean) / √((treated variance + control variance) / 2), "
    "with the unadjusted variances both before and after, and p(1 − p) for a proportion. A "
    "variance ratio is 1 when the arms have the same spread. KS is the greatest gap between their "
    "cumulative distributions."
)


def overlap(view: View) -> Iterator[Block]:
    yield from finding(view, checks.OVERLAP)
    if len(holes := view.findings["holes"]) > 1:
        table = {
            "Region": holes["hole"],
            "Share of those asked about": percent(holes["share"]),
            "Beyond chance": holes["real"].map({True: "yes", False: "unclear"}),
        }
        yield Grid.of(table, "A row is counted in the first region that holds it.")
    if "propensities" in view.findings:
        yield _propensities(view.findings["propensities"])


def _propensities(bins: pd.DataFrame) -> Plot:
    figure, axes = canvas(2.6)
    edges = [*bins["low"], bins["high"].iloc[-1]]
    axes.stairs(bins["treated"], edges, fill=True, color=TREATED, label="Treated")
    axes.stairs(-bins["control"], edges, fill=True, color=CONTROL, label="Control")
    zero_line(axes)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.yaxis.set_major_formatter(lambda share, _: f"{100 * abs(share):.4g}%")
    axes.set(xlabel="Predicted chance of treatment", ylabel="Share of the arm")
    figure.legend(loc="outside upper right", ncols=2)
    caption = (
        "Each row's chance of treatment, from flexible models that did not see that row. Where "
        "there is a bar on one side only, rows have few counterparts or none."
    )
    return Plot(figure, "overlap", caption)


def weights(view: View) -> Iterator[Block]:
    if (rows := view.findings["weights"]).empty or "balance" not in view.findings:
        return
    data = view.settings.data
    table = {
        "Method": methods(rows),
        "Arm": rows["arm"],
        "Clusters" if data.cluster or data.time else "Rows": rows["units"].astype(int),
        "Effective size": rows["effective"].round().astype(int),
        "Heaviest row": percent(rows["largest"], 2),
        "Heaviest five": percent(rows["largest_five"], 2),
        "Negative weights": percent(rows["negative"], 0),
        "Status": statuses(view, rows, checks.EFFECTIVE_SAMPLE_SIZE.name),
    }
    caption = (
        "The effective size is the number of equal weights that would be as precise. Heavy rows "
        "are shown by their share of the arm's weight."
    )
    if rows["negative"].any():
        caption += " A regression weights rows implicitly, and extrapolates by negative weights."
    else:
        del table["Negative weights"]
    yield Grid.of(table, caption)


def balance(view: View) -> Iterator[Block]:
    if (rows := view.findings["balance"]).empty:
        if view.settings.randomised and not view.settings.covariates:
            yield Text("List `covariates` to check that the randomisation made the arms alike.")
        return
    yield from finding(view, checks.BALANCE)
    name = featured(view, rows)
    yield _love(rows[rows["kind"] == "mean"], name, view.settings.checks.balance_limit)
    tables: list[Block] = [Text(_DEFINITIONS, "small")]
    for each, own in rows.groupby("estimator", sort=False):
        tables += [Heading(_weighted_by(each), 4), _balance_table(own)]
    yield Details("The balance tables", tables)


def _weighted_by(estimator: object) -> str:
    """An experiment's balance is that of its arms, under no estimator."""
    return ESTIMATORS[str(estimator)].title if estimator else "As assigned"


def _love(means: pd.DataFrame, name: str, limit: float) -> Plot:
    own = means[means["estimator"] == name]
    order = own[["before", "after"]].abs().max(axis=1).nlargest(_PLOTTED).index[::-1]
    terms, at = own["term"][order], np.arange(len(order))
    figure, axes = canvas(1.35 + 0.24 * len(terms))
    axes.axvspan(-limit, limit, color=GRID)
    zero_line(axes, upright=True)
    if name:
        before = own["before"][order]
        axes.plot(before, at, "o", color=MUTED, markersize=9, fillstyle="none", label="Unadjusted")
    looks = zip(cycle(SERIES[:2] + SERIES[3:]), cycle("s^vDP"))
    for each, rows in means.groupby("estimator", sort=False):
        colour, marker = (PRIMARY, "o") if each == name else next(looks)
        after = rows.groupby("term")["after"].first().reindex(terms)
        axes.plot(
            after, at, marker, color=colour, label=_weighted_by(each), zorder=3 + (each == name)
        )
    axes.set_yticks(at, map(short, terms))
    axes.set(xlabel="Treated minus controls, in standard deviations", ylim=(-0.6, len(at) - 0.4))
    figure.legend(loc="outside upper center", ncols=3 if means["estimator"].nunique() > 3 else 4)
    caption = (
        f"{'Adjustment' if name else 'Randomisation'} should bring every covariate into the grey "
        f"band of ±{limit:g}. A difference outside it fails the check only if chance cannot "
        "explain it."
    )
    if (total := int(own["columns"].iloc[0])) > len(terms):
        caption += f" Of {total:,} columns, the {len(terms)} that differ most are shown."
    return Plot(figure, "balance", caption)


def _balance_table(rows: pd.DataFrame) -> Grid:
    columns = {
        "before": "Difference before",
        "after": "Difference after",
        "chance": "Chance gives up to",
        "variance_ratio_before": "Variance ratio before",
        "variance_ratio_after": "Variance ratio after",
        "ks_before": "KS before",
        "ks_after": "KS after",
    }
    if not rows["estimator"].iloc[0]:
        columns = {"after": "Difference", "chance": columns["chance"]}
    table = rows.reindex(columns=list(columns)).apply(fixed).rename(columns=columns)
    table.insert(
        0, "Covariate", rows["term"].mask(rows["kind"] == "mean", "`" + rows["term"] + "`")
    )
    return Grid(table)
