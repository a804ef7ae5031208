"""PostgreSQL as a study's source."""

from whymake.data.source import fetch
from whymake.data.table import Table
from whymake.spec.settings.data import Data


def test_a_query_is_read(database, sql, tmp_path, monkeypatch):
    monkeypatch.setenv("URL", database)
    sql("create table sales as select generate_series(1, 3) as y")
    data = Data(source="${URL}", query="select * from sales")
    assert Table.open(fetch(data, tmp_path, tmp_path), data).load(["y"])["y"].sum() == 6
