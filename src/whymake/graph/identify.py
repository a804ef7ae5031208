"""Whether a graph identifies an effect, and how."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import networkx as nx

from whymake.graph.adjustment import adjustment_set
from whymake.graph.dag import Dag
from whymake.graph.effect import Effect, Route
from whymake.graph.related import require_baseline
from whymake.graph.roles import OUTCOME, TREATMENT, roles, route_roles
from whymake.graph.routes import front_door, instruments
from whymake.graph.tables import path_table, role_tables, route_table
from whymake.spec.errors import StudyError, listing
from whymake.spec.findings import Findings


@dataclass(frozen=True)
class Identification:
    adjustment: tuple[str, ...] | None
    """A valid set, with the outcome's other pre-treatment causes. None if there is none."""
    everything: tuple[str, ...] | None = None
    """Every other measured node, if that includes a bad control."""
    instrument: Route | None = None
    frontdoor: Route | None = None
    open_path: str | None = None
    """With no adjustment set, a path that no measured variable can block."""
    findings: Findings = field(default_factory=Findings)
    """The tables `identification`, `roles`, `paths`, `nodes` and `edges`."""


def identify(
    dag: Dag, treatment: str, outcome: str, outcomes: Collection[str] = ()
) -> Identification:
    """Every way to the effect on `outcome`, which may be one of a study's several `outcomes`."""
    effect = Effect(dag, treatment, outcome)
    _check_tags(dag, treatment, {outcome, *outcomes})
    require_baseline(dag, treatment, outcome)
    _check_order(effect)
    adjustment, instrument, door = adjustment_set(effect), instruments(effect), front_door(effect)
    described = dict(roles(effect, adjustment))
    if adjustment is None:
        described |= route_roles(described, instrument, door)
        adjusted = {name for route in (instrument, door) if route for name in route.controls}
    else:
        adjusted = set(adjustment)
    findings = role_tables(dag, described, adjusted) + path_table(effect, adjusted)
    if outcome not in effect.later:
        findings += Findings.notice(
            f"The graph has no path from `{treatment}` to `{outcome}`, so it says that the effect "
            "is zero, and the estimate tests that. If an effect is possible, draw the arrow."
        )
    suspects = set(effect.others).difference(outcomes)
    bad = suspects & effect.later or (adjustment is not None and not effect.blocks(suspects))
    path = effect.open_path(effect.ancestral)
    open_path = dag.spell(path) if path else None
    findings += route_table(open_path, instrument, door)
    everything = tuple(effect.others) if bad else None
    return Identification(adjustment, everything, instrument, door, open_path, findings)


def identify_listed(
    treatment: str, outcome: str, confounders: Sequence[str], covariates: Sequence[str] = ()
) -> Identification:
    """A list of confounders, used as given, with the graph that it stands for."""
    listed = dict.fromkeys(confounders, ("confounder", "It is listed under `confounders`."))
    for name in covariates:
        listed.setdefault(
            name, ("outcome cause", "It is listed under `covariates`, for precision.")
        )
    for name, role in ((treatment, "treatment"), (outcome, "outcome")):
        if name in listed:
            key = "confounders" if name in confounders else "covariates"
            raise StudyError(f"`{name}` is the {role}, so remove it from `{key}`.")
    graph = nx.DiGraph([(treatment, outcome)])
    graph.add_edges_from((name, treatment) for name in confounders)
    graph.add_edges_from((name, outcome) for name in listed)
    described = {treatment: TREATMENT, outcome: OUTCOME, **listed}
    return Identification(tuple(listed), findings=role_tables(Dag(graph), described, listed))


def _check_tags(dag: Dag, treatment: str, outcomes: set[str]) -> None:
    for tag, tagged, key, asked in (
        ("exposure", dag.exposures, "treatment", {treatment}),
        ("outcome", dag.outcomes, "outcome", outcomes),
    ):
        if tagged and not tagged & asked:
            raise StudyError(
                f"The graph tags {listing(sorted(tagged))} as the {tag}, but `question.{key}` is "
                f"{listing(sorted(asked))}. Correct one of the two, or remove the tag."
            )


def _check_order(effect: Effect) -> None:
    """Stop if the outcome comes before the treatment, or the choice of rows after it."""
    dag, treatment, outcome = effect.dag, effect.treatment, effect.outcome
    if outcome in effect.whole.ancestors([treatment]):
        path = dag.spell(nx.shortest_path(dag.graph, outcome, treatment))
        raise StudyError(
            f"In the graph, the outcome causes the treatment: {path}. Check the direction of "
            "these arrows, and that `question` has the two the right way round."
        )
    for node in effect.ordered(dag.selected):
        for source in (outcome, treatment):
            if nx.has_path(dag.graph, source, node):
                path = dag.spell(nx.shortest_path(dag.graph, source, node))
                raise StudyError(
                    f"The choice of rows depends on `{source}`: {path}. That biases the estimate "
                    "as a bad control does. Select rows only on what came before the treatment."
                )
