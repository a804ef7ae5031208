"""Tables are declared, so a wrong name is an error and never an empty result."""

import re

import pandas as pd
import pytest

from whymake import StudyError
from whymake.spec.assets import PACKAGE
from whymake.spec.findings import Findings
from whymake.spec.tables import TABLES


@pytest.mark.parametrize("read", [Findings.__getitem__, Findings.__contains__])
def test_reading_an_unknown_table_suggests_the_nearest(read):
    with pytest.raises(StudyError, match=r"no result table `balence`. Did you mean `balance`"):
        read(Findings().where(outcome="y"), "balence")


def test_narrowing_by_an_unknown_column_suggests_the_nearest():
    with pytest.raises(StudyError, match=r"`contrats`. Did you mean `contrast`"):
        Findings().where(contrats="1 vs 0")


def test_writing_an_unknown_table_or_column_suggests_the_nearest():
    with pytest.raises(ValueError, match=r"table `drifts`.*Did you mean `drift`"):
        Findings.of(drifts=pd.DataFrame({"bias": [1.0]}))
    with pytest.raises(ValueError, match=r"column `bais` of `drift`.*Did you mean `bias`"):
        Findings.of(drift=pd.DataFrame({"bais": [1.0]}))
    with pytest.raises(ValueError, match=r"column `outcomes`.*Did you mean `outcome`"):
        Findings.notice("Read this.").tag(outcomes="y")


def test_a_table_that_was_not_made_has_its_columns_and_no_rows():
    holes = Findings()["holes"]
    assert "holes" not in Findings()
    assert list(holes) == [
        "outcome",
        "contrast",
        "estimator",
        "hole",
        "lacks",
        "rows",
        "share",
        "real",
    ]
    assert [holes[name].dtype.kind for name in ("hole", "rows", "share", "real")] == list("Oifb")
    holes["mine"] = 1
    assert "mine" not in Findings()["holes"]


def test_the_source_reads_only_declared_tables():
    """Those in rare branches too, which no study in these tests may reach."""
    source = "".join(path.read_text("utf-8") for path in PACKAGE.rglob("*.py"))
    read = re.findall(r'(?:findings\[|shows\()"(\w+)"|"(\w+)" (?:not )?in [\w.]*findings\b', source)
    assert len(read) > 50
    assert {first or second for first, second in read} <= set(TABLES)
