"""Multiple imputation of a cohort's covariates."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from whymake.data.cohort import Cohort
from whymake.data.imputation.chain import GibbsSampler
from whymake.data.outliers import far_out, tamed, within
from whymake.data.rows.kinds import as_floats, is_text
from whymake.data.rows.selection import blanks
from whymake.spec.errors import StudyError
from whymake.spec.findings import Findings
from whymake.spec.progress import counted
from whymake.spec.words import count

WARM_UP = 12
"""Sweeps before the first imputation."""
SPACING = 4
"""Sweeps to each imputation."""
MOST_LEVELS = 100
FEWEST_VALUES = 10


def impute(
    cohort: Cohort, m: int, rng: np.random.Generator, auxiliary: Sequence[str] = ()
) -> list[Cohort]:
    """`m` completed cohorts, or the cohort alone if no covariate has a blank.

    The outcome's blanks stay. Each cohort's findings say what was done, and to how many rows.
    `auxiliary` columns help to predict, so that the covariates still explain them afterwards.
    Their own blanks stay too.
    """
    blank = blanks(cohort.frame, cohort.covariates)
    if blank.empty:
        return [cohort]
    cohort = announced(cohort, m)
    chain = _chain(cohort, auxiliary, rng)
    for _ in range(WARM_UP):
        chain.sweep()
    completed = []
    for _ in counted(range(m), "imputation"):
        for _ in range(SPACING):
            chain.sweep()
        frame = cohort.frame.copy(deep=False)
        for name in blank:
            values = chain.values[:, 1 + cohort.covariates.index(name)]
            values = np.where(frame[name].isna(), values, as_floats(frame[name]))
            if is_text(frame[name]):
                values = pd.Categorical.from_codes(values.astype(int), dtype=frame[name].dtype)
            frame[name] = values
        completed.append(replace(cohort, frame=frame))
    return completed


def announced(cohort: Cohort, m: int) -> Cohort:
    """The cohort, with findings that say what is to be imputed. Stops if a column cannot be."""
    blank = blanks(cohort.frame, cohort.covariates)
    for name in blank:
        if cause := _obstacle(cohort.frame[name]):
            raise StudyError(
                f"`{name}` cannot be imputed: {cause}. Fill it in, or set `data.missing: drop`."
            )
    return cohort if blank.empty else replace(cohort, findings=cohort.findings + _account(blank, m))


def _obstacle(column: pd.Series) -> str | None:
    if column.count() < FEWEST_VALUES:
        return f"it has only {count(column.count(), 'value')} to learn from"
    if is_text(column) and column.nunique() > MOST_LEVELS:
        return f"it has {column.nunique():,} categories, and the limit for that is {MOST_LEVELS}"
    return None


def _chain(cohort: Cohort, auxiliary: Sequence[str], rng: np.random.Generator) -> GibbsSampler:
    """Besides the covariates, the weights and a row's cluster mates help to predict."""
    frame, n = cohort.frame, len(cohort.frame)
    units = np.arange(n) if cohort.cluster is None else cohort.cluster
    columns = [frame[name] for name in (cohort.treatment, *cohort.covariates)]
    own = (cohort.treatment, cohort.outcome, *cohort.covariates)
    others = [frame[name] for name in dict.fromkeys(auxiliary) if name not in own]
    columns += [column for column in others if not (column.hasnans and _obstacle(column))]
    shared, helpers = [False] * len(columns), list[pd.Series]()
    for j, column in enumerate(columns[1:], 1):
        if bands := far_out(column.to_frame()).get(str(column.name)):
            # A code predicts through its indicator, and a blank is given an ordinary value.
            helpers += map(pd.Series, within(column.to_numpy(), bands).astype(float))
            columns[j] = column = pd.Series(tamed(column.to_numpy()), column.index)
        if cohort.cluster is not None and column.hasnans:
            mates = pd.Series(as_floats(column)).groupby(units)
            # Twenty repeats within clusters, and no exception, make it the cluster's property.
            agreed = (mates.count() - 1).clip(lower=0).sum() >= 20
            shared[j] = agreed and mates.nunique().max() == 1
            if shared[j]:
                columns[j] = column.groupby(units).transform("first")
            elif not is_text(column):
                helpers.append(_mean_of_mates(column, units))
    if cohort.weights is not None:
        helpers.append(pd.Series(np.log(cohort.weights / cohort.weights.mean())))
    weights = np.ones(n) if cohort.weights is None else cohort.weights
    y = frame[cohort.outcome].to_numpy()
    return GibbsSampler([*columns, *helpers], y, weights, units, shared, rng)


def _mean_of_mates(column: pd.Series, units: np.ndarray) -> pd.Series:
    """The mean of the cluster's other observed values, drawn a little to the overall mean."""
    seen, values = column.notna().to_numpy(float), (column - column.mean()).fillna(0).to_numpy()
    total, size = (np.bincount(units, each)[units] - each for each in (values, seen))
    return pd.Series(total / (size + 1))


def _account(blank: pd.DataFrame, m: int) -> Findings:
    rows, sizes = blank.any(axis=1), blank.sum()
    shown = [f"{n:,} in `{name}`" for name, n in sizes.iloc[:8].items()]
    shown += [f"{sizes.iloc[8:].sum():,} elsewhere"] * (len(sizes) > 8)
    notices = [
        f"Empty cells in {rows.sum():,} of {count(len(rows), 'row')} ({', '.join(shown)}) are "
        f"imputed {m} times from the treatment, the outcome and the other covariates. This assumes "
        "that, given those, being empty says nothing of a cell's value."
    ]
    notices += [
        f"`{name}` is empty in {share:.0%} of rows, so the answer leans hard on its imputation."
        for name, share in blank.mean().items()
        if share > 0.5
    ]
    imputed = pd.DataFrame({"variable": sizes.index, "rows": sizes, "share": blank.mean()})
    return Findings.of(imputed=imputed) + Findings.notice(*notices)
