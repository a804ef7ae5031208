"""Narrowing a table to the analysis rows, with a count of each loss by arm and reason."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from whymake.data.counts import expanded
from whymake.data.rows.kinds import ends_with_total, more_values_than
from whymake.data.rows.unused import unused_notice
from whymake.data.rows.where import Filter
from whymake.data.table import Table
from whymake.data.table.cells import kept_apart
from whymake.data.table.labels import as_category
from whymake.spec.errors import StudyError, did_you_mean, listing
from whymake.spec.findings import Findings
from whymake.spec.settings.data import Data
from whymake.spec.words import count

MOST_ARMS = 50
SURELY_A_DOSE = 20
"""A treatment with more numbers than this is a dose, with no notice."""
ALL, UNKNOWN = "all", "(blank)"
"""Arms in the attrition table: of a study without arms, and of rows that lack a treatment."""
_STOPPING = ("stop", "indicator")
"""The values of `data.missing` under which no row is dropped for a blank."""


class RowSelection:
    """Starts with the rows that pass `data.where`."""

    def __init__(self, table: Table, data: Data, columns: Sequence[str], arm: str | None) -> None:
        self.table, self.data = replace(expanded(table, data), data=data), data
        _check_names(table, data)
        where = Filter.parse(data.where, table.columns) if data.where else None
        design = [*filter(None, [arm]), *data.structural, *(where.columns if where else ())]
        self.frame, self.notices = self.table.read([*columns, *design])
        if self.frame.empty:
            raise StudyError("The table has no rows.")
        self.time: pd.Series | None = None
        """The column `data.time`, once the rows are settled."""
        self._size = len(self.frame)
        self._losses: list[tuple[str, pd.Index]] = []
        for name in where.matched if where else ():
            self.keep_apart(name)
        if arm and not more_values_than(self.frame[arm], SURELY_A_DOSE):
            self.keep_apart(arm)
        self._arms = self.frame[arm] if arm else None
        if where:
            self._filter(where)
        else:
            self._refuse_totals()

    def count(self, rows: pd.Series | np.ndarray | None = None) -> int:
        """How many rows these stand for. Left out, all that are left."""
        rows = np.ones(len(self.frame), bool) if rows is None else np.asarray(rows, bool)
        counts = self.table.counts
        return int(rows.sum() if counts is None else counts[self.frame.index[rows]].sum())

    def keep_apart(self, name: str) -> None:
        """For a column that names things: make it labels if it has both `1.1` and `1.10`."""
        column = self.frame[name]
        labels = self.table.as_typed(column)
        if labels is not column and labels.nunique() > column.nunique():
            self.frame[name] = labels
            self.notices.append(kept_apart(name))

    def remove(self, losses: Mapping[str, pd.Series | np.ndarray]) -> None:
        """Remove rows, given by reason. A row is counted under the first reason that takes it."""
        kept = np.ones(len(self.frame), bool)
        for reason, rows in losses.items():
            lost = kept & np.asarray(rows, bool)
            kept &= ~lost
            if not kept.any():
                raise StudyError(
                    f"No rows are left: the last {self.count(lost):,} were lost as “{reason}”."
                )
            if lost.any():
                self._losses.append((reason, self.frame.index[lost]))
        if not kept.all():
            # A column at a time, so that the table is never held twice.
            old = {name: column.array for name, column in self.frame.items()}
            self.frame = pd.DataFrame(index=self.frame.index[kept])
            new = {name: old.pop(name)[kept] for name in list(old)}
            self.frame = pd.DataFrame(new, self.frame.index, copy=False)

    def remove_blanks(
        self, names: Sequence[str], *, imputable: bool = True, flags: Sequence[str] = ()
    ) -> None:
        """Apply `data.missing` to these columns, of which `flags` could have an indicator."""
        blank = blanks(self.frame, names)
        if blank.empty:
            return
        rows = blank.any(axis=1)
        for name in blank.columns[blank.all()]:
            raise StudyError(f"`{name}` is empty in every row. Fill it in, or leave it out.")
        if self.data.missing in _STOPPING:
            raise StudyError(self._blanks_message(blank, imputable, flags))
        lost, total = self.count(rows), self.count()
        self.remove({f"no value for {name}": blank[name] for name in blank})
        self.notices.append(
            f"Dropped {lost:,} of {count(total, 'row')} ({lost / total:.1%}) for empty "
            f"cells in {listing(blank)}. If they differ from the rest, the answer is biased."
        )

    def note_unused(self, besides: Sequence[str] = ()) -> None:
        used = {*self.frame, *besides, *self.table.used, self.data.counts}
        if unused := [name for name in self.table.columns if name not in used]:
            self.notices.append(unused_notice(unused))

    def findings(self, by_arm: bool = True) -> Findings:
        """The `attrition` table, and the notices so far."""
        arms = pd.Series(pd.Categorical.from_codes(np.zeros(self._size, int), [ALL]))
        if by_arm and self._arms is not None and not more_values_than(self._arms, MOST_ARMS):
            arms = as_category(self._arms)
            if arms.hasnans:
                arms = arms.cat.set_categories(arms.cat.categories.union([UNKNOWN], sort=False))
                arms = arms.fillna(UNKNOWN)
        codes, names, counts = arms.cat.codes.to_numpy(), arms.cat.categories, self.table.counts

        def sizes(rows: pd.Index) -> np.ndarray:
            weights = None if counts is None else counts[rows]
            return np.bincount(codes[rows], weights, len(names)).astype(np.int64)

        remaining, steps = sizes(arms.index), []
        for reason, rows in [("in the table", arms.index[:0]), *self._losses]:
            removed = sizes(rows)
            remaining = remaining - removed
            steps += [(arm, reason, removed[i], remaining[i]) for i, arm in enumerate(names)]
        attrition = pd.DataFrame(steps, columns=["arm", "reason", "removed", "remaining"])
        return Findings.of(attrition=attrition) + Findings.notice(*self.notices)

    def _blanks_message(self, blank: pd.DataFrame, imputable: bool, flags: Sequence[str]) -> str:
        names, rows = list(blank), self.count(blank.any(axis=1))
        lines = [f"Empty cells affect {rows:,} of {count(self.count(), 'row')}:"]
        for index, name in enumerate(names[:12]):
            cell = f", such as {self.table.cite(name, blank[name].idxmax())}" if index < 3 else ""
            lines.append(f"- `{name}`: {self.count(blank[name]):,}{cell}")
        if names[12:]:
            lines.append(f"- and {listing(names[12:])}")
        policies = "`drop` or `impute`" if imputable else "`drop`"
        remedy = f"Fill them in, or set `data.missing` to {policies}."
        if self.data.missing == "indicator":
            remedy = (
                "`missing: indicator` is only for the covariates of a question. Fill these in or "
                f"leave their rows out, as `data.query` can, or set `data.missing` to {policies}."
            )
        elif any(name in flags for name in names):
            remedy += " If a blank covariate means “none”, set it to `indicator`."
        return "\n".join([*lines, remedy])

    def _filter(self, where: Filter) -> None:
        passed, columns = where.test(self.frame, self.table), list(where.columns)
        if passed.iloc[-1:].any():
            self._refuse_totals()
        undecided = passed.isna()
        if undecided.any():
            rows = count(self.count(undecided), "row")
            if self.data.missing in _STOPPING:
                name, cells = next(blanks(self.frame.loc[undecided, columns], columns).items())
                raise StudyError(
                    f"`data.where` cannot judge {rows}: `{name}` has "
                    f"{self.table.cite(name, cells.idxmax())}. Say what to do with `is blank` or "
                    "`is not blank`, or set `data.missing: drop`."
                )
            self.notices.append(f"Dropped {rows} that the filter could not judge for empty cells.")
        failed = ~passed.fillna(True)
        self.remove({"left out by the filter": failed, "no value for the filter": undecided})

    def _refuse_totals(self) -> None:
        for name, column in self.frame.items():
            if ends_with_total(column):
                raise StudyError(
                    f"`{name}` ends with {self.table.cite(str(name), self._size - 1)}, the sum of "
                    "the rows above. Remove this row of totals."
                )


def blanks(frame: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """Where the empty cells are, in those of these columns that have any."""
    return pd.DataFrame({name: frame[name].isna() for name in names if frame[name].hasnans})


def _check_names(table: Table, data: Data) -> None:
    named = {
        "categorical": data.categorical,
        "numeric": data.numeric,
        "weights": [data.weights],
        "cluster": [data.cluster],
        "time": [data.time],
    }
    for key, names in named.items():
        for name in filter(None, names):
            if name not in table.columns:
                hint = did_you_mean(name, table.columns)
                raise StudyError(f"`data.{key}` names `{name}`, which is not a column.{hint}")
