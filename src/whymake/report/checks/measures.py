"""How each check's value and limit are written: on one scale, which is that of its message."""

from collections.abc import Mapping
from math import isfinite, isnan

from whymake.report.scale import Scale
from whymake.report.wording import check_title
from whymake.spec import checks as c
from whymake.spec.words import number

_EFFECTS = (
    *(c.PLACEBO_TREATMENT, c.PERMUTED_OUTCOME, c.RANDOM_COMMON_CAUSE, c.DATA_SUBSET),
    *(c.AGREEMENT, c.LINEAR_MODEL, c.CONFOUNDING, c.SCALE, c.HAUSMAN, c.ADOPTION_DATES),
    *(c.PRE_TRENDS, c.TREND_SENSITIVITY, c.STAGGERED_ADOPTION, c.UNEVEN_ROWS),
    *(c.PRE_FIT, c.PLACEBO_TIME, c.DONOR_RANGE, c.LEAVE_ONE_DONOR_OUT, c.LEAVE_ONE_PERIOD_OUT),
    *(c.STRICT_EXOGENEITY, c.CARRYOVER, c.VARYING_EFFECTS),
)
_UNITS = {
    "%": (
        *(c.OVERLAP, c.CROSSOVER, c.NO_CONTROLS, c.CENSORING_WEIGHTS, c.COMMON_SUPPORT),
        *(c.ROWS_LEFT_OUT, c.MEDIATOR_OVERLAP, c.ROBUSTNESS_VALUE, c.CALIBRATION),
        *(c.SCENARIO_RANGE, c.CHANGE_OVERLAP, c.CHANGE_BLANKS),
    ),
    "\u00a0SD": (c.BALANCE,),
    "\u00a0SE": (c.BANDWIDTH_SENSITIVITY, c.PLACEBO_CUTOFFS, c.HEAPING, c.BASELINE),
    "×": (c.DEPENDENCE, c.SELF_TEST, c.COHORTS, c.HORIZON, c.INFLUENCE, c.DEPENDENT_CENSORING),
}
_SYMBOLS = {
    "p": (
        *(c.ABSENT_ROWS, c.ALLOCATION, c.ATTRITION, c.MANIPULATION, c.COVARIATE_JUMPS),
        *(c.OVERIDENTIFICATION, c.PLACEBO_SPACE),
    ),
    "r": (c.GRAPH, c.NOISE_INDEPENDENCE),
    "R²": (c.LEAKAGE,),
    "F": (c.WEAK_INSTRUMENT,),
    "R\N{NON-BREAKING HYPHEN}hat": (c.CONVERGENCE,),
}
_SIDES: dict[str | None, str] = {"below": "≤\u00a0", "above": "≥\u00a0"}
_SHORT = {"SD": "standard deviations", "SE": "standard errors", "pp": "percentage points"}
_MULTIPLES = {
    c.DEPENDENCE.name: "how many times too small the variance is",
    c.SELF_TEST.name: "the bias in standard errors, or else how much wider the interval had to be",
    c.COHORTS.name: "the gap over what chance allows",
    c.HORIZON.name: "the forecast's length over the past's",
    c.INFLUENCE.name: "the estimate's move over the interval's reach",
}


def measured(name: str, value: float, limit: float, scale: Scale) -> tuple[str, str]:
    """The value, and the limit with the side of it that passes. They differ if the numbers do.

    Where no limit decided the status, the message has the figures that did.
    """
    if isnan(value) or not isfinite(limit):
        return "–", "–"
    check = c.CHECKS.get(name)  # Stored results may hold a check that is no longer made.
    unit = next((unit for unit, checks in _UNITS.items() if check in checks), "")
    factor = 100 if unit == "%" else 1
    # A series is checked in the outcome's own units, even where its answer is a lift.
    if check in _EFFECTS or (check is c.EARLY_EFFECT and not scale.relative):
        factor, unit = scale.factor, scale.symbol
    for digits in range(3, 8):
        shown, bar = (_figure(factor * each, digits) for each in (value, limit))
        if shown != bar or value == limit:
            break
    slight = 0 < abs(value) < abs(limit) / 1000
    symbol = next((symbol for symbol, checks in _SYMBOLS.items() if check in checks), "")
    shown = f"{symbol} ≈ 0" if slight else f"{symbol} = {shown}" if symbol else shown
    side = _SIDES.get(check.passes, "") if check else ""
    return shown.strip().replace(" ", "\u00a0") + unit, side + bar + unit


def _figure(value: float, digits: int) -> str:
    text = number(float(f"{value:.{digits}g}") if abs(value) < 100 else value, digits)
    return text.rstrip("0").rstrip(".") if "." in text and "e" not in text else text


def legend(values: Mapping[str, str]) -> str:
    """What a reader needs in order to read these values, which go by their checks."""
    used = " ".join(values.values()).split()
    said = [f"{unit}: {words}." for unit, words in _SHORT.items() if unit in used]
    said += [
        f"{check_title(name)}: {words}."
        for name, words in _MULTIPLES.items()
        if "×" in values.get(name, "")
    ]
    return " ".join(said)
