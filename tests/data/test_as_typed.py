"""Labels, codes and dates that look like numbers."""

import numpy as np
import pandas as pd
import pytest

from tests.data.support import cohort, customers, notices, opened
from whymake.data.panel.periods import order_periods
from whymake.data.panel.selection import PanelIndex
from whymake.data.series import number_periods
from whymake.data.table import Table
from whymake.estimators.arms import entry_for
from whymake.spec.errors import StudyError
from whymake.spec.settings.panel import PanelDesign
from whymake.spec.settings.question import Question

CLEAN = customers()
VERSIONS = np.resize(["1.1", "1.10", "1.9"], 120)


def saved(tmp_path, frame):
    frame.to_csv(tmp_path / "a.csv", index=False)
    return tmp_path / "a.csv"


@pytest.mark.parametrize(
    ("where", "first"),
    [("v == 1.10", 1), ("v == '1.10'", 1), ("1.1 == v", 0), ("v not in (1.1, 1.9)", 1)],
)
def test_a_filter_matches_a_label_as_typed(tmp_path, where, first):
    frame = CLEAN.assign(v=VERSIONS)
    path = saved(tmp_path, frame)
    for found in (cohort(path, where=where), cohort(frame, where=where, categorical="v")):
        assert list(found.frame.index) == list(range(first, 120, 3))
    assert "were kept apart" in notices(cohort(path, where=where))


def test_quantities_are_equal_however_they_are_spelt(tmp_path):
    path = saved(tmp_path, CLEAN.assign(v=VERSIONS))
    assert len(cohort(path, where="v == 1.10", numeric="v").frame) == 80
    assert len(cohort(path, where="v <= 1.10").frame) == 80
    assert set(cohort(path, ["v"], where="v != 0").frame["v"]) == {1.1, 1.9}


def test_arms_are_as_typed(tmp_path):
    path = saved(tmp_path, CLEAN.assign(t=VERSIONS))
    found = cohort(path, question={"control": 1.1, "treated": "1.10"})
    assert found.contrasts[0].label == "1.10 vs 1.1"
    assert list(found.frame["t"]) == [version for version in VERSIONS if version != "1.9"]
    assert entry_for("1.10", {"1.1": 0.2, "1.10": 0.8}, "checks.allocation") == 0.8


def test_a_leading_zero_makes_codes_wherever_it_first_shows(tmp_path):
    codes = np.append(np.resize(["90210", "10001", "."], 590), ["01234"] * 10)
    frame = customers(600).assign(area=codes)
    for source in (frame, saved(tmp_path, frame)):
        found = cohort(source, ["area"], missing="drop")
        assert list(found.frame["area"].cat.categories) == ["01234", "10001", "90210"]
        assert "leading zeros, as in `01234`" in notices(found)
        assert cohort(source, ["area"], missing="drop", numeric="area").frame["area"].min() == 1234
        assert len(cohort(source, missing="drop", where="area in (01234)").frame) == 10


def test_leading_zeros_do_no_harm_where_a_number_is_needed():
    frame = CLEAN.assign(y=CLEAN["visits"].map("{:04}".format), t=CLEAN["t"].map("{:02}".format))
    found = cohort(frame, ["income"], where="y >= 0")
    assert list(found.frame["y"]) == list(CLEAN["visits"])
    assert found.contrasts[0].label == "1 vs 0"


@pytest.mark.parametrize("form", ["%d%b%Y", "%d-%b-%y", "%d %B %Y", "%b %d, %Y", "%d%b%Y %H:%M"])
def test_dates_with_a_months_name_are_dates(form):
    days = pd.Series(np.resize(pd.date_range("2024-03-05", periods=4, freq="40D"), 120))
    frame = CLEAN.assign(day=days.dt.strftime(form).str.upper())
    assert Table.of(frame).load(["day"])["day"].eq(days).all()
    with pytest.raises(StudyError, match="`day` holds dates"):
        cohort(frame, ["day"])


def layout(tmp_path, periods, listed=()):
    frame = pd.DataFrame({"unit": 1, "time": periods, "d": np.resize([0, 1], len(periods))})
    table = opened(saved(tmp_path, frame))
    panel = PanelDesign(kind="panel", unit="unit", time="time", periods=listed)
    return PanelIndex(table, table.data, panel, Question(treatment="d", outcome="y"))


MONTHS = pd.date_range("2019-08-01", periods=18, freq="MS")
WEEKS = pd.date_range("2023-11-05", periods=18, freq="7D")


@pytest.mark.parametrize(
    "periods",
    [
        *(MONTHS.strftime(form) for form in ("%m.%Y", "%m%Y", "%Y%m", "%y%m", "%b%Y", "%Y.%m")),
        *(WEEKS.strftime(form) for form in ("%d%m%Y", "%m%d%Y", "%Y%m%d", "%d%b%Y", "%V.%G")),
        *(WEEKS.strftime(form) for form in ("%d/%m/%y", "%y%m%d")),
        [f"{day.year}.{day.month}" for day in MONTHS],
        ["2020.8", "2020.9", "2020.10"],
        ["2020.25", "2020.5", "2020.75", "2021.0"],
        ["001", "002", "010"],
        range(101, 300, 7),
    ],
    ids=lambda periods: str(periods[0]),
)
def test_periods_are_in_order_of_time(tmp_path, periods):
    assert list(layout(tmp_path, list(periods)).cells) == list(range(len(periods)))


@pytest.mark.parametrize("form", ["%m.%Y", "%m%Y", "%d%m%Y"])
def test_periods_that_a_spreadsheet_turned_into_numbers(form):
    numbers = pd.Series(pd.to_numeric((MONTHS + pd.Timedelta(days=14)).strftime(form)), name="t")
    assert list(order_periods(numbers)[0]) == list(number_periods(numbers)) == list(range(18))


@pytest.mark.parametrize(
    "periods",
    [
        ["01022024", "02012024", "03032024"],
        *(MONTHS.strftime(form) for form in ("%m%y", "%m.%y")),
        WEEKS.strftime("%d%m%y"),
        ["2020.9", "2020.1", "2020.11"],
        ["29.01", "30.01", "31.01", "01.02"],
        ["23.12", "30.12", "06.01", "13.01"],
    ],
    ids=lambda periods: str(periods[0]),
)
def test_periods_that_can_be_read_in_two_orders_must_be_listed(tmp_path, periods):
    with pytest.raises(StudyError, match=r"more than one order.*design\.periods"):
        layout(tmp_path, list(periods))
    found = layout(tmp_path, list(periods), listed=list(periods))
    assert list(found.cells) == list(range(len(periods)))


def test_dates_can_be_listed_as_the_table_spells_them(tmp_path):
    days = list(WEEKS.strftime("%d%b%Y"))
    assert list(layout(tmp_path, days, listed=days[::-1]).cells) == list(range(18))[::-1]
