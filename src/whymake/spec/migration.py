"""What earlier releases did not store, filled in as their results are loaded.

This is the one place where a fact is recovered from a label.
"""

from collections.abc import Callable
from math import nan
from typing import Any

import pandas as pd

from whymake.spec.contrasts import PER_UNIT, Contrast
from whymake.spec.findings import Findings
from whymake.spec.results import Answer
from whymake.spec.tables import TABLES, TAGS

_LATER_COLUMNS: dict[tuple[str, str], Callable[[pd.DataFrame], Any]] = {
    ("cutoff_bins", "fuzzy"): lambda t: not t["uptake"].eq(t["side"] == "treated").all(),
    ("cutoff_results", "answer"): lambda t: True,
    ("models", "binary"): lambda t: t["measure"] == "log loss",
    ("scenario_paths", "start"): lambda t: t["path"].str.partition(" → ")[0],
    ("synthetic_path", "gap"): lambda t: t["actual"] - t["synthetic"],
}
"""How to work out a column from a table that was stored without it."""


def migrate_table(name: str, table: pd.DataFrame) -> pd.DataFrame:
    """Add the declared columns that it lacks, blank if they cannot be worked out. Drop nothing."""
    columns = TABLES[name].columns if name in TABLES else {}
    lacking = {
        column: _LATER_COLUMNS.get((name, column), "" if kind is str else nan)
        for column, kind in columns.items()
        if column not in table and column not in TAGS
    }
    return table.assign(**lacking) if lacking else table


def migrate_answer(stored: dict[str, Any], findings: Findings) -> Answer:
    if "control" not in stored:
        contrast = _contrast(stored["contrast"], findings.where(outcome=stored["outcome"]))
        stored = stored | {"control": contrast.control, "treated": contrast.treated}
    return Answer(**stored)


def _contrast(label: str, findings: Findings) -> Contrast:
    """An arm's own name may hold ` vs `, so the cut is the one that leaves two known arms."""
    if label == PER_UNIT.label:
        return PER_UNIT
    words = label.split(" vs ")
    cuts = [(" vs ".join(words[at:]), " vs ".join(words[:at])) for at in range(1, len(words))]
    arms = set(findings["attrition"]["arm"])
    control, treated = max(cuts, key=arms.issuperset)
    if "treatment" in set(findings["data_summary"]["role"]):  # Only a dose is summarised.
        return Contrast(float(control), float(treated))
    return Contrast(control, treated)
