"""Why the naive difference is not the effect, covariate by covariate.

The naive difference less the regression's coefficient is exactly the sum, over the covariates, of
how far the arms differ in each times its slope (Gelbach 2016). Their order does not matter.
"""

import numpy as np
import pandas as pd

from whymake.data.sample import Sample
from whymake.estimators.base import Task
from whymake.estimators.regression import normal_equations
from whymake.spec.errors import NotApplicable
from whymake.spec.findings import Findings
from whymake.spec.settings.checks import Checks

_NAMED = 8


def naive_gap(task: Task[Sample], checks: Checks) -> Findings:
    """The rows `naive`, `covariate` for each large part, `others` and `adjusted`."""
    sample = task.sample.unselected()
    if not sample.covariates:
        return Findings()
    try:
        model = normal_equations(sample)
    except NotApplicable:  # Nothing is judged here, and `regression` gives the reason.
        return Findings()
    *differences, naive = sample.step * model.products[0] / model.products[0, 0]
    table = pd.DataFrame(
        {"covariate": model.owners, "difference": differences, "slope": model.coefficients}
    ).iloc[1:]
    table["amount"] = table["difference"] * table["slope"]
    parts = table.groupby("covariate", sort=False).sum().reset_index()
    parts["kind"] = [_kind(sample.x[name]) for name in parts["covariate"]]
    parts.loc[parts["kind"] == "category", ["difference", "slope"]] = np.nan
    parts = parts.sort_values("amount", key=np.abs, ascending=False, kind="stable")
    rest = parts["amount"].iloc[_NAMED:]
    rows = [
        {"part": "naive", "amount": naive},
        *parts.iloc[:_NAMED].assign(part="covariate").to_dict("records"),
        *([{"part": "others", "amount": rest.sum()}] if len(rest) else []),
        {"part": "adjusted", "amount": sample.step * model.coefficients[0]},
    ]
    table = pd.DataFrame(rows, columns=["part", *parts.columns])
    table = table.fillna({"covariate": "", "kind": ""})
    return Findings.of(naive_gap=table.assign(dose=sample.dose))


def _kind(column: pd.Series) -> str:
    if column.dtype == "category":
        return "category"
    return "flag" if ((column == 0) | (column == 1)).all() else "number"
