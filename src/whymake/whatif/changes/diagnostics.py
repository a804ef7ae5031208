"""Checks on a change: the periods' overlap, the mechanisms' fit, and the graph."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from whymake.checks.confounding.dependence import Conditions
from whymake.spec.check import CheckResult
from whymake.spec.checks import CHANGE_FIT, CHANGE_GRAPH, CHANGE_OVERLAP
from whymake.spec.errors import listing
from whymake.spec.words import number
from whymake.stats.intervals import critical
from whymake.whatif.changes.linear import Linearised
from whymake.whatif.changes.shapley import Contributions
from whymake.whatif.changes.worlds import Models
from whymake.whatif.diagnostics import MOST, as_series
from whymake.whatif.misfit import ALPHA, SLIGHT

SOME = 0.1
"""The share of a period's rows that may lack a counterpart without a warning."""
DOUBT = 0.01
"""At this level, an error widens the intervals that it bears on."""
RELATED, ALIKE = 0.1, 0.995
"""Correlations: one that is worth a warning, and one at which two nodes are as one."""


@dataclass(frozen=True)
class Error:
    """An estimate of what the contributions have wrong."""

    node: str | None
    """Whose mechanism is at fault, if that is known."""
    size: float
    se: float


@dataclass(frozen=True, eq=False)
class Diagnostics:
    models: Models
    linear: Linearised
    found: Contributions

    def checks(self) -> list[CheckResult]:
        return [self._overlap(), self._fit(), self._graph()]

    def reach(self) -> np.ndarray:
        """How much further each interval must go, down and up, for what the bootstrap misses."""
        periods, shifts = self.models.periods, [self.found.extrapolated]
        for error in self._errors:
            if abs(error.size) > self._chance(DOUBT) * error.se:
                above = self.models.upstream[error.node or periods.target]
                signs = [(n in above) * (-1 if n == error.node else 1) for n in periods.nodes]
                if error.node is None:
                    signs[-1] = -1
                shifts.append(error.size * np.array(signs))
        return np.array([np.minimum(shifts, 0).sum(axis=0), np.maximum(shifts, 0).sum(axis=0)]).T

    def _overlap(self) -> CheckResult:
        periods, shares = self.models.periods, []
        for node, overlap in self.models.overlaps.items():
            for side in (0, 1):
                rows, inputs = periods.problems[1 - side].observed, overlap.sides[1 - side].inputs
                new = rows.mean(overlap.new_levels(side, inputs))
                shares.append((rows.mean(overlap.unseen(side, inputs)), new, node, side))
        share, new, node, side = max(shares, key=lambda each: each[0])
        if share <= SOME:
            message = f"The two sides overlap: at most {share:.0%} of rows lack a counterpart."
            return CHANGE_OVERLAP.result("pass", message, share, MOST)
        overlap, lacks = self.models.overlaps[node], periods.labels[side]
        parents = overlap.sides[0].causes.parents
        levels = listing(
            f"{parents[place].name} = {parents[place].levels[level]}"
            for place, lacked in overlap.lacking[side].items()
            for level in lacked
        )
        by_level = new > share / 2
        what = levels if by_level and levels else f"values of {listing(periods.parents(node))}"
        said = (
            f"{share:.0%} of the rows of `{periods.labels[1 - side]}` have {what}, which "
            f"`{lacks}` hardly has"
        )
        if share > MOST:
            message = (
                f"{said}, so the data cannot say whether the causes of `{node}` or its mechanism "
                "moved it. Compare closer periods, or keep the rows they share with `data.where`."
            )
            return CHANGE_OVERLAP.result("fail", message, share, MOST)
        done = (
            f"`{node}` is taken to work the same way for them on both sides, so they count as a "
            "shift in the mix."
            if by_level
            else f"The intervals allow for the mechanism of `{node}` having changed there, or not."
        )
        return CHANGE_OVERLAP.result("warn", f"{said}. {done}", share, SOME)

    def _fit(self) -> CheckResult:
        shares = [abs(each.size) / self._limit(each) for each in self._errors]
        worst, share = self._errors[int(np.argmax(shares))], max(shares)
        if share <= 1:
            message = "Each side's mechanisms fit the rows that are like the other side's."
            return CHANGE_FIT.result("pass", message, share, 1)
        if worst.node is None:
            message = (
                f"The fitted model misses {number(abs(worst.size), 2)} of the observed change, as "
                "when causes go together differently on the two sides. Draw the arrows between "
                "them, or join them in one column."
            )
        else:
            message = (
                f"The mechanism of `{worst.node}` does not fit the rows that are like the other "
                f"side's, which misplaces about {number(abs(worst.size), 2)} of the change. Leave "
                "its shape to `auto` in `model.mechanisms`, or add what it really depends on, such "
                "as a ratio of two causes, to the table and the graph."
            )
        return CHANGE_FIT.result("fail", message, share, 1)

    def _graph(self) -> CheckResult:
        periods, warnings = self.models.periods, []
        for cause, node, correlation in self._related():
            pair = f"`{cause}` and `{node}` go together (correlation {number(correlation, 2)})"
            if cause in self.models.upstream[node]:
                error = Error(node, self.linear.misplaced(cause, node), 0.0)
                if (share := abs(error.size) / self._limit(error)) > 1:
                    message = (
                        f"{pair} in a way that the graph does not allow, which misplaces about "
                        f"{number(abs(error.size), 2)} of the change. Draw `{cause} -> {node}`, or "
                        "add their common cause."
                    )
                    return CHANGE_GRAPH.result("fail", message, share, 1)
            elif abs(correlation) > ALIKE and self._moved(cause, node):
                message = f"{pair}, so their parts cannot be told apart. Keep one in the graph."
                return CHANGE_GRAPH.result("fail", message, abs(correlation), ALIKE)
            elif abs(correlation) > RELATED and self._moved(cause, node):
                remedy = (
                    "Their unmeasured cause may have moved both."
                    if periods.structure.shared.has_edge(cause, node)
                    else "If one moves the other, draw that arrow, and it will get the credit."
                )
                warnings.append(f"{pair}, and each is credited with its own shift. {remedy}")
        if warnings:
            return CHANGE_GRAPH.result("warn", " ".join(warnings[:3]))
        return CHANGE_GRAPH.result("pass", "No missing arrow was found that would alter the split.")

    def _moved(self, *nodes: str) -> bool:
        values = (self.found.values[self.models.periods.nodes.index(node)] for node in nodes)
        return any(abs(each.value) > each.margin for each in values)

    def _chance(self, alpha: float) -> float:
        return critical(min(self.models.periods.units) - 1, 1 - alpha)

    def _limit(self, error: Error) -> float:
        """It is beyond chance, beyond the interval, and more than slight."""
        periods, values = self.models.periods, self.found.values
        own = values[periods.nodes.index(error.node or periods.target)]
        slight = SLIGHT * sum(abs(each.value) for each in values) * (1 if error.node else 4)
        return max(self._chance(ALPHA / len(self._errors)) * error.se, own.margin, slight, 1e-300)

    @cached_property
    def _errors(self) -> list[Error]:
        unmodelled = self.found.unmodelled
        errors = [Error(None, unmodelled.value, max(unmodelled.below, unmodelled.above))]
        return errors + [self._misfit(node) for node in self.models.choices]

    def _misfit(self, node: str) -> Error:
        """The correction that a doubly robust estimate would make to its causes' contributions.

        Each period's residuals are reweighted to the other's causes, where the two overlap.
        """
        overlap, size, variance = self.models.overlaps[node], 0.0, 0.0
        for side, problem in enumerate(self.models.periods.problems):
            if (choice := overlap.sides[side]).deterministic:
                continue
            own = problem.observed.weights / problem.observed.weights.sum()
            odds = overlap.log_odds(side, choice.inputs)
            other = own * np.exp(odds - odds.max())
            gaps = (other / other.sum() - own) * (0.5 - side)
            errors = gaps * self.linear.residuals[node][side]
            size += errors.sum()
            # A few heavy rows can agree by chance, so the variance is at least that of plain ones.
            plain = (gaps @ gaps) * (own @ self.linear.residuals[node][side] ** 2)
            variance += max(np.sum(np.bincount(problem.resampling.groups, errors) ** 2), plain)
        return Error(node, size, np.sqrt(variance))

    def _related(self) -> Iterator[tuple[str, str, float]]:
        """Pairs that the graph says are independent, given the later one's causes, and are not."""
        periods, rows = self.models.periods, self.linear.pooled
        pairs = [(a, b) for a, b in combinations(periods.nodes, 2) if a not in periods.parents(b)]
        groups = pd.factorize(periods.resampling.groups[self.linear.rows])[0]
        for node in dict.fromkeys(node for _, node in pairs):
            if node in self.models.choices:
                if all(each.deterministic for each in self.models.choices[node]):
                    continue
                left = np.zeros(len(periods.later))
                for side, residuals in zip(periods.rows, self.linear.residuals[node], strict=True):
                    left[side] = residuals
                noise = pd.Series(left[self.linear.rows])
            else:
                noise = as_series(rows[node])
            held = {f"cause {name}": as_series(rows[name]) for name in periods.parents(node)}
            frame = pd.DataFrame(held | {"side": self.linear.later})
            given = Conditions(frame, rows.weights / rows.weights.mean(), groups)
            for cause in (a for a, b in pairs if b == node):
                tested = given.test(as_series(rows[cause]), noise)
                if tested and tested.dependence.p < ALPHA / len(pairs):
                    yield cause, node, tested.dependence.correlation
