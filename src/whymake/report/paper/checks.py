"""The checks with their outcomes, and the sensitivity analysis."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from whymake.report.paper.markdown import plain
from whymake.report.paper.subject import Subject
from whymake.report.reading import checks_on
from whymake.report.wording import check_names, check_title
from whymake.spec.literature import CHECK_SOURCES
from whymake.spec.words import number

_SENSITIVITY = (
    *("robustness_value", "e_value", "dependent_censoring", "specification_curve"),
    *("trend_sensitivity", "bandwidth_sensitivity", "leave_one_donor_out", "leave_one_period_out"),
)
_ORDER = ("fail", "warn", "not_evaluated", "pass")
_OUTCOMES = {"fail": "failed", "warn": "warned", "not_evaluated": "was not evaluated"}


def checks(subject: Subject) -> Iterator[str]:
    rows = checks_on(subject.findings, subject.answer.estimator)
    rows = rows[~rows["check"].isin(_SENSITIVITY)]
    # At a cutoff, the instrument's strength is that of a jump, which follows no paper.
    rows = rows.assign(uncited=rows["check"].eq("weak_instrument") & (subject.strategy == "cutoff"))
    if lines := outcomes(rows, reliable=subject.reliable):
        yield f"A gate is a check that makes the answer unreliable if it fails.\n\n{lines}"


def sensitivity(subject: Subject) -> Iterator[str]:
    rows = checks_on(subject.findings, subject.answer.estimator)
    rows = rows[rows["check"].isin(_SENSITIVITY)]
    if rows.empty:
        yield "No sensitivity analysis was made."
    elif not subject.reliable:
        yield f"Not interpreted, since the answer is unreliable: {check_names(rows['check'])}."
    else:
        yield "Sensitivity was assessed as follows.\n\n" + "\n".join(
            f"- {_name(row)} {_OUTCOMES.get(row['status'], 'passed')}. {plain(row['message'])}"
            for row in rows.to_dict("records")
        )


def outcomes(rows: pd.DataFrame, *, reliable: bool) -> str:
    """A list. Messages can quote the estimate, so of an unreliable one only figures are given."""
    lines, passed = [], []
    records = sorted(rows.to_dict("records"), key=lambda row: _ORDER.index(row["status"]))
    for row in records:
        if row["status"] == "pass":
            passed.append(row)
            continue
        said = plain(row["message"]) if reliable or row["status"] == "not_evaluated" else ""
        if not said and pd.notna(row["value"]) and pd.notna(row["limit"]):
            said = f"Its statistic was {number(row['value'])}, against {number(row['limit'])}."
        lines.append(f"- {_name(row)} {_OUTCOMES[row['status']]}. {said}".strip())
    others = {row["check"] for row in records if row["status"] != "pass"}
    for gate, lead in ((True, "Gates that passed"), (False, "Checks that passed")):
        own = (r for r in passed if r["check"] not in others and bool(r.get("gate")) == gate)
        if names := dict.fromkeys(_name(row | {"gate": False}) for row in own):
            lines.append(f"- {lead}: {'; '.join(names)}.")
    return "\n".join(dict.fromkeys(lines))


def _name(row: dict[Any, Any]) -> str:
    uncited = row.get("uncited") or row["status"] == "not_evaluated"
    source = "" if uncited else CHECK_SOURCES.get(row["check"], "")
    return f"{check_title(row['check'])} {source}".strip() + ", a gate," * bool(row.get("gate"))
