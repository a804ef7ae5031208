"""What a table's columns hold, and on which pages they fit side by side."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from html import unescape

from whymake.report.figures.lettering import width

_FIGURES = re.compile(r"([-−+–<>≤≥≈±×∞\d\s.,%()]|to|pp)*")
_ROOM = {"": 27.5, "cards-on-phones": 42, "cards-on-tablets": 55}
"""In ems of a table's text: the least width of a phone, a tablet, and a desk or paper."""
CARDS = {
    "cards-on-phones": "screen and (max-width: 40rem)",
    "cards-on-tablets": "screen and (max-width: 52rem)",
    "cards": "all",
}
"""The media on which each class of table is shown as cards."""
_PADDING, _BADGE, _LONGEST_WORD = 0.9, 2.4, 11
_FOR_TEXT = {"words": 7, "phrase": 9, "prose": 13}
"""In ems, the least in which text that wraps is still easy to read."""


@dataclass(frozen=True)
class Column:
    header: str
    cells: Sequence[str]
    """As HTML."""
    badges: bool
    crowded: bool
    """Whether it is one of so many that it cannot have the room for sentences."""

    @cached_property
    def texts(self) -> list[str]:
        return [unescape(re.sub("<[^>]*>", "", cell)) for cell in self.cells]

    @cached_property
    def kind(self) -> str:
        """Numbers are set to the right, and sentences get what room the table can spare."""
        texts = self.texts
        if self.badges:
            return "status"
        if all(map(_FIGURES.fullmatch, texts)) and max(map(len, texts)) <= 60:
            return "figures"
        longest = max(map(len, texts))
        if longest <= 30 and max(map(_longest_word, texts)) <= _LONGEST_WORD:
            return "words"
        return "prose" if longest > 60 and not self.crowded else "phrase"

    @cached_property
    def least(self) -> float:
        """Its width in ems, once all that may wrap has wrapped."""
        kind, texts = self.kind, self.texts
        whole = max(width(text, 1) for text in texts)
        if kind == "status":
            cells = whole + _BADGE
        elif kind == "figures":
            cells = max(width(part, 1) for text in texts for part in text.split(" ("))
        else:
            word = max(map(_longest_word, texts)) * (1.15 if kind == "words" else 0)
            cells = max(word, min(whole, _FOR_TEXT[kind]))
        return max(1.05 * cells, 1.12 * _longest_word(self.header)) + _PADDING


def arrangement(columns: Sequence[Column]) -> str:
    """The class of a table. Where its columns do not fit, each row is shown as a card."""
    needed = sum(column.least for column in columns) - _PADDING
    return next((name for name, room in _ROOM.items() if needed <= room), "cards")


def _longest_word(text: str) -> float:
    return max((width(word, 1) for word in text.split()), default=0)
