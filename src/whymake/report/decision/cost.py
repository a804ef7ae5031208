"""A cost that no rule can weigh. The effect that repays it then serves as the threshold."""

from dataclasses import replace

from whymake.report.blocks import View
from whymake.spec.aims import Aim
from whymake.spec.findings import Findings
from whymake.spec.results import Answer, verdict
from whymake.spec.settings.heterogeneity import Heterogeneity


def against_cost(view: View) -> View | None:
    """The view with its goals judged afresh, and without what was decided before the cost."""
    options, report = view.settings.heterogeneity, view.settings.report
    if not (options and options.cost):
        return None
    answers = [_judged(answer, options) for answer in view.answers]
    moved = [new.outcome for new, old in zip(answers, view.answers, strict=True) if new is not old]
    if not moved:
        return None
    names = dict.fromkeys(moved, "the break-even effect")
    settings = view.settings.model_copy(
        update={"report": report.model_copy(update={"threshold": names})}
    )
    stale = ("scorecard", "decisions", "benchmarks")
    tables = {name: each for name, each in view.findings.tables.items() if name not in stale}
    return View(Findings(tables, validate=False), settings, None, answers)


def _judged(answer: Answer, options: Heterogeneity) -> Answer:
    value, cost = options.worth(answer.outcome), options.cost
    if isinstance(cost, dict):
        cost = {str(arm): each for arm, each in cost.items()}.get(answer.compared.names[1])
    divisor = answer.baseline if answer.scale == "relative" else 1
    if not (value and cost and divisor) or answer.role != "goal" or answer.verdict == "unreliable":
        return answer
    aim = Aim(better="higher" if value > 0 else "lower")
    even = max(float(f"{cost / value / divisor:.3g}"), answer.threshold, key=aim.gain)
    found = verdict(*answer.ends, even, sound=True)
    return replace(answer, threshold=even, verdict=found, better=aim.better, net_total=None)
