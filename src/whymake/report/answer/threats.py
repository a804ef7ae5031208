"""What most threatens an answer, and what could not be checked."""

from collections.abc import Iterator

from whymake.report.blocks import View
from whymake.report.reading import checks_on
from whymake.report.wording import check_title
from whymake.spec.capabilities import ESTIMATORS
from whymake.spec.checks import COHORTS, ROBUSTNESS_VALUE
from whymake.spec.results import Answer

MOST = 2

_EXPERIMENT = (
    "The answer assumes that the treatment really was assigned at random, and that one row's "
    "treatment does not affect another's outcome."
)


def threats(view: View, answer: Answer) -> list[str]:
    """Failed gates, or else warnings, then what no check can settle. The worst comes first."""
    checks = checks_on(view.findings, answer.estimator)
    checks = checks[checks["check"] != COHORTS.name]  # It is said beside the verdict.
    checks = checks.sort_values("gate", ascending=False, kind="stable")
    failed = checks["status"] == "fail"
    warned, bound = checks["status"] == "warn", checks["check"] == ROBUSTNESS_VALUE.name
    randomised = view.settings.randomised
    hidden = bound & (checks["status"] != "not_evaluated") & (not randomised)
    vetoes = failed & checks["gate"]
    ranked = [vetoes] if vetoes.any() else [failed, warned & ~bound, hidden]
    found = [_sentence(r.check, r.message) for rows in ranked for r in checks[rows].itertuples()]
    if not hidden.any() and answer.verdict != "unreliable":
        strategy = ESTIMATORS[answer.estimator].strategy
        found.append(_EXPERIMENT if randomised else view.settings.declared.strategies[strategy])
    return found


def unchecked(view: View, answer: Answer) -> Iterator[str]:
    checks = checks_on(view.findings, answer.estimator)
    rows = checks[checks["check"].isin(answer.unchecked) & (checks["status"] == "not_evaluated")]
    return (_sentence(row.check, row.message) for row in rows.itertuples())


def _sentence(check: object, message: object) -> str:
    """Under the check's title, unless the message names its own subject."""
    title = "" if check == ROBUSTNESS_VALUE.name else f"{check_title(str(check))}: "
    return f"{title}{message}"
