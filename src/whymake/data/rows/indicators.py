"""The missing-indicator method, for covariates in which a blank means "none"."""

from collections.abc import Container, Iterable

import pandas as pd

from whymake.data.rows.kinds import is_text

BLANK = "(blank)"
"""The level that a category's blanks get."""
_FLAG = " is blank"


def flag_of(name: str) -> str:
    return name + _FLAG


def owner_of(name: str, among: Container[str]) -> str:
    """The covariate whose flag this is, or else the name itself."""
    return owner if (owner := name.removesuffix(_FLAG)) in among else name


def with_flags(names: Iterable[str], present: Container[str]) -> tuple[str, ...]:
    """Each name and then its flag, if it has one. To adjust for a covariate takes both."""
    pairs = ([name, flag_of(name)] if flag_of(name) in present else [name] for name in names)
    return tuple(dict.fromkeys(name for pair in pairs for name in pair))


def indicated(column: pd.Series) -> dict[str, pd.Series]:
    """A category with its blanks as a level, or a number with them as 0 and then its flag."""
    name = str(column.name)
    if is_text(column):
        levels = column.cat.categories.union([BLANK], sort=False)
        return {name: column.cat.set_categories(levels).fillna(BLANK)}
    flag = column.isna().astype(float).rename(flag_of(name))
    return {name: column.fillna(0.0), flag_of(name): flag}


def unfilled(frame: pd.DataFrame, name: str) -> pd.Series:
    """A number with its blanks back."""
    return frame[name].mask(frame[flag_of(name)] == 1) if flag_of(name) in frame else frame[name]
