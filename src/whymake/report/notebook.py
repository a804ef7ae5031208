"""What a notebook calls: open a run, and show its sections."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from operator import itemgetter
from os import PathLike
from typing import Any, Literal, Self

from matplotlib import style

from whymake.report.blocks import Block, Callout, Details, Section, Text, View
from whymake.report.figures.style import RC
from whymake.report.markup import Piece, pieces
from whymake.report.reading import checks_on
from whymake.report.telling import as_told
from whymake.report.wording import comparison
from whymake.spec.checks import CHECKS
from whymake.spec.findings import Findings
from whymake.spec.folder import Run, load
from whymake.spec.level import at_level
from whymake.spec.tables import kept_as
from whymake.spec.words import joined

log = logging.getLogger(__name__)

Per = Literal["comparison", "outcome", "run"]
Output = dict[str, Any]

BROKE = "This section could not be drawn"
_MOST_CONCERNS = 2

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

    def detail(
        self,
        section: Section,
        *about: str | Callable[[View], bool],
        summary: Section | None = None,
        per: Per = "comparison",
    ) -> None:
        """As `show`, unless there are many comparisons.

        Then the `summary` of the whole run stands in its place, and the section is shown only for
        the few of most concern: where a check that it is `about` failed or warned, or a function
        that it is `about` holds.
        """
        if not self.view.brief:
            self.show(section, per)
            return
        if summary:
            self.show(summary, "run")
        if about:
            self.show(lambda view: _of_concern(view, section, about), "run")

    def draw(self, section: Section, per: Per = "comparison") -> list[Piece]:
        """A section that breaks says so in its place, and the study keeps its results."""
        try:
            with style.context(["default", RC]), at_level(self.run.settings.level):
                return list(pieces(each(self.view, section, per)))
        except Exception as error:
            log.exception("a section of the report broke")
            cause = f"({type(error).__name__}: {error}). The result tables are not affected."
            return list(pieces([Callout(cause, "warn", BROKE)]))

    @cached_property
    def view(self) -> View:
        """The whole run as a reader is told it, less the tables that hold individual rows."""
        run, private = self.run, kept_as("private")
        tables = {name: t for name, t in as_told(run).tables.items() if name not in private}
        findings = Findings(tables, validate=False)
        return View(findings, run.settings, None, run.answers, run.manifest, run.further)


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


def _of_concern(
    view: View, section: Section, about: Sequence[str | Callable[[View], bool]]
) -> Iterator[Block]:
    names = [CHECKS[each].name for each in about if isinstance(each, str)]

    def concern(part: View) -> tuple[bool, ...]:
        checks = checks_on(part.findings, part.primary.estimator)
        statuses = set(checks["status"][checks["check"].isin(names)])
        holds = any(each(part) for each in about if callable(each))
        return "fail" in statuses, "warn" in statuses, holds

    ranked = [(concern(part), title, part) for title, part in _parts(view, "comparison")]
    ranked = sorted((each for each in ranked if any(each[0])), key=itemgetter(0), reverse=True)
    shown = [(title, list(section(part))) for _, title, part in ranked[:_MOST_CONCERNS]]
    yield from (Details(title, blocks, open=True) for title, blocks in shown)
    rest = [title for _, title, _ in ranked[_MOST_CONCERNS:]]
    if rest and any(blocks for _, blocks in shown):
        yield Text(f"Set `report.full: true` to see this for {joined(rest, most=3)} too.", "small")


def example(section: Section, per: Per = "comparison") -> Section:
    """A summary that shows the section for the first comparison, or outcome, alone."""

    def first(view: View) -> Iterator[Block]:
        title, part = next(iter(_parts(view, per)))
        if blocks := list(section(part)):
            yield Text(f"Shown for {title} alone. `report.full: true` shows the others.", "small")
            yield from blocks

    return first


def _parts(view: View, per: Per) -> Iterable[tuple[str, View]]:
    if per == "run" or not view.answers:
        yield "", view
    elif per == "comparison":
        yield from ((comparison(answer), view.about(answer)) for answer in view.answers)
    else:
        for outcome in dict.fromkeys(answer.outcome for answer in view.answers):
            yield f"`{outcome}`", view.on(outcome)


def to_output(piece: Piece) -> Output:
    notes = {key: value for key, value in asdict(piece).items() if value}
    del notes["body"], notes["mime"]
    # Until a notebook is trusted, Jupyter shows an SVG only as an image in HTML.
    html = _OPEN + replace(piece, before="", after="").html + _CLOSE
    return {"data": {piece.mime: piece.body, "text/html": html}, "metadata": {"whymake": notes}}


def from_output(output: Output) -> Piece:
    mime = next((mime for mime in output["data"] if mime != "text/html"), "text/html")
    body = "".join(output["data"][mime])
    if mime == "text/html":
        body = body.removeprefix(_OPEN).removesuffix(_CLOSE)
    return Piece(body, mime, **output["metadata"]["whymake"])
