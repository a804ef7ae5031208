"""What a relative scale, a ratio or a cap does to a panel's comparison."""

from dataclasses import replace

from whymake.analysis.designs.base import Comparison, Request
from whymake.estimators.panel.proportional import proportional
from whymake.spec.errors import NotApplicable, StudyError

_SYNTHETIC = ("synthetic_did", "synthetic_control")


def as_defined(comparison: Comparison, request: Request) -> Comparison:
    """The comparison of a panel in its own units, as its outcome's definition asks for it."""
    (panel,), name = comparison.samples["panel"], comparison.outcome
    definition = panel.definition
    if not comparison.contrast.dose:
        comparison = replace(comparison, exposure=float(panel.target.sum()))
    if definition.cap:
        note = f"{comparison.note} {definition.capped(name)}".strip()
        comparison = replace(comparison, note=note)
    if not (definition.relative or definition.parts):
        return comparison
    refusals = {"random_effects": "It cannot weight rows by their exposure or expected outcome."}
    if definition.relative:
        if comparison.contrast.per_unit:
            raise StudyError(
                f"A lift in `{name}` needs two doses. Name them in `question.control` and "
                "`question.treated` or, for an elasticity, give the dose and the outcome as "
                "logarithms on the absolute scale."
            )
        refusals["pre_post"] = "A lift is measured from the controls, of which it makes no use."
        try:
            panel = proportional(panel)
        except NotApplicable as reason:
            raise StudyError(
                f"`{name}` has no lift. {reason} Set `outcomes.{name}.scale: absolute`."
            ) from None
    # Imputation pools a unit's past, where one period of it may be 0. It also fits an exposure's
    # slope, which a treatment may carry beyond every control's.
    first = [each for each in comparison.ranking[:2] if each in _SYNTHETIC]
    if all(panel.varies(values, "unit") for values in panel.covariates.values()):
        first.append("imputation_did")
    return replace(
        comparison,
        samples={"panel": (panel,)},
        ranking=tuple(dict.fromkeys([*first, *comparison.ranking])),
        refusals={**comparison.refusals, **refusals},
        weighted=bool(request.study.data.weights or panel.sampling),
        scale=definition.scale or "absolute",
    )
