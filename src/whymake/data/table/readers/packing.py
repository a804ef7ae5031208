"""Opening a file that may be compressed."""

import lzma
import zipfile
from pathlib import Path
from typing import IO, cast

import pyarrow as pa

from whymake.spec.errors import StudyError, listing


def unpack(path: Path) -> IO[bytes]:
    if path.suffix == ".xz":
        return cast(IO[bytes], lzma.open(path))
    if path.suffix != ".zip":
        return pa.input_stream(path)
    with zipfile.ZipFile(path) as archive:
        names = [
            name
            for name in archive.namelist()
            if not name.endswith("/") and not Path(name).name.startswith(".")
        ]
        if len(names) != 1:
            found = listing(names) or "nothing"
            raise StudyError(f"The archive holds {found}. Unpack it, and name one table.")
        return archive.open(names[0])
