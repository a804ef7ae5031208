"""Nearest-neighbour matching."""

from whymake.estimators.matching.effect import estimate
from whymake.estimators.population.scores import vet

__all__ = ["estimate", "vet"]
