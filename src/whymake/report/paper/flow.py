"""The flow from the table's rows to those that the primary estimator analysed."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import groupby

import pandas as pd

from whymake.report.paper.subject import Subject, subjects
from whymake.spec.folder import Run

START, END = "in the table", "analysed"
_ELSEWHERE, _UNUSED = "in another arm", "not used by the estimator"


@dataclass(frozen=True)
class Loss:
    reason: str
    rows: int
    """Below zero for rows that were added."""
    by_arm: tuple[int, ...] | None = None


@dataclass(frozen=True)
class Flow:
    arms: tuple[str, ...]
    """Empty if the rows have none."""
    start: tuple[int, ...]
    """The table's rows in each arm or, with no arms, in all."""
    losses: tuple[Loss, ...]
    treatment: str = ""

    @property
    def left(self) -> int:
        return sum(self.start) - sum(loss.rows for loss in self.losses)

    @property
    def left_by_arm(self) -> tuple[int, ...]:
        """After the losses whose arms are known."""
        known = [loss.by_arm for loss in self.losses if loss.by_arm]
        return tuple(rows - sum(each[i] for each in known) for i, rows in enumerate(self.start))

    def losing(self, reason: str, rows: int | tuple[int, ...]) -> "Flow":
        loss = Loss(reason, rows) if isinstance(rows, int) else Loss(reason, sum(rows), rows)
        return replace(self, losses=(*self.losses, loss)) if loss.rows else self


Flows = dict[tuple[str, str], Flow]
"""By outcome and contrast. One that holds for every contrast names none."""


def flows(run: Run) -> Flows:
    """An outcome's arms share one, unless some contrast loses rows of its own."""
    attrition, question = run.findings["attrition"], run.settings.question
    if question is None:
        return {("", ""): _selected(attrition, "")} if len(attrition) else {}
    found: Flows = {}
    for outcome, group in groupby(subjects(run), lambda each: each.answer.outcome):
        whole = _selected(attrition[attrition["outcome"] == outcome], question.treatment or "")
        own = {(outcome, each.answer.contrast): _narrowed(whole, each) for each in group}
        later = (loss for flow in own.values() for loss in flow.losses[len(whole.losses) :])
        found |= own if any(loss.reason != _ELSEWHERE for loss in later) else {(outcome, ""): whole}
    return found


def _narrowed(flow: Flow, subject: Subject) -> Flow:
    """To the contrast's arms, to the sample that was prepared, and to the rows that were used."""
    names = subject.answer.compared.names

    def by_arm(counts: Mapping[str, int]) -> tuple[int, ...]:
        return tuple(counts.get(arm, 0) for arm in flow.arms)

    if paired := subject.settings.design is None and set(names) <= set(flow.arms):
        left = dict(zip(flow.arms, flow.left_by_arm, strict=True))
        flow = flow.losing(_ELSEWHERE, by_arm({a: n for a, n in left.items() if a not in names}))
        sizes = zip(names, map(subject.analysed, ("control_rows", "treated_rows")), strict=True)
        flow = flow.losing(_dropped(subject), by_arm({a: left[a] - n for a, n in sizes if n}))
    if pd.isna(used := subject.row["n"]):
        return flow
    lost, matches = flow.left - int(used), subject.findings["matches"]
    if paired and len(matches) == 1:
        seeking, unmatched = int(matches["treated"].iloc[0]), int(matches["unmatched"].iloc[0])
        flow = flow.losing("with no match", by_arm({names[seeking]: unmatched}))
        return flow.losing("never used as a match", by_arm({names[1 - seeking]: lost - unmatched}))
    return flow.losing(_UNUSED if lost > 0 else "absent periods counted as 0", lost)


def _selected(attrition: pd.DataFrame, treatment: str) -> Flow:
    """The table has a row for each arm at each step."""
    arms = tuple(dict.fromkeys(attrition["arm"]))
    steps = [attrition[at : at + len(arms)] for at in range(0, len(attrition), len(arms))]
    flow = Flow(arms * (len(arms) > 1), tuple(map(int, steps[0]["remaining"])), (), treatment)
    for step in steps[1:]:
        flow = flow.losing(step["reason"].iloc[0], tuple(map(int, step["removed"])))
    return flow


def _dropped(subject: Subject) -> str:
    trim, blocks = subject.settings.data.trim, subject.settings.blocks
    reasons = [f"propensity outside {trim:g} to {1 - trim:g}"] * bool(trim)
    reasons += ["in no block that has both arms"] * bool(blocks)
    return ", or ".join(reasons) or _UNUSED


def table(found: Flows) -> pd.DataFrame:
    """Each step has a row for all arms, whose `arm` is empty, and then one for each."""
    rows = [(*labels, *row) for labels, flow in found.items() for row in _rows(flow)]
    columns = ["outcome", "contrast", "step", "reason", "arm", "removed", "remaining"]
    return pd.DataFrame(rows, columns=columns)


def _rows(flow: Flow) -> Iterator[tuple[int, str, str, int, int]]:
    none = (0,) * len(flow.start)
    whole, arms = sum(flow.start), list(flow.start) if flow.arms else []
    for step, loss in enumerate([Loss(START, 0, none), *flow.losses, Loss(END, 0, none)], 1):
        whole -= loss.rows
        yield step, loss.reason, "", loss.rows, whole
        arms = arms if loss.by_arm else []
        for place, lost in enumerate(loss.by_arm if arms and loss.by_arm else ()):
            arms[place] -= lost
            yield step, loss.reason, flow.arms[place], lost, arms[place]
