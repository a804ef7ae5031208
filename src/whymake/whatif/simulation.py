"""Counterfactuals: find each row's noise, make the change, and let it run down the graph."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import networkx as nx
import numpy as np
from dowhy import gcm

from whymake.spec.errors import StudyError
from whymake.whatif.mechanisms import Mechanism
from whymake.whatif.problem import Problem
from whymake.whatif.questions import Intervention, Path, WhatIf
from whymake.whatif.selection import NodeModel
from whymake.whatif.structure import Equation

MOST_ROUNDS, SETTLED = 2_000, 1e-5

Values = Mapping[str, np.ndarray]
"""For each variable that moved, an array of draws by rows. One draw stands for all."""


@dataclass(eq=False)
class FittedScm:
    """The mechanisms under one resample, fitted once for all scenarios."""

    problem: Problem
    choices: Mapping[Equation, NodeModel]
    label: object
    weights: np.ndarray | None = None
    """None for the rows as they are."""
    _made: dict[Equation, tuple[Mechanism, np.ndarray]] = field(default_factory=dict)

    def __getitem__(self, equation: Equation) -> tuple[Mechanism, np.ndarray]:
        """A mechanism, and the noise that it finds in the observed rows."""
        if equation not in self._made:
            choice = self.choices[equation]
            place = self.problem.structure.dag.measured.index(equation.node)
            mechanism = choice.fitted(self.weights, self.problem.rng("noise", self.label, place))
            noise = mechanism.estimate_noise(choice.node.values[:, None], choice.inputs)
            self._made[equation] = mechanism, noise
        return self._made[equation]


class Submodel:
    """The part of the structural causal model that one scenario runs through."""

    def __init__(self, whatif: WhatIf, fits: FittedScm) -> None:
        self.whatif, self.fits, self.observed = whatif, fits, fits.problem.observed
        equations = whatif.equations
        graph = nx.DiGraph([(p, node) for node in equations for p in equations[node].inputs])
        self.model = gcm.InvertibleStructuralCausalModel(graph)
        self.noise: dict[str, np.ndarray] = {}
        for node, equation in equations.items():
            mechanism, self.noise[node] = fits[equation]
            self.model.set_causal_mechanism(node, mechanism)
        self._along: dict[frozenset[Path], np.ndarray] = {}

    def under(self, do: Mapping[str, Intervention]) -> Values:
        """Every round carries the change one more lag forward, in all periods at once."""
        propagation, lags = self.whatif.propagation, self.observed.lags
        values = {node: self._factual(node) for node in propagation.reached}
        lagged = [node for node in propagation.reached if node in lags]
        for _ in range(MOST_ROUNDS):
            for node in propagation.reached:
                if node not in lags:
                    values[node] = self._value(node, values, do.get(node))
            earlier = {node: self._earlier(node, values) for node in lagged}
            if all(self._settled(node, values[node], earlier[node]) for node in lagged):
                return values
            if not all(np.abs(each).max() < 1e30 for each in earlier.values()):
                break
            values |= earlier
        raise StudyError(
            f"In `scenarios.{self.whatif.name}`: the change never dies away through the lags. "
            "Model a trending variable by its differences, or make its mechanism `linear`."
        )

    def along(self, paths: Collection[Path]) -> np.ndarray:
        """Where these paths end, had the change travelled along them alone."""
        key, node = frozenset(paths), next(iter(paths))[-1]
        if key not in self._along:
            branches: dict[str, list[Path]] = {}
            for path in paths:
                if path[1:]:
                    branches.setdefault(path[-2], []).append(path[:-1])
            values = {parent: self.along(branch) for parent, branch in branches.items()}
            intervention = self.whatif.do.get(node)
            # A row whose value is set passes on nothing from its causes.
            if intervention and (node,) not in key:
                reached = self._value(node, values, None)
                blocked = self.whatif.rows & (intervention.operation == "set")
                self._along[key] = np.where(blocked, self._factual(node), reached)
            else:
                self._along[key] = self._value(node, values, intervention)
        return self._along[key]

    def inputs(self, node: str, values: Values) -> np.ndarray:
        """For each of a node's causes, an array of draws by rows."""
        propagation = self.whatif.propagation
        moved, names = values.keys() - propagation.held[node], propagation.equations[node].inputs
        inputs = (values[name] if name in moved else self._factual(name) for name in names)
        return np.array(np.broadcast_arrays(*inputs))

    def _value(self, node: str, values: Values, intervention: Intervention | None) -> np.ndarray:
        propagation, natural = self.whatif.propagation, self._factual(node)
        if node in propagation.equations and values:
            natural = self._respond(node, self.inputs(node, values))
        if intervention is None:
            return natural
        return np.where(self.whatif.rows, intervention.apply(natural), natural)

    def _respond(self, node: str, inputs: np.ndarray) -> np.ndarray:
        """By draw, then by row."""
        mechanism, noise = self.model.causal_mechanism(node), self.noise[node]
        evaluate = mechanism.evaluate
        if mechanism.drawn or inputs.shape[1] == 1:
            return evaluate(inputs.reshape(len(inputs), -1).T, noise).reshape(-1, inputs.shape[2])
        # An amount has one noise for all draws, so most of a row's draws repeat its first.
        own = (inputs != inputs[:, :1]).any(axis=0)
        own[0] = True
        found = np.empty(own.shape)
        found[own] = evaluate(inputs[:, own].T, noise[:, np.nonzero(own)[1]])[:, 0]
        return np.where(own, found, found[0])

    def _factual(self, node: str) -> np.ndarray:
        return self.observed[node].values[None]

    def _earlier(self, node: str, values: Values) -> np.ndarray:
        link = self.observed.lags[node]
        column = values.get(link.column, self._factual(link.column))
        return np.where(link.rows >= 0, column[:, link.rows], self._factual(node))

    def _settled(self, node: str, before: np.ndarray, after: np.ndarray) -> bool:
        factual = self._factual(node)
        size = np.abs(after - factual).max() + 1e-4 * factual.std()
        return bool(np.abs(after - before).max() <= SETTLED * size)
