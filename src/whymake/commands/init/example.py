"""A study that starts as a copy of an example."""

import re

from ruamel.yaml import YAML

from whymake.commands.init.draft import Draft
from whymake.spec.assets import asset
from whymake.spec.errors import StudyError, did_you_mean, listing

_VARIED = {
    "data": {"where": "null", "missing": "stop"},
    "question": {"estimand": "null", "threshold": "0"},
}


def names() -> list[str]:
    return sorted(path.parent.name for path in asset("examples").glob("*/params.yaml"))


def from_example(name: str) -> Draft:
    if name not in names():
        raise StudyError(
            f"There is no example `{name}`.{did_you_mean(name, names())} "
            f"The examples are {listing(names(), most=30)}."
        )
    folder = asset("examples") / name
    others = {path.name: path for path in sorted(folder.glob("[!.]*")) if path.is_file()}
    params = others.pop("params.yaml").read_text(encoding="utf-8")
    return Draft(_with_varied_keys(params), others)


def _with_varied_keys(params: str) -> str:
    """Spell out the defaults that experiments vary: `dvc exp run -S` sets only keys that exist."""
    values = YAML(typ="safe").load(params)
    for block, defaults in _VARIED.items():
        if found := re.search(rf"^{block}:.*\n(?:\n*  .*\n)+", params, re.MULTILINE):
            new = "".join(f"  {k}: {v}\n" for k, v in defaults.items() if k not in values[block])
            params = params[: found.end()] + new + params[found.end() :]
    top = {"seed": "0", "primary": "null"}
    return params + "".join(f"\n{k}: {v}\n" for k, v in top.items() if k not in values)
