"""What a run says last. It is stored with the tables, so that saying it again loads nothing."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Self

from whymake.pipeline.console import Styled, columns, say, table
from whymake.report.telling import as_told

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
        from whymake.report.mediation.wording import sentences as splits
        from whymake.report.scenarios.wording import sentences
        from whymake.report.scorecard import has_scorecard, scorecard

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
        card = scorecard(view) if has_scorecard(view) else None
        return cls(
            [
                *_findings(view),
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
            say(f"\n{headline}", "bold")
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


def _findings(view: "View") -> Iterator[tuple[str, str]]:
    """With a scorecard of many comparisons, only what it leaves unsaid."""
    from whymake.report.concerns import concerns
    from whymake.report.scorecard import decisions, has_scorecard, precision, precision_sentence

    decided = [(order, reason) for _, order, reason in decisions(view)]
    if not has_scorecard(view):
        yield from _answers(view)
        yield from ((order, f"{why} {precision_sentence(view)}".strip()) for order, why in decided)
        return
    yield from decided
    if grid := precision(view):
        lines = columns(grid.frame.to_numpy(), list(grid.frame))
        yield "What the study could have found.", f"{lines}\n{grid.caption}"
    if not view.brief:
        yield from _answers(view)
        return
    for status, title in (("fail", "Unreliable."), ("not_evaluated", "Not checked.")):
        if found := [f"- {each.sentence}" for each in concerns(view, status) if each.gate]:
            yield title, "\n".join(found)


def _answers(view: "View") -> Iterator[tuple[str, str]]:
    from whymake.report.headline import headline, ruling
    from whymake.report.totals import disagreement, total
    from whymake.report.wording import check_names

    for answer in view.answers:
        unchecked = [f"Not checked: {check_names(answer.unchecked)}."] if answer.unchecked else []
        labels = {key: getattr(answer, key) for key in ("outcome", "contrast", "estimator")}
        checks = view.findings.where(**labels)["checks"]
        failed = checks[checks["check"].isin(answer.failed) & (checks["status"] == "fail")]
        verdict = " ".join([*ruling(answer, view.settings), *unchecked])
        lines = [verdict, *(f"- {message}" for message in failed["message"])]
        split = disagreement(answer, view.findings)
        lines += [
            split and f"Cohorts disagree. {split}",
            total(answer, view.findings, view.settings),
        ]
        yield headline(answer, view.settings), "\n".join(filter(None, lines))
