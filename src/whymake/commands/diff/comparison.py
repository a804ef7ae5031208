"""How two runs differ: in what went in, and in what came out."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from typing import Any, Generic, Self, TypeVar

import numpy as np
import pandas as pd

from whymake.pipeline.metrics import INTERVAL, flat_settings, real
from whymake.spec.errors import listing
from whymake.spec.folder import Run
from whymake.spec.words import count

Labels = tuple[str, ...]
T = TypeVar("T")
ROUNDING = 1e-9
"""A relative gap that two processors' arithmetic can explain."""
_TOPICS = {
    "Data": "data",
    "Rows": "",
    "Graph": "graph",
    "Adjustment set": "",
    "Primary": "",
    "Settings": "settings",
    "Code": "code",
    "Versions": "package versions",
}
"""What to blame for a change in each input. Nothing, if it only follows from another."""


@dataclass(frozen=True)
class ResultValue:
    """A word such as the verdict, and a number with its interval if there is one."""

    word: str
    interval: tuple[float | None, ...] = (None, None, None)

    @classmethod
    def of(cls, word: str, *interval: Any) -> Self:
        return cls(word, tuple(float(value) if real(value) else None for value in interval))


@dataclass(frozen=True)
class Paired(Generic[T]):
    """One input or result in both runs. None where a run does not have it."""

    labels: Labels
    before: T | None
    after: T | None


@dataclass(frozen=True)
class Difference:
    before: Run
    after: Run
    tables: dict[str, str | None]
    """How each table differs, or None if it is identical."""

    @property
    def same(self) -> bool:
        """Whether every answer and table is identical, to the last bit."""
        return not any(self.tables.values())

    def pairs(self, read: Callable[[Run], Mapping[Labels, T]]) -> list[Paired[T]]:
        old, new = read(self.before), read(self.after)
        return [Paired(labels, old.get(labels), new.get(labels)) for labels in {**old, **new}]

    @property
    def changes(self) -> list[Paired[str]]:
        """In what went in, labelled by topic and name."""
        # An estimator that only one run has is one change, not one for each of its options.
        lone = self.before.settings.chosen.keys() ^ self.after.settings.chosen
        options = tuple(f"estimators.{name}." for name in lone)
        pairs = (pair for pair in self.pairs(_inputs) if not pair.labels[1].startswith(options))
        changed = (pair for pair in pairs if pair.before != pair.after)
        return sorted(changed, key=lambda pair: list(_TOPICS).index(pair.labels[0]))

    @property
    def steps(self) -> tuple[list[str], list[str]]:
        """Those whose content keys differ, or that only one run has, and then the rest."""
        old, new = self.before.manifest["steps"], self.after.manifest["steps"]
        kept = [step for step in new if old.get(step) == new[step]]
        return [step for step in {**new, **old} if step not in kept], kept

    @property
    def checks(self) -> list[Paired[ResultValue]]:
        """Those whose status changed. One that came or went counts unless it passed."""
        quiet = {None, ResultValue("pass")}
        changed = (pair for pair in self.pairs(_checks) if pair.before != pair.after)
        return [pair for pair in changed if not {pair.before, pair.after} <= quiet]

    @property
    def cause(self) -> str:
        """The likely reason that the results differ, as a sentence."""
        if self.same:
            return "The results are identical."
        topics = [pair.labels[0] for pair in self.changes if pair.labels != ("Code", "report")]
        if causes := [cause for topic, cause in _TOPICS.items() if cause and topic in topics]:
            return f"Likely cause: a change in the {', and in the '.join(causes)}."
        return (
            "The data, settings, code and package versions are the same. Either a result file "
            "was edited, or the runs were made on processors that round differently."
        )


def compare(before: Run, after: Run) -> Difference:
    old, new = (
        {"summary": pd.DataFrame(map(asdict, run.answers)), **run.findings.tables}
        for run in (before, after)
    )
    gaps = {name: _gap(old.get(name), new.get(name)) for name in sorted({*old, *new})}
    return Difference(before, after, gaps)


def answers(run: Run) -> dict[Labels, ResultValue]:
    return {
        (a.outcome, a.contrast): ResultValue.of(a.verdict, a.estimate, a.ci_low, a.ci_high)
        for a in run.answers
    }


def decisions(run: Run) -> dict[Labels, ResultValue]:
    return {(row.contrast,): ResultValue(row.decision) for row in run.decisions.itertuples()}


def analyses(run: Run) -> dict[Labels, ResultValue]:
    return {
        (a.outcome, a.contrast, name): ResultValue.of(
            a.verdict if a.contrast else "not run", a.estimate, a.ci_low, a.ci_high
        )
        for name, answers in run.further.items()
        for a in answers
    }


def estimates(run: Run) -> dict[Labels, ResultValue]:
    found: dict[Labels, ResultValue] = {}
    for row in run.estimates.to_dict("records"):
        name = row["estimator"] + (" on everything" * (row["adjustment"] == "everything"))
        word = (row["estimand"] if row["status"] == "ok" else row["status"]).replace("_", " ")
        found[row["outcome"], row["contrast"], name] = ResultValue.of(word, *map(row.get, INTERVAL))
    return found


def scenarios(run: Run) -> dict[Labels, ResultValue]:
    return {
        (row.scenario, row.kind, row.variable): ResultValue.of(
            getattr(row, "verdict", ""), row.change, row.ci_low, row.ci_high
        )
        for row in run.scenarios.itertuples()
    }


def changes(run: Run) -> dict[Labels, ResultValue]:
    return {
        (row.change, row.variable): ResultValue.of(
            row.verdict, row.contribution, row.ci_low, row.ci_high
        )
        for row in run.changes.itertuples()
    }


def _checks(run: Run) -> dict[Labels, ResultValue]:
    rows = run.checks.groupby(["outcome", "contrast", "estimator", "check"], sort=False)
    return {
        labels: ResultValue(", ".join(sorted(set(statuses))).replace("_", " "))
        for labels, statuses in rows["status"]
    }


def _inputs(run: Run) -> dict[Labels, str]:
    used = run.estimates.dropna(subset="n").groupby(["outcome", "contrast"], sort=False)["n"].max()
    # The result of a query over files follows from them and the settings.
    checksums = run.manifest["data"].get("sources") or {"sha256": run.manifest["data"]["sha256"]}
    checksums = checksums | run.manifest["data"].get("further", {})
    facts = {
        "Data": {name: sha256[:12] for name, sha256 in checksums.items()},
        "Rows": {", ".join(labels): f"{int(n):,}" for labels, n in used.items()},
        "Graph": _graph(run),
        "Adjustment set": {
            each.outcome: ", ".join(sorted(each.adjusted_for)) or "nothing" for each in run.answers
        },
        "Primary": {each.outcome: each.estimator for each in run.answers},
        "Settings": {k: text for k, text in flat_settings(run.settings).items() if k != "graph"},
        "Code": {part: key[:12] for part, key in run.manifest["code"].items()},
        "Versions": run.manifest["versions"],
    }
    return {(topic, name): text for topic, each in facts.items() for name, text in each.items()}


def _graph(run: Run) -> dict[str, str]:
    """Its nodes and edges, so that layout, order and comments count for nothing."""
    if run.settings.graph is None:
        return {}
    from whymake.graph.read import read_graph

    dag = read_graph(run.settings.graph)
    nodes = {node: "unmeasured" if node in dag.unmeasured else "measured" for node in dag.graph}
    edges = {f"{cause} -> {effect}": "drawn" for cause, effect in sorted(dag.graph.edges)}
    return dict(sorted(nodes.items())) | edges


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
