"""What a section of the report is made of.

A section is a function from a `View` to blocks. Every string in a block is plain text, which the
renderer escapes; `backticks` set a name apart.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, Self

import pandas as pd

from whymake.report.nouns import Noun, noun
from whymake.report.scale import Scale
from whymake.report.wording import Tone
from whymake.spec.findings import Findings
from whymake.spec.results import Answer
from whymake.spec.settings.study import Settings

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FEW = 4
"""The most comparisons that are each told in full."""


@dataclass(frozen=True)
class View:
    """What a section may read: the tables of one outcome and contrast, or of the whole run."""

    findings: Findings
    settings: Settings
    answer: Answer | None = None
    """That of the outcome and contrast in view, or an outcome's first. None for a whole run."""
    answers: Sequence[Answer] = ()
    """Every answer that the view spans."""
    manifest: Mapping[str, Any] = field(default_factory=dict)
    further: Mapping[str, Sequence[Answer]] = field(default_factory=dict)
    """The answers of each further analysis."""

    def about(self, answer: Answer) -> Self:
        """The view of one outcome and contrast."""
        findings = self.findings.where(outcome=answer.outcome, contrast=answer.contrast)
        return replace(self, findings=findings, answer=answer, answers=[answer])

    def on(self, outcome: str) -> Self:
        """The view of one outcome, with all its contrasts."""
        answers = [answer for answer in self.answers if answer.outcome == outcome]
        findings = self.findings.where(outcome=outcome)
        return replace(self, findings=findings, answer=answers[0], answers=answers)

    @property
    def primary(self) -> Answer:
        """The answer, in a section that is only ever shown for an outcome."""
        assert self.answer, "this section cannot be shown for a whole run"
        return self.answer

    @property
    def brief(self) -> bool:
        """Whether it spans so many comparisons that they are summarised."""
        return len(self.answers) > FEW and not self.settings.report.full

    @property
    def noun(self) -> Noun:
        """What the rows are called, or a panel's units."""
        return noun(self.settings)

    @property
    def scale(self) -> Scale:
        """How the effects in view are written."""
        return Scale.of(self.answer, self.settings)

    @property
    def units(self) -> Scale:
        """How means and differences are written, even where the answer is a lift."""
        return Scale.of(self.answer, self.settings, absolute=True)


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 3


@dataclass(frozen=True)
class Text:
    text: str
    size: Literal["body", "lead", "small"] = "body"


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Callout:
    """Something that the reader must not miss."""

    text: str
    tone: Tone = "plain"
    title: str = ""
    lead: bool = False
    """Its title is the headline of the page."""


@dataclass(frozen=True)
class Facts:
    """A few key figures side by side, as label to value."""

    values: Mapping[str, str | float]


@dataclass(frozen=True)
class Code:
    """Text shown exactly as it is."""

    text: str


@dataclass(frozen=True)
class Grid:
    """A table, with headers as the reader should see them. Its index is not shown.

    The renderer formats numbers, and draws statuses and verdicts in a column headed `Status` or
    `Verdict` as badges.
    """

    frame: pd.DataFrame
    caption: str = ""

    @classmethod
    def of(cls, cells: Mapping[str, Any] | Sequence[Mapping[str, Any]], caption: str = "") -> Self:
        """From columns by header, or from rows."""
        return cls(pd.DataFrame(cells), caption)


@dataclass(frozen=True)
class Score:
    """A cell of a scorecard. Its word says all that its tone does."""

    word: str
    tone: Tone
    effect: str = ""
    interval: str = ""
    lift: str = ""


@dataclass(frozen=True)
class Metric:
    """A row of a scorecard."""

    name: str
    aim: str
    scores: Sequence[Score]
    decides: bool
    """Only a metric that bears on the decision fills its cells with colour."""


@dataclass(frozen=True)
class Scorecard:
    """Metrics by variants."""

    variants: Mapping[str, str]
    """Each one's name, and its decision if it has one."""
    metrics: Sequence[Metric]
    caption: str


@dataclass(frozen=True)
class Plot:
    figure: "Figure"
    name: str
    """Names its file in `figures/`."""
    caption: str
    """What to look for."""


@dataclass(frozen=True)
class Svg:
    """A drawing. It is embedded as an image, so nothing in it can run."""

    source: str
    name: str
    caption: str


@dataclass(frozen=True)
class Details:
    """Blocks that the reader can unfold. They are always printed."""

    summary: str
    blocks: Iterable["Block"]
    open: bool = False


Block = Heading | Text | Bullets | Callout | Facts | Code | Grid | Scorecard | Plot | Svg | Details
Section = Callable[[View], Iterable[Block]]


def shows(name: str) -> Callable[[Callable[[View, pd.DataFrame], Iterable[Block]]], Section]:
    """Make a section that is handed this table, and is left out if the table has no rows."""
    return lambda draw: (
        lambda view: draw(view, view.findings[name]) if name in view.findings else ()
    )
