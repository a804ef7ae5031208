"""Comparing the arms within strata of similar rows."""

from whymake.estimators.stratification.effect import estimate
from whymake.estimators.stratification.strata import validate

__all__ = ["estimate", "validate"]
