"""From a checked problem to all of its result tables."""

from whymake.spec.contrasts import scenario_label
from whymake.spec.findings import Findings
from whymake.whatif.answers import Answers
from whymake.whatif.description import describe, described
from whymake.whatif.diagnostics import Support, collinearity_checks, noise_check
from whymake.whatif.measures import choose, measure
from whymake.whatif.misfit import misfit_check
from whymake.whatif.problem import Problem
from whymake.whatif.simulation import Fits, Submodel

MODEL = "model"
"""The `contrast` of a check on a mechanism."""
_STRAINED = ("warn", "fail")


def solve(problem: Problem) -> Findings:
    equations = described(problem)
    used = {e for whatif in problem.whatifs for e in whatif.flow.equations.values()}
    choices = choose(problem, used | {*equations.values()})
    by_node = {node: choices[equation] for node, equation in equations.items()}
    fits, parts = Fits(problem, choices, "checks"), []
    for whatif, measures in zip(problem.whatifs, measure(problem, choices), strict=True):
        world = Submodel(whatif, fits)
        support = Support(problem, world, by_node)
        checks = [support.verdict(whatif.moves), misfit_check(world, measures)]
        checks += collinearity_checks(problem, world, measures)
        failed = [check.check for check in checks if check.status == "fail"]
        beyond = [a for a in whatif.sweep if support.verdict(whatif.at(a)).status in _STRAINED]
        parts += [
            Answers(problem, whatif, measures, failed, beyond).findings(),
            Findings.of(*checks).tag(
                outcome="", contrast=scenario_label(whatif.name), estimator=""
            ),
        ]
    for node, choice in by_node.items():
        checked = Findings.of(noise_check(problem, choice))
        parts.append(checked.tag(outcome=node, contrast=MODEL, estimator=""))
    return Findings.merge([*parts, describe(problem, by_node)])
