"""The files that the user's code is made of, found by reading its imports. Nothing is run."""

import ast
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import cache_from_source, find_spec, resolve_name
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from whymake.spec.analyses import everyones
from whymake.spec.own_code import is_own_file
from whymake.spec.own_notebooks import OwnNotebook, own_notebooks
from whymake.spec.settings.learners import Learner
from whymake.spec.settings.own_estimator import OwnEstimator
from whymake.spec.settings.study import Settings

_QUOTED = re.compile(
    r"""(?P<writes>\b(?:to_|save|write)\w*\(\s*)?(?<!\w)r?["'](?P<text>[^"'\n]{1,255})["']"""
    r"""(?P<mode>\s*,\s*(?:mode=)?["'][wax]b?["'])?"""
)
_DATA = re.compile(
    r"\.(csv|tsv|txt|gz|zip|parquet|feather|xlsx?|dta|sav|json|jsonl|ya?ml|toml|sql|np[yz]|pkl"
    r"|pickle|joblib|nc|h5)$",
    re.IGNORECASE,
)


@dataclass
class Imports:
    """All that some modules import, directly or in turn."""

    folders: Sequence[Path] = ()
    """Searched besides Python's path."""
    own: dict[str, Path] = field(default_factory=dict)
    """The user's modules and whole packages, by their path from the folder that holds them."""
    installed: dict[str, Path] = field(default_factory=dict)
    """The installed packages that those import, by name."""

    @classmethod
    def of(cls, names: Iterable[str], folders: Sequence[Path] = ()) -> Self:
        """A name may go on past its module, to a function or a class."""
        found = cls(folders)
        for name in names:
            found._add(name)
        return found

    @classmethod
    def of_notebook(cls, notebook: OwnNotebook, study: Path) -> Self:
        names = (name for code in notebook.code for name in imported_by(code))
        return cls.of(names, [(study / notebook.path).parent, study])

    def uncache(self) -> None:
        """Python's compiled copy goes by a file's size and second, and so can miss an edit."""
        for file in self.files.values():
            with suppress(OSError):
                Path(cache_from_source(str(file))).unlink()

    @property
    def files(self) -> dict[str, Path]:
        """`own`, with the files of each package in its place."""
        found = {name: path for name, path in self.own.items() if path.is_file()}
        for name, package in self.own.items():
            for path in sorted(package.rglob("*")):
                inside = path.relative_to(package)
                hidden = any(part.startswith((".", "__pycache__")) for part in inside.parts)
                if path.is_file() and not hidden:
                    found[f"{name}/{inside.as_posix()}"] = path
        return found

    def _add(self, name: str) -> None:
        top, *rest = re.split("[.:]", name)
        if top == "whymake" or not top.isidentifier():
            return
        spec, parts = self._find(top), [top]
        # A folder with no __init__.py, such as scripts/, counts only by the files that are used.
        while spec and not spec.has_location and rest:
            parts.append(rest.pop(0))
            spec = PathFinder.find_spec(parts[-1], list(spec.submodule_search_locations or ()))
        if not (spec and spec.has_location):
            return
        origin = Path(str(spec.origin))
        home = origin.parent if spec.submodule_search_locations else origin
        place = "/".join([*parts[:-1], home.name])
        if not is_own_file(str(origin)):
            if top not in sys.stdlib_module_names:
                self.installed[top] = home
        elif place not in self.own:
            self.own[place] = home
            for file in sorted(home.rglob("*.py")) if home.is_dir() else [home]:
                package = ".".join([*parts[:-1], *file.parent.relative_to(home.parent).parts])
                for each in imported_by(file.read_bytes().decode(errors="replace"), package):
                    self._add(each)

    def _find(self, name: str) -> ModuleSpec | None:
        with suppress(ValueError):  # Such as `__main__`, which has none.
            usual = find_spec(name)
            if usual and usual.has_location:
                return usual
            return (
                PathFinder.find_spec(name, [*sys.path, *(str(f.resolve()) for f in self.folders)])
                or usual
            )
        return None


def code_files(settings: Settings, study: Path) -> dict[str, Path]:
    """The user's modules and notebooks that these settings need, by their path in a study."""
    files = Imports.of(named_in(everyones(settings)), [study]).files
    for notebook in own_notebooks(study, settings.report).values():
        files[Path(notebook.path).as_posix()] = study / notebook.path
        for name, file in Imports.of_notebook(notebook, study).files.items():
            beside = Path(notebook.path).parent / name
            files[beside.as_posix() if file.resolve() == (study / beside).resolve() else name] = (
                file
            )
    return files


def named_in(settings: Any) -> Iterator[str]:
    """The estimators' functions and the learners that these settings name."""
    for each in _blocks(settings):
        yield each.learner if isinstance(each, Learner) else each.function


def read_by_code(settings: Any, study: Path) -> dict[str, Path]:
    """The data files that these settings' functions and learners name, or get as `params`."""
    params = [
        json.dumps(each.params, default=str, ensure_ascii=False) for each in _blocks(settings)
    ]
    return _data_files(params, Imports.of(named_in(settings)), [study])


def read_by_notebook(notebook: OwnNotebook, study: Path) -> dict[str, Path]:
    folders = [study, (study / notebook.path).parent]
    return _data_files(notebook.code, Imports.of_notebook(notebook, study), folders)


def _data_files(code: Iterable[str], imports: Imports, folders: list[Path]) -> dict[str, Path]:
    """Those whose path, or whose folder and name, stand in quotes. The first folder is the study.

    What the code plainly writes is left out, as are the results, or each run would outdate itself.
    """
    modules = [file for file in imports.files.values() if file.suffix == ".py"]
    sources = [*code, *(file.read_bytes().decode(errors="replace") for file in modules)]
    quotes = [found for source in sources for found in _QUOTED.finditer(source)]
    texts = {each["text"] for each in quotes if not (each["writes"] or each["mode"])}
    study, homes = folders[0].resolve(), {*folders, *(file.parent for file in modules)}
    # Unlike `Path`'s, these tests take any text without raising.
    homes |= {home / text for home in homes for text in texts if os.path.isdir(home / text)}  # noqa: PTH112
    paths = (home / text for text in filter(_DATA.search, texts) for home in homes)
    files = sorted({path.resolve() for path in paths if os.path.isfile(path)})  # noqa: PTH113
    made = [(study / name).resolve() for name in ("results", "metrics.json")]
    return {os.path.relpath(f, study): f for f in files if not any(map(f.is_relative_to, made))}


def _blocks(settings: Any) -> Iterator[Learner | OwnEstimator]:
    if isinstance(settings, Learner | OwnEstimator):
        yield settings
    elif isinstance(settings, BaseModel | Mapping):
        for part in dict(settings).values():
            yield from _blocks(part)


def imported_by(source: str, package: str = "") -> Iterator[str]:
    """Each name that this code may import. It may be a notebook's cell, with magics."""
    for script in re.findall(r"(?m)^\s*%run\b.*?([\w./]+)\.py\b", source):
        yield script.lstrip("./").replace("/", ".")
    for node in (node for tree in _parsed(source) for node in ast.walk(tree)):
        match node:
            case ast.Import(names):
                yield from (each.name for each in names)
            case ast.ImportFrom(module, names, level):
                with suppress(ImportError):
                    base = resolve_name("." * level + (module or ""), package)
                    yield from (f"{base}.{each.name}" for each in names)
            case ast.Call(ast.Name(call) | ast.Attribute(attr=call), [ast.Constant(str(name)), *_]):
                if call in ("import_module", "__import__"):
                    yield name


def _parsed(source: str) -> Iterator[ast.AST]:
    """The whole or, where that is no Python, each import statement."""
    try:
        yield ast.parse(source.lstrip("\ufeff"))
    except (SyntaxError, ValueError):
        for statement in re.findall(r"\b(?:from +\S+ +)?import +(?:\([^)]*\)|.*)", source):
            with suppress(SyntaxError, ValueError):
                yield ast.parse(statement)
