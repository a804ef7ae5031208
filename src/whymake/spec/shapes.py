"""What the settings models allow at each place."""

from collections.abc import Iterator, Mapping
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel, RootModel
from pydantic.fields import FieldInfo

from whymake.spec.document import Key, within_analysis
from whymake.spec.settings.study import Settings


def alternatives(annotation: Any) -> Iterator[Any]:
    """The plain types that an annotation allows."""
    if get_origin(annotation) is Annotated:
        yield from alternatives(get_args(annotation)[0])
    elif get_origin(annotation) in (Union, UnionType):
        for member in get_args(annotation):
            yield from alternatives(member)
    elif _is(annotation, RootModel):
        yield from alternatives(annotation.model_fields["root"].annotation)
    else:
        yield annotation


def fields_of(kind: Any) -> dict[str, FieldInfo]:
    """A block's keys. Any other type has none."""
    fields = kind.model_fields if _is(kind, BaseModel) else {}
    return {field.alias or name: field for name, field in fields.items()}


def others_of(kind: Any) -> Any:
    """The type of the keys that a block takes besides its own, if it takes any."""
    if _is(kind, BaseModel) and kind.model_config.get("extra") == "allow":
        declared = (getattr(base, "__annotations__", {}) for base in kind.__mro__)
        return get_args(next(filter(None, (d.get("__pydantic_extra__") for d in declared))))[1]
    return None


def allowed_at(key: Key) -> list[Any]:
    kinds = [Settings]
    for part in key:
        kinds = [each for kind in kinds for each in _inside(kind, part)]
    return kinds


def takes_label(key: Key) -> bool:
    """Whether a setting names a column or a level, alone or in a list, or is other text."""
    key = within_analysis(key)
    kinds = allowed_at(key) + allowed_at((*key, 0))
    return str in kinds and (bool in kinds or float not in kinds)


def meaning_of(key: Key) -> str:
    """A setting's entry in the reference."""
    fields = (fields_of(kind).get(str(key[-1])) for kind in allowed_at(key[:-1]))
    return next((" ".join((field.description or "").split()) for field in fields if field), "")


def keys_at(key: Key) -> list[str]:
    return list({name: None for kind in allowed_at(key) for name in fields_of(kind)})


def choices_at(key: Key) -> list[str]:
    literals = [kind for kind in allowed_at(key) if get_origin(kind) is Literal]
    return list({str(choice): None for kind in literals for choice in get_args(kind)})


def homes_of(name: str, key: Key = ()) -> Iterator[Key]:
    """The places where a key of this name belongs, the shallowest first."""
    names = keys_at(key)
    if name in names:
        yield (*key, name)
    for block in names:
        yield from homes_of(name, (*key, block))


def without_blanks(values: Any, key: Key = ()) -> Any:
    """A copy in which a setting with nothing after its colon is left out, unless it can be null."""
    if not isinstance(values, Mapping):
        return values
    known = keys_at(key)
    return {
        name: without_blanks(value, (*key, name))
        for name, value in values.items()
        if value is not None or name not in known or NoneType in allowed_at((*key, name))
    }


def _inside(kind: Any, part: str | int) -> Iterator[Any]:
    if part in (fields := fields_of(kind)):
        yield from alternatives(fields[str(part)].annotation)
    elif others := others_of(kind):
        yield others
    elif get_origin(kind) is dict:
        yield from alternatives(get_args(kind)[1])
    elif get_origin(kind) in (tuple, list) and isinstance(part, int):
        yield from alternatives(get_args(kind)[0])


def _is(kind: Any, parent: type) -> bool:
    return isinstance(kind, type) and get_origin(kind) is None and issubclass(kind, parent)
