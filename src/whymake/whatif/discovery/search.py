"""causal-learn's PC algorithm, run on the table and on resamples of it."""

from collections import Counter
from dataclasses import dataclass
from itertools import combinations, permutations

import networkx as nx
import numpy as np
from causallearn.graph.GraphNode import GraphNode
from causallearn.search.ConstraintBased.PC import pc
from causallearn.utils.PCUtils.BackgroundKnowledge import BackgroundKnowledge

from whymake.spec.seeds import derive
from whymake.whatif.discovery.independence import DEEPEST, standardised
from whymake.whatif.discovery.knowledge import Arrow, Knowledge
from whymake.whatif.resampling import Resampling
from whymake.whatif.variables import Observed

SURE = 0.8
"""A direction is left undecided unless this share of the resamples with the edge agree."""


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
    search, resampling = _Search(observed, knowledge, alpha), Resampling.of(observed)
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


class _Search:
    def __init__(self, observed: Observed, knowledge: Knowledge, alpha: float) -> None:
        self.names, self.alpha = list(observed.variables), alpha
        self.ruled_out = knowledge.ruled_out
        self.joined = {frozenset(map(self.names.index, arrow)) for arrow in knowledge.required}
        self.knowledge = BackgroundKnowledge()
        for arrow in self.ruled_out:
            ends = (GraphNode(f"X{self.names.index(name) + 1}") for name in arrow)
            self.knowledge.add_forbidden_by_node(*ends)
        columns, self.blocks, start = [], [], 0
        for plain, curved in standardised(observed):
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
