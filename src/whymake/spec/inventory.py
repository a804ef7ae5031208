"""The list of the files that a run put in `results/`. Whatever else is there is the user's."""

import json
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

INVENTORY = "inventory.json"


def read_inventory(folder: Path) -> dict[str, str] | None:
    """Each file's checksum, by its path in the folder. None if whymake left no list there."""
    try:
        files = dict(json.loads((folder / INVENTORY).read_bytes())["written_by_whymake"])
        paths = [PurePosixPath(name) for name in files]
    except (OSError, ValueError, KeyError, TypeError):
        return None
    inside = all(path.parts and not path.is_absolute() and ".." not in path.parts for path in paths)
    return files if inside else None


def write_inventory(files: Mapping[str, str], folder: Path) -> None:
    text = json.dumps({"written_by_whymake": files}, indent=2, sort_keys=True)
    (folder / INVENTORY).write_text(text + "\n", encoding="utf-8")


def own_files(folder: Path, *patterns: str) -> list[Path]:
    """The run's files that match. With no inventory, as up to 0.2.0, all count as the run's."""
    listed = read_inventory(folder)
    found = (path for pattern in patterns for path in sorted(folder.glob(pattern)))
    return [p for p in found if listed is None or p.relative_to(folder).as_posix() in listed]


def absent(folder: Path, *patterns: str) -> list[str]:
    """The run's files that match, and are listed but not there."""
    lost = (name for name in read_inventory(folder) or () if not (folder / name).is_file())
    return [name for name in lost if any(map(PurePosixPath(name).match, patterns))]
