"""Studies in which a graph, or a list of confounders, justifies the estimate."""

from dataclasses import replace
from typing import Any

import numpy as np

from whymake.analysis.designs.base import Comparison, Prepared, Request
from whymake.analysis.designs.experiment import blocked, counted
from whymake.analysis.designs.population import Drawn, draw, whole_population
from whymake.analysis.designs.routes import Routes, find_routes, study_graph
from whymake.data import outliers
from whymake.data.assignment import Assignment
from whymake.data.cohort import Cohort, select_cohort
from whymake.data.imputation import announced, impute
from whymake.data.layout import Layout
from whymake.data.rows.indicators import with_flags
from whymake.data.rows.where import filter_columns
from whymake.data.sample import Sample
from whymake.data.series import FEWEST_BLOCKS, MOST_BLOCKS
from whymake.data.table import Table
from whymake.estimators.base import Task
from whymake.estimators.inference.linearisation import linearised, pilot_means
from whymake.estimators.nuisance.learners import additive_residuals
from whymake.estimators.nuisance.models import fit_nuisances
from whymake.graph.effect import Route
from whymake.spec.capabilities import ESTIMATORS
from whymake.spec.contrasts import Contrast
from whymake.spec.designs import DESIGNS, Strategy
from whymake.spec.errors import NotApplicable, StudyError
from whymake.spec.findings import Findings
from whymake.spec.lazy import resolve
from whymake.spec.outcomes import RATIO
from whymake.spec.seeds import derive
from whymake.spec.settings.learners import Learners
from whymake.spec.settings.study import Study
from whymake.stats.dependence import missed_by_blocks

_BLOCK_COUNTS = np.array([n for n in range(FEWEST_BLOCKS, MOST_BLOCKS + 1) if not MOST_BLOCKS % n])
_MISSED = 0.04
"""The share of the variance that may lie between blocks, where their errors do not see it."""


def prepare(
    table: Table, request: Request, *, fit: bool, found: dict[str, Routes] | None = None
) -> Prepared:
    """Routes that are `found` already, by outcome, take the place of the question's own."""
    study, question = request.study, request.question
    dag, notices = study_graph(table, request)
    # Every outcome is identified before any row is read, since a bad graph is found quickly.
    found = found or {name: find_routes(dag, request, name) for name in question.outcome}
    aside = [*(dag.measured if dag else ()), *request.subgroups, *request.negative_controls]
    aside = [name for name in dict.fromkeys(aside) if not request.definition(name).parts]
    later = dag.descendants(str(question.treatment)) if dag else set()
    earlier = [name for name in aside if name not in {*later, question.treatment}]
    by_arm = question.treatment in filter_columns(table, study.data.where)
    comparisons, parts, assignment = [], [notices], None
    table, first = replace(table, kept={} if len(found) > 1 else None), None
    for outcome, routes in found.items():
        own = {*routes.columns, outcome, question.treatment}
        extra = [name for name in aside if name not in own]
        cohort = select_cohort(
            table,
            study.data,
            question,
            outcome,
            routes.columns,
            extra,
            every_arm=whole_population(routes.estimand, study),
            spared=routes.columns[len(routes.controls) :],
            flags=routes.covariates,
            definition=request.definition(outcome),
            randomised=study.randomised,
        )
        cohort, first = cohort.sharing(first) if first else cohort, first or cohort
        rng = np.random.default_rng(derive(study.seed, "impute"))
        m = study.data.imputations
        completed = impute(cohort, m, rng, earlier) if fit else [announced(cohort, m)]
        parts.append((routes.findings + completed[0].findings).tag(outcome=outcome))
        coded = outliers.notices(cohort.frame, routes.controls)
        parts.append(Findings.notice(*coded).tag(outcome=outcome))
        if study.randomised and not cohort.contrasts[0].dose:
            assignment = assignment or Assignment.read(table, study)
            assignment = assignment.observing(cohort.frame[outcome])
        elif study.blocks:
            raise StudyError(
                f"`blocks` need arms, and `{cohort.treatment}` is a dose. List it in "
                "`data.categorical`, or list the blocks in `confounders`."
            )
        for contrast in cohort.contrasts:
            drawn = draw(completed, contrast, routes, study, fit=fit)
            if assignment and table.counts is not None:
                drawn = counted(drawn, table.counts)
            if fit and cohort.period is not None:
                drawn = _in_blocks(drawn, routes, str(study.data.time))
            if assignment and study.blocks:
                drawn = blocked(drawn, assignment, study.blocks, routes.estimand)
            comparison = _compare(drawn, cohort, contrast, routes, by_arm, study)
            if fit:
                comparison = _transformed(_with_ratio(comparison, study), study.seed)
            comparisons.append(comparison)
            parts.append(drawn.findings.tag(**comparisons[-1].labels))
    layout = Layout.read(table, study.data, cohort.frame) if fit else Layout()
    return Prepared(study, tuple(comparisons), Findings.merge(parts), dag, layout, assignment)


def share(task: Task[Any], strategy: Strategy, learners: Learners) -> Any:
    if strategy != "backdoor":
        return None
    if task.sample.dose:
        return resolve("estimators.dose.models:share")(task, learners)
    try:
        return fit_nuisances(task, learners)
    except NotApplicable:  # Each estimator that needs them gives the reason in its own row.
        return None


def _in_blocks(drawn: Drawn, routes: Routes, time: str) -> Drawn:
    """Join neighbouring blocks until they outlast the autocorrelation, or few are left."""
    first = drawn.samples[0]
    if routes.open:
        first = _along(first, *next(iter(routes.open.items())))
    assert first.period is not None and first.cluster is not None
    periods = len(np.unique(first.period))
    # A short series does not show its autocorrelation well, so blocks have a least length too.
    counts = _BLOCK_COUNTS[max(periods ** (2 / 3), FEWEST_BLOCKS) >= _BLOCK_COUNTS]
    missed = missed_by_blocks(*additive_residuals(first), first.period, counts)
    count = int(max(counts[missed <= _MISSED], default=FEWEST_BLOCKS))
    cluster = first.cluster // (MOST_BLOCKS // count)
    notice = Findings.notice(
        f"The {periods:,} periods of `{time}` are cut into {count} blocks, which count as the "
        "clusters in folds, intervals and checks."
    )
    samples = tuple(replace(sample, cluster=cluster) for sample in drawn.samples)
    return replace(drawn, samples=samples, findings=drawn.findings + notice)


def _compare(
    drawn: Drawn, cohort: Cohort, contrast: Contrast, routes: Routes, by_arm: bool, study: Study
) -> Comparison:
    """With `by_arm`, the row filter reads the treatment."""
    first, ranking = drawn.samples[0], DESIGNS["adjustment"].ranking
    if contrast.dose and routes.estimand not in ("ate", "local"):
        raise StudyError(
            f"`{cohort.treatment}` is a dose, so no rows are the treated and `estimand: "
            f"{routes.estimand}` has no meaning. Use `ate`, or list it in `data.categorical`."
        )
    samples = {
        strategy: tuple(_along(sample, strategy, route) for sample in drawn.samples)
        for strategy, route in routes.open.items()
    }
    refusals = dict(routes.refusals)
    if "instrument" in samples and (cohort.other_arms or by_arm):
        refusals["instrument"] = (
            f"Picking rows by `{cohort.treatment}` ties the instrument to the hidden confounders. "
            "Use every row: recode the treatment into two arms, or list it in `data.numeric`."
        )
    if not study.randomised:
        ranking = tuple(name for name in ranking if name != "lin")
        refusals["lin"] = "It rests on randomisation. `standardization` is the same model."
    if study.blocks and first.weights is not None:
        unable = (name for name, method in ESTIMATORS.items() if not method.weights)
        refusals |= dict.fromkeys(unable, "It cannot weight blocks whose shares differ.")
    if first.selection is not None:
        refusals["matching"] = "It cannot use the weights that stand in for the rows left out."
    return Comparison(
        cohort.outcome,
        contrast,
        routes.estimand,
        samples,
        {strategy: each[0].covariates for strategy, each in samples.items()},
        ranking if routes.estimand == "local" else tuple(sorted(ranking, key="iv".__eq__)),
        refusals,
        routes.everything and with_flags(routes.everything, first.frame),
        weighted=cohort.weights is not None,
        clustered=cohort.cluster is not None,
        other_arms=cohort.other_arms or by_arm,
        trimmed=bool(drawn.note),
        note=" ".join(filter(None, [drawn.note, cohort.note])),
        scale=cohort.definition.scale or "absolute",
        exposure=None if contrast.dose else _exposure(first, cohort),
    )


def _exposure(sample: Sample, cohort: Cohort) -> float:
    """By the user's own weights, and none that whymake has added."""
    sizes = sample.t * sample.copies
    if cohort.weights is not None:
        sizes *= cohort.weights[cohort.frame.index.get_indexer(sample.frame.index)]
    return float(np.nansum(sizes * (sample.part("denominator") if sample.kind == RATIO else 1)))


def _transformed(comparison: Comparison, seed: int) -> Comparison:
    """With the one number for each row that the outcome's kind makes from its parts."""
    if not (comparison.kind.transformation and "backdoor" in comparison.samples):
        return comparison
    transform = resolve(comparison.kind.transformation)
    samples = tuple(
        transform(sample, np.random.default_rng(derive(seed, "transformation", index)))
        for index, sample in enumerate(comparison.samples["backdoor"])
    )
    return replace(comparison, samples={**comparison.samples, "backdoor": samples})


def _with_ratio(comparison: Comparison, study: Study) -> Comparison:
    """A ratio of totals is linearised here, once, so that every model of it can be shared."""
    samples = comparison.samples.get("backdoor")
    if comparison.kind != RATIO or comparison.contrast.dose or not samples:
        return comparison
    means = pilot_means(next(Prepared(study).tasks(comparison, "backdoor")))
    try:
        samples = tuple(linearised(sample, means) for sample in samples)
    except NotApplicable:
        raise StudyError(
            f"`{samples[0].definition.denominator}` is 0 in every row of one arm "
            f"({comparison.contrast.label}), so `{comparison.outcome}` has no value there. Ask "
            "about the numerator itself."
        ) from None
    return replace(comparison, samples={**comparison.samples, "backdoor": samples})


def _along(sample: Sample, strategy: Strategy, route: Route) -> Sample:
    """The sample with the route's own variables, less any that were dropped as redundant."""
    if sample.blocks is not None:  # An experiment has one route, to which the blocks were added.
        return sample
    kept = tuple(
        name for name in with_flags(route.controls, sample.frame) if name in sample.covariates
    )
    return replace(
        sample,
        covariates=kept,
        instruments=route.variables if strategy == "instrument" else (),
        mediators=route.variables if strategy == "frontdoor" else (),
    )
