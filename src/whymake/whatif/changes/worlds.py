"""The target's mean, had some nodes been as in the second period and the rest as in the first."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import networkx as nx
import numpy as np

from whymake.whatif.changes.formulas import or_product
from whymake.whatif.changes.overlap import Overlap
from whymake.whatif.changes.periods import Periods
from whymake.whatif.mechanisms import Mechanism, stratum_means
from whymake.whatif.selection import NodeModel

FEWEST_DRAWS, MOST_DRAWS = 2_000, 10_000

Coalition = frozenset[str]
"""The nodes that are as in the second period."""


@dataclass(frozen=True, eq=False)
class Models:
    """Each node's mechanism in each period, chosen from that period's rows alone."""

    periods: Periods
    choices: Mapping[str, Sequence[NodeModel]]
    overlaps: Mapping[str, Overlap]

    @classmethod
    def of(cls, periods: Periods) -> Self:
        sides = [(each, each.resampling.folds(periods.rng("folds"))) for each in periods.problems]
        choices = {
            node: [or_product(NodeModel.of(equation, *side, whole=False), *side) for side in sides]
            for node in periods.nodes
            if (equation := periods.structure.equation(node)).inputs
        }
        return cls(periods, choices, {n: Overlap.of(periods, both) for n, both in choices.items()})

    @cached_property
    def upstream(self) -> dict[str, Coalition]:
        arrows = self.periods.structure.arrows
        return {node: frozenset([node, *nx.ancestors(arrows, node)]) for node in arrows}

    def ranks(self, label: int) -> dict[str, np.ndarray]:
        """Of each node's noise in some simulated rows.

        They are those of observed rows, so that roots and noises go together as they really do.
        """
        sides, rng = self.periods.problems, self.periods.rng("ranks", label)
        half = int(
            np.clip(max(len(side.observed) for side in sides), FEWEST_DRAWS, MOST_DRAWS) // 2
        )
        ranks: dict[str, list[np.ndarray]] = {node: [] for node in self.periods.nodes}
        for place, side in enumerate(sides):
            order = rng.permutation(len(side.observed))
            rows = order[_systematic(side.observed.weights[order], half, rng)]
            for node, found in ranks.items():
                scores = self._scores[node][place][rows]
                found.append(2 * np.lexsort([rng.random(half), scores]).argsort() + place)
        return {node: np.concatenate(found) for node, found in ranks.items()}

    @cached_property
    def _scores(self) -> dict[str, list[np.ndarray]]:
        """A noise that its node's value does not give away is the same for all, and so shuffled."""
        sides = self.periods.problems
        scores = {n: [side.observed[n].values for side in sides] for n in self.periods.nodes}
        for node, both in self.choices.items():
            scores[node] = [
                np.zeros(len(each.inputs))
                if any(other.model.drawn for other in both) or node == self.periods.target
                else each.model.estimate_noise(each.node.values[:, None], each.inputs)[0, :, 0]
                for each in both
            ]
        return scores


@dataclass(eq=False)
class Worlds:
    """Under one resample. All coalitions share their random numbers, and what lies upstream."""

    models: Models
    label: int
    ranks: Mapping[str, np.ndarray]
    weights: Sequence[np.ndarray]
    mechanisms: Mapping[str, Sequence[Mechanism]]
    extrapolate: bool = True
    """If not, a mechanism is taken not to have changed wherever only one period shows it."""
    _values: dict[tuple[str, Coalition], np.ndarray] = field(default_factory=dict)
    _noises: dict[tuple[str, int], np.ndarray] = field(default_factory=dict)
    _means: dict[Coalition, float] = field(default_factory=dict)

    def mean(self, coalition: Coalition) -> float:
        if coalition not in self._means:
            target = self.models.periods.target
            self._means[coalition] = float(self._respond(target, coalition).mean())
        return self._means[coalition]

    def along(self, order: Sequence[str]) -> np.ndarray:
        """What each node adds in its turn, averaged over this order and its reverse."""
        added = dict.fromkeys(self.models.periods.nodes, 0.0)
        for turns in (order, order[::-1]):
            means = [self.mean(frozenset(turns[:size])) for size in range(len(turns) + 1)]
            for node, step in zip(turns, np.diff(means), strict=True):
                added[node] += step / 2
        self._values.clear()
        return np.array([*added.values()])

    def _value(self, node: str, coalition: Coalition) -> np.ndarray:
        key = node, coalition & self.models.upstream[node]
        if key not in self._values:
            root = node not in self.mechanisms
            self._values[key] = (
                self._noise(node, node in coalition) if root else self._respond(*key)
            )
        return self._values[key]

    def _respond(self, node: str, coalition: Coalition) -> np.ndarray:
        parents = self.models.periods.parents(node)
        inputs = np.array([self._value(parent, coalition) for parent in parents]).T
        side, overlap = int(node in coalition), self.models.overlaps[node]
        values = self._mechanism(node, side)(inputs)
        unseen = (overlap.new_levels if self.extrapolate else overlap.unseen)(side, inputs)
        if unseen.any():
            return np.where(unseen, self._mechanism(node, 1 - side)(inputs), values)
        return values

    def _mechanism(self, node: str, side: int) -> Callable[[np.ndarray], np.ndarray]:
        """The target needs no noise, since only its mean is wanted."""
        periods, mechanism = self.models.periods, self.mechanisms[node][side]
        if node != periods.target:
            return lambda inputs: mechanism.evaluate(inputs, self._noise(node, side))[:, 0]
        worth = periods.whole[node].worth(periods.change.of)
        return lambda inputs: mechanism.expected(inputs) @ worth

    def _noise(self, node: str, side: int) -> np.ndarray:
        """A root is its own noise."""
        if (node, side) not in self._noises:
            periods, ranks = self.models.periods, self.ranks[node]
            rng = periods.rng("noise", self.label, periods.nodes.index(node))
            variable, weights = periods.problems[side].observed[node], self.weights[side]
            if node in self.mechanisms:
                noise = self.mechanisms[node][side].stratified_noise(ranks, rng)
            elif variable.levels:
                shares = np.bincount(variable.values.astype(int), weights)
                noise = 1.0 * _systematic(shares, len(ranks), rng)[ranks]
            else:
                noise = stratum_means(variable.values, weights, len(ranks))[ranks]
            self._noises[node, side] = noise
        return self._noises[node, side]


def _systematic(weights: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """So many positions, in order, each about as often as its weight says."""
    ends = weights.cumsum() / weights.sum()
    return ends.searchsorted((np.arange(size) + rng.random()) / size).clip(max=len(ends) - 1)
