"""Whether a synthetic control deserves trust: its fit, donors, and placebos in time and space."""

from math import isfinite

import numpy as np
import pandas as pd

from whymake.checks.base import FittedEstimator
from whymake.checks.panel.rules import by_chance, judge
from whymake.data.panel import Panel, rounding
from whymake.estimators.panel import placebo, sizes
from whymake.estimators.panel.block import SHORTEST, DonorPanel
from whymake.estimators.panel.synthetic import Matcher, SyntheticControl, block_of, infer
from whymake.spec.capabilities import ESTIMATORS
from whymake.spec.check import Status
from whymake.spec.checks import (
    DONOR_RANGE,
    LEAVE_ONE_DONOR_OUT,
    LEAVE_ONE_PERIOD_OUT,
    PLACEBO_SPACE,
    PLACEBO_TIME,
    PRE_FIT,
)
from whymake.spec.errors import NotApplicable
from whymake.spec.findings import Findings
from whymake.spec.lazy import resolve
from whymake.spec.level import USUAL
from whymake.spec.settings.checks import Checks
from whymake.spec.settings.panel import Synthetic
from whymake.spec.words import count, number

ALPHA = 0.015
PATTERN = 1.5
"""A gap that is this many times what its last two periods leave unexplained is not mere noise."""
LEFT_OUT = 10
"""The number of heaviest donors that are each left out in turn."""


def pre_fit(fitted: FittedEstimator[Panel], checks: Checks) -> Findings:
    block, _, match = _again(fitted)
    shown = fitted.task.sample.written
    others = fitted.fit.findings["placebos"]
    typical, worst, pattern = _noise_of_fit(block, match), 0.0, PATTERN
    if len(others):
        typical = max(typical, others["misfit"].median())
        worst, usual = np.quantile(others[["misfit", "pattern"]], USUAL, axis=0, method="weibull")
        pattern = max(pattern, usual)
    limit = max(checks.panel.pre_fit * typical * sizes.excess(block), worst)
    status = judge(match.misfit, limit, match.misfit, match.effect, checks)
    noise = bool(len(others)) and block.before >= placebo.LONG and match.pattern <= pattern
    gap = match.gap[: block.before]
    miss, offset = np.sqrt(np.mean(gap**2)), gap.mean() if match.periods.any() else 0.0
    message = (
        f"Before adoption, the synthetic control misses the treated by {shown(miss)} in a typical "
        "period"
    )
    if shifted := abs(offset) > match.misfit / 2:
        message += f", or {shown(match.misfit)} apart from a steady gap"
    message += f". Going by the untreated units, up to {shown(limit)} is normal."
    if status != "pass" and noise:
        status = "warn"
        message += " It looks like the treated units' own noise, which the interval allows for."
    elif status == "warn":
        message += " That is small beside the estimate."
    elif status == "fail":
        message += (
            " No blend of the donors tracks the treated, so the later gap is not their effect. "
            "Add donors more like them, or put units on one scale (per head, or logs)."
        )
    if shifted:
        message += (
            f" It runs {shown(abs(offset))} {'below' if offset > 0 else 'above'} the treated on "
            "average, since this method lines the two up in a few periods only. Lined up over all "
            f"of them, the estimate would be {shown(match.effect - offset)}."
        )
        if status == "pass" and abs(offset) > _tolerance(fitted, checks):
            status = "warn"
    return Findings.of(PRE_FIT.result(status, message, match.misfit, limit))


def donor_range(fitted: FittedEstimator[Panel], checks: Checks) -> Findings:
    """A blend can reach no level outside its donors', unless the method shifts it there."""
    block, _, match = _again(fitted)
    shown = fitted.task.sample.written
    treated, donors = block.treated[:, : block.before].mean(axis=0), block.donors[:, : block.before]
    excess = treated - np.clip(treated, donors.min(axis=0), donors.max(axis=0))
    size, limit = abs(float(excess.mean())), _noise_of_fit(block, match)
    status = judge(size, limit, size, match.effect, checks)
    message = (
        f"The treated lie outside the donors' range in {np.count_nonzero(excess)} of "
        f"{count(block.before, 'period')} before adoption"
    )
    if status == "pass":
        message += "."
    elif match.periods.any():
        status = "warn"
        message += (
            f", by {shown(size)} on average. This method allows for a difference in level, but "
            "not for swings that grow with it; consider a log scale."
        )
    else:
        message += (
            f", by {shown(size)} on average. No blend can reach that level, and the shortfall is "
            "counted as effect. Use `synthetic_did`, which allows for it."
        )
    return Findings.of(DONOR_RANGE.result(status, message, size, limit))


def placebo_time(fitted: FittedEstimator[Panel], checks: Checks) -> Findings:
    """Backdate the adoption, and look for an effect where there can be none."""
    block, matcher, match = _again(fitted)
    shown = fitted.task.sample.written
    held = max(block.before // 3, 1)
    if block.before - held < SHORTEST:
        raise NotApplicable(
            f"Backdating the adoption takes more than {SHORTEST} periods before it."
        )
    assert isinstance(fitted.options, Synthetic)
    early = block.backdated(block.before - held)
    backdated = matcher(early)
    result, _ = infer(early, backdated, matcher, fitted.options, fitted.task.rng("backdated"))
    if not isfinite(limit := by_chance(result, ALPHA)):
        raise NotApplicable(
            f"Backdating gives an effect of {shown(backdated.effect)}. {result.note}"
        )
    status = judge(backdated.effect, limit, backdated.effect, match.effect, checks)
    found = (
        f"Pretending that adoption came {count(held, 'period')} earlier gives an effect of "
        f"{shown(backdated.effect)} where there should be none, and chance allows {shown(limit)}"
    )
    message = {
        "pass": f"{found}.",
        "warn": f"{found}. That is small beside the estimate.",
        "fail": f"{found}. The treated were already parting from their synthetic control. "
        "Check the date of adoption, and set `design.anticipation` if they could respond early.",
    }[status]
    ends = pd.DataFrame(
        {
            "estimate": [backdated.effect],
            "ci_low": result.ci_low,
            "ci_high": result.ci_high,
            "limit": limit,
        }
    )
    check = PLACEBO_TIME.result(status, message, abs(backdated.effect), limit)
    return Findings.of(check, backdated=ends / backdated.drift(np.arange(block.before)))


def placebo_space(fitted: FittedEstimator[Panel], checks: Checks) -> Findings:
    """Where the estimate ranks among those of untreated units put through the same method."""
    scaled = fitted.fit.findings["placebos"]["scaled"].abs()
    if len(scaled) < placebo.donors_needed(1):  # No rank among so few could stand out.
        return Findings()
    larger = int((scaled >= abs(fitted.fit.estimate.estimate)).sum())
    p, limit = (1 + larger) / (1 + len(scaled)), round(1 - USUAL, 9)
    message = (
        f"Of {count(len(scaled), 'placebo')} on untreated units, {larger:,} gave an effect as "
        f"large, relative to their own noise (p = {number(p, 2)})."
    )
    if p > limit:
        message += " The treated do not clearly stand out from them."
    return Findings.of(PLACEBO_SPACE.result("warn" if p > limit else "pass", message, p, limit))


def leave_one_donor_out(fitted: FittedEstimator[Panel], checks: Checks) -> Findings:
    _, panel, _ = block_of(fitted.task.sample)
    block, matcher, match = _again(fitted)
    shown = fitted.task.sample.written
    heaviest = np.argsort(-match.donors, kind="stable")[: min(LEFT_OUT, (match.donors > 0).sum())]
    names = panel.units[~panel.ever][heaviest]
    effects = np.array([matcher(block.without(donor)).effect for donor in heaviest])
    shifts = abs(effects - match.effect)
    limit = _tolerance(fitted, checks)
    status: Status = "warn" if shifts.max() > limit else "pass"
    message = (
        f"Leaving out each of the {count(len(names), 'heaviest donor')} in turn gives estimates "
        f"from {shown(effects.min())} to {shown(effects.max())}."
        if len(names) > 1
        else f"Leaving out the only donor with any weight gives {shown(effects[0])}."
    )
    if status == "warn":
        message += f" Much hangs on `{names[shifts.argmax()]}`: check that nothing else hit it."
    check = LEAVE_ONE_DONOR_OUT.result(status, message, shifts.max(), limit)
    return Findings.of(check, donors_left_out=pd.DataFrame({"donor": names, "estimate": effects}))


def leave_one_period_out(fitted: FittedEstimator[Panel], checks: Checks) -> Findings:
    """A level that is set in a few periods carries any oddity of theirs into the effect."""
    block, matcher, match = _again(fitted)
    shown = fitted.task.sample.written
    if not match.periods.any() or block.before == SHORTEST:
        return Findings()
    heaviest = int(match.periods.argmax())
    effect = matcher(block.without_periods(heaviest)).effect
    shift, limit = abs(effect - match.effect), _tolerance(fitted, checks)
    status: Status = "warn" if shift > limit else "pass"
    message = (
        f"One period, `{block_of(fitted.task.sample)[1].periods[heaviest]}`, makes up "
        f"{match.periods[heaviest]:.0%} of the “before” that this method compares with. Without "
        f"it, the estimate is {shown(effect)}."
    )
    if status == "warn":
        message += " Much hangs on that period: check that nothing odd happened then."
    return Findings.of(LEAVE_ONE_PERIOD_OUT.result(status, message, shift, limit))


def _tolerance(fitted: FittedEstimator[Panel], checks: Checks) -> float:
    """How far leaving something out may move the estimate."""
    result = fitted.fit.estimate
    allowed = np.fmax(checks.panel.bias * abs(result.estimate), result.se)
    return float(allowed + fitted.task.sample.rounding)


def _again(fitted: FittedEstimator[Panel]) -> tuple[DonorPanel, Matcher, SyntheticControl]:
    matcher = resolve(f"estimators.{ESTIMATORS[fitted.estimator].module}:match")
    block = block_of(fitted.task.sample)[0]
    return block, matcher, matcher(block)


def _noise_of_fit(block: DonorPanel, match: SyntheticControl) -> float:
    """The misfit that the donors' noise alone would cause, if the treated had the same."""
    before = block.donors[:, : block.before]
    own = before - before.mean(axis=0)
    if len(block.treated) > placebo.FEW:  # Slow swings too, as no placebo fit may show them.
        noise = np.sqrt(own.var(axis=1).mean())
    elif len(before) <= len(block.treated):  # So few leave no placebo, and hide in their own mean.
        noise = np.sqrt(own.var(axis=1).sum() / (len(before) - 1))
    else:
        noise = np.median(placebo.noise(own))
    share = 1 / len(block.treated) + match.donors @ match.donors
    return float(noise * np.sqrt(share)) + rounding(block.donors)
