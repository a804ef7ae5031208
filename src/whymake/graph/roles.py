"""What each variable is to the effect, and why it is adjusted for or not."""

from collections.abc import Collection, Iterator, Mapping

from whymake.graph.effect import Effect, Route
from whymake.spec.errors import listing

Role = tuple[str, str]
"""A role's name, and the reason."""

TREATMENT: Role = "treatment", "Its effect is the question."
OUTCOME: Role = "outcome", "The effect is measured on it."


def roles(effect: Effect, adjustment: Collection[str] | None) -> Iterator[tuple[str, Role]]:
    """Every node but those that stand for a two-headed arrow or a group."""
    dag, treatment, outcome = effect.dag, effect.treatment, effect.outcome
    chosen = set(effect.ancestral if adjustment is None else adjustment)
    held = effect.held(chosen)
    to_treatment = effect.whole.ancestors([treatment])
    to_outcome = effect.whole.cut([treatment]).ancestors([outcome])
    with_treatment = effect.spurious.connected(treatment, effect.held([]))
    with_outcome = effect.spurious.connected(outcome, effect.held([]))
    still_with_treatment = effect.spurious.connected(treatment, held)
    after_outcome = dag.descendants(outcome)

    def later(node: str) -> Role:
        if node in effect.mediators:
            return "mediator", "It carries part of the effect, which adjusting for it would remove."
        if node in after_outcome:
            if treatment in effect.whole.cut([outcome]).ancestors([node]):
                return "collider", (
                    f"Both `{treatment}` and `{outcome}` affect it, so adjusting for it would "
                    "create a false association between them."
                )
            return "consequence", "The outcome affects it, so adjusting for it would add bias."
        if adjustment is not None and not effect.blocks(chosen | {node}):
            return "collider", "The treatment affects it, and adjusting for it opens a false path."
        return "consequence", "The treatment affects it, so it is left out."

    def adjusted(node: str) -> Role:
        common = node in to_treatment and node in to_outcome
        if adjustment is None and node in with_treatment and node in with_outcome:
            return "confounder", "It lies on a back-door path, but not all of those can be closed."
        if common:
            return "confounder", "It affects both the treatment and the outcome."
        if node in still_with_treatment and node in with_outcome:
            return "confounder", "It lies on a back-door path, which adjusting for it closes."
        if adjustment is not None and not effect.blocks(chosen - {node}):
            return "confounder", "It closes a path that holding another variable fixed opens."
        if node in to_outcome:
            return "outcome cause", "It affects the outcome, so adjusting for it adds precision."
        return left_out(node)

    def left_out(node: str) -> Role:
        if adjustment is not None and not effect.blocks(chosen | {node}):
            return "collider", (
                "Causes of the treatment and of the outcome meet in it, so adjusting for it "
                "would open a path that is closed."
            )
        if node in after_outcome:
            return "consequence", "The outcome affects it, so it is left out."
        if node in to_treatment and node not in with_outcome:
            return "instrument", (
                "It affects the outcome only through the treatment. Adjusting for it would cost "
                "precision and magnify any hidden bias."
            )
        if node in to_treatment and node in to_outcome:
            return "confounder", f"Its back-door paths are already closed by {blockers(node)}."
        if node in to_treatment:
            return (
                "treatment cause",
                "Given the adjusted variables, it bears on the treatment only.",
            )
        if node in to_outcome:
            return "outcome cause", f"It reaches the outcome only through {blockers(node)}."
        if node in dag.group_of:
            return "bystander", "It bears on the treatment and the outcome only through its group."
        return "bystander", "It causes neither the treatment nor the outcome."

    def blockers(node: str) -> str:
        below = effect.whole.cut(held).connected(node, [treatment]) & dag.descendants(node)
        return listing(effect.ordered(below & held), most=3) or "the adjusted variables"

    def role(node: str) -> Role:
        if node in (treatment, outcome):
            return TREATMENT if node == treatment else OUTCOME
        if node in dag.selected:
            return "selection", "It decided which rows are analysed, so it is already held fixed."
        if node in dag.unmeasured:
            common = node in to_treatment and node in to_outcome
            what = "It affects both the treatment and the outcome, but" if common else "It"
            return "unmeasured", f"{what} is not measured, so it cannot be adjusted for."
        if node in effect.later:
            return later(node)
        return adjusted(node) if node in chosen else left_out(node)

    return ((node, role(node)) for node in dag.drawn if node not in dag.hidden)


def route_roles(
    described: Mapping[str, Role], instrument: Route | None, door: Route | None
) -> dict[str, Role]:
    """The parts that variables play when no adjustment set exists."""
    parts: dict[str, Role] = {}
    for route, name, role, use in (
        (door, "front-door", "mediator", "It carries the effect, free of hidden confounding."),
        (
            instrument,
            "instrumental",
            "instrument",
            "It bears on the outcome only through the treatment.",
        ),
    ):
        for node in route.controls if route else ():
            parts[node] = described[node][0], f"It is a control in the {name} estimate."
        for node in route.variables if route else ():
            parts[node] = role, f"{use} The {name} estimate rests on that."
    return parts
