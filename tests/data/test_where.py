import pandas as pd
import pytest

from whymake.data.rows import filter_columns, select_rows
from whymake.data.table import Table
from whymake.spec.errors import StudyError
from whymake.spec.settings.data import Data

FRAME = pd.DataFrame(
    {
        "age": [10, 20, 30, 40],
        "class": ["a", "B", "b", "x and y"],
        "Net income (€)": [-1.5, None, 3, 50],
        "member": [True, False, True, False],
        "answer": ["yes", "no", "no", "yes"],
        "day": pd.to_datetime(["2024-01-01 00:00", "2024-01-31 12:00", "2024-02-01 00:00", None]),
        "stray": ["1", "2", "two", "4"],
    }
)


def kept(where, missing="stop"):
    data = Data(source="frame", where=where, missing=missing)
    return select_rows(Table.of(FRAME), data, numbers=["age"])


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        ("age > 20", [2, 3]),
        pytest.param(f"age < {10**400}", [0, 1, 2, 3], id="beyond floats"),
        ("15 < age <= 3e1", [1, 2]),
        ("age = 10 OR age >= 30 AND NOT member", [0, 3]),
        ("(age > 10) & ~(age == 30) | age <> age", [1, 3]),
        ("class == 'b'", [1, 2]),
        ('class not in ["a", "x and y"]', [1, 2]),
        ("age in (10)", [0]),
        ("member == true", [0, 2]),
        ("answer == true", [0, 3]),
        ("`Net income (€)` is blank", [1]),
        ("`Net income (€)` is not null and `Net income (€)` > -1", [2, 3]),
        ("age == 20 or `Net income (€)` > age", [1, 3]),
        ("age < 40 and day <= 2024-01-31", [0, 1]),
        ("age < 40 and day > '2024-01-31 06:00'", [1, 2]),
        ("stray != 'two'", [0, 1, 3]),
    ],
)
def test_filters(where, rows):
    assert list(kept(where).frame.index) == rows


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("agee > 3", "Did you mean `age`"),
        ("answer == yes", "put it in quotes"),
        ("answer != 'yess'", "Did you mean `yes`"),
        ("age == 'old'", "holds numbers"),
        ("class > 'a'", "no order"),
        ("stray > 1", "`two` in the row with index 2"),
        ("day > '31/01/2024'", "2024-01-31"),
        ("age > 99", "No rows are left"),
        ("age", "must be a comparison"),
        ("class in ('' 'a')", "missing before `a`"),
        ("age >", "could not be read"),
        ("age + 1 > 2", r"`\+` has no meaning"),
        ("age == [1, 2]", "needs `in`"),
        ("'age' > 3", "both values"),
        ("abs(age) > 3", "cannot call functions"),
        ("age[0] > 3", "Only columns and plain values"),
        ("age.real > 3", "no column `age.real`"),
    ],
)
def test_faults_are_explained(where, message):
    with pytest.raises(StudyError, match=message):
        kept(where)


@pytest.mark.parametrize("where", ["`Net income (€)` != 3", "not `Net income (€)` == 3"])
def test_a_blank_is_neither_kept_nor_dropped_silently(where):
    with pytest.raises(StudyError, match="cannot judge 1 row"):
        kept(where)
    rows = kept(where, missing="drop")
    assert list(rows.frame.index) == [0, 3]
    assert list(rows.findings["attrition"]["removed"]) == [0, 1, 1]


def test_only_names_count_as_columns():
    data = Data(source="frame", where="class == 'age' or `Net income (€)` > 1")
    assert filter_columns(Table.of(FRAME), data) == ["class", "Net income (€)"]
