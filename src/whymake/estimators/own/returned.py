"""Reading what the user's function returns."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import isfinite
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd

from whymake.spec.errors import listing
from whymake.stats.intervals import critical

_SHAPES = (
    "Return `estimate`, `(estimate, se)`, `(estimate, ci_low, ci_high)`, or a dict with those keys."
)
_BY_LENGTH = {
    1: ("estimate",),
    2: ("estimate", "se"),
    3: ("estimate", "ci_low", "ci_high"),
    4: ("estimate", "se", "ci_low", "ci_high"),
}
_SPELLINGS = {
    "estimate": ("estimate", "effect", "coef"),
    "se": ("se", "std_error", "standard_error", "stderr", "std_err"),
    "ci_low": ("ci_low", "ci_lower", "conf_low", "lower", "low"),
    "ci_high": ("ci_high", "ci_upper", "conf_high", "upper", "high"),
    "ci": ("ci", "interval"),
}


@dataclass(frozen=True)
class Returned:
    estimate: float
    se: float | None = None
    """As given, or as the interval implies."""
    interval: tuple[float, float] | None = None

    @classmethod
    def of(cls, value: Any, treatment: str, level: float) -> Self:
        """An interval at this `level` is stretched to the study's.

        Raises a `ValueError` whose message completes "The function returned …".
        """
        parts = {key: _number(key, part) for key, part in _parts(value, treatment).items()}
        estimate, se = parts["estimate"], parts.get("se")
        if se is not None and se <= 0:
            raise ValueError(f"a standard error of {se:g}, which must be above 0.")
        if not (ends := [key for key in ("ci_low", "ci_high") if key in parts]):
            return cls(estimate, se)
        if len(ends) == 1:
            raise ValueError(f"`{ends[0]}` without the other end of the interval.")
        low, high = parts["ci_low"], parts["ci_high"]
        if not (low <= estimate <= high and low < high):
            raise ValueError(
                f"the estimate {estimate:g} with an interval from {low:g} to {high:g}, which must "
                f"lie around it. {_SHAPES}"
            )
        se, extra = (
            se or (high - low) / 2 / critical(level=level),
            critical() / critical(level=level) - 1,
        )
        return cls(estimate, se, (low + extra * (low - estimate), high + extra * (high - estimate)))


def _parts(value: Any, treatment: str) -> dict[str, Any]:
    if value is None:
        raise ValueError(f"nothing. {_SHAPES}")
    if isinstance(value, pd.DataFrame) and len(value) == 1:
        value = value.iloc[0]
    if isinstance(value, Real) or (isinstance(value, np.ndarray) and not value.ndim):
        return {"estimate": value}
    if isinstance(value, Mapping | pd.Series):
        return _named(dict(value), f"the keys {listing(value.keys()) or 'of an empty dict'}")
    if hasattr(value, "_asdict"):
        return _named(value._asdict(), f"the fields {listing(value._fields)}")
    if isinstance(value, list | tuple | np.ndarray):
        flat = list(value)
        if len(flat) > 1 and isinstance(flat[-1], list | tuple | np.ndarray | pd.Series):
            flat[-1:] = np.ravel(flat[-1])
        if len(flat) not in _BY_LENGTH:
            raise ValueError(f"{len(flat):,} values. {_SHAPES}")
        return dict(zip(_BY_LENGTH[len(flat)], flat, strict=True))
    if hasattr(value, "params") and hasattr(value, "bse"):  # A statsmodels fit.
        if treatment not in getattr(value.params, "index", ()):
            raise ValueError(f"a fit with no coefficient named `{treatment}`. {_SHAPES}")
        return {"estimate": value.params[treatment], "se": value.bse[treatment]}
    known = (name for names in _SPELLINGS.values() for name in names if hasattr(value, name))
    return _named({name: getattr(value, name) for name in known}, f"a `{type(value).__name__}`")


def _named(given: Mapping[Any, Any], shown: str) -> dict[str, Any]:
    parts = {
        key: given[name]
        for key, names in _SPELLINGS.items()
        for name in reversed(names)
        if given.get(name) is not None
    }
    if "estimate" not in parts:
        raise ValueError(f"{shown}, with no `estimate`. {_SHAPES}")
    if len(ends := np.ravel(parts.pop("ci", ()))) == 2:
        parts |= {"ci_low": ends[0], "ci_high": ends[1]}
    return parts


def _number(key: str, part: Any) -> float:
    if isinstance(part, np.ndarray | pd.Series):
        if part.size != 1:
            raise ValueError(f"{part.size:,} values for `{key}`, where one number is needed.")
        part = part.item()
    if isinstance(part, bool) or not isinstance(part, Real):
        raise ValueError(f"a `{type(part).__name__}` for `{key}`, where a number is needed.")
    if not isfinite(part):
        raise ValueError(f"{float(part)} for `{key}`, where a finite number is needed.")
    return float(part)
