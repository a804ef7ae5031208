"""Each node in the units of the target, by straight lines through the rows of both periods."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from whymake.stats import normal_equations
from whymake.whatif.changes.worlds import Models
from whymake.whatif.variables import Observed

_MOST_ROWS = 10_000


@dataclass(frozen=True, eq=False)
class Linearised:
    models: Models

    @cached_property
    def residuals(self) -> dict[str, list[np.ndarray]]:
        """In the units of the target."""
        found: dict[str, list[np.ndarray]] = {}
        for node, both in self.models.choices.items():
            found[node] = [
                self.slopes(node)
                @ (
                    c.node.columns(c.node.values)
                    - c.model.expected(c.inputs).T[bool(c.node.levels) :]
                )
                for c in both
            ]
        return found

    def slopes(self, node: str) -> np.ndarray:
        """Of the target on each of this node's columns, with its causes held fixed."""
        periods = self.models.periods
        own, target = self.pooled[node], self.pooled[periods.target]
        y = target.read(target.values, periods.change.of)
        return self._coefficients(y, own.columns(own.values), periods.parents(node))[1:]

    def worth(self, node: str, rows: Observed) -> np.ndarray:
        """The node's values, in the units of the target."""
        return self.slopes(node) @ rows[node].columns(rows[node].values)

    def misplaced(self, cause: str, node: str) -> float:
        """What one more arrow would take from the node's contribution, in a linear model."""
        y, parents = self.worth(node, self.pooled), self.models.periods.parents(node)
        none = np.empty((0, len(y)))
        before, after = (self._coefficients(y, none, p)[0] for p in (parents, (*parents, cause)))
        return float(before - after)

    def _coefficients(self, y: np.ndarray, x: np.ndarray, held: tuple[str, ...]) -> np.ndarray:
        """Of the period and of each row of `x`."""
        rows, later = self.pooled, self.later
        x = np.vstack([later, x - x.mean(axis=1, keepdims=True)])
        design = np.vstack([x, np.ones(len(y)), *(rows[name].standardised() for name in held)])
        return normal_equations.solve(design.T, y, rows.weights)[: len(x)]

    @cached_property
    def rows(self) -> np.ndarray:
        periods = self.models.periods
        parts = (periods.rng("tested").permutation(r)[:_MOST_ROWS] for r in periods.rows)
        return np.sort(np.concatenate(list(parts)))

    @cached_property
    def pooled(self) -> Observed:
        return self.models.periods.whole.take(self.rows)

    @property
    def later(self) -> np.ndarray:
        return 1.0 * self.models.periods.later[self.rows]
