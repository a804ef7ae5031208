"""Coverage of the default panel estimators, and how often their gates fire.

`python -m benchmarks.panel [REPETITIONS]`
"""

import sys
from dataclasses import dataclass, field, replace
from itertools import starmap
from typing import Any

import numpy as np
import pandas as pd

from benchmarks._shared import percent, show
from whymake.analysis.api import inspect
from whymake.analysis.checking import run_checks
from whymake.checks.base import FittedEstimator
from whymake.data.table import Table
from whymake.estimators.base import Task
from whymake.estimators.panel.event_study import event_study
from whymake.spec.capabilities import ESTIMATORS, gates_of
from whymake.spec.check import Subject
from whymake.spec.checks import PRE_TRENDS
from whymake.spec.findings import Findings
from whymake.spec.lazy import resolve
from whymake.spec.load import validate
from whymake.spec.seeds import derive
from whymake.spec.settings.checks import Checks

SETTINGS: dict[str, Any] = {
    "data": {"source": "panel.parquet"},
    "question": {"treatment": "d", "outcome": "y"},
    "design": {"kind": "panel", "unit": "unit", "time": "time"},
}


@dataclass(frozen=True)
class World:
    """Unit and period levels, plus errors with unit variance and an autocorrelation of 0.6."""

    periods: int
    cohorts: dict[int, int]
    """The number of units that adopt in each period."""
    untreated: int
    growth: float = 0.0
    """The effect starts at 1 and gains this in each period, twice as fast in the first cohort."""
    factors: float = 0.0
    """The size of two slow swings that units share to different degrees."""
    noise: float = 1.0
    """The treated units' noise."""
    gaps: float = 0.0
    exits: bool = field(default=False, repr=False)
    """Each unit leaves at some time after the last adoption. It has no part in the seed."""
    sizes: float = 0.0
    """How much trends follow the covariate `size`, which is larger among the treated."""
    region: int = 1
    """Units in a row that share half of their errors' variance."""
    level: float = 1.0
    drift: float = 0.0
    dip: float = 0.0
    wave: float = 0.0
    """What sets the treated apart: a level, a trend, a fall just before adoption, a cycle."""
    early: int = 0
    """Periods before the recorded adoption in which a jump of 5 already shows."""
    shock: float = 0.0
    """What else hits them at adoption. It shows in the negative control `other` too."""

    def draw(self, seed: int) -> tuple[pd.DataFrame, float]:
        """A table, and the mean effect over its treated rows."""
        columns, truth = self.matrices(seed)
        frame = pd.DataFrame({key: values.ravel() for key, values in columns.items()})
        return frame.dropna(ignore_index=True), truth

    def matrices(self, seed: int) -> tuple[dict[str, np.ndarray], float]:
        rng = np.random.default_rng(seed)
        start = np.repeat([*self.cohorts, self.periods], [*self.cohorts.values(), self.untreated])
        units, time = len(start), np.arange(self.periods)
        ever, since = (start < self.periods)[:, None], time - start[:, None]
        d = since >= 0
        effect = d * (1 + self.growth * since * (1 + (start == start.min())[:, None]))
        errors = self._series(rng, units) * np.where(ever, self.noise, 1)
        if self.region > 1:
            shared = self._series(rng, units)[np.arange(units) // self.region]
            errors = (errors + shared) / np.sqrt(2)
        size = rng.normal(0.5 * ever, 1)
        swings = rng.normal(0, 0.3, (2, self.periods)).cumsum(axis=1)
        apart = self.level + self.drift * time + self.wave * np.sin(time) - self.dip * (since == -1)
        y = (
            rng.normal(0, 2, (units, 1))
            + rng.normal(0.1 * time, 0.5)
            + self.factors * rng.normal(size=(units, 2)) @ swings
            + self.sizes * size * time
            + ever * (apart + 5 * bool(self.early) * (since >= -self.early))
            + effect
            + errors
        )
        columns = {
            "unit": np.arange(units)[:, None],
            "region": np.arange(units)[:, None] // self.region,
            "time": time,
            "size": size,
            "d": d.astype(int),
            "y": y + self.shock * d,
            "other": self._series(rng, units) + self.shock * d,
        }
        columns["y"][rng.random(y.shape) < self.gaps] = np.nan
        if self.exits:
            last = rng.integers(max(self.cohorts), self.periods, (units, 1))
            columns["y"][time > last] = np.nan
        # Where every unit adopts, the last periods have no controls and so no part in the answer.
        counted = d & ~d.all(axis=0)
        truth = float(effect[counted].sum() / max(counted.sum(), 1))
        return {key: np.broadcast_to(values, y.shape) for key, values in columns.items()}, truth

    def _series(self, rng: np.random.Generator, count: int) -> np.ndarray:
        series = rng.normal(size=(count, self.periods))
        for t in range(1, self.periods):
            series[:, t] = 0.6 * series[:, t - 1] + 0.8 * series[:, t]
        return series


COMMON = World(12, {8: 40}, 60)
STAGGERED = World(12, {4: 30, 6: 30, 9: 30}, 60, growth=0.2)
LEAVING = World(16, {6: 200}, 200, growth=0.5, exits=True)
ONE = World(30, {22: 1}, 30, factors=1.0, level=0.0)

SOUND: dict[str, tuple[World, dict[str, Any]]] = {
    "Two periods, 100 treated of 200": (World(2, {1: 100}, 100), {}),
    "Common date, 40 treated of 100": (COMMON, {}),
    "Common date, 8 treated of 60, twice as noisy": (World(12, {8: 8}, 52, noise=2), {}),
    "Common date, a tenth of the rows missing": (replace(COMMON, gaps=0.1), {}),
    "Staggered, effects vary by cohort and time": (STAGGERED, {}),
    "Staggered, every unit adopts": (replace(STAGGERED, untreated=0), {}),
    "Staggered, trends follow a covariate": (
        replace(STAGGERED, sizes=0.3),
        {"covariates": ["size"]},
    ),
    "One treated, 30 donors": (ONE, {}),
    "One treated, 30 donors, twice as noisy": (replace(ONE, noise=2), {}),
    "One treated, 30 donors, two periods": (World(2, {1: 1}, 30), {}),
    "One treated, 10 donors": (replace(ONE, untreated=10), {}),
    "One treated, 3 donors": (replace(ONE, untreated=3), {}),
    "One treated, 10 donors, two periods": (World(2, {1: 1}, 10), {}),
    "Three treated, 30 donors": (replace(ONE, cohorts={22: 3}), {}),
    "Three treated on different dates, 30 donors": (World(20, {8: 1, 12: 1, 15: 1}, 30), {}),
    "Two treated regions of 30, 5 units each": (
        World(12, {8: 10}, 140, region=5),
        {"data": {"source": "panel.parquet", "cluster": "region"}},
    ),
}

FAULTS: list[tuple[str, str, World, dict[str, Any]]] = [
    ("pre_trends", "Drift of 0.2 a period", replace(COMMON, drift=0.2), {}),
    ("pre_trends", "Drift of 0.2 a period, staggered", replace(STAGGERED, drift=0.2), {}),
    ("pre_trends", "Fall of 1 just before adoption", replace(COMMON, dip=1), {}),
    ("few_treated", "One treated, one control, four periods", World(4, {2: 1}, 1), {}),
    ("pre_fit", "A cycle of 5 that no donor has", replace(ONE, wave=5), {}),
    ("placebo_time", "A jump of 5, seven periods early", replace(ONE, early=7), {}),
    ("pre_fit", "Drift of 0.5 a period", replace(ONE, drift=0.5), {}),
    ("donor_range", "Level 10 above", replace(ONE, level=10), {"primary": "synthetic_control"}),
    ("hausman", "Level 3 above", replace(COMMON, level=3), {"primary": "random_effects"}),
    ("staggered_adoption", "Growing effects", STAGGERED, {"primary": "fixed_effects"}),
    ("uneven_rows", "Growing effects, and exits", LEAVING, {"primary": "fixed_effects"}),
    ("confounding", "Common trend", COMMON, {"primary": "pre_post"}),
    (
        "negative_control",
        "A second shock of 1",
        replace(COMMON, shock=1),
        {"checks": {"negative_controls": ["other"]}},
    ),
]


def simulate(world: World, more: dict[str, Any], repetitions: int) -> tuple[str, pd.DataFrame]:
    """The primary estimator and, for each draw, its error, interval and failed gates.

    The first draw is prepared as a study's table is, and lends its layout to the others.
    """
    settings = validate(SETTINGS | more)
    comparison = inspect(Table.of(world.draw(0)[0]), settings).comparisons[0]
    (layout,), name = comparison.samples["panel"], settings.primary or comparison.ranking[0]
    method, rows = ESTIMATORS[name], []
    estimate = resolve(f"estimators.{method.module}:estimate")
    for repetition in range(repetitions):
        columns, truth = world.matrices(derive(1, world, repetition))
        panel = replace(
            layout,
            y=columns["y"],
            numbers={key: columns[key] for key in layout.numbers},
            negative_controls={key: columns[key] for key in layout.negative_controls},
        )
        task = Task(panel, "att", repetition)
        if PRE_TRENDS in method.gates:
            task = replace(task, shared=event_study(task))
        trial = FittedEstimator(task, name, method.options(), estimate(task, method.options()))
        result, found = trial.fit.estimate, _gates(trial, settings.checks)
        reach = found["corrections"]
        low, high = min([result.ci_low, *reach["ci_low"]]), max([result.ci_high, *reach["ci_high"]])
        ends = np.array([result.estimate, low, high]) - truth
        rows.append((*ends, result.ci_high - result.ci_low, _failed(found)))
    return name, pd.DataFrame(rows, columns=["error", "low", "high", "own_width", "failed"])


def _gates(trial: FittedEstimator[Any], checks: Checks) -> Findings:
    subject = Subject(trial.task.sample, "panel", checks, estimator=trial.estimator)
    given = {"design": trial.task, "fit": trial, "primary": trial}
    gates = gates_of(trial.estimator)
    return Findings.merge(run_checks(stage, subject, each, gates) for stage, each in given.items())


def _failed(found: Findings) -> set[str]:
    return set(found["checks"].query("status == 'fail'")["check"])


def main(repetitions: int = 500) -> None:
    def sound(title: str) -> tuple[str, ...]:
        name, found = simulate(*SOUND[title], repetitions)
        width, stands = found["high"] - found["low"], ~found["failed"].map(bool)
        return (
            title,
            f"`{name}`",
            f"{found['error'].mean():.3f} ± {found['error'].sem():.3f}",
            percent((found["low"] <= 0) & (found["high"] >= 0)),
            f"{width[stands].mean():.2f}",
            f"{width[stands].sum() / found['own_width'][stands].sum() - 1:.1%}",
            percent(~stands),
        )

    def faulty(gate: str, fault: str, world: World, more: dict[str, Any]) -> tuple[str, ...]:
        name, found = simulate(world, more, repetitions // 5)
        return f"`{gate}`", fault, f"`{name}`", percent([gate in each for each in found["failed"]])

    headers = ["Sound study", "Primary", "Bias", "Coverage, %", "Width", "Added by checks"]
    show([*headers, "A gate failed, %"], map(sound, SOUND))
    show(["Gate", "Planted fault", "Estimator", "It failed, %"], starmap(faulty, FAULTS))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
