"""What a run says last. It is stored with the tables, so that saying it again loads nothing."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

from whymake.pipeline.console import say

if TYPE_CHECKING:
    from whymake.spec.folder import Run

_FILE = "ending.json"


@dataclass(frozen=True)
class Ending:
    findings: list[tuple[str, str]]
    """Each answer or scenario in a sentence, and what to make of it."""
    notices: list[str]
    errors: list[str]
    """Why the primary estimator gave no estimate. Any of these fails the run."""

    @classmethod
    def of(cls, run: "Run") -> Self:
        from whymake.report.scenarios.wording import sentences

        notices = list(run.findings["notices"]["message"])
        errors = []
        missing = {(a.outcome, a.contrast, a.estimator) for a in run.answers if a.estimate is None}
        for row in run.estimates.query("adjustment != 'everything'").itertuples():
            problem = f"`{row.estimator}` gave no answer for `{row.outcome}`. {row.note}"
            if (row.outcome, row.contrast, row.estimator) in missing:
                errors.append(f"The primary estimator {problem}")
            elif row.status == "failed":
                notices.append(problem)
        findings = [*_answers(run), *sentences(run.findings, run.settings)]
        return cls(findings, list(dict.fromkeys(notices)), list(dict.fromkeys(errors)))

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(**json.loads((folder / _FILE).read_bytes()))

    def save(self, folder: Path) -> None:
        (folder / _FILE).write_text(json.dumps(asdict(self)), encoding="utf-8")

    def show(self, more_notices: list[str], report: Path) -> None:
        for headline, detail in self.findings:
            say(f"\n{headline}", "bold")
            say(detail)
        say()
        for notice in [*self.notices, *more_notices]:
            say(f"Note: {notice}")
        say(f"Report: {report}")
        for error in self.errors:
            say(error, "red", error=True)


def _answers(run: "Run") -> Iterator[tuple[str, str]]:
    from whymake.report.headline import headline, ruling
    from whymake.report.wording import check_names

    for answer in run.answers:
        unchecked = [f"Not checked: {check_names(answer.unchecked)}."] if answer.unchecked else []
        labels = {key: getattr(answer, key) for key in ("outcome", "contrast", "estimator")}
        checks = run.findings.where(**labels)["checks"]
        failed = checks[checks["check"].isin(answer.failed) & (checks["status"] == "fail")]
        lines = [" ".join([*ruling(answer), *unchecked]), *(f"- {m}" for m in failed["message"])]
        yield headline(answer, run.settings), "\n".join(lines)
