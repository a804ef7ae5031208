"""Covariates as the columns of a regression."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from whymake.data.outliers import CLEAR, Bands, far_out, label, usual, within
from whymake.data.rows.width import require_room
from whymake.data.sample import Sample
from whymake.spec.errors import StudyError, did_you_mean, listing
from whymake.stats.normal_equations import independent


@dataclass(frozen=True)
class Columns:
    """A numeric matrix with no constant column."""

    values: np.ndarray
    names: tuple[str, ...]
    owners: tuple[str, ...]
    """The covariate, or the term, that each column comes from."""

    def __add__(self, other: "Columns") -> "Columns":
        values = np.concatenate([self.values.T, other.values.T]).T
        return Columns(values, self.names + other.names, self.owners + other.owners)

    @property
    def numeric(self) -> np.ndarray:
        """Marks the columns that are a covariate as it stands, and no indicator."""
        return np.array([a == b for a, b in zip(self.names, self.owners, strict=True)], bool)

    def keep(self, kept: np.ndarray) -> "Columns":
        """The columns at these positions, which are in order."""
        if len(kept) == len(self.names):
            return self
        names, owners = (tuple(labels[i] for i in kept) for labels in (self.names, self.owners))
        return Columns(self.values[:, kept], names, owners)


def one_hot(x: pd.DataFrame, *, drop_first: bool = True) -> Columns:
    """Numbers as they are, and a 0/1 column for each level of a category."""
    skip = int(drop_first)
    levels = {name: x[name].cat.categories[skip:] for name in x.select_dtypes("category")}
    owners = tuple(name for name in x for _ in levels.get(name, [None]))
    values = np.zeros((len(x), len(owners)), order="F")
    names: list[str] = []
    for name in x:
        if name in levels:
            codes = x[name].cat.codes.to_numpy(np.intp) - skip
            rows = np.flatnonzero(codes >= 0)
            values[rows, len(names) + codes[rows]] = 1.0
            names += [f"{name} = {level}" for level in levels[name]]
        else:
            values[:, len(names)] = x[name]
            names.append(name)
    return Columns(values, tuple(names), owners)


@dataclass(frozen=True)
class Codes:
    """Far-out values, learnt once so that any rows get the same columns."""

    bands: Mapping[str, Bands]
    usual: Mapping[str, float]
    """What stands in for them in their own column."""

    @classmethod
    def of(cls, x: pd.DataFrame, distance: float = CLEAR) -> Self:
        bands = far_out(x, distance)
        return cls(bands, {name: usual(x[name].to_numpy(), own) for name, own in bands.items()})

    def columns(self, x: pd.DataFrame, *, drop_first: bool = True) -> Columns:
        """`one_hot`, and then an indicator for each far-out value."""
        columns = one_hot(x, drop_first=drop_first)
        if not self.bands:
            return columns
        flags = {name: within(x[name].to_numpy(), bands) for name, bands in self.bands.items()}
        for name, own in flags.items():
            columns.values[own.any(axis=0), columns.owners.index(name)] = self.usual[name]
        pairs = [(name, band) for name, bands in self.bands.items() for band in bands]
        names = tuple(f"{name} = {label(band)}" for name, band in pairs)
        values = np.vstack(list(flags.values())).T.astype(float)
        return columns + Columns(values, names, tuple(name for name, _ in pairs))


def standardise(values: np.ndarray) -> np.ndarray:
    """A constant, then each column centred and scaled. None of the columns may be constant."""
    result = np.ones((len(values), values.shape[1] + 1), order="F")
    np.subtract(values, values.mean(axis=0), out=result[:, 1:])
    result[:, 1:] /= np.sqrt(np.einsum("ij,ij->j", result[:, 1:], result[:, 1:]) / len(values))
    return result


@dataclass(frozen=True)
class Terms:
    """The user's formula, learnt on one sample so that it can be applied to altered rows.

    Covariates that the formula leaves out enter linearly, so the adjustment stays valid.
    """

    spec: Any
    linear: tuple[str, ...]
    codes: Codes
    variables: frozenset[str] = frozenset()

    @classmethod
    def of(cls, sample: Sample, terms: str | None, *, treatment: bool = False) -> Self:
        """With `treatment`, the formula may name the treatment too."""
        if not terms:
            return cls(None, sample.covariates, Codes.of(sample.x))
        from formulaic import Formula, SimpleFormula

        allowed = [*sample.covariates, *([sample.treatment] if treatment else [])]
        try:
            formula = Formula(terms)
            if not isinstance(formula, SimpleFormula):
                raise StudyError("`terms` is only the right-hand side of a formula: drop the `~`.")
            for name in sorted(formula.required_variables):
                _refuse_outsider(str(name), sample, allowed)
            spec = _evaluate(formula, sample.frame[allowed]).model_spec
        except StudyError:
            raise
        except Exception as error:  # A formula is code, which can fail in any way.
            cause = str(error).splitlines()[0]
            raise StudyError(f"`terms` cannot be evaluated. {cause}") from None
        used = frozenset(map(str, spec.variables_by_source.get("data", ())))
        linear = tuple(name for name in sample.covariates if name not in used)
        return cls(spec, linear, Codes.of(sample.x[list(linear)]), used)

    def columns(self, frame: pd.DataFrame) -> Columns:
        x = pd.DataFrame({name: frame[name] for name in self.linear}, frame.index, copy=False)
        require_room(x)
        linear = self.codes.columns(x)
        if self.spec is None:
            return linear
        matrix = _evaluate(self.spec, frame[sorted(self.variables)])
        owners = {i: str(term) for term, at in self.spec.term_indices.items() for i in at}
        own = Columns(
            matrix.to_numpy(float), tuple(matrix.columns), tuple(owners[i] for i in sorted(owners))
        )
        return own.keep(np.flatnonzero(np.array(own.owners) != "1")) + linear


def controls(sample: Sample, terms: str | None = None) -> Columns:
    """The sample's covariates, through `terms` if given, with no redundant column."""
    columns = Terms.of(sample, terms).columns(sample.frame)
    return columns.keep(independent(columns.values))


def _refuse_outsider(name: str, sample: Sample, allowed: list[str]) -> None:
    if name in allowed:
        return
    if name == sample.treatment:
        raise StudyError(
            f"`terms` may not name the treatment `{name}`. "
            "To let its effect vary, use the estimator `standardization`."
        )
    raise StudyError(
        f"`terms` names `{name}`, which is not in the adjustment set "
        f"({listing(sample.covariates) or 'empty'}).{did_you_mean(name, allowed)}"
    )


def _evaluate(formula: Any, frame: pd.DataFrame) -> Any:
    with warnings.catch_warnings(action="ignore"):
        matrix = formula.get_model_matrix(frame, context={}, na_action="ignore")
    if broken := list(matrix.columns[~np.isfinite(matrix.to_numpy(float)).all(axis=0)]):
        raise StudyError(f"In `terms`, {listing(broken)} is not a finite number in every row.")
    return matrix
