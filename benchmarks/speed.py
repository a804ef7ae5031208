"""whymake beside its peers, in one run. Use an idle machine.

`python -m benchmarks.speed [PART ...]`, where a part is a key of `PARTS`.
"""

import json
import os
import shutil
import sys
import warnings
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks._peers import estimates, refuters, tables
from benchmarks._shared import show
from benchmarks._timing import BIN, median, timed
from whymake.data.examples import discount as customers


def faster(ours, peer):
    return f"{peer / ours:.1f}x"


def discount(folder):
    study, empty = folder / "discount", folder / "empty"
    timed("whymake", "init", study, "--example", "discount")
    customers.table().to_csv(folder / "customers.csv", index=False)

    def afresh():
        for name in (".whymake", ".snakemake", "results", "mlruns"):
            shutil.rmtree(study / name, ignore_errors=True)
        (study / "mlflow.db").unlink(missing_ok=True)
        return timed("snakemake", cwd=study)

    def glued():
        return timed("python", "-m", "benchmarks._peers.glued", folder / "customers.csv")

    afresh(), glued()  # Warms both compile caches.
    ours, peer = median(afresh), glued()
    yield "The discount study, from an empty store", ours, peer, faster(ours.seconds, peer.seconds)

    empty.mkdir()
    (empty / "Snakefile").write_text("rule nothing:\n    run:\n        pass\n")
    ours = median(lambda: timed("snakemake", cwd=study))
    bare = median(lambda: timed("snakemake", "--cores", "2", "--force-use-threads", cwd=empty))
    yield "A rerun with nothing changed", ours, bare, faster(ours.seconds, bare.seconds)

    params = study / "params.yaml"
    params.write_text(params.read_text().replace("threshold: 1", "threshold: 1.25"))
    ours = timed("snakemake", cwd=study)
    yield "A rerun with a new threshold", ours, peer, faster(ours.seconds, peer.seconds)
    yield "`whymake --help`", f"{median(lambda: timed('whymake', '--help')).seconds:.2f} s", "", ""
    yield "`whymake check`", median(lambda: timed("whymake", "check", cwd=study)), "", ""


def study_of(folder, name, frame, outcomes=("y",), randomised=False):
    """A default study, and what it costs from an empty store."""
    table, study = folder / f"{name}.parquet", folder / name
    frame.to_parquet(table)
    others = list(frame.columns.drop(["t", *outcomes]))
    del frame
    settings = {
        "data": {"source": str(table)},
        "question": {"treatment": "t", "outcome": list(outcomes)},
        **({"confounders": [], "covariates": others} if randomised else {"confounders": others}),
    }
    timed("whymake", "init", study, "--example", "nhefs")
    (study / "params.yaml").write_text(json.dumps(settings))
    return study, timed("snakemake", cwd=study, memory=True)


def _with_report(study, cost):
    return f"{cost}, report {(study / 'results' / 'report.html').stat().st_size / 1e6:.1f} MB"


def million(folder):
    study, whole = study_of(folder, "million", tables.large(1_000_000))
    script = ("python", "-m", "benchmarks._peers.estimates")
    table = study.with_suffix(".parquet")
    ours, peer = (timed(*script, tool, table, memory=True) for tool in estimates.TOOLS)
    shown = (f"{cost}, {_interval(cost.output)}" for cost in (ours, peer))
    yield "`aipw` with its gates, on 1,000,000 × 20", *shown, faster(ours.seconds, peer.seconds)
    fits = f"{whole.seconds / peer.seconds:.1f} fits"
    yield "The whole study on that table", _with_report(study, whole), peer, fits


def ten_million(folder):
    study, whole = study_of(folder, "ten_million", tables.large(10_000_000))
    found = _error(*_answer(study)[:3])
    yield "The whole study on 10,000,000 × 20", f"{_with_report(study, whole)}, {found}", "", ""
    shutil.rmtree(study)


def outcomes(folder):
    for kind, rows in (("an experiment", 100_000), ("an observational study", 20_000)):
        costs, randomised = [], kind == "an experiment"
        for count in (30, 3):
            frame, names = tables.outcomes(rows, count, randomised=randomised)
            costs.append(study_of(folder, f"{rows}-{count}", frame, names, randomised)[1])
        times = f"{costs[0].seconds / costs[1].seconds:.1f} times"
        yield f"30 outcomes against 3, in {kind} of {rows:,} × 10", *costs, times


def _answer(study):
    answer = json.loads((study / "metrics.json").read_text())
    return [answer[key] for key in ("estimate", "ci_low", "ci_high", "verdict")]


def _interval(output):
    estimate, low, high = json.loads(output.splitlines()[-1])
    return f"{estimate:.4f} ± {(high - low) / 2:.4f}"


def refuter(folder):
    frame = tables.large(100_000, 10)
    for estimator, name in product(("regression", "ipw"), refuters.DOWHYS):
        ours = np.median([refuters.by_whymake(frame, estimator, name) for _ in range(3)])
        peer = refuters.by_dowhy(frame, estimator, name)
        work = f"100 refits of `{estimator}` for `{name}`"
        yield work, f"{ours:.2f} s", f"{peer:.1f} s", faster(ours, peer)


def whole_study(folder, name, frame, work):
    """A default study from an empty store, against one DoubleML fit. The true effect is 1."""
    study, ours = study_of(folder, name, frame)
    table = study.with_suffix(".parquet")
    peer = timed("python", "-m", "benchmarks._peers.estimates", "DoubleML", table, memory=True)
    *interval, verdict = _answer(study)
    theirs = _error(*json.loads(peer.output.splitlines()[-1]))
    fits = f"{ours.seconds / peer.seconds:.1f} fits"
    return work, f"{ours}, {_error(*interval)}, {verdict}", f"{peer}, {theirs}", fits


def _error(estimate, low, high):
    return f"error {estimate - 1:+.3f} ± {(high - low) / 2:.3f}"


def wide(folder):
    yield whole_study(folder, "wide", tables.large(3_000, 400), "The whole study on 3,000 × 400")


def levels(folder):
    work = "The whole study on 40,000 rows, with three categories of 4,000 levels"
    yield whole_study(folder, "levels", tables.levels(), work)
    yield "The error there, if both true models were known", f"{tables.levels_noise():+.3f}", "", ""


def accuracy(folder):
    def judged(tool):
        cost = timed("python", "-m", "benchmarks._peers.acic", tool, memory=True)
        seconds, found = json.loads(cost.output.splitlines()[-1])
        error, low, high = np.transpose(found)
        return seconds, (
            f"RMSE {np.sqrt(np.mean(error**2)):.3f}, width {np.mean(high - low):.2f}, "
            f"{np.sum((low <= 0) & (high >= 0))} of 10 covered, {seconds:.0f} s, {cost.gib:.2f} GiB"
        )

    (ours, shown), (peer, theirs) = map(judged, estimates.TOOLS)
    yield "Effect on the treated, ten ACIC instances", shown, theirs, f"{ours / peer:.1f} fits"
    floor = np.mean(list(tables.acic_floors()))
    yield "The mean width there, if the untreated means were known", f"{floor:.3f}", "", ""


PARTS = {
    "discount": discount,
    "million": million,
    "ten_million": ten_million,
    "outcomes": outcomes,
    "wide": wide,
    "levels": levels,
    "refuters": refuter,
    "accuracy": accuracy,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    os.environ["PATH"] = f"{BIN}{os.pathsep}{os.environ['PATH']}"
    with TemporaryDirectory() as scratch:
        lines = (line for name in sys.argv[1:] or PARTS for line in PARTS[name](Path(scratch)))
        show(["Work", "whymake", "Peer", "Speed-up"], lines)
