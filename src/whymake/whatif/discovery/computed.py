"""Columns that are computed from others, which mislead the search."""

from itertools import compress

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from whymake.whatif.discovery.independence import DETERMINED, standardised
from whymake.whatif.variables import Observed

_CONDITIONS = 3
_FEWEST_ROWS = 20
"""With fewer outside the commonest level, a rule could pick them out by chance."""


def tied(observed: Observed) -> list[str]:
    """Variables that are exact linear functions of one another."""
    blocks = [plain for plain, _ in standardised(observed)]
    sizes, directions = np.linalg.eigh(np.cov(np.vstack(blocks)))
    involved = (np.abs(directions[:, sizes < DETERMINED]) > 0.01).any(axis=1)
    owners = [name for name, block in zip(observed.variables, blocks, strict=True) for _ in block]
    return list(dict.fromkeys(compress(owners, involved)))


def ruled(observed: Observed) -> list[str]:
    """Variables with levels that a short rule on the others gives in every row."""

    def follows_rule(name: str) -> bool:
        others = [v.columns(v.values) for v in observed.variables.values() if v.name != name]
        x, levels = np.vstack(others).T, observed[name].values
        if len(levels) - np.bincount(levels.astype(int)).max() < _FEWEST_ROWS:
            return False
        tree = DecisionTreeClassifier(max_depth=_CONDITIONS, random_state=0)
        return tree.fit(x, levels).score(x, levels) == 1

    return [name for name, each in observed.variables.items() if each.levels and follows_rule(name)]
