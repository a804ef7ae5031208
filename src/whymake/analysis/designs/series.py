"""Studies of one series, which a launch or a law interrupts."""

from typing import Any

from whymake.analysis.designs.base import Comparison, Prepared, Request, refuse_affected
from whymake.data.interrupted import select_series
from whymake.data.table import Table
from whymake.estimators.base import Task
from whymake.estimators.series.model import fit_model
from whymake.spec.contrasts import INDICATOR
from whymake.spec.designs import Strategy
from whymake.spec.errors import StudyError, did_you_mean
from whymake.spec.findings import Findings
from whymake.spec.settings.learners import Learners
from whymake.spec.settings.series import SeriesDesign


def prepare(table: Table, request: Request, *, fit: bool) -> Prepared:
    study, question, design = request.study, request.question, request.study.design
    assert isinstance(design, SeriesDesign)
    _validate(table, request, design)
    covariates = [name for name in dict.fromkeys(study.covariates) if name != design.time]
    data = study.data.model_copy(update={"time": None})
    comparisons, parts = [], []
    for outcome in question.outcome:
        definition = request.definition(outcome)
        series, found = select_series(
            table,
            data,
            design,
            question,
            outcome,
            definition,
            covariates,
            request.negative_controls,
        )
        used = {term.partition(" = ")[0] for term in series.controls} | {*series.controls}
        comparison = Comparison(
            outcome,
            INDICATOR,
            "att",
            {"series": (series,)},
            {"series": tuple(name for name in covariates if name in used)},
            study.declared.ranking,
            scale="relative" if definition.relative else "absolute",
            exposure=float(series.w @ series.treated),
        )
        comparisons.append(comparison)
        parts.append(found.tag(outcome=outcome))
    return Prepared(study, tuple(comparisons), Findings.merge(parts))


def share(task: Task[Any], strategy: Strategy, learners: Learners) -> Any:
    return fit_model(task.sample)


def _validate(table: Table, request: Request, design: SeriesDesign) -> None:
    study, question = request.study, request.question
    if question.estimand not in (None, "att"):
        raise StudyError(
            f"One series shows only the effect in its treated periods, not `{question.estimand}`. "
            "Set `question.estimand: att`, or leave it out."
        )
    for key in ("weights", "cluster", "counts"):
        if getattr(study.data, key, None):
            raise StudyError(
                f"One series has a row for each period, and takes no `data.{key}`. Remove it. For "
                "a rate, give the outcome a `numerator` and a `denominator` under `outcomes`."
            )
    measured = (request.definition(name).numerator or name for name in question.outcome)
    affected = [str(question.treatment), *measured]
    if design.time in affected:
        raise StudyError(
            f"`{design.time}` cannot also be the time. The treatment needs its own column, which "
            "is 0 before the launch and 1 after it."
        )
    refuse_affected(table, request, affected)
    for name in design.unaffected:
        if name not in study.covariates:
            raise StudyError(
                f"`design.unaffected` names `{name}`, which is not among the `covariates`."
                + did_you_mean(name, study.covariates)
            )
