"""What tests share: the public reference data, and whole studies in memory."""

import json
import os
from pathlib import Path

import pandas as pd
import pytest

from whymake.analysis.api import analyse
from whymake.data.table import Table
from whymake.spec.checks import CHECKS
from whymake.spec.load import validate

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("WHYMAKE_REFERENCE_DATA", ROOT.parent / "shared" / "data"))


def public_path(name):
    if not (DATA / name).exists():
        pytest.skip(f"the reference file {name} is absent; set WHYMAKE_REFERENCE_DATA")
    return DATA / name


def public(name):
    return pd.read_csv(public_path(f"{name}.csv"))


def reference(name, check):
    """`{estimate, se, ci}` as recomputed with an independent library."""
    return json.loads(public_path("reference.json").read_text())[name][check]


def study(frame, **settings):
    """Every step up to the conclusion. Fails if a check broke, which a run would only record."""
    settings["data"] = {"source": "frame", **settings.get("data", {})}
    conclusion = analyse(Table.of(frame), validate(settings))
    messages = conclusion.findings["checks"]["message"]
    assert not [message for message in messages if message.startswith("The check broke")]
    assert "It gave no result for this study." not in set(messages)
    for each in conclusion.findings["checks"].query("status == 'fail'").itertuples():
        sign = {"below": 1, "above": -1, None: 0}[CHECKS[each.check].passes]
        assert not sign * (each.value - each.limit) < 0, f"{each.check} failed within its limit"
    return conclusion


def row(table, **labels):
    """The one row of a result table that has these labels."""
    for key, label in labels.items():
        table = table[table[key] == label]
    assert len(table) == 1, f"{len(table)} rows match {labels}"
    return table.iloc[0]
