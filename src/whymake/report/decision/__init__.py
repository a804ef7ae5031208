"""The decision as plain data: what to do, what it is worth, and what could make it wrong.

The page, the console, Jupyter and MLflow all show this one. It draws nothing.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from whymake.report.blocks import Callout, View
from whymake.report.decision.action import choose
from whymake.report.decision.risks import risks
from whymake.report.telling import as_told
from whymake.spec.folder import Run
from whymake.spec.level import at_level


@dataclass(frozen=True)
class Decision:
    action: Callout
    """Its title says what to do, its text why, and its tone whether that is good news."""
    worth: Callout | None
    """An unreliable answer has none."""
    risks: list[Callout]
    """The main one first, then all else that could change a reader's mind."""

    def __iter__(self) -> Iterator[Callout]:
        yield from filter(None, [self.action, self.worth, *self.risks])

    @property
    def lines(self) -> list[str]:
        return [f"{part.title} {part.text}".strip() for part in self]


def decision(study: View | Run) -> Decision:
    """Of a whole run that has answers."""
    findings = as_told(study) if isinstance(study, Run) else study.findings
    view = View(findings, study.settings, None, study.answers)
    with at_level(view.settings.level):
        choice = choose(view)
        found = risks(choice)
    if found:
        main = found[0]
        subject = main.title.removeprefix("Warning: ")
        title = f"Main risk: {subject[0].lower()}{subject[1:]}" if subject else "Main risk."
        found[0] = replace(main, title=title.replace(": e-value", ": E-value"))
    worth = Callout(choice.worth, "plain", "What it is worth.") if choice.worth else None
    return Decision(replace(choice.action, lead=True), worth, found)
