"""The notice of the columns that a study leaves out."""

import re

import pandas as pd

from whymake.spec.errors import listing

_UNUSED = "Unused columns: "
_MOST = 30


def unused_notice(names: list[str]) -> str:
    return f"{_UNUSED}{listing(names, _MOST)}."


def without_column(notices: pd.DataFrame, used: str | None) -> pd.DataFrame:
    """The notices, less any claim that this column is unused.

    The rows are prepared in ignorance of `for_each`, so that adding it refits nothing.
    """

    def mended(message: str) -> str:
        if not (used and message.startswith(_UNUSED) and f"`{used}`" in message):
            return message
        if message.endswith(" more."):
            return re.sub(rf"`{re.escape(used)}`, |, `{re.escape(used)}`", "", message, count=1)
        names = [name for name in re.findall("`([^`]*)`", message) if name != used]
        return unused_notice(names) if names else ""

    notices = notices.assign(message=notices["message"].map(mended))
    return notices[notices["message"] != ""]
