"""Causal analysis from a table, a graph and one params.yaml.

The names below load on first use, so that the command line and the Snakefile start quickly.
"""

from typing import TYPE_CHECKING

from whymake.spec.errors import StudyError, UnreliableWarning
from whymake.spec.lazy import resolve

__all__ = [
    "CheckedStudy",
    "Result",
    "StudyError",
    "UnreliableWarning",
    "estimate",
    "load",
    "run",
    "score",
]

_HOMES = {
    **dict.fromkeys(("CheckedStudy", "load", "run"), "commands.interactive"),
    "Result": "analysis.result",
    "estimate": "analysis.api",
    "score": "commands.score",
}

if TYPE_CHECKING:
    from whymake.analysis.api import estimate
    from whymake.analysis.result import Result
    from whymake.commands.interactive import CheckedStudy, load, run
    from whymake.commands.score import score
else:  # A type checker that saw this would take any misspelt name.

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'whymake' has no attribute {name!r}")
        return resolve(f"{_HOMES[name]}:{name}")


def __dir__() -> list[str]:
    return [*__all__, *(name for name in globals() if name.startswith("__"))]
