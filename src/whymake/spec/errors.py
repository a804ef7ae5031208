"""The ways in which whymake says no, and help with wording them."""

import difflib
from collections.abc import Iterable

from whymake.spec.words import joined


class StudyError(Exception):
    """Bad settings, data or graph. The message names the cause and the remedy."""

    def _render_traceback_(self) -> list[str]:
        """What IPython and Jupyter show: the message, with no frames of whymake's code."""
        return [f"StudyError: {self}"]


class NotApplicable(Exception):
    """A method or check cannot be used here. The message is the reason shown in its row."""


class UnreliableWarning(UserWarning):
    """A gate failed, so the number that comes with this warning is not to be relied on."""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, with a leading space, or nothing."""
    folded = {candidate.casefold(): candidate for candidate in known}
    close = difflib.get_close_matches(name.casefold(), folded, n=1)
    return f" Did you mean `{folded[close[0]]}`?" if close else ""


def listing(names: Iterable[object], most: int = 8) -> str:
    """`a`, `b` and `c`, cut short after `most` names."""
    return joined((f"`{name}`" for name in names), most)
