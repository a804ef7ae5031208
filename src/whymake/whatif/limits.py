"""Whether there are rows enough for a scenario's mechanisms, and for the levels that it sets."""

from collections.abc import Iterator

import numpy as np

from whymake.spec.errors import StudyError, listing
from whymake.spec.words import count
from whymake.whatif.questions import WhatIf
from whymake.whatif.resampling import FEWEST_UNITS, Resampling
from whymake.whatif.structure import Equation
from whymake.whatif.variables import Observed

MOST_CLASSES, MOST_COEFFICIENTS = 30, 1_000
ROWS_PER_INPUT = 4


def obstacle(equation: Equation, observed: Observed) -> str | None:
    """Why this mechanism cannot be fitted, if it cannot."""
    node, terms = equation.node, observed.terms(equation.inputs)
    levels = len(observed[node].levels)
    if len(observed) < ROWS_PER_INPUT * terms:
        return (
            f"`{node}` has {terms:,} inputs, counting each level, which {len(observed):,} rows "
            "cannot tell apart. Use more rows, fewer causes or fewer categories."
        )
    if levels > MOST_CLASSES or (levels - 1) * terms > MOST_COEFFICIENTS:
        return (
            f"`{node}` has {levels:,} categories and {count(terms, 'input')}, counting each level. "
            f"A classifier takes at most {MOST_CLASSES} categories, and {MOST_COEFFICIENTS:,} "
            "pairs of the two. Group the rare ones."
        )
    return None


def sides(whatif: WhatIf, observed: Observed, resampling: Resampling) -> Iterator[tuple[int, str]]:
    """How many independent units have each level that is set, and the levels that it replaces."""
    for node, move in whatif.moves.items():
        variable = observed[node]
        if not variable.levels:
            continue
        for side in ([move.amount], np.setdiff1d(variable.values[whatif.rows], move.amount)):
            if units := len(np.unique(resampling.groups[np.isin(variable.values, side)])):
                yield units, f"`{node}` is {listing(variable.levels[int(each)] for each in side)}"


def check_limits(whatif: WhatIf, observed: Observed, resampling: Resampling) -> None:
    for equation in whatif.flow.equations.values():
        if reason := obstacle(equation, observed):
            raise StudyError(reason)
    for units, condition in sides(whatif, observed, resampling):
        if units < FEWEST_UNITS:
            raise StudyError(
                f"{condition} in only {units} of the {resampling.title}, and it takes at least "
                f"{FEWEST_UNITS} to show what that does. Use more data, or group the rare levels."
            )
