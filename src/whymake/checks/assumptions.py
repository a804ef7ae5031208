"""What an answer takes for granted, and the check that looks at each part."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import pandas as pd

from whymake.data.sample import Sample
from whymake.estimators.base import Task
from whymake.spec.findings import Findings
from whymake.spec.settings.checks import Checks

_NO_INTERFERENCE = "One row's treatment does not change another row's outcome."


def assuming(checked_by: Mapping[str, str]) -> Callable[[Any, Any], Findings]:
    """A diagnostic that lists these assumptions, each with the check that bears on it, if any."""
    return lambda *_: _table([*checked_by.items(), (_NO_INTERFERENCE, "")])


def assumptions(task: Task[Sample], checks: Checks) -> Findings:
    """Those of an answer by adjustment."""
    return _table(_listed(task))


def _table(rows: Iterable[tuple[str, str]]) -> Findings:
    return Findings.of(assumptions=pd.DataFrame(rows, columns=["assumption", "check"]))


def _listed(task: Task[Sample]) -> Iterator[tuple[str, str]]:
    sample = task.sample
    treatment, outcome = f"`{sample.treatment}`", f"`{sample.outcome}`"
    if task.randomised:
        yield f"{treatment} really was assigned at random.", "balance"
        yield "The arms have the sizes that were planned.", "allocation"
    else:
        yield (
            f"Nothing that was left out affects both {treatment} and {outcome}.",
            "negative_control",
        )
        other = "another dose" if sample.dose else "either treatment"
        yield f"Every kind of row in the population could have had {other}.", "overlap"
    if task.dag is not None:
        yield "The graph leaves out no arrow that matters.", "graph"
        yield "Each arrow of the graph points the right way.", ""
    if sample.covariates:
        yield f"What is adjusted for was settled before {treatment}, and is measured well.", ""
        yield "The models fit well enough that another method would agree.", "agreement"
        if not (task.randomised or sample.dose):
            yield "The adjustment makes the arms alike in what was measured.", "balance"
    yield _NO_INTERFERENCE, ""
    yield f"Each value of {treatment} means the same thing for every row that has it.", ""
    yield f"Whether a row is in the table does not depend on {outcome}.", ""
    units = "Rows" if sample.cluster is None else "Clusters"
    yield f"{units} are independent of each other.", ""
