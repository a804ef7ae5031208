import pandas as pd
import pytest

from whymake.data.rows import select_rows
from whymake.data.rows.where import filter_columns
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
        ("age < 40 and day <= '31/01/2024'", [0, 1]),
        ("age < 40 and day > 01/31/2024", [2]),
        ("age < 40 and day == 31Jan2024", [1]),
        ("age in (-10, 20.0, 3e1) and class not in ('A')", [1, 2]),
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
        ("day > 'last week'", "not a date such as 2024-01-31"),
        ("day > 02/01/2024", "data.day_first"),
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
    where = "class == 'age' or `Net income (€)` > 1"
    assert filter_columns(Table.of(FRAME), where) == ("class", "Net income (€)")


DAYS = pd.DataFrame({"day": pd.date_range("2023-12-20 15:30", periods=30), "n": range(30)})


def kept_days(frame, where, **settings):
    data = Data(source="frame", where=where, **settings)
    return list(select_rows(Table.of(frame), data, numbers=["n"]).frame.index)


@pytest.mark.parametrize(
    "form",
    [
        *("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%Y/%m/%d", "%d%b%Y", "%d-%b-%y", "%B %d, %Y"),
        *("%m/%d/%Y %I:%M %p", "%d%b%Y:%H:%M:%S"),
    ],
)
def test_dates_are_compared_however_the_table_writes_them(form):
    frame = DAYS.assign(day=DAYS["day"].dt.strftime(form), end=pd.Timestamp("2023-12-23"))
    assert kept_days(frame, "day >= 2023-12-30 and day <= 2024-01-02") == [10, 11, 12, 13]
    assert kept_days(frame, "day == 2024-01-02 or day > '17/01/2024'") == [13, 29]
    assert kept_days(frame, "day < end") == [0, 1, 2]
    if "%M" in form:
        assert kept_days(frame, "day < '2023-12-21 15:00'") == [0]


def test_dates_that_do_not_show_their_order_need_it_set():
    frame = pd.DataFrame({"day": ["01/02/2024", "02/01/2024", "03/03/2024"], "n": range(3)})
    with pytest.raises(StudyError, match=r"data\.day_first"):
        kept_days(frame, "day < 2024-01-15")
    assert kept_days(frame, "day < 2024-01-15", day_first=True) == [1]
    assert kept_days(frame, "day < 2024-01-15", day_first=False) == [0]
    assert kept_days(frame, "day > 2024-02-15") == [2]
    assert kept_days(frame, "day == '01/02/2024'") == [0]
