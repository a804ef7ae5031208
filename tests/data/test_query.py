"""`data.query` on SQLite and DuckDB. tests/postgres/ does the same on a server."""

import hashlib
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.data.support import customers
from whymake.data.source import database, fetch, statement
from whymake.data.source.rows import rows_checksum
from whymake.data.source.statement import Statement
from whymake.data.table import Table
from whymake.spec.errors import StudyError
from whymake.spec.settings.data import Data

SALES = customers().rename_axis("id").reset_index()
SQLITE, DUCKDB = "sqlite:///my shop.db", "duckdb:///my shop.duckdb"


@pytest.fixture
def get(tmp_path):
    with closing(sqlite3.connect(tmp_path / "my shop.db")) as connection:
        SALES.to_sql("sales", connection, index=False)
    with duckdb.connect(tmp_path / "my shop.duckdb") as connection:
        connection.from_df(SALES).create("sales")

    def snapshot(source, query, dry_run=False, **more):
        data = Data(source=source, query=query, **more)
        return fetch(data, tmp_path, tmp_path / "cache", dry_run)

    return snapshot


def load(snapshot, *names):
    table = Table.open(snapshot, Data(source="rows"))
    return table.load(names or table.columns)


def change(tmp_path):
    with closing(sqlite3.connect(tmp_path / "my shop.db")) as connection, connection:
        connection.execute("update sales set y = 0 where id = 1")


@pytest.mark.parametrize("source", [SQLITE, SQLITE + "?timeout=5", DUCKDB])
def test_an_ordered_query_gives_the_table(get, source):
    query = "-- all; of it\nselect * from sales where region not like '%:x;' order by id;\n"
    expected = Table.of(SALES).load(SALES.columns)
    pd.testing.assert_frame_equal(load(get(source, query)), expected, check_exact=True)
    with pytest.raises(StudyError, match=r"(?i)table.* sale\b"):
        get(source, "select * from sale")


@pytest.mark.parametrize(
    "query",
    [
        "drop table sales",
        "TRUNCATE sales",
        "delete from sales; commit",
        "select 1; /* then */ drop table sales",
        r"select 'a' like 'b' escape '\'; commit; drop table sales; select ''",
        "with old as (select 1) delete from sales returning *",
        "with gone as (delete from sales returning *) select * from gone",
        "select * into copy from sales",
        "copy sales to 'out.csv'",
        "attach 'other.db' as other",
        "-- nothing",
    ],
)
def test_only_one_reading_statement_is_sent(query):
    with pytest.raises(StudyError, match="one read-only statement"):
        Statement(query, "postgresql")


@pytest.mark.parametrize(
    ("query", "order"),
    [
        ("select 'drop; into', \"into\", t.update, truncate(a, 1), replace(b, 'x', '') from t", []),
        (r"select 'it\'s; fine' from t", []),
        ("select rank() over (order by a) from (select * from t order by b limit 9) q", []),
        (
            'with c as (values 1) table c ORDER\n BY c."B" desc nulls last, 1 limit 5',
            [1, 0],
        ),
        ("(select * from t order by b);", [1]),
        ("(select * from t order by a) union (select * from u) order by `b`", [1]),
        ("select a, b from t order by a + b", None),
        ("select a, b from t order by a, lower(b)", None),
        ("select a, b from t order by c", None),
    ],
)
def test_reading_statements_and_their_order(query, order):
    assert Statement(query, "mysql").order(["a", "b"]) == order


@pytest.mark.parametrize("source", [SQLITE, DUCKDB])
def test_the_connection_cannot_write_either(tmp_path, get, source, monkeypatch):
    monkeypatch.setattr(statement, "_refuse", lambda *_: None)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    with pytest.raises(StudyError, match=r"read-?only"):
        get(source, "drop table sales")
    assert {file: file.read_bytes() for file in tmp_path.glob("my*")} == before


@pytest.mark.parametrize("source", ["sqlite:///typo.db", "duckdb:///typo.db"])
def test_a_mistyped_path_makes_no_database(tmp_path, get, source, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(StudyError, match="no database file"):
        get(source, "select 1")
    assert not list(tmp_path.glob("typo*"))


def test_a_database_needs_a_query_and_a_url(get):
    with pytest.raises(StudyError, match=r"data\.query"):
        get(SQLITE, None)
    with pytest.raises(StudyError, match=DUCKDB):
        get("my shop.duckdb", "select 1")


def test_a_query_is_run_afresh_unless_pinned_or_dry(tmp_path, get, monkeypatch):
    query = "select * from sales"
    assert not get(SQLITE, query, dry_run=True).path.exists()
    first = get(SQLITE, query)
    assert get(SQLITE, query, sha256=first.sha256) == first
    change(tmp_path)
    assert get(SQLITE, query, dry_run=True) == first
    assert get(SQLITE, query) != first
    with monkeypatch.context() as patch, pytest.raises(StudyError, match="not the table"):
        patch.setenv("WHYMAKE_REFRESH", "1")
        get(SQLITE, query, sha256=first.sha256)
    assert get(SQLITE, query, sha256=first.sha256) == first


def test_a_damaged_result_is_fetched_again(get):
    first = get(SQLITE, "select * from sales")
    first.path.write_bytes(first.path.read_bytes()[:-9])
    assert len(load(get(SQLITE, "select * from sales", sha256=first.sha256))) == len(SALES)


@pytest.mark.parametrize("order", ["", "order by t desc", "order by q.region, 2"])
def test_the_same_rows_give_the_same_table_however_they_come(get, order, monkeypatch):
    columns = "y, t, nullif(visits, 3) as visits, region, case when id > 99 then .5 else 1 end n"
    query = f"select * from (select {columns} from sales order by {{}} limit 999) q {order}"
    first = get(SQLITE, query.format("id"))
    frame = load(first)
    first.path.unlink()
    monkeypatch.setattr(database, "BATCH", 7)
    for source in (SQLITE, DUCKDB):
        other = get(source, query.format("income"))
        assert other.sha256 == first.sha256
        pd.testing.assert_frame_equal(load(other), frame, check_exact=True)
        other.path.unlink()
    assert sorted(frame["y"]) == sorted(SALES["y"])
    assert frame["t"].is_monotonic_decreasing == ("desc" in order)


@pytest.mark.parametrize(
    "order",
    ["region desc", "q.region, t", 'upper("region") -- (a, b)\n desc', "visits / 30.0 > .5, 1"],
)
def test_ties_get_a_fixed_order_though_their_keys_are_not_selected(get, order):
    rows = "(select * from sales order by {} limit 999) q"
    query = f"select t, y /* from */ from {rows} order by {order}"
    found = [get(source, query.format(by)) for source in (SQLITE, DUCKDB) for by in ("id", "y")]
    assert len({each.sha256 for each in found}) == 1
    assert list(load(found[0])) == ["t", "y"]


@pytest.mark.parametrize("source", [SQLITE, DUCKDB])
@pytest.mark.parametrize(
    "query",
    [
        "select y from sales order by id desc",
        "select y as v from sales order by -v * -1, id",
        "select -id as id, y from sales order by id",
        "select a.id % 2 as id, b.y from sales a join sales b on a.id = b.id order by b.id",
        "select distinct region from sales order by lower(region)",
        "select count(*) as n from sales group by region order by min(id) limit 2",
        "with c as (select * from sales order by y) select y from c order by (select c.id);",
    ],
)
def test_selecting_the_keys_changes_neither_the_rows_nor_their_order(tmp_path, get, source, query):
    with closing(sqlite3.connect(tmp_path / "my shop.db")) as connection:
        expected = pd.read_sql(query, connection)
    assert load(get(source, query)).to_dict("list") == expected.to_dict("list")


def test_unordered_rows_look_like_no_series(get):
    query = "select i % 2 as t, i as y from range(2000) r(i)"
    frame = load(get("duckdb:///:memory:", query))
    assert np.abs([frame[name].autocorr() for name in frame]).max() < 4 / 2000**0.5


def test_the_checksum_is_of_the_values_alone(tmp_path):
    def of(columns, **options):
        pq.write_table(pa.table(columns), tmp_path / "rows", **options)
        return rows_checksum(tmp_path / "rows")

    columns = {"n": [1, None], "x": [0.5, -0.0], "s": ["a", "bc"]}
    layout = (
        b"1 n integer 2\n\0\1" + np.array([1], "<i8").tobytes(),
        b"1 x number 2\n\0\0" + np.array([0.5, 0], "<f8").tobytes(),
        b"1 s text 2\n\0\0" + np.array([1, 2], "<i8").tobytes() + b"abc",
    )
    assert of(columns) == hashlib.sha256(b"".join(layout)).hexdigest()
    assert of(columns, compression="gzip", row_group_size=1, version="1.0") == of(columns)


def test_a_pin_of_the_files_bytes_holds_while_its_copy_does(tmp_path, get):
    """Release 0.2.0 named a result so, and noted its origin so."""
    query, cache, body = "select * from sales", tmp_path / "cache", SALES.to_parquet()
    pin = hashlib.sha256(body)
    with pytest.raises(StudyError, match=r"0\.2\.0 pinned needs the new checksum"):
        get(SQLITE, query, sha256=pin.hexdigest())
    (cache / f"{pin.hexdigest()}.parquet").write_bytes(body)
    origin = hashlib.sha256(repr((SQLITE, query)).encode()).hexdigest()
    (cache / f"{origin}.origin").write_bytes(pin.digest())
    assert load(get(SQLITE, query, sha256=pin.hexdigest()))["id"].tolist() == list(SALES["id"])


@pytest.mark.parametrize("source", [SQLITE, DUCKDB])
def test_a_join_may_repeat_names(get, source):
    query = "select * from sales a join (select id, -y as y from sales) b on a.id = b.id"
    snapshot = get(source, query)
    assert sorted(load(snapshot, "id", "t")["id"]) == list(SALES["id"])
    with pytest.raises(StudyError, match="both called `y`"):
        load(snapshot, "y")


@pytest.mark.parametrize("source", [SQLITE, DUCKDB])
def test_a_result_may_have_no_rows_or_no_values(get, source):
    assert load(get(source, "select * from sales where id < 0 order by id")).empty
    assert load(get(source, "select null as a, t > 0 as b from sales order by a"))["a"].isna().all()


def test_duckdbs_types(tmp_path, get):
    query = (
        "select 0.7::float as f, 0.1::double + 0.2 as d, null::float as n, 'a'::blob as b, "
        "timestamptz '2024-01-31 23:30:00-05' as z, current_setting('timezone') as zone, "
        "date '2024-01-31' as day, interval 2 days as span"
    )
    snapshot = get(DUCKDB, query)
    row = load(snapshot, "f", "d", "b", "z", "zone", "day").iloc[0].tolist()
    times = pd.Timestamp("2024-02-01 04:30"), pd.Timestamp("2024-01-31")
    assert row == [0.7, 0.1 + 0.2, r"\x61", times[0], "UTC", times[1]]
    with duckdb.connect() as connection:
        connection.sql(query).to_parquet(str(tmp_path / "saved.parquet"))
    for each in (snapshot, get("saved.parquet", None)):
        with pytest.raises(StudyError, match="`span` holds durations"):
            load(each, "span")
