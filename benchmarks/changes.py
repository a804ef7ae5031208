"""How well `changes` recovers known contributions, and how long it takes beside DoWhy.

python -m benchmarks.changes [coverage [REPETITIONS] | rough [REPETITIONS] | speed]
"""

import sys
import time
from collections.abc import Callable, Collection, Iterator
from functools import cache
from itertools import permutations
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit

from benchmarks._shared import gated, percent, repeat, show

World = Callable[[np.random.Generator, int, Collection[str]], dict[str, np.ndarray]]
"""Rows in which the named nodes are as in the second period."""

GRAPH = "a -> m, y; b -> m; m -> y"
NODES = ("a", "b", "m", "y")
CHANGE = {"of": "y", "by": "period", "from": "before", "to": "after"}
ROWS = 1_000


def linear(rng: np.random.Generator, n: int, new: Collection[str]) -> dict[str, np.ndarray]:
    """`b` and `y` do not change."""
    a, b = rng.normal(0.5 * ("a" in new), 1, n), rng.normal(size=n)
    m = a + 0.5 * b - 0.4 * ("m" in new) + rng.normal(size=n)
    return {"a": a, "b": b, "m": m, "y": 0.5 * a + m + rng.normal(size=n)}


def interacting(rng: np.random.Generator, n: int, new: Collection[str]) -> dict[str, np.ndarray]:
    """`m` does not change."""
    a, b = rng.normal(1 + 0.5 * ("a" in new), 1, n), rng.normal(1 - 0.3 * ("b" in new), 1, n)
    m = a + 0.5 * a * b + rng.normal(size=n)
    y = (1 - 0.3 * ("y" in new)) * m + 0.3 * a * m + rng.normal(size=n)
    return {"a": a, "b": b, "m": m, "y": y}


def yes_no(rng: np.random.Generator, n: int, new: Collection[str]) -> dict[str, np.ndarray]:
    """`b` and `y` do not change."""
    a, b = 1.0 * (rng.random(n) < 0.4 + 0.2 * ("a" in new)), rng.normal(size=n)
    m = 1.0 * (rng.random(n) < expit(a + b - 0.3 - 0.7 * ("m" in new)))
    return {"a": a, "b": b, "m": m, "y": 1.0 * (rng.random(n) < expit(1.5 * m - 0.8 * a - 0.7))}


def curved(rng: np.random.Generator, n: int, new: Collection[str]) -> dict[str, np.ndarray]:
    """Only the mean of `a` and the spread of `m` change."""
    a, b = rng.normal(0.7 * ("a" in new), 1, n), rng.normal(size=n)
    m = np.tanh(2 * a) + 0.5 * b + rng.normal(0, 0.6 + 0.3 * ("m" in new), n)
    return {"a": a, "b": b, "m": m, "y": m**2 + np.abs(a) + rng.normal(size=n)}


def mostly_zero(rng: np.random.Generator, n: int, new: Collection[str]) -> dict[str, np.ndarray]:
    """Visits, and long-tailed spending by a few."""
    a, b = rng.lognormal(0.3 * ("a" in new), 0.6, n), rng.normal(size=n)
    m = 1.0 * rng.poisson(
        np.sqrt(a) * np.exp(0.3 * b - 0.3 * ("m" in new)) * rng.gamma(3, 1 / 3, n)
    )
    buys = rng.random(n) < expit(0.6 * m - 2)
    return {"a": a, "b": b, "m": m, "y": buys * a**0.5 * rng.lognormal(3, 0.8, n)}


def new_level(rng: np.random.Generator, n: int, new: Collection[str]) -> dict[str, np.ndarray]:
    """The mix of a category shifts, and gains a level."""
    shares = [0.3, 0.3, 0.2, 0.2] if "a" in new else [0.5, 0.3, 0.2, 0.0]
    a, b = np.searchsorted(np.cumsum(shares), rng.random(n)), rng.normal(size=n)
    m = np.array([1, 0, -1, -1.5])[a] + b + rng.normal(size=n)
    y = 1.0 * (rng.random(n) < expit(0.6 * m + np.array([0.5, 0, 0, -0.5])[a]))
    return {"a": np.array(["w", "x", "y", "z"])[a], "b": b, "m": m, "y": y}


def in_time_order(rng: np.random.Generator, n: int, new: Collection[str]) -> dict[str, np.ndarray]:
    """Each noise is autocorrelated, which the settings do not say."""
    a, b, e, f = lfilter([0.8], [1, -0.6], rng.normal(size=(4, n)))
    a = a + 0.5 * ("a" in new)
    m = a + 0.5 * b - 0.4 * ("m" in new) + e
    return {"a": a, "b": b, "m": m, "y": 0.5 * a + m + f}


SOUND: dict[str, tuple[World, int]] = {
    each.__name__: (each, ROWS) for each in (linear, interacting, yes_no)
}
ROUGH: dict[str, tuple[World, int]] = {
    **{each.__name__: (each, ROWS) for each in (curved, mostly_zero, new_level, in_time_order)},
    "unequal": (interacting, 150),
}
"""With the rows of the second period."""


@cache
def truth(world: World, rows: int = 2_000_000) -> pd.Series:
    """Shapley values by their definition, with the same random numbers for each coalition."""
    mean = cache(lambda new: world(np.random.default_rng(0), rows, new)["y"].mean())
    steps = [
        {
            n: mean(frozenset(order[: k + 1])) - mean(frozenset(order[:k]))
            for k, n in enumerate(order)
        }
        for order in permutations(NODES)
    ]
    return pd.DataFrame(steps).mean()


def table(world: World, seed: int, before: int = ROWS, after: int = ROWS) -> pd.DataFrame:
    rng = np.random.default_rng([1, seed])
    sides = {"before": world(rng, before, ()), "after": world(rng, after, NODES)}
    parts = [pd.DataFrame(rows).assign(period=name) for name, rows in sides.items()]
    return pd.concat(parts, ignore_index=True)


def contributions(frame: pd.DataFrame, seed: int = 0) -> pd.DataFrame:
    (found,) = gated(frame, {"seed": seed, "graph": GRAPH, "changes": {"c": CHANGE}})
    return found.findings["changes"]


def one(name: str, seed: int) -> pd.DataFrame:
    world, after = (SOUND | ROUGH)[name]
    return contributions(table(world, seed, after=after), seed).assign(seed=seed)


def summary(name: str, found: pd.DataFrame) -> Iterator[list[Any]]:
    for node, true in truth((SOUND | ROUGH)[name][0]).items():
        own = found[found["variable"] == node]
        covered = (own["ci_low"] <= true) & (true <= own["ci_high"])
        errors = own["contribution"] - true
        blamed = percent(own["verdict"].isin(["above", "below"])) if true == 0 else "–"
        bias = f"{errors.mean():.4f} ± {errors.sem():.4f}"
        vetoed = percent(own["verdict"] == "unreliable")
        yield [name, node, f"{true:.4f}", bias, percent(covered), blamed, vetoed]


def coverage(cases: Collection[str], repetitions: int) -> None:
    rows = (
        row
        for name in cases
        for row in summary(name, pd.concat(repeat(one, ((name, k) for k in range(repetitions)))))
    )
    show(["Case", "Node", "Truth", "Bias", "Coverage, %", "Blamed, %", "Vetoed, %"], rows)


def dowhy(frame: pd.DataFrame, resamples: int, *, tested: bool) -> float:
    """Its seconds on one core. Unless `tested`, it skips its tests of which mechanisms changed."""
    from dowhy import gcm

    gcm.config.disable_progress_bars()
    gcm.config.set_default_n_jobs(1)
    start = time.perf_counter()
    sides = [frame.loc[frame["period"] == CHANGE[key], list(NODES)] for key in ("from", "to")]
    arrows = [("a", "m"), ("a", "y"), ("b", "m"), ("m", "y")]
    models = [gcm.ProbabilisticCausalModel(nx.DiGraph(arrows)) for _ in sides[tested:]]
    for model, side in zip(models, sides, strict=False):
        gcm.auto.assign_causal_mechanisms(model, side)
    means = {"difference_estimation_func": lambda before, after: after.mean() - before.mean()}

    def attribute() -> dict[str, float]:
        drawn = [side.sample(frac=1, replace=True) for side in sides]
        if tested:
            return gcm.distribution_change(*models, *drawn, "y", **means)
        for model, side in zip(models, drawn, strict=True):
            gcm.fit(model, side)
        return gcm.distribution_change_of_graphs(*models, "y", **means)

    gcm.confidence_intervals(attribute, num_bootstrap_resamples=resamples, n_jobs=1)
    return time.perf_counter() - start


def speed() -> None:
    """DoWhy is given fewer resamples, since 200 of `distribution_change` take most of an hour."""
    frame = table(linear, 0)
    contributions(table(linear, 1, 100, 100))  # Imports are not timed.
    start = time.perf_counter()
    contributions(frame)
    ours = time.perf_counter() - start
    runs = {
        "whymake, with its checks, 200 resamples": ours,
        "DoWhy's `distribution_change`, 3 resamples": dowhy(frame, 3, tested=True),
        "DoWhy without its tests of mechanisms, 100 resamples": dowhy(frame, 100, tested=False),
    }
    rows = ([name, f"{seconds:.1f}", f"{seconds / ours:.1f}"] for name, seconds in runs.items())
    show(["Run", "Seconds", "Times whymake's"], rows)


if __name__ == "__main__":
    part, *given = sys.argv[1:] or ["coverage"]
    if part == "speed":
        speed()
    else:
        coverage({"coverage": SOUND, "rough": ROUGH}[part], int(given[0]) if given else 300)
