"""Causal analysis from a table, a graph and one params.yaml.

The names below load on first use, so that the command line and the Snakefile start quickly.
"""

from typing import TYPE_CHECKING, Any

from whymake.spec.errors import StudyError, UnreliableWarning
from whymake.spec.lazy import resolve

if TYPE_CHECKING:
    from whymake.analysis.api import estimate
    from whymake.commands.score import score
    from whymake.spec.folder import load

__all__ = ["StudyError", "UnreliableWarning", "estimate", "load", "score"]

_HOMES = {"estimate": "analysis.api", "load": "spec.folder", "score": "commands.score"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'whymake' has no attribute {name!r}")
    return resolve(f"{_HOMES[name]}:{name}")
