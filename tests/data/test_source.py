import gzip
import hashlib
import lzma
import os
import subprocess
import sys
import threading
import traceback
from base64 import b64decode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote

import fsspec
import numpy as np
import pandas as pd
import pytest

from tests.data.support import customers
from tests.pipeline.runs import make_run
from whymake.data.examples import discount, nhefs
from whymake.data.source import example_names, fetch, remote
from whymake.data.source.credentials import expand, explain
from whymake.data.table import Table
from whymake.spec.errors import StudyError
from whymake.spec.folder import load
from whymake.spec.load import validate
from whymake.spec.settings.data import Data

BODY = b"t,y\n0,1\n1,2\n"


@pytest.fixture
def get(tmp_path):
    return lambda source, **more: fetch(Data(source=source, **more), tmp_path, tmp_path / "cache")


@pytest.fixture
def read(get):
    def whole(source, **more):
        table = Table.open(get(source, **more), Data(source=source, **more))
        return table.load(table.columns)

    return whole


@pytest.fixture
def bucket(monkeypatch):
    """A client of moto's S3 on loopback, which has the bucket `lake`."""
    import boto3
    from moto.server import ThreadedMotoServer

    moto = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    moto.start()
    environment = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{moto.get_host_and_port()[1]}",
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "no_proxy": "127.0.0.1",
    }
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    client = boto3.Session().client("s3")
    assert client.meta.endpoint_url == environment["AWS_ENDPOINT_URL"]
    client.create_bucket(Bucket="lake")
    yield client
    moto.stop()


def write_parts(folder, *names):
    """A file in each of these subfolders, whose `y` counts the files."""
    for y, name in enumerate(names):
        (folder / name).mkdir(parents=True)
        pd.DataFrame({"y": [y]}).to_parquet(folder / name / "0.parquet")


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
                self.send_response(act, f"No {self.path} for {self.headers['Authorization']}")
                self.end_headers()
                self.wfile.write(b"status\npreparing\n")
            else:
                self.send_response(200)
                for header in httpd.headers.items():
                    self.send_header(*header)
                self.send_header("Content-Length", str(len(BODY if act == "cut" else act)))
                self.end_headers()
                self.wfile.write(BODY[:5] if act == "cut" else act)

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as httpd:
        httpd.script, httpd.seen, httpd.headers = [], [], {}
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


@pytest.mark.parametrize("scheme", ["", "file://"])
def test_linked_partitions_are_read_once(tmp_path, read, scheme):
    write_parts(tmp_path, "parts/_day=1", "archive/old")
    source, link = f"{scheme}{tmp_path}/parts", tmp_path / "parts" / "_day=2"
    link.symlink_to(tmp_path / "archive" / "old")
    assert read(source).to_dict("list") == {"y": [0, 1], "_day": [1, 2]}
    for target, fault in [("_day=1", "count twice"), (".", "count twice"), ("x", "to nothing")]:
        link.unlink()
        link.symlink_to(target)
        with pytest.raises(StudyError, match=f"`_day=2`.*{fault}"):
            read(source)


@pytest.mark.parametrize("log", ["_delta_log", ".hoodie", "_spark_metadata"])
@pytest.mark.parametrize("source", ["lake", "lake/year=2024/month=1", "file://{}/lake/"])
def test_a_table_whose_log_retires_files_is_refused(tmp_path, get, log, source):
    write_parts(tmp_path / "lake", "year=2024/month=1")
    (tmp_path / "lake" / log).mkdir()
    with pytest.raises(StudyError, match=f"only its `{log}` says which rows are live"):
        get(source.format(tmp_path))


@pytest.mark.parametrize("settings", [{}, {"categorical": ["a b"]}])
@pytest.mark.parametrize(
    "cells", [["01", "1"], ["1.1", "1.10"], ["10", "9"], ["0.5", ""], ["2024-01-31"], ["a/b", "c"]]
)
def test_partitions_are_typed_as_cells_are(tmp_path, read, cells, settings):
    names = [f"a%20b={quote(cell, '') or '__HIVE_DEFAULT_PARTITION__'}" for cell in cells]
    write_parts(tmp_path / "parts", *names)
    pd.DataFrame({"y": range(len(cells)), "a b": cells}).to_csv(tmp_path / "a.csv", index=False)
    found = read("parts", **settings)
    pd.testing.assert_frame_equal(found, read("a.csv", **settings))
    assert not settings or found["a b"].nunique(dropna=False) == len(cells)


def test_files_may_hold_their_partitions_column_as_polars_writes_them(tmp_path, read):
    for t in (0, 1):
        (tmp_path / "parts" / f"t={t}").mkdir(parents=True)
        pd.DataFrame({"t": [t], "y": [t + 0.5]}).to_parquet(tmp_path / f"parts/t={t}/0.parquet")
    assert read("parts").to_dict("list") == {"t": [0, 1], "y": [0.5, 1.5]}


def test_s3_folders_are_read_without_their_placeholders(tmp_path, read, bucket):
    write_parts(tmp_path, "t=0", "t=1")
    for t in ("t=0", "t=1"):
        bucket.upload_file(str(tmp_path / t / "0.parquet"), "lake", f"sales/{t}/0.parquet")
    for key in ("", "t=0/", "t=1_$folder$", "t=2/", "_SUCCESS"):
        bucket.put_object(Bucket="lake", Key=f"sales/{key}")
    for source in ("s3://lake/sales", "s3://lake/sales/"):
        assert read(source).to_dict("list") == {"y": [0, 1], "t": [0, 1]}
    assert read("s3://lake/sales/t=1/0.parquet")["y"].tolist() == [1]
    bucket.put_object(Bucket="lake", Key="sales/t=2/cut.parquet")
    with pytest.raises(StudyError, match=r"`t=2/cut\.parquet` is not a Parquet file"):
        read("s3://lake/sales")
    bucket.put_object(Bucket="lake", Key="sales/_delta_log/0.json", Body=b"{}")
    for source in ("s3://lake/sales", "s3://lake/sales/t=0"):
        with pytest.raises(StudyError, match="Delta Lake"):
            read(source)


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


@pytest.mark.parametrize("fault", [202, 503, 429, "cut", "hang"])
def test_passing_faults_are_retried(get, server, monkeypatch, fault):
    monkeypatch.setattr(remote, "TIMEOUT", 1 if fault == "hang" else 30)
    server.script = [fault]
    assert get(server.url).path.read_bytes() == BODY


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ([202] * 3, "still preparing"),
        ([204], "204"),
        ([206], "206"),
        ([404], "404 Not Found"),
        ([500] * 3, "500"),
        (["cut"] * 3, "broke off"),
        ([b"<html>"], "web page"),
    ],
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


@pytest.mark.parametrize("secret", ["пароль€", "pässword"])
def test_a_password_is_sent_as_utf8(get, server, monkeypatch, secret):
    monkeypatch.setenv("PW", secret)
    get(server.url.replace("://", "://ann:$PW@"))
    assert b64decode(server.seen[0].headers["Authorization"].split()[1]).decode() == f"ann:{secret}"


@pytest.mark.parametrize(
    ("name", "body", "headers"),
    [
        ("a.csv.gz", gzip.compress(BODY), {}),
        ("a.csv.gz", gzip.compress(BODY), {"Content-Encoding": "gzip"}),
        ("a.csv.gz", gzip.compress(gzip.compress(BODY)), {"Content-Encoding": "gzip"}),
        ("a.gz", BODY, {}),
        ("a.csv", gzip.compress(BODY), {"Content-Encoding": "gzip"}),
        ("a.csv.xz#top", lzma.compress(BODY), {}),
        ("get?id=7", lzma.compress(BODY), {"Content-Disposition": 'inline; filename="a;.csv.xz"'}),
        ("a.txt", lzma.compress(BODY), {"Content-Disposition": "inline; filename*=UTF-8''a%2Exz"}),
        ("a.csv", BODY, {"Content-Disposition": 'attachment; filename="../export"'}),
    ],
    ids=range(9),
)
def test_a_download_is_read_as_what_the_server_sent(read, server, name, body, headers):
    server.script, server.headers = [body], headers
    for _ in range(2):
        assert read(server.url.replace("table.csv", name))["y"].tolist() == [1, 2]
    assert len(server.seen) == 1


@pytest.mark.parametrize(
    ("value", "query"),
    [
        ("{}?key=hunter2", None),
        ("zip://a.csv::{}?key=hunter2", None),
        ("http://ann:hunter2@127.0.0.1:x/a.csv", None),
        ("http://[hunter2/a.csv", None),
        ("http:/ann:hunter2@127.0.0.1/a.csv", None),
        ("hunter2://a", None),
        ("hunter2.cs", None),
        ("example:hunter2", None),
        ("postgresql:/ann:hunter2@127.0.0.1/shop", "select 1"),
        ("postgresql://ann:hunter2/shop", "select 1"),
        ("hunter2://", "select 1"),
        ("sqlite:///hunter2.db", "select 1"),
        ("sqlite://?timeout=hunter2", "select 1"),
    ],
)
def test_no_error_shows_a_variables_value(tmp_path, get, server, monkeypatch, value, query):
    (tmp_path / "hunter2.csv").touch()
    server.script = [403] * 5
    monkeypatch.setenv("URL", value.format(server.url))
    with pytest.raises(StudyError, match=r"`\$URL`") as error:
        get("$URL", query=query)
    assert "hunter2" not in "".join(traceback.format_exception(error.value))


@pytest.mark.parametrize(
    "quoted",
    ["hünter@2024", "h%C3%BCnter%402024", "HÜNTER", "hünter@…", "h\\xfcnter", "aMO8bnRlckAyMDI0"],
)
def test_a_librarys_error_is_scrubbed_however_it_quotes(monkeypatch, quoted):
    monkeypatch.setenv("URL", "postgresql://ann:hünter%402024@db/sales")
    assert explain(OSError(f"{quoted} was refused\nmore"), "$URL") == "… was refused"


def test_variables_are_filled_in_and_other_dollars_kept(tmp_path, get, monkeypatch):
    monkeypatch.setenv("PW", "a/b")
    monkeypatch.setenv("host", "db:80")
    filled = "https://ann:a%2Fb@db:80/a/b/x@1?$limit=5&key=a%2Fb"
    assert expand("https://ann:$PW@${host}/$PW/x@1?$limit=5&key=${PW}") == filled
    with pytest.raises(StudyError, match="`UNSET_NAME`, which is not set"):
        expand("sqlite:///$UNSET_NAME")
    (tmp_path / "US$M.csv").write_bytes(BODY)
    assert get("US$M.csv").path.read_bytes() == BODY


def test_a_bare_variable_survives_dvcs_overrides(tmp_path):
    from dvc.utils.hydra import apply_overrides  # What `dvc exp run -S` does to params.yaml.

    source, params = "postgresql://ann:$DB_PASSWORD@db/shop", tmp_path / "params.yaml"
    params.write_text(f"seed: 0\ndata:\n  source: {source}\n")
    apply_overrides(params, ["seed=1"])
    assert params.read_text() == f"seed: 1\ndata:\n  source: {source}\n"


NAMED = "key api-key accessToken auth pass jwt rlkey X-Amz-Signature client_secret appid PWD code k"
RANDOM = ["9f86d081884c7d65", "sk_live_4eC39HqLyjWD", "0b8e5a52-1111-4222-8333-123456789abc"]


@pytest.mark.parametrize(
    "source",
    [
        "postgresql://ann:hunter2@db/sales",
        "postgresql://ann:hunter2/x@db:5432/sales",
        "postgresql://ann:hunter2$PW@db/sales",
        "https://pat_0123456789_hunter2@example.org/a.csv",
        "mssql+pyodbc:///?odbc_connect=UID%3Dann%3BPWD%3Dhunter2",
        "https://example.org/a.csv#access_token=hunter2",
        "$SERVER/a.csv?key=hunter2",
        "https://hunter2:@example.org/a.csv",
        "https://hunter2@example.org/a.csv",
        "public:https://ann:hunter2@example.org/a.csv",
        "https://example.org/a.csv?kennwort=swordfish",
        "https://example.org/a.csv?pin=1234",
        "https://example.org/a.csv?passwort=geheim",
        "https://example.org/a.csv?format=csv&z=hunter2==",
        "https://example.org/a.csv?session_id=hunter2",
        "postgresql://ann@db/sales?options=-cjwt%3Dhunter2",
        *(f"https://example.org/feed/{key}/a.csv" for key in (RANDOM[0], RANDOM[2])),
        f"$SERVER/hooks/{RANDOM[0]}?format=csv",
        *(f"https://example.org/a.csv?x=1&{name}=hunter2" for name in NAMED.split()),
        *(f"https://example.org/a.csv?{name}{key}" for name in ("", "zz=") for key in RANDOM),
    ],
)
def test_a_typed_secret_is_refused_unseen(source):
    with pytest.raises(StudyError, match="environment variable") as error:
        validate({"data": {"source": source}})
    assert not [secret for secret in ("hunter2", *RANDOM) if secret in str(error.value)]


@pytest.mark.parametrize(
    "source",
    [
        "postgresql://ann:${PW}@${HOST}:5432/sales?sslmode=verify-full&sslkey=/etc/ssl/ann.key",
        "mysql+pymysql://ann:$PW@db/shop?charset=utf8mb4&auth_plugin=caching_sha2_password",
        "mssql+pyodbc://db/shop?driver=ODBC+Driver+18+for+SQL+Server&TrustServerCertificate=yes",
        "snowflake://ann@xy12345/db?warehouse=COMPUTE_WH&authenticator=externalbrowser",
        "https://example.org:8443/pkg@1.0/a.csv?token=${TOKEN}&v=2&key=$KEY",
        "https://example.org/d/1BxiMVs0XRA5nFMdKvB/export?format=csv&gid=1843920571&sheet=Sheet1",
        "https://example.org/uc?export=download&id=1BxiMVs0XRA5nFMdKvBdBZjgmUUqptlbs",
        "https://example.org/a.csv?$limit=50000&from=2024-01-01T00:00:00Z&to=20240301T000000Z",
        "https://example.org/NHANES2017to2020/CovidCases2020Data/a.csv?raw=true&since=2024-01-31",
        "https://example.org/d/e/2PACX-1vQx7Zk3LmN9pR2sT/pub?gid=0&single=true&output=csv",
        f"https://raw.githubusercontent.com/ann/shop/{RANDOM[0] * 2}/a.csv",
        f"https://example.org/dataset/{RANDOM[2]}/resource/{RANDOM[2]}/download/a.csv?dl=1",
        f"https://example.org/part-00000-{RANDOM[2]}.parquet",
        f"s3://lake/{RANDOM[0]}/a.parquet",
        "mssql+pyodbc:///?odbc_connect=DRIVER%3D{FreeTDS}%3BSERVER%3Ddb%3BUID%3Dann%3BPWD%3D$PW",
        "mssql+pyodbc:///?odbc_connect=PWD=$PW;UID=ann",
        "abfs://container@account/key=a/a.parquet",
        "data/who?key=a.csv",
        "https://example.org/a.csv?region=north&season=2024&country_code=DE&city=New+York",
    ],
)
def test_other_addresses_are_not_taken_for_secrets(source):
    assert Data(source=source).source == source


def test_an_address_that_is_called_public_is_fetched_as_typed(get, server):
    url = f"{server.url}?region=north42"
    with pytest.raises(StudyError, match=r"value of `region` .* write `public:` before"):
        validate({"data": {"source": url}})
    assert get(f"public:{url}").path.read_bytes() == BODY


def test_results_that_already_hold_a_secret_still_open(tmp_path):
    results = tmp_path / "results"
    settings = make_run(results).settings
    source = "https://example.org/a.csv?rlkey=hunter2"
    params = results / "params.yaml"
    params.write_text(params.read_text().replace(f" {settings.data.source}", f" {source}"))
    assert load(results).settings.data.source == source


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


@pytest.mark.parametrize("name", example_names())
def test_every_example_loads(get, name):
    table = Table.open(get(f"example:{name}"), Data(source=name))
    assert len(table.load(table.columns)) > 20


def test_nhefs_is_the_published_extract():
    change = nhefs.table().groupby("qsmk")["wt82_71"]
    assert list(change.count()) == [1163, 403]
    assert change.mean().diff()[1] == pytest.approx(2.540581, abs=1e-6)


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
