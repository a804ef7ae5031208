"""What a file's ending says about it, and which files of a folder make up its table."""

import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from whymake.spec.errors import StudyError
from whymake.spec.settings.data import Format

FORMATS: dict[str, Format] = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ".txt"], "csv"),
    **dict.fromkeys([".parquet", ".pq", ".parq"], "parquet"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "excel"),
    **dict.fromkeys([".feather", ".arrow", ".ipc"], "feather"),
    ".dta": "stata",
    **dict.fromkeys([".sav", ".zsav"], "spss"),
    ".sas7bdat": "sas",
    ".xpt": "xport",
    ".json": "json",
    **dict.fromkeys([".jsonl", ".ndjson"], "jsonl"),
}
COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst", ".zip")


def format_of(path: Path) -> Format:
    """A file's format. Parquet goes by many endings, so its own mark decides."""
    if path.is_dir() or is_parquet(path):
        return "parquet"
    return FORMATS.get("." + ending(path.name)[1:].partition(".")[0], "csv")


def is_parquet(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"PAR1"


def ending(name: str) -> str:
    """The suffixes that bear on how to read a file, such as `.csv.gz`."""
    suffixes = PurePosixPath(name.lower()).suffixes
    packing = suffixes.pop() if suffixes and suffixes[-1] in COMPRESSIONS else ""
    return (suffixes[-1] if suffixes and suffixes[-1] in FORMATS else "") + packing


_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi", "_spark_metadata": "Spark streaming"}


def is_part(name: str, size: int) -> bool:
    """Whether this path within a folder is data, and no marker or stand-in for a folder."""
    return not any(map(_is_hidden, Path(name).parts)) and bool(size or ending(name))


def parts(folder: Path) -> list[str]:
    """The folder's data files, in the order in which they are read. Links are followed."""
    seen = {folder.resolve(): "the folder itself"}

    def walk(within: Path) -> Iterator[str]:
        for path in sorted(within.iterdir()):
            name = path.relative_to(folder).as_posix()
            if _is_hidden(path.name):
                continue
            if not path.exists():
                raise StudyError(f"The table's `{name}` is a link to nothing. Mend or remove it.")
            if path.is_dir():
                if (first := seen.setdefault(path.resolve(), f"`{name}`")) != f"`{name}`":
                    raise StudyError(
                        f"A link makes the table's `{name}` the same as {first}, so its rows "
                        "would count twice. Remove the link."
                    )
                yield from walk(path)
            elif is_part(name, path.stat().st_size):
                yield name

    return sorted(walk(folder))


def copy_folder(folder: Path, target: Path) -> None:
    target.mkdir()
    for name in parts(folder):
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(folder / name, target / name)


def refuse_logged(source: str, folder: str, exists: Callable[[str], bool]) -> None:
    """Stop at a table, or a partition of one, where a log says which files still count."""
    root = PurePosixPath(folder)
    while True:
        for log, kind in _LOGS.items():
            with suppress(PermissionError):
                if exists(str(root / log)):
                    raise StudyError(
                        f"`{source}` holds the files of a {kind} table, and only its `{log}` says "
                        "which rows are live. Export the table to plain Parquet, and name that."
                    )
        if "=" not in root.name:
            return
        root = root.parent


def refuse_database(source: str, path: Path) -> None:
    with path.open("rb") as file:
        start = file.read(16)
    for kind, mark in (("sqlite", rb"SQLite format 3\0"), ("duckdb", rb"(?=.*\0).{8}DUCK")):
        if re.match(mark, start, re.DOTALL):
            raise StudyError(
                f"`{source}` is a database. Make `{kind}:///{source}` the only source, and select "
                "its rows in `data.query`."
            )


def _is_hidden(step: str) -> bool:
    """As `_SUCCESS` and `.crc` files are, and the partition `_day=1` is not."""
    return step.startswith(".") or (step.startswith("_") and "=" not in step)
