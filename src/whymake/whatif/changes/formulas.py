"""Nodes that are a formula in their causes, as revenue is visits × conversion × price."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from whymake.stats.families import LOG, Elementwise
from whymake.whatif.basis import Basis, FunctionalForm, Predictors
from whymake.whatif.candidates import ContinuousCandidate, ModelSelection
from whymake.whatif.forms import TrainingRows
from whymake.whatif.problem import Problem
from whymake.whatif.selection import NodeModel

ROUNDED = 0.1
"""An error of this share of a node's spread can come of rounding the terms of a formula."""


class _Logarithms(Predictors):
    @cached_property
    def logs(self) -> dict[int, Elementwise]:
        return dict.fromkeys(self.numeric, lambda values: np.log(values.clip(1e-300)))

    def basis(self, form: FunctionalForm) -> Basis:
        return super().basis(replace(form, logged=True))


def or_product(chosen: NodeModel, problem: Problem, folds: np.ndarray) -> NodeModel:
    """A product of powers instead, if that gives the node's values and the chosen shape does not.

    The usual shapes have no product of three causes, and none at all in a month of daily rows.
    """
    node, causes = chosen.node, _Logarithms(chosen.causes.parents, chosen.inputs, whole=False)
    if chosen.deterministic or node.name in problem.model.mechanisms or not causes.numeric[1:]:
        return chosen
    if min(node.values.min(), chosen.inputs[:, causes.numeric].min()) <= 0:
        return chosen
    weights = problem.observed.weights / problem.observed.weights.sum()
    rows = TrainingRows(causes, weights, folds, problem.resampling.groups, "linear")
    power = ContinuousCandidate.plain(node.values[:, None], rows, LOG)
    product = NodeModel(node, causes, ModelSelection.of([power], weights))
    better = reproduces(product, chosen) and _error(product, chosen) < _error(chosen, chosen)
    return product if better else chosen


def reproduces(fitted: NodeModel, seen: NodeModel) -> bool:
    """Whether one's mechanism gives the other's values, but for rounding."""
    spread = np.abs(seen.node.values - np.median(seen.node.values)).mean()
    return not seen.node.levels and bool(_error(fitted, seen) <= ROUNDED * spread)


def _error(fitted: NodeModel, seen: NodeModel) -> float:
    return float(np.abs(fitted.model.expected(seen.inputs)[:, 0] - seen.node.values).mean())
