"""Numbers and lists as messages and reports print them."""

from collections.abc import Iterable
from math import floor, isfinite, isnan, log10


def number(value: float, digits: int = 3) -> str:
    """At least `digits` significant digits, with thousands separators and a true minus sign."""
    if not isfinite(value):
        return "–" if isnan(value) else "∞" if value > 0 else "−∞"
    if value == 0:
        return "0"
    size = floor(log10(abs(value)))
    if not -6 <= size < 15:
        return f"{value:.{digits - 1}e}".replace("-", "−")
    places = 0 if value == int(value) else max(digits - 1 - size, 0)
    return f"{value:,.{places}f}".replace("-", "−")


def value_of(value: float, digits: int = 3) -> str:
    """A value of a variable, as opposed to a count or an effect. Four digits may be a year."""
    text = number(value, digits)
    return text.replace(",", "") if abs(value) < 10_000 else text


def count(n: int, noun: str) -> str:
    """`1 row`, `1,200 rows`."""
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def joined(phrases: Iterable[str], most: int = 12) -> str:
    """a, b and c."""
    shown = list(phrases)
    if len(shown) > most:
        shown[most:] = [f"{len(shown) - most:,} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))
