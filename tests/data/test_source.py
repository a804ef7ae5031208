import hashlib
import os
import sqlite3
import subprocess
import sys
import threading
import traceback
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import fsspec
import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

from tests.data.support import customers
from tests.support import public
from whymake.data.examples import discount, nhefs
from whymake.data.source import example_names, fetch, remote
from whymake.data.source.credentials import expand, explain
from whymake.data.table import Table
from whymake.spec.errors import StudyError
from whymake.spec.load import validate
from whymake.spec.settings.data import Data

BODY = b"t,y\n0,1\n1,2\n"


@pytest.fixture
def get(tmp_path):
    return lambda source, **more: fetch(Data(source=source, **more), tmp_path, tmp_path / "cache")


@pytest.fixture
def server(monkeypatch):
    """Answers from its `script`, one entry to a request, and then with `BODY`."""
    monkeypatch.setattr(remote, "PAUSES", (0, 0, 0))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    over = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            httpd.seen.append(self)
            act = httpd.script.pop(0) if httpd.script else BODY
            if act == "hang":
                over.wait(5)
            elif isinstance(act, int):
                self.send_error(act)
            else:
                self.send_response(200)
                self.send_header("Content-Length", str(len(BODY if act == "cut" else act)))
                self.end_headers()
                self.wfile.write(BODY[:5] if act == "cut" else act)

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as httpd:
        httpd.script, httpd.seen = [], []
        httpd.url = f"http://127.0.0.1:{httpd.server_port}/table.csv"
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield httpd
        over.set()
        httpd.shutdown()


def test_an_edit_is_seen_though_size_and_time_are_the_same(tmp_path, get):
    file = tmp_path / "a.csv"
    file.write_bytes(BODY)
    first, stat = get("a.csv"), file.stat()
    assert first.sha256 == hashlib.sha256(BODY).hexdigest()
    file.write_bytes(BODY.replace(b"2", b"3"))
    os.utime(file, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert get("a.csv").path.read_bytes() == file.read_bytes()
    assert first.path.read_bytes() == BODY


def test_a_damaged_copy_is_replaced(tmp_path, get, server):
    (tmp_path / "a.csv").write_bytes(BODY)
    for source in ("a.csv", server.url, "example:discount"):
        path = get(source).path
        whole = path.read_bytes()
        path.write_bytes(whole[:-2])
        assert get(source).path.read_bytes() == whole


def test_a_folder_is_hashed_by_its_parts_and_repaired(tmp_path, get):
    customers().to_parquet(tmp_path / "parts", partition_cols=["t"])
    first = get("parts")
    (tmp_path / "parts" / "_SUCCESS").touch()
    next(first.path.rglob("*.parquet")).unlink()
    assert get("parts") == first
    assert len(list(first.path.rglob("*.parquet"))) == 2
    (tmp_path / "parts" / "t=1").rename(tmp_path / "parts" / "t=2")
    assert get("parts").sha256 != first.sha256


def test_wrong_names_and_checksums_are_explained(tmp_path, get):
    (tmp_path / "sales.csv").write_bytes(BODY)
    with pytest.raises(StudyError, match=r"Did you mean `sales\.csv`"):
        get("sale.csv")
    with pytest.raises(StudyError, match=r"Did you mean `sales\.csv`"):
        get("~$sales.csv")
    with pytest.raises(StudyError, match="too long"):
        get("x" * 300)
    with pytest.raises(StudyError, match="Did you mean `nhefs`"):
        get("example:nhef")
    with pytest.raises(StudyError, match=hashlib.sha256(BODY).hexdigest()):
        get("sales.csv", sha256="0" * 64)
    assert get("sales.csv", sha256=hashlib.sha256(BODY).hexdigest().upper())


def test_fetching_what_is_cached_imports_nothing_heavy(tmp_path, get):
    get("example:discount")
    code = (
        "import sys, pathlib; from whymake.data.source import Data, fetch; p = pathlib.Path()\n"
        "fetch(Data(source='example:discount'), p, p / 'cache')\n"
        "print(*{'numpy', 'pandas', 'pyarrow', 'requests', 'fsspec'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path).strip() == b""


def test_a_url_is_downloaded_once_unless_asked_again(get, server, monkeypatch):
    first = get(server.url)
    server.script = [b"t,y\n0,5\n"]
    assert get(server.url) == first
    assert len(server.seen) == 1
    monkeypatch.setenv("WHYMAKE_REFRESH", "1")
    assert get(server.url).path.read_bytes() == b"t,y\n0,5\n"
    monkeypatch.delenv("WHYMAKE_REFRESH")
    assert get(server.url, sha256=first.sha256) == first
    assert len(server.seen) == 3


@pytest.mark.parametrize("fault", [503, 429, "cut", "hang"])
def test_passing_faults_are_retried(get, server, monkeypatch, fault):
    monkeypatch.setattr(remote, "TIMEOUT", 1 if fault == "hang" else 30)
    server.script = [fault]
    assert get(server.url).path.read_bytes() == BODY


@pytest.mark.parametrize(
    ("script", "message"),
    [([404], "404"), ([500] * 3, "500"), (["cut"] * 3, "broke off"), ([b"<html>"], "web page")],
)
def test_a_failed_download_leaves_nothing(tmp_path, get, server, script, message):
    server.script = list(script)
    with pytest.raises(StudyError, match=message):
        get(server.url)
    assert len(server.seen) == len(script)
    assert not list((tmp_path / "cache").iterdir())


def test_credentials_reach_the_server_and_nothing_else(tmp_path, get, server, monkeypatch, caplog):
    secret = "p@ss/w:rd"
    monkeypatch.setenv("PW", secret)
    source = server.url.replace("://", "://ann:${PW}@")
    server.script = [403]
    with pytest.raises(StudyError) as error:
        get(source)
    get(source)
    assert server.seen[-1].headers["Authorization"] == "Basic YW5uOnBAc3MvdzpyZA=="
    kept = b"".join(file.read_bytes() for file in (tmp_path / "cache").iterdir())
    told = "".join(traceback.format_exception(error.value)) + caplog.text + repr(kept)
    assert secret not in told
    assert "p%40ss" not in told


def test_a_librarys_error_is_scrubbed(monkeypatch):
    monkeypatch.setenv("URL", "postgresql://ann:hunter%402@db/sales")
    assert explain(OSError("hunter@2 was refused\nmore"), "${URL}") == "${URL} was refused"
    with pytest.raises(StudyError, match="`UNSET_NAME`, which is not set"):
        expand("sqlite:///${UNSET_NAME}")


@pytest.mark.parametrize(
    "source",
    [
        "postgresql://ann:hunter2@db/sales",
        "postgresql://ann:hunter2/x@db:5432/sales",
        "https://example.org/a.csv?x=1&access_token=hunter2",
        "https://pat_0123456789_hunter2@example.org/a.csv",
        "mssql+pyodbc:///?odbc_connect=UID%3Dann%3BPWD%3Dhunter2",
    ],
)
def test_a_literal_password_is_refused_unseen(source):
    with pytest.raises(StudyError, match="environment variable") as error:
        validate({"data": {"source": source}})
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize(
    "source",
    [
        "postgresql://ann:${PW}@${HOST}:5432/sales",
        "https://example.org:8443/pkg@1.0/a.csv?token=${TOKEN}&v=2",
        "abfs://container@account/a.parquet",
    ],
)
def test_other_addresses_are_not_taken_for_passwords(source):
    assert Data(source=source).source == source


def test_a_store_is_read_each_time_unless_pinned(get):
    store = fsspec.filesystem("memory")
    store.pipe("/whymake/a.csv", BODY)
    first = get("memory://whymake/a.csv", sha256=hashlib.sha256(BODY).hexdigest())
    store.pipe("/whymake/a.csv", b"t,y\n0,5\n")
    assert get("memory://whymake/a.csv").sha256 != first.sha256
    customers().to_parquet("memory://whymake/parts", partition_cols=["t"])
    table = Table.open(get("memory://whymake/parts"), Data(source="parts"))
    assert table.load(["t"])["t"].sum() == customers()["t"].sum()
    store.rm("/whymake", recursive=True)
    assert get("memory://whymake/a.csv", sha256=first.sha256) == first
    with pytest.raises(StudyError, match="nothing at"):
        get("memory://whymake/a.csv")


def test_a_query_is_run_afresh_and_changes_nothing(tmp_path, get):
    frame, file = customers(), tmp_path / "my shop.db"
    with closing(sqlite3.connect(file)) as database:
        frame.to_sql("sales", database, index=False)
    source, query = "sqlite:///my shop.db", "select * from sales where region not like '%:x'"
    first = get(source, query=query)
    loaded = Table.open(first, Data(source=source, query=query)).load(frame.columns)
    pd.testing.assert_frame_equal(loaded, Table.of(frame).load(frame.columns), check_exact=True)
    for options in ("", "?timeout=5"):
        with pytest.raises(StudyError, match="readonly"):
            get(source + options, query="drop table sales")
    with pytest.raises(StudyError, match="no such table: sale"):
        get(source, query="select * from sale")
    assert get(source, query=query) == first
    with closing(sqlite3.connect(file)) as database, database:
        database.execute("update sales set y = 0 where rowid = 1")
    assert get(source, query=query) != first


def test_a_database_needs_a_query_and_a_query_a_database(tmp_path, get):
    with pytest.raises(StudyError, match=r"data\.query"):
        get("sqlite:///shop.db")
    with pytest.raises(StudyError, match="unable to open"):
        get("sqlite:///shop.db", query="select 1")
    assert not (tmp_path / "shop.db").exists()
    with pytest.raises(ValidationError, match="database URL"):
        Data(source="shop.db", query="select 1")


@pytest.mark.parametrize("name", example_names())
def test_every_example_loads(get, name):
    table = Table.open(get(f"example:{name}"), Data(source=name))
    assert len(table.load(table.columns)) > 20


def test_nhefs_is_the_published_extract():
    pd.testing.assert_frame_equal(nhefs.table(), public("nhefs"))


def test_discount_follows_its_model():
    assert len(discount.table()) == 700
    rows = discount.table(100_000)
    x = np.column_stack([np.ones(len(rows)), rows["visits"], rows["discount"]])
    fit, squares, *_ = np.linalg.lstsq(x, rows["sales"])
    assert fit == pytest.approx([1, 0.8, 2], rel=0.02, abs=0.06)
    assert squares[0] / len(rows) == pytest.approx(4, rel=0.02)
    assert (rows["visits"].mean(), rows["visits"].var()) == pytest.approx((21, 24), rel=0.02)
    shares = rows.groupby(rows["visits"] > 14)["discount"].mean()
    assert list(shares) == pytest.approx([0, 0.8], abs=0.005)
