"""Each method, refitted on data that was altered so that the right answer is known."""

from collections.abc import Iterator
from math import isclose

import numpy as np
import pandas as pd

from whymake.report.blocks import Block, Details, Grid, Text, View
from whymake.report.checks.common import featured, methods, statuses
from whymake.report.reading import own_row
from whymake.report.scale import places_for, to_places
from whymake.report.wording import check_title
from whymake.spec.capabilities import ESTIMATORS
from whymake.spec.words import count, number

_RULE = (
    "A refuter warns when its gap is over the limit: half a standard error (two for the permuted "
    "outcome), or more if the refits scatter enough for chance to explain it."
)


def refuters(view: View) -> Iterator[Block]:
    if (rows := view.findings["refuters"]).empty:
        return
    name = featured(view, rows)
    own, others = rows[rows["estimator"] == name], rows[rows["estimator"] != name]
    caption = f"{ESTIMATORS[name].title}{view.scale.within}. {_RULE}"
    starts = own.loc[own["expected"] != 0, "expected"]
    if not np.allclose(starts, own_row(view.findings, name)["estimate"]):
        caption += (
            " Refits are quicker than the real fit and may use fewer rows, so the expected value "
            "is that of such a refit on unaltered rows, and not the answer."
        )
    yield Grid(_refuted(view, own).drop(columns="Method"), caption)
    yield from _permutation(view, own)
    if len(others):
        yield Details("The other methods' refuters", [Grid(_refuted(view, others))])


def _permutation(view: View, rows: pd.DataFrame) -> Iterator[Block]:
    """A test of the effect itself, which holds only where adjustment removes the confounding."""
    answer = view.answer
    if answer is None or answer.verdict == "unreliable":
        return
    if ESTIMATORS[answer.estimator].strategy != "backdoor":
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
            text += f" It uses only {row['rows']:,} rows, so it can miss what the interval finds."
        yield Text(text)


def _refuted(view: View, rows: pd.DataFrame) -> pd.DataFrame:
    scale = view.scale
    places = places_for(rows["limit"].min() * scale.factor)
    figures = ("expected", "observed", "gap", "limit")
    table = {
        "Method": methods(rows),
        "Refuter": rows["check"].map(check_title),
        **{
            name.capitalize(): (rows[name] * scale.factor).apply(to_places, places=places)
            for name in figures
        },
        "Refits": rows["refits"].astype(int),
        "Rows": rows["rows"].astype(int),
        "Status": statuses(view, rows, rows["check"]),
    }
    return pd.DataFrame(table)
