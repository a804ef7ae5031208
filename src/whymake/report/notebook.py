"""What a notebook calls: open a run, and show its sections."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from dataclasses import asdict, dataclass, replace
from os import PathLike
from typing import Any, Literal, Self

from matplotlib import style

from whymake.report.blocks import Block, Callout, Details, Section, View
from whymake.report.figures.style import RC
from whymake.report.markup import Piece, pieces
from whymake.report.wording import comparison
from whymake.spec.findings import Findings
from whymake.spec.folder import Run, load
from whymake.spec.level import at_level
from whymake.spec.results import Answer
from whymake.spec.tables import kept_as

log = logging.getLogger(__name__)

Per = Literal["comparison", "outcome", "run"]
Output = dict[str, Any]

BROKE = "This section could not be drawn"

# Jupyter would typeset a name such as `$x$`.
_OPEN, _CLOSE = '<div class="tex2jax_ignore mathjax_ignore">', "</div>"


def _display(output: Output) -> None:
    from IPython.display import publish_display_data

    publish_display_data(**output)


PUBLISH: ContextVar[Callable[[Output], None]] = ContextVar("publish", default=_display)
"""Where outputs go: to Jupyter, unless the pipeline is running the notebook."""


@dataclass(frozen=True)
class Report:
    run: Run

    @classmethod
    def open(cls, results: str | PathLike[str]) -> Self:
        return cls(load(results))

    def show(self, section: Section, per: Per = "comparison") -> None:
        """Show a section for each outcome and contrast, for each outcome, or once."""
        for piece in self.draw(section, per):
            PUBLISH.get()(to_output(piece))

    def draw(self, section: Section, per: Per = "comparison") -> list[Piece]:
        """A section that breaks says so in its place, and the study keeps its results."""
        try:
            with style.context(["default", RC]), at_level(self.run.settings.level):
                return list(pieces(each(self.view, section, per)))
        except Exception as error:
            log.exception("a section of the report broke")
            cause = f"({type(error).__name__}: {error}). The result tables are not affected."
            return list(pieces([Callout(cause, "warn", BROKE)]))

    @property
    def view(self) -> View:
        """The whole run, less the tables that hold individual rows."""
        run, private = self.run, kept_as("private")
        tables = {name: t for name, t in run.findings.tables.items() if name not in private}
        return View(Findings(tables, validate=False), run.settings, None, run.answers, run.manifest)


def each(view: View, section: Section, per: Per = "comparison") -> Iterator[Block]:
    """A section for each part of a view. Of several parts, only the first starts unfolded."""
    parts = list(_parts(view, per))
    if len(parts) == 1:
        yield from section(parts[0][1])
        return
    first = True
    for title, part in parts:
        if blocks := list(section(part)):
            yield Details(title, blocks, open=first)
            first = False


def narrow(view: View, answer: Answer) -> View:
    """The view of one outcome and contrast."""
    findings = view.findings.where(outcome=answer.outcome, contrast=answer.contrast)
    return replace(view, findings=findings, answer=answer, answers=[answer])


def _parts(view: View, per: Per) -> Iterable[tuple[str, View]]:
    if per == "run" or not view.answers:
        yield "", view
    elif per == "comparison":
        yield from ((comparison(answer), narrow(view, answer)) for answer in view.answers)
    else:
        for outcome in dict.fromkeys(answer.outcome for answer in view.answers):
            answers = [answer for answer in view.answers if answer.outcome == outcome]
            findings = view.findings.where(outcome=outcome)
            yield (
                f"`{outcome}`",
                replace(view, findings=findings, answer=answers[0], answers=answers),
            )


def to_output(piece: Piece) -> Output:
    notes = {key: value for key, value in asdict(piece).items() if value}
    del notes["body"], notes["mime"]
    body = _OPEN + piece.body + _CLOSE if piece.mime == "text/html" else piece.body
    return {"data": {piece.mime: body}, "metadata": {"whymake": notes}}


def from_output(output: Output) -> Piece:
    ((mime, body),) = output["data"].items()
    body = "".join(body)
    if mime == "text/html":
        body = body.removeprefix(_OPEN).removesuffix(_CLOSE)
    return Piece(body, mime, **output["metadata"]["whymake"])
