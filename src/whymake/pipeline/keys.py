"""Content keys: names for results, made from everything that decides them."""

import hashlib
import os
import platform
import re
from collections.abc import Iterator, Mapping
from importlib.metadata import distributions
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_json

from whymake.spec.assets import PACKAGE, asset
from whymake.spec.settings.learners import Learner

LIBRARIES = (
    *("arviz", "arviz-stats", "bambi", "causal-learn", "causallib", "dowhy", "formulae"),
    *("formulaic", "lightgbm", "llvmlite", "markdown-it-py", "matplotlib", "nbformat"),
    *("networkx", "numba", "numpy", "nutpie", "pandas", "papermill", "pillow", "pyarrow"),
    *("pydantic", "pyfixest", "pygraphviz", "pymc", "pytensor", "python-calamine"),
    *("pyreadstat", "scikit-learn", "scipy", "statsmodels", "whymake", "xarray"),
    *("h5netcdf", "h5py", "duckdb"),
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


def learners(settings: Any) -> dict[str, str]:
    """A hash of each further module that these settings take a learner from."""
    found = {}
    for name in further_modules(settings):
        if (spec := find_spec(name)) and (spec.has_location or spec.submodule_search_locations):
            homes = spec.submodule_search_locations
            found[name] = key(list(map(_hashes, homes)) if homes else _hash(str(spec.origin)))
    return found


def further_modules(settings: Any) -> list[str]:
    """Those that these settings take a learner from, besides whymake's own dependencies."""
    return sorted(set(_modules(settings)) - {"sklearn", "lightgbm", ""})


def _modules(value: Any) -> Iterator[str]:
    if isinstance(value, Learner):
        yield re.split("[.:]", value.learner)[0]
    elif isinstance(value, BaseModel | Mapping):
        for part in dict(value).values():
            yield from _modules(part)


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
