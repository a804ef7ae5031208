"""Picking out rows of the estimates and the checks of one outcome and contrast."""

from collections.abc import Iterator

import pandas as pd

from whymake.report.blocks import Block, Callout, Text, View
from whymake.report.scale import to_places
from whymake.report.wording import BADGES, Tone
from whymake.spec.capabilities import ESTIMATORS, gates_of
from whymake.spec.check import Check
from whymake.spec.findings import Findings
from whymake.spec.words import count

ADJUSTED_P = (
    "Each p-value is multiplied by the number of tests (Bonferroni), since among several, one can "
    "be small by luck."
)
_BAD_CONTROLS = ("collider", "mediator", "consequence")
_TONES: dict[str, Tone] = {"warn": "warn", "fail": "bad"}


def own_row(findings: Findings, estimator: str) -> pd.Series:
    """An estimator's row of the estimates, and not that of its cautionary fit."""
    rows = findings.where(estimator=estimator)["estimates"]
    return rows[rows["adjustment"] != "everything"].iloc[0]


def checks_on(findings: Findings, estimator: str) -> pd.DataFrame:
    """The design's checks and this estimator's, with `gate` set on those that can veto it."""
    rows = findings.where(estimator=estimator)["checks"]
    return rows.assign(gate=rows["check"].isin([gate.name for gate in gates_of(estimator)]))


def rows_of(view: View, n: float) -> str:
    """A number of the table's rows. A panel's noun is that of its units, and does not serve."""
    return count(int(n), "row") if view.settings.kind == "panel" else view.noun.count(n)


def bad_controls(findings: Findings) -> pd.DataFrame:
    """The rows of `roles` for the variables that bring bias when adjusted for."""
    roles = findings["roles"]
    return roles[roles["role"].isin(_BAD_CONTROLS)]


def signed_outcome(findings: Findings) -> bool:
    """Whether the outcome mixes gains and losses, so that a share of its mean would mislead."""
    summary = findings["data_summary"]
    return bool(summary.loc[summary["role"] == "outcome", "any_negative"].any())


def vetoes(findings: Findings, estimator: str) -> pd.DataFrame:
    """The failed gates of an estimator."""
    rows = checks_on(findings, estimator)
    return rows[rows["gate"] & (rows["status"] == "fail")]


def finding(view: View, *checks: Check) -> Iterator[Block]:
    """What these checks say of the primary estimator, and their warnings on any other."""
    for check in checks:
        rows = checks_on(view.findings, view.primary.estimator)
        rows = rows[(rows["check"] == check.name) & ~rows["status"].isin(list(_TONES))]
        yield from map(Text, rows["message"])
        yield from warnings(view, check)


def warnings(view: View, *checks: Check) -> Iterator[Block]:
    """Their warnings and failures alone. Another method's is left out if the primary has it."""
    table, primary = view.findings["checks"], ("", view.primary.estimator)
    for check in checks:
        rows = table[(table["check"] == check.name) & table["status"].isin(list(_TONES))]
        own = rows["estimator"].fillna("").isin(primary)
        for row in rows[own].to_dict("records"):
            yield Callout(row["message"], _TONES[row["status"]], f"{BADGES[row['status']][0]}.")
        for row in rows[~own & ~rows["status"].isin(rows["status"][own])].to_dict("records"):
            title = f"{method_title(view, row['estimator'])}, which does not give the answer."
            yield Callout(row["message"], "warn", title)


def label(view: View, column: str) -> str:
    """A column's name for readers, as plain text."""
    return view.settings.report.labels.get(column) or column


def method_title(view: View, estimator: str) -> str:
    return ESTIMATORS[estimator].about((view.answer or view.answers[0]).kind).title


def methods(view: View, table: pd.DataFrame) -> pd.Series:
    return table["estimator"].map(lambda name: method_title(view, name))


def statuses(view: View, table: pd.DataFrame, check: str | pd.Series) -> list[str]:
    """The status of this check for the estimator of each row."""
    known = view.findings["checks"].groupby(["estimator", "check"])["status"].first()
    keys = table[["estimator"]].assign(check=check).itertuples(index=False, name=None)
    return [known.get(key, "not_evaluated") for key in keys]


def featured(view: View, table: pd.DataFrame) -> str:
    """The primary estimator if the table has it, or else the last one, which assumes least."""
    names = list(table["estimator"])
    return view.primary.estimator if view.primary.estimator in names else names[-1]


def percent(shares: pd.Series, places: int = 1) -> pd.Series:
    return shares.map(lambda share: "–" if pd.isna(share) else f"{share:.{places}%}")


def fixed(values: pd.Series) -> pd.Series:
    """To three places, for figures on a scale of 1."""
    return values.astype(float).map(lambda value: to_places(value, 3))
