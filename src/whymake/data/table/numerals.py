"""Numbers as people type them: `1,234.5`, `1.234,5`, `1 234,5`, `$12`, `12%`, `(12)`."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

EXACT = 2**53
"""Whole numbers from here up cannot all be told apart as floats."""

_OTHER = {".": ",", ",": "."}
_GAPS = " \u00a0\u202f'’"
_CURRENCIES = "$€£¥₹"


def _pattern(mark: str) -> str:
    group = f"[{_OTHER[mark]}{_GAPS}]"
    lakhs = rf"[1-9]\d?({group}\d\d)+{group}\d{{3}}"
    whole = rf"(\d+|[1-9]\d{{0,2}}({group}\d{{3}})+|{lakhs})"
    return rf"^[-+]?(({whole}([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?|(?i:inf|infinity))$"


_PATTERNS = {mark: _pattern(mark) for mark in _OTHER}
_COMPILED = {mark: re.compile(pattern, re.ASCII) for mark, pattern in _PATTERNS.items()}


@dataclass(frozen=True)
class Reading:
    values: np.ndarray
    """NaN where the text is no number, or is ambiguous."""
    ambiguous: np.ndarray
    """Texts such as `1,200`, whose value hangs on a decimal mark that nothing shows."""


def looks_numeric(text: str) -> bool:
    return any(pattern.match(text.strip()) for pattern in _COMPILED.values())


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark of most of the numbers that can be read in only one way, if they are several."""
    texts = {cell.strip() for cell in cells}
    fits = ([mark for mark, pattern in _COMPILED.items() if pattern.match(t)] for t in texts)
    votes = Counter(marks[0] for marks in fits if len(marks) == 1)
    mark = max(_OTHER, key=votes.__getitem__)
    return mark if votes[mark] >= 10 else None


def read_numbers(texts: pa.Array, decimal: str | None) -> Reading:
    """Read one column's distinct texts, all by the same convention.

    That is `decimal`, unless it is unknown or most of the column contradicts it.
    """
    texts, percent = _bare(texts)
    fits = {
        mark: np.asarray(pc.match_substring_regex(texts, pattern))
        for mark, pattern in _PATTERNS.items()
    }
    votes = {mark: (fits[mark] & ~fits[other]).sum() for mark, other in _OTHER.items()}
    mark = decimal or max(votes, key=votes.__getitem__)
    if votes[_OTHER[mark]] > len(texts) / 2 and not votes[mark]:
        mark = _OTHER[mark]
    ambiguous = np.zeros(len(texts), bool)
    if decimal is None and not any(votes.values()):
        ambiguous = fits[mark] & np.asarray(pc.match_substring_regex(texts, "[.,]"))
    digits = pc.replace_substring_regex(texts, f"[{_OTHER[mark]}{_GAPS}]", "")
    digits = pc.replace_substring(digits, mark, ".")
    if percent:
        digits = pc.replace_substring_regex(digits, r"^([-+\d.]+)$", r"\1e-2")
    values = pc.if_else(fits[mark] & ~ambiguous, digits, "nan").cast(pa.float64())
    return Reading(np.array(values), ambiguous)


def _bare(texts: pa.Array) -> tuple[pa.Array, bool]:
    """The texts without a currency or percent sign that they share, and whether it was percent."""

    def having(pattern: str) -> int:
        return pc.sum(pc.match_substring_regex(texts, pattern)).as_py() or 0

    if not having(f"[−(%{_CURRENCIES}]"):
        return texts, False
    texts = pc.replace_substring(texts, "−", "-")
    sign = f"[{max(_CURRENCIES, key=lambda c: having(f'[{c}]'))}]"
    texts = pc.replace_substring_regex(texts, rf"^([-(]?){sign}[{_GAPS}]*|[{_GAPS}]*{sign}$", r"\1")
    if having(r"^\(") < len(texts):
        texts = pc.replace_substring_regex(texts, r"^\((.+)\)$", r"-\1")
    if having("%$") <= len(texts) / 2:
        return texts, False
    # Among percentages, a bare number could be on either scale.
    return pc.if_else(
        pc.ends_with(texts, "%"), pc.replace_substring_regex(texts, f"[{_GAPS}]*%$", ""), "?"
    ), True
