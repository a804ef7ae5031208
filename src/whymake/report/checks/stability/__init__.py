"""Whether the estimators behave: refuters, other specifications and calibration."""

from whymake.report.checks.stability.choices import specifications
from whymake.report.checks.stability.refits import refuters
from whymake.report.checks.stability.simulations import calibration

__all__ = ["calibration", "refuters", "specifications"]
