"""What differs between two runs, and why."""

from dataclasses import dataclass

from whymake.commands.diff import inputs, outputs
from whymake.commands.diff.inputs import ChangedInput
from whymake.commands.diff.outputs import ChangedResult
from whymake.spec.folder import Run


@dataclass(frozen=True)
class Difference:
    changes: list[ChangedInput]
    """In what went in."""
    touched: list[str]
    """Steps whose content keys differ, or that only one run has."""
    untouched: list[str]
    answers: list[ChangedResult]
    estimates: list[ChangedResult]
    scenarios: list[ChangedResult]
    checks: list[ChangedResult]
    """Only those whose status changed."""
    tables: dict[str, str | None]
    """How each table differs, or None if it is identical."""

    @property
    def same(self) -> bool:
        """Whether every answer and table is identical, to the last bit."""
        return not any(self.tables.values())

    @property
    def cause(self) -> str:
        """The likely reason that the results differ, as a sentence."""
        if self.same:
            return "The results are identical."
        if causes := list(dict.fromkeys(change.cause for change in self.changes if change.cause)):
            return f"Likely cause: a change in the {', and in the '.join(causes)}."
        return (
            "The data, settings, code and package versions are the same. Either a result file "
            "was edited, or the runs were made on processors that round differently."
        )


def compare(before: Run, after: Run) -> Difference:
    old, new = before.manifest["steps"], after.manifest["steps"]
    steps = list(dict.fromkeys([*new, *old]))
    return Difference(
        changes=inputs.changes(before, after),
        touched=[step for step in steps if old.get(step) != new.get(step)],
        untouched=[step for step in steps if old.get(step) == new.get(step)],
        answers=outputs.answers(before, after),
        estimates=outputs.estimates(before, after),
        scenarios=outputs.scenarios(before, after),
        checks=outputs.checks(before, after),
        tables=outputs.tables(before, after),
    )
