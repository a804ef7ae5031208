"""A study's further analyses, and the steps that they add to its plan."""

import re
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeVar

from whymake.spec.errors import StudyError
from whymake.spec.overlay import changed
from whymake.spec.plan import SOURCE, Attempt, Failure, Step, plan
from whymake.spec.settings.data import Data
from whymake.spec.settings.report import ReportSettings
from whymake.spec.settings.study import Changes, Settings
from whymake.spec.shapes import without_blanks

T = TypeVar("T")
_SHARED = {"prepare": "prepared", "share": "shared"}
"""The steps that analyses may have in common, with the argument that takes each one's result."""


@dataclass(frozen=True)
class Segments:
    """The levels of `for_each`, which only the table can tell."""

    filters: Mapping[str, str] = field(default_factory=dict)
    """For each level, the `data.where` that keeps its rows."""
    independent: bool = False
    """No cluster, unit or stretch of time has rows in two of them."""


class Analysis(NamedTuple):
    name: str
    settings: Settings
    segment: bool = False
    """It is a level of `for_each`."""
    whole: bool = False
    """It lists its own estimators, and so gets them all, with every check."""

    @property
    def slug(self) -> str:
        """Its name as part of a file's."""
        plain = re.sub(r"[^a-z0-9_]+", "_", self.name.lower())[:40]
        return plain if plain == self.name else f"{plain}-{zlib.crc32(self.name.encode()):08x}"


def analysis_settings(main: Settings, changes: Changes) -> Settings:
    """Those of an analysis whose changes were judged when the study was read."""
    values = without_blanks(changed(main, changes))
    return Settings.model_validate(values, context={"stored": True})


def segment_changes(where: str) -> Changes:
    return {"data": {"where": where}}


def analyses(main: Settings, segments: Segments | None = None) -> list[Analysis]:
    """Those that are named, then one for each level."""
    found = [
        Analysis(name, analysis_settings(main, changes), whole=bool(changes.get("estimators")))
        for name, changes in main.analyses.items()
    ]
    for level, where in segments.filters.items() if segments else ():
        if level in main.analyses:
            raise StudyError(
                f"`{level}` is both one of the `analyses` and a level of `{main.for_each}`. "
                "Rename the analysis."
            )
        found.append(Analysis(level, analysis_settings(main, segment_changes(where)), segment=True))
    return found


def everyones(main: Settings) -> dict[str, Settings]:
    """The main settings, under no name, and those of each named analysis."""
    return {"": main} | {each.name: each.settings for each in analyses(main)}


def sources(main: Settings) -> dict[str, Data]:
    """Each table that the study reads, by the name that steps know it by. `SOURCE` is first."""
    found = {SOURCE: main.data}
    for analysis in analyses(main):
        if not source_of(analysis, found):
            found[f"{SOURCE}-{analysis.slug}"] = analysis.settings.data
    return found


def other_tables(main: Settings, get: Callable[[Data], T]) -> dict[str, T | Failure]:
    """Those that only further analyses read. One that cannot be had fails just those."""
    found: dict[str, T | Failure] = {}
    for name, data in list(sources(main).items())[1:]:
        try:
            found[name] = get(data)
        except StudyError as error:
            found[name] = Failure(str(error))
    return found


def whole_plan(main: Settings, segments: Segments) -> list[Step]:
    """The main analysis's steps, which the others leave as they are, then theirs.

    The last step gives the study's `Conclusion`.
    """
    steps = plan(main)
    if not main.further:
        return steps
    further, tables = analyses(main, segments), sources(main)
    for analysis in further:
        steps += _steps(analysis, source_of(analysis, tables), steps)
    parts = tuple(f"analysis-{analysis.slug}" for analysis in further)
    given = {"analyses": further, "independent": segments.independent, "for_each": main.for_each}
    inputs: dict[str, str | tuple[str, ...]] = {"main": "conclude", "parts": parts}
    return [*steps, Step("analyses", "further.table:gather", given, inputs, level=main.level)]


def source_of(analysis: Analysis, tables: Mapping[str, Data]) -> str:
    origin = analysis.settings.data.origin
    return next((name for name, data in tables.items() if data.origin == origin), "")


def _steps(analysis: Analysis, source: str, earlier: Sequence[Step]) -> list[Step]:
    """One step for its answer, after any of `_SHARED` that no earlier step already equals."""
    name, new, known = f"analysis-{analysis.slug}", [], {SOURCE: source}
    # A segment's rows are its own, so further jobs would only lengthen a cluster's queue.
    for step in () if analysis.segment else plan(analysis.settings):
        if step.name in _SHARED:
            own = {argument: known[str(n)] for argument, n in step.inputs.items()}
            step = replace(step, inputs=own, after=("validate",))
            same = next((each for each in earlier if _work(each) == _work(step)), None)
            if same is None:
                label = f"{analysis.name} ({step.name})"
                same = Attempt(**vars(replace(step, name=f"{name}.{step.name}")), label=label)
                new.append(same)
            known[step.name] = same.name
    inputs = {argument: known[step] for step, argument in _SHARED.items() if step in known}
    given = {
        "settings": analysis.settings.model_copy(update={"report": ReportSettings()}),
        "whole": analysis.whole,
    }
    inputs["table"] = source
    return [*new, Attempt(name, "further.answer:answer", given, inputs, label=analysis.name)]


def _work(step: Step) -> tuple[object, ...]:
    """What makes a step's content key."""
    return step.function, step.settings, step.level, step.inputs
