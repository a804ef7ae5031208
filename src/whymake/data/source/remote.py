"""Copying a table from a web server, an fsspec store or a database.

Errors show `source`, which is as the user wrote it, and never `url`, which may hold a password.
"""

import time
from pathlib import Path

from whymake.data.source.credentials import explain
from whymake.data.source.snapshots import is_part
from whymake.spec.errors import StudyError

TIMEOUT = 30.0
"""Seconds of silence after which a server is given up."""
PAUSES = (0.0, 1.0, 3.0)
"""Seconds before each attempt at a download."""


def download(source: str, url: str, target: Path) -> None:
    import requests

    for pause in PAUSES:
        time.sleep(pause)
        try:
            with requests.get(url, stream=True, timeout=TIMEOUT) as response:
                response.raise_for_status()
                with target.open("wb") as file:
                    file.writelines(response.iter_content(1 << 20))
        except requests.HTTPError:
            cause = f"the server answered {response.status_code} {response.reason}"
            if response.status_code < 500 and response.status_code not in (408, 429):
                break
        except requests.Timeout:
            cause = f"the server was silent for {TIMEOUT:g} seconds"
        except requests.exceptions.SSLError:
            cause = "the server's certificate was not accepted"
            break
        except requests.RequestException:
            cause = "the connection failed or broke off"
        else:
            with target.open("rb") as file:
                if not file.read(512).lstrip().lower().startswith((b"<!doctype html", b"<html")):
                    return
            cause = "that is a web page, and whymake needs the address of the file itself"
            break
    raise StudyError(f"Could not download `{source}`: {cause}. Check `data.source`.")


def copy_from_store(source: str, url: str, target: Path) -> None:
    import fsspec

    try:
        store, path = fsspec.url_to_fs(url, skip_instance_cache=True)
        if not store.isdir(path):
            store.get_file(path, str(target))
            return
        target.mkdir()
        for file in store.find(path):
            if is_part(name := file.removeprefix(path).lstrip("/")):
                (target / name).parent.mkdir(parents=True, exist_ok=True)
                store.get_file(file, str(target / name))
    except FileNotFoundError:
        raise StudyError(f"There is nothing at `{source}`. Correct `data.source`.") from None
    except Exception as error:  # Each store's library has errors of its own.
        hint = " For a database, give `data.query`." if "not known" in str(error) else ""
        raise StudyError(f"Could not read `{source}`: {explain(error, source)}.{hint}") from None


def run_query(source: str, url: str, query: str, study: Path, target: Path) -> None:
    """Save the query's result as Parquet. The transaction is never committed."""
    import pyarrow.parquet as pq
    import sqlalchemy

    from whymake.data.table.readers.records import arrow_table

    try:
        address = sqlalchemy.make_url(url)
        if address.get_backend_name() == "sqlite" and address.database:
            if "uri" not in address.query:
                address = address.set(database=(study / address.database).resolve().as_uri())
            address = address.update_query_dict({"mode": "ro", "uri": "true"})
        engine = sqlalchemy.create_engine(address, poolclass=sqlalchemy.NullPool)
        with engine.connect() as connection:
            connection.execution_options(no_parameters=True, stream_results=True)
            result = connection.exec_driver_sql(query)
            table = arrow_table(list(result.keys()), result.partitions(100_000))
    except ModuleNotFoundError as error:
        raise StudyError(
            f"The database of `{source}` needs the Python package `{error.name}`. Install it."
        ) from None
    except Exception as error:  # Each driver has errors of its own.
        cause = explain(getattr(error, "orig", None) or error, source)
        raise StudyError(
            f"Could not query `{source}`: {cause}. Check `data.source` and `data.query`."
        ) from None
    pq.write_table(table, target)
