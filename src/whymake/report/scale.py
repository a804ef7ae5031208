"""How effects and other figures are written. Quick to import."""

from dataclasses import dataclass, replace
from math import floor, inf, isfinite, log10, nan
from typing import Any, Self

from whymake.report.wording import short
from whymake.spec.outcomes import NUMBER, OutcomeKind, notation
from whymake.spec.results import Answer
from whymake.spec.settings.study import Settings
from whymake.spec.words import number


@dataclass(frozen=True)
class Scale:
    """How effects on one outcome are written."""

    kind: OutcomeKind = NUMBER
    units: str = ""
    subject: str = "Effect"
    """What an axis of these effects is called."""
    relative: bool = False

    @classmethod
    def of(
        cls, answer: Answer | None, settings: Settings | None = None, *, absolute: bool = False
    ) -> Self:
        """With the settings, in the names and units that they give for readers.

        With `absolute`, it is for means and differences, whatever the answer's own scale.
        """
        if answer is None:
            return cls()
        labels, units = (settings.report.labels, settings.report.units) if settings else ({}, {})
        effect = "Effect per unit" if answer.compared.per_unit else "Effect"
        name = short(labels.get(answer.outcome) or answer.outcome, 40)
        relative = answer.scale == "relative" and not absolute
        return cls(
            answer.kind,
            units.get(answer.outcome, ""),
            f"Lift in {name}" if relative else f"{effect} on {name}",
            relative,
        )

    @property
    def factor(self) -> int:
        return self._notation[0]

    @property
    def points(self) -> bool:
        """Whether means are percentages, and effects percentage points."""
        return self.kind.probability and not self.relative

    @property
    def unit(self) -> str:
        return self._notation[1]

    @property
    def _notation(self) -> tuple[int, str]:
        return notation(self.kind, "relative" if self.relative else "absolute", self.units)

    @property
    def symbol(self) -> str:
        """The unit, short enough for a table's cell."""
        return self.unit.replace("percentage points", "pp")

    @property
    def within(self) -> str:
        return self.unit and f", in {self.unit.strip()}"

    @property
    def axis(self) -> str:
        """On two lines, if one could run off the figure."""
        long = len(self.subject + self.within) > 56
        return self.subject + (self.within.replace(" ", "\n", 1) if long else self.within)

    def figure(self, value: float) -> str:
        return number(round(value * self.factor, 12))

    def threshold(self, value: float) -> str:
        """Unrounded, as the user gave it."""
        return exact(value * self.factor)

    def amount(self, value: float) -> str:
        return self.figure(value) + self.unit

    def level(self, value: float) -> str:
        """A mean, as opposed to a difference of two."""
        own = replace(self, relative=False)
        return own.figure(value) + ("%" if own.points else own.unit)

    def levels(self, label: str) -> str:
        """The heading of an axis or a column of means."""
        return label + ", %" * self.points

    def interval(self, low: float | None, high: float | None) -> str:
        """None stands for an endless side."""
        return self.pair(nan, -inf if low is None else low, inf if high is None else high)[1]

    def pair(self, value: float, low: float, high: float) -> tuple[str, str]:
        """An estimate and its interval to one decimal place, fine enough to part the ends."""
        values = [each * self.factor for each in (value, low, high)]
        width, size = values[2] - values[1], max(map(abs, values[1:]))
        if isfinite(width) and width > 0 and 1e-6 < size < 1e15:
            places = max(places_for(size, 3), places_for(width))
            texts = [to_places(each, places) for each in values]
        else:
            texts = [number(each) for each in values]
        return texts[0], f"{texts[1]} to {texts[2]}"

    def estimate(self, value: float, low: float, high: float) -> str:
        return "{} ({})".format(*self.pair(value, low, high)) if isfinite(value) else "–"

    def estimates(self, table: Any, column: str = "estimate", ends: str = "ci") -> list[str]:
        """Of each row of a table, whose interval is in `ENDS_low` and `ENDS_high`."""
        return list(map(self.estimate, table[column], table[f"{ends}_low"], table[f"{ends}_high"]))


def exact(value: float, beside: float = 0) -> str:
    """A round number with no padding.

    Four digits may be a year, and are left unbroken unless they stand beside a larger number.
    """
    separator = "," if max(abs(value), beside) >= 10_000 else ""
    return f"{round(value, 14) + 0.0:{separator}.13g}".replace("-", "−")


def to_places(value: float, places: int) -> str:
    if not isfinite(value):
        return number(value)
    return f"{round(value, places) + 0.0:,.{places}f}".replace("-", "−")


def places_for(size: float, digits: int = 2) -> int:
    """The decimal places that show this many digits of a number of this size."""
    return min(max(digits - 1 - floor(log10(size)), 0), 12) if 0 < size < inf else digits


def p_value(value: float) -> str:
    return "< 0.001" if value < 0.001 else to_places(value, 3)


def chance(share: float, places: int = 0) -> str:
    """Draws cannot show certainty."""
    least = 10 ** -(places + 2)
    if share > 1 - least:
        return f"over {1 - least:.{places}%}"
    return f"under {least:.{places}%}" if share < least else f"{share:.{places}%}"
