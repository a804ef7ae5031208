"""Saying so when a method leaves out part of the population that was asked about."""

from dataclasses import replace

from whymake.spec.checks import ROWS_LEFT_OUT
from whymake.spec.findings import Findings
from whymake.spec.results import Estimate

_WHOSE = {"att": "treated rows", "atc": "control rows"}


def trimmed(estimand: str) -> str:
    """Its name once rows are left out. Other estimands describe no fixed population anyway."""
    return f"{estimand}_trimmed" if estimand in ("ate", "att", "atc") else estimand


def omitting(
    estimate: Estimate, left_out: int, total: int, *, reason: str, remedy: str
) -> tuple[Estimate, Findings]:
    """The estimate under the name of what it now describes, and the check that counts the loss."""
    whose = _WHOSE.get(estimate.estimand, "rows")
    if not left_out:
        message = f"All {total:,} {whose} have counterparts in the other arm."
        return estimate, Findings.of(ROWS_LEFT_OUT.result("pass", message, 0.0, 0.0))
    loss = f"{left_out:,} of {total:,} {whose} are left out: {reason}."
    message = f"{loss} The estimate describes only the rest. {remedy}"
    renamed = replace(
        estimate, estimand=trimmed(estimate.estimand), note=f"{estimate.note} {loss}".strip()
    )
    return renamed, Findings.of(ROWS_LEFT_OUT.result("warn", message, left_out / total, 0.0))
