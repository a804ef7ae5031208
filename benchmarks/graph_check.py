"""How often the graph check fires, on true graphs and on graphs that lack an arrow.

Each study has two confounders, and a variable `z` that the graph draws as an instrument.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks._shared import percent, show
from whymake.checks.confounding.graph import graph_check
from whymake.data.sample import Sample
from whymake.estimators.base import Task
from whymake.graph.read import read_graph
from whymake.spec.seeds import derive
from whymake.spec.settings.checks import Checks

DAG = read_graph("a, b -> z, y; z -> t -> y; t, y -> flag")


@dataclass(frozen=True)
class Scenario:
    rows: int = 1000
    shape: Callable[[np.ndarray, np.ndarray], np.ndarray] = lambda a, b: a + b
    direct: Callable[[np.ndarray], np.ndarray] = np.zeros_like
    uneven: bool = False
    cluster_size: int = 1


SCENARIOS = {
    "True: linear": Scenario(),
    "True: linear, 100 rows": Scenario(100),
    "True: curves, uneven heavy-tailed noise": Scenario(
        shape=lambda a, b: np.sin(2 * a) + np.exp(b), uneven=True
    ),
    "True: an interaction": Scenario(shape=lambda a, b: a * b),
    "True: an interaction, 200 rows": Scenario(200, shape=lambda a, b: a * b),
    "True: a step": Scenario(shape=lambda a, b: 3.0 * (a > b)),
    "True: a step, 10,000 rows": Scenario(10_000, shape=lambda a, b: 3.0 * (a > b)),
    "True: 50 clusters of 20": Scenario(cluster_size=20),
    "Missing `z -> y`: slope 0.1": Scenario(direct=lambda z: 0.1 * z),
    "Missing `z -> y`: slope 0.2": Scenario(direct=lambda z: 0.2 * z),
    "Missing `z -> y`: U-shaped": Scenario(direct=lambda z: 0.1 * z**2),
}


def status(scenario: Scenario, seed: int) -> str:
    rng, size = np.random.default_rng(seed), scenario.cluster_size
    cluster = np.arange(scenario.rows) // size

    def draw(heavy: bool = False) -> np.ndarray:
        own, shared = rng.standard_t(3 if heavy else 1e6, (2, scenario.rows))
        return (own + shared[cluster]) / np.sqrt(2)

    a, b = draw(), draw()
    spread = 0.5 + np.abs(a) if scenario.uneven else 1.0
    z = scenario.shape(a, b) + spread * draw(scenario.uneven)
    t = rng.binomial(1, expit(z - np.median(z))).astype(float)
    y = t + scenario.shape(a, b) + scenario.direct(z) + spread * draw(scenario.uneven)
    flag = np.maximum(t, y > np.quantile(y, 0.6))
    frame = pd.DataFrame({"a": a, "b": b, "z": z, "t": t, "y": y, "flag": flag})
    sample = Sample(frame, "t", "y", ("a", "b"), cluster=cluster if size > 1 else None)
    return graph_check(Task(sample, seed=seed, dag=DAG), Checks())["checks"]["status"][0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=200)
    studies = parser.parse_args().studies

    def line(name: str) -> tuple[str, str, str]:
        found = np.array([status(SCENARIOS[name], derive(0, name, i)) for i in range(studies)])
        return name, percent(found == "fail"), percent(found == "warn")

    show(["Graph and data", "Fails, %", "Warns, %"], map(line, SCENARIOS))


if __name__ == "__main__":
    main()
