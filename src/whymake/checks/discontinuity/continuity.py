"""Nothing but the treatment should jump at the cutoff: not the density, and no covariate."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import ndtr, stdtr

from whymake.checks.discontinuity import density
from whymake.data.discontinuity import Running
from whymake.estimators.base import Task
from whymake.estimators.discontinuity.jump import Jump, effect
from whymake.estimators.discontinuity.sides import split
from whymake.spec.check import Status
from whymake.spec.checks import ASSIGNMENT, COVARIATE_JUMPS, MANIPULATION
from whymake.spec.errors import NotApplicable, listing
from whymake.spec.findings import Findings
from whymake.spec.settings.checks import Checks
from whymake.spec.words import count, number

_FAIL, _WARN = 0.01, 0.05
_NEGLIGIBLE = 0.1
"""A jump of under a tenth, of the density or of a standard deviation, only warns."""
_GROSS = 0.7
"""A jump this large in the log counts needs no second test: a curve can bridge an emptied gap."""
_LEVELS = 10


def manipulation(task: Task[Running], checks: Checks) -> Findings:
    """Cattaneo, Jansson and Ma's test, and the counts next to the cutoff, must both see a jump."""
    sample = task.sample.levelled or task.sample
    sides = split(sample, weighted=False)
    tried = density.bandwidths(sides)
    counted = [density.count_step(sides, sample.cluster, width) for width in tried]
    found = []
    for width, step, narrower in zip(tried, counted, [counted[0], *counted], strict=False):
        sign, p = np.sign(step.size), min(1.0, 2 * len(tried) * ndtr(-abs(step.z)))
        second = 2 * ndtr(-sign * density.density_step(sides, sample.cluster, width).z)
        # A bend in the density fades in narrower bins, where a jump stays.
        lasting = min(abs(step.size), sign * narrower.size)
        if second >= _WARN and lasting < _GROSS:
            p = min(1.0, max(p, second))
        status = _status(p, lasting)
        found.append((status != "fail", float(p), status, step.size))
    _, p, status, size = min(found)
    name = sample.design.running
    if status == "pass":
        message = f"There is no sign that rows bunch on either side of the cutoff (p = {p:.2g})."
    else:
        message = (
            f"Rows bunch on the {'treated' if size > 0 else 'untreated'} side: at the cutoff "
            f"they are {np.expm1(abs(size)):.0%} denser there (p = {p:.2g}). If `{name}` can be "
            "steered, the rows on the two sides are not alike. Find out how it is set and recorded."
        )
    return Findings.of(MANIPULATION.result(status, message, p, _FAIL))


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
    return Findings.of(COVARIATE_JUMPS.result(status, message, p, _FAIL), covariate_jumps=table)


def assignment(task: Task[Running], checks: Checks) -> Findings:
    """Count the rows whose treatment contradicts the declared rule."""
    sample = task.sample
    assert sample.t is not None
    refused, crossed = (int(np.sum((sample.eligible == s) & (sample.t != s))) for s in (1, 0))
    uptake = effect(sample.about(sample.t, np.ones(len(sample.t), bool)))
    facts = (
        f"The treatment does not follow the rule in {count(refused, 'untreated row')} on the "
        f"treated side and {count(crossed, 'treated row')} on the other."
    )
    if uptake.estimate < 0:
        message = f"{facts} It becomes less likely at the cutoff. Check `design.treated_side`."
        return Findings.of(ASSIGNMENT.result("fail", message, refused + crossed, 0))
    message = (
        f"{facts} So the design is read as fuzzy: the answer is the effect on rows whose treatment "
        "the cutoff changes. If the rule is strict, correct the column or the cutoff."
    )
    return Findings.of(ASSIGNMENT.result("warn", message, refused + crossed, 0))


def _status(p: float, size: float) -> Status:
    if p < _FAIL and size > _NEGLIGIBLE:
        return "fail"
    return "warn" if p < _WARN else "pass"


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
    return name, found.corrected, *found.interval, 2 * stdtr(min(found.dof, 1e9), -found.z)
