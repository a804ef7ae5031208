"""Arms that are too small to say anything about, and settings that are given arm by arm."""

from collections.abc import Mapping

import numpy as np

from whymake.data.sample import Sample
from whymake.data.table.labels import find
from whymake.spec.errors import NotApplicable, StudyError, listing
from whymake.spec.settings.base import Level


def require_arms(sample: Sample, rows: int, clusters: int = 2) -> None:
    """Raise `NotApplicable` unless each arm has this many rows, in this many clusters."""
    if sample.dose:
        return
    control, treated = sample.arms
    if min(control, treated) < rows:
        raise NotApplicable(
            f"It needs at least {rows} rows in each arm, and there are {treated:,} treated "
            f"and {control:,} control rows."
        )
    if sample.cluster is not None:
        control, treated = (len(np.unique(sample.cluster[sample.t == arm])) for arm in (0, 1))
        if min(control, treated) < clusters:
            raise NotApplicable(
                f"It needs at least {clusters} clusters in each arm, and there are {treated:,} "
                f"with treated rows and {control:,} with control rows."
            )


def entry_for(arm: str, entries: Mapping[Level, float], setting: str) -> float:
    """The arm's entry, however YAML has spelt its key."""
    for level in sorted(entries, key=lambda level: level != arm):  # `1.10` is not `1.1`.
        if find(level, [arm]):
            return entries[level]
    raise StudyError(f"`{setting}` has no entry for `{arm}`. It names {listing(entries)}.")
