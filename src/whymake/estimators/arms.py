"""Arms that are too small, rows with no counterpart in the other, and settings given by arm."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from whymake.data.sample import Sample
from whymake.data.table.labels import find
from whymake.spec.checks import ROWS_LEFT_OUT
from whymake.spec.errors import NotApplicable, StudyError, listing
from whymake.spec.findings import Findings
from whymake.spec.results import Estimate
from whymake.spec.settings.base import Level

_WHOSE = {"att": "treated rows", "atc": "control rows"}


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


def trimmed(estimand: str) -> str:
    """Its name once rows are left out. Other estimands describe no fixed population anyway."""
    return f"{estimand}_trimmed" if estimand in ("ate", "att", "atc") else estimand


def omitting(
    estimate: Estimate, left_out: int, total: int, *, reason: str, remedy: str
) -> tuple[Estimate, Findings]:
    """The estimate under the name of what it now describes, and the check that counts the loss."""
    whose = _WHOSE.get(estimate.estimand, "rows")
    if not left_out:
        message = f"All {total:,} {whose} have counterparts in the other arm."
        return estimate, Findings.of(ROWS_LEFT_OUT.result("pass", message, 0.0, 0.0))
    loss = f"{left_out:,} of {total:,} {whose} are left out: {reason}."
    message = f"{loss} The estimate describes only the rest. {remedy}"
    renamed = replace(
        estimate, estimand=trimmed(estimate.estimand), note=f"{estimate.note} {loss}".strip()
    )
    return renamed, Findings.of(ROWS_LEFT_OUT.result("warn", message, left_out / total, 0.0))
