"""Everything that is wrong with some settings, in the user's terms."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from whymake.spec.document import Key, dotted
from whymake.spec.errors import did_you_mean, listing
from whymake.spec.settings.study import Settings
from whymake.spec.shapes import (
    allowed_at,
    choices_at,
    homes_of,
    keys_at,
    meaning_of,
    without_blanks,
)

_PASSES = 4
_ABSENT = ("missing", "union_tag_not_found")

_WANTED = {
    "int": "a whole number",
    "float|finite": "a number",
    "bool": "true or false",
    "string_type": "text",
    "tuple|list": "a list",
    "dict|model": "a block of keys",
}
_SHAPES: dict[str | int, str] = {
    "delimiter": 'one character, such as `";"`, or `"\\t"` for a tab',
    "sha256": "64 hexadecimal digits",
}
_CONFIDENCE = re.compile(r"alpha|(ci|conf|confidence|significance)(_level)?|level")
"""What other programs call the level of an interval."""
_BOUNDS = {"ge": "at least", "gt": "above", "le": "at most", "lt": "below"}


@dataclass(frozen=True)
class SettingsProblem:
    key: Key
    """Where it is, as the user spelt it."""
    message: str


def examine(values: Any, stored: bool = False) -> tuple[Settings | None, list[SettingsProblem]]:
    """The settings, or their problems.

    Pydantic looks neither inside a misspelt block, nor across blocks until each is sound. So what
    it finds is mended or set aside, and it is asked again.
    """
    values = without_blanks(values)
    problems = list(_stray_booleans(values, ()))
    typed: dict[Key, Key] = {}
    set_aside: set[str | int] = set()
    for _ in range(_PASSES):
        try:
            settings = Settings.model_validate(values, context={"stored": stored})
        except ValidationError as error:
            faults = _by_key(error.errors(), values)
        else:
            return (None if problems else settings), problems
        misspelt = {key: name for key in faults if (name := _meant(key, faults[key], values))}
        meant = {(*key[:-1], name) for key, name in misspelt.items()}
        for key, errors in faults.items():
            for message in [] if key in meant else _messages(key, errors):
                echoes = set_aside.intersection(re.findall(r"(\w+)`", message))
                if not (echoes and errors[0]["type"] in (*_ABSENT, "value_error")):
                    problems.append(SettingsProblem(_as_typed(key, typed), message))
        for key in faults.keys() - meant:
            removed = _remove(values, key, misspelt.get(key))
            if key in misspelt:
                typed[*key[:-1], misspelt[key]] = _as_typed(key, typed)
            elif removed is not None:
                set_aside |= {removed, *key[:1]}
        values = without_blanks(values)
    return None, list(dict.fromkeys(problems))


def _by_key(errors: list[ErrorDetails], values: Any) -> dict[Key, list[ErrorDetails]]:
    """Without the names of a union's branches, or the branches that the value did not take."""
    found: dict[Key, list[ErrorDetails]] = {}
    for error in errors:
        key, inner = [], values
        for part in error["loc"]:
            if _holds(inner, part):
                key.append(part)
                inner = inner[part]
        if error["type"] in ("missing", "extra_forbidden") and key[-1:] != [error["loc"][-1]]:
            key.append(error["loc"][-1])
        elif error["type"].startswith("union_tag"):
            key.append(error["ctx"]["discriminator"].strip("'"))
        found.setdefault(tuple(key), []).append(error)
    outer = {key[:depth] for key in found for depth in range(len(key))}
    return {key: errors for key, errors in found.items() if key not in outer}


def _messages(key: Key, errors: list[ErrorDetails]) -> list[str]:
    name, kinds = f"`{dotted(key)}`", {error["type"] for error in errors}
    if "extra_forbidden" in kinds:
        return [f"{name} is not a setting.{_whereabouts(key)}"]
    if kinds.intersection(_ABSENT):
        choices = f": {_either(choices_at(key))}" if choices_at(key) else ""
        return [f"{name} is required{choices}."]
    if own := [str(error["ctx"]["error"]) for error in errors if error["type"] == "value_error"]:
        return [f"{name}: {line}" if key else line for line in own[0].splitlines()]
    if kinds & {"too_short", "string_too_short"} and not errors[0]["input"]:
        return [f"{name} should not be empty."]
    if long := next((error["ctx"] for error in errors if error["type"] == "too_long"), None):
        return [f"{name} has too many entries: the limit is {long['max_length']:,}."]
    given = errors[0].get("ctx", {}).get("tag", errors[0]["input"])
    wanted = list(dict.fromkeys(filter(None, (_wanted(key, error) for error in errors))))
    if not wanted:
        return [f"{name}: {errors[0]['msg']}."]
    hint = did_you_mean(str(given), choices_at(key))
    if isinstance(given, str) and re.fullmatch(r"[-+]?[\d., ]+%?", given):
        hint = " Write numbers plainly, such as `4000` or `0.05`."
    elif isinstance(given, bool | None) and "text" in wanted:
        hint = " Put it in quotes."
    subject = name if key else "The settings"
    return [f"{subject} should be {', or '.join(wanted)}, not {_shown(given)}.{hint}"]


def _wanted(key: Key, error: ErrorDetails) -> str | None:
    if error["type"] in ("literal_error", "union_tag_invalid"):
        return _either(choices_at(key)) or error["ctx"].get("expected")
    if error["type"] == "string_pattern_mismatch":
        return _SHAPES.get(key[-1])
    for bound, words in _BOUNDS.items():
        if bound in error.get("ctx", {}):
            return f"{words} {error['ctx'][bound]:,.10g}"
    return next((words for kind, words in _WANTED.items() if re.match(kind, error["type"])), None)


def _either(choices: list[str]) -> str:
    return listing(choices, most=20).replace("` and `", "` or `")


def _shown(value: Any) -> str:
    if isinstance(value, Mapping | list | tuple):
        return "a block of keys" if isinstance(value, Mapping) else "a list"
    if value is None:
        return "empty"
    text = str(value).lower() if isinstance(value, bool) else str(value)
    return "text" if len(text) > 40 or "://" in text or "\n" in text else f"`{text}`"


def _whereabouts(key: Key) -> str:
    name, known = str(key[-1]), keys_at(key[:-1])
    homes = sorted(homes_of(name), key=len)
    near = did_you_mean(name, known)
    if key[:-1] in ((), ("question",)) and _CONFIDENCE.fullmatch(name):
        return " The confidence level of the intervals is `question.level`, such as `0.9`."
    if key[:-1] == ("estimators",) and not (near or homes):
        return f" Here you can use {listing(known, 20)}, or give it a `function` of your own."
    if key[:1] == ("estimators",) and key[2:] == ("function",):
        return f" `{key[1]}` is one of whymake's estimators, so give yours another name."
    if (parts := name.split("."))[1:] and parts[0] in known:
        nested = ": {".join(parts) + ": …" + "}" * len(parts[1:])
        return f" Nest the keys, as in `{nested}`."
    if not key[:-1] and name in keys_at(("question",)):
        homes, near = [("question", name)], ""
    if homes and not (near and len(homes) > 1):
        place = f"under `{dotted(homes[0][:-1])}`" if homes[0][:-1] else "at the top, unindented"
        # The same word may mean something else there.
        meaning = meaning_of(homes[0]).partition(". ")[0].rstrip(".")
        return f"{near} `{name}` belongs {place}." + f" There it is: {meaning}." * bool(meaning)
    if ":" in name:
        return " Put a space after the colon."
    return near or (f" Here you can use {listing(known, 20)}." if known else " It takes none.")


def _meant(key: Key, errors: list[ErrorDetails], values: Any) -> str | None:
    """The key that this one is a misspelling of, unless that is given too."""
    if not any(error["type"] == "extra_forbidden" for error in errors):
        return None
    near = re.search("`(.*)`", did_you_mean(str(key[-1]), keys_at(key[:-1])))
    block = _block(values, key)
    return near[1] if near and block is not None and near[1] not in block else None


def _remove(values: Any, key: Key, rename: str | None) -> str | int | None:
    """Take the setting at or around `key` out, or rename it. Gives its name."""
    while key and _block(values, key) is None:
        key = key[:-1]
    if (block := _block(values, key)) is None:
        return None
    value = block.pop(key[-1])
    if rename:
        block[rename] = value
    return key[-1]


def _block(values: Any, key: Key) -> dict[Any, Any] | None:
    """The mapping in which this key stands."""
    for part in key[:-1]:
        values = values.get(part) if isinstance(values, dict) else None
    return values if key and isinstance(values, dict) and key[-1] in values else None


def _holds(values: Any, part: str | int) -> bool:
    if isinstance(values, list | tuple):
        return isinstance(part, int) and part < len(values)
    return isinstance(values, Mapping) and part in values


def _as_typed(key: Key, typed: dict[Key, Key]) -> Key:
    for depth in range(len(key), 0, -1):
        if key[:depth] in typed:
            return typed[key[:depth]] + key[depth:]
    return key


def _stray_booleans(values: Any, key: Key) -> Iterator[SettingsProblem]:
    """Pydantic would read `true` as the number 1."""
    if isinstance(values, bool):
        kinds = allowed_at(key)
        if bool not in kinds and (int in kinds or float in kinds):
            yield SettingsProblem(key, f"`{dotted(key)}` should be a number, not {_shown(values)}.")
    elif isinstance(values, Mapping | list):
        for part, value in values.items() if isinstance(values, Mapping) else enumerate(values):
            yield from _stray_booleans(value, (*key, part))
