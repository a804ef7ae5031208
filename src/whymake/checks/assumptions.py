"""What an answer takes for granted under each strategy, and the check that looks at each part."""

from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd

from whymake.data.panel import Panel
from whymake.data.sample import Sample
from whymake.estimators.base import Task
from whymake.estimators.panel.block import SHORTEST
from whymake.spec import checks
from whymake.spec.check import Check
from whymake.spec.findings import Findings
from whymake.spec.outcomes import DURATIONS

Assumed = Iterator[tuple[str, Check | None]]
_NO_INTERFERENCE = "No interference: one row's treatment does not change another's outcome.", None
_WHOLE_GRAPH = "The graph leaves out no arrow that matters.", checks.GRAPH


def _tabled(listed: Callable[[Task[Any]], Assumed]) -> Callable[[Task[Any], Any], Findings]:
    def table(task: Task[Any], settings: Any) -> Findings:
        rows = [(text, check.name if check else "") for text, check in listed(task)]
        return Findings.of(assumptions=pd.DataFrame(rows, columns=["assumption", "check"]))

    return table


@_tabled
def backdoor(task: Task[Sample]) -> Assumed:
    sample = task.sample
    treatment, outcome = f"`{sample.treatment}`", f"`{sample.outcome}`"
    if task.randomised:
        yield "Randomisation: the treatment really was assigned at random.", checks.BALANCE
        yield "The arms have the sizes that were planned.", checks.ALLOCATION
        if not sample.dose:
            yield "Nobody met more than one arm.", checks.CROSSOVER
            yield "Any rows that dropped out are alike in both arms.", checks.ATTRITION
    else:
        hidden = f"No hidden confounder: nothing left out affects both {treatment} and {outcome}."
        yield hidden, checks.NEGATIVE_CONTROL
        other = "another dose" if sample.dose else "either treatment"
        yield f"Positivity: every kind of row could have had {other}.", checks.OVERLAP
    if task.dag is not None:
        yield _WHOLE_GRAPH
        yield "Each arrow of the graph points the right way.", None
    if sample.covariates:
        yield "What is adjusted for was settled before the treatment, and is measured well.", None
        if sample.dose or not task.randomised:
            yield "The models fit well enough that another method would agree.", checks.AGREEMENT
        if not (task.randomised or sample.dose):
            yield "The adjustment makes the arms alike in what was measured.", checks.BALANCE
    if sample.kind in DURATIONS:
        alike = "in the same arm" + " and with the same covariates" * bool(sample.covariates)
        yield f"Censored rows fare like those that stay, {alike}.", checks.DEPENDENT_CENSORING
        yield "Every kind of row could have been followed to the horizon.", checks.CENSORING_WEIGHTS
        yield "Time is counted from the moment at which the treatment was decided.", None
    yield _NO_INTERFERENCE
    yield "Consistency: the treatment means the same thing for every row that gets it.", None
    yield "No selection: whether a row is in the table does not depend on the outcome.", None
    units = "Rows" if sample.cluster is None else "Clusters"
    units = units if sample.period is None else "Blocks of the series"
    yield f"{units} are independent of each other.", checks.DEPENDENCE


@_tabled
def instrument(task: Task[Sample]) -> Assumed:
    yield "Relevance: the instrument moves the treatment.", checks.WEAK_INSTRUMENT
    exclusion = "Exclusion: the instrument affects the outcome through the treatment alone."
    yield exclusion, checks.OVERIDENTIFICATION
    yield "Given the controls, the instrument is as good as random.", None
    yield _WHOLE_GRAPH
    yield "Monotonicity: the instrument pushes no row the opposite way to the rest.", None
    yield "Splines and products capture how the controls act on the instrument or outcome.", None
    yield _NO_INTERFERENCE


@_tabled
def frontdoor(task: Task[Sample]) -> Assumed:
    yield "The treatment affects the outcome through the mediators alone.", None
    yield "Nothing unmeasured acts on the mediators and on the treatment or outcome.", None
    yield _WHOLE_GRAPH
    yield "The mediators vary for reasons besides the treatment.", checks.MEDIATOR_OVERLAP
    yield "Splines and products capture the effects of any controls.", None
    yield _NO_INTERFERENCE


@_tabled
def panel(task: Task[Panel]) -> Assumed:
    sample = task.sample
    control = checks.NEGATIVE_CONTROL if sample.negative_controls else None
    if sample.absorbing:
        parallel = "Parallel trends: untreated, the treated would have moved like their controls."
        yield parallel, checks.PRE_TRENDS
        if len(sample.starts) == 1 and sample.starts[0] >= SHORTEST:
            tracks = "the synthetic control would have kept tracking the treated"
            yield f"For the synthetic methods instead: {tracks}.", checks.PLACEBO_TIME
        yield "No anticipation: units do not respond before they adopt.", checks.PRE_TRENDS
        yield "Nothing else hit the treated alone at that date.", control
    else:
        timing = "The treatment is not timed on a unit's own ups and downs, and is not foreseen."
        yield timing, checks.STRICT_EXOGENEITY
        yield "An effect lingers for no longer than is allowed for.", checks.CARRYOVER
        if sample.on is None or sample.doses:
            yield "One slope can stand for all units, periods and doses.", checks.VARYING_EFFECTS
        yield "Nothing else changes in a unit just when its treatment does.", control
    yield f"Apart from what they all share in a period, the {sample.noun}s are independent.", None
    if sample.sampling:
        yield (
            "Apart from the covariates, who is seen does not change at adoption.",
            checks.COMPOSITION,
        )
    if sample.covariates or (sample.sampling and sample.sampling.covariates):
        yield "The treatment does not affect the covariates.", None
    if not sample.seen.all():
        yield "Whether a row is missing does not depend on how the outcome changed.", None
    yield "No spillover: one unit's treatment does not change another's outcome.", None


@_tabled
def series(task: Task[Any]) -> Assumed:
    sample = task.sample
    yield "Untreated, the series would have kept to the patterns of its past.", checks.SELF_TEST
    yield "That past is long enough to show them.", checks.HORIZON
    yield "The outcome does not respond before the launch.", checks.EARLY_EFFECT
    control = checks.NEGATIVE_CONTROL if sample.negative_controls else None
    yield "Nothing else changed the outcome at the launch, or after it.", control
    if sample.controls:
        yield "The treatment does not affect the control series.", checks.CONTROL_JUMPS
    if not sample.seen.all():
        yield "Whether a period is missing does not depend on its outcome.", None


@_tabled
def cutoff(task: Task[Any]) -> Assumed:
    sorting = "Rows cannot choose precisely which side of the cutoff they fall on."
    yield sorting, checks.MANIPULATION
    yield "Rows just on either side of the cutoff are otherwise alike.", checks.COVARIATE_JUMPS
    smooth = "Continuity: untreated, the outcome would run smoothly through the cutoff."
    yield smooth, checks.PLACEBO_CUTOFFS
    yield "Near the cutoff, the outcome is close to a straight line.", checks.BANDWIDTH_SENSITIVITY
    yield "No other rule changes at the same cutoff.", None
    yield _NO_INTERFERENCE
