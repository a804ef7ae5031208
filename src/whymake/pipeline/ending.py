"""What a run says last. It is stored with the tables, so that saying it again loads nothing."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Self

from whymake.pipeline.console import Styled, columns, say, table

if TYPE_CHECKING:
    from whymake.report.blocks import Scorecard, View
    from whymake.spec.folder import Run

_FILE = "ending.json"
_STYLES = {"good": "green", "bad": "red", "warn": "yellow", "firm": "blue", "plain": ""}


@dataclass(frozen=True)
class Ending:
    findings: list[tuple[str, str]]
    """Each decision, answer or scenario in a sentence, and what to make of it."""
    notices: list[str]
    errors: list[str]
    """Why the primary estimator gave no estimate. Any of these fails the run."""
    scorecard: list[list[tuple[str, str]]]
    """Rows of text and its style, of which the first is the header. It may be empty."""
    caption: str
    further: str
    """The further analyses, as a table."""
    broken: list[str] = field(default_factory=list)
    """Where each of the user's notebooks failed. These do not fail the run."""

    @classmethod
    def of(cls, run: "Run") -> Self:
        from whymake.report.blocks import View
        from whymake.report.decision.action import weighs_cost
        from whymake.report.mediation.wording import sentences as splits
        from whymake.report.scenarios.wording import sentences
        from whymake.report.scorecard import has_scorecard, scorecard
        from whymake.report.telling import as_told

        notices = list(run.findings["notices"]["message"])
        errors = []
        missing = {(a.outcome, a.contrast, a.estimator) for a in run.answers if a.estimate is None}
        for row in run.estimates.query("adjustment != 'everything'").itertuples():
            problem = f"`{row.estimator}` gave no answer for `{row.outcome}`. {row.note}"
            if (row.outcome, row.contrast, row.estimator) in missing:
                errors.append(f"The primary estimator {problem}")
            elif row.status == "failed":
                notices.append(problem)
        view = View(as_told(run), run.settings, None, run.answers)
        ruled = weighs_cost(view)
        card = scorecard(view, decided=not ruled) if has_scorecard(view) else None
        return cls(
            [
                *_findings(view, ruled),
                *splits(run.findings, run.answers, run.settings),
                *sentences(run.findings, run.settings),
            ],
            list(dict.fromkeys(notices)),
            list(dict.fromkeys(errors)),
            list(_rows(card)) if card else [],
            card.caption if card else "",
            _further(run),
        )

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(**json.loads((folder / _FILE).read_bytes()))

    def save(self, folder: Path) -> None:
        (folder / _FILE).write_text(json.dumps(asdict(self)), encoding="utf-8")

    def show(self, more_notices: list[str], report: Path) -> None:
        if self.scorecard:
            say()
            table([[Styled(*cell) for cell in row] for row in self.scorecard])
            say(self.caption, "dim")
        for headline, detail in self.findings:
            say(f"\n{headline}".rstrip(), "bold")
            say(detail)
        if self.further:
            say(f"\n{self.further}")
        say()
        for notice in [*self.notices, *more_notices]:
            say(f"Note: {notice}")
        say(f"Report: {report}")
        for error in [*self.broken, *self.errors]:
            say(error, "red", error=True)


def _rows(card: "Scorecard") -> Iterator[list[tuple[str, str]]]:
    from whymake.report.wording import BADGES

    heads = [
        (f"{name}: {word.upper()}", f"bold {_STYLES[BADGES[word][1]]}") if word else (name, "bold")
        for name, word in card.variants.items()
    ]
    yield [("", ""), *heads]
    for metric in card.metrics:
        cells = [
            (f"{s.effect} {s.word}\n{s.interval}".strip(), _STYLES[s.tone]) for s in metric.scores
        ]
        yield [(f"{metric.name}\n  {metric.aim}", ""), *cells]


def _further(run: "Run") -> str:
    from whymake.report.further.wording import cells, entries, remarks, tally

    if not (found := entries(run.further, run.findings, run.settings)):
        return ""
    lines = remarks(found, run.findings, run.settings)
    return "\n".join([tally(found), columns(cells(found)), *lines])


def _findings(view: "View", ruled: bool) -> Iterator[tuple[str, str]]:
    """The decision. Then, with a scorecard of many comparisons, only what that leaves unsaid."""
    from whymake.report.concerns import concerns
    from whymake.report.decision import decision
    from whymake.report.scorecard import decisions, has_scorecard, precision

    if not view.answers:
        return
    made = decision(view)
    yield made.action.title, "\n".join([made.action.text, *made.lines[1:]])
    if has_scorecard(view):
        yield from (
            (order, why) for word, order, why in decisions(view) if not ruled or word == "stop"
        )
        if grid := precision(view):
            lines = columns(grid.frame.to_numpy(), list(grid.frame))
            yield "What the study could have found.", f"{lines}\n{grid.caption}"
    if not (view.brief and has_scorecard(view)):
        yield from _answers(view)
    elif found := [f"- {each.sentence}" for each in concerns(view, "not_evaluated") if each.gate]:
        yield "Not checked.", "\n".join(found)


def _answers(view: "View") -> Iterator[tuple[str, str]]:
    """The decision has already said what a lone answer is, and why any is unreliable."""
    from whymake.report.decision.worth import total
    from whymake.report.headline import headline, ruling
    from whymake.report.wording import check_names

    for answer in view.answers:
        verdict, grounds = ruling(answer, view.settings)
        grounds += f" Not checked: {check_names(answer.unchecked)}." * bool(answer.unchecked)
        if view.answers[1:]:
            lines = [f"{verdict} {grounds}", total(view.about(answer), answer)]
            yield headline(answer, view.settings), "\n".join(filter(None, lines))
        elif answer.verdict != "unreliable":
            yield "", f"{verdict} {grounds}"
