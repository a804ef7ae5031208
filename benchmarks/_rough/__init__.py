"""Studies shaped like real data. Each module lists its own in `CASES`, by name."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Case:
    draw: Callable[[np.random.Generator], tuple[pd.DataFrame, dict, float]]
    """Gives a table, the settings of params.yaml less `data.source`, and the true effect."""
    kind: str = ""
    """The case that this one is another shape of."""
    draws: int = 200
    """50 will do where a draw takes seconds."""
    veto_is_right: bool = False
    """The data cannot always bear an answer."""
    scenario: str = "counterfactual"
    """The kind of a scenario's row that the truth is of: these rows, or else the population."""


def adjusting_for(*confounders, **more):
    question = {"treatment": "t", "outcome": "y"}
    return {"question": question, "confounders": list(confounders), **more}


def panel_of(unit, time, **more):
    design = {"kind": "panel", "unit": unit, "time": time}
    return {"question": {"treatment": "t", "outcome": "y"}, "design": design, **more}


def cutoff_on(running, at, **more):
    design = {"kind": "discontinuity", "running": running, "cutoff": at, **more}
    return {"question": {"outcome": "y"}, "design": design}


def long_table(unit, time, periods, on, y):
    """Arrays of units by periods, as a table."""
    row, column = np.indices(y.shape).reshape(2, -1)
    table = pd.DataFrame({unit: [f"{unit}{k}" for k in row], time: np.asarray(periods)[column]})
    return table.assign(t=on.ravel() * 1, y=y.ravel())


def shuffled(rng, table):
    return table.iloc[rng.permutation(len(table))].reset_index(drop=True)


def stationary(rng, memory, *shape):
    """A stationary series of unit variance along the last axis."""
    series = rng.normal(size=shape)
    series[..., 1:] *= np.sqrt(1 - memory**2)
    for k in range(1, shape[-1]):
        series[..., k] += memory * series[..., k - 1]
    return series
