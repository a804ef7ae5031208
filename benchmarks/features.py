"""Each feature at a usual size and at ten times that. Use an idle machine.

`python -m benchmarks.features [PART ...]`, where a part is a key of `STUDIES`, or `formats`.
A study is timed from `snakemake` to its report and MLflow, with every default check.
Matching and heterogeneity name their one estimator, and the others run all the default ones.
"""

import json
import sqlite3
import sys
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import scenarios
from benchmarks._peers.tables import large
from benchmarks._shared import show
from benchmarks._timing import timed
from benchmarks.panel import SETTINGS, World
from tests.simulate import INSTRUMENTED, at_a_cutoff, instrumented
from whymake.data.source import fetch
from whymake.data.table import Table
from whymake.spec.settings.data import Data


@dataclass(frozen=True)
class Study:
    title: str
    size: int
    noun: str
    make: Callable[[int], tuple[pd.DataFrame, dict[str, Any]]]
    """The table of a given size, and the settings that do not name its file."""


def adjusted(frame, **settings):
    confounders = [name for name in frame if name not in ("t", "y")]
    question = {"treatment": "t", "outcome": "y"}
    return frame, {"question": question, "confounders": confounders, **settings}


def matching(rows):
    return adjusted(large(rows, 10), estimators=["matching"])


def dose(rows):
    frame, rng = large(rows, 10), np.random.default_rng(0)
    t = 0.6 * frame["x0"] + 0.4 * frame["x1"].abs() + rng.normal(size=rows)
    question = {"treatment": "t", "outcome": "y", "control": 0, "treated": 1}
    return adjusted(frame.assign(t=t, y=frame["y"] + 2 * np.sin(t)), question=question)


def heterogeneity(rows):
    block = {"by": ["x0", "x1"], "cost": 1}
    return adjusted(large(rows, 10), estimators=["aipw"], heterogeneity=block)


def panel(world):
    frame = world.draw(0)[0]
    return frame, {"question": SETTINGS["question"], "design": SETTINGS["design"]}


def staggered(units):
    """Twelve cohorts, with two in five units never treated."""
    cohorts = dict.fromkeys(range(30, 90, 5), units // 20)
    return panel(World(104, cohorts, units * 2 // 5, growth=0.02))


def one_treated(units):
    return panel(World(104, {78: 1}, units - 1, factors=1.0, level=0.0))


def discontinuity(rows):
    design = {"kind": "discontinuity", "running": "x", "cutoff": 0}
    settings = {"question": {"treatment": "t", "outcome": "y"}, "design": design}
    return at_a_cutoff(rows, fuzzy=True), settings | {"covariates": ["z"]}


def instrument(rows):
    question = {"treatment": "t", "outcome": "y"}
    return instrumented(rows), {"question": question, "graph": INSTRUMENTED}


def scenario(rows):
    frame = scenarios.curved(np.random.default_rng(0), rows, lambda x: x)
    return frame, {"graph": scenarios.GRAPH, "scenarios": {"more": {"x": {"add": 0.5}}}}


def wide(covariates):
    return adjusted(large(2_000, covariates))


def levels(count):
    frame, rng = large(20_000, 10), np.random.default_rng(0)
    shop = rng.integers(count, size=len(frame))
    y = frame["y"] + rng.normal(size=count)[shop]
    return adjusted(frame.assign(y=y, shop=[f"shop {each}" for each in shop]))


STUDIES = {
    "matching": Study("Matching", 10_000, "rows × 10", matching),
    "dose": Study("A dose", 10_000, "rows × 10", dose),
    "heterogeneity": Study("Heterogeneity and targeting", 10_000, "rows × 10", heterogeneity),
    "staggered": Study("A staggered panel", 1_000, "units × 104 weeks", staggered),
    "synthetic": Study("One treated unit", 1_000, "units × 104 weeks", one_treated),
    "discontinuity": Study("A fuzzy discontinuity", 100_000, "rows", discontinuity),
    "instrument": Study("An instrument", 100_000, "rows", instrument),
    "scenarios": Study("A nonlinear scenario", 10_000, "rows", scenario),
    "levels": Study("A category", 30, "levels, 20,000 rows", levels),
    "wide": Study("A wide table", 50, "covariates, 2,000 rows", wide),
}


def to_sqlite(frame, path):
    with closing(sqlite3.connect(path)) as connection:
        frame.to_sql("sales", connection, index=False)


to_csv = partial(pd.DataFrame.to_csv, index=False)
FORMATS = {
    "CSV": (".csv", 100_000, to_csv),
    "CSV with decimal commas": (".csv", 100_000, partial(to_csv, sep=";", decimal=",")),
    "Gzipped CSV": (
        ".csv.gz",
        100_000,
        partial(to_csv, compression={"method": "gzip", "compresslevel": 1}),
    ),
    "Parquet": (".parquet", 100_000, pd.DataFrame.to_parquet),
    "Stata": (".dta", 100_000, partial(pd.DataFrame.to_stata, write_index=False)),
    "SQLite": (".db", 100_000, to_sqlite),
    "Excel": (".xlsx", 10_000, partial(pd.DataFrame.to_excel, index=False)),
}
"""The ending, the usual number of rows, and the writer."""


def run(study, size, folder):
    """The seconds that a new study takes, and the megabytes of its report."""
    frame, settings = study.make(size)
    frame.to_parquet(folder / "table.parquet")
    (folder / "params.yaml").write_text(
        json.dumps({"data": {"source": "table.parquet"}} | settings)
    )
    timed("whymake", "init", cwd=folder)
    seconds = timed("snakemake", cwd=folder).seconds
    assert "failed" not in set(pd.read_csv(folder / "results" / "estimates.csv")["status"])
    return seconds, (folder / "results" / "report.html").stat().st_size / 1e6


def read(name, rows, folder):
    """The seconds to fetch a file, and to read and type its nine numbers and one text."""
    ending, _, write = FORMATS[name]
    frame, path = large(rows, 8).round(4).drop(columns="x7"), folder / f"table{ending}"
    write(frame.assign(region=np.where(frame["x0"] > 0, "north", "south")), path)
    query = {"source": f"sqlite:///{path}", "query": "select * from sales"}
    data = Data(**query) if ending == ".db" else Data(source=str(path))
    start = time.perf_counter()
    table = Table.open(fetch(data, folder, folder / "snapshots"), data)
    loaded = table.load(table.columns)
    seconds = time.perf_counter() - start
    assert np.allclose(loaded["y"], frame["y"])
    return seconds, None


def afresh(measure, size):
    with TemporaryDirectory() as folder:
        return measure(size, Path(folder))


def line(title, size, noun, measure):
    (usual, _), (tenfold, megabytes) = (afresh(measure, n) for n in (size, 10 * size))
    digits, report = (1, f"{megabytes:.1f}") if megabytes else (2, "")
    seconds = (f"{each:.{digits}f}" for each in (usual, tenfold))
    return title, f"{size:,} {noun}", *seconds, f"{tenfold / usual:.1f}x", report


def lines(parts):
    for part in parts:
        if study := STUDIES.get(part):
            yield line(study.title, study.size, study.noun, partial(run, study))
            continue
        for name, (_, rows, _) in FORMATS.items():
            afresh(partial(read, name), 100)  # Imports the format's library.
            yield line(f"Reading {name}", rows, "rows × 10", partial(read, name))


if __name__ == "__main__":
    known = ["formats", *STUDIES]
    if unknown := set(sys.argv[1:]) - set(known):
        sys.exit(f"There is no part {min(unknown)}. The parts are {', '.join(known)}.")
    headers = ["Feature", "Usual size", "Seconds", "At ten times that", "Growth", "Report, MB"]
    show(headers, lines(sys.argv[1:] or known))
