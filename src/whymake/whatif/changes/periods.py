"""The two periods or groups of one change, read and checked before anything is fitted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import networkx as nx
import numpy as np

from whymake.data.counts import expanded
from whymake.data.rows.selection import RowSelection
from whymake.data.rows.where import quoted
from whymake.data.table import Table
from whymake.data.table.labels import as_category, show
from whymake.spec.errors import StudyError, did_you_mean, listing
from whymake.spec.findings import Findings
from whymake.spec.seeds import derive
from whymake.spec.settings.changes import ObservedChange
from whymake.spec.settings.scenarios import CausalModel
from whymake.spec.settings.study import Study
from whymake.spec.words import count
from whymake.whatif.changes.dependence import bootstrap
from whymake.whatif.problem import FEWEST_ROWS, Problem, observe, obstacle, read_structure
from whymake.whatif.resampling import FEWEST_UNITS, BayesianBootstrap
from whymake.whatif.structure import Structure
from whymake.whatif.variables import Observed

_ABSENT = ("No row", "holds numbers", "is not a date")
"""What a filter says of a value that its column lacks."""


@dataclass(frozen=True, eq=False)
class Periods:
    name: str
    change: ObservedChange
    structure: Structure
    """Of the target and its ancestors, since nothing else can have moved it."""
    whole: Observed
    known: Sequence[Observed]
    """Each period's rows that have the target, even if a cause is blank. Empty if none can be."""
    later: np.ndarray
    """Whether each row is in the second period."""
    resampling: BayesianBootstrap
    model: CausalModel
    seed: int
    findings: Findings
    """Attrition and notices."""

    @classmethod
    def of(
        cls, name: str, change: ObservedChange, table: Table, study: Study, model: CausalModel
    ) -> Self:
        table = replace(expanded(table, study.data), data=study.data)
        try:
            structure = _upstream(read_structure(table, str(study.graph), model), change, table)
            first, second = _sides(change, table)
            where = f"{quoted(change.by, '`')} is not blank and ({_is(change, change.from_)} or "
            where += f"{_is(change, change.to)})"
            where = f"({study.data.where}) and {where}" if study.data.where else where
            both = replace(table, data=study.data.model_copy(update={"where": where}))
            model = model.model_copy(update={"lags": {}})
            whole, findings = observe(both, structure, model, alone=False)
            later = np.isin(whole.positions, second)
            for side, rows in ((change.from_, ~later), (change.to, later)):
                _check_size(
                    f"`{change.by}` is `{show(side)}`", whole.take(np.flatnonzero(rows)), structure
                )
            whole, resampling, notices = bootstrap(table, structure, whole, later, model.block)
            known = _known(both, structure, model, second) if study.data.missing != "stop" else ()
            shared = resampling, model, study.seed, findings
            made = cls(name, change, structure, whole, known, later, *shared)
            made._check()
        except StudyError as error:
            raise StudyError(f"In `changes.{name}`: {error}") from None
        notices += made._notices(len(first), len(second))
        return replace(made, findings=findings + Findings.notice(*notices))

    @cached_property
    def nodes(self) -> list[str]:
        """Each after its causes, and so the target last."""
        rank = {node: place for place, node in enumerate(self.structure.dag.measured)}
        return list(nx.lexicographical_topological_sort(self.structure.arrows, rank.__getitem__))

    @property
    def target(self) -> str:
        return self.nodes[-1]

    def parents(self, node: str) -> tuple[str, ...]:
        return self.structure.equation(node).inputs

    @property
    def labels(self) -> tuple[str, str]:
        return show(self.change.from_), show(self.change.to)

    @cached_property
    def rows(self) -> list[np.ndarray]:
        """Those of each period that are modelled: all, or a random sample of many."""
        rng, sides = self.rng("sample"), map(np.flatnonzero, (~self.later, self.later))
        return [np.sort(rng.permutation(side)[: self.model.rows]) for side in sides]

    @cached_property
    def problems(self) -> list[Problem]:
        return [self.problem(self.whole.take(rows)) for rows in self.rows]

    def problem(self, observed: Observed) -> Problem:
        resampling = BayesianBootstrap.of(observed, self.resampling.block)
        shared = self.model, self.seed, Findings()
        return Problem(self.structure, observed, observed, (), resampling, *shared)

    @cached_property
    def units(self) -> list[float]:
        """How many independent ones each period has."""
        sides = (self.resampling.units[rows] for rows in self.rows)
        return [len(np.unique(units)) / self.resampling.block for units in sides]

    def means(self, weights: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
        """In each period, by default of the target."""
        sums = np.bincount(self.later, weights * (self._values if values is None else values))
        return sums / np.bincount(self.later, weights)

    def rng(self, *labels: object) -> np.random.Generator:
        return np.random.default_rng(derive(self.seed, "changes", *labels))

    @cached_property
    def _values(self) -> np.ndarray:
        target = self.whole[self.target]
        return target.read(target.values, self.change.of)

    def _check(self) -> None:
        if self.change.of not in (labels := self.whole[self.target].labels):
            choice = "one of " * bool(labels[1:]) + listing(labels)
            raise StudyError(f"`of` cannot be `{self.change.of}`. Make it {choice}.")
        for label, units in zip(self.labels, self.units, strict=True):
            if units < FEWEST_UNITS:
                raise StudyError(
                    f"`{label}` has only {units:.0f} independent {self.resampling.title}, and an "
                    f"interval takes at least {FEWEST_UNITS} on each side. Use more data, or check "
                    "`data.cluster` and `data.time`."
                )

    def _notices(self, *sizes: int) -> Iterator[str]:
        kept = np.bincount(self.later)
        if sum(map(len, self.rows)) < kept.sum():
            yield (
                f"`{self.name}` is modelled on at most {self.model.rows:,} random rows of each "
                "side. Raise `model.rows` for narrower intervals."
            )
        if (lost := 1 - kept / sizes).any():
            (before, after), of = self.labels, self.change.of
            yield (
                f"`{self.name}` leaves out {lost[0]:.1%} of the rows of `{before}` and "
                f"{lost[1]:.1%} of those of `{after}`. It explains `{of}` in the rest."
            )


def _upstream(structure: Structure, change: ObservedChange, table: Table) -> Structure:
    """Refuses a graph that does not identify each mechanism on the way to the target."""
    dag = structure.dag
    if change.by in dag.graph:
        raise StudyError(
            f"`{change.by}` tells the two sides apart, so it cannot be a node of the graph. Remove "
            "it from the graph: every node is already allowed to differ between the sides."
        )
    if change.by not in table.columns:
        hint = did_you_mean(change.by, table.columns)
        raise StudyError(f"`by` names `{change.by}`, which is not a column.{hint}")
    target = change.of if change.of in dag.graph else change.of.partition(" = ")[0]
    if target not in dag.measured:
        hint = did_you_mean(target, dag.measured) or f" It has {listing(dag.measured)}."
        raise StudyError(f"`of` names `{target}`, which is not a measured node of the graph.{hint}")
    arrows = structure.arrows.subgraph({target, *nx.ancestors(structure.arrows, target)}).copy()
    if len(arrows) == 1:
        raise StudyError(f"`{target}` has no measured causes in the graph. Draw what may move it.")
    if lags := [node for node in structure.lags if node in arrows]:
        raise StudyError(
            f"`{lags[0]}` is a lag, whose own change would be counted twice. Remove it from the "
            "graph, or ask the scenarios in another study."
        )
    upstream = replace(structure, arrows=arrows, lags={})
    for node in upstream.nodes:
        for cause in upstream.ordered(nx.ancestors(arrows, node) & {*structure.shared[node]}):
            raise StudyError(
                f"An unmeasured cause joins `{cause}` and `{node}`, so what `{cause}` did cannot "
                f"be told from a change in the mechanism of `{node}`. Measure that cause, or "
                f"remove `{cause}` from the graph, which leaves its part unexplained."
            )
    return upstream


def _known(
    table: Table, structure: Structure, model: CausalModel, second: np.ndarray
) -> list[Observed]:
    ends = [node for node, effects in structure.arrows.out_degree if not effects]
    alone = replace(structure, arrows=structure.arrows.subgraph(ends))
    rows, _ = observe(table, alone, model, alone=False)
    later = np.isin(rows.positions, second)
    return [rows.take(np.flatnonzero(side)) for side in (~later, later)]


def _is(change: ObservedChange, level: object) -> str:
    """As a filter, which reads labels, numbers, dates and yes/no alike."""
    value = str(level).lower() if isinstance(level, bool) else quoted(show(level))
    return f"{quoted(change.by, '`')} == {value}"


def _sides(change: ObservedChange, table: Table) -> Sequence[np.ndarray]:
    """Each one's positions in the table."""
    sides = []
    for key, level in (("from", change.from_), ("to", change.to)):
        where = f"{quoted(change.by, '`')} is not blank and {_is(change, level)}"
        data = table.data.model_copy(update={"where": where})
        try:
            sides.append(RowSelection(table, data, [], None).frame.index.to_numpy())
        except StudyError as error:
            if not any(words in str(error) for words in _ABSENT):
                raise
            known = as_category(table.load([change.by])[change.by]).cat.categories
            raise StudyError(
                f"`{key}` is `{show(level)}`, which no row has in `{change.by}`. It has "
                f"{listing(known)}."
            ) from None
    if shared := len(np.intersect1d(*sides)):
        raise StudyError(f"`from` and `to` share {count(shared, 'row')}. Name two separate sides.")
    return sides


def _check_size(side: str, observed: Observed, structure: Structure) -> None:
    if len(observed) < FEWEST_ROWS:
        raise StudyError(
            f"{side} in only {count(len(observed), 'usable row')}, and each side takes at least "
            f"{FEWEST_ROWS}."
        )
    for node in structure.nodes:
        if (equation := structure.equation(node)).inputs and (why := obstacle(equation, observed)):
            raise StudyError(f"Where {side}, {why}")
