"""Everything that the scenarios need, read and checked before anything is fitted."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from whymake.data.counts import expanded
from whymake.data.rows import select_rows
from whymake.data.rows.selection import ALL
from whymake.data.rows.where import filter_columns
from whymake.data.series import number_periods
from whymake.data.table import Table
from whymake.graph.read import match_columns, read_graph
from whymake.spec.errors import StudyError, did_you_mean, listing
from whymake.spec.findings import Findings
from whymake.spec.seeds import derive
from whymake.spec.settings.scenarios import CausalModel, Scenario
from whymake.spec.settings.study import Study
from whymake.spec.words import count
from whymake.whatif.questions import WhatIf
from whymake.whatif.resampling import FEWEST_UNITS, BayesianBootstrap
from whymake.whatif.structure import Equation, Structure
from whymake.whatif.timeline import with_lags
from whymake.whatif.variables import Observed

FEWEST_ROWS = 20
MOST_LEVELS = 300
MOST_CLASSES, MOST_COEFFICIENTS = 30, 1_000
ROWS_PER_INPUT = 4


@dataclass(frozen=True, eq=False)
class Problem:
    structure: Structure
    whole: Observed
    observed: Observed
    """The rows that are modelled: all of them, or a random sample of a large table."""
    whatifs: Sequence[WhatIf]
    resampling: BayesianBootstrap
    model: CausalModel
    seed: int
    findings: Findings
    """Attrition and notices."""

    @classmethod
    def of(
        cls, table: Table, study: Study, scenarios: Mapping[str, Scenario], model: CausalModel
    ) -> Self:
        table = replace(expanded(table, study.data), data=study.data)
        if study.data.trim and study.question is None:
            raise StudyError("`data.trim` needs a `question`: scenarios have no propensity.")
        structure = read_structure(table, str(study.graph), model)
        whole, findings = observe(table, structure, model, alone=study.question is None)
        observed = _sample(whole, model, study.seed)
        priced = _priced(model, structure, observed)
        outcomes = model.outcomes or priced or (study.question.outcome if study.question else ())
        resampling, whatifs = BayesianBootstrap.of(observed, model.block), []
        for name, scenario in scenarios.items():
            try:
                if scenario.cost_of(1) is not None and not model.values:
                    raise StudyError(
                        "It has a cost. Say what the outcome is worth in `model.values`."
                    )
                whatifs.append(WhatIf.of(name, scenario, structure, observed, table, outcomes))
                _check_sizes(whatifs[-1], observed, resampling)
            except StudyError as error:
                message = str(error).replace("In `data.where`:", "In `where`:")
                raise StudyError(f"In `scenarios.{name}`: {message}") from None
        made = cls(structure, whole, observed, whatifs, resampling, model, study.seed, findings)
        return replace(made, findings=findings + Findings.notice(*made._notices(table)))

    @property
    def sampled(self) -> bool:
        return self.observed is not self.whole

    def effective_units(self, whatif: WhatIf) -> float:
        """The independent units that the answer rests on: few, if it sets or ends a rare level."""
        counts = [units for units, _ in _level_sizes(whatif, self.observed, self.resampling)]
        return min([self.resampling.independent, *counts])

    def rng(self, *labels: object) -> np.random.Generator:
        return np.random.default_rng(derive(self.seed, "scenarios", *labels))

    def _notices(self, table: Table) -> Iterator[str]:
        if self.sampled:
            yield (
                f"The scenarios are modelled on {len(self.observed):,} random rows of "
                f"{len(self.whole):,}. Raise `model.rows` for narrower intervals."
            )
        if table.data.weights:
            yield (
                f"The scenarios' totals count each row `{table.data.weights}` times, as "
                f"{self.whole.weights.sum():,.0f} rows in all."
            )
        if self.model.time and self.observed.cluster is not None:
            yield f"The scenarios resample whole series, by `{table.data.cluster}`, not blocks."
        for whatif in self.whatifs:
            read = filter_columns(table, whatif.scenario.subset)
            known = {*self.structure.dag.measured, self.model.time}
            if strays := [name for name in read if name not in known]:
                yield (
                    f"`{whatif.name}` picks its rows by {listing(strays)}, outside the graph. It "
                    "assumes that the scenario does not move this, nor work differently by it."
                )


def read_structure(table: Table, graph: str, model: CausalModel) -> Structure:
    dag = read_graph(graph)
    named: dict[str, Collection[str]] = {
        "lags": model.lags,
        "mechanisms": model.mechanisms,
        "outcomes": model.outcomes,
    }
    for key, names in named.items():
        for name in names:
            if name not in dag.measured:
                raise StudyError(
                    f"`model.{key}` names `{name}`, which is not a measured node of the graph."
                    + did_you_mean(name, dag.measured)
                )
    match_columns(dag, [*table.columns, *model.lags])
    if twice := [name for name in model.lags if name in table.columns]:
        raise StudyError(f"The lag `{twice[0]}` has the name of a column. Rename it in the graph.")
    structure = Structure.of(dag, {name: lag.column for name, lag in model.lags.items()})
    for name in model.mechanisms:
        if name in model.lags or not structure.equation(name).inputs:
            raise StudyError(f"`model.mechanisms` names `{name}`, which has no causes to fit on.")
    return structure


def observe(
    table: Table, structure: Structure, model: CausalModel, *, alone: bool
) -> tuple[Observed, Findings]:
    """Unless the scenarios are `alone`, the question names the unused columns."""
    nodes = [node for node in structure.nodes if node not in model.lags]
    names = list(dict.fromkeys([*nodes, *structure.lags.values()]))
    labels = [model.time] if model.time else []
    rows = select_rows(table, table.data, covariates=names, labels=labels, note_unused=alone)
    frame, findings = rows.frame, rows.findings
    observed = Observed.of(rows, names, table.data.numeric)
    if model.time:
        observed = replace(observed, period=number_periods(frame[model.time]))
    if model.lags:
        observed = with_lags(observed, model.lags, str(model.time))
        lost = {"removed": len(frame) - len(observed), "remaining": len(observed)}
        step = {"arm": ALL, "reason": "no earlier period for a lag", **lost}
        findings += Findings.of(attrition=pd.DataFrame([step]))
    if len(observed) < FEWEST_ROWS:
        lagged = " with every lag" * bool(model.lags)
        raise StudyError(
            f"There are {count(len(observed), 'row')}{lagged}, and the model takes at least "
            f"{FEWEST_ROWS}."
        )
    for name in names:
        if (levels := len(observed[name].levels)) > MOST_LEVELS:
            raise StudyError(
                f"`{name}` has {levels:,} categories, and the model takes at most {MOST_LEVELS}. "
                "Group the rare ones, or make it `data.cluster` if it only marks related rows."
            )
    return observed, findings


def _sample(whole: Observed, model: CausalModel, seed: int) -> Observed:
    if model.lags or len(whole) <= model.rows:
        return whole
    rng = np.random.default_rng(derive(seed, "scenarios", "sample"))
    part = whole.take(np.sort(rng.choice(len(whole), model.rows, replace=False)))
    return replace(part, weights=part.weights * whole.weights.sum() / part.weights.sum())


def _priced(model: CausalModel, structure: Structure, observed: Observed) -> list[str]:
    """The nodes that `model.values` puts a worth on."""
    owners = {label: node for node in structure.dag.measured for label in observed[node].labels}
    for label in model.values:
        if label not in owners:
            levels = [each for each, node in owners.items() if node == label]
            hint = (
                f" Name a level, such as `{levels[0]}`." if levels else did_you_mean(label, owners)
            )
            raise StudyError(
                f"`model.values` names `{label}`, which has no mean in the graph.{hint}"
            )
    return [owners[label] for label in model.values]


def obstacle(equation: Equation, observed: Observed) -> str | None:
    """Why this mechanism cannot be fitted, if it cannot."""
    node, terms = equation.node, observed.terms(equation.inputs)
    levels = len(observed[node].levels)
    if len(observed) < ROWS_PER_INPUT * terms:
        return (
            f"`{node}` has {terms:,} inputs, counting each level, which {len(observed):,} rows "
            "cannot tell apart. Use more rows, fewer causes or fewer categories."
        )
    if levels > MOST_CLASSES or (levels - 1) * terms > MOST_COEFFICIENTS:
        return (
            f"`{node}` has {levels:,} categories and {count(terms, 'input')}, counting each level. "
            f"A classifier takes at most {MOST_CLASSES} categories, and {MOST_COEFFICIENTS:,} "
            "pairs of the two. Group the rare ones."
        )
    return None


def _level_sizes(
    whatif: WhatIf, observed: Observed, resampling: BayesianBootstrap
) -> Iterator[tuple[int, str]]:
    """How many independent units have each level that is set, and the levels that it replaces."""
    for node, intervention in whatif.do.items():
        variable = observed[node]
        if not variable.levels:
            continue
        for side in (
            [intervention.amount],
            np.setdiff1d(variable.values[whatif.rows], intervention.amount),
        ):
            if units := len(np.unique(resampling.groups[np.isin(variable.values, side)])):
                yield units, f"`{node}` is {listing(variable.levels[int(each)] for each in side)}"


def _check_sizes(whatif: WhatIf, observed: Observed, resampling: BayesianBootstrap) -> None:
    for equation in whatif.equations.values():
        if reason := obstacle(equation, observed):
            raise StudyError(reason)
    for units, condition in _level_sizes(whatif, observed, resampling):
        if units < FEWEST_UNITS:
            raise StudyError(
                f"{condition} in only {units} of the {resampling.title}, and it takes at least "
                f"{FEWEST_UNITS} to show what that does. Use more data, or group the rare levels."
            )
