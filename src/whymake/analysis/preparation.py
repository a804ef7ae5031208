"""The steps that come before any estimate, and that stop a bad study."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from whymake.analysis.designs.base import Comparison, Prepared, Request, design_of
from whymake.data.counts import expanded
from whymake.data.table import Table
from whymake.spec.capabilities import ESTIMATORS, is_own_estimator
from whymake.spec.designs import Strategy
from whymake.spec.errors import NotApplicable, StudyError, listing
from whymake.spec.findings import Findings
from whymake.spec.lazy import resolve
from whymake.spec.outcomes import DURATIONS, RATIO
from whymake.spec.settings.base import Model
from whymake.spec.settings.heterogeneity import Heterogeneity
from whymake.spec.settings.outcomes import Definition
from whymake.spec.settings.study import Study


def prepare(
    table: Table,
    study: Study,
    fallbacks: Sequence[Strategy] = (),
    subgroups: Sequence[str] = (),
    negative_controls: Sequence[str] = (),
    outcomes: Mapping[str, Definition] | None = None,
    takes_counts: bool = False,
    fit: bool = True,
) -> Prepared:
    """Identify the effect and select the rows."""
    if study.question is None:
        return Prepared(study)
    request = Request(
        study, study.question, fallbacks, subgroups, negative_controls, outcomes or {}
    )
    for name, definition in request.outcomes.items():
        for key in definition.model_dump(exclude_defaults=True):
            if key not in study.declared.outcome_settings:
                raise StudyError(
                    f"A {study.kind} study cannot take `outcomes.{name}.{key}: "
                    f"{getattr(definition, key)}`. Remove it, and make `question.outcome` a "
                    "column that holds what you mean, such as a logarithm or each row's ratio."
                )
    parts = (part for each in request.outcomes.values() for part in each.parts.values())
    table = replace(table, used=(*study.blocks, *subgroups, *parts, *study.question.mediator))
    design, rows = design_of(study), expanded(table, study.data, partly=takes_counts)
    prepared = design.prepare(rows, request, fit=fit)
    if rows.counts is not None and prepared.comparisons[0].contrast.dose:
        prepared = design.prepare(expanded(table, study.data), request, fit=fit)
    if study.question.mediator:
        split = resolve("analysis.mediation.rows:select")(table, request, prepared, fit=False)
        return replace(prepared, findings=prepared.findings + split.findings)
    return prepared


def validate(
    prepared: Prepared,
    estimators: Mapping[str, Model],
    primary: str | None,
    heterogeneity: Heterogeneity | None = None,
    **whatif: Any,
) -> Findings:
    """Stop if options or scenarios do not suit the data, or if no estimator can give the answer.

    Gives the scenarios' rows and notices, if there are any.
    """
    found = (
        resolve("analysis.scenarios:validate")(study=prepared.study, **whatif) if whatif else None
    )
    if heterogeneity:
        resolve("analysis.heterogeneity:validate")(prepared, heterogeneity)
    for comparison in prepared.comparisons:
        reasons = refusals(estimators, comparison, prepared.study.randomised)
        candidates = [primary] if primary else comparison.candidates(estimators)
        if all(reasons[name] for name in candidates):
            lines = [f"- `{name}`: {reasons[name]}" for name in candidates]
            usable = [name for name in comparison.ranking if not why_not(name, comparison)]
            remedy = f"Use {listing(usable).replace(' and ', ' or ')}." if usable else ""
            head = f"No chosen estimator can give the answer for `{comparison.outcome}`."
            raise StudyError("\n".join(filter(None, [head, *lines, remedy])))
        for name, options in estimators.items():
            method = ESTIMATORS[name]
            if not (reasons[name] or is_own_estimator(name)) and options != method.options():
                _validate_options(name, comparison.samples[method.strategy][0], options)
    return found or Findings()


def refusals(
    estimators: Mapping[str, Model], comparison: Comparison, randomised: bool
) -> dict[str, str | None]:
    """Why each is ruled out, if it is. This imports the user's functions, to see what they take."""
    reasons = {name: why_not(name, comparison) for name in estimators}
    for name in filter(is_own_estimator, estimators):
        with _in_settings_of(name):
            function = resolve("estimators.own.function:Function").of(estimators[name])
        if not reasons[name]:
            sample = comparison.samples["backdoor"][0]
            reasons[name] = function.refusal(sample, comparison.estimand, randomised)
    return reasons


def _validate_options(estimator: str, sample: Any, options: Model) -> None:
    module = resolve(ESTIMATORS[estimator].module_for(sample.kind))
    with _in_settings_of(estimator), suppress(NotApplicable):  # Its own row will say why.
        if terms := getattr(options, "terms", None):
            resolve("analysis.formula_size:refuse_large_formula")(terms, sample)
        if hasattr(module, "validate"):
            module.validate(sample, options)


@contextmanager
def _in_settings_of(estimator: str) -> Iterator[None]:
    try:
        yield
    except StudyError as error:
        raise StudyError(f"In `estimators.{estimator}`: {error}") from None


def why_not(estimator: str, comparison: Comparison) -> str | None:
    """Why the capability table rules this estimator out, if it does."""
    method = ESTIMATORS[estimator]
    if reason := comparison.refusals.get(estimator) or comparison.refusals.get(method.strategy):
        return reason
    if method.strategy not in comparison.samples:
        return "It belongs to another kind of study."
    if comparison.kind not in method.outcomes:
        if comparison.kind in DURATIONS:
            return "It cannot take a time to an event, which is censored."
        return f"It cannot take an outcome of the kind `{comparison.kind.name}`."
    if comparison.kind == RATIO and comparison.contrast.dose and method.strategy != "panel":
        return "A ratio of totals needs a treatment with distinct arms, and this one is a dose."
    if comparison.scale == "relative" and comparison.contrast.per_unit:
        return "A lift needs two doses. Name them in `question.control` and `question.treated`."
    if method.fallback and (comparison.scale == "relative" or comparison.kind == RATIO):
        return "It gives no mean outcome for each arm, which a lift or a ratio of totals needs."
    if comparison.contrast.dose and not method.doses:
        return "It needs a treatment with distinct arms, and this one is a dose."
    if comparison.estimand not in method.estimands:
        return f"It cannot estimate `{comparison.estimand}`, only {listing(method.estimands)}."
    if comparison.weighted and not method.weights:
        return "It cannot use row weights, which this study has."
    if comparison.clustered and not method.clusters:
        return "It cannot allow for clusters or a series, so its interval would be too narrow."
    return None
