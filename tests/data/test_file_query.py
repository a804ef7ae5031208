"""`data.query` over files."""

import re
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.data.support import customers, opened
from whymake.data.source import fetch, local_files, query, rows
from whymake.data.table import Table
from whymake.spec.errors import StudyError
from whymake.spec.load import validate
from whymake.spec.settings.data import Data

USERS = customers().rename_axis("id").reset_index()
RNG = np.random.default_rng(0)
ORDERS = pd.DataFrame({"id": RNG.integers(0, 100, 900), "amount": RNG.gamma(2, 9, 900)})
BOTH = {"users": "users.csv", "orders": "orders.parquet"}
SUMMED = """select u.*, coalesce(spent, 0) as spent
from users u left join (select id, sum(amount) as spent from orders group by id) using (id)"""


@pytest.fixture
def study(tmp_path):
    study = tmp_path / "it's [a] k=v"
    study.mkdir()
    USERS.to_csv(study / "users.csv", index=False)
    ORDERS.to_parquet(study / "orders.parquet")
    return study


def snapshot(study, text, source=BOTH, dry_run=False, cache="cache", **more):
    return fetch(Data(source=source, query=text, **more), study, study / cache, dry_run)


def table(study, text, source=BOTH, **more):
    data = Data(source=source, query=text, **more)
    return Table.open(fetch(data, study, study / "cache"), data)


def frame(study, text, source=BOTH, **more):
    found = table(study, text, source, **more)
    return found.load(found.columns)


def problem(**data):
    question = {"treatment": "t", "outcome": "y"}
    with pytest.raises(StudyError) as error:
        validate({"data": data, "question": question, "confounders": []})
    return str(error.value)


def test_events_are_summed_to_users_and_no_source_is_copied(study):
    found = frame(study, SUMMED)
    assert not found["id"].is_monotonic_increasing
    spent = ORDERS.groupby("id")["amount"].sum().reindex(USERS["id"], fill_value=0)
    np.testing.assert_allclose(found.sort_values("id")["spent"], spent)
    assert len(list((study / "cache").glob("*.*[vt]"))) == 1


UNTIDY = """Sales by store

store;version;amount;share;day;region;paid;n
007;1.1;1.234,5;12%;2024-01-31;North;true;1
012;1.10;7,25;5%;2024-02-01;north ;false;NA
345;1.9;-999;7%;2024-02-02;South;true;3
046;1.10;8,5;7%;2024-02-03;North;true;4
Source: the tills;;;;;;;
"""


@pytest.mark.parametrize(
    "settings",
    [{}, {"blanks": ["-999", "NA"]}, {"categorical": "version"}, {"numeric": "store"}],
)
def test_an_untidy_file_arrives_as_without_a_query(study, settings):
    (study / "Sales.v2.CSV").write_text(UNTIDY)
    plain = opened(study / "Sales.v2.CSV", **settings)
    queried = table(study, "select * from source", "Sales.v2.CSV", **settings)
    (expected, said), (found, notices) = (each.read(plain.columns) for each in (plain, queried))
    pd.testing.assert_frame_equal(found, expected, check_exact=True)
    assert set(notices) == set(said) != set()
    assert queried.as_typed(found["version"]).nunique() == 3


def test_a_query_computes_with_what_the_readers_made(study):
    (study / "sales.csv").write_text(UNTIDY)
    text = """select count(amount) as k, sum(amount) as total, max(day) - min(day) as days,
        count(distinct region) as regions, count(distinct version) as versions, -999 as own
        from source where paid or store = '012'"""
    found = frame(study, text, "sales.csv", blanks=["-999"])
    assert found.iloc[0].tolist() == [3, 1250.25, 3, 2, 3, -999]
    codes = frame(study, "select store from source where store = '345'", "sales.csv")
    assert list(codes["store"].cat.categories) == ["345"]
    for column, remedy in (("version", "`data.numeric`"), ("store", "`data.numeric`")):
        with pytest.raises(StudyError, match=f"`{column}` is text.*{remedy}"):
            frame(study, f"select sum({column}) from source", "sales.csv")


def test_a_word_among_numbers_is_quoted_with_its_line(study):
    (study / "a.csv").write_text("id,x\n1,5\n2,none\n3,7\n4,8\n")
    with pytest.raises(StudyError, match=r"`none` in line 3.*data\.blanks"):
        frame(study, "select sum(x) from source", "a.csv")


def test_dates_compare_as_dates_or_stop_the_run(study):
    (study / "a.csv").write_text("id,day,seen\n1,31/01/2024,01/02/2024\n2,01/03/2024,03/04/2024\n")
    assert frame(study, "select id from source where day > '2024-02-01'", "a.csv")["id"][0] == 2
    with pytest.raises(StudyError, match=r"data\.day_first"):
        frame(study, "select month(seen) as m from source", "a.csv")
    found = frame(study, "select month(seen) as m from source", "a.csv", day_first=True)
    assert found["m"].tolist() == [2, 4]


def test_a_row_of_totals_is_refused_unless_filtered_out(study):
    lines = [f"s{i},{i}" for i in range(30)]
    (study / "a.csv").write_text("\n".join(["store,x", *lines, "Total,435"]))
    with pytest.raises(StudyError, match="row of totals"):
        frame(study, "select * from source order by store", "a.csv")
    assert len(frame(study, "select * from source where store <> 'Total'", "a.csv")) == 30


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_names_that_differ_only_in_case_are_refused(study, kind):
    getattr(USERS.assign(Y=0), f"to_{kind}")(study / f"a.{kind}", index=False)
    with pytest.raises(StudyError, match="`y` and `Y` have the same name"):
        snapshot(study, "from source", f"a.{kind}")


def test_each_source_can_be_read_in_its_own_way(study):
    with pd.ExcelWriter(study / "book.xlsx") as book:
        USERS[["id", "t"]].to_excel(book, sheet_name="arms", index=False)
        USERS[["id", "y"]].to_excel(book, sheet_name="sales", index=False)
    USERS[["id", "region"]].to_csv(study / "old.csv", index=False, encoding="cp1252")
    grades = pd.Categorical.from_codes(USERS["id"] % 3, ["1", "2", "5"])
    USERS[["id"]].assign(grade=grades).to_stata(study / "grades.dta", write_index=False)
    sources = {
        "arms": "book.xlsx",
        "sales": {"source": "book.xlsx", "sheet": "sales"},
        "homes": {"source": "old.csv", "encoding": "cp1252"},
        "grades": "grades.dta",
    }
    text = "from arms natural join sales natural join homes natural join grades order by id"
    found = frame(study, text, sources, sheet="arms")
    expected = Table.of(USERS.assign(grade=grades)).load(found.columns)
    assert list(found) == ["id", "t", "y", "region", "grade"]
    pd.testing.assert_frame_equal(found, expected)


def test_parquet_arrives_as_without_a_query(study):
    late = pd.to_datetime(["2024-01-31 23:30"] * 3, utc=True)
    part = {
        "x": pa.array([0.7, np.nan, -999], pa.float32()),
        "k": [1, -999, 3],
        "grade": pa.array(["1", "2", "1"]).dictionary_encode(),
        "berlin": late.tz_convert("Europe/Berlin"),
        "west": pa.array(late, pa.timestamp("us", "-03:30")),
        "wait": pa.array([1, 2, 3], pa.duration("s")),
        "tags": [[1], [], [2]],
    }
    for folder in ("month=1/shop=007", "month=10/shop=012", "month=NA/shop=345"):
        (study / "events" / folder).mkdir(parents=True)
        pq.write_table(pa.table(part), study / "events" / folder / "part[0].parquet")
    (study / "events" / "_SUCCESS").touch()
    names, blanks = ["x", "k", "grade", "berlin", "west", "month", "shop"], ["-999", "NA"]
    queried = table(study, "select * from source", "events", blanks=blanks)
    expected = opened(study / "events", blanks=blanks).load(names)
    pd.testing.assert_frame_equal(queried.load(names), expected, check_exact=True)
    for name, fault in (("wait", "durations"), ("tags", "neither numbers nor text")):
        with pytest.raises(StudyError, match=fault):
            queried.load([name])
    text = "select sum(x) as x, sum(month) as m, sum(epoch(wait)) as s from source where k = 1"
    assert frame(study, text, "events", blanks=blanks).iloc[0].tolist() == [0.7 * 3, 11, 3]


@pytest.mark.parametrize(
    "text",
    [
        "select id, first(amount), any_value(amount), sum(amount) from orders group by id limit 9",
        "select * from users u join orders o on u.id = o.id order by t",
        "select distinct [id], {'a': t}, hash(id), encode(region), 1.10, time '10:00' from users",
        "pivot users on region using sum(y) group by t",
        "unpivot (select id, income, y from users) on income, y into name what value much",
        "select age(date '2024-01-01', date '2000-01-01') as today, 'now()' from users -- random()",
    ],
)
def test_the_same_query_gives_the_same_bytes(study, text):
    first, second = (snapshot(study, text, cache=cache) for cache in "ab")
    assert first.sha256 == second.sha256
    assert first.path.read_bytes() == second.path.read_bytes()


def test_the_result_is_kept_until_something_changes(study, monkeypatch):
    first = snapshot(study, SUMMED)
    with monkeypatch.context() as patch:
        patch.setattr(query, "save", None)
        assert snapshot(study, SUMMED, where="t == 1", missing="drop") == first
        assert snapshot(study, SUMMED, dry_run=True) == first
        assert not snapshot(study, SUMMED + " limit 5", dry_run=True).path.exists()
    assert snapshot(study, SUMMED, blanks=["0"]) != first
    first.path.write_bytes(b"damaged")
    assert snapshot(study, SUMMED) == first
    assert first.path.read_bytes() != b"damaged"
    ORDERS.assign(amount=ORDERS["amount"] + 1).to_parquet(study / "orders.parquet")
    assert snapshot(study, SUMMED).sha256 != first.sha256


def test_a_pin_is_of_the_rows_or_of_a_lone_file(study):
    found = snapshot(study, "select * from source", "users.csv")
    own = found.inputs["source"]
    for pin in (found.sha256, own):
        assert snapshot(study, "select * from source", "users.csv", sha256=pin) == found
    with pytest.raises(StudyError, match=r"not the table that `data\.sha256` pins"):
        snapshot(study, SUMMED, sha256=own)
    with pytest.raises(StudyError, match=r"`orders\.parquet` is not the table"):
        snapshot(study, SUMMED, BOTH | {"orders": {"source": "orders.parquet", "sha256": own}})


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (
            "select 'é',\n  incom\nfrom users",
            "line 2: there is no column `incom` here. Did you mean `income`?",
        ),
        (
            "select 1,\n u.amount from users u",
            "line 2: there is no column `amount` here. It is in `orders`.",
        ),
        ("select 1 from users\njoin orders using (idd)", "line 2: there is no column `idd`"),
        ("select 1\nfrom order_s", "line 2: there is no table `order_s`. Did you mean `orders`?"),
        ('select * from users where region = "north"', "single quotes"),
        ("select 1 from source", "sees only `users` and `orders`"),
        ("select 1,\nfrom where", 'line 2: syntax error at or near "where"'),
        ("select summ(y) from users", "Did you mean `sum`?"),
        ("select 1,\n region::int from users", "line 2: Could not convert string"),
        ("select * from users where false", "gives no rows"),
        ("select 1,\n now()", "line 2: `now` would change from day to day"),
        ("select current_date - 1", "day to day"),
        ("select [age(date '2000-01-01')]", "day to day"),
        ("select * from users order by RANDOM ()", "`random` would change from run to run"),
        ("select * from users using sample 10", "run to run"),
        ("select * from read_csv('other.csv')", "sees only"),
        ("select * from 'other.csv'", "sees only"),
        ("select * from duckdb_settings()", "sees only"),
        ("select current_setting('temp_directory')", "sees only"),
        ("select st_point(1, 2)", "no extensions"),
        ("copy users to 'out.csv'", "read-only"),
        ("select 1; set threads = 2", "read-only"),
    ],
)
def test_errors_are_short_and_say_where(study, monkeypatch, text, said):
    monkeypatch.chdir(study)
    USERS.to_csv("other.csv")
    with pytest.raises(StudyError, match=re.escape(said)) as error:
        snapshot(study, text)
    assert len(str(error.value)) < 250
    assert "\n" not in str(error.value)


def test_duckdb_itself_opens_no_other_file(study, monkeypatch):
    monkeypatch.setattr(query._Query, "_refuse_unrepeatable", lambda self: None)
    ORDERS.to_parquet(study.parent / "other.parquet")
    with pytest.raises(StudyError, match="sees only"):
        snapshot(study, f"select * from read_parquet('{study.parent / 'other.parquet'}')")


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        (
            "with recursive r(n) as (select 1 union all select n + 1 from r) select max(n) from r",
            "seconds",
        ),
        (
            "select sum(a.id % (b.id + c.id + d.id)) from orders a, orders b, orders c, orders d",
            "seconds",
        ),
        ("select a.id from orders a, orders b, orders c, orders d", "100,000 rows"),
    ],
)
def test_an_endless_query_meets_a_limit(study, monkeypatch, text, limit):
    monkeypatch.setenv(query.LONGER, "0.5")
    monkeypatch.setattr(rows, "MOST_ROWS", 100_000)
    with pytest.raises(StudyError, match=f"limit of .*{limit}"):
        snapshot(study, text)
    assert not list((study / "cache").glob(".partial*"))


def test_several_sources_need_a_query_and_no_database(study):
    assert "need a `query`" in problem(source=BOTH)
    assert problem(source={"a": None}, query="from a").count("data.source") == 1
    assert "not be empty" in problem(source={}, query="from a")
    assert "name of its own" in problem(source={"a": "a.csv", "A": "b.csv"}, query="from a")
    assert "Did you mean `sheet`" in problem(
        source={"a": {"source": "a", "shet": 1}}, query="from a"
    )
    with pytest.raises(StudyError, match="`shop` is a database"):
        snapshot(study, SUMMED, BOTH | {"shop": "sqlite:///shop.db"})
    with closing(sqlite3.connect(study / "shop.db")) as connection:
        USERS.to_sql("users", connection)
    with pytest.raises(StudyError, match=r"sqlite:///shop\.db"):
        snapshot(study, "select * from users", "shop.db")


@pytest.mark.parametrize("wrap", [str, lambda address: {"source": address}])
def test_no_source_may_hold_a_secret(wrap):
    said = problem(source={"a": wrap("https://ann:hunter2@example.org/a.csv")}, query="from a")
    assert "environment variable" in said
    assert "hunter2" not in said


def test_a_variable_s_value_is_neither_kept_nor_shown(study, monkeypatch):
    monkeypatch.setenv("FILE", str((study / "orders.parquet").rename(study / "hunter2.parquet")))
    found = snapshot(study, "from source", "$FILE")
    assert "hunter2" not in repr(found.inputs)
    assert not any(b"hunter2" in path.read_bytes() for path in (study / "cache").iterdir())
    whole = (study / "hunter2.parquet").read_bytes()
    for damaged in (whole[:100], whole[:4] + bytes(500) + whole[504:]):
        (study / "hunter2.parquet").write_bytes(damaged)
        with pytest.raises(StudyError) as error:
            snapshot(study, "from source", "$FILE")
        assert "hunter2" not in str(error.value)


def test_stores_examples_and_variables_are_sources_too(study, monkeypatch):
    monkeypatch.setenv("HOME_OF", str(study))
    sources = {
        "a": "file://$HOME_OF/users.csv",
        "b": "example:discount",
        "c": "$HOME_OF/orders.parquet",
    }
    text = "select (select count(*) from a) a, (select count(*) from b) b, count(*) c from c"
    assert frame(study, text, sources).iloc[0].tolist() == [120, 700, 900]
    sources |= {
        "d": "https://example.org/a.csv",
        "e": "later.csv",
        "f": "sqlite:///shop.db?timeout=5",
    }
    listed = local_files(Data(source=sources, query=text), study)
    assert listed == [
        study / name for name in ("users.csv", "orders.parquet", "later.csv", "shop.db")
    ]
