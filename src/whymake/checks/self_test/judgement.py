"""From how an estimator did on known answers to a sentence, and a correction or a veto."""

from collections.abc import Iterable
from itertools import islice

import numpy as np
import pandas as pd

from whymake.spec.check import Status
from whymake.spec.checks import SELF_TEST
from whymake.spec.errors import NotApplicable
from whymake.spec.findings import Findings
from whymake.spec.level import USUAL, confidence, confidence_level
from whymake.spec.results import Estimate
from whymake.spec.settings.checks import Checks
from whymake.spec.words import number

HARMLESS = 0.5
"""A bias of so many standard errors takes a 95% interval's coverage only to 92%."""
HOPELESS = 3.0
"""Beyond this bias in standard errors, or this factor on the width, no correction is trusted."""
_ROUND, _ROUNDS, _SLACK = 40, 10, 0.025


def require_wanted(checks: Checks) -> None:
    if not checks.self_test:
        raise NotApplicable("It is switched off by `checks.self_test: false`.")


def excess(result: Estimate, truth: float = 0.0) -> float:
    """An estimate's error over its interval's margin on that side. Above 1, the interval missed."""
    margin = abs(result.estimate - (result.ci_low if result.estimate > truth else result.ci_high))
    error = abs(result.estimate - truth)
    return error / margin if margin else np.inf if error else 0.0


def until_settled(excesses: Iterable[float]) -> np.ndarray:
    """Takes rounds of them, for as long as too many have missed. A sound interval needs few."""
    stream, seen = iter(excesses), np.empty(0)
    for _ in range(_ROUNDS):
        seen = np.append(seen, list(islice(stream, _ROUND)))
        if not len(seen):
            raise NotApplicable("The estimator could answer none of the problems.")
        if not undercovers(seen):
            break
    return seen


def undercovers(excesses: np.ndarray) -> bool:
    """The slack follows the noise of the share that miss, so it is as strict at any level."""
    level = confidence_level()
    slack = _SLACK * np.sqrt(level * (1 - level) / (USUAL * (1 - USUAL)))
    return bool(np.mean(excesses > 1) > round(1 - level + slack, 9))


def by_coverage(result: Estimate, excesses: np.ndarray, problems: str, remedy: str) -> Findings:
    """`problems` completes "In 40 …", in the plural."""
    held = np.mean(excesses <= 1)
    found = (
        f"In {len(excesses):,} {problems}, the {confidence()} interval held the truth in {held:.0%}"
    )
    factor = (
        np.quantile(excesses, confidence_level(), method="higher") if undercovers(excesses) else 1.0
    )
    return by_factor(result, float(factor), found, remedy)


def by_factor(
    result: Estimate, factor: float, found: str, remedy: str, *, may_veto: bool = True
) -> Findings:
    """`factor` is how many times wider the interval had to be, or 1 if it held."""
    if factor <= 1:
        return _findings("pass", f"{found}.", factor)
    if may_veto and factor > HOPELESS:
        message = f"{found}: it would have to be {number(factor, 2)} times as wide. {remedy}"
        return _findings("fail", message, factor)
    low, high = (
        result.estimate + factor * (end - result.estimate)
        for end in (result.ci_low, result.ci_high)
    )
    message = f"{found}, so the answer's interval is made {number(factor, 3)} times as wide."
    return _findings("warn", message, factor, (low, high))


def is_biased(errors: np.ndarray) -> bool:
    """Whether these errors, in standard errors, have a mean that matters and is beyond chance."""
    chance = 2.5 * errors.std(ddof=1) / np.sqrt(len(errors)) if len(errors) > 1 else 0.0
    return bool(abs(errors.mean()) > max(HARMLESS, chance))


def by_bias(
    result: Estimate, errors: np.ndarray, problems: str, remedy: str, *, may_veto: bool = True
) -> Findings:
    """`errors` are in standard errors of the answer. `problems` completes "On …"."""
    bias = float(errors.mean())
    found = (
        f"On {problems}, the estimate was {abs(bias):.2f} standard errors too "
        f"{'high' if bias > 0 else 'low'}"
    )
    if not is_biased(errors):
        slight = "is too little to matter" if abs(bias) <= HARMLESS else "chance explains"
        off = f"On {problems}, the estimate was off by {abs(bias):.2f} standard errors"
        return _findings("pass", f"{off}, which {slight}.", abs(bias))
    if may_veto and abs(bias) > HOPELESS:
        return _findings("fail", f"{found}, which is too much to correct. {remedy}", abs(bias))
    shift = bias * result.se
    message = f"{found}, so the interval is extended {'down' if bias > 0 else 'up'}ward by as much."
    return _findings("warn", message, abs(bias), (result.ci_low - shift, result.ci_high - shift))


def _findings(status: Status, message: str, value: float, *reach: tuple[float, float]) -> Findings:
    by_chance = status == "pass" and value > HOPELESS
    row = SELF_TEST.result(status, message, value, np.nan if by_chance else HOPELESS)
    if not reach:
        return Findings.of(row)
    table = pd.DataFrame(reach, columns=["ci_low", "ci_high"], dtype=float)
    return Findings.of(row, corrections=table.assign(reason="widened by the self-test"))
