"""A step's result on disk: a pickle, and beside it the large arrays, which readers map.

So a job reads only the columns that it uses, jobs side by side share one copy, and the outcomes
of a study share their covariates.
"""

import hashlib
import mmap
import pickle
from pathlib import Path
from typing import Any

_PICKLE, _ARRAYS = "result.pickle", "arrays.bin"
_LARGE, _ALIGNED = 100_000, 64


def save(result: Any, folder: Path) -> None:
    places: list[tuple[int, int]] = []
    written: dict[bytes, int] = {}
    with (folder / _ARRAYS).open("wb") as file:

        def in_pickle(buffer: pickle.PickleBuffer) -> bool:
            raw = buffer.raw()
            if len(raw) < _LARGE:
                return True
            if (digest := hashlib.sha256(raw).digest()) not in written:
                written[digest] = file.tell()
                file.write(raw)
                file.write(bytes(-len(raw) % _ALIGNED))
            places.append((written[digest], len(raw)))
            return False

        content = pickle.dumps(result, protocol=5, buffer_callback=in_pickle)
    with (folder / _PICKLE).open("wb") as file:
        pickle.dump(places, file)
        file.write(content)


def load(folder: Path) -> Any:
    """Writing to an array never reaches the file."""
    with (folder / _PICKLE).open("rb") as file:
        if not (places := pickle.load(file)):
            return pickle.load(file)
        with (folder / _ARRAYS).open("rb") as arrays:
            whole = memoryview(mmap.mmap(arrays.fileno(), 0, access=mmap.ACCESS_COPY))
        return pickle.load(file, buffers=[whole[at : at + size] for at, size in places])
