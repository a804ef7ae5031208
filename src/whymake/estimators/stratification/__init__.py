"""Comparing the arms within strata of similar rows."""

from whymake.estimators.stratification.effect import estimate
from whymake.estimators.stratification.strata import vet

__all__ = ["estimate", "vet"]
