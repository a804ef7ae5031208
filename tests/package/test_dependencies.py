"""What is imported is declared, so that no install depends on what another package brings."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
RUNTIME, DEVELOPMENT = PROJECT["project"]["dependencies"], PROJECT["dependency-groups"]["dev"]
OWN = {"whymake", "tests", "benchmarks"}
PEERS = {"econml"}
"""A benchmark compares with these, if they are installed."""


def imports(file):
    """The top-level modules that a file imports, inside functions too."""
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


@pytest.mark.parametrize(
    ("folders", "requirements"),
    [(["src"], RUNTIME), (["tests", "benchmarks"], RUNTIME + DEVELOPMENT)],
    ids=["runtime", "development"],
)
def test_every_import_is_declared(folders, requirements):
    declared = {canonicalize_name(Requirement(each).name) for each in requirements}
    providers = packages_distributions()
    undeclared = {
        module: file.relative_to(ROOT).as_posix()
        for folder in folders
        for file in (ROOT / folder).rglob("*.py")
        for module in set(imports(file)) - sys.stdlib_module_names - OWN - PEERS
        if not declared & set(map(canonicalize_name, providers.get(module, [module])))
    }
    assert not undeclared, f"Declare these in pyproject.toml: {undeclared}"


def test_every_dependency_has_a_lower_bound():
    """`make test-lowest` installs it."""
    requirements = list(map(Requirement, RUNTIME))
    bounded = {r.name for r in requirements if any(s.operator == ">=" for s in r.specifier)}
    assert bounded == {requirement.name for requirement in requirements}
