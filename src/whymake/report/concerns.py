"""The checks of many comparisons, gathered so that each concern is told once. Draws nothing."""

from dataclasses import dataclass

import pandas as pd

from whymake.report.blocks import View
from whymake.report.reading import checks_on
from whymake.report.wording import check_title, comparison
from whymake.spec.words import joined


@dataclass(frozen=True)
class Concern:
    """One check's rows of one status."""

    check: str
    gate: bool
    messages: dict[str, list[str]]
    """Each thing that it said, and the comparisons of which it said that."""
    total: int
    """The number of comparisons in the study."""

    @property
    def sentence(self) -> str:
        """Its first message, which stands for the rest."""
        (message, first), *others = self.messages.items()
        places = list(dict.fromkeys(place for each in self.messages.values() for place in each))
        where = "" if len(first) == self.total else f" (For {joined(first, most=3)}.)"
        if others and (rest := [place for place in places if place not in first]):
            where = f" (For {joined(first, most=3)}. Likewise for {joined(rest, most=3)}.)"
        return f"{check_title(self.check)}: {message}{where}"


def own_checks(view: View) -> pd.DataFrame:
    """The checks that bear on each answer, with its name under `comparison`."""
    parts = (
        checks_on(view.findings.where(outcome=a.outcome, contrast=a.contrast), a.estimator).assign(
            comparison=comparison(a)
        )
        for a in view.answers
    )
    return pd.concat(parts)


def concerns(view: View, status: str) -> list[Concern]:
    """Gates first."""
    checks = own_checks(view)
    checks = checks[checks["status"] == status].sort_values("gate", ascending=False, kind="stable")
    return [
        Concern(
            str(check),
            bool(rows["gate"].any()),
            {str(said): list(at) for said, at in rows.groupby("message", sort=False)["comparison"]},
            len(view.answers),
        )
        for check, rows in checks.groupby("check", sort=False)
    ]
