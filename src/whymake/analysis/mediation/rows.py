"""The rows of the split. They are selected apart, so that a mediator never moves the answer."""

from dataclasses import replace

import pandas as pd

from whymake.analysis.designs import adjustment
from whymake.analysis.designs.base import Prepared, Request
from whymake.analysis.designs.experiment import adjusting
from whymake.analysis.designs.routes import Routes, find_routes
from whymake.data.counts import expanded
from whymake.data.sample import Sample
from whymake.data.table import Table
from whymake.graph.dag import Dag
from whymake.graph.effect import Effect, Route
from whymake.graph.mediation import mediation_set
from whymake.spec.errors import NotApplicable, StudyError, listing
from whymake.spec.findings import Findings

_MOST_BLOCKS, _ROWS_EACH = 200, 10
"""So many blocks, with so many rows on average, can be adjusted for."""
_FEWEST_RECORDED = 10


def select(table: Table, request: Request, main: Prepared, *, fit: bool) -> Prepared:
    """The comparisons that can be split, and the notices that the `main` ones lack."""
    if main.comparisons[0].contrast.dose:
        raise StudyError(
            f"`question.mediator` needs a treatment with arms, and `{request.question.treatment}` "
            "is a dose. List it in `data.categorical`, or cut it into bands."
        )
    found, reasons = {}, {}
    for outcome in request.question.outcome:
        try:
            found[outcome] = _routes(main.dag, request, outcome)
        except NotApplicable as reason:
            reasons[outcome] = str(reason)
    if not found:
        raise StudyError("\n".join(dict.fromkeys(reasons.values())))
    mediators, comparisons = request.question.mediator, []
    try:
        own = adjustment.prepare(expanded(table, request.study.data), request, fit=fit, found=found)
    except StudyError as error:
        raise StudyError(f"In the split by {listing(mediators)} alone: {error}") from None
    for each in own.comparisons:
        samples = tuple(_mediated(sample, request) for sample in each.samples["backdoor"])
        comparisons.append(replace(each, samples={"backdoor": samples}))
    known = set(main.findings["notices"]["message"])
    new = [each for each in dict.fromkeys(own.findings["notices"]["message"]) if each not in known]
    notices = Findings.notice(
        *(f"The effect on `{name}` is not split. {reason}" for name, reason in reasons.items()),
        *(f"In the split by {listing(mediators)} alone: {message}" for message in new),
    )
    basis = pd.DataFrame(
        {"outcome": each.outcome, "assumption": _assumption(each.samples["backdoor"][0], request)}
        for each in comparisons
    )
    findings = notices + Findings.of(mediation_basis=basis.drop_duplicates("outcome"))
    return replace(own, comparisons=tuple(comparisons), findings=findings)


def _routes(dag: Dag | None, request: Request, outcome: str) -> Routes:
    question, definition = request.question, request.definition(outcome)
    if outcome in question.mediator:
        raise NotApplicable(f"`{outcome}` is itself a mediator.")
    if definition.kind:
        raise NotApplicable(
            "`question.mediator` needs an outcome that is a number or yes/no in each row, not a "
            "ratio of totals or a time to an event."
        )
    routes = find_routes(dag, request, outcome)
    if "backdoor" not in routes.open or routes.estimand == "local":
        raise NotApplicable(
            "`question.mediator` needs an effect that adjustment identifies, not one from an "
            "instrument or a front door."
        )
    controls = routes.open["backdoor"].controls
    if dag:
        effect = Effect(dag, str(question.treatment), outcome)
        controls = mediation_set(effect, question.mediator, controls)
    return replace(routes, open={"backdoor": Route(question.mediator, controls)})


def _mediated(sample: Sample, request: Request) -> Sample:
    """Weights make the arms alike within blocks, but a block may still confound a mediator."""
    mediators = request.question.mediator
    _require_recorded(sample, mediators)
    covariates = tuple(name for name in sample.covariates if name not in mediators)
    sample = replace(sample, covariates=covariates, mediators=mediators)
    if sample.blocks is None:
        return sample
    return adjusting(sample, request.study.blocks, min(len(sample) / _ROWS_EACH, _MOST_BLOCKS))


def _require_recorded(sample: Sample, mediators: tuple[str, ...]) -> None:
    """An imputation would make up the very shift that is to be measured."""
    for arm, word in enumerate(("control", "treated")):
        for name, column in sample.frame.loc[sample.t == arm, list(mediators)].items():
            if column.count() < min(_FEWEST_RECORDED, len(column) / 2):
                raise StudyError(
                    f"The mediator `{name}` is recorded in {column.count()} of {len(column):,} "
                    f"{word} rows, so nothing shows how the treatment moves it. If an empty cell "
                    "means none, write 0 there."
                )


def _assumption(sample: Sample, request: Request) -> str:
    study, names = request.study, listing(sample.mediators)
    besides = listing([sample.treatment, *sample.covariates])
    words = [
        f"The split assumes that {names} came after the treatment and before `{sample.outcome}`, "
        f"and shares no cause with it besides {besides}."
    ]
    if study.graph is not None:
        words.append("The graph says so, but the data cannot confirm it.")
    elif study.randomised:
        words.append("Randomisation does not ensure that. List earlier causes in `covariates`.")
    else:
        words.append("That rules out any common cause that the treatment itself affects.")
    return " ".join(words)
