"""Studies of one number, by adjustment or in a natural experiment."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import scenarios
from benchmarks._peers.tables import large
from benchmarks.panel import SETTINGS, World
from tests.simulate import INSTRUMENTED, at_a_cutoff, instrumented


@dataclass(frozen=True)
class Study:
    title: str
    size: int
    noun: str
    make: Callable[[int], tuple[pd.DataFrame, dict[str, Any]]]
    """The table of a given size, and the settings that do not name its file."""


def adjusted(frame, **settings):
    confounders = [name for name in frame if name not in ("t", "y")]
    question = {"treatment": "t", "outcome": "y"}
    return frame, {"question": question, "confounders": confounders, **settings}


def matching(rows):
    return adjusted(large(rows, 10), estimators=["matching"])


def dose(rows):
    frame, rng = large(rows, 10), np.random.default_rng(0)
    t = 0.6 * frame["x0"] + 0.4 * frame["x1"].abs() + rng.normal(size=rows)
    question = {"treatment": "t", "outcome": "y", "control": 0, "treated": 1}
    return adjusted(frame.assign(t=t, y=frame["y"] + 2 * np.sin(t)), question=question)


def heterogeneity(rows):
    block = {"by": ["x0", "x1"], "cost": 1}
    return adjusted(large(rows, 10), estimators=["aipw"], heterogeneity=block)


def panel(world):
    frame = world.draw(0)[0]
    return frame, {"question": SETTINGS["question"], "design": SETTINGS["design"]}


def staggered(units):
    """Twelve cohorts, with two in five units never treated."""
    cohorts = dict.fromkeys(range(30, 90, 5), units // 20)
    return panel(World(104, cohorts, units * 2 // 5, growth=0.02))


def one_treated(units):
    return panel(World(104, {78: 1}, units - 1, factors=1.0, level=0.0))


def discontinuity(rows):
    design = {"kind": "discontinuity", "running": "x", "cutoff": 0}
    settings = {"question": {"treatment": "t", "outcome": "y"}, "design": design}
    return at_a_cutoff(rows, fuzzy=True), settings | {"covariates": ["z"]}


def instrument(rows):
    question = {"treatment": "t", "outcome": "y"}
    return instrumented(rows), {"question": question, "graph": INSTRUMENTED}


def scenario(rows):
    frame = scenarios.curved(np.random.default_rng(0), rows, lambda x: x)
    return frame, {"graph": scenarios.GRAPH, "scenarios": {"more": {"x": {"add": 0.5}}}}


def wide(covariates):
    return adjusted(large(2_000, covariates))


def levels(count):
    frame, rng = large(20_000, 10), np.random.default_rng(0)
    shop = rng.integers(count, size=len(frame))
    y = frame["y"] + rng.normal(size=count)[shop]
    return adjusted(frame.assign(y=y, shop=[f"shop {each}" for each in shop]))


STUDIES = {
    "matching": Study("Matching", 10_000, "rows × 10", matching),
    "dose": Study("A dose", 10_000, "rows × 10", dose),
    "heterogeneity": Study("Heterogeneity and targeting", 10_000, "rows × 10", heterogeneity),
    "staggered": Study("A staggered panel", 1_000, "units × 104 weeks", staggered),
    "synthetic": Study("One treated unit", 1_000, "units × 104 weeks", one_treated),
    "discontinuity": Study("A fuzzy discontinuity", 100_000, "rows", discontinuity),
    "instrument": Study("An instrument", 100_000, "rows", instrument),
    "scenarios": Study("A nonlinear scenario", 10_000, "rows", scenario),
    "levels": Study("A category", 30, "levels, 20,000 rows", levels),
    "wide": Study("A wide table", 50, "covariates, 2,000 rows", wide),
}
