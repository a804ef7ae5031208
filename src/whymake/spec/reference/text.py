"""Declarations' words, as lines of Markdown."""

from collections.abc import Iterable


def prose(docstring: str | None) -> str:
    return " ".join((docstring or "").split())


def names(each: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in each)
