"""How often the checks catch a planted fault, and how often they condemn a sound study.

    python -m benchmarks.faults [--studies 200] [--seed 1] [--log FILE] [--tools whymake dowhy]

With `--log`, each result is kept in that file, and a later run carries on from it.
"""

import argparse
import json
import logging
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks._planted import FAULTS, SOUND
from benchmarks._shared import gated, percent, show
from whymake.spec.seeds import derive

REFITS = 10
REFUTERS = {
    "placebo_treatment_refuter": {"placebo_type": "permute"},
    "random_common_cause": {},
    "data_subset_refuter": {},
}


def whymake(world, seed):
    """The verdict. For speed, there is one cross-fit, and checks that cannot veto are left out."""
    given = world.settings
    settings = {"estimators": [given["primary"]], **given} | {
        "seed": seed,
        "question": {"treatment": "t", "outcome": "y"},
        "learners": {"repeats": 1},
        "checks": {"negative_controls": ["control"]},
    }
    (conclusion,) = gated(world.frame, settings)
    (answer,), findings = conclusion.answers, conclusion.findings
    colliders = findings["roles"].query("role == 'collider' and not adjusted")
    return {
        "unreliable": answer.verdict == "unreliable",
        "failed": answer.failed + ["collider"] * len(colliders),
        "warned": findings["checks"].query("status == 'warn'")["check"].tolist(),
    }


def dowhy(world, seed):
    """Whether any of three refuters gives p < 0.05 for the analysis as it was declared."""
    from dowhy import CausalModel

    logging.disable(logging.WARNING)
    frame = world.frame[["t", "y", *world.adjusted]].astype({"t": bool})
    # Weighting leaves its propensities in the table, where refits would reuse them.
    model, clean = (
        CausalModel(frame.copy(), "t", "y", common_causes=world.adjusted) for _ in range(2)
    )
    estimand = model.identify_effect(proceed_when_unidentifiable=True)
    weighting = world.settings["primary"] == "ipw"
    method = "propensity_score_weighting" if weighting else "linear_regression"
    fit = model.estimate_effect(estimand, method_name=f"backdoor.{method}")
    # An integer seed would make every repetition the same.
    common = {"num_simulations": REFITS, "random_state": np.random.RandomState(seed)}
    refuted = [
        clean.refute_estimate(estimand, fit, name, **common, **options).refutation_result
        for name, options in REFUTERS.items()
    ]
    return {"refuted": any(each["p_value"] < 0.05 for each in refuted)}


TOOLS = {"whymake": whymake, "dowhy": dowhy}
SOUND_SHARE = 0.3
"""Of each fault's number of studies, for each of the seven kinds of sound one."""
MAKERS = {name: maker for name, (maker, _) in FAULTS.items()} | SOUND


def results(studies, seed, tools, log):
    lines = log.read_text().splitlines() if log and log.exists() else []
    done = {tuple(row["key"]): row for row in map(json.loads, lines)}
    for key in ((t, k, seed, i) for t in tools for i in range(studies) for k in MAKERS):
        tool, kind, _, index = key
        if kind in SOUND and index >= SOUND_SHARE * studies:
            continue
        if key not in done:
            own = derive(seed, kind, index)
            done[key] = {"key": key} | TOOLS[tool](MAKERS[kind](np.random.default_rng(own)), own)
            if log:
                with log.open("a") as file:
                    print(json.dumps(done[key]), file=file)
        yield {"kind": kind} | done[key]


def rate(flags):
    return percent(flags.dropna().astype(bool))


def faults(table):
    for kind, (_, check) in FAULTS.items():
        rows = table[table["kind"] == kind]
        own = rows.dropna(subset="failed")
        caught = [check in failed if check else bool(failed) for failed in own["failed"]]
        flagged = np.logical_or(caught, [check in each for each in own["warned"]])
        yield (
            kind,
            len(own),
            check or "any",
            percent(flagged),
            percent(caught),
            rate(rows["refuted"]),
        )


def sound(table):
    table = table[table["kind"].isin(SOUND)]
    for kind, rows in [*table.groupby("kind", sort=False), ("All", table)]:
        counts = rows["failed"].explode().value_counts()
        gates = ", ".join(f"{gate} {times}" for gate, times in counts.items()) or "none"
        yield kind, rows["failed"].count(), rate(rows["unreliable"]), gates, rate(rows["refuted"])


def report(table):
    table = table.reindex(columns=["kind", "unreliable", "failed", "warned", "refuted"])
    theirs = "DoWhy refutes, %"
    show(["Fault", "Studies", "Check", "Warns or fails, %", "Fails, %", theirs], faults(table))
    show(["Sound study", "Studies", "Unreliable, %", "Gates that failed", theirs], sound(table))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=list(TOOLS))
    parser.add_argument("--log", type=Path)
    with warnings.catch_warnings(action="ignore"):
        report(pd.DataFrame(results(**vars(parser.parse_args()))))
