"""One further analysis, from its table to its verdicts."""

from dataclasses import dataclass, replace

import pandas as pd

from whymake.analysis.designs.base import Prepared, Shared
from whymake.analysis.memory import Steps
from whymake.data.table import Table
from whymake.spec.findings import Findings
from whymake.spec.results import Answer
from whymake.spec.settings.study import Settings

KEPT = ("estimates", "checks", "notices")


@dataclass(frozen=True)
class Analysed:
    answers: list[Answer]
    findings: Findings
    """The tables in `KEPT`."""
    fits: pd.DataFrame
    """For each answer, its row of the estimates as it was fitted, with its degrees of freedom."""


def answer(
    table: Table,
    settings: Settings,
    whole: bool,
    prepared: Prepared | None = None,
    shared: Shared | None = None,
) -> Analysed:
    """The primary estimator and its gates or, if `whole`, every estimator and check."""
    done = {} if prepared is None else {"prepare": prepared, "share": shared}
    steps = Steps(replace(table, data=settings.data), settings, done)
    found = steps.result("conclude") if whole else steps.verdicts()
    fits = []
    for each in found.answers:
        fitted = steps.result(f"estimate-{each.estimator}").findings
        rows = fitted.where(outcome=each.outcome, contrast=each.contrast)["estimates"]
        fits.append(rows[rows["adjustment"] != "everything"].iloc[0])
    kept = Findings({name: found.findings[name] for name in KEPT})
    return Analysed(found.answers, kept, pd.DataFrame(fits))
