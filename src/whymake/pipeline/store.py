"""Finished work, kept by content key.

An entry is a folder. It appears whole, by one rename, with a seal that lists the checksum of each
of its files. An entry that no longer matches its seal counts as absent.
"""

import json
import shutil
import tempfile
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from whymake.pipeline.layout import Layout
from whymake.spec.errors import StudyError

SEAL = "seal.json"
_PROVISIONAL, _SPAN = "provisional", "span.json"

Span = tuple[float, float]
"""When some work began, in seconds since 1970, and how many seconds it took."""


@dataclass(frozen=True)
class Entry:
    folder: Path

    @property
    def seal(self) -> Path:
        return self.folder / SEAL

    @property
    def files(self) -> Path:
        return self.folder / "files"

    @property
    def provisional(self) -> bool:
        """Made despite a fault that may pass, and so good for one run only."""
        return (self.folder / _PROVISIONAL).exists()

    def intact(self) -> bool:
        try:
            return json.loads(self.seal.read_bytes()) == checksums(self.folder)
        except (OSError, ValueError):
            return False

    def sealed(self) -> dict[str, str]:
        """The checksums that its `files` had when they were made."""
        try:
            seal = json.loads(self.seal.read_bytes())
        except (OSError, ValueError):
            return {}
        return {k.removeprefix("files/"): v for k, v in seal.items() if k.startswith("files/")}

    @property
    def span(self) -> Span | None:
        try:
            began, seconds = json.loads((self.folder / _SPAN).read_bytes())
        except (OSError, ValueError, TypeError):
            return None
        return began, seconds

    def timed(self, began: float) -> None:
        """Note that its work ends now. Times stay out of the seal, which names the content."""
        (self.folder / _SPAN).write_text(json.dumps([began, time.time() - began]), "utf-8")

    def mark_provisional(self) -> None:
        (self.folder / _PROVISIONAL).touch()

    def discard(self) -> None:
        self.seal.unlink(missing_ok=True)
        shutil.rmtree(self.folder, ignore_errors=True)

    @contextmanager
    def writing(self) -> Iterator["Entry"]:
        """A draft to fill, which takes this entry's place if the block succeeds."""
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.folder.parent, prefix="draft-") as temporary:
            draft = Entry(Path(temporary) / "entry")
            draft.files.mkdir(parents=True)
            yield draft
            draft.seal.write_text(json.dumps(checksums(draft.folder)), encoding="utf-8")
            self.discard()
            draft.folder.rename(self.folder)


def discard_drafts(work: Path) -> None:
    """Remove what killed runs left half written."""
    for pattern in ("store/*/draft-*", "sources/.partial-*", "scratch-*"):
        for draft in work.glob(pattern):
            shutil.rmtree(draft, ignore_errors=True)


def size(path: Path) -> int:
    """The bytes in a file or a folder."""
    return sum(each.stat().st_size for each in [path, *path.rglob("*")] if each.is_file())


def checksums(folder: Path) -> dict[str, str]:
    return {
        path.relative_to(folder).as_posix(): checksum(path)
        for path in sorted(folder.rglob("*"))
        if path.is_file() and path not in (folder / SEAL, folder / _SPAN)
    }


def checksum(path: Path) -> str:
    """A file's size and CRC-32, which finds a change at about the speed of reading."""
    crc = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            crc = zlib.crc32(block, crc)
        return f"{file.tell()}:{crc:08x}"


class Busy(StudyError):
    """Another run is under way."""


def lock(layout: Layout) -> BaseFileLock:
    """Take the study's lock. The system lets go of it when the process ends, however it ends."""
    layout.work.mkdir(parents=True, exist_ok=True)
    held = FileLock(layout.lock, thread_local=False)
    try:
        held.acquire(timeout=1)
    except Timeout:
        raise Busy(
            "Another run is under way in this folder. Wait for it to end, or stop it."
        ) from None
    return held


def write_whole(path: Path, content: bytes) -> None:
    """A reader finds the old content or the new, and never part of either."""
    partial = path.with_name(f".{path.name}.partial")
    partial.write_bytes(content)
    partial.replace(path)
