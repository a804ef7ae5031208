"""The manual's page on every check, from the declarations and the text below each."""

import ast
import inspect
from itertools import pairwise

from whymake.spec import checks
from whymake.spec.capabilities import ESTIMATORS
from whymake.spec.check import CHECKS, Check
from whymake.spec.reference.text import names, prose

INTRODUCTION = """\
# Every check

[How answers are checked](checks.md) says what gates do. A percentage in brackets is a test's \
level. A name links to its code, which holds the remaining constants. The \
[refuters](checks.md#refuters) and the checks of [mediation](mediation.md) are described apart.
"""

_HEADINGS = {
    None: "In several designs",
    "backdoor": "Adjustment and experiments",
    "panel": "Panels and cross-sections",
    "series": "One series",
    "cutoff": "Cutoffs",
    "instrument": "Instruments",
    "frontdoor": "Front doors",
    "model": "Others",
}


def page() -> str:
    lines, explained = [INTRODUCTION], explanations()
    for group, heading in _HEADINGS.items():
        members = [CHECKS[name] for name in explained if _group(CHECKS[name]) == group]
        entries = (f"- {_link(c)}{_vetoes(c)}: {explained[c.name]}" for c in members)
        lines += [f"## {heading}\n", *entries, ""]
    return "\n".join(lines)


def explanations() -> dict[str, str]:
    """The text below each declaration, by the check's name."""
    found = {}
    for declared, below in pairwise(ast.parse(inspect.getsource(checks)).body):
        match getattr(declared, "value", None), below:
            case (
                ast.Call(_, [ast.Constant(str(name)), *_]),
                ast.Expr(ast.Constant(str(text))),
            ):
                found[name] = prose(text)
    return found


def _group(check: Check) -> str | None:
    strategies = {name for procedure in check.procedures for name in procedure.strategies}
    return None if len(strategies) > 1 else next(iter(strategies), "model")


def _link(check: Check) -> str:
    functions = [procedure.function for procedure in check.procedures if procedure.function]
    if not functions:
        return f"`{check.name}`"
    own = next((each for each in functions if check.name in each), functions[0])
    return f"[`{check.name}`](../src/whymake/{own.partition(':')[0].replace('.', '/')}.py)"


def _vetoes(check: Check) -> str:
    if check.gate:
        return " (gate)"
    vetoed = [name for name, method in ESTIMATORS.items() if check in method.gates]
    return f" (gate of {names(vetoed)})" if vetoed else ""
