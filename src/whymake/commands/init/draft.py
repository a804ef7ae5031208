"""What a new study starts from, be it an example or a params.yaml already written."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path

from ruamel.yaml import YAML

from whymake.spec.assets import asset
from whymake.spec.errors import StudyError, did_you_mean, listing

TEMPLATES = Path(__file__).parent / "templates"

_PLAIN = re.compile(r"[A-Za-z_][A-Za-z0-9_./-]*")
_RESERVED = ("y", "n", "yes", "no", "on", "off", "true", "false", "null")
_VARIED = {
    "data": {"where": "null", "missing": "stop"},
    "question": {"estimand": "null", "threshold": "0"},
}


@dataclass(frozen=True)
class Draft:
    params: str
    """The text of params.yaml."""
    copies: dict[str, Path] = field(default_factory=dict)
    """Other files, by their path in the study."""
    tables: tuple[str, ...] = ()
    """The paths in the study of tables for DVC to keep."""
    todo: list[str] = field(default_factory=list)
    """What the user must settle before the study can run."""
    code: tuple[str, ...] = ()
    """The paths in the study of the user's modules and notebooks."""


@dataclass(frozen=True)
class Basis:
    """Why the comparison is fair, as far as the options say."""

    confounders: list[str]
    split: str | None
    """It states an experiment. It is as typed, and empty if its shares were not given."""
    followed: dict[str, str]
    """The columns of a design over time: its `time`, and a panel's `unit`."""

    def __post_init__(self) -> None:
        if self.stated > 1:
            raise StudyError(
                "Give just one of --confounders, --experiment and --time. In an experiment or a "
                "study over time, list other columns under `covariates` in params.yaml."
            )
        if self.followed and "time" not in self.followed:
            raise StudyError("A panel needs its periods too. Name their column with --time.")

    @property
    def stated(self) -> int:
        return bool(self.confounders) + (self.split is not None) + bool(self.followed)

    @property
    def design(self) -> dict[str, str]:
        kind = "panel" if "unit" in self.followed else "series"
        return {"kind": kind, **self.followed} if self.followed else {}


def scalar(text: str) -> str:
    """Text as one line of YAML, which every version of YAML reads as that text."""
    if _PLAIN.fullmatch(text) and text.lower() not in _RESERVED:
        return text
    return quoted(text)


def quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=not text.isprintable())


def examples() -> list[str]:
    return sorted(path.parent.name for path in asset("examples").glob("*/params.yaml"))


def from_example(name: str) -> Draft:
    if name not in examples():
        raise StudyError(
            f"There is no example `{name}`.{did_you_mean(name, examples())} "
            f"The examples are {listing(examples(), most=30)}."
        )
    folder = asset("examples") / name
    others = {path.name: path for path in sorted(folder.glob("[!.]*")) if path.is_file()}
    params = others.pop("params.yaml").read_text(encoding="utf-8")
    return Draft(with_varied_keys(params), others)


def with_varied_keys(params: str) -> str:
    """Spell out the defaults that experiments vary: `dvc exp run -S` sets only keys that exist."""
    values = YAML(typ="safe").load(params)
    for block, defaults in _VARIED.items():
        if found := re.search(rf"^{block}:.*\n(?:\n*  .*\n)+", params, re.MULTILINE):
            new = "".join(f"  {k}: {v}\n" for k, v in defaults.items() if k not in values[block])
            params = params[: found.end()] + new + params[found.end() :]
    top = {"seed": "0", "primary": "null"}
    return params + "".join(f"\n{k}: {v}\n" for k, v in top.items() if k not in values)


def adopt(study: Path) -> Draft:
    """The study whose params.yaml is already written."""
    from whymake.pipeline.imports import code_files
    from whymake.spec.load import read_settings

    settings = read_settings(study / "params.yaml")
    sources = settings.data.sources.values()
    paths = (study / str(each.source) for each in sources)
    root, found = study.resolve(), dict.fromkeys(path.resolve() for path in paths if path.exists())
    tables = tuple(path.relative_to(root).as_posix() for path in found if path.is_relative_to(root))
    files = (file.resolve() for file in code_files(settings, study).values())
    code = tuple(file.relative_to(root).as_posix() for file in files if file.is_relative_to(root))
    params = (study / "params.yaml").read_bytes().decode(errors="replace")
    return Draft(params, tables=tables, code=code)
