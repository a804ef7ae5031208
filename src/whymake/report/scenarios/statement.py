"""What is said first of a scenario or a change. Quick to import."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from whymake.report.scale import Scale
from whymake.report.wording import Tone, check_names
from whymake.spec.outcomes import BINARY, NUMBER
from whymake.spec.words import count

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Statement:
    """What the opening screen and the terminal say of one scenario or change."""

    name: str
    lead: str
    """What to do or, where nothing has a value, what to conclude."""
    tone: Tone
    headline: str
    worth: str = ""
    details: Sequence[str] = ()
    warnings: Sequence[str] = ()
    veto: str = ""
    """Why it is unreliable, if it is. The details are then the checks' messages."""

    @property
    def risks(self) -> list[tuple[str, str]]:
        """Each warning, after its title."""
        return [("Warning." if at else "Main risk.", each) for at, each in enumerate(self.warnings)]

    @property
    def sentences(self) -> tuple[str, str]:
        lines = [self.headline, self.veto, self.worth, *(f"- {each}" for each in self.details)]
        lines += [" ".join(risk) for risk in self.risks]
        return f"`{self.name}`: {self.lead}", "\n".join(filter(None, lines))


def vetoed(name: str, checks: pd.DataFrame, subject: str, headline: str) -> Statement | None:
    if (failed := checks[checks["status"] == "fail"]).empty:
        return None
    veto = (
        f"{subject} failed {count(len(failed), 'check')} that it depends on "
        f"({check_names(failed['check'])}). Do not base a decision on its numbers."
    )
    return Statement(name, "Unreliable.", "bad", headline, "", list(failed["message"]), veto=veto)


def warnings(checks: pd.DataFrame) -> list[str]:
    return [
        f"Not checked: {check_names([row.check])}. " * (row.status != "warn") + str(row.message)
        for row in checks[checks["status"] != "pass"].itertuples()
    ]


def scale_of(kind: str) -> Scale:
    """By a variable's type: shares move in percentage points."""
    return Scale(BINARY if kind in ("yes/no", "categorical") else NUMBER)
