"""Nothing but the treatment should jump at the cutoff: not the density, and no covariate."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import ndtr, stdtr

from whymake.data.discontinuity import Running
from whymake.estimators.base import Task
from whymake.estimators.discontinuity.jump import Jump, effect
from whymake.estimators.discontinuity.sides import split
from whymake.spec.errors import NotApplicable, listing
from whymake.spec.results import Check, Findings, Status
from whymake.spec.settings.checks import Checks
from whymake.spec.words import count, number

_FAIL, _WARN = 0.01, 0.05
_NEGLIGIBLE = 0.1
"""A jump of under a tenth, of the density or of a standard deviation, only warns."""
_LEVELS = 10


def manipulation(task: Task[Running], checks: Checks) -> Findings:
    """McCrary's (2008) test on finely binned counts, with the robust bias correction."""
    found = effect(_binned_counts(task.sample))
    level = max(found.lines[:, 0].mean(), 1e-9)
    p, size = float(2 * ndtr(-abs(found.z))), found.corrected / level
    status = _status(p, abs(size))
    name = task.sample.design.running
    if status == "pass":
        message = f"There is no sign that rows bunch on either side of the cutoff (p = {p:.2g})."
    else:
        message = (
            f"Rows bunch on the {'treated' if size > 0 else 'untreated'} side: their density "
            f"jumps by {abs(size):.0%} at the cutoff (p = {p:.2g}). If `{name}` can be steered, "
            "the rows on the two sides are not alike. Find out how it is set and recorded."
        )
    return Findings.of(Check("manipulation", status, message, p, _FAIL))


def covariate_jumps(task: Task[Running], checks: Checks) -> Findings:
    sample = task.sample
    if sample.covariates is None or sample.covariates.columns.empty:
        raise NotApplicable("List pre-treatment columns under `covariates`, to test for jumps.")
    rows = [_row(*tested) for tested in _covariate_jumps(sample, sample.covariates)]
    if not rows:
        raise NotApplicable("No covariate varies enough near the cutoff to be tested.")
    table = pd.DataFrame(rows, columns=["covariate", "jump", "ci_low", "ci_high", "p_value"])
    table["p_value"] = (table["p_value"] * len(table)).clip(upper=1)
    table["status"] = list(map(_status, table["p_value"], table["jump"].abs()))
    status: Status = next((s for s in ("fail", "warn") if s in set(table["status"])), "pass")
    p = float(table["p_value"].min())
    if status == "pass":
        message = (
            f"No covariate clearly jumps at the cutoff ({len(table)} tested, adjusted p = {p:.2g})."
        )
    else:
        jumping = table[table["status"] == status]
        message = (
            f"{listing(jumping['covariate'])} jumps at the cutoff, by up to "
            f"{number(jumping['jump'].abs().max(), 2)} standard deviations (adjusted p = {p:.2g}). "
            "The outcome's jump may then have another cause. Look for sorting, or for a second "
            "rule at the same cutoff."
        )
    return Findings.of(Check("covariate_jumps", status, message, p, _FAIL), covariate_jumps=table)


def assignment(task: Task[Running], checks: Checks) -> Findings:
    """Count the rows whose treatment contradicts the declared rule."""
    sample = task.sample
    if sample.t is None:
        return Findings()
    refused, crossed = (int(np.sum((sample.eligible == s) & (sample.t != s))) for s in (1, 0))
    uptake = effect(sample.about(sample.t, np.ones(len(sample.t), bool)))
    facts = (
        f"The treatment does not follow the rule in {count(refused, 'untreated row')} on the "
        f"treated side and {count(crossed, 'treated row')} on the other."
    )
    if uptake.value < 0:
        message = f"{facts} It becomes less likely at the cutoff. Check `design.treated_side`."
        return Findings.of(Check("assignment", "fail", message, refused + crossed, 0))
    message = (
        f"{facts} So the design is read as fuzzy: the answer is the effect on rows whose treatment "
        "the cutoff changes. If the rule is strict, correct the column or the cutoff."
    )
    return Findings.of(Check("assignment", "warn", message, refused + crossed, 0))


def _status(p: float, size: float) -> Status:
    if p < _FAIL and size > _NEGLIGIBLE:
        return "fail"
    return "warn" if p < _WARN else "pass"


def _binned_counts(sample: Running) -> Running:
    """Each bin as a row, whose outcome is its count. Bins line up with a lattice of scores."""
    sides, n = split(sample), len(sample.distance)
    units = n if sample.cluster is None else len(np.unique(sample.cluster))
    spread = np.ptp(np.quantile(sample.distance, [0.1, 0.9])) or sample.distance.std()
    width = spread / np.clip(units / 8, 20, 1000)
    gaps = np.concatenate([np.diff(side.distinct) for side in sides])
    lattice = len(gaps) < n / 2 and len(gaps) > 0
    if lattice:
        width = np.ceil(width / np.median(gaps)) * np.median(gaps)
    centres, counts = [], []
    for side in sides:
        start = side.distance[0] - np.median(gaps) / 2 if lattice else 0.0
        near = side.within(3 * spread + side.distance[0]).distance
        # The last bin is cut short by the end of the data, so it is left out.
        counts.append(np.bincount(((near - start) / width).astype(int))[:-1])
        centres.append(start + width * (np.arange(len(counts[-1])) + 0.5))
    if min(map(len, counts)) < 6:
        raise NotApplicable("One side of the cutoff is too narrow to estimate its density.")
    distance = np.concatenate([-centres[0], centres[1]])
    eligible = np.arange(len(distance)) >= len(centres[0])
    heights = np.concatenate(counts).astype(float)
    return Running(sample.design, distance, eligible, heights, np.ones(len(distance)))


def _covariate_jumps(sample: Running, covariates: pd.DataFrame) -> Iterator[tuple[str, Jump]]:
    """In standard deviations: of each number, and of the commonest levels of each category."""
    for name, column in covariates.items():
        present = column.notna().to_numpy()
        parts = {name: column}
        if column.dtype == "category":
            levels = column.value_counts().index[: min(_LEVELS, column.nunique() - 1)]
            parts = {f"{name} = {level}": column == level for level in levels}
        for label, part in parts.items():
            values = part.to_numpy(float)
            if min(np.sum(present & (sample.eligible == side)) for side in (0, 1)) < 10:
                continue
            try:
                found = effect(sample.about(values / (values[present].std() or 1.0), present))
            except NotApplicable:
                continue
            if found.robust_se > 1e-9 or abs(found.corrected) > 1e-6:
                yield str(label), found


def _row(name: str, found: Jump) -> tuple[str, float, float, float, float]:
    return name, found.corrected, *found.interval, 2 * stdtr(min(found.dof, 1e9), -abs(found.z))
