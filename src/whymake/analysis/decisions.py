"""The scorecard of outcomes by variants, and whether to ship, hold or stop each variant.

To ship takes one goal and every guardrail, so it is an intersection-union test (Berger 1982): the
guardrails cost the goals nothing. With Bonferroni's correction over what is left, the chance of
shipping any variant that should not ship is that of a single test, `(1 - level) / 2`. So is the
chance of stopping any variant that breaches nothing.

A step-down procedure would not ship the first variant any sooner, and has no intervals that agree
with it. Here each decision can be read off the intervals.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from math import ceil, inf, isfinite, nan
from typing import Any

import pandas as pd
from scipy.special import ndtri

from whymake.spec.aims import Aim, Standing
from whymake.spec.errors import listing
from whymake.spec.findings import Findings
from whymake.spec.results import POWER, Answer
from whymake.stats.intervals import bonferroni, critical

_MOST_NAMED = 4


def decide(
    answers: Sequence[Answer],
    rows: Sequence[pd.Series],
    aims: Mapping[str, Aim],
    experiment: bool,
    costly: Collection[str] = (),
) -> Findings:
    """`rows` are the answers' own, of the estimates. Only an experiment's variants are decided.

    A variant that is `costly` is not shown to repay its cost, and so does not ship.
    """
    if not aims:
        return Findings()
    variants = dict.fromkeys(answer.compared for answer in answers)
    cells = [
        _cell(answer, row, aims, len(variants), experiment)
        for answer, row in zip(answers, rows, strict=True)
    ]
    decisions = []
    for variant in variants if experiment else ():
        if not variant.per_unit:
            own = [(a, c) for a, c in zip(answers, cells, strict=True) if a.compared == variant]
            standings = {answer.outcome: cell["standing"] for answer, cell in own}
            alone = {answer.outcome: answer.standing for answer, _ in own}
            word, reason = _decision(standings, alone, aims)
            if word == "ship" and variant.label in costly:
                word, reason = "hold", f"{reason} But given to all, it may not repay its cost."
            decisions.append((variant.label, word, reason))
    return Findings.of(
        scorecard=pd.DataFrame(cells),
        decisions=pd.DataFrame(decisions, columns=["contrast", "decision", "reason"]),
    )


def unpaid(policies: pd.DataFrame, aims: Mapping[str, Aim]) -> set[str]:
    """The contrasts whose arm has a cost that no goal is shown to repay, if all rows get it."""
    goals = [name for name, aim in aims.items() if aim.role == "goal"]
    rows = policies[policies["outcome"].isin(goals) & (policies["cost"] > 0)]
    return set(rows["arm"]) - set(rows["arm"][rows["family_low"] > 0])


def _cell(
    answer: Answer, row: pd.Series, aims: Mapping[str, Aim], variants: int, experiment: bool
) -> dict[str, Any]:
    """A row of the scorecard."""
    aim = aims[answer.outcome]
    cell: dict[str, Any] = {
        "outcome": answer.outcome,
        "contrast": answer.contrast,
        "role": aim.role,
    }
    cell |= dict.fromkeys(("estimate", "low", "high", "detectable", "rows_needed"), nan)
    if answer.verdict == "unreliable":
        return cell | {"standing": "unreliable"}
    alike = sum(other.role == aim.role for other in aims.values())
    # One guardrail that is not cleared holds a variant, so to clear several needs no correction.
    # One that is breached stops it, so to breach does.
    to_pass, to_fail = {
        "goal": (variants * alike, variants * alike),
        "guardrail": (variants, variants * alike),
        "secondary": (1, 1),
    }[aim.role]
    passing, failing = (
        bonferroni(row["ci_low"], row["ci_high"], family, row["dof"])
        for family in (to_pass, to_fail)
    )
    low, high = (failing[0], passing[1]) if aim.better == "lower" else (passing[0], failing[1])
    cell |= {"estimate": row["estimate"], "low": float(low), "high": float(high)}
    cell["standing"] = aim.standing(cell["low"], cell["high"], answer.threshold)
    # The interval may have been widened, so it says more of the precision than `se` does.
    dof = inf if pd.isna(row["dof"]) else row["dof"]
    error = (row["ci_high"] - row["ci_low"]) / 2 / critical(dof)
    detectable = float(passing[1] - passing[0]) / 2 + ndtri(POWER) * error
    if isfinite(detectable):
        cell["detectable"] = detectable
        if experiment and answer.threshold:
            times = min(detectable / abs(answer.threshold), 1e9) ** 2
            cell["rows_needed"] = float(ceil(row["n"] * times))
    return cell


def _decision(
    found: Mapping[str, Standing], alone: Mapping[str, Standing], aims: Mapping[str, Aim]
) -> tuple[str, str]:
    """One variant's, and the reason. `alone` makes no allowance for the other comparisons."""
    standings = {name: found.get(name, "unreliable") for name in aims}

    def having(role: str, *wanted: str) -> list[str]:
        return [
            name for name, aim in aims.items() if aim.role == role and standings[name] in wanted
        ]

    if breached := having("guardrail", "breached"):
        return "stop", f"It breaches the guardrail on {_names(breached)}."
    won = having("goal", "better", "cleared")
    doubts = [
        *_said("It may breach the guardrail on {}.", having("guardrail", "inconclusive")),
        *_said("The guardrail on {} has no reliable answer.", having("guardrail", "unreliable")),
    ]
    worse = having("goal", "worse") + having("secondary", "worse")
    unknown = _said("There is no reliable answer on {}.", having("goal", "unreliable"))
    hinges = [name for name in won + worse + having("goal", "short") if aims[name].assumed]
    assumed = _said("Higher is taken to be better for {}: if it is not, set `better`.", hinges)
    wins = [
        *_said("It beats the threshold on {}.", having("goal", "better")),
        *_said(
            "On {} it is no worse than the threshold allows, but is not shown to be better.",
            having("goal", "cleared"),
        ),
    ]
    if won and not doubts:
        safe = ["Every guardrail is cleared."] if having("guardrail", "cleared") else []
        harm = _said("But it is worse on {}, which only a guardrail would weigh.", worse)
        return "ship", " ".join([*wins, *safe, *harm, *unknown, *assumed])
    lacks = [
        *_said("It falls short of the threshold on {}.", having("goal", "short")),
        *_said("It is inconclusive on {}.", having("goal", "inconclusive")),
        *_said(
            "The threshold on {} is negative: set `better` to say which side of it is good.",
            having("goal", "above", "below"),
        ),
        *["No outcome is a goal."] * all(aim.role != "goal" for aim in aims.values()),
    ]
    harm = _said("It is worse on {}.", worse)
    open_ = having("goal", "inconclusive") * (not won) + having("guardrail", "inconclusive")
    chance = _said(
        "The result on {} would be clear on its own, but could be chance among so many.",
        [name for name in open_ if alone[name] != "inconclusive"],
    )
    return "hold", " ".join([*(wins or lacks), *unknown, *harm, *doubts, *chance, *assumed])


def _said(sentence: str, names: Collection[str]) -> Iterator[str]:
    if names:
        yield sentence.format(_names(names))


def _names(names: Collection[str]) -> str:
    return listing(names, _MOST_NAMED)
