"""Content keys: names for results, made from everything that decides them."""

import hashlib
import os
import platform
import re
from collections.abc import Mapping
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_json

from whymake.pipeline.imports import Imports, named_in
from whymake.spec.assets import PACKAGE, asset
from whymake.spec.own_notebooks import OwnNotebook

LIBRARIES = (
    *("arviz", "arviz-stats", "bambi", "causal-learn", "causallib", "dowhy", "formulae"),
    *("formulaic", "lightgbm", "llvmlite", "markdown-it-py", "matplotlib", "nbformat"),
    *("networkx", "numba", "numpy", "nutpie", "pandas", "papermill", "pillow", "pyarrow"),
    *("pydantic", "pyfixest", "pygraphviz", "pymc", "pytensor", "python-calamine"),
    *("pyreadstat", "scikit-learn", "scipy", "statsmodels", "whymake", "xarray"),
    *("h5netcdf", "h5py", "duckdb", "nh3"),
)
"""The packages whose version can change a result."""


def key(*ingredients: Any) -> str:
    """The same for equal settings and plain values, in any process and on any machine."""
    return hashlib.sha256(to_json(_plain(ingredients))).hexdigest()[:20]


def _plain(value: Any) -> Any:
    """Settings as mappings. Before 2.14, pydantic cannot write a model that it has not built."""
    if isinstance(value, BaseModel):
        fields = {name: getattr(value, name) for name in type(value).model_fields}
        value = fields | (value.model_extra or {})
    if isinstance(value, Mapping):
        return {name: _plain(part) for name, part in value.items()}
    return list(map(_plain, value)) if isinstance(value, list | tuple) else value


def code() -> dict[str, str]:
    """Hashes of whymake's own code, in two parts so that a new wording refits no model."""
    package = _hashes(PACKAGE)
    reporting = {name: each for name, each in package.items() if name.startswith("report/")}
    analysis = {name: each for name, each in package.items() if name.endswith(".py")}
    return {
        "analysis": key(sorted(analysis.items() - reporting.items())),
        "report": key(reporting, _hashes(asset("notebooks"))),
    }


def versions() -> dict[str, str]:
    """Of Python, and of those of `LIBRARIES` that are installed."""
    found = {"python": platform.python_version()}
    for name in LIBRARIES:
        if installed := next(iter(distributions(name=name)), None):
            found[name] = installed.version
    return found


def own_code(settings: Any) -> dict[str, str]:
    """What identifies the functions and learners that these settings name, and all they import."""
    names = [n for n in named_in(settings) if n.partition(".")[0] not in ("sklearn", "lightgbm")]
    imports, tops = Imports.of(names), {re.split("[.:]", name)[0] for name in names}
    # An installed package that is named outright need have no version, so its files count.
    named = {name: _content(path) for name, path in imports.installed.items() if name in tops}
    return _identified(imports) | named


def notebook(notebook: OwnNotebook, study: Path) -> str:
    """Of the user's notebook, and all that it imports."""
    return key(notebook.cells, _identified(Imports.of_notebook(notebook, study)))


def _identified(imports: Imports) -> dict[str, str]:
    """A hash of each module of the user's, and the version of each further package."""
    found = {name.removesuffix(".py"): _content(path) for name, path in imports.own.items()}
    for name in imports.installed.keys() - set(LIBRARIES):
        if installed := next(iter(distributions(name=name)), None):
            found[name] = installed.version
    return dict(sorted(found.items()))


def _content(path: Path) -> str:
    return key(_hashes(path) if path.is_dir() else _hash(str(path)))


def _hashes(folder: str | Path) -> dict[str, str]:
    """Of each file by its relative path, less the caches and hidden files that tools leave.

    Every job asks for these, and `Path.rglob` would take three times as long.
    """
    found: dict[str, str] = {}
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name.startswith((".", "__pycache__")):
            continue
        if entry.is_dir(follow_symlinks=False):
            found |= {f"{entry.name}/{name}": each for name, each in _hashes(entry.path).items()}
        elif entry.is_file():
            found[entry.name] = _hash(entry.path)
    return found


def _hash(file: str) -> str:
    return hashlib.sha256(Path(file).read_bytes()).hexdigest()
