"""The further analyses in one table, with an allowance for their number. Fits nothing."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from math import inf, nan
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from whymake.analysis.further.answer import KEPT, Analysed
from whymake.data.rows.unused import without_columns
from whymake.spec.analyses import Analysis
from whymake.spec.findings import Conclusion, Findings
from whymake.spec.plan import Failure
from whymake.spec.results import Answer
from whymake.spec.settings.outcomes import PLAIN
from whymake.spec.settings.question import threshold_for
from whymake.spec.tables import TABLES
from whymake.stats.intervals import bonferroni, critical


def gather(
    main: Conclusion,
    parts: Sequence[Analysed | Failure],
    analyses: Sequence[Analysis],
    independent: bool,
    for_each: str | None = None,
) -> Conclusion:
    """The main conclusion as it was, and beside it those of the further analyses."""
    pairs = list(zip(analyses, parts, strict=True))
    answers = {
        analysis.name: _unanswered(analysis) if isinstance(part, Failure) else part.answers
        for analysis, part in pairs
    }
    family = sum(map(len, answers.values()))
    rows = [row for each, part in pairs for row in _rows(each, answers[each.name], part, family)]
    table = pd.DataFrame(rows).reindex(columns=list(TABLES["analyses"].columns))
    table = table.astype({"n": "Int64", "estimate": float, "ci_low": float, "ci_high": float})
    found = [main.findings, Findings.of(analyses=table)]
    found += [_details(each.name, part) for each, part in pairs if isinstance(part, Analysed)]
    if independent:
        found.append(Findings.of(analysis_differences=pd.DataFrame(_differences(table))))
    tables = dict(Findings.merge(found).tables)
    for name in {"notices", "analysis_notices"} & set(tables):
        tables[name] = without_columns(tables[name], [for_each])
    return replace(main, findings=Findings.merge([Findings(tables)]), further=answers)


def _unanswered(analysis: Analysis) -> list[Answer]:
    question = analysis.settings.question
    assert question is not None
    unknown: dict[str, Any] = dict.fromkeys(("contrast", "control", "treated"), "")
    unknown |= dict.fromkeys(("estimate", "ci_low", "ci_high"))
    return [
        Answer(
            outcome=outcome,
            estimator=analysis.settings.primary or "",
            estimand=question.estimand or "",
            adjusted_for=[],
            threshold=threshold_for(question.threshold, outcome),
            verdict="unreliable",
            failed=[],
            unchecked=[],
            level=question.level,
            scale=analysis.settings.outcomes.get(outcome, PLAIN).scale or "absolute",
            **unknown,
        )
        for outcome in question.outcome
    ]


def _rows(
    analysis: Analysis, answers: Sequence[Answer], part: Analysed | Failure, family: int
) -> Iterator[dict[str, Any]]:
    if isinstance(part, Failure):
        fits: list[Any] = [{"status": "failed", "note": part.reason}] * len(answers)
    else:
        fits = part.fits.to_dict("records")
    for answer, fit in zip(answers, fits, strict=True):
        ends = bonferroni(*answer.ends, family, fit.get("dof", inf), answer.level)
        outer = (nan, nan) if answer.estimate is None else map(float, ends)
        yield {
            "analysis": analysis.name,
            **{k: ", ".join(v) if isinstance(v, list) else v for k, v in asdict(answer).items()},
            **dict(zip(("control", "treated"), answer.compared.names, strict=True)),
            **dict(zip(("family_low", "family_high"), outer, strict=True)),
            **{key: fit.get(key) for key in ("n", "status", "note")},
            "segment": analysis.segment,
            "where": analysis.settings.data.where or "",
        }


def _details(name: str, part: Analysed) -> Findings:
    """Under names of their own, so that no reader of the main tables takes them for its rows."""
    tables = {}
    for kept in KEPT:
        columns = list(TABLES[f"analysis_{kept}"].columns)
        rows = part.findings[kept].assign(analysis=name)
        tables[f"analysis_{kept}"] = rows.reindex(columns=columns, fill_value="")
    return Findings(tables)


def _differences(table: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """Cochran's Q among the reliable segments that ask the same thing.

    Standard errors are read off the intervals, so that they carry whatever widened those.
    """
    se = (table["ci_high"] - table["ci_low"]) / 2 / critical()
    sound = table["segment"] & (table["verdict"] != "unreliable") & (se > 0)
    keys = ["outcome", "contrast", "estimand"]
    for labels, rows in table[sound].groupby(keys, sort=False):
        if len(rows) > 1:
            weights, estimates = se[rows.index] ** -2, rows["estimate"]
            q = float(weights @ (estimates - np.average(estimates, weights=weights)) ** 2)
            found = {"segments": len(rows), "q": q, "p": float(chdtrc(len(rows) - 1, q))}
            yield dict(zip(keys, labels, strict=True)) | found
