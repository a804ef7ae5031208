"""How effects and other figures are written. Quick to import."""

from __future__ import annotations

from dataclasses import dataclass
from math import floor, inf, isfinite, log10, nan
from typing import TYPE_CHECKING

from whymake.report.wording import short
from whymake.spec.words import number

if TYPE_CHECKING:
    from whymake.spec.results import Answer


@dataclass(frozen=True)
class Scale:
    """How effects on one outcome are written: in percentage points if it is yes/no."""

    points: bool = False

    @classmethod
    def of(cls, answer: Answer | None) -> Scale:
        return cls(answer is not None and answer.binary)

    @property
    def factor(self) -> int:
        return 100 if self.points else 1

    @property
    def unit(self) -> str:
        return " percentage points" if self.points else ""

    @property
    def within(self) -> str:
        return ", in percentage points" if self.points else ""

    def figure(self, value: float) -> str:
        return number(round(value * self.factor, 12))

    def threshold(self, value: float) -> str:
        """Unrounded, as the user gave it."""
        return exact(value * self.factor)

    def amount(self, value: float) -> str:
        return self.figure(value) + self.unit

    def interval(self, low: float | None, high: float | None) -> str:
        """None stands for an endless side."""
        return self.pair(nan, -inf if low is None else low, inf if high is None else high)[1]

    def pair(self, value: float, low: float, high: float) -> tuple[str, str]:
        """An estimate and its interval to one decimal place, fine enough to part the ends."""
        values = [each * self.factor for each in (value, low, high)]
        width, size = values[2] - values[1], max(map(abs, values[1:]))
        if isfinite(width) and width > 0 and 1e-6 < size < 1e15:
            places = min(max(2 - floor(log10(size)), 1 - floor(log10(width)), 0), 12)
            texts = [f"{each:,.{places}f}".replace("-", "−") for each in values]
        else:
            texts = [number(each) for each in values]
        return texts[0], f"{texts[1]} to {texts[2]}"

    def axis(self, outcome: str) -> str:
        return f"Effect on {short(outcome, 50)}{self.within}"

    def estimate(self, value: float, low: float, high: float) -> str:
        return "{} ({})".format(*self.pair(value, low, high)) if isfinite(value) else "–"


def exact(value: float, beside: float = 0) -> str:
    """A round number with no padding.

    Four digits may be a year, and are left unbroken unless they stand beside a larger number.
    """
    separator = "," if max(abs(value), beside) >= 10_000 else ""
    return f"{round(value, 14) + 0.0:{separator}.13g}".replace("-", "−")


def p_value(value: float) -> str:
    return "< 0.001" if value < 0.001 else f"{value:.3f}"
