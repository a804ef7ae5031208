"""Scenarios against simulated truth, and against DoWhy's own speed.

python -m benchmarks.scenarios [repetitions] [generator ...]
python -m benchmarks.scenarios speed [resamples]
"""

import subprocess
import sys
import time
from collections.abc import Callable
from functools import cache, partial
from itertools import product
from operator import mul
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks._shared import percent, repeat, show
from whymake.analysis.api import analyse
from whymake.data.table import Table
from whymake.spec.assets import asset
from whymake.spec.load import read_settings, validate, write_settings

Move = Callable[[np.ndarray], np.ndarray]
EXAMPLE = asset("examples") / "call-centre" / "params.yaml"
GRAPH = "z -> x, m, y; x -> m, y; m -> y"


def curved(rng: np.random.Generator, n: int, move: Move) -> pd.DataFrame:
    """A wave, a bend and a square, with skewed noise."""
    z = rng.normal(size=n)
    x = move(np.sin(z) + 0.4 * z + rng.normal(size=n))
    m = rng.random(n) < expit(2 * np.tanh(x) - 0.5 * z)
    y = np.logaddexp(0, 2 * x) + 3 * m + 0.5 * z**2 + rng.exponential(size=n)
    return pd.DataFrame({"z": z, "x": x, "m": m, "y": y})


def interacting(rng: np.random.Generator, n: int, move: Move) -> pd.DataFrame:
    """The yes/no node changes what the cause does, and follows a probit, not a logit."""
    z = rng.uniform(0, 2, n)
    x = move(1 + z + rng.gamma(4, 0.5, n))
    m = 2.5 * np.log(x) - 0.4 * z - 3 > rng.normal(size=n)
    y = m * (2 + np.sqrt(x)) + 0.1 * x**2 - z + rng.normal(size=n)
    return pd.DataFrame({"z": z, "x": x, "m": m, "y": y})


def daily(rng: np.random.Generator, n: int, move: Move) -> pd.DataFrame:
    """A persistent cause, and an outcome that carries over from yesterday."""
    shocks, z, y = rng.normal(size=(3, n)), np.zeros(n), np.zeros(n)
    for day in range(1, n):
        z[day] = 0.7 * z[day - 1] + 0.7 * shocks[0, day]
    x = move(z + shocks[1])
    m = rng.random(n) < expit(x - z)
    push = np.tanh(x) + m + z + 0.5 * shocks[2]
    for day in range(1, n):
        y[day] = 0.5 * y[day - 1] + push[day]
    return pd.DataFrame({"day": range(n), "z": z, "x": x, "m": m, "y": y})


LAGGED = {
    "graph": f"{GRAPH}; yesterday -> y",
    "model": {"time": "day", "lags": {"yesterday": {"column": "y"}}},
}
GENERATORS = {
    "curved": (curved, 2_000, {"add": 0.5}, lambda x: x + 0.5, {}),
    "interacting": (interacting, 2_000, {"multiply": 0.8}, lambda x: 0.8 * x, {}),
    "daily": (daily, 730, {"add": 0.5}, lambda x: x + 0.5, LAGGED),
}


def true_change(name: str, seed: int, n: int) -> float:
    """The same noise, with and without the change."""
    generator, _, _, move, _ = GENERATORS[name]
    before, after = (generator(np.random.default_rng(seed), n, m) for m in (lambda x: x, move))
    return float((after["y"] - before["y"]).mean())


@cache
def population_change(name: str) -> float:
    return true_change(name, 2**31, 1_000_000)


def once(name: str, seed: int) -> pd.DataFrame:
    generator, n, change, _, more = GENERATORS[name]
    given = {"seed": seed, "data": {"source": "frame"}, "graph": GRAPH, **more}
    settings = validate(given | {"scenarios": {"s": {"x": change}}})
    frame = generator(np.random.default_rng(seed), n, lambda x: x)
    rows = analyse(Table.of(frame), settings).findings["scenarios"].query("variable == 'y'")
    return rows.assign(truth=[true_change(name, seed, n), population_change(name)])


def accuracy(repetitions: int, names: list[str]) -> None:
    def lines():
        for name in names:
            runs = pd.concat(repeat(once, ((name, seed) for seed in range(repetitions))))
            for kind, rows in runs.groupby("kind"):
                error = 100 * (rows["change"] / rows["truth"] - 1)
                yield (
                    name,
                    f"{GENERATORS[name][1]:,}",
                    kind,
                    f"{error.mean():.1f} ± {error.sem():.1f}",
                    f"{error.abs().mean():.1f} ± {error.abs().sem():.1f}",
                    percent(error.abs() < 10),
                    percent(rows["truth"].between(rows["ci_low"], rows["ci_high"])),
                )

    headers = ["Bias, %", "Mean error, %", "Within 10%, %", "Coverage, %"]
    show(["Generator", "Rows", "Kind", *headers], lines())


def dowhy_alone(resamples: int, asked: str) -> None:
    """Automatic assignment and a refitting bootstrap: of `one` kind, `both`, or `all` the sweep."""
    from dowhy import gcm

    from whymake.data.examples.call_centre import table
    from whymake.graph.read import read_graph

    gcm.config.disable_progress_bars()
    gcm.util.general.set_random_seed(0)
    frame, settings = table().select_dtypes("number").astype(float), read_settings(EXAMPLE)
    ((name, change),) = settings.scenarios["shorter_wait"].changes.items()
    kinds = [gcm.counterfactual_samples, *[gcm.interventional_samples] * (asked != "one")]
    queries = list(product(kinds, [change.amount, *change.sweep * (asked == "all")]))
    model = gcm.InvertibleStructuralCausalModel(read_graph(settings.graph).graph)
    gcm.auto.assign_causal_mechanisms(model, frame)

    def means(fitted: gcm.InvertibleStructuralCausalModel) -> np.ndarray:
        worlds = (ask(fitted, {name: partial(mul, by)}, frame) for ask, by in queries)
        return np.concatenate([world[frame.columns].mean() for world in worlds])

    refit = gcm.fit_and_compute(means, model, frame, bootstrap_data_subset_size_fraction=1.0)
    gcm.confidence_intervals(refit, num_bootstrap_resamples=resamples)


def speed(resamples: int) -> None:
    """Each in a fresh process. whymake also finds the paths, runs its checks and draws a report."""
    settings = read_settings(EXAMPLE)
    model = settings.model.model_copy(update={"resamples": resamples})
    with TemporaryDirectory() as folder:
        write_settings(settings.model_copy(update={"model": model}), Path(folder, "params.yaml"))
        _run("whymake", "init", cwd=folder)
        start = time.time()
        logged = _run("whymake", "run", cwd=folder)
        ours = Path(folder, "results").stat().st_ctime - start
    rows = [("whymake, until results/ has the report", ours), ("whymake, with MLflow", logged)]
    titles = {"one": "DoWhy, the counterfactual alone", "both": "DoWhy, both kinds"}
    for asked, title in (titles | {"all": "DoWhy, both kinds and the sweep"}).items():
        rows.append((title, _run("benchmarks.scenarios", "dowhy", str(resamples), asked)))
    lines = [(title, f"{seconds:.1f}", f"{seconds / ours:.1f}") for title, seconds in rows]
    show([f"{resamples} resamples", "Seconds", "Against the first"], lines)


def _run(*module: str, cwd: str | None = None) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", *module], cwd=cwd, check=True, capture_output=True)
    return time.perf_counter() - start


if __name__ == "__main__":
    first, *rest = sys.argv[1:] or ["100"]
    if first == "speed":
        speed(int(rest[0]) if rest else 200)
    elif first == "dowhy":
        dowhy_alone(int(rest[0]), rest[1])
    else:
        accuracy(int(first), rest or list(GENERATORS))
