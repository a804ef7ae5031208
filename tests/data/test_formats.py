"""Statistics packages' files, Feather, JSON, and what spreadsheets put around a table."""

import datetime
import gzip
import json
import shutil
from pathlib import Path

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest

from tests.data.support import cohort, customers, notices, opened
from whymake.spec.errors import StudyError

CLEAN = customers()
ROWS = CLEAN.to_dict("records")
LINES = "".join(json.dumps(row) + "\n" for row in ROWS)


def assert_clean(path, expected=CLEAN, **settings):
    found = cohort(path, **settings)
    pd.testing.assert_frame_equal(found.frame, cohort(expected).frame, check_exact=True)
    return notices(found)


def text(content):
    return lambda path: path.write_text(content, "utf-8")


WRITERS = {
    "a.sav": lambda path: pyreadstat.write_sav(CLEAN, path),
    "a.zsav": lambda path: pyreadstat.write_sav(CLEAN, path, compress=True),
    "a.xpt": lambda path: pyreadstat.write_xport(CLEAN, path),
    "a.feather": CLEAN.iloc[:, ::-1].astype({"region": "category"}).to_feather,
    "rows.json": text(json.dumps(ROWS, indent=1)),
    "lists.json": text("\ufeff" + json.dumps(CLEAN.to_dict("list"), ensure_ascii=False)),
    "columns.json": text(json.dumps(CLEAN.to_dict())),
    "quoted.json": text(json.dumps(CLEAN.astype(str).to_dict("records"))),
    "a.jsonl": text(LINES),
    "gaps.ndjson": text(LINES.replace("}\n", ', "tags": [1, {}]}\r\n\n', 9)),
    "a.jsonl.gz": lambda path: path.write_bytes(gzip.compress(LINES.encode())),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_numbers(tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert_clean(tmp_path / name)


def test_categories_as_polars_saves_them(tmp_path):
    codes, labels = pd.factorize(CLEAN["region"])
    region = pa.DictionaryArray.from_arrays(
        codes.astype("uint32"), pa.array(list(labels), pa.string_view())
    )
    table = pa.table(CLEAN.drop(columns="region")).append_column("region", region)
    with pa.ipc.new_file(tmp_path / "a.arrow", table.schema) as file:
        file.write_table(table)
    assert_clean(tmp_path / "a.arrow")


def test_bytes_in_a_file_are_labels_as_from_a_database(tmp_path):
    query = "select uuid() as u, '\\xFF\\x01'::blob as b union all select null, null"
    with duckdb.connect() as connection:
        connection.sql(query).to_parquet(str(tmp_path / "a.parquet"))
    found = opened(tmp_path / "a.parquet").load(["u", "b"])
    assert found.count().tolist() == [1, 1]
    assert found["b"].cat.categories.tolist() == [r"\xff01"]


def test_a_sas_data_set(tmp_path):
    path = Path(shutil.copy(Path(__file__).parent / "workbooks" / "two_rows.sas7bdat", tmp_path))
    found = opened(path).load(["y", "region"]).to_dict("list")
    assert found == {"region": ["north", "São Tomé"], "y": [0.1, -1200]}


def test_a_packed_file_is_read_by_a_library_that_seeks(tmp_path):
    WRITERS["a.sav"](tmp_path / "a.sav")
    (tmp_path / "a.sav.gz").write_bytes(gzip.compress((tmp_path / "a.sav").read_bytes()))
    assert_clean(tmp_path / "a.sav.gz")


@pytest.mark.parametrize("name", ["a.rds", "a.sav", "a.sas7bdat", "a.xpt", "a.feather", "a.json"])
def test_another_kind_of_file_is_told_which_are_read(tmp_path, name):
    (tmp_path / name).write_bytes(gzip.compress(b"X\n\0\0\0\3" * 99))
    with pytest.raises(StudyError, match="CSV, Parquet, Feather, Excel, Stata, SPSS, SAS, JSON"):
        cohort(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", LINES, "Line 2 .*`data.format: jsonl`"),
        ("a.jsonl", json.dumps(ROWS, indent=1), "Line 1 .*`data.format: json`"),
        ("a.json", json.dumps({"data": ROWS}), "with nothing around it"),
        ("a.json", CLEAN.to_json(orient="split"), "with nothing around it"),
        ("a.jsonl", LINES + '{"y": 1, "y": 2}', "`y` twice"),
        ("a.jsonl", LINES.replace('"north"', '["north"]', 1), "`region` holds lists"),
        ("a.json", json.dumps([*ROWS, {"region": {"a": 1}}]), "`region` holds lists"),
        ("a.jsonl", "\n" + LINES + json.dumps(ROWS[0] | {"y": "lost"}), "`lost` in line 122"),
    ],
    ids=lambda value: value[-20:],
)
def test_json_that_is_no_plain_table(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(StudyError, match=message):
        cohort(tmp_path / name)


@pytest.mark.filterwarnings("ignore::UnicodeWarning")
def test_stata_labels_may_hold_a_stray_latin_1_byte(tmp_path):
    CLEAN.to_stata(path := tmp_path / "a.dta", version=118, variable_labels={"y": "cafQ"})
    path.write_bytes(path.read_bytes().replace(b"cafQ", b"caf\xe9"))
    assert len(cohort(path).frame) == len(CLEAN)


@pytest.fixture(params=["dta", "sav"])
def survey(request, tmp_path):
    """Codes for no answer, among quantities, among labels, and beside 0 and 1."""
    frame = CLEAN.assign(region=np.resize([1, 2, 3], 120))
    frame.loc[[3, 4], "visits"], frame.loc[5, "region"], frame.loc[6, "t"] = 999, 99, 99
    labels = {
        "visits": {999: "Refused"},
        "region": {1: "north", 2: "Other", 3: "Other", 99: "Not asked"},
        "t": {0: "No", 1: "Yes", 99: "Not asked"},
    }
    write = getattr(pyreadstat, f"write_{request.param}")
    write(frame, path := tmp_path / f"a.{request.param}", variable_value_labels=labels)
    return path


def test_a_labelled_code_among_quantities_is_named(survey):
    found = cohort(survey, question={"control": "No", "treated": "Yes"})
    assert "In `visits`, codes with a label were read as quantities: `999 = Refused`" in notices(
        found
    )
    assert set(found.frame["region"]) == {"north", "Other (2)", "Other (3)", "Not asked"}


@pytest.mark.parametrize("blanks", [[999, 99], ["Refused", "Not asked"]])
def test_a_labelled_code_is_blank_on_request(survey, blanks):
    found = cohort(survey, blanks=blanks, missing="drop")
    assert set(range(120)) - set(found.frame.index) == {3, 4, 5, 6}
    assert found.contrasts[0].label == "1 vs 0"
    assert "with a label" not in notices(found)


def test_spss_declares_blanks_dates_and_durations(tmp_path):
    days = [datetime.date(2024, 3, 5), datetime.date(1999, 12, 31)]
    frame = pd.DataFrame({"age": [40, 99], "day": days, "wait": [60.0, 90_000]})
    options = {"missing_ranges": {"age": [99]}, "variable_format": {"wait": "TIME8"}}
    pyreadstat.write_sav(frame, tmp_path / "a.sav", **options)
    found = opened(tmp_path / "a.sav").load(["age", "day"])
    assert found["age"].isna().tolist() == [False, True]
    assert found["day"].dt.date.tolist() == days
    with pytest.raises(StudyError, match="`wait` holds durations"):
        opened(tmp_path / "a.sav").load(["wait"])


def workbook(tmp_path, rows, merges=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merges:
        book.active.merge_cells(cells)
    book.save(tmp_path / "a.xlsx")
    return tmp_path / "a.xlsx"


def cells(frame):
    return [list(frame), *map(list, frame.itertuples(index=False))]


@pytest.mark.parametrize(
    "below",
    [
        [["Source: the shop's own records"]],
        [[], ["Notes"], [None, "* before tax"]],
        [[], ["Exported", "2024-01-31"]],
    ],
)
def test_notes_below_a_table_are_passed_over_and_named(tmp_path, below):
    path = workbook(tmp_path, cells(CLEAN) + below, ["A122:E122"])
    pd.DataFrame(cells(CLEAN) + below, dtype=object).to_csv(
        tmp_path / "a.csv", header=False, index=False
    )
    for saved in (path, tmp_path / "a.csv"):
        assert f"notes below the table: `{next(filter(None, below))[0]}" in assert_clean(saved)


def test_a_last_row_with_gaps_is_no_note(tmp_path):
    for last in ([1], ["treated", 12.5], [None, None, None, "north", 3]):
        assert len(opened(workbook(tmp_path, [*cells(CLEAN), last])).load(["y"])) == 121


def test_merged_cells_hold_their_value_throughout(tmp_path):
    frame = CLEAN.sort_values("region", ignore_index=True)
    frame.loc[0, ["income", "visits"]] = 7
    runs = frame.groupby("region").groups.values()
    names, *body = cells(frame)
    header = [["t", "Last year", None, "region", "y"], [None, *names[1:3]]]
    merges = ["A1:A2", "B1:C1", "D1:D2", "E1:E2", "B3:C3"]
    merges += [f"D{rows[0] + 3}:D{rows[-1] + 3}" for rows in runs]
    said = assert_clean(workbook(tmp_path, header + body, merges), frame)
    assert "`region`, the value of a merged cell" in said


def test_durations_are_not_taken_for_labels(tmp_path):
    frame = CLEAN.assign(visits=pd.to_timedelta(CLEAN["visits"] % 4 * 11, "h"))
    frame.to_csv(tmp_path / "a.csv")
    frame.to_feather(tmp_path / "a.feather")
    for path in (workbook(tmp_path, cells(frame)), tmp_path / "a.csv", tmp_path / "a.feather"):
        with pytest.raises(StudyError, match="`visits` holds durations"):
            cohort(path)
