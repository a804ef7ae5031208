"""Table 1: each variable in two groups of rows, before and after weighting."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from whymake.data.blocks import share_of
from whymake.spec.tables import TABLES

MOST_LEVELS = 100
ROWS, UNITS, OBSERVED = "(rows)", "(units)", "observed"
_ARMS = ("control", "treated")

Row = dict[str, Any]
Moments = tuple[np.ndarray, np.ndarray]
"""Means and variances, with a row for each arm and a column for each level."""


@dataclass(frozen=True, eq=False)
class Groups:
    """Arrays have an entry for each row."""

    names: tuple[str, str]
    arm: np.ndarray
    """0 or 1, as integers."""
    before: np.ndarray
    """Sampling weights."""
    after: np.ndarray | None = None
    """The estimator's weights, with the sampling weights in them."""
    copies: np.ndarray | None = None
    """How many identical rows each stands for. It is a factor in the weights too."""
    units: np.ndarray | None = None
    """Codes from 0 of the clusters or units to which the rows belong."""
    overall: bool = False
    """Standardise by the spread of all the rows, and not by the arms' mean variance."""

    def table(self, variables: Iterable[tuple[pd.Series, str]]) -> pd.DataFrame:
        """Each variable is a named column, with a word on what its values are."""
        rows = [*self._sizes()]
        for column, values in variables:
            described = self._category if column.dtype == "category" else self._number
            rows += [{"variable": column.name, "values": values} | r for r in described(column)]
        table = pd.DataFrame(rows).assign(control=self.names[0], treated=self.names[1])
        declared = list(TABLES["table1"].columns.items())[3:]
        types = {name: "Int64" if kind is int else kind for name, kind in declared}
        blank = {name: "" for name, kind in declared if kind is str}
        return table.reindex(columns=list(types)).fillna(blank).astype(types)

    def _sizes(self) -> Iterator[Row]:
        sizes = _by_arm(n=np.bincount(self.arm, self.copies, 2))
        if self.after is not None:
            sizes |= _by_arm(effective_n=share_of(np.ones(2), self._squares(self.after)))
        yield {"variable": ROWS} | sizes
        if self.units is not None:
            seen = (np.bincount(self.units, self.arm == arm) for arm in (0, 1))
            yield {"variable": UNITS} | _by_arm(n=list(map(np.count_nonzero, seen)))

    def _squares(self, weights: np.ndarray) -> np.ndarray:
        """Each arm's sum of squared shares, the inverse of Kish's effective size."""
        squares = weights**2 if self.copies is None else weights**2 / self.copies
        return share_of(np.bincount(self.arm, squares, 2), np.bincount(self.arm, weights, 2) ** 2)

    @cached_property
    def _members(self) -> list[np.ndarray]:
        return [np.flatnonzero(self.arm == arm) for arm in (0, 1)]

    @cached_property
    def _weightings(self) -> list[np.ndarray]:
        return [self.before] if self.after is None else [self.before, self.after]

    def _number(self, column: pd.Series) -> Iterator[Row]:
        x = column.to_numpy(float)
        ends = np.fmin.reduce(x, initial=np.nan), np.fmax.reduce(x, initial=np.nan)
        two_valued = not ((ends[0] < x) & (x < ends[1])).any()
        if two_valued and ends == (0, 1):
            codes = np.nan_to_num(x, nan=-1).astype(np.int8)
            yield list(self._levels(codes, ["0", "1"]))[1]
            return
        # For each weighting and arm: the mean, the variance and Bessel's factor.
        found, n = np.full((len(self._weightings), 3, 2, 1), np.nan), np.zeros(2)
        has_blanks = np.isnan(x).any()
        for arm, rows in enumerate(self._members):
            rows = rows[~np.isnan(x[rows])] if has_blanks else rows
            own, copies = x[rows] - ends[0], 1 if self.copies is None else self.copies[rows]
            n[arm] = len(rows) if self.copies is None else np.sum(copies)
            for place, weights in enumerate(self._weightings):
                shares = weights[rows].astype(float, copy=False)
                if total := shares.sum():
                    shares /= total
                    mean = shares @ own
                    bessel = 1 / max(1 - shares @ (shares / copies), 0.5)
                    found[place, :, arm, 0] = mean, shares @ (own - mean) ** 2, bessel
        # As for a proportion, the difference of a two-valued column takes no Bessel's factor.
        plain = two_valued or self.overall
        row = self._differences([(m, v if plain else v * b) for m, v, b in found], 0)
        for prefix, (mean, variance, bessel) in zip(("", "weighted_"), found[..., 0], strict=False):
            sd = np.sqrt(np.where((variance >= 0) & (n > 1), variance * bessel, np.nan))
            row |= _by_arm(**{f"{prefix}mean": mean + ends[0], f"{prefix}sd": sd})
        yield row | _by_arm(n=n, missing=np.bincount(self.arm, self.copies, 2) - n)

    def _category(self, column: pd.Series) -> Iterator[Row]:
        """The rarest levels of a long list share a row."""
        codes, labels = column.cat.codes.to_numpy(), list(map(str, column.cat.categories))
        if len(labels) > MOST_LEVELS:
            sizes = np.bincount(codes[codes >= 0], minlength=len(labels))
            common = np.sort(np.argsort(-sizes, kind="stable")[:MOST_LEVELS])
            places = np.append(np.full(len(labels), MOST_LEVELS), -1)
            places[common] = np.arange(MOST_LEVELS)
            rest = f"({len(labels) - MOST_LEVELS:,} rarer levels)"
            codes, labels = places[codes], [*(labels[code] for code in common), rest]
        return self._levels(codes, labels)

    def _levels(self, codes: np.ndarray, labels: list[str]) -> Iterator[Row]:
        """A code of -1 is a blank."""
        cells = self.arm * (len(labels) + 1) + codes + 1

        def sums(weights: np.ndarray | None) -> np.ndarray:
            return np.bincount(cells, weights, 2 * len(labels) + 2).reshape(2, -1)

        counts, totals = sums(self.copies), [sums(each)[:, 1:] for each in self._weightings]
        with np.errstate(invalid="ignore"):
            shares = [each / each.sum(axis=1, keepdims=True) for each in totals]
        moments = [(each, each * (1 - each)) for each in shares]
        for at, label in enumerate(labels):
            row = {"level": label} | _by_arm(n=counts[:, at + 1], missing=counts[:, 0])
            for prefix, each in zip(("", "weighted_"), shares, strict=False):
                row |= _by_arm(**{f"{prefix}mean": each[:, at]})
            yield row | self._differences(moments, at)

    @cached_property
    def _shares(self) -> np.ndarray:
        return np.bincount(self.arm, self.before, 2) / self.before.sum()

    def _differences(self, moments: list[Moments], at: int) -> Row:
        """Over the same denominator before and after, as in the `balance` check."""
        gaps = [means[1, at] - means[0, at] for means, _ in moments]
        variances = moments[0][1][:, at]
        variance = variances.mean()
        if self.overall:
            variance = self._shares @ variances + self._shares.prod() * gaps[0] ** 2
        spread = np.sqrt(variance) or abs(gaps[0]) / 2
        pairs = zip(("smd", "weighted_smd"), gaps, strict=False)
        return {name: gap / spread if spread else 0.0 for name, gap in pairs}


def observed(frame: pd.DataFrame) -> Iterator[tuple[pd.Series, str]]:
    """Each column as it stands."""
    return ((column, OBSERVED) for _, column in frame.items())


def halves(doses: np.ndarray, name: str) -> tuple[tuple[str, str], np.ndarray]:
    """The names and the codes of two groups, for a treatment that has no arms."""
    cut = np.quantile(doses, 0.5, method="lower")
    if cut == doses.max():
        cut = doses.max(where=doses < cut, initial=doses.min())
    return (f"{name} ≤ {cut:.10g}", f"{name} > {cut:.10g}"), (doses > cut).astype(int)


def _by_arm(**values: Any) -> Row:
    return {f"{arm}_{key}": pair[i] for key, pair in values.items() for i, arm in enumerate(_ARMS)}
