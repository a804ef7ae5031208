"""How often each estimator, as the primary, misses the average effect in easy and hard studies.

`python -m benchmarks.coverage [REPETITIONS] [LOG]`. With a log, a later run carries on from it.
"""

import json
import logging
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks._shared import gated, percent, repeat, show
from tests.simulate import X, confounded

ESTIMATORS = {
    "regression": {},
    "bayes": {"chains": 2, "draws": 500, "tune": 300},
    "standardization": {},
    "stratification": {},
    "matching": {},
    "ipw": {},
    "boosting": {},
    "aipw": {},
}
FIRST_SEED = 10_000


def plain(n, **shape):
    def draw(seed):
        frame, truth = confounded(n, seed, **shape)
        return frame, truth["ate"]

    return draw


def rare(seed):
    """About 3% of 2,000 rows have the event."""

    def risks(frame):
        return (expit(-4.3 + 0.6 * frame.a + 0.5 * frame.c + 0.6 * arm) for arm in (0, 1))

    frame, _ = confounded(2000, seed)
    untreated, treated = risks(frame)
    frame["y"] = np.random.default_rng([seed, 1]).binomial(
        1, treated.where(frame.t == 1, untreated)
    )
    untreated, treated = risks(confounded(200_000)[0])
    return frame, (treated - untreated).mean()


def heavy(seed):
    """Log-normal noise, and a log-normal confounder."""
    frame, truth = confounded(500, seed)
    noise = np.random.default_rng([seed, 1]).lognormal(0, 1.2, len(frame))
    return frame.assign(a=np.exp(frame.a), y=frame.y + noise), truth["ate"]


def clustered(seed):
    """Forty clusters of ten rows, each treated as a whole and with a level of its own."""
    rng = np.random.default_rng([seed, 1])
    clusters, truth = confounded(40, seed)
    frame = clusters.assign(g=clusters.index).loc[clusters.index.repeat(10)]
    own = rng.normal(size=len(frame))
    return frame.assign(b=frame.b + own, y=frame.y + own / 2 + rng.normal(size=400)), truth["ate"]


LARGE = "20,000, nonlinear"
"""It costs as much as all the other cells together, so it gets a quarter of the repetitions."""
CELLS = {
    "200, linear": plain(200),
    "200, nonlinear": plain(200, curved=True, varying=True),
    "1,000, nonlinear": plain(1000, curved=True, varying=True),
    "500, poor overlap": plain(500, curved=True, varying=True, strength=2.5),
    "2,000, rare outcome": rare,
    "500, heavy tails": heavy,
    "400, in 40 clusters": clustered,
    LARGE: plain(20_000, curved=True, varying=True),
}


def simulate(cell, seed, estimators=ESTIMATORS):
    logging.getLogger("pymc").setLevel(logging.ERROR)
    frame, truth = CELLS[cell](seed)
    settings = {
        "seed": seed,
        "data": {"cluster": "g" if "g" in frame else None},
        "question": {"treatment": "t", "outcome": "y"},
        "confounders": X,
        "estimators": estimators,
    }
    answers = (found.answers[0] for found in gated(frame, settings, *estimators))
    return [
        {
            "cell": cell,
            "seed": seed,
            "estimator": answer.estimator,
            "error": answer.estimate - truth,
            "width": answer.ci_high - answer.ci_low,
            "covered": bool(answer.ci_low <= truth <= answer.ci_high),
            "sound": answer.verdict != "unreliable",
        }
        for answer in answers
        if answer.estimate is not None
    ]


def main(repetitions="500", log=None):
    path = Path(log) if log else None
    kept = path.read_text().splitlines() if path and path.exists() else []
    rows = list(map(json.loads, kept))
    done = {(row["cell"], row["seed"]) for row in rows}
    seeds = range(FIRST_SEED, FIRST_SEED + int(repetitions))
    wanted = ((c, s) for s in seeds for c in CELLS if c != LARGE or s % 4 == 0)
    for result in repeat(simulate, [each for each in wanted if each not in done]):
        rows += result
        if path:
            with path.open("a") as file:
                file.writelines(json.dumps(row) + "\n" for row in result)
    cells = pd.DataFrame(rows).query(f"seed < {seeds.stop}").groupby("cell", sort=False)

    def primary(cell, own):
        passed = own[own["sound"]]
        spread = np.sqrt((passed["error"] ** 2).mean())
        figures = (f"{x:.3g}" for x in (passed["error"].mean(), spread, passed["width"].mean()))
        return cell, len(own), percent(own["sound"]), percent(passed["covered"]), *figures

    show(
        ["Rows", "Studies", "Gates pass (%)", "Covered then (%)", "Bias", "RMSE", "Mean width"],
        (primary(cell, own[own["estimator"] == "aipw"]) for cell, own in cells),
    )

    def misled(own):
        return percent(own["sound"] & ~own["covered"])

    def vetoed(own):
        return percent(~own["sound"])

    for figure in (misled, vetoed):
        show(
            [f"{figure.__name__.capitalize()} (%)", *(f"`{name}`" for name in ESTIMATORS)],
            (
                [cell, *(figure(own[own["estimator"] == name]) for name in ESTIMATORS)]
                for cell, own in cells
            ),
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
