"""What a new study starts from, and the pieces of it that ship with the package."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path

TEMPLATES = Path(__file__).parent / "templates"

_PLAIN = re.compile(r"[A-Za-z_][A-Za-z0-9_./-]*")
_RESERVED = ("y", "n", "yes", "no", "on", "off", "true", "false", "null")


@dataclass(frozen=True)
class Draft:
    params: str
    """The text of params.yaml."""
    copies: dict[str, Path] = field(default_factory=dict)
    """Other files, by their path in the study."""
    table: str | None = None
    """The path in the study of a table for DVC to keep."""
    todo: list[str] = field(default_factory=list)
    """What the user must settle before the study can run."""


def scalar(text: str) -> str:
    """Text as one line of YAML, which every version of YAML reads as that text."""
    if _PLAIN.fullmatch(text) and text.lower() not in _RESERVED:
        return text
    return quoted(text)


def quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=not text.isprintable())
