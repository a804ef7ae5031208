"""Covariates that add nothing, and those that make the question unanswerable."""

from collections.abc import Sequence
from math import lgamma, log

import numpy as np
import pandas as pd

from whymake.data.outliers import tamed
from whymake.data.rows.kinds import as_floats, is_text
from whymake.spec.errors import StudyError, listing
from whymake.stats.normal_equations import COLLINEAR, inverse, solve
from whymake.stats.products import correlation


def prune(
    frame: pd.DataFrame, covariates: Sequence[str], treatment: str, outcome: str
) -> tuple[tuple[str, ...], list[str]]:
    """The covariates that carry information of their own, and a notice for each of the rest."""
    reasons = {name: "is the same in every row" for name in covariates if is_constant(frame[name])}
    varying = [name for name in covariates if name not in reasons]
    roles = {treatment: "treatment", outcome: "outcome"}
    copies = _copies(frame, varying, list(roles)) | _combinations(frame, varying, list(roles))
    if any(frame[name].hasnans for name in [*varying, outcome]):
        # Blanks that are yet to be imputed must not hide a copy of the treatment or outcome.
        found = _combinations(frame[[*varying, *roles]].dropna(), varying, list(roles))
        copies |= {name: found[name] for name in roles if name in found}
    kept = [name for name in varying if name not in copies and not is_text(frame[name])]
    for name, sources in copies.items():
        relation = "a copy of" if len(sources) == 1 else "an exact combination of"
        if name in roles:
            raise StudyError(
                f"The {roles[name]} `{name}` is {relation} {listing(sources)}, so adjusting would "
                "leave no effect to find. Adjust only for what comes before the treatment."
            )
        if _remainder_confounds(frame, name, sources, kept, list(roles)):
            raise StudyError(
                f"`{name}` is too nearly {relation} {listing(sources)} to be adjusted for as well, "
                "yet the small difference goes with the treatment and the outcome. Replace it by "
                "that difference, such as a duration in place of an end time."
            )
        reasons[name] = f"is {relation} {listing(sources)}"
    notices = [
        f"`{name}` {reason}, so it adds nothing and was left out."
        for name, reason in reasons.items()
    ]
    return tuple(name for name in covariates if name not in reasons), notices


def determined(frame: pd.DataFrame, names: Sequence[str], given: Sequence[str]) -> set[str]:
    """Those of `names` that are held fixed by holding `given` fixed: constants, and repeats."""
    complete = [name for name in names if not frame[name].hasnans]
    repeats = _copies(frame, given, complete) | _combinations(frame, given, complete)
    return {name for name in complete if name in repeats or is_constant(frame[name])}


def is_constant(column: pd.Series) -> bool:
    values = as_floats(column)
    return not np.nanmin(values) < np.nanmax(values)


def refuse_separation(
    column: pd.Series, control: np.ndarray, treated: np.ndarray, label: str
) -> None:
    """Stop if this one covariate tells the two arms apart without fail."""
    values = as_floats(column)
    a, b = (values[arm & ~np.isnan(values)] for arm in (control, treated))
    if not len(a) or not len(b):
        raise StudyError(
            f"`{column.name}` is empty throughout one arm of {label}, so there is nothing to "
            "impute it from. Fill it in, or leave it out."
        )
    if is_text(column):
        apart = not np.bincount(a.astype(int), minlength=int(b.max()) + 1)[b.astype(int)].any()
    else:
        apart = a.max() < b.min() or b.max() < a.min()
    # Among a handful of rows, or with a category to almost every row, arms fall apart by chance.
    ways = lgamma(len(a) + len(b) + 1) - lgamma(len(a) + 1) - lgamma(len(b) + 1)
    if apart and ways > log(2000):
        cutoff = (
            " If the column counts time, use a `series` design, with one row for each period, or "
            "add untreated units in a `panel` design. If it is a score, and a rule treats the rows "
            "on one side of a cutoff, use a `discontinuity` design."
        ) * (not is_text(column))
        raise StudyError(
            f"`{column.name}` separates the arms of {label} completely: no treated row has a "
            f"control like it, so its effect cannot be told from the treatment's.{cutoff}"
        )


def _remainder_confounds(
    frame: pd.DataFrame, name: str, sources: list[str], kept: list[str], targets: list[str]
) -> bool:
    """Whether what its sources leave of a column is more than rounding, is not among the numbers
    that are `kept`, and goes with every target."""
    if is_text(frame[name]):
        return False
    rows = frame[[*sources, name]]
    x = np.column_stack([as_floats(rows[each]) for each in sources])
    own = as_floats(rows[name])
    left = _residuals(x, _residuals(x, own))  # The second pass takes out the first one's rounding.
    if left.std() < 1e-12 * np.abs(own).max():
        return False
    # Among few distinct values, rounding is a function of them, and can go with anything.
    if 0.5 < rows.duplicated(sources).mean() == rows.duplicated().mean():
        return False
    others = np.column_stack([as_floats(frame[each]) for each in [*targets, *sources, *kept]])
    seen = ~np.isnan(others[:, : len(targets)]).any(axis=1)
    y, x = np.hsplit(others[seen], [len(targets)])
    x = np.nan_to_num(x - np.nanmean(x, axis=0))
    scores = _residuals(x, left[seen])[:, None] * _residuals(x, y)
    return bool((np.abs(scores.sum(axis=0)) > 3 * np.linalg.norm(scores, axis=0)).all())


def _residuals(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    x, y = x - x.mean(axis=0), y - y.mean(axis=0)
    return y - x @ solve(x, y)


def _copies(
    frame: pd.DataFrame, names: Sequence[str], targets: Sequence[str]
) -> dict[str, list[str]]:
    """Categories that group the rows just as an earlier one does."""
    seen: dict[bytes, list[str]] = {}
    copies = {}
    for name in [*names, *targets]:
        if is_text(frame[name]):
            earlier = seen.setdefault(pd.factorize(frame[name].iloc[:1000])[0].tobytes(), [])
            same = (
                other
                for other in earlier
                if np.array_equal(pd.factorize(frame[name])[0], pd.factorize(frame[other])[0])
            )
            if source := next(same, None):
                copies[name] = [source]
            elif name not in targets:
                earlier.append(name)
    return copies


def _combinations(
    frame: pd.DataFrame, names: Sequence[str], targets: Sequence[str]
) -> dict[str, list[str]]:
    """Numbers and two-valued categories that are linear in earlier ones, by Cholesky's method."""
    if len(frame) < len(names) + len(targets) + 10:  # So few rows fit anything.
        return {}
    usable = [
        name
        for name in [*names, *targets]
        if not (frame[name].hasnans or is_constant(frame[name]))
        and (not is_text(frame[name]) or len(frame[name].cat.categories) == 2)
    ]
    matrix = correlation([tamed(as_floats(frame[name])) for name in usable])
    left, found = matrix.copy(), {}
    basis: list[int] = []
    for j, name in enumerate(usable):
        if left[j, j] < COLLINEAR:
            shares = inverse(matrix[np.ix_(basis, basis)]) @ matrix[basis, j]
            found[name] = [usable[i] for i, s in zip(basis, shares, strict=True) if abs(s) > 1e-6]
        elif name not in targets:
            basis.append(j)
            left[j + 1 :, j + 1 :] -= np.outer(left[j + 1 :, j], left[j, j + 1 :]) / left[j, j]
    return found
