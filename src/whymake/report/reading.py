"""Picking out rows of the estimates and the checks of one outcome and contrast."""

import pandas as pd

from whymake.spec.capabilities import gates_of
from whymake.spec.findings import Findings

_BAD_CONTROLS = ("collider", "mediator", "consequence")


def own_row(findings: Findings, estimator: str) -> pd.Series:
    """An estimator's row of the estimates, and not that of its cautionary fit."""
    rows = findings.where(estimator=estimator)["estimates"]
    return rows[rows["adjustment"] != "everything"].iloc[0]


def checks_on(findings: Findings, estimator: str) -> pd.DataFrame:
    """The design's checks and this estimator's, with `gate` set on those that can veto it."""
    rows = findings.where(estimator=estimator)["checks"]
    return rows.assign(gate=rows["check"].isin([gate.name for gate in gates_of(estimator)]))


def bad_controls(findings: Findings) -> pd.DataFrame:
    """The rows of `roles` for the variables that bring bias when adjusted for."""
    roles = findings["roles"]
    return roles[roles["role"].isin(_BAD_CONTROLS)]


def vetoes(findings: Findings, estimator: str) -> pd.DataFrame:
    """The failed gates of an estimator."""
    rows = checks_on(findings, estimator)
    return rows[rows["gate"] & (rows["status"] == "fail")]
