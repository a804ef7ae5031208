"""Settings that are given arm by arm."""

from collections.abc import Mapping

from whymake.data.table.labels import find
from whymake.spec.errors import StudyError, listing
from whymake.spec.settings.base import Level


def entry_for(arm: str, entries: Mapping[Level, float], setting: str) -> float:
    """The arm's entry, however YAML has spelt its key."""
    for level, entry in entries.items():
        if find(level, [arm]):
            return entry
    raise StudyError(f"`{setting}` has no entry for `{arm}`. It names {listing(entries)}.")
