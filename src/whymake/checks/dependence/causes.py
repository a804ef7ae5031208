"""The three causes of dependence, and how to tell each from what only resembles it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Literal

import numpy as np
import pandas as pd

from whymake.checks.dependence.errors import Errors
from whymake.data.layout import FEWEST_UNITS, Column, in_runs, is_sorted
from whymake.data.rows.kinds import as_floats, is_text
from whymake.data.series import FEWEST_BLOCKS
from whymake.stats.dependence import Pairs, autocovariances, detrended
from whymake.stats.intervals import effective_size

_CLUSTERED, _LEAST_CORRELATION = 0.001, 0.02
"""Assignment counts as clustered below this p-value and above this intraclass correlation."""
_FEWEST_MIXED, _FEWEST_VALUES = 10, 20
"""Units in which assignment varies, and units that are no more than the values of a variable."""
_CONFIRMED = 1.1
_FEWEST_COPIED = 20


@dataclass(frozen=True)
class Cause:
    kind: Literal["copies", "units", "adopters", "series"]
    column: str
    """Empty for copies, and for the order of the rows."""
    design_effect: float
    """The estimate's variance, over what it would be without this dependence."""
    p_value: float
    units: float
    """How many independent units there are."""
    nested: bool = True
    """Declaring it would lose nothing that is declared now."""
    example: tuple[int, ...] = ()
    """Positions in the table of a row and its copy."""


def copies(errors: Errors) -> Iterator[Cause]:
    """Rows that agree in every column of the study, more often than its values can explain."""
    if any(_all_differ(as_floats(each)) for each in islice(errors.others.values(), 1)):
        return
    key = np.zeros(len(errors.y), np.int64)
    for column in errors.others.values():
        key = _joined(key, as_floats(column))
        if key.max() + 1 == len(key):
            return
    with_t, with_y = _joined(key, errors.t), _joined(key, errors.y)
    same = _joined(with_t, errors.y)
    sizes = np.bincount(same)
    if np.count_nonzero(sizes > 1) < _FEWEST_COPIED:
        return
    if np.gcd.reduce(sizes) > 1 or _settles(with_t, errors.y) or _settles(with_y, errors.t):
        pairs, terms = Pairs(same, errors.cluster), errors.loadings * errors.residuals
        example = errors.rows[same == same[np.argmax(sizes[same] > 1)]][:2]
        effect = 1 + pairs.products(terms) / errors.variance(terms)
        yield Cause("copies", "", effect, 0.0, len(sizes), example=tuple(example))


def _all_differ(values: np.ndarray) -> bool:
    """A sort is quicker than codes, and settles the matter for a measured column."""
    return bool((np.diff(np.sort(values)) > 0).all())


def _joined(key: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Codes for the pairs, in order of the key and then of the value."""
    codes, levels = pd.factorize(values, sort=True, use_na_sentinel=False)
    return pd.factorize(key * len(levels) + codes, sort=True)[0]


def _settles(key: np.ndarray, values: np.ndarray) -> bool:
    """Whether rows of one key nearly always share a value, though neighbouring keys do not.

    In a table of categories, rows of one key differ about as often as those of the next.
    """
    groups = pd.Series(values).groupby(key)
    tied, first = groups.size().to_numpy() > 1, groups.first().to_numpy()
    within = np.count_nonzero(groups.min() < groups.max())
    between = np.count_nonzero((np.diff(first) != 0) & tied[:-1])
    return bool(between >= _FEWEST_COPIED and within <= between / 20)


def repeated_units(errors: Errors, columns: Mapping[str, Column]) -> Iterator[Cause]:
    """Columns whose values are units, within which both assignment and residuals agree."""
    assigned = errors.assigned - errors.assigned.mean()
    for column in columns.values():
        if column.kind == "index":
            continue
        units = _units(column.codes)
        pairs = Pairs(units, errors.cluster)
        if not _clustered(pairs, assigned, len(columns)):
            continue
        whole = _within(units, errors.assigned) < 0.05
        if _only_resembles(errors, column, units, whole):
            continue
        loadings = errors.loadings if whole else _unexplained(errors, column, units)
        if not _clustered(pairs, loadings, len(columns)):
            continue
        effect, own = _design_effects(errors, pairs, loadings)
        # Where assignment varies within units, the estimator's learners may explain what splines
        # cannot. Many small units are another matter: those they would merely have memorised.
        size = effective_size(np.bincount(units))
        if whole or own > _CONFIRMED or size > 100:
            p = pairs.p_value(errors.residuals)
            effect = effect if pairs.nested else max(effect, own)
            yield Cause("units", column.name, effect, p, size, pairs.nested)


def _units(codes: np.ndarray) -> np.ndarray:
    """A blank is a unit of its own, and so is a code that stands for one, such as `guest`."""
    sizes = np.bincount(codes + 1)
    unknown = (codes < 0) | ((sizes[codes + 1] > len(codes) / 5) & (len(sizes) > 100))
    return _dense(np.where(unknown, len(sizes) + np.arange(len(codes)), codes))


def _clustered(pairs: Pairs, values: np.ndarray, tests: int) -> bool:
    large = pairs.count > 0 and pairs.correlation(values) > _LEAST_CORRELATION
    return large and pairs.p_value(values) < _CLUSTERED / tests


def _means(units: np.ndarray, values: np.ndarray) -> np.ndarray:
    return (np.bincount(units, values) / np.bincount(units).clip(min=1))[units]


def _within(units: np.ndarray, values: np.ndarray) -> float:
    """The share of the variance that lies within units."""
    left, dof = values - _means(units, values), len(units) - np.count_nonzero(np.bincount(units))
    return float(left @ left / max(dof, 1) / (values.var() or 1))


def _only_resembles(errors: Errors, column: Column, units: np.ndarray, whole: bool) -> bool:
    """Whether the column only restates the study's own variables, or has too few values."""
    sizes = np.bincount(units)
    values = np.unique(errors.assigned)
    if not whole:
        if effective_size(sizes) < _FEWEST_MIXED or column.name in errors.others:
            return True
        if _within(units, errors.y) < 1e-9:
            return True
    elif len(values) == 2:
        arms = (np.bincount(units[errors.assigned == value]) for value in values)
        if len(sizes) < FEWEST_UNITS or min(map(effective_size, arms)) < 2:
            return True
    elif len(sizes) < (_FEWEST_VALUES if len(values) >= len(sizes) else FEWEST_UNITS):
        return True
    # A category that is adjusted for takes out what its rows share.
    if any(_within(codes, units.astype(float)) < 1e-9 for codes in errors.categories.values()):
        return True
    numbers = (each.to_numpy() for each in errors.others.values() if not is_text(each))
    return any(_bins(units, each) for each in (errors.y, errors.t, *numbers))


def _bins(units: np.ndarray, values: np.ndarray) -> bool:
    ranges = pd.Series(values).groupby(units).agg(["min", "max"]).sort_values("min").to_numpy()
    return bool((ranges[:, 0] < ranges[:, 1]).any() and (ranges[:-1, 1] < ranges[1:, 0]).all())


def _unexplained(errors: Errors, column: Column, units: np.ndarray) -> np.ndarray:
    """The loadings, less what follows a unit's mean residual, or the size of a number.

    Along a mediator or a consequence of the outcome, treatment and residuals move in step. Across
    true units, each goes its own way.
    """
    trends = [_means(units, errors.residuals), *([column.codes] * (column.kind != "label"))]
    return detrended(errors.loadings, *trends)


def _design_effects(errors: Errors, pairs: Pairs, loadings: np.ndarray) -> tuple[float, float]:
    """Moulton's, which is the steadier, and that of the estimator's own contributions."""
    added = pairs.products(loadings) * pairs.products(errors.residuals) / pairs.count
    own = pairs.products(errors.contributions) / errors.variance(errors.contributions)
    return 1 + added / errors.variance(errors.loadings * errors.residuals), 1 + own


def autocorrelation(
    errors: Errors, columns: Mapping[str, Column], *, in_file_order: bool = True
) -> Iterator[Cause]:
    """Orders along which both assignment and residuals persist."""
    orders = [each for each in columns.values() if each.kind in ("time", "date", "index")]
    if in_file_order and not any(each.kind != "date" and _in_file_order(each) for each in orders):
        orders.append(Column("", "index", np.arange(len(errors.y))))
    for order in orders:
        cause = _series(errors, order, len(orders))
        if cause and not (order.kind == "index" and _merely_sorted(errors, order, columns)):
            yield cause
    # Adjusting for a unit takes out its level, but not the autocorrelation of its own series.
    time = next((each for each in orders if each.kind == "time"), None)
    for name, codes in errors.categories.items():
        if time is None or errors.cluster is not None or codes.max() + 1 < FEWEST_UNITS:
            continue
        order = Column(name, "time", _joined(codes, time.codes))
        if cause := _series(errors, order, len(orders), within=codes):
            yield Cause("units", name, cause.design_effect, cause.p_value, codes.max() + 1)


def _in_file_order(column: Column) -> bool:
    steps = np.diff(column.codes)
    return bool(len(np.unique(column.codes)) > len(steps) / 2 and abs(np.sign(steps).mean()) > 0.5)


def _series(
    errors: Errors, order: Column, tests: int, within: np.ndarray | None = None
) -> Cause | None:
    """Blocks of each length are tried as units, since dependence may be brief or slow."""
    rank = _units(order.codes) if order.codes.min() < 0 else _dense(order.codes)
    periods = rank.max() + 1
    lengths = [2**k for k in range(1, 24, 2) if 2**k * FEWEST_BLOCKS <= periods]
    scales = [Pairs(rank // length, errors.cluster) for length in lengths]
    assigned = errors.assigned - errors.assigned.mean()
    scales = [each for each in scales if _clustered(each, assigned, tests * len(lengths))]
    if not scales:
        return None
    loadings, residuals = errors.loadings, errors.residuals
    if order.kind == "date":
        loadings = detrended(loadings, rank)
    if within is not None:
        loadings, residuals = (each - _means(within, each) for each in (loadings, residuals))
    scales = [each for each in scales if _clustered(each, loadings, tests * len(lengths))]
    if not scales:
        return None
    p_values = [each.p_value(residuals) for each in scales]
    p, best = min(min(p_values) * len(scales), 1), scales[np.argmin(p_values)]
    if errors.cluster is None:
        added = autocovariances(loadings, residuals, rank)
        effect = 1 + added.sum() / errors.variance(loadings * residuals)
        return Cause("series", order.name, effect, p, max(periods / len(added), FEWEST_BLOCKS))
    shown = [each for each, own in zip(scales, p_values, strict=True) if own < _CLUSTERED]
    effect, best = max(
        ((max(_design_effects(errors, each, loadings)), each) for each in shown or [best]),
        key=lambda found: found[0],
    )
    nested = Pairs(rank * FEWEST_BLOCKS // periods, errors.cluster).nested
    return Cause("series", order.name, effect, p, best.units.max() + 1, nested)


def _dense(codes: np.ndarray) -> np.ndarray:
    return (np.cumsum(np.bincount(codes) > 0) - 1)[codes]


def _merely_sorted(errors: Errors, order: Column, columns: Mapping[str, Column]) -> bool:
    """Whether the rows were put in this order by their values, and not by time."""
    rows = np.argsort(order.codes, kind="stable")
    if any(is_sorted(each[rows]) for each in (errors.y, errors.t)):
        return True
    timed = {name for name, each in columns.items() if each.kind in ("time", "index")}
    keys = [each.codes for name, each in columns.items() if name not in timed]
    keys += [
        _joined(0 * rows, as_floats(v)) for name, v in errors.others.items() if name not in timed
    ]
    return any(is_sorted(each[rows]) or in_runs(each[rows]) for each in keys)
