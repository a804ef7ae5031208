"""The variables in a source's address, and the secrets that belong in them."""

import re
from urllib.parse import unquote_plus

VARIABLE = re.compile(r"\$(?:\{(\w+)\}|([A-Z_][A-Z0-9_]*)\b)")
"""`${name}`, or `$NAME` in capitals, which spares such parameters as `?$limit=10`."""

_LOGIN = re.compile(
    r"://[^/:]*:(?!\d*(?:/|$))[^?]*?[^?:]@|://[^/:]*:[^/]+@|https?://[^/:@]{16,}@", re.IGNORECASE
)
_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_CREDENTIAL = re.compile(
    r"(pass(word|wd|phrase|code)?|pwd?|secret|key|token|jwt|bearer|ticket|auth(ori[sz]ation)?"
    r"|sig(nature)?|cred(ential)?|cookie|(session|app|\bs)id|session)s?\d*$"
)
_IDENTIFIER = {"id", "uuid", "ref", "rev", "revision", "commit", "version"}
_SWITCH_OR_FILE = re.compile(r"true|false|yes|no|[01]|.+\.(key|pem|p8|json)", re.IGNORECASE)


def variables(source: str) -> list[str]:
    return [braced or bare for braced, bare in VARIABLE.findall(source)]


def looks_random(text: str) -> bool:
    """Whether some of it is neither words nor numbers, as is so of keys that a machine made."""
    for run in re.findall("[A-Za-z0-9]{8,}", text):
        pieces = _PIECE.findall(run)
        choppy = len(pieces) >= 4 and len(run) < 3 * len(pieces)
        mixed = len(run) > 16 and not (run.isalpha() or run.isdigit())
        if choppy or mixed or max(map(len, pieces)) >= 20:
            return True
    return bool(re.search(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", text, re.IGNORECASE))


def typed_secret(source: str) -> str | None:
    """Where the address holds a secret, in words that do not show it.

    A parameter does if its value looks random, whatever its name, unless that says which file or
    version is meant. A password can look like anything, so there the name's last word decides.
    """
    if "://" not in source and not VARIABLE.match(source):
        return None
    typed = VARIABLE.sub("", source)
    if _LOGIN.search(typed):
        return "What stands before the `@`"
    for parameter in re.split("[?&;#]", unquote_plus(typed))[1:]:
        name, _, value = (part.strip() for part in parameter.partition("="))
        words = [word.lower() for word in _PIECE.findall(name)] or [""]
        if looks_random(name):
            return "A parameter"
        if not re.search(r"\w", value) or _SWITCH_OR_FILE.fullmatch(value):
            continue
        if _CREDENTIAL.search("".join(words)) or (
            looks_random(value) and words[-1] not in _IDENTIFIER
        ):
            return f"The value of `{name}`"
    return None
