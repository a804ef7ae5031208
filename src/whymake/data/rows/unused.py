"""The notice of the columns that a study leaves out."""

import re
from collections.abc import Iterable
from functools import reduce

import pandas as pd

from whymake.spec.errors import listing

_UNUSED = "Unused columns: "
_MOST = 30


def unused_notice(names: list[str]) -> str:
    return f"{_UNUSED}{listing(names, _MOST)}."


def without_columns(notices: pd.DataFrame, used: Iterable[str | None]) -> pd.DataFrame:
    """The notices, less any claim that these columns are unused.

    The rows are prepared in ignorance of `for_each` and `changes`, so adding them refits nothing.
    """
    names = list(filter(None, used))
    messages = notices["message"].map(lambda message: reduce(_without, names, message))
    return notices.assign(message=messages)[messages != ""]


def _without(message: str, used: str) -> str:
    if not (message.startswith(_UNUSED) and f"`{used}`" in message):
        return message
    if message.endswith(" more."):
        return re.sub(rf"`{re.escape(used)}`, |, `{re.escape(used)}`", "", message, count=1)
    names = [name for name in re.findall("`([^`]*)`", message) if name != used]
    return unused_notice(names) if names else ""
