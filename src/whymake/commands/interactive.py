"""`whymake.run` and `whymake.load`, and the study that they give to a notebook or a prompt.

Whatever analyses or draws is imported when it is needed, so that `load` stays quick.
"""

import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from pydantic_core import PydanticSerializationError

from whymake.pipeline import keys
from whymake.pipeline.console import columns, printable
from whymake.pipeline.ending import Ending
from whymake.report.changes import wording as changes
from whymake.report.scenarios import wording as scenarios
from whymake.report.wording import check_names, comparison
from whymake.spec import folder as results
from whymake.spec.analyses import other_tables
from whymake.spec.errors import StudyError, UnreliableWarning, listing
from whymake.spec.folder import Run
from whymake.spec.own_notebooks import own_notebooks
from whymake.spec.settings.data import Data
from whymake.spec.settings.question import Question

if TYPE_CHECKING:
    from whymake.data.table import AnyFrame, Table

_OF_FILES = ("source", "sha256", "format", "sheet", "header", "delimiter", "encoding")


@dataclass(frozen=True, repr=False, eq=False)
class CheckedStudy(Run):
    """A study's answers, tables and settings. Jupyter shows it as the report's opening screen."""

    _save: Callable[[Path], None] | None = None

    def save(self, folder: str | PathLike[str]) -> None:
        """Make a study of this run: its table, params.yaml, results and report, as `init` would.

        A folder that holds another study is refused. So is a loaded run, which has no table.
        """
        if self._save is None:
            raise StudyError(
                "A loaded run holds results, and not the table that they came from, so it cannot "
                "be saved as a study. Copy the study's folder instead."
            )
        self._save(Path(folder).expanduser())

    def __repr__(self) -> str:
        ending = Ending.of(self)
        parts = [
            "\n".join([*(objection for objection, _ in _objections(self)), *ending.errors]),
            columns([text for text, _ in row] for row in ending.scorecard),
            ending.caption,
            *("\n".join(filter(None, finding)) for finding in ending.findings),
            ending.further,
            "\n".join(f"Note: {notice}" for notice in ending.notices),
        ]
        return printable("\n\n".join(filter(None, parts)))

    def _repr_html_(self) -> str:
        from whymake.report.screen import opening_screen

        return opening_screen(self)


def load(folder: str | PathLike[str]) -> CheckedStudy:
    """A run's answers, tables and settings, from a study's folder or its `results/`."""
    return CheckedStudy(**vars(results.load(folder)))


def run(frame: "AnyFrame", **settings: Any) -> CheckedStudy:
    """A whole study of a pandas or Polars frame, with the pipeline's checks and numbers.

    Keywords are the top-level keys of params.yaml, with `data` less its source. `frame` is left as
    it is. An unreliable answer raises a warning.
    """
    from whymake.analysis.api import analyse, frame_settings
    from whymake.commands.save import save
    from whymake.data.table.frames import frozen, queried

    if loose := [key for key in settings if key in Question.model_fields]:
        raise StudyError(
            f"Put {listing(loose)} under `question`: `question={{'{loose[0]}': ...}}`."
        )
    table, valid = frozen(frame), frame_settings(settings)
    blocks = {f"analyses.{name}.data": each.get("data") for name, each in valid.analyses.items()}
    for place, block in ({"data": settings.get("data")} | blocks).items():
        if unused := [key for key in _OF_FILES if key in (block or ())]:
            raise StudyError(
                f"The table is a frame, and no file. Remove {listing(unused)} from `{place}`."
            )
    try:
        valid.model_dump(mode="json")
    except PydanticSerializationError:
        raise StudyError(
            "`params` may hold only what params.yaml could: numbers, text, lists and dicts. Put "
            "any other object in the function itself."
        ) from None
    own_notebooks(Path(), valid.report)  # They run on `save`, and a wrong path shows now.
    with ExitStack() as opened:

        def read(data: Data) -> "Table":
            return opened.enter_context(queried(table, data))

        found = analyse(read(valid.data), valid, other_tables(valid, read))
    manifest = {"seed": valid.seed, "code": keys.code(), "versions": keys.versions()}
    made = Run(**vars(found), settings=valid, manifest=manifest)
    # Read back as a stored run is, so the two are alike, and editing these tables spoils no save.
    with TemporaryDirectory() as scratch:
        results.save(made, Path(scratch))
        study = replace(load(scratch), _save=partial(save, made, table, Path.cwd()))
    for objection, reasons in _objections(study):
        warnings.warn(printable(" ".join([objection, *reasons])), UnreliableWarning, stacklevel=2)
    return study


def _objections(run: Run) -> Iterator[tuple[str, list[str]]]:
    """For each unreliable answer, scenario or change: that it is, and why."""
    for answer in run.answers:
        if answer.verdict == "unreliable":
            own = run.findings.where(
                outcome=answer.outcome, contrast=answer.contrast, estimator=answer.estimator
            )
            checks = own["checks"]
            failed = checks[checks["check"].isin(answer.failed) & (checks["status"] == "fail")]
            cause = f" Failed: {check_names(answer.failed)}." if answer.failed else ""
            reasons = list(failed["message"]) or list(own["estimates"]["note"][:1])
            yield f"Unreliable: the answer on {comparison(answer)}.{cause}", reasons
    if vetoed := list(dict.fromkeys(run.analyses.query("verdict == 'unreliable'")["analysis"])):
        which = "analyses" if vetoed[1:] else "analysis"
        yield f"Unreliable: the further {which} {listing(vetoed)}.", []
    for kind, wording in (("scenario", scenarios), ("split of", changes)):
        for each in wording.statements(run.findings, run.settings):
            if each.veto:
                yield f"Unreliable: the {kind} `{each.name}`.", list(each.details)
