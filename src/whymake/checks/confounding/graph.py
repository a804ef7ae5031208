"""The graph against the data: do the independencies that it implies hold?"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from math import prod

import pandas as pd

from whymake.checks.confounding.dependence import Conditions, Dependence, evenness
from whymake.data.redundancy import determined
from whymake.data.rows.indicators import with_flags
from whymake.data.sample import Sample
from whymake.estimators.base import Task
from whymake.estimators.inference.linearisation import pooled
from whymake.graph.effect import Effect
from whymake.graph.implications import Independence, independencies, with_arrows
from whymake.graph.parsers import as_node
from whymake.graph.routes import are_instruments, is_front_door
from whymake.spec.check import Status
from whymake.spec.checks import GRAPH
from whymake.spec.errors import listing
from whymake.spec.findings import Findings
from whymake.spec.settings.checks import Checks
from whymake.spec.words import count, number

ALPHA = 0.01
"""The chance that any test of a true graph is significant, by Bonferroni's bound."""
TRIVIAL = 0.05
"""A partial correlation below this is ignored, however many rows make it significant. It shrinks
for a rare treatment or outcome."""
MOST_TESTS, MOST_FAILURES, MOST_ROWS = 100, 10, 20_000


@dataclass(frozen=True)
class TestedIndependence:
    claim: Independence
    found: Dependence
    rows: int
    tests: int
    trivial: float

    @property
    def limit(self) -> float:
        return max(self.trivial, self.found.by_chance(ALPHA / self.tests))

    @property
    def excess(self) -> float:
        return abs(self.found.correlation) / self.limit


def graph_check(task: Task[Sample], checks: Checks) -> Findings:
    """The check `graph`, and the table `independencies`."""
    sample = whole = pooled(task.sample)
    if task.dag is None:
        return _unevaluated(
            "The study lists confounders in place of a graph, so there is no graph to test. Only "
            "someone who knows the subject can say whether the list is complete."
        )
    effect = Effect(task.dag, sample.treatment, sample.outcome)
    implied = independencies(effect, other_arms=task.other_arms)
    absent = {*task.dag.measured} - {*sample.frame}  # Other outcomes that are no column.
    implied = (c for c in implied if absent.isdisjoint([c.cause, c.effect, *c.given]))
    claims = list(islice(implied, MOST_TESTS + 1))
    if not claims:
        return _unevaluated(
            "The graph implies no independence among measured variables, so data cannot "
            "contradict it."
        )
    # Rows from every cluster say more than the same number from a few.
    drawn = replace(sample, cluster=None).draw_rows(MOST_ROWS, task.rng("graph"))
    sample = sample.reweighted(drawn)
    results = list(_results(sample, claims[:MOST_TESTS], task))
    if not results:
        return _unevaluated(
            "No independence that the graph implies can be tested: there are too few complete "
            "rows or clusters, or the variables are determined by their causes."
        )
    failures = [result.claim for result in results if result.excess > 1]
    culprits = _culprits(effect, task.sample, failures) if failures else []
    statuses: list[Status] = [
        "fail" if r.claim in culprits else "warn" if r.claim in failures else "pass"
        for r in results
    ]
    status: Status = "fail" if culprits else "warn" if failures else "pass"
    worst = max(
        (r for r, s in zip(results, statuses, strict=True) if s == status), key=lambda r: r.excess
    )
    message = _message(status, worst, len(results), culprits or failures)
    message += _grouping(effect, culprits or failures)
    if len(claims) > MOST_TESTS or len(failures) == MOST_FAILURES:
        message += " The graph implies more; those that bear most on the answer came first."
    if sample is not whole:
        message += f" The tests used {len(sample):,} rows drawn at random."
    check = GRAPH.result(status, message, abs(worst.found.correlation), worst.limit)
    return Findings.of(check, independencies=pd.DataFrame(map(_row, results, statuses)))


def _unevaluated(reason: str) -> Findings:
    return Findings.of(GRAPH.result("not_evaluated", reason))


def _results(
    sample: Sample, claims: Sequence[Independence], task: Task[Sample]
) -> Iterator[TestedIndependence]:
    """Each claim that the rows can test, until enough have failed."""
    present, failures = sample.frame.notna(), 0
    last, conditions = None, None
    shrink = {sample.treatment: evenness(task.sample.t), sample.outcome: evenness(task.sample.y)}
    for place, claim in enumerate(claims):
        pair, given = [claim.cause, claim.effect], list(with_flags(claim.given, present))
        complete = present[pair + given].all(axis=1).to_numpy() & (sample.w > 0)
        frame = sample.frame[pair][complete]
        if conditions is None or last != (given, complete.tobytes()):
            last = given, complete.tobytes()
            held = sample.frame[given][complete]
            conditions = Conditions(held, sample.w[complete], sample.groups[complete])
        comparison = conditions.test(frame[claim.cause], frame[claim.effect])
        if comparison is None:
            continue
        trivial = TRIVIAL * prod(shrink.get(name, 1.0) for name in pair)
        result = TestedIndependence(claim, comparison.dependence, len(frame), len(claims), trivial)
        if result.excess > 1:
            if (found := comparison.confirmed(task.rng("graph", place))) is None:
                continue
            result = min(result, replace(result, found=found), key=lambda r: r.excess)
        yield result
        failures += result.excess > 1
        if failures == MOST_FAILURES:
            return


def _culprits(drawn: Effect, sample: Sample, failures: list[Independence]) -> list[Independence]:
    """The missing arrows that, alone or together, invalidate the analysis."""
    # What is constant in these rows, or repeats the covariates, is as good as adjusted for.
    others = [name for name in drawn.earlier if name not in sample.covariates]
    held = {*sample.covariates, *determined(sample.frame, others, sample.covariates)}
    held &= set(drawn.dag.graph)  # A flag for blanks is no node.

    def sound(arrows: Sequence[Independence]) -> bool:
        effect = replace(drawn, dag=with_arrows(drawn.dag, arrows))
        if sample.instruments:
            return are_instruments(effect, set(sample.instruments) - held, held)
        if sample.mediators:
            return is_front_door(effect, set(sample.mediators), held)
        return effect.blocks(held)

    if sound(failures):
        return []
    if alone := [arrow for arrow in failures if not sound([arrow])]:
        return alone
    needed = failures
    for arrow in failures:
        if not sound(fewer := [other for other in needed if other != arrow]):
            needed = fewer
    return needed


def _message(
    status: Status, worst: TestedIndependence, tested: int, arrows: list[Independence]
) -> str:
    claim, size = worst.claim, number(worst.found.correlation, 2)
    if status == "pass":
        return (
            f"The data agree with the graph on {count(tested, 'test')} of independence. "
            "That cannot rule out a hidden confounder."
        )
    given = f" given {listing(claim.given, most=4)}" if claim.given else ""
    missing = listing([_arrow(a) for a in [claim, *(a for a in arrows if a != claim)]], most=3)
    these = "that arrow" if len(arrows) == 1 else "those arrows"
    consequence = (
        f"With {these} the adjustment is not valid, so the estimate may be biased. Draw what is "
        "missing, which may instead be a hidden common cause, and run again."
        if status == "fail"
        else f"The adjustment stays valid with {these}, but the graph is incomplete."
    )
    return (
        f"The graph says that `{claim.cause}` and `{claim.effect}` are unrelated{given}, but "
        f"their correlation is {size}. Adding {missing} would explain the data. {consequence}"
    )


def _grouping(effect: Effect, arrows: list[Independence]) -> str:
    """The advice for baseline variables that are related, whose arrows need not be drawn."""
    pairs = [{arrow.cause, arrow.effect} for arrow in arrows]
    names = effect.ordered({n for pair in pairs if pair.issubset(effect.earlier) for n in pair})
    if not names:
        return ""
    typed = ", ".join(map(as_node, names))
    return (
        f" To let baseline variables be related in any way, mark them all in the graph, as in "
        f"`{typed} [related]`."
    )


def _arrow(claim: Independence) -> str:
    return f"{claim.cause} -> {claim.effect}"


def _row(result: TestedIndependence, status: Status) -> dict[str, object]:
    return {
        "first": result.claim.cause,
        "second": result.claim.effect,
        "given": listing(result.claim.given),
        "correlation": result.found.correlation,
        "limit": result.limit,
        "p_adjusted": min(1.0, result.found.p * result.tests),
        "n": result.rows,
        "status": status,
        "missing_edge": "" if status == "pass" else _arrow(result.claim),
    }
