"""What the answer adds up to, and whether it holds for every cohort. Quick to import."""

from math import inf

from whymake.report.scale import Scale
from whymake.spec.checks import COHORTS
from whymake.spec.findings import Findings
from whymake.spec.level import confidence
from whymake.spec.results import Answer
from whymake.spec.settings.study import Settings
from whymake.spec.words import count, number


def total(answer: Answer, findings: Findings, settings: Settings) -> str:
    """A sentence, or nothing if the answer has no total."""
    if answer.total is None:
        return ""
    own = findings.where(outcome=answer.outcome, contrast=answer.contrast)
    exposure, defined = own["totals"]["exposure"].iloc[0], settings.outcomes.get(answer.outcome)
    unit = settings.report.units.get(answer.outcome, "")
    unit = " events" if answer.kind.probability else unit and f" {unit}"
    over = f"the {count(round(exposure), 'treated row')}"
    if defined and defined.numerator:
        over = f"the treated rows' {number(exposure)} `{defined.denominator}`"
        unit = f" in `{defined.numerator}`"
    elif settings.data.weights:
        over = f"the treated rows, whose `{settings.data.weights}` adds up to {number(exposure)}"
    low = -inf if answer.total_low is None else answer.total_low
    high = inf if answer.total_high is None else answer.total_high
    size, interval = Scale().pair(answer.total, low, high)
    sentence = (
        f"Over {over}, the effect totals {size}{unit} ({confidence(answer.level)} interval "
        f"{interval})"
    )
    if answer.threshold and answer.net_total is not None:
        sentence += f", or {Scale().pair(answer.net_total, low, high)[0]} net of the threshold"
    return f"{sentence}."


def disagreement(answer: Answer, findings: Findings) -> str:
    """How cohorts disagree about a verdict that stands, if they do."""
    checks = findings.where(outcome=answer.outcome, contrast=answer.contrast)["checks"]
    said = checks["message"][checks["check"].eq(COHORTS.name) & checks["status"].eq("warn")]
    return "" if answer.verdict == "unreliable" else " ".join(said)
