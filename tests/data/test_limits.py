"""Sizes that would exhaust the machine. Each is tried in a process with caps on time and memory."""

import gzip
import multiprocessing
import resource
import signal
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import openpyxl
import pandas as pd
import pytest

from tests.data.support import customers, opened
from whymake.analysis.api import inspect
from whymake.data.rows.width import excess, refuse_copies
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


def test_categories_that_make_too_many_columns(check):
    frame, settings = with_categories(40_000, 4000, 4000, 4000)
    message = check(frame, **settings)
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
        ("a.json.gz", "[", "1,", "over 100 MB"),
    ],
    ids=["one line", "late line", "lines", "columns", "jsonl", "json"],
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
