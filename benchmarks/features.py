"""Each feature at a usual size and at ten times that. Use an idle machine.

`python -m benchmarks.features [PART ...] [--through INTERFACE ...]`, where a part is a key of
`STUDIES`, a group of `GROUPS`, or `formats`.

Through `snakemake` and `whymake run`, a study is timed to its report and MLflow. Through Python it
is timed from a new interpreter to the end of `whymake.run`. Every default check is made. Matching,
heterogeneity, mediation and `for_each` name their one estimator, and the others run the defaults.
"""

import json
import sqlite3
import time
from argparse import ArgumentParser
from contextlib import closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks._features import further, plain
from benchmarks._peers.tables import large
from benchmarks._shared import show
from benchmarks._timing import timed
from whymake.data.source import fetch
from whymake.data.table import Table
from whymake.spec.folder import load
from whymake.spec.settings.data import Data

GROUPS = {"plain": plain.STUDIES, "further": further.STUDIES}
STUDIES = plain.STUDIES | further.STUDIES
SCRIPT = """
import json, sys, pandas, whymake
study = whymake.run(pandas.read_parquet("table.parquet"), **json.loads(sys.argv[1]))
assert "failed" not in set(study.findings["estimates"]["status"])
"""
INTERFACES = {"snakemake": ["snakemake"], "cli": ["whymake", "run"], "python": []}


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


def run(study, interface, size, folder):
    """The seconds that a new study takes, and the megabytes of its report."""
    frame, settings = study.make(size)
    frame.to_parquet(folder / "table.parquet")
    if interface == "python":
        return timed("python", "-c", SCRIPT, json.dumps(settings), cwd=folder).seconds, None
    data = {"source": "table.parquet", **settings.get("data", {})}
    (folder / "params.yaml").write_text(json.dumps(settings | {"data": data}))
    timed("whymake", "init", cwd=folder)
    seconds = timed(*INTERFACES[interface], cwd=folder).seconds
    assert "failed" not in set(load(folder).findings["estimates"]["status"])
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
    ordered = np.sort if data.query else np.asarray  # A query shuffles its rows.
    assert np.allclose(ordered(loaded["y"]), ordered(frame["y"]))
    return seconds, None


def afresh(measure, size):
    with TemporaryDirectory() as folder:
        return measure(size, Path(folder))


def line(title, size, noun, interface, measure, digits=1):
    (usual, _), (tenfold, megabytes) = (afresh(measure, n) for n in (size, 10 * size))
    seconds = (f"{each:.{digits}f}" for each in (usual, tenfold))
    report = f"{megabytes:.1f}" if megabytes else ""
    return title, f"{size:,} {noun}", interface, *seconds, f"{tenfold / usual:.1f}x", report


def lines(parts, interfaces):
    for part in (each for name in parts for each in GROUPS.get(name, [name])):
        if study := STUDIES.get(part):
            for each in interfaces:
                yield line(study.title, study.size, study.noun, each, partial(run, study, each))
            continue
        for name, (_, rows, _) in FORMATS.items():
            afresh(partial(read, name), 100)  # Imports the format's library.
            yield line(f"Reading {name}", rows, "rows × 10", "python", partial(read, name), 2)


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["formats", *GROUPS])
    parser.add_argument("--through", nargs="+", choices=INTERFACES, default=list(INTERFACES))
    asked, known = parser.parse_args(), ["formats", *GROUPS, *STUDIES]
    if unknown := set(asked.parts) - set(known):
        parser.error(f"There is no part {min(unknown)}. The parts are {', '.join(known)}.")
    headers = ["Feature", "Usual size", "Through", "Seconds", "At ten times that", "Growth"]
    show([*headers, "Report, MB"], lines(asked.parts, asked.through))
