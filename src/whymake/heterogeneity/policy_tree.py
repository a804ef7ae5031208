"""A policy tree: a rule short enough to read, that treats much the same rows as the full model."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from whymake.data.features import Columns
from whymake.spec.words import value_of
from whymake.stats.subsampling import systematic

NONE = -1
"""In place of an arm, for a row that is not to be treated."""
_SMALLEST_SHARE, _FEWEST_ROWS = 0.02, 20
_FITTING_ROWS = 100_000
_SLACK = 0.05
"""The share of a budget that is too small to be worth another line."""
_LEAST_USE = 0.01
"""A split must take this much off the Gini impurity to be worth a reader's time."""


@dataclass(frozen=True)
class Split:
    column: int
    cut: float
    above: bool
    blank: bool
    """Whether a blank meets it."""

    def holds(self, x: np.ndarray) -> np.ndarray:
        values = x[:, self.column]
        return np.where(np.isnan(values), self.blank, (values > self.cut) == self.above)

    def words(self, x: Columns) -> str:
        name, owner, values = x.names[self.column], x.owners[self.column], x.values[:, self.column]
        if name != owner:
            return f"`{owner}` is {'' if self.above else 'not '}`{name[len(owner) + 3 :]}`"
        if np.isinf(self.cut):
            return f"`{name}` is {'' if self.blank else 'not '}blank"
        met = values[(values > self.cut) if self.above else (values <= self.cut)]
        if len(met) and np.ptp(met) == 0 and met[0] == round(met[0]):
            test = f"is {value_of(met[0])}"
        else:
            cut = f"{self.cut:{',' * (abs(self.cut) >= 10_000)}.15g}"  # Four digits may be a year.
            test = f"{'>' if self.above else '≤'} {cut}".replace("-", "−")
        return f"`{name}` {test}" + " or blank" * (self.blank and bool(np.isnan(values).any()))


Leaf = tuple[Split, ...]


@dataclass(frozen=True)
class PolicyTree:
    lines: tuple[tuple[Leaf, int], ...]
    """Conditions that part the rows, each with the arm that its rows get."""

    @classmethod
    def learn(
        cls, x: np.ndarray, gains: np.ndarray, weights: np.ndarray, budget: float, depth: int
    ) -> Self:
        """Grow a tree on each row's best arm, then take its best leaves until the budget is met.

        `gains` has a column for each arm, net of its cost.
        """
        from sklearn.tree import DecisionTreeClassifier

        thin = systematic(len(x), _FITTING_ROWS)
        x, gains, weights = x[thin], gains[thin], weights[thin]
        options = np.column_stack(
            [gains, np.full(len(x), _bar(gains.max(axis=1), weights, budget))]
        )
        regret = options.max(axis=1) - options.mean(axis=1)
        smallest = max(_FEWEST_ROWS, round(_SMALLEST_SHARE * len(x)))
        model = DecisionTreeClassifier(
            max_depth=depth,
            min_samples_leaf=smallest,
            min_impurity_decrease=_LEAST_USE,
            random_state=0,
        )
        tree = model.fit(x, options.argmax(axis=1), weights * (regret + 1e-300)).tree_

        def leaves(node: int, line: Leaf) -> Iterator[Leaf]:
            column, blank_left = tree.feature[node], bool(tree.missing_go_to_left[node])
            if column < 0:
                yield line
                return
            cut = _rounded(tree.threshold[node], x[:, column])
            for child, above in ((tree.children_left, False), (tree.children_right, True)):
                condition = Split(int(column), cut, above, blank_left != above)
                yield from leaves(child[node], (*line, condition))

        lines = list(leaves(0, ()))
        sizes = np.array([weights @ _meets(line, x) for line in lines]) / weights.sum()
        totals = np.array([(weights * _meets(line, x)) @ gains for line in lines])
        arms, left = np.full(len(lines), NONE), budget
        for best in np.argsort(-totals.max(axis=1) / sizes.clip(min=1e-300), kind="stable"):
            if totals[best].max() > 0 and (budget >= 1 or left > _SLACK * budget):
                arms[best] = totals[best].argmax()
                left -= sizes[best]
        return cls(_merged(list(zip(lines, arms.tolist(), strict=True))))

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """Each row's arm."""
        return np.select([_meets(line, x) for line, _ in self.lines], [a for _, a in self.lines])

    def described(self, x: Columns) -> Iterator[tuple[str, int, np.ndarray]]:
        """Each line in words, its arm, and the rows that meet it."""
        for line, arm in sorted(self.lines, key=lambda pair: (pair[1] == NONE, pair[1])):
            # Of two conditions on one side of one column, the later is the tighter.
            tightest = {(each.column, each.above): each for each in line}.values()
            words = " and ".join(condition.words(x) for condition in tightest)
            yield words or "every row", arm, _meets(line, x.values)


def _bar(gain: np.ndarray, weights: np.ndarray, budget: float) -> float:
    """The gain that a row must beat to be treated."""
    if budget >= 1:
        return 0.0
    return max(float(np.quantile(gain, 1 - budget, weights=weights, method="inverted_cdf")), 0.0)


def _meets(line: Leaf, x: np.ndarray) -> np.ndarray:
    return np.all([np.ones(len(x), bool), *(condition.holds(x) for condition in line)], axis=0)


def _rounded(cut: float, values: np.ndarray) -> float:
    """A number of few digits that parts the rows in nearly the same place."""
    below = values <= cut
    if np.isinf(cut) or not below.any():
        return cut
    for digits in range(2, 17):
        for candidate in (values[below].max(), cut):
            short = float(f"{candidate:.{digits}g}")
            if np.mean((values <= short) != below) < _SMALLEST_SHARE / 10:
                return short
    return cut


def _merged(lines: list[tuple[Leaf, int]]) -> tuple[tuple[Leaf, int], ...]:
    """Undo each split whose two sides are treated alike."""
    done: list[tuple[Leaf, int]] = []
    for line, arm in lines:
        while done and line and len(done[-1][0]) == len(line) and done[-1][1] == arm:
            if done[-1][0][:-1] != line[:-1]:
                break
            line = done.pop()[0][:-1]
        done.append((line, arm))
    return tuple(done)
