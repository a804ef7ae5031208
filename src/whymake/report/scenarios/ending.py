"""What the terminal says of the scenarios and the changes."""

from collections.abc import Iterator
from dataclasses import replace

from whymake.report.changes import wording as changes
from whymake.report.scenarios import wording
from whymake.spec.findings import Findings
from whymake.spec.settings.study import Settings


def sentences(findings: Findings, settings: Settings) -> Iterator[tuple[str, str]]:
    """For each: its result, and what to make of it."""
    doubts = wording.model_warnings(findings)
    for each in wording.statements(findings, settings):
        yield replace(each, warnings=[*each.warnings, *doubts]).sentences
    yield from (each.sentences for each in changes.statements(findings, settings))
