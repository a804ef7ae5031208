import csv
import pickle
import re
import shutil
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.data.support import cohort, customers, notices, opened, spoilt
from whymake.data.table import Table
from whymake.data.table.numerals import read_numbers
from whymake.spec.errors import StudyError

CLEAN = customers()


def as_csv(frame=CLEAN, **options):
    return frame.to_csv(**{"index": False, "lineterminator": "\n", **options})


def money(spell):
    return CLEAN.assign(income=CLEAN["income"].map(lambda x: spell(f"{x:,.2f}")))


def with_line(number, line):
    lines = as_csv().splitlines()
    return "\n".join([*lines[: number - 1], line, *lines[number - 1 :]]) + "\n"


def assert_clean(path, **settings):
    expected = cohort(CLEAN).frame
    pd.testing.assert_frame_equal(cohort(path, **settings).frame, expected, check_exact=True)


def written(tmp_path, text, encoding="utf-8"):
    (tmp_path / "table.csv").write_bytes(text.encode(encoding))
    return tmp_path / "table.csv"


SAVED = {
    "plain": as_csv(),
    "byte-order mark and CRLF": "\ufeff" + as_csv(lineterminator="\r\n"),
    "CR": as_csv(lineterminator="\r"),
    "no last line end": as_csv().rstrip(),
    "semicolons and decimal commas": as_csv(sep=";", decimal=","),
    "commas and quoted decimal commas": as_csv(decimal=","),
    "tabs": as_csv(sep="\t"),
    "bars": as_csv(sep="|"),
    "all quoted": as_csv(quoting=csv.QUOTE_ALL),
    "padded": as_csv().replace(",", " , "),
    "pandas index": as_csv(index=True),
    "title": "Sales, by customer\n\n" + as_csv(),
    "padded title": "Sales;;;;\nExported;2024-01-31;;;\n;;;;\n" + as_csv(sep=";", decimal=","),
    "title with commas": "Sales, costs, visits, regions, days, weeks, years\n" + as_csv(),
    "wordy title": "Sales, costs, visits, regions, days\n\n" + as_csv(),
    "sep line": "sep=;\n" + as_csv(sep=";"),
    "empty rows": with_line(5, "\n  \n,,,,") + ",,,,\n\n",
    "separator ends rows": as_csv().replace("\n", ",\n").replace("y,\n", "y\n", 1),
    "separator ends header": as_csv().replace("y\n", "y,\n", 1),
    "thousands commas": as_csv(money(str)),
    "thousands points": as_csv(
        money(lambda s: s.translate({44: 46, 46: 44})), sep=";", decimal=","
    ),
    "thousands spaces": as_csv(money(lambda s: s.replace(",", "\u00a0"))),
    "currency": as_csv(money("${}".format)),
    "cased labels": as_csv(spoilt(CLEAN, "region", 0, f" {CLEAN['region'][0].upper()} ")),
    "split accents": as_csv().replace("é", "e\u0301", 3),
    "true and false": as_csv(CLEAN.assign(t=CLEAN["t"].map({0: "FALSE", 1: "True"}))),
    "line breaks in notes": as_csv(CLEAN.assign(note='a "b",\nc; d')),
    "a long note": as_csv(CLEAN.assign(note=["a" * 200_000, *"b" * 119])),
    "unused repeated header": as_csv(CLEAN.assign(a=1, b=2).rename(columns={"b": "a"})),
}


@pytest.mark.parametrize("way", SAVED)
def test_any_way_of_saving_gives_the_clean_table(tmp_path, way):
    assert_clean(written(tmp_path, SAVED[way]))


@pytest.mark.parametrize(
    "name",
    [
        "a.CSV",
        "a.csv.gz",
        "a.csv.bz2",
        "a.csv.xz",
        "a.zst",
        "a.zip",
        "a.xlsx",
        "a.parquet",
        "a.dta",
    ],
)
def test_every_format_gives_the_same_numbers(tmp_path, name):
    write = {".xlsx": CLEAN.to_excel, ".parquet": CLEAN.to_parquet}.get(name[1:], CLEAN.to_csv)
    if name == "a.dta":
        CLEAN.astype({"region": "category"}).to_stata(tmp_path / name, version=118)
    elif name == "a.zst":
        with pa.output_stream(tmp_path / name) as file:
            file.write(as_csv().encode())
    else:
        write(tmp_path / name)
    assert_clean(tmp_path / name)
    assert pickle.loads(pickle.dumps(opened(tmp_path / name))).columns[-1] == "y"


@pytest.mark.parametrize("ending", ["xls", "xlsb", "ods"])
def test_other_kinds_of_workbook(tmp_path, ending):
    path = Path(shutil.copy(Path(__file__).parent / "workbooks" / f"two_rows.{ending}", tmp_path))
    found = opened(path).load(["region", "y"]).to_dict("list")
    assert found == {"region": ["north", "São Tomé"], "y": [0.1, -1200]}


def test_short_floats_are_the_numbers_that_were_typed(tmp_path):
    typed = pd.DataFrame({"score": [0.7, 0.1, np.nan, 1234.56]})
    typed.astype("float32").to_stata(tmp_path / "a.dta")
    typed.astype("float32").to_parquet(tmp_path / "a.pq")
    for table in (opened(tmp_path / "a.dta"), opened(tmp_path / "a.pq")):
        assert table.load(["score"]).equals(typed)
    assert Table.of(typed.astype("float32")).load(["score"]).equals(typed)


def test_parts_of_a_parquet_folder_may_differ_in_type(tmp_path):
    (tmp_path / "parts").mkdir()
    CLEAN[:50].astype({"visits": "int8"}).to_parquet(tmp_path / "parts" / "0.parquet")
    CLEAN[50:].astype({"visits": float}).to_parquet(tmp_path / "parts" / "1.snappy")
    assert_clean(tmp_path / "parts")


def test_floats_are_read_to_the_last_bit(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.normal(size=2000) * 10.0 ** rng.integers(-30, 9, 2000), "b": 1})
    for options in ({}, {"sep": ";", "decimal": ","}):
        loaded = opened(written(tmp_path, as_csv(frame, **options))).load(["a"])
        assert loaded["a"].equals(frame["a"])


@given(
    st.lists(st.integers(-(10**12), 10**12), min_size=1, max_size=8),
    st.sampled_from([",.", ".,", " ,", "'."]),
)
def test_any_grouping_of_digits_reads_back(cents, marks):
    texts = [f"{c / 100:,.2f}".translate(str.maketrans(",.", marks)) for c in cents]
    assert list(read_numbers(pa.array(texts), None).values) == [c / 100 for c in cents]


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        (["12.3%", "-4 %"], [0.123, -0.04]),
        (["(1,200.50)", "−3", "12,34,567"], [-1200.5, -3, 1234567]),
        (["5%", "6%", "7"], [0.05, 0.06, np.nan]),
        (["$5", "$6", "€7"], [5, 6, np.nan]),
        (["1.5", "2.5", "1,5", "1,20,0", "-", "1 2"], [1.5, 2.5, *[np.nan] * 4]),
    ],
)
def test_signs_and_units(texts, values):
    np.testing.assert_array_equal(read_numbers(pa.array(texts), ".").values, values)


def test_an_ambiguous_mark_stops_until_it_is_settled(tmp_path):
    path = written(tmp_path, "t;y\n" + "0;950\n1;7\n" * 5 + "1;1.200\n")
    with pytest.raises(StudyError, match=r"`1\.200` in line 12.*data\.decimal"):
        cohort(path, [])
    assert cohort(path, [], decimal=",").frame["y"].iloc[-1] == 1200
    assert cohort(path, [], decimal=".").frame["y"].iloc[-1] == 1.2


def test_thousands_points_among_commas_are_not_taken_for_decimals(tmp_path):
    path = written(tmp_path, "t,y\n" + "0,950\n1,7\n" * 5 + "1,1.200\n")
    with pytest.raises(StudyError, match=r"`1\.200` in line 12.*data\.decimal"):
        cohort(path, [])
    assert cohort(path, [], decimal=",").frame["y"].iloc[-1] == 1200
    for short, long in (("950.000", "1.200"), ("950", "1.234")):
        path = written(tmp_path, f"t,y\n0,{short}\n1,{long}\n")
        assert opened(path).load(["y"])["y"].tolist() == [950, float(long)]


@pytest.mark.parametrize(
    "shape", ["1 {}0 kr", "R$ 1.{}0,50", "{} m2", "{} sq. ft.", "1:{}:00", "USD {}", '="{}"']
)
def test_numbers_with_units_are_not_taken_for_labels(shape):
    with pytest.raises(StudyError, match="numbers with text attached"):
        cohort(CLEAN.assign(visits=(CLEAN["visits"] + 10).map(shape.format)))


@pytest.mark.parametrize("surprises", [1, 2, 5])
def test_late_surprises_in_a_long_file_are_read(tmp_path, surprises):
    frame = pd.DataFrame(np.arange(3600).reshape(600, 6), columns=list("abcdef"))
    frame.iloc[500, :surprises] = 1200
    typed = frame.astype(object)
    typed.iloc[500, :surprises] = "1,200"
    assert opened(written(tmp_path, as_csv(typed))).load("fedcba").equals(frame[list("fedcba")])


@pytest.mark.parametrize("value", ["n/a", "unknown", "12,5", "#DIV/0!", "inf"])
def test_a_stray_value_is_quoted_where_the_user_sees_it(tmp_path, value):
    frame = spoilt(CLEAN, "income", 7, value).assign(note="two\nlines")
    with pytest.raises(StudyError, match=re.escape(f"`{value}` in line 18")):
        cohort(written(tmp_path, "Title\n\n" + as_csv(frame)))
    if value != "#DIV/0!":  # A spreadsheet's error is a blank to its reader.
        frame.to_excel(tmp_path / "a.xlsx", sheet_name="S", startrow=2, startcol=1, index=False)
        with pytest.raises(StudyError, match=re.escape(f"`{value}` in row 11 of the sheet `S`")):
            cohort(tmp_path / "a.xlsx")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (as_csv(sep=" "), r"read from line 1.*data\.delimiter"),
        ("t,income,visits,region,y\n", "no rows"),
        (with_line(9, "1,2,3"), "Line 9 has 3 cells"),
        (with_line(9, "1,1,200,3,north,4"), "Line 9 has 6 cells"),
        (as_csv(CLEAN.assign(x=1).rename(columns={"x": "y "})), "5 and 6 are both called `y`"),
        (as_csv(CLEAN.assign(note="a")).replace(",a\n", ',"a\n', 1), "quotation mark on line 2"),
        (as_csv(CLEAN.assign(note="a")).replace(",a\n", ',"a\n', 2), "quotation mark on line 2"),
        (as_csv() + f",{CLEAN['income'].sum():.2f},,Total,\n", "line 122, the sum"),
    ],
    ids=lambda value: "" if len(value) > 40 else value,
)
def test_a_broken_file_is_explained(tmp_path, text, message):
    with pytest.raises(StudyError, match=message):
        cohort(written(tmp_path, text))


@pytest.mark.parametrize("name", ["a.parquet", "a.xlsx", "a.dta", "a.csv.gz", "a.zip"])
def test_a_damaged_file_is_no_crash(tmp_path, name):
    (tmp_path / name).write_bytes(b"\x01\x02 not what it seems")
    with pytest.raises(StudyError, match=re.escape(name)):
        cohort(tmp_path / name)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named(tmp_path, encoding):
    path = written(tmp_path, as_csv(sep="\t", lineterminator="\r\n"), encoding)
    with pytest.raises(StudyError, match=r"data\.encoding"):
        cohort(path)
    assert_clean(path, encoding=encoding)


def test_the_layout_can_be_set(tmp_path):
    path = written(tmp_path, "a:b:c:d:e\n" + as_csv(sep=":"))
    assert_clean(path, header=2, delimiter=":")


def test_a_sheet_must_be_named_only_if_several_hold_tables(tmp_path):
    path = tmp_path / "a.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"Read me": ["Some", "notes"]}).to_excel(book, sheet_name="N", index=False)
        CLEAN.to_excel(book, sheet_name="2024")
    assert_clean(path)
    with pd.ExcelWriter(path, mode="a") as book:
        customers(seed=1).to_excel(book, sheet_name="Old")
    with pytest.raises(StudyError, match=r"`2024` and `Old`.*data\.sheet"):
        opened(path)
    assert_clean(path, sheet=2024)
    assert_clean(path, sheet=2)


def test_long_ids_stay_apart(tmp_path):
    frame = CLEAN.assign(account=10**18 + np.arange(120) // 2)
    decimals = frame.assign(account=list(map(Decimal, frame["account"])))  # As databases give them.
    for source in (frame, decimals, written(tmp_path, as_csv(frame))):
        assert len(set(cohort(source, cluster="account").cluster)) == 60


def test_codes_that_are_one_number_stay_apart(tmp_path):
    def codes(*texts):
        path = written(tmp_path, as_csv(CLEAN.assign(k=np.resize(texts, 120))))
        labels = cohort(path, ["k"], categorical="k").frame["k"].cat.categories
        assert len(set(cohort(path, cluster="k").cluster)) == len(labels)
        return set(labels)

    assert codes("250.1", "250.10", "7") == {"250.1", "250.10", "7"}
    assert codes("01", "1", "7") == {"01", "1", "7"}
    assert codes("1", "1.0", "07") == {"1", "7"}


def test_blank_words_among_labels(tmp_path):
    def regions(*labels, **settings):
        path = written(tmp_path, as_csv(CLEAN.assign(region=np.resize(labels, 120))))
        return cohort(path, missing="drop", **settings)

    assert len(regions("None", "some", "all").frame) == 120
    assert len(regions("NA", "EU", "APAC").frame) == 120
    assert "`NA` was read as a code" in notices(regions("NA", "EU", "APAC"))
    assert len(regions("NA", "EU", "APAC", blanks="NA").frame) == 80
    assert len(regions("NA", "north", "south").frame) == 80
    assert len(regions("NA", "north", "south", blanks=[]).frame) == 120
    assert "`NA` was read as a label" in notices(regions("NA", "north", "south", blanks=[-999]))


def test_a_sentinel_number_can_stand_for_a_blank(tmp_path):
    frame = spoilt(CLEAN, "income", 3, -999.0)
    for source in (frame, written(tmp_path, as_csv(frame))):
        assert 3 not in cohort(source, missing="drop", blanks=[-999]).frame.index


def test_a_frame_of_any_types_is_read_and_left_alone():
    frame = CLEAN.astype({"t": "boolean", "visits": "Int16", "region": "string", "y": "Float64"})
    frame["income"] = [Decimal(str(value)) for value in CLEAN["income"]]
    frame.index = ["same"] * 120
    before = frame.copy()
    assert_clean(frame)
    assert_clean(CLEAN.convert_dtypes(dtype_backend="pyarrow"))
    assert_clean(CLEAN.astype(object))
    assert_clean(CLEAN.astype({"region": pd.CategoricalDtype(["x", "south", "São Tomé", "north"])}))
    loaded = Table.of(frame).load(["y", "t"])
    loaded.iloc[0] = 9
    pd.testing.assert_frame_equal(frame, before)


def test_dates_are_local_and_alike_in_every_format(tmp_path):
    days = pd.date_range("2024-03-30", periods=3)
    frame = pd.DataFrame({"plain": days, "zoned": days.tz_localize("Europe/Berlin")})
    for table in (Table.of(frame), opened(written(tmp_path, as_csv(frame)))):
        assert table.load(frame.columns).eq(days, axis=0).all(axis=None)
