"""What the study's rows are called. Quick to import."""

import re
from dataclasses import dataclass

from whymake.spec.settings.study import Settings

_IRREGULAR = {"people": "person", "children": "child", "women": "woman", "men": "man"}
_ENDINGS = (
    (r"(?<=[^aeiou])(?<!mov)(?<!cook)(?<!rook)ies$", "y"),
    (r"(?:(?<=ss)|(?<=sh)|(?<=[^a]ch)|(?<=[eo]ach)|(?<=x)|(?<=\bbus))es$", ""),
    (r"(?<!s)s$", ""),
)
_DEFAULTS = {"panel": "units", "series": "periods"}


@dataclass(frozen=True)
class Noun:
    plural: str
    singular: str

    def count(self, n: float) -> str:
        """`1 patient`, `1,200 patients`."""
        return f"{round(n):,} {self.singular if round(n) == 1 else self.plural}"


def noun(settings: Settings) -> Noun:
    """From `report.rows`. In a panel it is that of the units, and not of their periods."""
    given = settings.report.rows or _DEFAULTS.get(getattr(settings.design, "kind", ""), "rows")
    return Noun(given, singular(given)) if isinstance(given, str) else Noun(*given)


def singular(plural: str) -> str:
    """In "patients with asthma", the word to change is the one before the preposition."""
    head, *rest = re.split(r"( (?:of|with|in|at|on|from|for|who|that) )", plural, maxsplit=1)
    before, space, last = head.rpartition(" ")
    ending = next((pair for pair in _ENDINGS if re.search(pair[0], last)), ("$", ""))
    return "".join([before, space, _IRREGULAR.get(last) or re.sub(*ending, last), *rest])
