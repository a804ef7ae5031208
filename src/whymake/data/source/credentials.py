"""Filling a source's `$NAME`s from the environment, and keeping their values out of errors."""

import os
import re
from urllib.parse import quote, unquote

from whymake.spec.errors import StudyError
from whymake.spec.settings.address import PUBLIC, VARIABLE, looks_random, variables

_WORD = r"[^\W_]+"
_TELLING = 6
"""A piece of a value this long is hidden even inside another word."""


def expand(source: str) -> str:
    """The real address. A user, a password or a parameter's value is percent-encoded."""

    def value(match: re.Match[str]) -> str:
        name = match[1] or match[2]
        if name not in os.environ:
            raise StudyError(
                f"`data.source` needs the environment variable `{name}`, which is not set."
            )
        before, after = source[: match.start()], source[match.end() :]
        login = "://" in before and re.match("[^/]*@", after)
        parameter = "?" in before and before.endswith("=")
        return _encoded(os.environ[name]) if login or parameter else os.environ[name]

    return VARIABLE.sub(value, source).removeprefix(PUBLIC).lstrip()


def explain(error: BaseException, source: str) -> str:
    """The first line of a library's error, less every word that came from the environment.

    Libraries and servers cut up, re-encode and shorten what they quote, so it is words that are
    hidden and not whole values.
    """
    values = list(filter(None, map(os.environ.get, variables(source))))
    text = str(error)
    for value in sorted(values, key=len, reverse=True):
        if len(value) >= _TELLING or not value.isalnum():
            text = text.replace(value, "…")
    spellings = " ".join(
        f"{each} {_encoded(each)} {each!a} {os.fsencode(each)!r}"
        for value in values
        for each in (value, unquote(value))
    )
    private = set(re.findall(_WORD, spellings.casefold()))

    def shown(match: re.Match[str]) -> str:
        word = match[0].casefold()
        pairs = (sorted((word, other), key=len) for other in private)
        shared = any(len(short) >= _TELLING and short in long for short, long in pairs)
        return "…" if word in private or shared or looks_random(match[0]) else match[0]

    line = text.strip().partition("\n")[0]
    if values:
        line = re.sub(r"…\S*…", "…", re.sub(_WORD, shown, line))
    return line.rstrip(".")[:300] or type(error).__name__


def _encoded(value: str) -> str:
    return quote(os.fsencode(value), safe="")
