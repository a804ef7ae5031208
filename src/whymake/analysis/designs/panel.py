"""Studies that follow units over time, some of which adopt a treatment."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from whymake.analysis.designs.base import Comparison, Prepared, Request, refuse_affected
from whymake.analysis.designs.panel_outcomes import as_defined
from whymake.data.panel import Panel
from whymake.data.panel.selection import PanelIndex, select_panel
from whymake.data.rows.indicators import with_flags
from whymake.data.table import Table
from whymake.estimators.base import Task
from whymake.estimators.panel import placebo
from whymake.estimators.panel.block import rectangle
from whymake.estimators.panel.event_study import event_study
from whymake.spec.contrasts import Contrast
from whymake.spec.designs import Strategy
from whymake.spec.errors import NotApplicable, StudyError, listing
from whymake.spec.findings import Findings
from whymake.spec.lazy import resolve
from whymake.spec.settings.learners import Learners
from whymake.spec.settings.panel import Followed

Select = Callable[..., tuple[Panel, Findings]]
_CONTROLS_PER_COVARIATE = 10


def prepare(
    table: Table, request: Request, *, fit: bool, select: Select = select_panel
) -> Prepared:
    study, question = request.study, request.question
    design = study.design
    assert isinstance(design, Followed)
    _validate(table, request, design)
    layout = PanelIndex(table, study.data, design, question)
    keys = (design.unit, design.time)
    covariates = [name for name in dict.fromkeys(study.covariates) if name not in keys]
    comparisons, parts = [], []
    for outcome in question.outcome:
        panel, findings = select(
            table,
            study.data,
            design,
            question,
            layout,
            outcome,
            covariates,
            request.negative_controls,
            request.definition(outcome),
        )
        comparison = _compare(_less_absorbed(panel), outcome, layout.contrast, request)
        comparisons.append(as_defined(comparison, request))
        notice = Findings.notice(*filter(None, [comparison.note]))
        parts.append((findings + notice).tag(outcome=outcome))
    return Prepared(study, tuple(comparisons), Findings.merge(parts))


def share(task: Task[Any], strategy: Strategy, learners: Learners) -> Any:
    if not task.sample.absorbing:
        return None
    try:
        return event_study(task)
    except NotApplicable:  # Whatever needs it will give the reason in its own row.
        return None


def _validate(table: Table, request: Request, design: Followed) -> None:
    question = request.question
    measured = (request.definition(name).numerator or name for name in question.outcome)
    affected = [str(question.treatment), *measured]
    if twice := [name for name in affected if name in (design.unit, design.time)]:
        raise StudyError(
            f"{listing(twice)} cannot also be the unit or the time. The treatment needs its own "
            "column, which is 1 in the periods when the unit is treated."
        )
    refuse_affected(table, request, affected)
    if request.subgroups:
        resolve("analysis.panel_subgroups:read_columns")(table, request.study, request.subgroups)


def _less_absorbed(panel: Panel) -> Panel:
    """Drop the covariates that depend on the date alone, which every comparison cancels."""
    return replace(
        panel,
        numbers={n: x for n, x in panel.numbers.items() if panel.varies(x, "period")},
        categories={n: x for n, x in panel.categories.items() if panel.varies(x, "period")},
    )


def _compare(panel: Panel, outcome: str, contrast: Contrast, request: Request) -> Comparison:
    refusals, estimand = {}, request.question.estimand or "att"
    if not panel.absorbing:
        refusals = _unless_absorbing(panel, request)
        if panel.on is None and estimand == "ate":  # Every row has a dose, so the two are one.
            estimand = "att"
    elif len(panel.starts) > 1:
        refusals["did"] = (
            f"Units adopt on {len(panel.starts):,} dates, so there is no one before and after. "
            "The staggered method makes this comparison for each date."
        )
    used = [*panel.covariates, *(panel.sampling.covariates if panel.sampling else ())]
    asked = with_flags(request.study.covariates, used)
    absorbed = listing(name for name in asked if name not in used)
    return Comparison(
        outcome,
        contrast,
        estimand,
        {"panel": (panel,)},
        {"panel": tuple(name for name in asked if name in used)},
        tuple(dict.fromkeys([*_preferred(panel), *request.study.declared.ranking])),
        refusals,
        weighted=panel.weights is not None,
        clustered=panel.cluster is not None,
        note=absorbed and f"Left out, as absorbed by the fixed effects: {absorbed}.",
    )


def _unless_absorbing(panel: Panel, request: Request) -> dict[str, str]:
    """Why most estimators cannot take a treatment that switches, or a dose."""
    this = "is a dose" if panel.dose else "switches on and off"
    reason = f"It needs a treatment that is adopted for good, and this one {this}."
    others = (name for name in request.study.declared.ranking if name not in _preferred(panel))
    refusals = dict.fromkeys(others, reason)
    if panel.on is None:
        refusals["imputation_did"] = "It needs untreated rows, and too few have a dose of 0."
    return refusals


def _preferred(panel: Panel) -> tuple[str, ...]:
    """The estimators that suit the pattern of adoption and of gaps. No outcome is looked at."""
    if not panel.absorbing:
        return ("fixed_effects",) if panel.on is None else ("imputation_did", "fixed_effects")
    if len(panel.starts) > 1:
        return ("staggered_did",)
    synthetic = ("synthetic_did", "synthetic_control") if _suits_synthetic(panel) else ()
    fixed = not all(panel.varies(values, "unit") for values in panel.covariates.values())
    if fixed or 0 < _CONTROLS_PER_COVARIATE * len(panel.covariates) <= (~panel.ever).sum():
        return (*synthetic, "staggered_did")  # It alone lets trends follow a covariate's level.
    if not panel.even:
        return (*synthetic, "imputation_did")
    plain = ("imputation_did",) if panel.covariates else ("did",)
    return (*synthetic, *plain, "fixed_effects")


def _suits_synthetic(panel: Panel) -> bool:
    """There are few treated units, a past to match, and gaps cost no treated row and few
    donors."""
    if panel.ever.sum() > placebo.FEW:
        return False
    try:
        kept, _ = rectangle(panel)
    except NotApplicable:
        return False
    whole = kept.d.sum() == (panel.seen & panel.d).sum()
    wanted = min(placebo.donors_needed(int(panel.ever.sum())), (~panel.ever).sum() / 2)
    return bool(whole and (~kept.ever).sum() >= wanted and kept.starts[0] >= placebo.LONG)
