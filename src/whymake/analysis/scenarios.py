"""The step that answers what-if questions, and explains changes, with a structural causal model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from whymake.data.table import Table
from whymake.spec.findings import Findings
from whymake.spec.settings.changes import ObservedChange
from whymake.spec.settings.scenarios import CausalModel, Scenario
from whymake.spec.settings.study import Study
from whymake.spec.words import count
from whymake.whatif.changes.periods import Periods
from whymake.whatif.problem import Problem


def validate(
    table: Table,
    study: Study,
    scenarios: Mapping[str, Scenario],
    model: CausalModel,
    changes: Mapping[str, ObservedChange],
) -> Findings:
    """Stop at anything that cannot be answered, or give the rows and notices. Fits nothing."""
    return _rows(*_read(table, study, scenarios, model, changes), study)


def scenarios(
    table: Table,
    study: Study,
    scenarios: Mapping[str, Scenario],
    model: CausalModel,
    changes: Mapping[str, ObservedChange],
) -> Findings:
    problem, periods = _read(table, study, scenarios, model, changes)
    # DoWhy is slow to import, and `validate` needs none.
    from whymake.whatif.answers import solve
    from whymake.whatif.changes.answers import attribute

    answers = [solve(problem) if problem else Findings(), *map(attribute, periods)]
    return Findings.merge([_rows(problem, periods, study), *answers])


def _read(
    table: Table,
    study: Study,
    scenarios: Mapping[str, Scenario],
    model: CausalModel,
    changes: Mapping[str, ObservedChange],
) -> tuple[Problem | None, list[Periods]]:
    table = replace(table, used=(*table.used, *(each.by for each in changes.values())))
    problem = Problem.of(table, study, scenarios, model) if scenarios else None
    return problem, [Periods.of(name, each, table, study, model) for name, each in changes.items()]


def _rows(problem: Problem | None, periods: Sequence[Periods], study: Study) -> Findings:
    """One of them accounts for its rows, the question first. The others say only what differs."""
    users: list[tuple[str, Problem | Periods]] = [("The scenarios use", problem)] if problem else []
    users += [(f"`{each.name}` uses", each) for each in periods]
    parts = [] if study.question else [users.pop(0)[1].findings]
    for subject, each in users:
        kept = list(each.findings["notices"]["message"])
        if each.findings["attrition"]["removed"].any():
            kept.append(f"{subject} {count(len(each.whole), 'row')}.")
        parts.append(Findings.notice(*kept))
    return Findings.merge(parts)
