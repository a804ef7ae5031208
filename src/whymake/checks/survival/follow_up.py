"""Whether enough rows were followed to the horizon, and enough of them had the event."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from whymake.data.follow_up import CENSORED, COMPETING, COMPLETE, EVENT, FollowUp
from whymake.data.sample import Sample
from whymake.estimators.base import Task
from whymake.estimators.nuisance.models import propensity_model
from whymake.estimators.population.tilting import target
from whymake.estimators.survival.curves import curve_table, weighted_curves
from whymake.estimators.survival.hazards import Hazards
from whymake.estimators.survival.transformation import learnt_hazards, marginal_hazards
from whymake.spec.check import Status
from whymake.spec.checks import CENSORING_WEIGHTS, FEW_EVENTS, FOLLOW_UP
from whymake.spec.findings import Findings
from whymake.spec.settings.checks import Checks
from whymake.spec.words import count, number
from whymake.stats.intervals import effective_size

_AT_RISK, _MOSTLY_LOST, _THIN, _NONE_LEFT = 10, 0.5, 0.1, 0.02
_EVENTS, _EVENTS_IN_ARM = 10, 5
_UNREACHED, _SOME_UNREACHED = 0.1, 0.02
_MISSED = 15
"""Where so many rows should have reached the horizon, it is no chance that none did."""


def follow_up(task: Task[Sample], checks: Checks) -> Findings:
    """Few rows at the horizon are no fault where the rest had the event, or the arm was small."""
    sample = task.sample
    hazards, whole = marginal_hazards(sample, sample.w), FollowUp.whole(sample)
    table = pd.DataFrame(_arm(hazards, whole, arm) for arm in (0, 1))
    free = np.array([hazards.predict(arm, slice(1))[1][0, -1] for arm in (0, 1)])
    thinned = (table["followed"] < _MOSTLY_LOST) & (free > _NONE_LEFT)
    short = thinned & (table["at_horizon"] < _AT_RISK)
    arm = int((table["at_horizon"][short] if short.any() else table["followed"]).idxmin())
    worst, horizon = table.iloc[arm], f"{hazards.rows.horizon:g}"
    message = (
        f"In the {'treated' if arm else 'control'} arm, {worst['at_horizon']:,} of "
        f"{count(worst['rows'], 'row')} are still at risk at the horizon of {horizon}, and a row's "
        f"chance of being followed that long is {worst['followed']:.0%}."
    )
    status: Status = "pass"
    if short.any():
        status = "fail"
        message += f" So few cannot say what happens by then. {_shorter(sample, hazards.rows)}"
    elif thinned.iloc[arm] and worst["followed"] < _THIN:
        status = "warn"
        message += " The end of the curve rests on those few. A shorter horizon would be firmer."
    limit = _AT_RISK if thinned.iloc[arm] else np.nan
    return Findings.of(
        FOLLOW_UP.result(status, message, worst["at_horizon"], limit),
        follow_up=table,
        at_risk=pd.DataFrame(_at_risk(hazards)),
        unadjusted_curves=curve_table(weighted_curves(sample, hazards)),
    )


def _arm(hazards: Hazards, whole: FollowUp, arm: int) -> dict[str, float]:
    own = hazards.arm == arm
    counts = np.bincount(hazards.rows.ending[own], minlength=COMPLETE + 1)
    return {
        "treated": bool(arm),
        "rows": int(own.sum()),
        "events": counts[EVENT],
        "competing": counts[COMPETING],
        "censored": counts[CENSORED],
        "at_horizon": int(np.sum(whole.time[own] >= whole.horizon)),
        "followed": hazards.followed(arm)[0],
        "median_follow_up": _median_follow_up(Hazards.marginal(whole, hazards.arm, 1.0 * own), arm),
    }


def _median_follow_up(hazards: Hazards, arm: int) -> float:
    """By the reverse Kaplan–Meier estimate (Schemper and Smith 1996)."""
    times, cumulative = hazards.baseline(CENSORED, arm)
    return float(np.append(times, np.nan)[np.searchsorted(cumulative, np.log(2) - 1e-12)])


def _at_risk(hazards: Hazards) -> Iterator[dict[str, float]]:
    """At round times, and at the horizon."""
    horizon = hazards.rows.horizon
    steps = 10 ** np.floor(np.log10(horizon / 6)) * np.array([1, 2, 5, 3, 4, 6, 10])
    fitting = steps[(horizon / steps <= 6) & (horizon / steps >= 2)]
    step = min(fitting, key=lambda each: (round(horizon / each, 9) % 1 > 0, each))
    for arm in (0, 1):
        times = hazards.rows.time[hazards.arm == arm]
        for time in (*np.arange(0, horizon - step / 2, step), horizon):
            yield {"treated": bool(arm), "time": time, "rows": int(np.sum(times >= time))}


def _shorter(sample: Sample, rows: FollowUp) -> str:
    ends = [np.sort(rows.time[sample.t == arm]) for arm in (0, 1)]
    reach = min(each[-min(2 * _AT_RISK, len(each) // 2 + 1)] for each in ends)
    return f"Lower `outcomes.{sample.outcome}.horizon`, to {reach:g} or less."


def few_events(task: Task[Sample], checks: Checks) -> Findings:
    """An arm with few events has its interval widened. With few in both, nothing is known."""
    sample = task.sample
    events = np.bincount(sample.t[FollowUp.of(sample).ending == EVENT].astype(int), minlength=2)
    message = (
        f"By the horizon, the treated arm has {count(events[1], 'event')}, and the control arm "
        f"has {events[0]:,}."
    )
    status: Status = "pass"
    if events.sum() < _EVENTS:
        status = "fail"
        message += (
            f" Fewer than {_EVENTS} in all cannot show an effect. Get more rows, or set a later "
            f"`outcomes.{sample.outcome}.horizon`."
        )
    elif events.min() < _EVENTS_IN_ARM:
        status = "warn"
        message += " The interval is widened for so few, and a ratio of risks is barely known."
    return Findings.of(FEW_EVENTS.result(status, message, events.sum(), _EVENTS))


def censoring_weights(task: Task[Sample], checks: Checks) -> Findings:
    """Positivity: every kind of row that could still be at risk must have a chance to be seen."""
    sample, hazards = task.sample, learnt_hazards(task.sample)
    if not (hazards.rows.ending == CENSORED).any():
        return Findings.of(CENSORING_WEIGHTS.result("pass", "No row is censored by the horizon."))
    population = sample.w
    if task.estimand != "ate" and task.shared:
        population = sample.w * target(sample.t, propensity_model(task).mean, task.estimand)
    unreached = max(_unreached(hazards, arm, population) for arm in (0, 1))
    weights = 1 / hazards.uncensored.clip(min=max(hazards.floor, 1e-9))
    seen = [weights[(hazards.rows.ending != CENSORED) & (sample.t == arm)] for arm in (0, 1)]
    worth = min((effective_size(each) / len(each) for each in seen if len(each)), default=1)
    message = (
        "To stand in for censored rows, those that were seen to the end count up to "
        f"{number(np.concatenate(seen).max(initial=1), 2)} times each."
    )
    remedy = (
        f"Lower `outcomes.{sample.outcome}.horizon`, or leave out late entrants with `data.where`."
    )
    status: Status = "pass"
    if unreached > _SOME_UNREACHED:
        status = "fail" if unreached > _UNREACHED else "warn"
        message = (
            f"For {unreached:.0%} of the population, almost no similar row is followed to the "
            f"horizon, so no weights can make up for censoring, and their risk is a guess. {remedy}"
        )
    elif (late := max(_late_entrants(sample, hazards, population), default=None)) and late[
        0
    ] > _SOME_UNREACHED:
        status = "warn"
        message = (
            f"No row with {late[1]} is followed to the horizon. They are {late[0]:.0%} of the "
            f"population, and their risk after they were last seen is taken from the rest. {remedy}"
        )
    elif worth < 0.25:
        status = "warn"
        message += f" A few of them sway the answer, and its interval may be too narrow. {remedy}"
    return Findings.of(CENSORING_WEIGHTS.result(status, message, unreached, _UNREACHED))


def _late_entrants(
    sample: Sample, hazards: Hazards, population: np.ndarray
) -> Iterator[tuple[float, str]]:
    """The share and description of each range of a covariate in which no row reaches the horizon.

    A closing date does that to the latest sign-ups, and no smooth model of censoring can see it.
    """
    reached = FollowUp.whole(sample).time >= hazards.rows.horizon
    if not reached.any():
        return
    totals = hazards.relative[:CENSORED] * hazards.cumulative[:CENSORED, :, -1:]
    free = np.exp(-np.choose(hazards.arm, totals.sum(axis=0)))
    expected = free * reached.sum() / free.sum()
    for name, column in sample.x.select_dtypes("number").items():
        values = column.to_numpy()
        for side, rows in (
            ("highest", values > values[reached].max()),
            ("lowest", values < values[reached].min()),
        ):
            if expected[rows].sum() > _MISSED:
                yield population[rows].sum() / population.sum(), f"the {side} values of `{name}`"


def _unreached(hazards: Hazards, arm: int, population: np.ndarray) -> float:
    """The share that is still at risk when it is all but certain to have been censored."""
    rows = np.flatnonzero(hazards.followed(arm) < hazards.floor)
    last = -np.log(max(hazards.floor, 1e-300)) / hazards.relative[CENSORED, arm, rows]
    at = np.searchsorted(hazards.cumulative[CENSORED, arm], last)
    at = at.clip(max=len(hazards.grid.times) - 1)
    causes = [EVENT, COMPETING]
    so_far = hazards.relative[causes, arm][:, rows] * hazards.cumulative[causes, arm][:, at]
    return float(population[rows] @ np.exp(-so_far.sum(axis=0)) / population.sum())
