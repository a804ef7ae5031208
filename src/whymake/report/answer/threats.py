"""What most threatens an answer, and what could not be checked."""

from collections.abc import Iterator

from whymake.report.blocks import View
from whymake.report.reading import checks_on
from whymake.report.wording import check_title
from whymake.spec.capabilities import ESTIMATORS, Strategy
from whymake.spec.results import Answer

MOST = 2

_UNTESTABLE: dict[Strategy, str] = {
    "backdoor": "The answer assumes that nothing left out affects both the treatment and the "
    "outcome. The data cannot confirm that.",
    "instrument": "The answer assumes that the instrument is as good as random, and affects the "
    "outcome only through the treatment. The data cannot confirm that.",
    "frontdoor": "The answer assumes that the whole effect passes through the mediators, and that "
    "no hidden cause acts on them. The data cannot confirm that.",
    "panel": "The answer assumes that, untreated, the treated units would have moved like their "
    "comparison. Anything else that hit them alone at the same time is counted as the effect.",
    "cutoff": "The answer assumes that nothing else changes at the cutoff, and it may not hold "
    "for rows far from it.",
}
_EXPERIMENT = (
    "The answer assumes that the treatment really was assigned at random, and that one row's "
    "treatment does not affect another's outcome."
)


def threats(view: View, answer: Answer) -> list[str]:
    """Failed gates, or else warnings, then what no check can settle. The worst comes first."""
    checks = checks_on(view.findings, answer.estimator)
    checks = checks.sort_values("gate", ascending=False, kind="stable")
    failed = checks["status"] == "fail"
    warned, bound = checks["status"] == "warn", checks["check"] == "robustness_value"
    randomised = view.settings.confounders == ()
    hidden = bound & (checks["status"] != "not_evaluated") & (not randomised)
    vetoes = failed & checks["gate"]
    ranked = [vetoes] if vetoes.any() else [failed, warned & ~bound, hidden]
    found = [_sentence(r.check, r.message) for rows in ranked for r in checks[rows].itertuples()]
    if not hidden.any() and answer.verdict != "unreliable":
        strategy = ESTIMATORS[answer.estimator].strategy
        found.append(_EXPERIMENT if randomised else _UNTESTABLE[strategy])
    return found


def unchecked(view: View, answer: Answer) -> Iterator[str]:
    checks = checks_on(view.findings, answer.estimator)
    rows = checks[checks["check"].isin(answer.unchecked) & (checks["status"] == "not_evaluated")]
    return (_sentence(row.check, row.message) for row in rows.itertuples())


def _sentence(check: object, message: object) -> str:
    """Under the check's title, unless the message names its own subject."""
    title = "" if check == "robustness_value" else f"{check_title(str(check))}: "
    return f"{title}{message}"
