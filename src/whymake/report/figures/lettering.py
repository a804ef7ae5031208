"""How wide text is, and how it is broken into lines.

Figures are set in Helvetica or a font of the same widths, such as Arial. Those widths come with
matplotlib, so a figure's layout does not depend on the fonts of the machine that draws it.
"""

import re
import unicodedata
from functools import cache
from pathlib import Path

from matplotlib import get_data_path

FONTS = "Helvetica,Arial,Liberation Sans,sans-serif"
SIZE = 10
"""In points. No text in a figure is smaller."""

_BREAKS = re.compile(r"(?<=[ _/])|(?<=[^\W\d]-)")
_UNWRITABLE = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


def writable(text: str) -> str:
    """With a space for each character that XML cannot hold."""
    return _UNWRITABLE.sub(" ", text)


def width(text: str, size: float = SIZE, *, bold: bool = False) -> float:
    """Of the longest line, in points."""
    return size * max(sum(_ems(letter, bold) for letter in line) for line in text.split("\n"))


def measured(text: str) -> bool:
    """Whether the width of every letter is known, and none is guessed."""
    return all(_plain(letter) in _ascii(False) for letter in text)


def wrapped(text: str, room: float, size: float = SIZE, *, bold: bool = False) -> str:
    """In lines no wider than `room`. A word is split only if it is wider than that alone."""
    if width(text, size, bold=bold) <= room:
        return text
    lines = [""]
    for word in _BREAKS.split(text.replace("\n", " ")):
        fits = width(word.rstrip(), size, bold=bold) <= room
        for part in [word] if fits else word:
            if lines[-1] and width((lines[-1] + part).rstrip(), size, bold=bold) > room:
                lines.append("")
            lines[-1] += part
    return "\n".join(line.rstrip() for line in lines)


@cache
def _ems(letter: str, bold: bool) -> float:
    if unicodedata.category(letter) in ("Mn", "Cf"):
        return 0
    wide = letter == "…" or unicodedata.east_asian_width(letter) in "WF"
    return _ascii(bold).get(_plain(letter), 1.05 if wide else 0.78 if letter.isupper() else 0.62)


def _plain(letter: str) -> str:
    """One of the same width, with no accent."""
    return unicodedata.normalize("NFD", letter)[0].replace("−", "+").replace("–", "0")


@cache
def _ascii(bold: bool) -> dict[str, float]:
    metrics = Path(get_data_path(), "fonts/pdfcorefonts", f"Helvetica{'-Bold' * bold}.afm")
    found = re.findall(r"^C (\d+) ; WX (\d+)", metrics.read_text("latin-1"), re.MULTILINE)
    return {chr(int(code)): int(size) / 1000 for code, size in found if int(code) < 127}
