from dataclasses import replace

import pandas as pd

from tests.report import made
from tests.report.support import run_of, section_html, text_of
from whymake.report import data, record, rows


def test_rows_are_accounted_for_and_described_by_arm():
    frame = pd.DataFrame(
        {
            "offer": [0] * 40 + [1] * 60,
            "bought": [1] * 10 + [0] * 30 + [1] * 30 + [0] * 25 + [None] * 5,
            "region": ["north", "=1+1"] * 50,
        }
    )
    run = run_of(
        frame,
        data={"missing": "drop"},
        question={"treatment": "offer", "outcome": "bought"},
        confounders=["region"],
        estimators=["regression"],
        checks={"repetitions": 0},
    )
    lost = text_of(section_html(run, rows.section, per="run"))
    assert "uses 95 of the table's 100 rows" in lost
    assert "In the table 40 60 100 No value for bought 0 −5 −5 Analysed 40 55 95" in lost
    described = text_of(section_html(run, data.section))
    assert "Control 25%" in described
    assert "Treated 54.5%" in described
    assert "=1+1 20 (50.0%) 27 (49.1%)" in described


def test_the_record_has_the_hashes_but_not_the_address_of_the_data():
    source = "/home/analyst/payroll.csv"
    run = replace(
        made.run(made.answer()),
        settings=made.settings(data={"source": source, "where": "visits > 0"}),
        manifest={"data": {"source": source, "sha256": "abc123"}, "versions": {"pandas": "2.3"}},
    )
    text = text_of(section_html(run, record.reproduction, per="run"))
    assert "payroll" not in text
    for words in ("abc123", "pandas 2.3", "where: visits > 0"):
        assert words in text
