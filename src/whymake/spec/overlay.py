"""How the changes of a further analysis are laid over the study's settings."""

from collections.abc import Iterator, Mapping
from typing import Any

from whymake.spec.document import Key
from whymake.spec.settings.base import as_list
from whymake.spec.settings.question import threshold_for
from whymake.spec.settings.study import Changes, Settings
from whymake.spec.shapes import allowed_at, keys_at

_MAIN_ONLY = (
    *(("analyses",), ("for_each",), ("heterogeneity",), ("scenarios",), ("model",), ("changes",)),
    *(("checks", "calibration"), ("question", "mediator")),
)
_OF_REPORT = ("labels", "units")
_BASES = ("graph", "confounders", "design")
_BY_COLUMN = (("question", "threshold"), ("outcomes",), *(("report", key) for key in _OF_REPORT))
_IDENTITIES = ("kind", "learner", "function")
"""A block that changes one of these is another thing, and keeps none of the old one's keys."""
_WHOLE = ("allocation",)
"""Maps that make sense only as a whole."""


def misplaced(changes: Changes) -> Iterator[Key]:
    """The keys among these changes that only the main analysis can have."""
    yield from (key for key in _MAIN_ONLY if _at(changes, key) is not None)
    yield from (("report", key) for key in _block(changes, "report") if key not in _OF_REPORT)


def rescaled(main: Settings, own: Settings, changes: Changes) -> list[str]:
    """The outcomes that inherit a threshold which was meant for another scale."""
    if not (main.question and own.question):
        return []
    given = _at(changes, ("question", "threshold"))
    meant = {name: main.scales.get(name) == "relative" for name in main.question.outcome}
    return [
        name
        for name in own.question.outcome
        if threshold_for(own.question.threshold, name)
        and (name not in given if isinstance(given, Mapping) else given is None)
        and (own.scales.get(name) == "relative") != meant.get(name, any(meant.values()))
    ]


def borrows_randomisation(main: Settings, own: Settings, changes: Changes) -> bool:
    """Whether it takes another treatment for randomised, only because the main one was."""
    treatments = {each.question and each.question.treatment for each in (main, own)}
    return own.randomised and len(treatments) > 1 and changes.get("confounders") is None


def changed(main: Settings, changes: Changes) -> dict[str, Any]:
    """The main settings, less their extras and whatever the changes outdate, with the changes."""
    base = main.model_dump(by_alias=True)
    base["estimators"] = main.estimators and {n: base["estimators"][n] for n in main.chosen}
    base["report"] = {key: base["report"][key] for key in _OF_REPORT}
    for *path, last in _MAIN_ONLY:
        _block(base, *path).pop(last, None)
    if given := [key for key in _BASES if changes.get(key) is not None]:
        outdated = [key for key in _BASES if key not in given] + ["covariates"] * ("graph" in given)
        base = {key: value for key, value in base.items() if key not in outdated}
    if _block(changes, "data").keys() & {"source", "query"}:
        base["data"].pop("sha256", None)
    values = _merged(base, changes)
    _choose_estimators(values, base, changes, main.design and main.design.kind)
    _forget_other_columns(values, changes)
    return values


def _merged(base: Mapping[str, Any], changes: Mapping[str, Any], block: Key = ()) -> dict[str, Any]:
    """Blocks merge key by key, a list or a value replaces the old one, and null removes it."""
    if any(key in base and changes.get(key, base[key]) != base[key] for key in _IDENTITIES):
        base = {}
    values = dict(base)
    for key, change in changes.items():
        if change is None and _is_entry((*block, key)):
            values.pop(key, None)
        elif isinstance(change, Mapping) and key not in _WHOLE:
            values[key] = _merged(_block(base, key), change, (*block, key))
        else:
            values[key] = change
    return values


def _is_entry(key: Key) -> bool:
    """Whether this is a name in a map. A setting's null is left for its model to read."""
    kinds = allowed_at(key)
    return key[-1] not in keys_at(key[:-1]) and bool(kinds) and Any not in kinds


def _choose_estimators(
    values: dict[str, Any], base: Mapping[str, Any], changes: Changes, kind: str | None
) -> None:
    """Those that an analysis lists take the place of the main list, and keep their options.

    The main list is of no use to a design of another `kind`.
    """
    listed, primary = changes.get("estimators"), changes.get("primary")
    if listed:
        names = list(listed) if isinstance(listed, Mapping) else as_list(listed)
        if all(isinstance(name, str) for name in names):
            options = _block(base, "estimators")
            if isinstance(listed, Mapping):
                own = {name: each for name, each in listed.items() if each is not None}
                options = _merged(options, own, ("estimators",))
            values["estimators"] = {name: options.get(name) for name in names}
        if base["primary"] not in names:
            values["primary"] = primary
    elif _at(values, ("design", "kind")) != kind:
        values |= {"estimators": None, "primary": primary}
    elif isinstance(primary, str) and values.get("estimators"):
        values["estimators"] = {primary: None, **_block(values, "estimators")}


def _forget_other_columns(values: dict[str, Any], changes: Changes) -> None:
    """Drop what the main settings say of an outcome or a treatment that is no longer asked of."""
    question = _block(values, "question")
    asked = {*map(str, as_list(question.get("outcome"))), str(question.get("treatment"))}
    for key in _BY_COLUMN:
        block = _block(values, *key)
        for name in block.keys() - asked - _block(changes, *key).keys():
            del block[name]


def _at(values: Any, key: Key) -> Any:
    for part in key:
        values = values.get(part) if isinstance(values, Mapping) else None
    return values


def _block(values: Any, *key: str) -> dict[str, Any]:
    """The block at this place, or an empty one."""
    found = _at(values, key)
    return found if isinstance(found, dict) else {}
