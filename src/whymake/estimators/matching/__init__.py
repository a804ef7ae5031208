"""Nearest-neighbour matching."""

from whymake.estimators.matching.effect import estimate
from whymake.estimators.population.scores import validate

__all__ = ["estimate", "validate"]
