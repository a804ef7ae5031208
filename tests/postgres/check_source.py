"""PostgreSQL as a study's source."""

import uuid

import pandas as pd
import pytest
import sqlalchemy

from tests.data.support import customers
from tests.pipeline.support import make_study, snakemake
from whymake import load
from whymake.data.source import fetch, statement
from whymake.data.table import Table
from whymake.spec.errors import StudyError
from whymake.spec.settings.data import Data

SALES = customers(300).rename_axis("id").reset_index()


@pytest.fixture
def get(database, tmp_path, monkeypatch):
    monkeypatch.setenv("URL", database)
    engine = sqlalchemy.create_engine(database, poolclass=sqlalchemy.NullPool)
    SALES.to_sql("sales", engine, index=False)

    def table(query, source="$URL"):
        data = Data(source=source, query=query)
        return Table.open(fetch(data, tmp_path, tmp_path / "cache"), data)

    return table


@pytest.mark.parametrize("scheme", ["postgresql", "postgres", "postgres+psycopg2"])
def test_an_ordered_query_gives_the_table(get, database, monkeypatch, scheme):
    monkeypatch.setenv("URL", database.replace("postgresql", scheme))
    found = get("select * from sales where region not like '%;' order by id; -- all").load(SALES)
    pd.testing.assert_frame_equal(found, Table.of(SALES).load(SALES), check_exact=True)


def test_ties_get_a_fixed_order_though_their_key_is_not_selected(get):
    query = "select y from (select * from sales order by {}) q order by lower(region) desc"
    first, second = (get(query.format(by)).load(["y"]) for by in ("id", "y"))
    pd.testing.assert_frame_equal(first, second, check_exact=True)


def test_a_key_that_cannot_be_selected_still_leaves_the_query_read_only(get):
    setting = "current_setting('transaction_read_only')"
    found = get(f"select {setting} fixed, y from sales order by id using >").load(["fixed", "y"])
    assert set(found["fixed"]) == {"on"}
    assert found["y"].tolist() == SALES["y"].tolist()[::-1]


@pytest.mark.parametrize("checked", [True, False], ids=["as it is", "past the check of its words"])
@pytest.mark.parametrize(
    "query",
    [
        "truncate sales",
        "select 1; drop table sales",
        "delete from sales; commit",
        "with gone as (delete from sales returning *) select * from gone",
        "select nextval('tickets')",
        "select wipe()",
    ],
)
def test_a_query_changes_nothing(get, sql, monkeypatch, query, checked):
    sql("create sequence tickets")
    sql("create function wipe() returns void language sql as 'delete from sales'")
    if not checked:
        monkeypatch.setattr(statement, "_refuse", lambda *_: None)
    with pytest.raises(StudyError, match="read-only" if checked else "Could not query"):
        get(query)
    assert sql("select count(*), nextval('tickets') from sales") == [(len(SALES), 1)]


def test_types(get):
    table = get(
        "select int4send(id::int % 30) as store, 0.7::real as f, 1.10::numeric as n, t = 1 as b, "
        "interval '36 hours' as span from sales order by id"
    )
    frame = table.load(["store", "f", "n", "b"])
    assert frame["store"].tolist() == [f"\\x{i % 30:08x}" for i in SALES["id"]]
    assert (set(frame["f"]), set(frame["n"]), list(frame["b"])) == ({0.7}, {1.1}, list(SALES["t"]))
    with pytest.raises(StudyError, match="holds durations"):
        table.load(["span"])


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "America/Los_Angeles"])
def test_times_do_not_follow_the_connections_zone(get, monkeypatch, zone):
    monkeypatch.setenv("PGTZ", zone)
    table = get(
        "select z, z::date as day, z at time zone 'America/New_York' as shop "
        "from (select timestamptz '2024-01-31 23:30-05' as z) q"
    )
    expected = pd.to_datetime(["2024-02-01 04:30", "2024-02-01 00:00", "2024-01-31 23:30"])
    assert table.load(table.columns).iloc[0].tolist() == list(expected)


def test_a_join_may_repeat_its_key(get, sql):
    sql("create table stores as select id, id % 5 as store from sales")
    frame = get("select * from sales join stores on sales.id = stores.id").load(["id", "store"])
    assert len(frame) == len(SALES)
    assert (frame["id"] % 5 == frame["store"]).all()


def test_a_password_outside_latin_1_works_and_a_wrong_one_is_not_shown(
    get, database, sql, monkeypatch
):
    url, user, password = sqlalchemy.make_url(database), f"u{uuid.uuid4().hex}", "пароль@/€"
    sql(f"create role {user} login password '{password}'")
    source = f"postgresql://{user}:$PW@{url.host}:{url.port}/{url.database}"
    monkeypatch.setenv("PW", password)
    assert get("select 1 as y", source).columns == ["y"]
    for wrong in (url.set(password="hunter2"), url.set(database="hunter2")):
        monkeypatch.setenv("URL", wrong.render_as_string(hide_password=False))
        with pytest.raises(StudyError, match=r"authentication failed|does not exist") as error:
            get("select 1")
        assert "hunter2" not in str(error.value)


def test_a_study_gives_one_answer_wherever_its_rows_lie(get, database, sql, tmp_path):
    study = make_study(
        tmp_path / "study",
        data={"source": "$URL", "query": "select * from sales"},
        question={"treatment": "t", "outcome": "y"},
        confounders=["income"],
        estimators={"naive": {}, "regression": {}},
    )
    sql("alter table sales rename to away")
    snakemake(study, "--dry-run")  # A query would fail.
    sql("alter table away rename to sales")
    snakemake(study)
    first = load(study)
    sql("update sales set y = y where id % 2 = 0")  # Which moves those rows to the end.
    assert sql("select id from sales limit 1") == [(1,)]
    snakemake(study)
    assert load(study).manifest == first.manifest
    password = sqlalchemy.make_url(database).password.encode()
    assert not [f for f in study.rglob("*") if f.is_file() and password in f.read_bytes()]
