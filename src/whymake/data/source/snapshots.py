"""Copies of tables, named by their hash."""

import hashlib
import shutil
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from whymake.data.source.files import parts

Writer = Callable[[Path], object]
"""Puts a file or a folder at the path that it is given. If it learns the file's ending on the
way, it returns that."""


@dataclass(frozen=True)
class Snapshot:
    """A copy of the source that never changes, and the hash of its bytes or, for a query, rows."""

    path: Path
    sha256: str
    inputs: Mapping[str, str] = field(default_factory=dict, compare=False)
    """For a query over files, each one's checksum by its name. A path could hold a secret."""


def checksum(path: Path) -> str:
    """The SHA-256 of a file, or of the names and checksums of a folder's files."""
    if path.is_dir():
        lines = (f"{checksum(path / name)}  {name}\n" for name in parts(path))
        return hashlib.sha256("".join(lines).encode()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass(frozen=True)
class SnapshotCache:
    """A folder of snapshots. None is handed out without its hash being checked."""

    folder: Path
    digest: Callable[[Path], str] = checksum
    """What names a new snapshot. One that its bytes name is sound as well."""
    dry_run: bool = False
    """Nothing is written, and so nothing is fetched."""

    def unseen(self, suffix: str, sha256: str = "0" * 64) -> Snapshot:
        """What stands for a snapshot in a dry run. Its file may not exist."""
        return Snapshot(self.folder / (sha256 + suffix), sha256)

    def find(self, sha256: str, suffix: str) -> Snapshot | None:
        path = self.folder / (sha256 + suffix)
        sound = path.exists() and any(of(path) == sha256 for of in {self.digest, checksum})
        return Snapshot(path, sha256) if sound else None

    def add(self, write: Writer, suffix: str) -> Snapshot:
        """Keep what `write` makes. It appears whole or not at all."""
        from filelock import FileLock

        if self.dry_run:
            return self.unseen(suffix)
        self.folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.folder, prefix=".partial-") as scratch:
            draft = Path(scratch) / "draft"
            if isinstance(learnt := write(draft), str):
                suffix = learnt
            sha256 = self.digest(draft)
            path = self.folder / (sha256 + suffix)
            with FileLock(self.folder / ".lock"):
                if not self.find(sha256, suffix):
                    if path.is_dir():
                        shutil.rmtree(path)
                    draft.replace(path)
        return Snapshot(path, sha256)

    def remember(self, origin: str, snapshot: Snapshot) -> Snapshot:
        """The note holds the hash's 32 bytes, and then the file's name."""
        if not self.dry_run:
            note = bytes.fromhex(snapshot.sha256) + snapshot.path.name.encode()
            self._note(origin).write_bytes(note)
        return snapshot

    def recall(self, origin: str, suffix: str) -> Snapshot | None:
        """The snapshot last remembered for this origin, if it is intact."""
        note = self._note(origin).read_bytes() if self._note(origin).exists() else b""
        sha256, name = note[:32].hex(), note[32:].decode(errors="replace")
        return self.find(sha256, name[64:] if name else suffix) if len(sha256) == 64 else None

    def _note(self, origin: str) -> Path:
        return self.folder / f"{hashlib.sha256(origin.encode()).hexdigest()}.origin"
