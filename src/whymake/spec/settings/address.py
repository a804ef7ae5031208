"""The variables in a source's address, and the secrets that belong in them."""

import re
from itertools import pairwise
from urllib.parse import unquote_plus

VARIABLE = re.compile(r"\$(?:\{(\w+)\}|([A-Z_][A-Z0-9_]*)\b)")
"""`${name}`, or `$NAME` in capitals, which spares such parameters as `?$limit=10`."""

PUBLIC = "public:"
"""Put before an address, it vouches that the path and the parameters hold no secret."""

_PASSWORD = re.compile(r"://[^/:]*:(?!\d*(?:/|$))[^?]*?[^?:]@|://[^/:]*:[^/]+@")
_LONE_USER = re.compile(r"https?://[^/:@$]+:?@", re.IGNORECASE)
_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_SWITCH_OR_DATE = re.compile(r"\W*|true|false|yes|\w\w?|\d{4}-\d\d(-\d\d)?", re.IGNORECASE)
_FILTER = re.compile(r"([^\W\d_]{1,8}|\d{1,5})([, ]([^\W\d_]{1,8}|\d{1,5}))*")
"""Short words and numbers, as in `region=north`. They pass unless the name says otherwise."""
_TELLTALE = re.compile("key|token|secret|pass|pw|auth|sig|jwt|pin$|^code|cred|session")

_WHICH_FILE = """
    id gid file filename name path dataset datasets resource table sheet range
    v version versionid ref rev revision commit blob raw resolve d e
"""
_WHICH_ROWS = "select where order limit offset page year from to start end"
_WHICH_FORM = """
    format fmt output outputformat exportformat type export download accesstype dl tqx usp
    delimiter sep encoding lang
"""
_CONNECTION = """
    host port server user uid database dbname servicename schema warehouse role catalog driver dsn
    odbcconnect options csearchpath applicationname charset clientencoding unixsocket mode timeout
    connecttimeout authenticator authplugin encrypt channelbinding sslmode sslca sslrootcert
    sslcert sslkey
"""
_HARMLESS = frozenset(f"{_WHICH_FILE} {_WHICH_ROWS} {_WHICH_FORM} {_CONNECTION}".split())
"""Names that never stand for a credential, less their case and punctuation."""
_FILE_HOSTS = re.compile(r"(.+\.)?(github|githubusercontent|dropbox)\.com")
"""Their paths name files and commits, and their tokens go elsewhere."""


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
    return bool(_UUID.search(text))


def has_login(source: str) -> bool:
    """Whether a password is typed before the `@`. On the web, a user with none is a token."""
    return bool(_PASSWORD.search(VARIABLE.sub("", source)) or _LONE_USER.search(source))


def doubtful_part(source: str) -> str | None:
    """Where the address may hold a secret, in words that do not show it.

    A password can look like anything and go by any name, so a parameter is doubted unless its
    name is known to be harmless, or its value is too slight to guard anything.
    """
    if source.startswith(PUBLIC) or ("://" not in source and not VARIABLE.match(source)):
        return None
    typed = VARIABLE.sub("", source)
    for parameter in re.split("[?&;#]", unquote_plus(typed))[1:]:
        # A value may be a parameter in its turn, as in `odbc_connect=PWD=…`.
        *names, value = (part.strip() for part in parameter.rstrip("=").split("="))
        if looks_random([*names, value][0]):
            return "A parameter"
        plain = _FILTER.fullmatch(value) and not _TELLTALE.search(_plain("".join(names)))
        doubted = names[:-1] if plain or _SWITCH_OR_DATE.fullmatch(value) else names
        if unknown := [name for name in doubted if _plain(name) not in _HARMLESS]:
            return f"The value of `{unknown[0]}`"
    return "A part of the path" if _token_in_path(typed) else None


def _token_in_path(url: str) -> bool:
    """A folder that a machine named, unless the one above says that it is an id."""
    address = re.match(r"(?:https?://([^/?#]*))?(/[^?#]*)", url, re.IGNORECASE)
    if not address or _FILE_HOSTS.fullmatch(address[1] or ""):
        return False
    steps = address[2].split("/")
    if "." in steps[-1]:  # The file's own name.
        steps.pop()
    return any(
        _is_token(step) and _plain(above) not in _WHICH_FILE.split()
        for above, step in pairwise(steps)
    )


def _is_token(step: str) -> bool:
    runs = re.findall("[A-Za-z0-9]{16,}", step)
    return bool(_UUID.search(step)) or any(len(_PIECE.findall(run)) >= 6 for run in runs)


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())
