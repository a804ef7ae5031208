"""Effects by subgroup in a panel or in cross-sections: the same design on each subgroup's rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from math import isfinite
from typing import Any

import numpy as np
import pandas as pd

from whymake.analysis.designs.base import Comparison, Prepared, Request
from whymake.analysis.estimation import attempt
from whymake.analysis.heterogeneity import variation
from whymake.analysis.preparation import why_not
from whymake.data.counts import Repeated, expanded
from whymake.data.rows import select_rows
from whymake.data.table import Table
from whymake.estimators.inference.ratios import on_scale
from whymake.heterogeneity.subgroups import levels_of, welch
from whymake.spec.errors import NotApplicable, StudyError
from whymake.spec.findings import Findings
from whymake.spec.results import Estimate
from whymake.spec.settings.base import Model
from whymake.spec.settings.heterogeneity import Heterogeneity
from whymake.spec.settings.panel import Followed, PanelDesign
from whymake.spec.settings.study import Study
from whymake.stats.intervals import critical

_BORROWED = "It has no controls of its own, so it is compared with all of them."
_NUMBERS = ("estimate", "se", "ci_low", "ci_high")


def heterogeneity(
    prepared: Prepared, table: Table, options: Heterogeneity, candidates: Mapping[str, Model]
) -> Findings:
    """Each subgroup gets the first of the `candidates` that suits it."""
    study = prepared.study
    table = expanded(table, study.data)
    frame, parts = read_columns(table, study, options.grouped), []
    for comparison in prepared.comparisons:
        tests = {}
        for column in options.grouped:
            rows, found = [], []
            for level, members, note in _subgroups(frame, study, column, options.bands.get(column)):
                own = replace(table, reader=Repeated(table.reader, members, ()))
                row: dict[str, Any] = {"column": column, "level": level, "note": note}
                try:
                    counts, result = _within(prepared, comparison, own, candidates)
                except (StudyError, NotApplicable) as reason:
                    rows.append(row | {"treated": 0, "control": 0, "note": str(reason)})
                    continue
                rows.append(row | counts | {key: getattr(result, key) for key in _NUMBERS})
                found.append(result)
            names = ["column", "level", "treated", "control", *_NUMBERS, "note"]
            shown = pd.DataFrame(rows).reindex(columns=names).assign(estimand=comparison.estimand)
            parts.append(Findings.of(subgroups=shown).tag(**comparison.labels))
            tests[column] = _equality(found)
        parts.append(variation(tests).tag(**comparison.labels))
    return Findings.merge(parts)


def read_columns(table: Table, study: Study, columns: Sequence[str]) -> pd.DataFrame:
    """Every row that tells of the treatment, with the columns that make subgroups."""
    design, question = study.design, study.question
    assert isinstance(design, Followed) and question
    for name in columns:
        if name in (question.treatment, design.time, *question.outcome):
            raise StudyError(f"`heterogeneity` needs pre-treatment columns, not `{name}`.")
    lenient = study.data.model_copy(update={"missing": "drop", "weights": None, "cluster": None})
    frame = select_rows(
        table, lenient, labels=[design.unit], extra=columns, question=question, doses=True
    ).frame
    for name in columns if isinstance(design, PanelDesign) else ():
        units = frame[name].groupby(frame[design.unit], observed=True)
        if (mixed := units.nunique() > 1).any():
            raise StudyError(
                f"`heterogeneity` names `{name}`, which changes within a `{design.unit}`, such as "
                f"`{mixed.idxmax()}`. Use a column that is fixed for each, such as its value "
                "before adoption."
            )
        frame[name] = units.transform("first")
    return frame


def _subgroups(
    frame: pd.DataFrame, study: Study, column: str, cut: int | tuple[float, ...] | None
) -> Iterator[tuple[str, np.ndarray, str]]:
    """Each level that has treated rows, with its rows' positions in the table, and a note."""
    assert isinstance(study.design, Followed) and study.question
    units, t = frame[study.design.unit], frame[study.question.treatment]
    control = t.groupby(units, observed=True).transform("nunique").eq(1) & t.eq(t.min())
    names, codes = levels_of(frame[column], cut)
    dropped = column in study.covariates and study.data.missing == "drop"
    for code, name in enumerate(names):
        members = codes(frame[column]) == code
        if control[members].all() or (dropped and frame[column][members].isna().all()):
            continue
        borrows = control.any() and not control[members].any()
        yield name, frame.index[members | (control & borrows)].to_numpy(), _BORROWED * int(borrows)


def _within(
    prepared: Prepared, whole: Comparison, table: Table, candidates: Mapping[str, Model]
) -> tuple[dict[str, int], Estimate]:
    """The numbers of treated and of untreated rows, and the effect on the answer's scale."""
    study, definition = prepared.study, whole.samples["panel"][0].definition
    assert study.question
    question = study.question.model_copy(update={"outcome": (whole.outcome,)})
    request = Request(study, question, outcomes={whole.outcome: definition})
    own = prepared.design.prepare(table, request, fit=True)
    (comparison,) = own.comparisons
    names = comparison.candidates(candidates)
    name = next((name for name in names if not why_not(name, comparison)), names[0])
    task = replace(next(own.tasks(comparison, "panel")), quick=True)
    findings, fit = attempt(name, candidates[name], comparison, "valid", [task])
    if fit is None:
        raise NotApplicable(findings["estimates"]["note"].iloc[0])
    result, panel = on_scale(fit, task.sample), task.sample
    if not isfinite(result.ci_high - result.ci_low):
        raise NotApplicable(result.note or "Untreated, it is not clearly above zero.")
    treated = panel.only(panel.d).individuals
    return {"treated": treated, "control": panel.individuals - treated}, result


def _equality(found: list[Estimate]) -> float:
    """Errors are read off the intervals. Subgroups that share controls or groups share some of
    their errors, which makes this test err on the side of finding nothing."""
    if len(found) < 2:
        return np.nan
    values, dof = np.transpose([(each.estimate, each.dof) for each in found])
    se = np.array([(each.ci_high - each.ci_low) / 2 / critical(each.dof) for each in found])
    squares = se**-2 @ (values - np.average(values, weights=se**-2)) ** 2
    return welch(squares / (len(found) - 1), se, dof)
