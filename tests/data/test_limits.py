"""Sizes that would exhaust the machine. Each is tried in a process with caps on time and memory."""

import gzip
import multiprocessing
import resource
import signal
import struct
import zipfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.data.support import customers, opened
from whymake.analysis.api import inspect
from whymake.data.rows.width import excess, refuse_copies
from whymake.data.source import fetch
from whymake.data.table import Table
from whymake.spec.errors import StudyError
from whymake.spec.load import validate

SECONDS, BYTES = 10, 4 << 30


def checked(source, settings):
    """What `whymake check` says. The process dies if it passes the cap on processor time."""
    resource.setrlimit(resource.RLIMIT_DATA, (BYTES, BYTES))
    signal.setitimer(signal.ITIMER_PROF, SECONDS)
    data = {"source": "table", **settings.pop("data", {})}
    settings.setdefault("confounders", None if "design" in settings else ["income", "visits"])
    try:
        study = validate({"data": data, "question": {"treatment": "t", "outcome": "y"}, **settings})
        if study.data.query:
            fetch(study.data, source, source)
        inspect(Table.of(source) if isinstance(source, pd.DataFrame) else opened(source), study)
    except StudyError as error:
        return str(error)
    return "ready"


@pytest.fixture(scope="module")
def check():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield lambda source, **settings: pool.submit(checked, source, settings).result()


def with_categories(rows, *levels):
    rng = np.random.default_rng(0)
    codes = {name: rng.permutation(rows) % n for name, n in zip("abc", levels, strict=False)}
    frame = customers(rows).assign(**codes)
    return frame, {"confounders": list(codes), "data": {"categorical": list(codes)}}


def test_categories_that_make_too_many_columns_unless_absorbed(check):
    frame, settings = with_categories(40_000, 4000, 4000, 4000)
    assert check(frame, **settings) == "ready"
    message = check(frame, **settings, heterogeneity={})
    assert "11,997 columns, and on 40,000 rows the limit is 6,000" in message
    assert "`a`, `b` and `c`: group rare levels" in message


@pytest.mark.parametrize(("rows", "levels"), [(20_000, 1000), (2000, 400), (5000, 2000)])
def test_one_large_category_is_accepted(check, rows, levels):
    frame, settings = with_categories(rows, levels)
    assert check(frame, **settings) == "ready"


def test_a_long_table_may_have_fewer_columns():
    assert not excess(200, 10_000_000)
    assert excess(4000, 100_000) == "on 100,000 rows the limit is 2,500"


def test_imputations_count_the_columns_that_they_fill():
    full, gaps = pd.Series(np.zeros(10**6)), pd.Series(np.full(10**6, np.nan))
    refuse_copies([full] * 20 + [gaps] * 5, 200)
    with pytest.raises(StudyError, match=r"Lower `data\.imputations`"):
        refuse_copies([gaps] * 6, 200)


@pytest.mark.parametrize(
    ("name", "start", "repeated", "words"),
    [
        ("a.csv.gz", "", "1,", "Line 1 is longer than the limit of 4 MB"),
        ("a.csv.gz", customers(300).to_csv(), "1,", "Line 302 is longer"),
        ("a.csv.gz", customers(300).to_csv(), "\n", "over 100,000,000 lines"),
        ("a.csv.gz", "", "," * 999_999 + "a\n", "the limit of 100,000"),
        ("a.jsonl.gz", "", "1,", "Line 1 is longer"),
        ("a.jsonl.gz", "", "{}\n", "over 100,000,000 lines"),
        ("a.json.gz", "[", "1,", "over 100 MB"),
    ],
    ids=["one line", "late line", "lines", "columns", "jsonl", "jsonl lines", "json"],
)
def test_a_small_file_that_unpacks_to_gigabytes(check, tmp_path, name, start, repeated, words):
    block = gzip.compress((repeated * (4_000_000 // len(repeated))).encode())
    (tmp_path / name).write_bytes(gzip.compress(start.encode()) + block * 1200)
    assert words in check(tmp_path / name)


@pytest.mark.parametrize(
    ("cell", "value", "words"),
    [
        ("AZ1048576", " ", "reaches row 1,048,576 and column AZ"),
        ("XFD1048576", 1, "column XFD"),
        ("XFD1048576", None, "ready"),
        ("F50000", " ", "ready"),
    ],
)
def test_a_stray_cell_far_from_a_sheets_table(check, tmp_path, cell, value, words):
    customers(300).to_excel(path := tmp_path / "a.xlsx", index=False)
    book = openpyxl.load_workbook(path)
    book.active[cell], book.active[cell].number_format = value, "0.0"
    book.save(path)
    assert words in check(path)


def with_stray_cell(ending, row, column, filled):
    """The files of a small workbook, with one more cell."""
    book = zipfile.ZipFile(Path(__file__).parent / "workbooks" / f"two_rows.{ending}")
    parts = {name: book.read(name) for name in book.namelist()}
    if ending == "ods":
        value = 'office:value-type="float" office:value="1"' * filled
        more = (
            f'<table:table-row table:number-rows-repeated="{row - 4}"><table:table-cell/>'
            "</table:table-row><table:table-row>"
            f'<table:table-cell table:number-columns-repeated="{column - 1}"/>'
            f"<table:table-cell {value}/></table:table-row></table:table>"
        )
        parts["content.xml"] = parts["content.xml"].replace(b"</table:table>", more.encode())
        return parts
    name, end = "xl/worksheets/sheet1.bin", b"\x92\x01\x00"
    more = struct.pack("<BBI13x", 0, 17, row - 1)
    more += struct.pack("<BBI4xd", 5 if filled else 1, 16, column - 1, 1.0)
    declared = b"\x94\x01\x10" + struct.pack("<4I", 0, row - 1, 0, column - 1)
    sheet = parts[name].replace(b"\x94\x01\x10" + bytes(16), declared)
    return parts | {name: sheet.replace(end, more + end)}


@pytest.mark.parametrize("ending", ["xlsb", "ods"])
@pytest.mark.parametrize(
    ("row", "column", "filled", "words"),
    [
        (1_048_576, 1024, True, "reaches row 1,048,576 and column AMJ"),
        (1_048_576, 1024, False, "It has `region` and `y`"),
        (5000, 6, True, "It has `region` and `y`"),
    ],
)
def test_a_stray_cell_in_other_workbooks(check, tmp_path, ending, row, column, filled, words):
    with zipfile.ZipFile(path := tmp_path / f"a.{ending}", "w") as book:
        for name, content in with_stray_cell(ending, row, column, filled).items():
            book.writestr(name, content)
    assert words in check(path)


def test_a_small_parquet_folder_of_too_many_rows(check, tmp_path):
    (folder := tmp_path / "parts").mkdir()
    pq.write_table(pa.table({"t": np.zeros(10**6, bool)}), folder / "0.pq")
    for part in range(1, 101):
        (folder / f"{part}.pq").write_bytes((folder / "0.pq").read_bytes())
    assert "over 100,000,000 rows" in check(folder)


def test_a_query_that_never_ends(check, tmp_path):
    rows = "with recursive r(i) as (select 1 union all select i + 1 from r)"
    query = f"{rows} select i, '{'x' * 5000}' from r"
    message = check(tmp_path, data={"source": "sqlite:///:memory:", "query": query})
    assert "limit of 20,000,000 rows or 1 GB. Select fewer" in message


def test_too_many_steps_of_a_sampler(check):
    bayes = {"draws": 100_000, "chains": 32}
    assert "the limit is 500,000" in check(customers(), estimators={"bayes": bayes})


def test_too_many_draws_of_a_wide_model(check):
    frame, settings = with_categories(5000, 1000)
    message = check(frame, estimators={"bayes": {"draws": 100_000}}, **settings)
    assert "400,000 draws of 999 coefficients" in message


def test_too_many_imputations_of_a_long_table(check):
    rng, names = np.random.default_rng(0), [f"x{i}" for i in range(11)]
    frame = pd.DataFrame(rng.normal(size=(500_000, 12)), columns=[*names, "y"], dtype="float64")
    frame.loc[:99, names], frame["t"] = np.nan, frame.index % 2
    data = {"missing": "impute", "imputations": 200}
    assert "Lower `data.imputations`" in check(frame, confounders=names, data=data)


def test_too_many_periods(check):
    unit, time = np.divmod(np.arange(300_000), 100_000)
    frame = pd.DataFrame({"u": unit, "w": time, "t": (unit == 0) & (time > 9), "y": time % 7})
    message = check(frame, design={"kind": "panel", "unit": "u", "time": "w"})
    assert "100,000 periods, and the limit is 20,000" in message


@pytest.mark.parametrize(
    ("where", "words"),
    [
        (f"visits in {list(range(100_000))}", "The limit is 10,000 values"),
        (" or ".join(["visits == 1"] * 5000), "1,000 comparisons"),
        (f"visits in {list(range(10_000))}", "ready"),
        (f"name in {[f'N{i}' for i in range(10_000)]}", "ready"),
    ],
    ids=["values", "comparisons", "numbers", "labels"],
)
def test_long_filters(check, where, words):
    frame = customers(20_000).assign(name=[f"n{i}" for i in range(20_000)])
    assert words in check(frame, data={"where": where})


@pytest.mark.parametrize(
    ("terms", "words"),
    [
        ("(income + visits + region)**1000", "over 50,000 products"),
        ("income**1000000000", "over 50,000 products"),
        ("*".join(f"I(visits + {i})" for i in range(30)), "over 50,000 products"),
        ("*".join(f"I(visits + {i})" for i in range(11)), "2,047 terms"),
        ("poly(income, 1000000)", "a basis of 1,000,000"),
        ("bs(income, df=1000000)", "a basis of 1,000,000"),
        ("C(income):C(visits)", "the limit is 6,000"),
        ("(income + visits + region)**3 + bs(income, knots=[2000, 4000, 5000])", "ready"),
    ],
    ids=lambda value: value[:24],
)
def test_large_formulas(check, terms, words):
    settings = {"confounders": ["income", "visits", "region"]}
    assert words in check(customers(1000), estimators={"regression": {"terms": terms}}, **settings)
