"""The step that answers what-if questions with a structural causal model."""

from collections.abc import Mapping

from whymake.data.table import Table
from whymake.spec.findings import Findings
from whymake.spec.settings.scenarios import CausalModel, Scenario
from whymake.spec.settings.study import Study
from whymake.spec.words import count
from whymake.whatif.problem import Problem


def validate(
    table: Table, study: Study, scenarios: Mapping[str, Scenario], model: CausalModel
) -> Findings:
    """Stop at any scenario that cannot be answered, or give the rows and notices. Fits nothing."""
    return _rows(Problem.of(table, study, scenarios, model), study)


def scenarios(
    table: Table, study: Study, scenarios: Mapping[str, Scenario], model: CausalModel
) -> Findings:
    problem = Problem.of(table, study, scenarios, model)
    from whymake.whatif.answers import solve  # DoWhy is slow to import, and `validate` needs none.

    return _rows(problem, study) + solve(problem)


def _rows(problem: Problem, study: Study) -> Findings:
    """Beside a question, whose own rows and columns are accounted for, only what differs."""
    if study.question is None:
        return problem.findings
    kept = list(problem.findings["notices"]["message"])
    if problem.findings["attrition"]["removed"].any():
        kept.append(f"The scenarios use {count(len(problem.whole), 'row')}.")
    return Findings.notice(*kept)
