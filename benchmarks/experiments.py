"""Experiments: false alarms and coverage of their defaults, and the time that a large one takes.

python -m benchmarks.experiments [DRAWS]    # sound experiments of each shape
python -m benchmarks.experiments --time     # 200,000 users against the discount study
"""

import shutil
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import yaml

import whymake
from benchmarks._timing import ROOT, timed
from whymake.spec.assets import asset

ARMS = ("a", "b", "c", "d")
METRICS = {
    "question": {
        "treatment": "arm",
        "control": "a",
        "outcome": ["revenue", "order_value", "orders", "converted", "refunded", "load_time"],
    },
    "outcomes": {
        "revenue": {"scale": "relative"},
        "order_value": {"numerator": "revenue", "denominator": "orders"},
    },
    "confounders": [],
    "covariates": ["past_revenue", "past_orders", "device"],
    "checks": {"allocation": dict.fromkeys(ARMS, 1)},
}


def users(n, rng):
    """Four arms that do nothing, with mostly zero and skewed revenue."""
    appetite, basket = rng.gamma(1.0, 0.4, n), rng.lognormal(3.5, 0.7, n)
    orders, past = rng.poisson(appetite), rng.poisson(4 * appetite)
    return pd.DataFrame(
        {
            "user_id": rng.permutation(n),
            "arm": rng.choice(ARMS, n),
            "device": rng.choice(["phone", "laptop", "tablet"], n, p=[0.6, 0.3, 0.1]),
            "past_orders": past,
            "past_revenue": rng.gamma(2 * past, basket / 2).round(2),
            "orders": orders,
            "revenue": rng.gamma(2 * orders, basket / 2).round(2),
            "converted": 1 * (orders > 0),
            "refunded": 1 * (rng.random(n) < 0.03),
            "load_time": rng.lognormal(0.2, 0.5, n).round(3),
        }
    )


def blocked(rng, blocks, units, rows=1, shares=(0.5, 0.5)):
    """Blocks of so many units, each of so many rows. The population's effect is 1."""
    block = np.repeat(np.arange(blocks), units)
    treated = np.round(np.linspace(*shares, blocks) * units)[block]
    t = 1 * (pd.Series(rng.random(len(block))).groupby(block).rank().to_numpy() <= treated)
    trend = np.linspace(-1, 1, blocks)[block]
    unit = np.repeat(np.arange(len(block)), rows)
    x, shock = rng.normal(size=len(unit)), rng.normal(0, 0.5, len(block))
    y = (3 * trend + t * (1 + 0.3 * trend) + shock)[unit] + x + rng.normal(size=len(unit))
    return pd.DataFrame({"site": block[unit], "unit": unit, "t": t[unit], "x": x, "y": y})


def _dropped(rng):
    frame = users(4000, rng)
    frame.loc[rng.random(4000) < 0.05 + 0.2 * (frame["past_orders"] == 0), "revenue"] = np.nan
    return frame, METRICS | {"data": {"missing": "drop"}}, 0


def _in_blocks(*shape, **more):
    settings = {"question": {"treatment": "t", "outcome": "y"}, "blocks": "site"}
    settings |= {"covariates": "x", "data": {"cluster": "unit"} if more.get("rows") else {}}
    return lambda rng: (blocked(rng, *shape, **more), settings, 1)


CASES = {
    "A/A, four arms by six metrics": lambda rng: (users(4000, rng), METRICS, 0),
    "The same, with outcomes lost alike": _dropped,
    "Six sites, shares from 15% to 85%": _in_blocks(6, 100, shares=(0.15, 0.85)),
    "40 pairs": _in_blocks(40, 2),
    "50 blocks of 5, shares from 20% to 80%": _in_blocks(50, 5, shares=(0.2, 0.8)),
    "Clusters within five blocks": _in_blocks(5, 8, rows=15, shares=(0.25, 0.75)),
    "12 pairs of clusters": _in_blocks(12, 2, rows=20),
}


def sound(draws, cases=CASES):
    print("| Experiment | Any answer vetoed | By | Coverage | CPU seconds |\n|---|---|---|---|---|")
    for name, make in cases.items():
        vetoed, gates, held, start = 0, set(), [], time.process_time()
        for seed in range(draws):
            frame, settings, truth = make(np.random.default_rng(seed))
            answers = whymake.run(frame, seed=seed, **settings).answers
            vetoed += any(each.verdict == "unreliable" for each in answers)
            gates |= {gate for each in answers for gate in each.failed}
            ends = np.array([(each.ci_low, each.ci_high) for each in answers], float)
            held += list(~((ends[:, 0] > truth) | (ends[:, 1] < truth)))
        seconds = (time.process_time() - start) / draws
        cells = f"{vetoed / draws:.1%}", ", ".join(sorted(gates)), f"{np.mean(held):.1%}"
        print(f"| {name} | {' | '.join(cells)} | {seconds:.2f} |", flush=True)


def speed():
    """Each study cold, through Snakemake on two cores."""
    print("| Study | Time |\n|---|---|")
    for name in ("The discount study", "Four arms by six metrics, 200,000 users"):
        with TemporaryDirectory() as folder:
            study = Path(folder)
            shutil.copy(asset("workflow/study.smk"), study / "Snakefile")
            shutil.copytree(asset("profiles"), study / "profiles")
            if "discount" in name:
                shutil.copy(ROOT / "params.yaml", study)
            else:
                users(200_000, np.random.default_rng(0)).to_csv(study / "users.csv", index=False)
                settings = {"data": {"source": "users.csv"}, **METRICS}
                (study / "params.yaml").write_text(yaml.safe_dump(settings))
            print(f"| {name} | {timed('snakemake', '--cores', '2', cwd=study)} |", flush=True)


if __name__ == "__main__":
    speed() if "--time" in sys.argv else sound(int(sys.argv[1]) if sys.argv[1:] else 500)
