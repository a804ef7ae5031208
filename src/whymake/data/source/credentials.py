"""Filling a source's `${NAME}`s from the environment, and keeping their values out of errors."""

import os
import re
from urllib.parse import quote, unquote

from whymake.spec.errors import StudyError
from whymake.spec.settings.data import VARIABLE


def expand(source: str) -> str:
    """The real address. A value that stands for a user or a password is percent-encoded."""

    def value(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            raise StudyError(
                f"`data.source` needs the environment variable `{match[1]}`, which is not set."
            )
        before, after = source[: match.start()], source[match.end() :]
        inside = "://" in before and ("@" in after or ("?" in before and before.endswith("=")))
        return quote(os.environ[match[1]], safe="") if inside else os.environ[match[1]]

    return VARIABLE.sub(value, source)


def explain(error: BaseException, source: str) -> str:
    """The first line of a library's error, less anything that came from the environment."""
    text = str(error)
    secrets = {}
    for name in VARIABLE.findall(source):
        value = os.environ.get(name, "")
        pieces = re.findall(r"://[^/:]*:(.+)@", value) + re.findall(r"=([^&;]{4,})", value)
        for secret in filter(None, [value, *pieces]):
            for spelling in (secret, quote(secret, safe=""), quote(secret), unquote(secret)):
                secrets[spelling] = f"${{{name}}}"
    if secrets:
        longest_first = "|".join(map(re.escape, sorted(secrets, key=len, reverse=True)))
        text = re.sub(longest_first, lambda match: secrets[match[0]], text)
    return text.strip().partition("\n")[0].rstrip(".")[:300] or type(error).__name__
