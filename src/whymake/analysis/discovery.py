"""A draft of a graph for a table, as text to edit."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from whymake.data.rows import select_rows
from whymake.data.rows.kinds import as_covariate, is_text, more_values_than
from whymake.data.table import Table
from whymake.graph.read import read_graph
from whymake.spec.errors import StudyError, listing
from whymake.spec.settings.scenarios import CausalModel
from whymake.spec.words import count
from whymake.whatif.discovery import (
    Arrow,
    Edge,
    Knowledge,
    collinear_variables,
    discover,
    rule_based_variables,
)
from whymake.whatif.variables import Observed

MOST_COLUMNS, MOST_LEVELS, FEWEST_ROWS = 30, 30, 50
NEAR_MISS = 0.25
"""An edge that the table lacks is mentioned if this share of resamples has it."""

_HEAD = """\
# A draft from `whymake discover`, by the PC algorithm on {rows}.
# No run uses it until you name it as `graph` in params.yaml.
# It assumes that every common cause is among the columns, and it can miss weak or U-shaped
# links, so check each line against what you know.
# `--` is a direction that the data leave open. Replace it with `->`, `<-` or `<->`.
# Percentages are shares of {resamples} resamples."""


@dataclass(frozen=True)
class DraftGraph:
    text: str
    edges: list[Edge]
    notices: list[str]


def draft_graph(
    table: Table,
    columns: Sequence[str] = (),
    known: Sequence[str] = (),
    forbidden: Sequence[str] = (),
    order: Sequence[Sequence[str]] = (),
    *,
    alpha: float = 0.01,
    resamples: int = 100,
    seed: int = 0,
) -> DraftGraph:
    """`known` and `forbidden` are lines of arrow text. `order` runs from early to late."""
    if not 0 < alpha < 1:
        raise StudyError("`alpha` is a level of significance between 0 and 1, such as 0.01.")
    knowledge = Knowledge(_arrows(known), _arrows(forbidden), order)
    knowledge.check(table.columns)
    usable, notices = (columns, []) if columns else _usable(table)
    wanted = {*usable, *knowledge.names}
    for name in columns:
        table.position(name)
    observed, more = _observe(table, [name for name in table.columns if name in wanted], seed)
    edges = discover(observed, knowledge, alpha=alpha, resamples=resamples, seed=seed)
    head = _HEAD.format(rows=count(len(observed), "row"), resamples=resamples)
    lines = [head, *_lines(edges, list(observed.variables))]
    return DraftGraph("\n".join(lines) + "\n", [e for e in edges if e.found], notices + more)


def _arrows(lines: Sequence[str]) -> list[Arrow]:
    """Each line is read alone, since both directions may be forbidden."""
    dags = [read_graph(line) for line in lines]
    if any(dag.unmeasured for dag in dags):
        raise StudyError("Known and forbidden arrows join two columns, as `cause -> effect`.")
    return [arrow for dag in dags for arrow in dag.graph.edges]


def _usable(table: Table) -> tuple[list[str], list[str]]:
    usable, unfit = [], []
    names = [
        name for name in table.columns if name not in (*table.data.structural, table.data.counts)
    ]
    for name, column in table.load(names).items():
        try:
            column = as_covariate(column, table)
        except StudyError as error:
            unfit.append(f"Left out: {error}")
            continue
        if is_text(column) and more_values_than(column, MOST_LEVELS):
            unfit.append(f"Left out: `{name}` has more than {MOST_LEVELS} categories.")
        elif not more_values_than(column, 1):
            unfit.append(f"Left out: `{name}` does not vary.")
        else:
            usable.append(name)
    return usable, unfit


def _observe(table: Table, names: Sequence[str], seed: int) -> tuple[Observed, list[str]]:
    if not 2 <= len(names) <= MOST_COLUMNS:
        raise StudyError(
            f"Discovery takes 2 to {MOST_COLUMNS} columns, not {len(names)}. Name them with "
            "`--columns`."
        )
    data = table.data.model_copy(update={"missing": "drop"})
    rows = select_rows(replace(table, data=data), data, covariates=names, note_unused=False)
    size, most = len(rows.frame), CausalModel().rows
    if size < FEWEST_ROWS:
        raise StudyError(f"Discovery takes at least {FEWEST_ROWS} complete rows, not {size}.")
    observed = Observed.of(rows, names)
    if size > most:
        observed = observed.take(np.random.default_rng(seed).choice(size, most, replace=False))
    for name, variable in observed.variables.items():
        if np.ptp(variable.values) == 0 or len(variable.levels) > MOST_LEVELS:
            raise StudyError(
                f"`{name}` does not vary, or has more than {MOST_LEVELS} categories. Leave it out "
                "with `--columns`."
            )
    notices = list(rows.findings["notices"]["message"])
    if exact := collinear_variables(observed):
        notices.append(
            f"{listing(exact)} are tied by an exact formula, which can hide edges and turn arrows. "
            "Leave out the one that is computed, with `--columns`, and draw its arrows yourself."
        )
    if rules := [name for name in rule_based_variables(observed) if name not in exact]:
        notices.append(
            f"A short rule on the other columns gives {listing(rules)} in every row, which can "
            "hide edges and turn arrows. Leave out any column that is computed, with `--columns`, "
            "and draw its arrows yourself."
        )
    if rows.cluster is not None:
        notices.append("The tests treat rows as independent, so clusters can add false edges.")
    return observed, notices


def _lines(edges: Sequence[Edge], names: Sequence[str]) -> Iterator[str]:
    found = [edge for edge in edges if edge.found]
    yield from map(_line, sorted(found, key=lambda edge: (not edge.directed, -edge.stability)))
    if near := [edge for edge in edges if not edge.found and edge.stability >= NEAR_MISS]:
        yield "\n# Not found in the table, but in many resamples:"
        yield from (f"# {_line(edge)}" for edge in near)
    joined = {name for edge in found for name in (edge.source, edge.target)}
    if alone := [" ".join(name.split()) for name in names if name not in joined]:
        yield f"\n# Joined to nothing: {listing(alone, MOST_COLUMNS)}"


def _line(edge: Edge) -> str:
    note = f"joined in {edge.stability:.0%}: -> {edge.forward:.0%}, <- {edge.backward:.0%}"
    link = f"{_quoted(edge.source)} {'->' if edge.directed else '--'} {_quoted(edge.target)}"
    return f"{link}  # {'known' if edge.known else note}"


def _quoted(name: str) -> str:
    if re.fullmatch(r"\w+( \w+)*", name):
        return name
    return '"{}"'.format(re.sub(r'["\\]', r"\\\g<0>", name))
