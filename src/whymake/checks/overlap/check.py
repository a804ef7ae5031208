"""The `overlap` check: holes, judged for the population that was asked about."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from whymake.checks.arms.weights import ARMS
from whymake.checks.overlap.doses import dose_overlap
from whymake.checks.overlap.holes import Hole, HoleSearch, scaled
from whymake.checks.overlap.levels import Lacking
from whymake.data.levels import absorbed
from whymake.data.sample import Sample
from whymake.estimators.base import Task
from whymake.estimators.nuisance.levels import small_levels
from whymake.estimators.nuisance.models import bounded
from whymake.estimators.population.tilting import balancing_weights
from whymake.spec.check import Status
from whymake.spec.checks import OVERLAP
from whymake.spec.errors import NotApplicable
from whymake.spec.findings import Findings
from whymake.spec.settings.checks import Checks
from whymake.spec.words import count, number
from whymake.stats.intervals import effective_size

_SEARCHED_ROWS = 20_000
_EXTREME, _IN_COMMON = 0.05, 0.05
_NEEDS = {"att": (0,), "atc": (1,), "ato": ()}
"""The arms in which each estimand needs a counterpart for every row of its population."""
_WHO = {"att": "the treated", "atc": "the controls", "ato": "the overlap population"}


@dataclass(frozen=True)
class _Population:
    task: Task[Sample]

    @property
    def needs(self) -> tuple[int, ...]:
        return _NEEDS.get(self.task.estimand, (0, 1))

    @property
    def name(self) -> str:
        return _WHO.get(self.task.estimand, "the population")

    def share(self, rows: np.ndarray, lacks: int) -> float:
        """How much of it these rows are, if it matters that they lack this arm."""
        sample = self.task.sample
        members = sample.t != lacks if len(self.needs) == 1 else np.ones(len(sample), bool)
        return float(np.average(rows, weights=sample.w * members)) * (lacks in self.needs)


def overlap(task: Task[Sample], checks: Checks) -> Findings:
    sample, population = task.sample, _Population(task)
    if sample.dose:
        return dose_overlap(task, checks)
    if not sample.covariates:
        message = "Nothing is adjusted for, so every row can be compared with the other arm."
        return Findings.of(OVERLAP.result("pass", message, 0.0, checks.hole_share))
    propensity = task.shared.propensity.mean if task.shared else None
    searched = sample.draw_rows(_SEARCHED_ROWS, task.rng("overlap"))
    search = HoleSearch(sample, searched, propensity, checks.alpha)
    holes = [hole for arm in (1, 0) for hole in search.holes(arm)]
    if propensity is None and not any(hole.real for hole in holes):
        control, treated = sample.arms
        raise NotApplicable(
            f"With {treated:,} treated and {control:,} control rows, or so few clusters, a hole "
            "cannot be told from chance. The answer rests on its model being right."
        )
    table = pd.DataFrame(
        [
            (
                _sentence(sample, hole),
                ARMS[hole.lacks],
                int(hole.rows.sum()),
                population.share(hole.rows, hole.lacks),
                hole.real,
            )
            for hole in holes
        ],
        columns=["hole", "lacks", "rows", "share", "real"],
    )
    status, message = _judge(population, holes, table, checks.hole_share)
    if propensity is not None and status != "pass":
        message += f" {_weights(task, propensity)}"
    elif propensity is not None and (strain := _strain(population, propensity, checks.hole_share)):
        status, message = "warn", strain
    value = float(table["share"] @ table["real"])
    if status != "fail" and (levels := _judge_levels(population, checks)):
        message = levels[1] if "fail" in levels or status == "pass" else f"{message} {levels[1]}"
        status, value = levels[0], max(value, levels[2])
    table = table[table["real"] | (table["share"] >= checks.hole_share)]
    check = OVERLAP.result(status, message, value, checks.hole_share)
    if propensity is None or task.randomised:
        return Findings.of(check, holes=table)
    return Findings.of(check, holes=table, propensities=_histogram(sample, propensity))


def _sentence(sample: Sample, hole: Hole) -> str:
    rows, present = int(hole.rows.sum()), int((sample.t[hole.rows] == hole.lacks).sum())
    state = "treated" if hole.lacks else "a control"
    if present == 0:
        return f"No row with {hole.words} was {state}: {count(rows, 'row')}"
    return f"Almost no row with {hole.words} was {state}: {present:,} of {count(rows, 'row')}"


def _judge(
    population: _Population, holes: list[Hole], table: pd.DataFrame, limit: float
) -> tuple[Status, str]:
    task = population.task
    stranded = np.any(
        [np.zeros(len(task.sample), bool), *(h.rows for h in holes if h.real)], axis=0
    )
    # Against the smaller arm, since a few of a large pool of controls can be plenty.
    left = (np.sum(~stranded & (task.sample.t == arm)) for arm in (0, 1))
    if min(left) < _IN_COMMON * min(task.sample.arms):
        return "fail", (
            f"{table['hole'].iloc[0]}. The arms have almost no rows in common, so the data cannot "
            "compare them. If a rule assigned the treatment, use a discontinuity design, or a "
            "`series` design if it began for everyone on one date."
        )
    bearing = table[table["share"] > 0].sort_values("share", ascending=False, kind="stable")
    real = bearing[bearing["real"].astype(bool)]
    if len(real):
        share, others = real["share"].sum(), len(real) - 1
        found = (
            f"{real['hole'].iloc[0]}. "
            + (f"With {count(others, 'more such region')}, that" if others else "That")
            + f" is {share:.1%} of {population.name}"
        )
        remedy = _remedy(task.estimand, set(real["lacks"]))
        if share >= limit:
            return "fail", f"{found}, whose effect the data cannot show. {remedy}"
        return "warn", f"{found}, so a small part of the answer is extrapolated. {remedy}"
    if len(bearing) and (largest := bearing.iloc[0])["share"] >= limit:
        return "warn", (
            f"{largest['hole']}, {largest['share']:.1%} of {population.name}. That may be the thin "
            "end of a trend and not a rule, but the answer for them is extrapolated. "
            + _remedy(task.estimand, {largest["lacks"]})
        )
    if table["real"].any():
        return "pass", (
            f"{table['hole'][table['real']].iloc[0]}. The answer is about {population.name}, so "
            "it stands, but it does not extend to such rows."
        )
    return "pass", f"No sizeable part of {population.name} lacks counterparts in the other arm."


def _judge_levels(population: _Population, checks: Checks) -> tuple[Status, str, float] | None:
    """Of the category that strands the most, with the share that chance does not explain."""
    task, sample, found = population.task, population.task.sample, []
    names = () if task.randomised else dict.fromkeys([*absorbed(sample), *small_levels(sample)])
    for name in names:
        arms = {arm: Lacking.of(sample, name, arm, checks.alpha) for arm in population.needs}
        barred = {arm: population.share(each.barred, arm) for arm, each in arms.items()}
        share = sum(population.share(each.rows, arm) for arm, each in arms.items())
        found.append((sum(barred.values()), share, name, {ARMS[a] for a in arms if barred[a]}))
    real, share, name, lacking = max(found, key=lambda each: each[:2], default=(0, 0, "", set()))
    if not share or share < checks.hole_share:
        return None
    seen = f"{share:.1%} of {population.name} are in levels of `{name}` that have only one arm"
    remedy = _remedy(task.estimand, lacking)
    if real >= checks.hole_share:
        cause = f"About {real:.0%} had all but no chance of the other, so the data cannot show"
        return "fail", f"{seen}. {cause} their effect. {remedy}", real
    risk = "The answer is off if theirs differs, as that of small levels may."
    return "warn", f"{seen}, so their effect is taken from the other levels. {risk}", real


def _remedy(estimand: str, lacking: set[str]) -> str:
    other = {"treated": "`estimand: att` or ", "control": "`estimand: atc` or "}
    first = other[min(lacking)] if len(lacking) == 1 and estimand not in _WHO else ""
    return (
        f"Ask for {first}`estimand: ato`, or leave those rows out with `data.where` or "
        "`data.trim`. Each changes whom the answer is about."
    )


def _strain(population: _Population, propensity: np.ndarray, limit: float) -> str | None:
    """A warning, if much of the population is nearly certain of its arm."""
    task, sample = population.task, population.task.sample
    share, rows, bounds = 0.0, np.zeros(len(sample), bool), []
    for arm in population.needs:
        floor = scaled(_EXTREME, np.average(sample.t == arm, weights=sample.w))
        extreme = (propensity if arm else 1 - propensity) < floor
        share += population.share(extreme, arm)
        rows |= extreme
        bounds += [
            f"above {1 - floor:.1%}" if arm == 0 else f"below {floor:.1%}"
        ] * extreme.any().item()
    if share < limit:
        return None
    treated = int(sample.t[rows].sum())
    return (
        f"{share:.1%} of {population.name} have a chance of treatment {' or '.join(bounds)} "
        f"({treated:,} treated and {rows.sum() - treated:,} control rows), so a few rows carry "
        f"much of the answer. {_weights(task, propensity)} {_remedy(task.estimand, set())}"
    )


def _weights(task: Task[Sample], propensity: np.ndarray) -> str:
    sample = task.sample
    weights = sample.w * balancing_weights(sample.t, bounded(task, propensity), task.estimand)
    arms = [weights[sample.t == arm] for arm in (0, 1)]
    control, treated = (effective_size(each) for each in arms)
    return (
        f"The largest weight is {number(max(each.max() / each.mean() for each in arms), 2)} times "
        f"its arm's average, and the effective sample size is {treated:,.0f} of {len(arms[1]):,} "
        f"treated and {control:,.0f} of {len(arms[0]):,} control rows."
    )


def _histogram(sample: Sample, propensity: np.ndarray) -> pd.DataFrame:
    edges = np.linspace(0, min(np.ceil(propensity.max() * 10) / 10, 1), 41)
    shares = {
        name: np.histogram(propensity, edges, weights=sample.w * (sample.t == arm))[0]
        / sample.w[sample.t == arm].sum()
        for arm, name in enumerate(ARMS)
    }
    return pd.DataFrame({"low": edges[:-1], "high": edges[1:], **shares})
