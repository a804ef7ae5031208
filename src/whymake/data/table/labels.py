"""Category labels: which spellings are one label, and which label a setting names."""

import unicodedata
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
import pandas as pd

from whymake.data.table.numerals import looks_numeric
from whymake.spec.settings.base import Level

NAMES = 100
"""A column with more labels than this holds names or codes, in which case may matter."""

_TRUTHS = (("0", "false", "no", "off", "n", "f"), ("1", "true", "yes", "on", "y", "t"))


def tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).replace("\0", "").split())


def fold(text: str) -> str:
    """What is left of a label without its case and spacing."""
    return unicodedata.normalize("NFKC", tidy(text)).casefold()


def show(value: object, decimal: str | None = None) -> str:
    """A value as a label: 3.0 is `3`."""
    if isinstance(value, float):
        return str(value + 0.0).removesuffix(".0").replace(".", decimal or ".")
    return str(value).removesuffix(" 00:00:00")


def categorise(texts: Sequence[str], codes: np.ndarray) -> tuple[pd.Categorical, list[str]]:
    """The column `texts[codes]`, where -1 is a blank, and one label's spellings if any has several.

    Labels are in the order of their folded spelling, and shown in their commonest.
    """
    counts = np.bincount(codes + 1, minlength=len(texts) + 1)[1:]
    spellings: dict[str, dict[str, int]] = {}
    tidied = [tidy(text) for text in texts]
    for text, n in zip(tidied, counts.tolist(), strict=True):
        if n:
            tally = spellings.setdefault(fold(text), {})
            tally[text] = tally.get(text, 0) + n
    groups = [spellings[key] for key in sorted(spellings, key=_order)]
    variants = next((sorted(group) for group in groups if len(group) > 1), [])
    if len(groups) > NAMES:
        groups = [{text: group[text]} for group in groups for text in sorted(group)]
    code_of = {text: code for code, group in enumerate(groups) for text in group}
    recode = np.array([*(code_of.get(text, -1) for text in tidied), -1], np.int32)
    shown = [max(sorted(group), key=group.__getitem__) for group in groups]
    return pd.Categorical.from_codes(recode[codes], pd.Index(shown, dtype=object)), variants


def as_category(column: pd.Series) -> pd.Series:
    """Any column as a categorical of the text labels that occur in it, in their natural order."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = column.cat.codes.to_numpy()
        used = np.bincount(codes + 1, minlength=len(column.cat.categories) + 1)[1:] > 0
        return column if used.all() else column.cat.set_categories(column.cat.categories[used])
    codes, values = pd.factorize(column, sort=True)
    labels = pd.Index([show(value) for value in values], dtype=object)
    return pd.Series(pd.Categorical.from_codes(codes, labels), column.index, name=column.name)


def find(level: Level, labels: Sequence[str]) -> str | None:
    """The label that a setting means: as typed, or else in another case or spelling."""
    return finder(labels)(level)


def finder(labels: Sequence[str]) -> Callable[[Level], str | None]:
    """`find` among these labels, for many settings."""
    exact = set(labels)
    folded = cache(lambda: {_order(fold(label)): label for label in labels})

    def found(level: Level) -> str | None:
        text = show(level)
        if text in exact:
            return text
        spellings = [fold(text)]
        for words in _TRUTHS:
            if fold(text) in words[1:3]:  # True and false are read as 1 and 0.
                spellings += words if isinstance(level, bool) else words[:1]
        return next((folded()[key] for key in map(_order, spellings) if key in folded()), None)

    return found


def _order(label: str) -> tuple[int, float | int, str]:
    """Numbers by size, then words."""
    if looks_numeric(label):
        try:
            return 0, int(label) if label.isdigit() else float(label), ""
        except ValueError:
            pass
    return 1, 0, label
