"""Confounders that were left out: the graph's test, negative controls and sensitivity."""

from whymake.report.checks.hidden.controls import negative_controls
from whymake.report.checks.hidden.independence import graph
from whymake.report.checks.hidden.strength import sensitivity

__all__ = ["graph", "negative_controls", "sensitivity"]
