"""Copies of tables, named by the hash of their bytes."""

import hashlib
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

Writer = Callable[[Path], object]
"""Puts a file or a folder at the path that it is given."""


@dataclass(frozen=True)
class Snapshot:
    """A copy of the source that never changes, and the hash of its bytes."""

    path: Path
    sha256: str


def is_part(name: str) -> bool:
    """Whether this path within a folder is data, and not a marker such as `_SUCCESS`."""
    return not any(step.startswith((".", "_")) for step in Path(name).parts)


def parts(folder: Path) -> list[str]:
    """The folder's data files, in the order in which they are read."""
    names = (path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    return sorted(filter(is_part, names))


def checksum(path: Path) -> str:
    """The SHA-256 of a file, or of the names and checksums of a folder's files."""
    if path.is_dir():
        lines = (f"{checksum(path / name)}  {name}\n" for name in parts(path))
        return hashlib.sha256("".join(lines).encode()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass(frozen=True)
class Shelf:
    """A folder of snapshots. None is handed out without its bytes being checked."""

    folder: Path

    def find(self, sha256: str, suffix: str) -> Snapshot | None:
        path = self.folder / (sha256 + suffix)
        return Snapshot(path, sha256) if path.exists() and checksum(path) == sha256 else None

    def add(self, write: Writer, suffix: str, origin: str | None = None) -> Snapshot:
        """Keep what `write` makes. It appears whole or not at all."""
        from filelock import FileLock

        self.folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.folder, prefix=".partial-") as scratch:
            draft = Path(scratch) / "draft"
            write(draft)
            sha256 = checksum(draft)
            path = self.folder / (sha256 + suffix)
            with FileLock(self.folder / ".lock"):
                if not self.find(sha256, suffix):
                    if path.is_dir():
                        shutil.rmtree(path)
                    draft.replace(path)
                if origin:
                    self._note(origin).write_bytes(bytes.fromhex(sha256))
        return Snapshot(path, sha256)

    def recall(self, origin: str, suffix: str) -> Snapshot | None:
        """The latest snapshot of this origin, if it is intact."""
        note = self._note(origin)
        sha256 = note.read_bytes().hex() if note.exists() else ""
        return self.find(sha256, suffix) if len(sha256) == 64 else None

    def _note(self, origin: str) -> Path:
        return self.folder / f"{hashlib.sha256(origin.encode()).hexdigest()}.origin"
