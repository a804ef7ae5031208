"""What a user's rule last made its outputs from, so that content decides when it runs again."""

import json
import os
import re
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from whymake.pipeline import keys
from whymake.pipeline.layout import Layout
from whymake.pipeline.store import checksum, write_whole
from whymake.spec.errors import listing

_SCRIPT = re.compile(r"[\w./-]+\.(?:py|R|r|Rmd|qmd|ipynb|jl|sh|sql|do|awk|pl)\b")
_PLAIN = (str, int, float, list, tuple, dict, set, frozenset, Path)

Checksums = dict[str, str | None]


@dataclass(frozen=True)
class Record:
    code: str
    """A hash of the job's code and parameters."""
    inputs: Checksums
    outputs: Checksums


@dataclass(frozen=True)
class Provenance:
    """A folder with a record for each output."""

    folder: Path

    def observe(self, code: str, inputs: Iterable[str], outputs: Iterable[str]) -> Record:
        return Record(code, self._checksums(inputs), self._checksums(outputs))

    def recall(self, output: str) -> Record | None:
        try:
            return Record(**json.loads(self._path(output).read_bytes()))
        except (OSError, ValueError, TypeError):
            return None

    def begin(self, started: Record) -> None:
        """No code matches until the job ends, so what a kill leaves is not taken for an edit."""
        self.write(replace(started, code=""))

    def remember(self, started: Record) -> None:
        """The inputs are as the job found them, so one that was edited meanwhile reruns it."""
        record = replace(started, outputs=self._checksums(started.outputs))
        self.write(record)
        with suppress(OSError):
            for each in record.outputs.items():
                self._receipt(*each).touch()

    def write(self, record: Record) -> None:
        with suppress(OSError):  # With no record the job runs again, which is safe.
            self.folder.mkdir(parents=True, exist_ok=True)
            for output in record.outputs:
                write_whole(self._path(output), json.dumps(asdict(record)).encode())

    def is_foreign(self, output: str) -> bool:
        """Whether it holds what no run of its rule has made here, and so may be the user's work."""
        found = content(Path(output))
        return found is not None and not self._receipt(output, found).exists()

    def _receipt(self, output: str, made: str | None) -> Path:
        return self.folder / f"{keys.key(output, made)}.made"

    def _checksums(self, names: Iterable[str]) -> Checksums:
        """A file that is gone, as a temporary one is, counts as what its rule last made."""
        found = {name: content(Path(name)) for name in names}
        for name in found:
            if found[name] is None and (record := self.recall(name)):
                found[name] = record.outputs.get(name)
        return found

    def _path(self, output: str) -> Path:
        return self.folder / f"{keys.key(output)}.json"


@dataclass
class Backups:
    """Outputs that may be the user's work, moved away before Snakemake would remove them."""

    layout: Layout
    moved: dict[str, Path] = field(default_factory=dict)
    home: Path | None = None

    def take(self, output: str) -> None:
        if output in self.moved or Path(output).is_symlink():
            return
        self.home = self.home or self.layout.spare(self.layout.study)
        parts = Path(os.path.relpath(output)).parts
        place = self.home.joinpath(*(part.replace("..", "_") for part in parts))
        place.parent.mkdir(parents=True, exist_ok=True)
        self.moved[output] = Path(shutil.move(output, place))

    def drop_if_remade(self, output: str) -> None:
        """A folder's hidden files are not compared, so one that has any is kept."""
        place = self.moved.get(output)
        if place and content(place) == content(Path(output)) and not any(place.rglob(".*")):
            (shutil.rmtree if place.is_dir() else os.unlink)(place)
            self._forget(output)

    def restore(self, output: str) -> None:
        """After its job failed."""
        if output in self.moved and not os.path.lexists(output):
            Path(output).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(self.moved[output], output)
            self._forget(output)

    def notices(self) -> list[str]:
        notice = (
            f"Your rules made {listing(self.moved)} anew. What was there differed, and may be "
            f"your work, so it was moved to {self.home}/."
        )
        return [notice] if self.moved else []

    def _forget(self, output: str) -> None:
        with suppress(OSError):
            os.removedirs(self.moved.pop(output).parent)
        self.home = self.home if self.moved else None


def fingerprint(
    code: str, namespace: Mapping[str, Any], files: Iterable[str], params: Any, made: Iterable[str]
) -> str:
    """A hash of a rule's code, and the constants and scripts that it names but has not `made`."""
    words = set(re.findall(r"\w+", code)) & namespace.keys()
    constants = {name: namespace[name] for name in words if isinstance(namespace[name], _PLAIN)}
    text = json.dumps([code, _comparable(constants), _comparable(params)], sort_keys=True)
    scripts = sorted(set(_SCRIPT.findall(text)) - set(made))
    return keys.key(text, [content(Path(name)) for name in (*files, *scripts)])


def _comparable(value: Any) -> Any:
    """In a form that is the same in every process."""
    if isinstance(value, Mapping):
        return {str(name): _comparable(part) for name, part in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_comparable, value))
    if isinstance(value, set | frozenset):
        return sorted(map(str, value))
    for whole in ("to_dict", "tolist"):  # A long frame or array is printed with a gap.
        if hasattr(type(value), whole):
            return _comparable(getattr(value, whole)())
    return re.sub(r" at 0x\w+", "", repr(value))


def content(path: Path) -> str | None:
    """Of a file, or of a folder less the hidden files that tools leave in it."""
    try:
        if path.is_dir():
            return keys.key({each.name: content(each) for each in sorted(path.glob("[!.]*"))})
        status = path.stat()
        return _read(path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    except OSError:
        return None


@cache
def _read(path: Path, *_status: int) -> str | None:
    """Once in each run, unless the file is written to. Nothing can set its `ctime` back."""
    return checksum(path) if path.is_file() else None
