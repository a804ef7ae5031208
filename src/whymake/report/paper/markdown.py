"""Markdown in which users' text stays text."""

import re
from collections.abc import Iterable

from whymake.spec.bibliography import cited, with_citations
from whymake.spec.words import joined

_HELD = "\0"
"""Stands for a user's `@` until the citations are found."""
_ACTIVE = re.compile(r"[\\`*_\[\]<>&|#~$@^{}]|:(?=//)|(?<=www)\.")


def one_line(text: object) -> str:
    return re.sub(r"[\x00-\x20\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]+", " ", str(text))


def code(name: object) -> str:
    """In a code span whose fence is longer than any run of backticks in it."""
    text = one_line(name).replace("@", _HELD) or " "
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def codes(names: Iterable[object], most: int = 200) -> str:
    return joined(map(code, names), most)


def plain(message: object) -> str:
    """A message, of whose markup only the names in backticks are kept."""
    parts = re.split(r"(?<!`)`([^`]+)`(?!`)", one_line(message))
    return "".join(
        code(part) if index % 2 else _ACTIVE.sub(_escaped, part) for index, part in enumerate(parts)
    )


def _escaped(sign: re.Match[str]) -> str:
    """Not every renderer takes a backslash before every sign."""
    return f"&#{ord(sign[0])};" if sign[0] in "<>&$@^:" else f"\\{sign[0]}"


def finished(blocks: Iterable[str]) -> str:
    """The document, ending with the works that it cites."""
    text = "\n\n".join(filter(None, blocks))
    if works := cited(text):
        text += "\n\n## References\n\n" + "\n".join(f"- {work}" for work in works)
    return released(with_citations(text)) + "\n"


def released(text: str) -> str:
    """The last step for any text that `code` had a part in."""
    return text.replace(_HELD, "@")
