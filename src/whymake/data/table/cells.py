"""From a reader's raw column to numbers, dates or labels, alike for every kind of file."""

import re
from collections.abc import Sequence
from typing import TypeAlias
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from whymake.data.table.dates import DAY, MONTH, readings
from whymake.data.table.labels import NAMES, categorise
from whymake.data.table.numerals import EXACT, read_numbers
from whymake.data.table.readers import Column, arrow_column
from whymake.spec.errors import StudyError, listing
from whymake.spec.settings.data import Data

BLANKS = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>", "\\N")

_ZONE = r"(?:Z|[-+]\d\d:?\d\d)"
_ISO_DATE = rf"^\d{{4}}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)?{_ZONE}?)?$"

Values: TypeAlias = np.ndarray | pd.Categorical


def blank_numbers(blanks: Sequence[str] | None) -> tuple[str, ...]:
    """What stands for an empty cell in a column of numbers."""
    return ("", *BLANKS, ".") if blanks is None else ("", *blanks)


def interpret(
    name: str, column: Column, decimal: str | None, data: Data
) -> tuple[Values, list[str]]:
    """The column's values, and notices. True and false become 1 and 0, and times are local."""
    kind, blanks = column.type, data.blanks
    if pa.types.is_timestamp(kind) and kind.tz:
        column = pc.local_timestamp(column)
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return _dates(column.cast(pa.timestamp("us"), safe=False).to_pandas()), []
    if pa.types.is_duration(kind):
        raise durations(name)
    if pa.types.is_float32(kind):  # Its 0.7 would otherwise fall below a cutoff of 0.7.
        column = column.cast(pa.large_string())
    if pa.types.is_floating(kind) or pa.types.is_boolean(kind) or _is_short_integer(column):
        return _numbers(np.asarray(column.cast(pa.float64())).copy(), blanks), []
    try:
        if pa.types.is_dictionary(kind):  # Arrow cannot expand Polars' categories directly.
            column = column.cast(pa.dictionary(pa.int32(), pa.large_string()))
        texts = column.cast(pa.large_string())
    except pa.ArrowException:
        cells = column.to_pylist()
        if not all(isinstance(cell, bytes | UUID | None) for cell in cells):
            raise StudyError(f"`{name}` holds {kind}, which is neither numbers nor text.") from None
        texts = arrow_column(cells).cast(pa.large_string())
    levels, codes = _encode(texts)
    # A column that was stored as a category stays one, whatever its labels look like.
    mark = "." if pa.types.is_decimal(kind) else decimal
    values = None if pa.types.is_dictionary(kind) else _parse(levels, mark, data)
    if values is None:
        return _labels(name, levels.to_pylist(), codes, blanks)
    merged = name in data.coded and _merges(levels, values)
    padded = name not in data.numeric and _padded(levels, values)
    if not (merged or padded):
        return values[codes], []
    labels, _ = categorise(levels.to_pylist(), np.where(pd.isna(values)[codes], -1, codes))
    return labels, [kept_apart(name)] if _merges(levels, values) else []


def spellings(texts: Column, numbers: pd.Series) -> pd.Categorical | None:
    """The texts behind these rows' numbers, as labels, if they are plain digits and points."""
    if not (pa.types.is_string(texts.type) or pa.types.is_large_string(texts.type)):
        return None
    levels, codes = _encode(texts)
    codes = np.where(numbers.isna(), -1, codes[numbers.index])
    labels, _ = categorise(_unpointed(levels).to_pylist(), codes)
    return labels if labels.categories.str.fullmatch(r"-?\d+(\.\d+)?").all() else None


def durations(name: str) -> StudyError:
    return StudyError(f"`{name}` holds durations. Give it as a number, such as of days.")


def kept_apart(name: str) -> str:
    return (
        f"In `{name}`, codes that spell one number in two ways, as `1.1` and `1.10` or `01` and "
        "`1` do, were kept apart. If they are one, list the column in `data.numeric`."
    )


def _encode(texts: Column) -> tuple[pa.Array, np.ndarray]:
    """The distinct texts, and which of them each row has."""
    if not len(texts):  # Arrow 17 cannot combine no chunks.
        return pa.array([], texts.type), np.empty(0, np.int32)
    encoded = pc.utf8_trim_whitespace(texts).fill_null("").dictionary_encode()
    if isinstance(encoded, pa.ChunkedArray):
        encoded = encoded.combine_chunks()
    return encoded.dictionary, np.asarray(encoded.indices)


def _is_short_integer(column: Column) -> bool:
    if not pa.types.is_integer(column.type):
        return False
    return all(abs(end or 0) < EXACT for end in pc.min_max(column).as_py().values())


def _dates(values: pd.Series) -> np.ndarray:
    return pd.to_datetime(values, format="ISO8601", errors="coerce").to_numpy(
        "datetime64[us]", copy=True
    )


def _numbers(values: np.ndarray, blanks: Sequence[str] | None) -> np.ndarray:
    """Integers if they can be, so that the type does not depend on the file's format."""
    if blanks:
        values[np.isin(values, read_numbers(pa.array(blanks), ".").values)] = np.nan
    whole = (values == np.trunc(values)).all() and (np.abs(values) < EXACT).all()
    return values.astype(np.int64) if whole else values


def _parse(levels: pa.Array, decimal: str | None, data: Data) -> np.ndarray | None:
    """The levels as numbers or dates, if all of them are."""
    blanks = data.blanks
    filled = ~np.asarray(pc.is_in(levels, pa.array(blank_numbers(blanks), levels.type)))
    texts, values = levels.filter(filled), np.full(len(levels), np.nan)

    def all_match(pattern: str) -> bool:
        return pc.all(pc.match_substring_regex(texts, pattern), min_count=0).as_py()

    if all_match("^(?i:true|false)$"):
        values[filled] = np.asarray(pc.equal(pc.utf8_lower(texts), "true"))
        return _numbers(values, None)
    if all_match(_ISO_DATE):
        local = pc.replace_substring_regex(levels, rf"(:\d\d[.\d]*){_ZONE}$", r"\1")
        dates = _dates(local.to_pandas())
        return None if np.isnat(dates[filled]).any() else dates
    # `1.2.10` may be a version, so digits alone are dates only once their order is given.
    if all_match(f"(?i)^({DAY})" if data.day_first is not None else f"(?i){MONTH}"):
        found = readings(texts.to_pylist(), data.day_first)
        if len(found) == 1:
            dates = np.full(len(levels), "NaT", "datetime64[us]")
            dates[filled] = found[0]
            return dates
    values[filled] = read_numbers(texts, decimal).values
    long_ids = all_match(r"^-?\d+$") and (np.abs(values) >= EXACT).any()
    return None if long_ids or np.isnan(values[filled]).any() else _numbers(values, blanks)


def _merges(levels: pa.Array, values: np.ndarray) -> bool:
    """Whether codes such as `1.1` and `1.10`, or `01` and `1`, would become one number."""
    filled = ~pd.isna(values)
    return len(_unpointed(pc.utf8_lower(levels.filter(filled))).unique()) > len(
        pd.unique(values[filled])
    )


def _unpointed(texts: pa.Array) -> pa.Array:
    """`1.0` is `1`, as a program that holds codes as floats would write it."""
    return pc.replace_substring_regex(texts, r"[.,]0+$", "")


def _padded(levels: pa.Array, values: np.ndarray) -> bool:
    """Whether these are codes, such as postcodes: digits, of which some lead with a zero."""
    texts = levels.filter(~pd.isna(values))
    if not pc.all(pc.ascii_is_decimal(texts)).as_py():
        return False
    # Two numbers, such as `00` and `01`, serve as well as two labels.
    several = len(texts) > 2 or _merges(levels, values)
    return several and pc.any(pc.match_substring_regex(texts, r"^0\d")).as_py()


def _labels(
    name: str, texts: list[str], codes: np.ndarray, blanks: Sequence[str] | None
) -> tuple[Values, list[str]]:
    notices = []
    marks = [text for text in texts if text in (BLANKS if blanks is None else blanks)]
    others = [text for text in texts if text and text not in marks]
    if blanks is None and "NA" in marks and others and all(map(_is_code, others)):
        marks.remove("NA")
        notices.append(
            f"In `{name}`, `NA` was read as a code like `{min(others)}`. If it stands for an "
            "empty cell, set `data.blanks: [NA]`."
        )
    if blanks is None and marks:
        notices.append(
            f"In `{name}`, {listing(sorted(marks))} stood for an empty cell. To keep such text as "
            "a label, set `data.blanks: []`."
        )
    if blanks and (kept := [text for text in others if text in BLANKS]):
        notices.append(
            f"In `{name}`, {listing(sorted(kept))} was read as a label, since `data.blanks` does "
            "not list it."
        )
    empty = np.array([not text or text in marks for text in texts], bool)
    values, variants = categorise(texts, np.where(empty[codes], -1, codes))
    if variants and set(variants) <= set(values.categories):
        notices.append(
            f"`{name}` has over {NAMES} labels, so those that differ in case, such as "
            f"{listing(variants)}, were kept apart. If they are one, spell them alike."
        )
    elif variants:
        notices.append(
            f"In `{name}`, labels that differ only in case, such as {listing(variants)}, "
            "were read as one."
        )
    return values, notices


def _is_code(text: str) -> bool:
    """Beside `EU` or `APAC`, `NA` is North America or Namibia."""
    return bool(re.fullmatch("[A-Z]{2,5}", text)) and text not in ("YES", "TRUE", "MALE", "HIGH")
