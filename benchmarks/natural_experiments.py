"""Coverage of `local_linear`, `iv` and `frontdoor`, and how often their gates fire.

`python -m benchmarks.natural_experiments [REPETITIONS]`
"""

import sys
from contextlib import redirect_stdout

import numpy as np
from rdrobust import rdrobust

from benchmarks._shared import gated, percent, repeat, show
from tests.simulate import INSTRUMENTED, MEDIATED, at_a_cutoff, instrumented, mediated

CUTOFF = {"design": {"kind": "discontinuity", "running": "x", "cutoff": 0}, "covariates": ["z"]}
FIRST_SEED = 1000


def lee(seed):
    """The quintic that Calonico, Cattaneo and Titiunik fit to Lee's elections, with a jump of 2."""
    frame, rng = at_a_cutoff(500, seed), np.random.default_rng([seed, 1])
    below, above = [7.33, 21.54, 20.21, 7.18, 1.27, 0], [3.56, -9.01, 7.99, -3.0, 0.84, 2]
    mean = np.where(frame.x < 0, np.polyval(below, frame.x), np.polyval(above, frame.x))
    return frame.assign(y=rng.normal(mean, 0.1295))


def sorted_rows(seed):
    """Two in five rows within 0.15 below the cutoff move to as far above it."""
    frame, rng = at_a_cutoff(5000, seed), np.random.default_rng([seed, 1])
    moved = frame.x.between(-0.15, 0) & (rng.random(len(frame)) < 0.4)
    frame["x"] = frame.x.where(~moved, -frame.x)
    return frame.assign(t=(frame.x >= 0).astype(int))


def weak_uptake(seed):
    frame, rng = at_a_cutoff(2000, seed), np.random.default_rng([seed, 1])
    return frame.assign(t=rng.binomial(1, 0.4 + 0.05 * frame.t))


def second_instrument(seed):
    frame, z2 = instrumented(2000, seed), np.random.default_rng([seed, 1]).normal(size=2000)
    return frame.assign(z2=z2, y=frame.y + 0.3 * z2)


SOUND = {
    "Sharp, 500 rows, Lee's curve": (lee, CUTOFF),
    "Sharp, 2,000 rows": (lambda seed: at_a_cutoff(2000, seed), CUTOFF),
    "Sharp, 5,000 rows, whole-number score": (
        lambda seed: at_a_cutoff(5000, seed).assign(x=lambda f: np.floor(f.x * 100)),
        CUTOFF,
    ),
    "Fuzzy, 5,000 rows": (lambda seed: at_a_cutoff(5000, seed, fuzzy=True), CUTOFF),
    "Instrument, strong": (lambda seed: instrumented(2000, seed), {"graph": INSTRUMENTED}),
    "Instrument, F near 13": (
        lambda seed: instrumented(2000, seed, strength=0.32),
        {"graph": INSTRUMENTED},
    ),
    "Front door, linear": (lambda seed: mediated(2000, seed), {"graph": MEDIATED}),
    "Front door, curved": (lambda seed: mediated(2000, seed, curved=True), {"graph": MEDIATED}),
}
FAULTS = {
    "Two in five rows just below the cutoff move above it": ("manipulation", sorted_rows, CUTOFF),
    "A covariate jumps by one standard deviation": (
        "covariate_jumps",
        lambda seed: at_a_cutoff(5000, seed).assign(z=lambda f: f.z + f.t),
        CUTOFF,
    ),
    "The cutoff raises uptake by 5 points": ("weak_instrument", weak_uptake, CUTOFF),
    "The treated side is declared the wrong way round": (
        "assignment",
        lambda seed: at_a_cutoff(2000, seed, fuzzy=True).assign(x=lambda f: -f.x),
        CUTOFF,
    ),
    "An instrument with F near 2": (
        "weak_instrument",
        lambda seed: instrumented(2000, seed, strength=0.1),
        {"graph": INSTRUMENTED},
    ),
    "A second instrument acts on the outcome directly": (
        "overidentification",
        second_instrument,
        {"graph": f"{INSTRUMENTED}\nz2 -> t"},
    ),
    "The mediator copies the treatment in 99.5% of rows": (
        "mediator_overlap",
        lambda seed: mediated(2000, seed).assign(m=lambda f: f.t ^ (f.index < 10)),
        {"graph": MEDIATED},
    ),
}


def answer(frame, settings):
    (found,) = gated(frame, {"question": {"treatment": "t", "outcome": "y"}, **settings})
    return found.answers[0]


def sound(name, seed):
    draw, settings = SOUND[name]
    frame = draw(seed)
    found, peer = answer(frame, settings), None
    if settings is CUTOFF:
        fuzzy = frame.t if name.startswith("Fuzzy") else None
        with redirect_stdout(None):  # It prints a notice on each whole-number score.
            low, high = rdrobust(frame.y, frame.x, fuzzy=fuzzy).ci.iloc[2]
        peer = low <= 2 <= high
    covered = found.ci_low is None or found.ci_low <= 2 <= found.ci_high
    return covered, peer, found.verdict == "unreliable"


def faulty(name, seed):
    gate, draw, settings = FAULTS[name]
    return gate in answer(draw(seed), settings).failed


def main(repetitions=500):
    seeds = range(FIRST_SEED, FIRST_SEED + repetitions)

    def coverage(name):
        covered, peer, flagged = zip(*repeat(sound, [(name, s) for s in seeds]), strict=True)
        return name, percent(covered), percent([p for p in peer if p is not None]), percent(flagged)

    def power(name):
        return (
            name,
            f"`{FAULTS[name][0]}`",
            percent(list(repeat(faulty, [(name, s) for s in seeds[:200]]))),
        )

    show(["Study", "Covered (%)", "rdrobust (%)", "Called unreliable (%)"], map(coverage, SOUND))
    show(["Fault", "Gate", "Fired (%)"], map(power, FAULTS))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
