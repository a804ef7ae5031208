"""Wrapping a panel estimate up as a fit."""

from dataclasses import replace

import pandas as pd

from whymake.estimators.base import Fit
from whymake.spec.findings import Findings
from whymake.spec.results import Estimate


def fit_of(result: Estimate, *notes: str, drift: float, **tables: pd.DataFrame) -> Fit:
    """`drift` is the bias from the treated units gaining one on the others in each period."""
    note = " ".join(filter(None, [result.note, *notes]))
    tables["drift"] = pd.DataFrame({"bias": [float(drift)]})
    return Fit(replace(result, note=note), Findings(tables))
