"""Studies in which a cutoff on a score decides the treatment."""

from typing import Any

from whymake.analysis.designs.base import Comparison, Prepared, Request
from whymake.data.discontinuity import select_running
from whymake.data.layout import Layout
from whymake.data.rows.where import filter_columns
from whymake.data.table import Table
from whymake.estimators.base import Task
from whymake.spec.contrasts import Contrast
from whymake.spec.designs import Strategy
from whymake.spec.errors import StudyError, listing
from whymake.spec.findings import Findings
from whymake.spec.settings import discontinuity
from whymake.spec.settings.learners import Learners


def prepare(table: Table, request: Request, *, fit: bool) -> Prepared:
    study, question, design = request.study, request.question, request.study.design
    assert isinstance(design, discontinuity.DiscontinuityDesign)
    if question.estimand not in (None, "local"):
        raise StudyError(
            f"A discontinuity shows only the effect at its cutoff, not `{question.estimand}`. "
            "Set `question.estimand: local`, or leave it out."
        )
    later = {*question.outcome, question.treatment}
    if bad := [name for name in filter_columns(table, study.data.where) if name in later]:
        raise StudyError(
            f"`data.where` uses {listing(bad)}, which the cutoff can affect, so it would bias "
            "the estimate. Use only what was fixed before the treatment."
        )
    covariates = list(dict.fromkeys([*study.covariates, *request.negative_controls]))
    comparisons, parts = [], []
    for outcome in question.outcome:
        sample, found = select_running(
            table, study.data, question, design, outcome, covariates, study.covariates
        )
        comparison = Comparison(
            outcome,
            Contrast("untreated", "treated"),
            "local",
            {"cutoff": (sample,)},
            {},
            study.declared.ranking,
        )
        comparisons.append(comparison)
        parts.append(found.tag(outcome=outcome))
    assert sample.covariates is not None
    layout = Layout.read(table, study.data, sample.covariates) if fit else Layout()
    return Prepared(study, tuple(comparisons), Findings.merge(parts), layout=layout)


def share(task: Task[Any], strategy: Strategy, learners: Learners) -> None:
    return None
