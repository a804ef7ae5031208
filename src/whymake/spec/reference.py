"""Writes the JSON schema and the settings reference: `python -m whymake.spec.reference`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from whymake.spec.document import DEEPEST, MOST_BYTES, MOST_VALUES
from whymake.spec.settings.study import Settings
from whymake.spec.shapes import alternatives, fields_of, others_of

SCHEMA, PAGE = "docs/params.schema.json", "docs/settings.md"

INTRODUCTION = f"""\
# Settings

<!-- Written by `python -m whymake.spec.reference`. Edit the settings models, not this page. -->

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


def schema() -> dict[str, Any]:
    """The models' schema, widened to the shorthands that `read_settings` accepts."""
    root = Settings.model_json_schema()
    for block in (root, *root["$defs"].values()):
        for name, entry in block.get("properties", {}).items():
            notes = {key: entry.pop(key) for key in ("description", "default") if key in entry}
            entry.pop("title", None)
            forms = entry.pop("anyOf", [entry])
            forms += [form["items"] for form in forms if form.get("items") == {"type": "string"}]
            if name not in block.get("required", ()) and {"type": "null"} not in forms:
                forms.append({"type": "null"})
            block["properties"][name] = notes | ({"anyOf": forms} if forms[1:] else forms[0])
    estimator = {"enum": list(root["$defs"]["Estimators"]["properties"])}
    root["properties"]["estimators"]["anyOf"] += [estimator, {"type": "array", "items": estimator}]
    root["properties"]["primary"]["anyOf"].insert(0, estimator)
    root["properties"]["graph"]["anyOf"].append({"type": "array", "items": {"type": "string"}})
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **root, "title": "whymake"}


def page() -> str:
    return "\n".join([INTRODUCTION, *_section("", Settings, {})])


def files() -> dict[str, str]:
    """Each generated file's text, by its path in the repository."""
    return {SCHEMA: json.dumps(schema(), indent=1, ensure_ascii=False) + "\n", PAGE: page()}


def _section(path: str, model: type[BaseModel], seen: dict[type, str]) -> Iterator[str]:
    """A block's table, then those of the blocks inside it."""
    fields, others = fields_of(model), others_of(model)
    others = others if hasattr(others, "model_fields") else None
    tag = get_args(fields["kind"].annotation) if "kind" in fields else ()
    title = f"`{path}`" + (f" with `kind: {tag[0]}`" if len(tag) == 1 else "")
    level = "###" if "." in path.removesuffix(".NAME") else "##"
    yield f"{level} {title if path else 'Top level'}\n"
    if model in seen:
        yield f"The same keys as `{seen[model]}`.\n"
        return
    seen[model] = path
    yield f"{_prose(model.__doc__)}\n"
    yield "| Key | Value | Default | Meaning |\n|---|---|---|---|"
    other = "NAME" if path == "estimators" else "VARIABLE"
    if others:
        yield f"| `{other}` | block |  | {_prose(others.__doc__)} |"
    for name, field in fields.items():
        about = [block.__doc__ for _, block in _blocks(field.annotation)]
        fallback = "Chooses these keys." if name == "kind" else next(iter(about), "")
        meaning = _prose(field.description or fallback)
        cells = [f"`{name}`", _value(field), _default(field), meaning]
        yield "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"
    yield ""
    if others:
        yield from _section(f"{path}.{other}", others, seen)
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
        return "required"
    default = field.get_default(call_default_factory=True)
    if isinstance(default, BaseModel) or default in (None, (), {}):
        return ""
    plain = to_jsonable_python(default)
    return f"`{plain if isinstance(plain, str) else json.dumps(plain)}`"


def _prose(docstring: str | None) -> str:
    return " ".join((docstring or "").split())


if __name__ == "__main__":
    for name, text in files().items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text, "utf-8")
        print(f"Wrote {name}")
