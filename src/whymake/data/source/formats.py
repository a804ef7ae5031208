"""What a file's ending says about it."""

from pathlib import Path, PurePosixPath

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
    """A snapshot's format. Parquet goes by many endings, so its own mark decides."""
    if path.is_dir() or is_parquet(path):
        return "parquet"
    return FORMATS.get(next(iter(path.suffixes), ""), "csv")


def is_parquet(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"PAR1"


def ending(name: str) -> str:
    """The suffixes that bear on how to read a file, such as `.csv.gz`."""
    suffixes = PurePosixPath(name.lower()).suffixes
    packing = suffixes.pop() if suffixes and suffixes[-1] in COMPRESSIONS else ""
    return (suffixes[-1] if suffixes and suffixes[-1] in FORMATS else "") + packing
