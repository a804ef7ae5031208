"""Reading and writing params.yaml."""

import io
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import LiteralScalarString, SingleQuotedScalarString

from whymake.spec.document import MOST_BYTES, Document, Key, dotted, parse, read_text
from whymake.spec.errors import StudyError, did_you_mean, listing
from whymake.spec.overlay import borrows_randomisation, changed, misplaced, rescaled
from whymake.spec.problems import SettingsProblem, examine
from whymake.spec.settings.study import Changes, Settings
from whymake.spec.shapes import takes_label

_SHOWN = 30
_GRAPH_TEXT = re.compile(r"->|<-|\s--+\s|[\n→←↔{]|graph\s*\[|\]$")


def validate(values: Any) -> Settings:
    """Settings from plain values, or one error that lists every problem."""
    return _settings(Document(values), Path(), "the settings")


def read_settings(path: Path, stored: bool = False) -> Settings:
    """The settings in a params.yaml. A `graph` that names a file becomes that file's text.

    Those `stored` with a run's results are spared the rules that only guard a new run.
    """
    return settings_of(read_document(path), path, stored)


def read_document(path: Path) -> Document:
    """A params.yaml as it was typed, with no other file read."""
    if not path.exists():
        raise StudyError(
            f"There is no {path.name} in `{path.absolute().parent}`. "
            "Change to a study's folder, or make one with `whymake init`."
        )
    document = parse(read_text(path), path.name, takes_label)
    if document.values is None:
        raise StudyError(
            f"{path.name} is empty. It needs `data.source`, `question.treatment`, "
            "`question.outcome`, and one of `graph`, `confounders` and `design`."
        )
    return document


def settings_of(document: Document, path: Path, stored: bool = False) -> Settings:
    """The settings in a document that was read from `path`."""
    return _settings(document, path.parent, path.name, stored)


def graph_file(graph: Any, folder: Path) -> Path | None:
    """The file that this value of `graph` names, if it is not the graph itself."""
    if not isinstance(graph, str | Path) or not (name := str(graph).strip()):
        return None
    if isinstance(graph, str) and _GRAPH_TEXT.search(name):
        return None
    return folder / os.path.expanduser(name)  # noqa: PTH111 (pathlib's raises on `~$a.txt`)


def write_settings(settings: Settings, path: Path) -> None:
    """Write settings with their defaults filled in, in a form that reads back the same."""
    values = settings.model_dump(mode="json", by_alias=True)
    if values["estimators"]:
        values["estimators"] = {k: v for k, v in values["estimators"].items() if v is not None}
    path.write_text(as_yaml(values), "utf-8", newline="\n")


def as_yaml(values: dict[str, Any]) -> str:
    """Settings as a person would type them."""
    yaml, text = YAML(), io.StringIO()
    yaml.width = MOST_BYTES
    yaml.dump(_styled(values), text)
    return text.getvalue()


def _settings(document: Document, folder: Path, name: str, stored: bool = False) -> Settings:
    values, problems = _with_graph(document.values, folder)
    settings, found = examine(values, stored)
    if settings and settings.analyses:
        settings, found = _with_analyses(settings, folder, stored)
    placed = [(_line(problem, document.lines), problem.message) for problem in problems + found]
    placed = sorted(placed + document.problems, key=lambda pair: pair[0])
    if settings is not None and not placed:
        return settings
    if len(placed) == 1:
        line, message = placed[0]
        place = f"{name}, line {line}: " if line else f"{name}: " if document.lines else ""
        raise StudyError(place + message)
    items = [f"- line {line}: {message}" if line else f"- {message}" for line, message in placed]
    if len(items) > _SHOWN:
        items[_SHOWN:] = [f"- and {len(items) - _SHOWN:,} more"]
    raise StudyError("\n".join([f"There are {len(placed):,} problems in {name}:", *items]))


def _with_graph(values: Any, folder: Path) -> tuple[Any, list[SettingsProblem]]:
    if not isinstance(values, Mapping) or values.get("graph") is None:
        return values, []
    try:
        return {**values, "graph": _graph_text(values["graph"], folder)}, []
    except StudyError as error:
        return values, [SettingsProblem(("graph",), str(error))]


def _with_analyses(
    settings: Settings, folder: Path, stored: bool
) -> tuple[Settings, list[SettingsProblem]]:
    """Each analysis is judged as the whole study that its changes make."""
    analyses, problems = {}, []
    for name, given in settings.analyses.items():
        analyses[name], found = _with_graph(given, folder)
        found += [
            SettingsProblem(key, f"`{dotted(key)}` is for the main analysis alone.")
            for key in misplaced(given)
        ]
        problems += [
            SettingsProblem(("analyses", name, *each.key), f"In `analyses.{name}`: {each.message}")
            for each in found or _examine_analysis(settings, analyses[name], stored)
        ]
    return settings.model_copy(update={"analyses": analyses}), problems


def _examine_analysis(main: Settings, changes: Changes, stored: bool) -> list[SettingsProblem]:
    own, problems = examine(changed(main, changes), stored)
    if own and (names := rescaled(main, own, changes)):
        message = f"The main threshold is on another scale than {listing(names)}."
        return [SettingsProblem((), f"{message} Give this analysis its own `question.threshold`.")]
    if own and borrows_randomisation(main, own, changes):
        message = "It has another treatment than the one that was randomised."
        remedy = "Give it `confounders` of its own, which are `[]` if that was randomised too."
        return [SettingsProblem((), f"{message} {remedy}")]
    return problems


def _graph_text(graph: Any, folder: Path) -> Any:
    """The graph from a list of lines or a file. Anything else is left for the model to judge."""
    if isinstance(graph, list) and all(isinstance(line, str) for line in graph):
        graph = "\n".join(graph) + "\n"
    if not isinstance(graph, str | Path):
        return graph
    name = str(graph).strip()
    if not name:
        raise StudyError("`graph` is empty. Write one arrow to a line, as `cause -> effect`.")
    if not (path := graph_file(graph, folder)):
        return graph
    if len(name) > 255 or not path.is_file():
        beside = [file.name for file in path.parent.glob("*")] if len(name) <= 255 else []
        raise StudyError(
            f"`graph` has no arrows, and there is no file `{name[:255]}`."
            + (did_you_mean(path.name, beside) or " Paths start from the study's folder.")
        )
    return read_text(path, MOST_BYTES // 2)


def _line(problem: SettingsProblem, lines: Mapping[Key, int]) -> int:
    """That of the key or the block around it, else of the first key that the message names."""
    around = [problem.key[:depth] for depth in range(len(problem.key), 0, -1)]
    named = [tuple(name.split(".")) for name in re.findall("`(.+?)`", problem.message)]
    blocks = [key[:1] for key in named]
    return next((lines[key] for key in (*around, *named, *blocks) if key in lines), 0)


def _styled(value: Any) -> Any:
    """Text of several lines as a block, and quotes on what older YAML takes for a boolean."""
    if isinstance(value, dict):
        return {_styled(key): _styled(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_styled(inner) for inner in value]
    if not isinstance(value, str):
        return value
    if "\n" in value.strip() and re.sub("[\n\t]", "", value).isprintable():
        return LiteralScalarString(value)
    return SingleQuotedScalarString(value) if value.lower() in ("yes", "no", "on", "off") else value
