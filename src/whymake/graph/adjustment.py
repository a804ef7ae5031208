"""Choosing adjustment sets, and judging those that others chose."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from whymake.graph.dag import Dag
from whymake.graph.effect import Effect, pruned
from whymake.spec.errors import StudyError, did_you_mean, listing


@dataclass(frozen=True)
class Judgement:
    valid: bool
    reason: str


def adjustment_set(effect: Effect) -> tuple[str, ...] | None:
    """DoWhy's minimal set and the outcome's other causes, less what those make needless."""
    minimal = minimal_set(effect)
    return None if minimal is None else _sharpened(effect, minimal)


def judge(dag: Dag, treatment: str, outcome: str, names: Sequence[str]) -> Judgement:
    """Whether adjusting for `names` gives the total effect, and why."""
    effect = Effect(dag, treatment, outcome)
    for name in names:
        if name not in dag.graph:
            raise StudyError(f"`{name}` is not in the graph.{did_you_mean(name, dag.measured)}")
    for name in names:
        if fault := _fault(effect, name):
            return Judgement(False, f"`{name}` {fault} Leave it out.")
    if path := effect.open_path(names):
        reason = f"The path {dag.spell(path)} is open."
        if effect.blocks(effect.ancestral):
            wider = effect.ancestral | set(names)
            dropped = set() if effect.blocks(wider) else set(names) - effect.ancestral
            extra = effect.ordered(effect.ancestral - set(names))
            added = pruned(wider - dropped, extra, effect.blocks) - set(names)
            steps = [("Leave out", dropped), ("Add", added)]
            reason += "".join(f" {do} {listing(effect.ordered(s))}." for do, s in steps if s)
        else:
            reason += " No set of measured variables closes every such path."
        return Judgement(False, reason)
    reason = "It closes every back-door path and opens no other."
    if later := [name for name in names if name in effect.later]:
        reason += f" But the treatment affects {listing(later)}, which is safer left out."
    return Judgement(True, reason)


def valid_sets(dag: Dag, treatment: str, outcome: str, most: int) -> list[tuple[str, ...]]:
    """Up to `most` different valid sets, from the most unlike to those that differ by one node."""
    effect = Effect(dag, treatment, outcome)
    if not effect.blocks(effect.ancestral):
        return []
    distinct = dict.fromkeys(map(effect.ordered, _candidates(effect)))
    return list(islice(filter(effect.blocks, distinct), most))


def _candidates(effect: Effect) -> Iterator[set[str]]:
    widest = effect.ancestral
    near_treatment = widest & effect.spurious.connected(effect.treatment, effect.held(widest))
    sharp = set(_sharpened(effect, near_treatment))
    yield sharp
    for names in (sharp, near_treatment):
        yield pruned(names, effect.ordered(names), effect.blocks)
    yield widest
    yield from (sharp ^ {name} for name in effect.earlier)


def _sharpened(effect: Effect, valid: set[str]) -> tuple[str, ...]:
    spare = effect.ordered(valid - effect.causes)
    return effect.ordered(pruned(valid | effect.causes, spare, effect.blocks))


def minimal_set(effect: Effect, jointly: Sequence[str] = ()) -> set[str] | None:
    """DoWhy's, for the effect of the treatment `jointly` with these other nodes."""
    from dowhy.causal_identifier.auto_identifier import identify_generalized_adjustment_set

    ends, selected = [effect.treatment, *jointly, effect.outcome], effect.dag.selected
    graph = effect.dag.graph.subgraph(effect.whole.ancestors([*ends, *selected])).copy()
    # Drawn as confounders, the selected nodes are conditioned on in any set that DoWhy finds.
    graph.add_edges_from((node, end) for node in selected for end in ends)
    found = identify_generalized_adjustment_set(
        graph, ends[:-1], ends[-1:], [*effect.ancestral, *selected]
    )
    return set(found[0].get_adjustment_variables()) - selected if found else None


def _fault(effect: Effect, name: str) -> str | None:
    """Why no valid set can hold this node, if none can."""
    if name in (effect.treatment, effect.outcome):
        return f"is the {'treatment' if name == effect.treatment else 'outcome'} itself."
    if name in effect.dag.unmeasured:
        return "is unmeasured, so it cannot be adjusted for."
    if name in effect.mediators:
        return "is a mediator, so adjusting for it removes part of the effect."
    causal = effect.mediators | ({effect.outcome} & effect.later)
    if sources := effect.ordered(causal & effect.whole.ancestors([name])):
        source = effect.outcome if effect.outcome in sources else sources[0]
        return (
            f"is affected by the treatment through `{source}`, so adjusting for it biases the "
            "estimate."
        )
    return None
