"""The manual's page on every setting, from the settings models."""

import json
from collections.abc import Iterator
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from whymake.spec.document import DEEPEST, MOST_BYTES, MOST_VALUES
from whymake.spec.reference.text import names, prose
from whymake.spec.settings.study import Settings
from whymake.spec.shapes import alternatives, fields_of, others_of

INTRODUCTION = f"""\
# Settings

A study's settings are in its `params.yaml`. Most studies need only `data.source`,
`question.treatment`, `question.outcome` and one of `graph`, `confounders` and `design`.

- The file is YAML 1.2 in UTF-8: `1e-3` is a number, while `yes`, `on`, `007` and dates are text.
  A name or a level keeps its spelling, so `treated: 1.10` is not `1.1`.
- A key with nothing after it counts as left out. One name will do for a list of one.
- Unknown and repeated keys are errors. All problems are reported together, each with its line.
- Limits: {MOST_BYTES / 1e6:g} MB, {MOST_VALUES:,} values with aliases expanded, and {DEEPEST} \
levels of nesting.

For completion and checks as you type, copy [params.schema.json](params.schema.json) beside the
file and make this its first line, in any editor that uses the YAML language server:

```yaml
# yaml-language-server: $schema=params.schema.json
```
"""

_TYPES = {bool: "true or false", int: "whole number", float: "number", str: "text"}
_BOUNDS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}


def page() -> str:
    return "\n".join([INTRODUCTION, *_section("", Settings, {})])


def _section(path: str, model: type[BaseModel], seen: dict[object, str]) -> Iterator[str]:
    """A block's keys, then those of the blocks inside it. `seen` says where each was explained."""
    fields, others = dict(fields_of(model)), others_of(model)
    others = others if hasattr(others, "model_fields") else None
    tag = get_args(fields.pop("kind").annotation) if "kind" in fields else ()
    title = f"`{path}`" + (f" with `kind: {tag[0]}`" if len(tag) == 1 else "")
    level = "###" if "." in path.removesuffix(".NAME") else "##"
    yield f"{level} {title if path else 'Top level'}\n"
    if seen.setdefault(model, title) != title:
        yield f"As {seen[model]}.\n"
        return
    yield f"{prose(model.__doc__)}\n"
    repeated: dict[str, list[str]] = {}
    for name, field in fields.items():
        line = f"- `{name}` ({_value(field)}{_default(field)}): {prose(field.description)}"
        if path == "estimators":
            repeated.setdefault("see [estimators](estimators.md)", []).append(name)
        elif not field.description and any(_blocks(field.annotation)):
            repeated.setdefault("see below", []).append(name)
        elif seen.setdefault(line, title) != title:
            repeated.setdefault(f"as under {seen[line]}", []).append(name)
        else:
            yield line
    yield from (f"- {names(keys)}: {where}." for where, keys in repeated.items())
    yield ""
    if others:
        yield from _section(
            f"{path}.{'NAME' if path == 'estimators' else 'VARIABLE'}", others, seen
        )
    for name, field in fields.items():
        for suffix, block in _blocks(field.annotation):
            if fields_of(block) and block is not others:
                yield from _section(f"{path}.{name}{suffix}".removeprefix("."), block, seen)


def _blocks(annotation: Any, suffix: str = "") -> Iterator[tuple[str, type[BaseModel]]]:
    for kind in alternatives(annotation):
        if get_origin(kind) is dict:
            yield from _blocks(get_args(kind)[1], f"{suffix}.NAME")
        elif get_origin(kind) in (tuple, list):
            yield from _blocks(get_args(kind)[0], f"{suffix}[]")
        elif hasattr(kind, "model_fields"):
            yield suffix, kind


def _value(field: FieldInfo) -> str:
    bounds = [
        f"{sign} {getattr(limit, name):,}"
        for name, sign in _BOUNDS.items()
        for limit in field.metadata
        if getattr(limit, name, None) is not None
    ]
    return f"{_type(field.annotation)} {' and '.join(bounds)}".strip()


def _type(annotation: Any) -> str:
    words = []
    for kind in alternatives(annotation):
        origin, inner = get_origin(kind), get_args(kind)
        if origin is Literal:
            words += [f"`{choice}`" for choice in inner]
        elif origin is dict:
            words.append(f"map from name to {_type(inner[1])}")
        elif origin in (tuple, list):
            words.append(f"list ({_type(inner[0])})")
        elif kind is not type(None):
            words.append(_TYPES.get(kind, "block" if hasattr(kind, "model_fields") else "anything"))
    return ", ".join(dict.fromkeys(words))


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "; required"
    default = field.get_default(call_default_factory=True)
    if isinstance(default, BaseModel) or default in (None, (), {}):
        return ""
    plain = to_jsonable_python(default)
    return f"; default `{plain if isinstance(plain, str) else json.dumps(plain)}`"
