"""Proposing a graph: causal-learn's PC algorithm, run on a table and on resamples of it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, compress, permutations, product

import networkx as nx
import numpy as np
from causallearn.graph.GraphNode import GraphNode
from causallearn.search.ConstraintBased.PC import pc
from causallearn.utils.cit import CIT_Base, register_ci_test
from causallearn.utils.PCUtils.BackgroundKnowledge import BackgroundKnowledge
from scipy.special import chdtrc
from sklearn.tree import DecisionTreeClassifier

from whymake.spec.errors import StudyError, did_you_mean
from whymake.spec.seeds import derive
from whymake.stats.normal_equations import inverse, null_space
from whymake.whatif.basis import ROWS_PER_TERM, FunctionalForm, Predictors
from whymake.whatif.resampling import BayesianBootstrap
from whymake.whatif.variables import Observed

SURE = 0.8
"""A direction is left undecided unless this share of the resamples with the edge agree."""
DEEPEST = 4
"""The most variables that a test holds fixed."""
DETERMINED = 1e-6
"""The share of its variance that a column keeps, below which the others determine it."""
_SPLINE_DF, _RULE_DEPTH = 4, 3
_FEWEST_ROWS = 20
"""With fewer outside the commonest level, a rule could pick them out by chance."""

Arrow = tuple[str, str]


@dataclass(frozen=True)
class Knowledge:
    required: Sequence[Arrow] = ()
    forbidden: Sequence[Arrow] = ()
    order: Sequence[Sequence[str]] = ()
    """Groups of variables, from the earliest to the latest."""

    @property
    def ruled_out(self) -> set[Arrow]:
        pairs = combinations(self.order, 2)
        backwards = {arrow for early, late in pairs for arrow in product(late, early)}
        known = nx.transitive_closure(nx.DiGraph(list(self.required)))
        return {*self.forbidden, *backwards, *known.reverse().edges}

    @property
    def names(self) -> list[str]:
        groups = (*self.required, *self.forbidden, *self.order)
        return list(dict.fromkeys(name for group in groups for name in group))

    def check(self, columns: Sequence[str]) -> None:
        for name in self.names:
            if name not in columns:
                raise StudyError(f"`{name}` is not among the columns.{did_you_mean(name, columns)}")
        placed = Counter(name for group in self.order for name in group)
        if twice := [name for name, times in placed.items() if times > 1]:
            raise StudyError(f"`{twice[0]}` has two places in the order of time. Keep one.")
        if clashes := [arrow for arrow in self.required if arrow in self.ruled_out]:
            raise StudyError(
                f"The known arrow `{' -> '.join(clashes[0])}` is forbidden, runs back in time, or "
                "closes a loop. Remove it, or what it contradicts."
            )


@dataclass(frozen=True)
class Edge:
    source: str
    target: str
    directed: bool
    found: bool
    """In the table itself, and not only in some resamples."""
    known: bool
    stability: float
    """The share of resamples that join the two."""
    forward: float
    backward: float
    """The shares in which the arrow points from `source`, and to it."""


def discover(
    observed: Observed, knowledge: Knowledge, *, alpha: float, resamples: int, seed: int
) -> list[Edge]:
    """Every edge that the table or a resample gives."""
    search, resampling = _PcSearch(observed, knowledge, alpha), BayesianBootstrap.of(observed)
    rng = np.random.default_rng(derive(seed, "discover"))
    whole = search.arrows(observed.weights)
    rounds = [search.arrows(observed.weights * resampling.draw(rng)) for _ in range(resamples)]
    edges = []
    for pair in combinations(observed.variables, 2):
        a, b = pair if pair in whole or pair[::-1] not in whole else pair[::-1]
        votes = Counter(((a, b) in each, (b, a) in each) for each in rounds)
        forward, backward = votes[True, False], votes[False, True]
        joined, found = resamples - votes[False, False], (a, b) in whole
        settled = (b, a) in search.ruled_out
        directed = found and (b, a) not in whole and (settled or forward > SURE * joined)
        if found or joined:
            shares = (times / resamples for times in (joined, forward, backward))
            edges.append(Edge(a, b, directed, found, (a, b) in knowledge.required, *shares))
    return edges


class _PcSearch:
    def __init__(self, observed: Observed, knowledge: Knowledge, alpha: float) -> None:
        self.names, self.alpha = list(observed.variables), alpha
        self.ruled_out = knowledge.ruled_out
        self.joined = {frozenset(map(self.names.index, arrow)) for arrow in knowledge.required}
        self.knowledge = BackgroundKnowledge()
        for arrow in self.ruled_out:
            ends = (GraphNode(f"X{self.names.index(name) + 1}") for name in arrow)
            self.knowledge.add_forbidden_by_node(*ends)
        columns, self.blocks, start = [], [], 0
        splines = len(observed) >= ROWS_PER_TERM * DEEPEST * _SPLINE_DF
        for name, variable in observed.variables.items():
            plain = variable.standardised()
            curved = plain[:0]
            if splines and not variable.levels:
                causes = Predictors([variable], observed.matrix([name]))
                curved = causes.basis(FunctionalForm(_SPLINE_DF, 0)).design.T
            places = start + np.arange(len(plain) + len(curved))
            split = len(plain)
            self.blocks.append((places[:split], places[split:] if len(curved) else places))
            columns += [plain, curved]
            start += len(places)
        self.columns = np.vstack(columns)

    def arrows(self, weights: np.ndarray) -> set[Arrow]:
        """An undecided edge is an arrow each way.

        Tests count the rows that the weights are worth, so that a resample is no quicker than the
        table to see an edge that is not there.
        """
        marks = pc(
            np.zeros((len(self.names), len(self.names))),
            self.alpha,
            "wilks",
            background_knowledge=self.knowledge,
            show_progress=False,
            max_k=DEEPEST,
            covariance=np.cov(self.columns, aweights=weights),
            blocks=self.blocks,
            rows=weights.sum() ** 2 / (weights @ weights),
            joined=self.joined,
        ).G.graph
        arrows = set()
        for (i, a), (j, b) in permutations(enumerate(self.names), 2):
            against = marks[i, j] == 1 and marks[j, i] == -1 and (b, a) not in self.ruled_out
            if marks[i, j] and not against and (a, b) not in self.ruled_out:
                arrows.add((a, b))
        return arrows | _in_loops(arrows) - self.ruled_out


def _in_loops(arrows: set[Arrow]) -> set[Arrow]:
    """The reverse of each arrow in a loop, since conflicting tests decide no direction."""
    graph = nx.DiGraph([arrow for arrow in arrows if arrow[::-1] not in arrows])
    loops = nx.strongly_connected_components(graph)
    return {arrow[::-1] for loop in loops for arrow in graph.subgraph(loop).edges}


class Wilks(CIT_Base):
    """Whether two variables are correlated, given splines of others. Categories are indicators.

    `blocks` gives each variable's places in `covariance`: when it is tested, and when held fixed.
    `data` is not read.
    """

    def __init__(
        self,
        data: np.ndarray,
        covariance: np.ndarray,
        blocks: Sequence[tuple[np.ndarray, np.ndarray]],
        rows: float,
        joined: set[frozenset[int]],
    ) -> None:
        self.method = "wilks"
        self.covariance, self.blocks, self.rows, self.joined = covariance, blocks, rows, joined

    def __call__(self, x: int, y: int, condition_set: Sequence[int] = ()) -> float:
        """The p-value. It is 0 for a known arrow, and where the others leave nothing to test."""
        if frozenset((x, y)) in self.joined:
            return 0.0
        first, second = self.blocks[x][0], self.blocks[y][0]
        both = np.concatenate([first, second])
        given = np.array([place for z in condition_set for place in self.blocks[z][1]], int)
        left = self.covariance[np.ix_(both, both)]
        if len(given):
            cross = self.covariance[np.ix_(given, both)]
            left -= cross.T @ inverse(self.covariance[np.ix_(given, given)], rescale=False) @ cross
        if np.linalg.eigvalsh(left)[0] < DETERMINED:
            return 0.0
        at = len(first)
        apart, together = (
            _log_determinant(left[:at, :at]) + _log_determinant(left[at:, at:]),
            _log_determinant(left),
        )
        freedom = max(self.rows - len(given) - (len(both) + 3) / 2, 0)
        return float(chdtrc(at * len(second), freedom * max(apart - together, 0)))


register_ci_test("wilks", Wilks)


def _log_determinant(covariance: np.ndarray) -> float:
    return float(np.linalg.slogdet(covariance)[1])


def collinear_variables(observed: Observed) -> list[str]:
    """Variables that are exact linear functions of one another."""
    blocks = [variable.standardised() for variable in observed.variables.values()]
    involved = (np.abs(null_space(np.cov(np.vstack(blocks)), DETERMINED)) > 0.01).any(axis=0)
    owners = [name for name, block in zip(observed.variables, blocks, strict=True) for _ in block]
    return list(dict.fromkeys(compress(owners, involved)))


def rule_based_variables(observed: Observed) -> list[str]:
    """Variables with levels that a short rule on the others gives in every row."""

    def follows_rule(name: str) -> bool:
        others = [v.columns(v.values) for v in observed.variables.values() if v.name != name]
        x, levels = np.vstack(others).T, observed[name].values
        if len(levels) - np.bincount(levels.astype(int)).max() < _FEWEST_ROWS:
            return False
        tree = DecisionTreeClassifier(max_depth=_RULE_DEPTH, random_state=0)
        return tree.fit(x, levels).score(x, levels) == 1

    return [name for name, each in observed.variables.items() if each.levels and follows_rule(name)]
