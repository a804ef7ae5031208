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
