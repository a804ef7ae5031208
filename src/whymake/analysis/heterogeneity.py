"""The step that asks whose effect is larger, and whom to treat."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from whymake.analysis.designs.base import Comparison, Prepared, Shared
from whymake.data.rows.width import refuse_width
from whymake.data.sample import Sample
from whymake.estimators.arms import entry_for
from whymake.estimators.base import Task
from whymake.estimators.population.groups import Groups
from whymake.heterogeneity.evaluation import evaluate, ranking_test
from whymake.heterogeneity.population import Population
from whymake.heterogeneity.scores import DoublyRobustScores
from whymake.heterogeneity.segments import segments
from whymake.heterogeneity.stack import Stack
from whymake.heterogeneity.subgroups import subgroups
from whymake.heterogeneity.targeting import Payoff, Targeting
from whymake.spec.errors import NotApplicable, StudyError, did_you_mean
from whymake.spec.findings import Findings
from whymake.spec.level import USUAL
from whymake.spec.outcomes import DURATIONS, RATIO
from whymake.spec.settings.heterogeneity import Heterogeneity

Stacks = Mapping[str, tuple[Sample, Stack]]
"""One outcome's per-row models, by contrast."""


@dataclass(frozen=True, eq=False)
class Modelled:
    """One comparison's per-row model."""

    sample: Sample
    stack: Stack
    scores: DoublyRobustScores


def heterogeneity(prepared: Prepared, shared: Shared, options: Heterogeneity) -> Findings:
    validate(prepared, options)
    parts = []
    for outcome in dict.fromkeys(comparison.outcome for comparison in prepared.comparisons):
        comparisons = [each for each in prepared.comparisons if each.outcome == outcome]
        models: dict[str, Modelled] = {}
        for comparison in comparisons:
            tasks = list(prepared.tasks(comparison, "backdoor", shared))
            findings, model = _examine(comparison, tasks, options, _stacks(models))
            parts.append(findings.tag(**comparison.labels))
            if model:
                models[comparison.contrast.label] = model
        if models:
            found = _across_arms(models, comparisons, options, tasks[0].rng("arms"))
            parts.append(found.tag(outcome=outcome))
    return Findings.merge(parts)


def validate(prepared: Prepared, options: Heterogeneity) -> None:
    """Stop if the block does not suit the study. Fits nothing."""
    for comparison in prepared.comparisons:
        if comparison.contrast.dose or "backdoor" not in comparison.samples:
            need = (
                "a treatment with arms, not a dose"
                if comparison.contrast.dose
                else "an adjustment set"
            )
            raise StudyError(f"`heterogeneity` needs {need}. Remove the block.")
        sample = comparison.samples["backdoor"][0]
        if clash := [n for n in options.columns if n in (sample.treatment, sample.outcome)]:
            raise StudyError(f"`heterogeneity` needs pre-treatment columns, not `{clash[0]}`.")
        refuse_width(
            {n: sample.frame[n] for n in (*sample.covariates, *options.columns)}, len(sample)
        )
        for name, cut in options.bands.items():
            Groups.of(sample.frame[name], cut, bands=2)
    outcomes = [comparison.outcome for comparison in prepared.comparisons]
    for name in options.value if isinstance(options.value, dict) else ():
        if name not in outcomes:
            hint = did_you_mean(name, outcomes)
            raise StudyError(f"`heterogeneity.value` names `{name}`, not an outcome.{hint}")
    for comparison in prepared.comparisons:
        payoff_of(comparison, options)


def payoff_of(comparison: Comparison, options: Heterogeneity) -> Payoff | None:
    """What treating is worth and costs here, or None if `value` leaves this outcome out."""
    cost = options.cost or 0.0
    if isinstance(cost, dict):
        cost = entry_for(comparison.contrast.names[1], cost, "heterogeneity.cost")
    worth = options.worth(comparison.outcome)
    return Payoff(worth, cost, options.budget or 1.0) if worth else None


def targeting_of(
    population: Population, comparisons: Sequence[Comparison], options: Heterogeneity
) -> Targeting | None:
    """For one outcome's comparisons, if the block asks whom to treat for it."""
    payoffs = {each.contrast.label: payoff_of(each, options) for each in comparisons}
    known = {name: payoff for name in population.effects if (payoff := payoffs[str(name)])}
    return Targeting(population, known, options.depth) if options.targets and known else None


def fit_stack(task: Task[Sample], options: Heterogeneity, earlier: Stacks) -> Stack:
    """It keeps the folds of the outcome's `earlier` contrasts, so that a rule can be held out."""
    if task.sample.kind == RATIO:
        raise NotApplicable("A ratio of totals belongs to a group, so no row has an effect on it.")
    if task.sample.kind in DURATIONS:
        raise NotApplicable("For a time to an event, effects are given for subgroups alone.")
    columns = list(dict.fromkeys([*task.sample.covariates, *options.columns]))
    if not columns:
        raise NotApplicable(
            "There are no columns to predict them from. List some in `heterogeneity.features`."
        )
    folds = [pd.Series(stack.folds, sample.frame.index) for sample, stack in earlier.values()]
    known = pd.concat(folds).groupby(level=0).first() if folds else None
    return Stack.fit(task, columns, options.learners, known)


def _stacks(models: Mapping[str, Modelled]) -> Stacks:
    return {contrast: (model.sample, model.stack) for contrast, model in models.items()}


def _examine(
    comparison: Comparison, tasks: Sequence[Task[Sample]], options: Heterogeneity, earlier: Stacks
) -> tuple[Findings, Modelled | None]:
    task, parts, tests = tasks[0], [], {}
    try:
        for column in options.grouped:
            table, tests[column] = subgroups(tasks, column, options.bands.get(column))
            parts.append(Findings.of(subgroups=table.assign(estimand=task.estimand)))
    except NotApplicable as reason:
        parts.append(_absent("subgroups", reason))
    try:
        model = Modelled(
            task.sample, fit_stack(task, options, earlier), DoublyRobustScores.of(task)
        )
    except NotApplicable as reason:
        return Findings.merge([*parts, _absent("rows", reason), variation(tests)]), None
    stack, scores = model.stack, model.scores
    tests[""] = ranking_test(scores, stack.effects, stack.folds)
    parts.append(evaluate(scores, stack.effects, stack.folds, task.rng("ranking")))
    parts.append(Findings.of(effect_learners=stack.table))
    if options.targets and (payoff := payoff_of(comparison, options)):
        parts.append(Findings.of(segments=segments(scores, stack, payoff)))
    if len(tasks) > 1:
        parts.append(
            Findings.notice(
                f"Subgroup effects pool all {len(tasks)} imputations. Per-row effects and "
                "targeting use the first alone, so their intervals leave out the doubt about the "
                "empty cells."
            )
        )
    return Findings.merge([*parts, variation(tests)]), model


def _absent(part: str, reason: NotApplicable) -> Findings:
    return Findings.of(heterogeneity_gaps=pd.DataFrame([{"part": part, "reason": str(reason)}]))


def variation(tests: Mapping[str, float]) -> Findings:
    """Holm's correction, so that a false claim by any of the tests is as rare as by one.

    The test of the per-row effects has no `column`.
    """
    table = pd.DataFrame({"column": list(tests), "p": np.array(list(tests.values()), float)})
    ordered = table["p"].dropna().sort_values(kind="stable")
    adjusted = (ordered * np.arange(len(ordered), 0, -1)).cummax().clip(upper=1.0)
    table["p_adjusted"] = adjusted
    return Findings.of(variation=table.assign(varies=table["p_adjusted"] < 1 - USUAL))


def _across_arms(
    models: Mapping[str, Modelled],
    comparisons: Sequence[Comparison],
    options: Heterogeneity,
    rng: np.random.Generator,
) -> Findings:
    """Every row's effect under every arm, and the one rule that chooses among them."""
    population = Population.of(_stacks(models))
    long = population.effects.rename_axis("row").melt(
        var_name="contrast", value_name="effect", ignore_index=False
    )
    long = long.reset_index().assign(outcome=comparisons[0].outcome)
    findings = Findings.of(effects=long[["row", "outcome", "contrast", "effect"]])
    if targeting := targeting_of(population, comparisons, options):
        findings += targeting.findings({name: each.scores for name, each in models.items()}, rng)
    return findings
