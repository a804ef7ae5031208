"""How two runs differ in what came out: answers, estimates, checks and whole tables."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from whymake.pipeline.metrics import INTERVAL, real
from whymake.spec.errors import listing
from whymake.spec.folder import Run
from whymake.spec.words import count

Labels = tuple[str, ...]
ROUNDING = 1e-9
"""A relative gap that two processors' arithmetic can explain."""


@dataclass(frozen=True)
class ResultValue:
    """A number with its interval, if there is one, and a word such as the verdict."""

    word: str
    interval: tuple[float | None, ...] = (None, None, None)

    @classmethod
    def of(cls, word: str, *interval: Any) -> "ResultValue":
        return cls(word, tuple(float(value) if real(value) else None for value in interval))


@dataclass(frozen=True)
class ChangedResult:
    """One result in both runs. None where a run does not have it."""

    labels: Labels
    before: ResultValue | None
    after: ResultValue | None

    @property
    def shift(self) -> float | None:
        old, new = (each.interval[0] if each else None for each in (self.before, self.after))
        return None if old is None or new is None else new - old


def answers(before: Run, after: Run) -> list[ChangedResult]:
    def readings(run: Run) -> dict[Labels, ResultValue]:
        return {
            (a.outcome, a.contrast): ResultValue.of(a.verdict, a.estimate, a.ci_low, a.ci_high)
            for a in run.answers
        }

    return _moves(readings, before, after)


def estimates(before: Run, after: Run) -> list[ChangedResult]:
    def readings(run: Run) -> dict[Labels, ResultValue]:
        found: dict[Labels, ResultValue] = {}
        for row in run.estimates.to_dict("records"):
            name = row["estimator"] + (" on everything" * (row["adjustment"] == "everything"))
            word = (row["estimand"] if row["status"] == "ok" else row["status"]).replace("_", " ")
            interval = (row[key] for key in INTERVAL)
            found[row["outcome"], row["contrast"], name] = ResultValue.of(word, *interval)
        return found

    return _moves(readings, before, after)


def scenarios(before: Run, after: Run) -> list[ChangedResult]:
    def readings(run: Run) -> dict[Labels, ResultValue]:
        return {
            (row.scenario, row.kind, row.variable): ResultValue.of(
                getattr(row, "verdict", ""), row.change, row.ci_low, row.ci_high
            )
            for row in run.scenarios.itertuples()
        }

    return _moves(readings, before, after)


def checks(before: Run, after: Run) -> list[ChangedResult]:
    """Checks whose status changed. One that came or went counts unless it passed."""

    def readings(run: Run) -> dict[Labels, ResultValue]:
        rows = run.checks.groupby(["outcome", "contrast", "estimator", "check"], sort=False)
        return {
            labels: ResultValue(", ".join(sorted(set(statuses))).replace("_", " "))
            for labels, statuses in rows["status"]
        }

    quiet = (None, ResultValue("pass"))
    return [
        move
        for move in _moves(readings, before, after)
        if move.before != move.after and not (move.before in quiet and move.after in quiet)
    ]


def tables(before: Run, after: Run) -> dict[str, str | None]:
    old, new = (
        {"summary": pd.DataFrame(map(asdict, run.answers)), **run.findings.tables}
        for run in (before, after)
    )
    return {name: _gap(old.get(name), new.get(name)) for name in sorted({*old, *new})}


def _moves(
    readings: Callable[[Run], Mapping[Labels, ResultValue]], *runs: Run
) -> list[ChangedResult]:
    old, new = map(readings, runs)
    return [ChangedResult(labels, old.get(labels), new.get(labels)) for labels in {**old, **new}]


def _gap(old: pd.DataFrame | None, new: pd.DataFrame | None) -> str | None:
    if old is None or new is None:
        return f"only in the {'second' if old is None else 'first'}"
    if apart := sorted(set(old.columns) ^ set(new.columns)):
        return f"only one has {listing(apart)}"
    if len(old) != len(new):
        return f"{count(len(old), 'row')} became {len(new):,}"
    unequal = pd.DataFrame({name: _unequal(old[name], new[name]) for name in old.columns})
    columns = [name for name in unequal if unequal[name].any()]
    if not columns:
        return None
    where = f"{unequal.any(axis=1).sum():,} of {count(len(old), 'row')}, in {listing(columns, 4)}"
    if all(_close(old[name], new[name]) for name in columns):
        return f"{where}, by rounding only"
    return where


def _unequal(old: pd.Series, new: pd.Series) -> np.ndarray:
    if _numeric(old, new):
        first, second = (each.to_numpy(float, na_value=np.nan) for each in (old, new))
        return (first != second) & ~(np.isnan(first) & np.isnan(second))
    # Text, or cells that hold lists. A CSV file does not tell an empty text from none.
    first, second = (each.astype(str).where(each.notna(), "").to_numpy() for each in (old, new))
    return first != second


def _close(old: pd.Series, new: pd.Series) -> bool:
    return _numeric(old, new) and np.allclose(
        old.astype(float), new.astype(float), rtol=ROUNDING, atol=0, equal_nan=True
    )


def _numeric(*columns: pd.Series) -> bool:
    return all(map(pd.api.types.is_numeric_dtype, columns))
