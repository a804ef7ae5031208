"""Each method, refitted on data that was altered so that the right answer is known."""

from collections.abc import Iterator

import pandas as pd

from whymake.report.blocks import Block, Details, Grid, Text, View
from whymake.report.checks.common import featured, methods, statuses
from whymake.report.scale import Scale
from whymake.report.wording import check_title
from whymake.spec.capabilities import ESTIMATORS
from whymake.spec.words import number

_RULE = (
    "A refuter warns when its gap is over the limit: half a standard error (two for the permuted "
    "outcome), or more if the refits scatter enough for chance to explain it. Refits are quicker "
    "than the real fit, so they are compared with quick refits of the unaltered rows."
)


def refuters(view: View) -> Iterator[Block]:
    if (rows := view.findings["refuters"]).empty:
        return
    name, scale = featured(view, rows), Scale.of(view.answer)
    own, others = rows[rows["estimator"] == name], rows[rows["estimator"] != name]
    caption = f"{ESTIMATORS[name].title}{scale.within}. {_RULE}"
    yield Grid(_refuted(view, own).drop(columns="Method"), caption)
    tests = [
        f"Apart from these, the effect's own permutation p-value is {number(row.p_effect, 2)}, "
        f"from {row.refits} shuffles of {row.rows:,} rows. It asks whether the effect could be "
        "zero, if the covariates are all the confounders. It cannot be below "
        f"{number(1 / (row.refits + 1), 2)}, and on capped rows it misses more than the interval."
        for row in own.dropna(subset="p_effect").itertuples()
    ]
    yield from map(Text, tests)
    if len(others):
        yield Details("The other methods' refuters", [Grid(_refuted(view, others))])


def _refuted(view: View, rows: pd.DataFrame) -> pd.DataFrame:
    scale = Scale.of(view.answer)
    figures = ("expected", "observed", "gap", "limit")
    table = {
        "Method": methods(rows),
        "Refuter": rows["check"].map(check_title),
        **{name.capitalize(): rows[name] * scale.factor for name in figures},
        "Refits": rows["refits"].astype(int),
        "Rows": rows["rows"].astype(int),
        "Status": statuses(view, rows, rows["check"]),
    }
    return pd.DataFrame(table)
