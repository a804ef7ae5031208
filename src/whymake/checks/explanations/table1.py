"""Table 1 of each design, and a record of the sample that the primary estimator was given."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from whymake.checks.base import Experiment, FittedEstimator
from whymake.data.blocks import block_of, cell_sums, share_of
from whymake.data.description import OBSERVED, Groups, halves, observed
from whymake.data.discontinuity import Running
from whymake.data.interrupted import Series
from whymake.data.levels import absorbed
from whymake.data.panel import Panel
from whymake.data.panel.description import compared_cells
from whymake.data.rows.indicators import BLANK, flag_of, unfilled
from whymake.data.sample import Sample
from whymake.spec.findings import Findings
from whymake.spec.settings.checks import Checks
from whymake.spec.tables import TABLES, TAGS


def of_rows(fitted: FittedEstimator[Sample], checks: Checks) -> Findings:
    """An experiment's table is that of its assignment."""
    task, sample = fitted.task, fitted.task.sample
    record = {"clusters": 0 if sample.cluster is None else sample.groups.max() + 1}
    record["absorbed"] = len(absorbed(sample))
    if (splits := getattr(task.shared, "splits", None)) is not None:
        record |= {"folds": splits.max() + 1, "repeats": len(splits)}
    if sample.dose:
        groups = Groups(*halves(sample.t, sample.treatment), sample.w)
    else:
        record |= dict(zip(("control_rows", "treated_rows"), sample.arms, strict=True))
        if task.randomised:
            return _recorded(record)
        groups = Groups(task.arms, sample.t.astype(int), sample.w, fitted.fit.weights)
    groups = replace(groups, units=None if sample.cluster is None else sample.groups)
    names = [*[sample.treatment] * sample.dose, *sample.covariates, *sample.instruments]
    variables = _variables(sample.frame, names, _imputed(fitted, names))
    return _recorded(record) + Findings.of(table1=groups.table(variables))


def of_experiment(experiment: Experiment, checks: Checks) -> Findings:
    """The rows as they were assigned. Blocks are weighted as the `balance` check weights them."""
    parts = []
    for contrast, sample in experiment.assigned.items():
        groups = Groups(contrast.names, sample.t.astype(int), sample.w, copies=sample.counts)
        groups = replace(groups, units=None if sample.cluster is None else sample.groups)
        if sample.blocks is not None:
            sums = cell_sums(sample, sample.w)
            share = share_of(sums[:, 1], sums.sum(axis=1))[block_of(sample)]
            groups = replace(groups, after=sample.w * abs(sample.t - share))
        variables = _variables(sample.frame, sample.covariates, pd.DataFrame())
        table = replace(groups, overall=True).table(variables)
        parts.append(Findings.of(table1=table).tag(contrast=contrast.label))
    return Findings.merge(parts)


def of_panel(fitted: FittedEstimator[Panel], checks: Checks) -> Findings:
    """Repeated cross-sections are described as their individuals are read."""
    panel = fitted.task.sample.observed
    size = {"units": len(panel.y), "treated_units": panel.ever.sum(), "periods": panel.length}
    record = _recorded(size | {"cohorts": len(panel.starts) * panel.absorbing})
    if panel.sampling:
        return record
    names, arm = compared_cells(panel)
    cells = arm >= 0
    units, weights = np.nonzero(cells)[0], panel.w[cells]
    after = None if fitted.fit.weights is None else weights * fitted.fit.weights[units]
    columns: dict[str, object] = {panel.outcome: panel.y[cells]} if panel.absorbing else {}
    columns |= {name: values[cells] for name, values in panel.numbers.items()}
    for name, codes in panel.categories.items():
        columns[name] = pd.Categorical.from_codes(codes[cells].astype(int), panel.levels[name])
    frame = pd.DataFrame(columns, copy=False)
    groups = Groups(names, arm[cells], weights, after, units=units)
    return record + Findings.of(table1=groups.table(_variables(frame, list(frame), pd.DataFrame())))


def at_cutoff(fitted: FittedEstimator[Running], checks: Checks) -> Findings:
    """Weighted by the kernel, which leaves only the rows within the bandwidth."""
    sample, design = fitted.task.sample, fitted.task.sample.design
    bandwidth = fitted.fit.findings["cutoff_results"]["bandwidth"].iloc[0]
    kernel = (1 - abs(sample.distance) / bandwidth).clip(min=0)
    sides = ("untreated side", "treated side")
    groups = Groups(sides, sample.eligible.astype(int), sample.w, sample.w * kernel)
    name = design.running + " (days from the cutoff)" * isinstance(design.cutoff, str)
    score = (pd.Series(sample.score(sample.distance), name=name), OBSERVED)
    frame = pd.DataFrame() if sample.covariates is None else sample.covariates
    table = groups.table([score, *_variables(frame, list(frame), pd.DataFrame())])
    return Findings.of(table1=table)


def of_series(fitted: FittedEstimator[Series], checks: Checks) -> Findings:
    series = fitted.task.sample
    used = series.past | series.treated
    frame = pd.DataFrame({series.outcome: series.y, **series.controls})[used]
    groups = Groups(("before the launch", "treated"), 1 * series.treated[used], series.w[used])
    return Findings.of(table1=groups.table(observed(frame)))


def _recorded(record: dict[str, int]) -> Findings:
    """A count that the design does not have is blank."""
    blank = dict.fromkeys(name for name in TABLES["analysed"].columns if name not in TAGS)
    return Findings.of(analysed=pd.DataFrame([blank | record], dtype=float))


def _imputed(fitted: FittedEstimator[Sample], names: list[str]) -> pd.DataFrame:
    """Marks the sample's cells that were empty in the user's table."""
    table = fitted.table
    if table is None or table.data.missing != "impute":
        return pd.DataFrame()
    frame, _ = table.read([name for name in names if name in table.columns])
    return frame.isna().loc[fitted.task.sample.frame.index]


def _variables(
    frame: pd.DataFrame, names: list[str] | tuple[str, ...], imputed: pd.DataFrame
) -> Iterator[tuple[pd.Series, str]]:
    """One that has blanks comes twice: as it was observed, and as it was analysed."""
    for name in names:
        column = frame[name]
        if name in imputed and imputed[name].any():
            yield from [(column.mask(imputed[name]), OBSERVED), (column, "first imputation")]
        elif flag_of(name) in frame:
            yield from [(unfilled(frame, name), OBSERVED), (column, "blanks as 0")]
        elif column.dtype == "category" and BLANK in column.cat.categories:
            yield column.cat.remove_categories(BLANK), OBSERVED
            yield column, "blanks as a level"
        else:
            yield column, OBSERVED
