"""When a departure is beyond chance, and when it is large enough to fail a gate."""

from whymake.spec.check import Status
from whymake.spec.results import Estimate
from whymake.spec.settings.checks import Checks
from whymake.stats.intervals import critical


def by_chance(departure: Estimate, alpha: float) -> float:
    """The size that it would exceed this rarely if it were truly zero, going by its interval."""
    margin = (departure.ci_high - departure.ci_low) / 2
    return margin * critical(departure.dof, 1 - alpha) / critical(departure.dof)


def judge(size: float, chance: float, bias: float, effect: float, checks: Checks) -> Status:
    """Large panels make trivial departures significant, so a failure must also imply real bias."""
    if abs(size) <= chance:
        return "pass"
    return "fail" if abs(bias) > checks.panel.bias * abs(effect) else "warn"
