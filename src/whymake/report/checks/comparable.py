"""Whether the arms can be compared: overlap, weights and balance."""

from collections.abc import Iterator
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.ticker import PercentFormatter

from whymake.report.blocks import Block, Details, Grid, Heading, Plot, Text, View
from whymake.report.figures.plots import zero_line
from whymake.report.figures.style import CONTROL, GRID, MUTED, PRIMARY, SERIES, TREATED, canvas
from whymake.report.nouns import Noun
from whymake.report.reading import (
    featured,
    finding,
    fixed,
    method_title,
    methods,
    percent,
    statuses,
    warnings,
)
from whymake.report.wording import opening, short
from whymake.spec import checks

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
            "Share of the population": percent(holes["share"]),
            "Beyond chance": holes["real"].map({True: "yes", False: "unclear"}),
        }
        yield Grid.of(table, "Where regions overlap, the first one counts.")
    if "propensities" in view.findings:
        yield _propensities(view.findings["propensities"], view.noun)


def _propensities(bins: pd.DataFrame, noun: Noun) -> Plot:
    figure, axes = canvas(2.2)
    edges = [*bins["low"], bins["high"].iloc[-1]]
    axes.stairs(bins["treated"], edges, fill=True, color=TREATED, label="Treated")
    axes.stairs(-bins["control"], edges, fill=True, color=CONTROL, label="Control")
    zero_line(axes)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.yaxis.set_major_formatter(lambda share, _: f"{100 * abs(share):.4g}%")
    axes.set(xlabel="Predicted chance of treatment", ylabel="Share of the arm")
    figure.legend(loc="outside upper right", ncols=2)
    caption = (
        f"The propensity score: each {noun.singular}'s chance of treatment, given the covariates. "
        f"Where there is a bar on one side only, {noun.plural} have no one to be compared with."
    )
    return Plot(figure, "overlap", caption)


def weights(view: View) -> Iterator[Block]:
    if view.settings.randomised:  # Its weights are all but equal.
        yield from warnings(view, checks.EFFECTIVE_SAMPLE_SIZE)
        return
    yield from finding(view, checks.EFFECTIVE_SAMPLE_SIZE)
    if (rows := view.findings["weights"]).empty or not view.settings.report.full:
        return
    data = view.settings.data
    units = "clusters" if data.cluster or data.time else view.noun.plural
    table = {
        "Method": methods(view, rows),
        "Status": statuses(view, rows, checks.EFFECTIVE_SAMPLE_SIZE.name),
        "Arm": rows["arm"],
        opening(units): rows["units"].astype(int),
        "Effective size": rows["effective"].round().astype(int),
        "Heaviest weight": percent(rows["largest"], 2),
        "Negative weights": percent(rows["negative"], 0),
    }
    caption = "The heaviest weight is a share of its arm's total."
    if rows["negative"].any():
        caption += " A regression has implicit weights, and extrapolates by negative ones."
    else:
        del table["Negative weights"]
    yield Grid.of(table, caption)


def balance(view: View) -> Iterator[Block]:
    if (rows := view.findings["balance"]).empty:
        yield from warnings(view, checks.BALANCE)
        if view.settings.randomised and not view.settings.covariates:
            yield Text("List `covariates` to check that the randomisation made the arms alike.")
        return
    yield from finding(view, checks.BALANCE)
    yield _love(view, rows[rows["kind"] == "mean"], featured(view, rows))
    if view.settings.report.full:
        tables: list[Block] = [Text(_DEFINITIONS, "small")]
        for each, own in rows.groupby("estimator", sort=False):
            tables += [Heading(_weighted_by(view, each), 4), _balance_table(own)]
        yield Details("The balance tables", tables)


def _weighted_by(view: View, estimator: object) -> str:
    """An experiment's balance is that of its arms, under no estimator."""
    return method_title(view, str(estimator)) if estimator else "As assigned"


def _love(view: View, means: pd.DataFrame, name: str) -> Plot:
    own, limit = means[means["estimator"] == name], view.settings.checks.balance_limit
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
            after,
            at,
            marker,
            color=colour,
            label=_weighted_by(view, each),
            zorder=3 + (each == name),
        )
    axes.set_yticks(at, map(short, terms))
    axes.set(xlabel="Treated minus controls, in standard deviations", ylim=(-0.6, len(at) - 0.4))
    figure.legend(loc="outside upper center", ncols=3 if means["estimator"].nunique() > 3 else 4)
    caption = (
        f"Standardised mean differences. {'Adjustment' if name else 'Randomisation'} should bring "
        f"each into the grey band of ±{limit:g}, and one outside it fails only if chance cannot "
        "explain it. The check also compares spreads, which are not drawn."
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
