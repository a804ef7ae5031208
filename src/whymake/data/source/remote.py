"""Copying a table from a web server or an fsspec store.

Errors show `source`, which is as the user wrote it, and never `url`, which may hold a password.
Nor do they quote a web server, which may repeat what it was sent.
"""

import time
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote_to_bytes, urlsplit

from whymake.data.source.credentials import explain
from whymake.data.source.files import copy_folder, ending, is_part, refuse_logged
from whymake.spec.errors import StudyError

if TYPE_CHECKING:
    from requests import Response
    from requests.auth import HTTPBasicAuth

TIMEOUT = 30.0
"""Seconds of silence after which a server is given up."""
PAUSES = (0.0, 1.0, 3.0)
"""Seconds before each attempt at a download."""

_WHOLE = (200, 203)
_PREPARING = 202
_PASSING = (_PREPARING, 408, 429, *range(500, 600))


def download(source: str, url: str, target: Path) -> str:
    """Returns the ending of the file."""
    from http.client import responses

    import requests

    for pause in PAUSES:
        time.sleep(pause)
        remedy = "Check `data.source`."
        try:
            with requests.get(url, auth=_login(url), stream=True, timeout=TIMEOUT) as response:
                if (status := response.status_code) in _WHOLE:
                    return _save(source, url, response, target)
        except requests.Timeout:
            cause = f"the server was silent for {TIMEOUT:g} seconds"
        except requests.exceptions.SSLError:
            cause = "the server's certificate was not accepted"
            break
        except ValueError:
            cause = "that is not a well-formed URL"
            break
        except requests.RequestException:
            cause = "the connection failed or broke off"
        else:
            cause = f"the server answered {status} {responses.get(status, '')}".strip()
            if status == _PREPARING:
                remedy = "It is still preparing the table, so try again later."
            if status not in _PASSING:
                break
    raise StudyError(f"Could not download `{source}`: {cause}. {remedy}")


def _login(url: str) -> "HTTPBasicAuth | None":
    """As UTF-8, which browsers and curl send. Left to itself, requests knows only Latin-1."""
    from requests.auth import HTTPBasicAuth

    address = urlsplit(url)
    if address.password is None:
        return None
    return HTTPBasicAuth(*map(unquote_to_bytes, (address.username or "", address.password)))


def _save(source: str, url: str, response: "Response", target: Path) -> str:
    from email.message import Message

    with target.open("w+b") as file:
        file.writelines(response.iter_content(1 << 20))
        file.seek(0)
        start = file.read(512)
    if start.lstrip().lower().startswith((b"<!doctype html", b"<html")):
        raise StudyError(
            f"`{source}` is a web page, and whymake needs the address of the file itself. "
            "Check `data.source`."
        )
    headers = Message()
    headers["Content-Disposition"] = response.headers.get("Content-Disposition", "")
    names = [headers.get_filename(""), urlsplit(url).path, urlsplit(response.url).path]
    suffix = next(filter(None, map(ending, names)), "")
    # A `.gz` may have been unpacked on its way, by the server or as its `Content-Encoding`.
    return suffix.removesuffix(".gz") + (".gz" if start.startswith(b"\x1f\x8b") else "")


def copy_from_store(source: str, url: str, target: Path) -> None:
    import fsspec

    try:
        store, path = fsspec.url_to_fs(url, skip_instance_cache=True)
        if not store.isdir(path):
            store.get_file(path, str(target))
            return
        refuse_logged(source, path, store.exists)
        if isinstance(store, fsspec.get_filesystem_class("file")):  # Its `find` skips links.
            copy_folder(Path(path), target)
            return
        target.mkdir()
        for file, about in store.find(path, detail=True).items():
            if is_part(name := file.removeprefix(path).lstrip("/"), about["size"]):
                (target / name).parent.mkdir(parents=True, exist_ok=True)
                store.get_file(file, str(target / name))
    except StudyError:
        raise
    except FileNotFoundError:
        raise StudyError(f"There is nothing at `{source}`. Correct `data.source`.") from None
    except Exception as error:  # Each store's library has errors of its own.
        hint = " For a database, give `data.query`." if "not known" in str(error) else ""
        raise StudyError(f"Could not read `{source}`: {explain(error, source)}.{hint}") from None
