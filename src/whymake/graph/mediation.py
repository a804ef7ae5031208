"""Whether a graph identifies natural direct and indirect effects.

They are identified by a set that adjusts for the treatment's effect on the mediators, and for the
joint effect of both on the outcome (Shpitser and VanderWeele 2011). A set that gives the total
effect does the first already, since the mediators lead to the outcome.
"""

from collections.abc import Collection, Sequence

from whymake.graph.adjustment import minimal_set
from whymake.graph.effect import Effect
from whymake.spec.errors import NotApplicable, StudyError, did_you_mean, listing


def mediation_set(
    effect: Effect, mediators: Sequence[str], adjustment: Collection[str]
) -> tuple[str, ...]:
    """The total effect's `adjustment`, and whatever else confounds the mediators and outcome."""
    dag, treatment, outcome = effect.dag, effect.treatment, effect.outcome
    for name in mediators:
        if name not in dag.measured:
            hint = did_you_mean(name, dag.measured) or " Draw it with its causes and effects."
            raise StudyError(f"The mediator `{name}` is no measured node of the graph.{hint}")
        if name not in effect.mediators:
            raise NotApplicable(
                f"In the graph, `{name}` is on no path from `{treatment}` to `{outcome}`, so it "
                "carries none of the effect. If it may, draw the arrows."
            )
    path = _confounding(effect, mediators)
    if path is None and (found := minimal_set(effect, mediators)) is not None:
        return effect.ordered({*adjustment, *found})
    raise NotApplicable(_obstacle(effect, list(mediators), path or [treatment, outcome]))


def _confounding(effect: Effect, mediators: Sequence[str]) -> list[str] | None:
    """A back-door path from a mediator to the outcome that nothing fixed beforehand can block."""
    graph, held = effect.whole.cut([effect.treatment, *mediators]), effect.held(effect.ancestral)
    return next(filter(None, (graph.open_path(m, effect.outcome, held) for m in mediators)), None)


def _obstacle(effect: Effect, mediators: list[str], first: list[str]) -> str:
    group: list[str] = mediators
    path: list[str] | None = first
    while path and (more := effect.mediators.intersection(path, effect.others) - {*group}):
        group = [*group, *effect.ordered(more)]
        path = _confounding(effect, group)
    if path:
        return (
            f"The direct and indirect effects are not identified: nothing measured before the "
            f"treatment blocks the path {effect.dag.spell(path)}. Measure a variable on that path, "
            "or remove `question.mediator`."
        )
    return (
        f"The direct and indirect effects are not identified: the treatment affects "
        f"{listing(group[len(mediators) :])}, which confounds the mediator and the outcome "
        f"({effect.dag.spell(first)}). The part that passes through any of them is identified: "
        f"set `question.mediator: [{', '.join(group)}]`."
    )
