"""Settings that are given arm by arm."""

from collections.abc import Mapping

from whymake.data.table.labels import find
from whymake.spec.errors import StudyError, listing
from whymake.spec.settings.base import Level


def entry_for(arm: str, entries: Mapping[Level, float], setting: str) -> float:
    """The arm's entry, however YAML has spelt its key."""
    for level in sorted(entries, key=lambda level: level != arm):  # `1.10` is not `1.1`.
        if find(level, [arm]):
            return entries[level]
    raise StudyError(f"`{setting}` has no entry for `{arm}`. It names {listing(entries)}.")
