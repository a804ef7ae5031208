"""The ways round hidden confounding: instruments and the front door."""

import networkx as nx

from whymake.graph.effect import Effect, Route, pruned


def instruments(effect: Effect) -> Route | None:
    """Instruments that are valid together, with the controls they need and those that are safe.

    A variable that also causes the outcome, by a route that controls can block, is used only if
    there is no other.
    """
    if effect.outcome not in effect.later:
        return None
    needs = _lone_instruments(effect)
    plain = set(needs) - effect.spurious.ancestors([effect.outcome])
    distance = nx.shortest_path_length(effect.dag.graph, target=effect.treatment)
    far = len(effect.dag.graph)
    chosen: set[str] = set()
    controls: set[str] = set()
    for node in sorted(effect.ordered(plain or needs), key=lambda n: distance.get(n, far)):
        if are_instruments(effect, chosen | {node}, controls | needs[node]):
            chosen, controls = chosen | {node}, controls | needs[node]
    if not chosen:
        return None
    for node in effect.ordered(effect.causes):
        if are_instruments(effect, chosen, controls | {node}):
            controls.add(node)
    return Route(effect.ordered(chosen), effect.ordered(controls))


def front_door(effect: Effect) -> Route | None:
    """Mediators that carry the whole effect and are unconfounded with both of its ends."""
    if not effect.mediators:
        return None
    for controls in (effect.ancestral, set[str]()):
        mediators = effect.mediators.intersection(effect.others)
        while confounded := _confounded(effect, mediators, controls):
            mediators -= confounded
        if is_front_door(effect, mediators, controls):
            return _narrowed(effect, mediators, controls)
    return None


def _lone_instruments(effect: Effect) -> dict[str, set[str]]:
    """Each node that can be an instrument, with its controls: those nearest the outcome."""
    found = {}
    related = effect.whole.connected(effect.treatment, effect.held([]))
    for node in related.intersection(effect.earlier) - effect.causes:
        before = effect.spurious.ancestors(effect.held([node, effect.outcome]))
        allowed = before.intersection(effect.earlier) - {node}
        controls = allowed & effect.spurious.connected(effect.outcome, effect.held(allowed))
        if are_instruments(effect, {node}, controls):
            found[node] = controls
    return found


def are_instruments(effect: Effect, nodes: set[str], controls: set[str]) -> bool:
    """None reaches the outcome but through the treatment, and each says more about that."""
    return (
        not nodes & controls
        and not nodes & effect.spurious.connected(effect.outcome, effect.held(controls))
        and nodes <= effect.whole.connected(effect.treatment, effect.held(controls | nodes))
    )


def _confounded(effect: Effect, mediators: set[str], controls: set[str]) -> set[str]:
    """The mediators that have an open back-door path to the treatment or to the outcome."""
    treatment, held = effect.treatment, effect.held(controls)
    with_treatment = effect.whole.cut([treatment]).connected(treatment, held)
    with_outcome = effect.whole.cut(mediators).connected(effect.outcome, held | {treatment})
    return mediators & (with_treatment | with_outcome)


def is_front_door(effect: Effect, mediators: set[str], controls: set[str]) -> bool:
    bypassed = effect.treatment in effect.whole.cut(mediators).ancestors([effect.outcome])
    return not bypassed and not _confounded(effect, mediators, controls)


def _narrowed(effect: Effect, mediators: set[str], controls: set[str]) -> Route:
    spare = reversed(effect.ordered(mediators))
    door = pruned(mediators, spare, lambda fewer: is_front_door(effect, fewer, controls))
    needless = effect.ordered(controls - effect.causes)
    kept = pruned(controls, needless, lambda fewer: is_front_door(effect, door, fewer))
    return Route(effect.ordered(door), effect.ordered(kept))
