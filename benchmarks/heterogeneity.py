"""Per-row error, false claims that an effect varies, and the coverage of further estimators.

    python -m benchmarks.heterogeneity [acic|claims|coverage] [--studies 200] [--seed 1]

`acic` also measures EconML's causal forest, if `econml` is installed.
"""

import argparse
import warnings
from functools import partial
from importlib.util import find_spec
from itertools import chain

import numpy as np
import pandas as pd
from scipy.special import expit

import whymake
from benchmarks._peers import tables
from benchmarks._shared import percent, repeat, show
from whymake.analysis.api import inspect
from whymake.analysis.estimation import estimate, share
from whymake.analysis.heterogeneity import heterogeneity
from whymake.data.table import Table
from whymake.spec.load import validate
from whymake.spec.settings.adjustment import Aipw

COVARIATES = ["a", "b", "c", "region"]


def fitted(frame, seed, question=None, **settings):
    """A study's rows and shared fits, with none of its checks."""
    question = {"treatment": "t", "outcome": "y", **(question or {})}
    given = validate({"seed": seed, "data": {"source": "frame"}, "question": question, **settings})
    prepared = inspect(Table.of(frame), given)
    return prepared, share(prepared, given.learners), given


def findings(frame, seed, **settings):
    prepared, shared, given = fitted(frame, seed, **settings)
    return heterogeneity(prepared, shared, given.heterogeneity)


def rivals(x, t, y):
    """Each is fitted on all rows and predicts those same rows, as is usual."""
    from lightgbm import LGBMClassifier, LGBMRegressor

    quiet = {"verbosity": -1, "n_jobs": 1, "random_state": 0}
    control, treated = (LGBMRegressor(**quiet).fit(x[t == a], y[t == a]) for a in (0, 1))
    yield "LightGBM T-learner", treated.predict(x) - control.predict(x)
    if find_spec("econml"):
        from econml.dml import CausalForestDML

        forest = CausalForestDML(
            model_y=LGBMRegressor(**quiet),
            model_t=LGBMClassifier(**quiet),
            discrete_treatment=True,
            n_estimators=200,
            n_jobs=1,
            random_state=0,
        )
        yield "EconML causal forest", forest.fit(y, t, X=x).effect(x)


def acic(studies, seed):
    """Root mean squared error of per-row effects on causallib's ten ACIC 2016 instances."""
    errors = []
    for frame, truth in tables.acic():
        x, t, y = frame.drop(columns=["t", "y"]), frame["t"], frame["y"]
        found = findings(frame, seed, confounders=list(x), heterogeneity={})
        predicted = {"whymake": found["effects"]["effect"].to_numpy()}
        predicted |= rivals(pd.get_dummies(x).to_numpy(float), t.to_numpy(), y.to_numpy())
        errors.append({name: np.sqrt(np.mean((v - truth) ** 2)) for name, v in predicted.items()})
    errors = pd.DataFrame(errors)
    for name, each in errors.items():
        yield {
            "Method": name,
            "Root PEHE": f"{each.mean():.2f} ± {each.sem():.2f}",
            "Lowest on": f"{(errors.idxmin(axis=1) == name).sum()} of 10",
            "By instance": " ".join(f"{error:.2f}" for error in each),
        }


def population(rng, n):
    frame = pd.DataFrame(rng.normal(size=(n, 3)), columns=COVARIATES[:3])
    return frame.assign(region=rng.choice(["east", "north", "south", "west"], n))


def confounded(rng, slope=0.0):
    frame = population(rng, 1000)
    a, b, c = (frame[name] for name in "abc")
    t = rng.random(1000) < expit(0.8 * a + 0.6 * b.abs() - 1)
    noise = rng.normal(size=1000) * (1 + 0.5 * c.abs())
    y = 2 * a + b**2 + a * c + t * (1 + slope * b) + noise
    return frame.assign(t=t, y=y), {"confounders": COVARIATES}


def lopsided(rng):
    frame, t = population(rng, 1000), rng.random(1000) < 0.8
    y = rng.random(1000) < 0.05 + 0.5 * expit(2 * frame["a"] - 1) + 0.1 * t
    return frame.assign(t=t, y=y), {"confounders": [], "covariates": COVARIATES}


def sloped(rng):
    return confounded(rng, slope=0.5)


def claimed(world, seed, study):
    frame, settings = world(np.random.default_rng([seed, study]))
    settings |= {"heterogeneity": {"by": ["region", "a"]}, "learners": {"repeats": 1}}
    tests = findings(frame, study, **settings)["variation"].set_index("column")
    return tests.loc["", "p"] < 0.05, tests["varies"].any()


def claims(studies, seed):
    """How often the effect is said to vary, by the per-row test alone and by any test."""
    worlds = {
        "Constant: confounded, curved, uneven noise": (confounded, studies),
        "Constant: yes/no outcome, 80% treated at random": (lopsided, studies),
        "Varying by 0.5 per standard deviation": (sloped, studies // 4),
    }
    for name, (world, count) in worlds.items():
        alone, any_test = zip(
            *repeat(claimed, [(world, seed, i) for i in range(count)]), strict=True
        )
        yield {
            "Effect": name,
            "Studies": count,
            "Per-row, %": percent(alone),
            "Any, %": percent(any_test),
        }


def arms_world(rng):
    """The effect on the treated is that of rows with `a` tilted by the propensity."""
    frame = population(rng, 2000)
    a, b = frame["a"], frame["b"]
    t = rng.random(2000) < expit(0.8 * a + 0.5 * b - 0.5)
    return frame.assign(t=t, y=2 * a + b + t * (2 + a) + rng.normal(size=2000))


def dose_world(rng):
    frame = population(rng, 2000)
    a, b, c = (frame[name] for name in "abc")
    t = 0.6 * a + 0.4 * b.abs() + rng.normal(size=2000)
    y = 2 * np.sin(t) + t * (1 + c) + 2 * a + 2 * b.abs() + rng.normal(size=2000)
    return frame.assign(t=t, y=y)


def coverage(studies, seed):
    """Bias, and how often the 95% interval holds the truth, on 2,000 rows."""
    a, b = np.random.default_rng(seed).normal(size=(2, 4_000_000))
    truth = {"ate": 2.0, "att": 2 + np.average(a, weights=expit(0.8 * a + 0.5 * b - 0.5))}
    logistic = {"propensity": "logistic"}
    for estimator, label, options, estimand in [
        ("standardization", "", {}, "ate"),
        ("stratification", "", logistic, "ate"),
        ("matching", "", logistic, "ate"),
        ("matching", "", logistic, "att"),
        ("matching", ", Mahalanobis", {"distance": "mahalanobis", "neighbours": 4}, "att"),
        ("matching", ", uncorrected", {**logistic, "bias_correction": False}, "att"),
    ]:
        found = [
            whymake.estimate(
                arms_world(np.random.default_rng([seed, study])),
                treatment="t",
                outcome="y",
                confounders=COVARIATES,
                estimator=estimator,
                estimand=estimand,
                options=options,
                learners={"folds": 2, "repeats": 1},
            )
            for study in range(studies)
        ]
        yield summary(f"`{estimator}`{label}, `{estimand}`", pd.DataFrame(found), truth[estimand])

    def response(dose):
        return 2 * np.sin(dose) + dose + 2 * np.sqrt(2 / np.pi)

    found, inside = [], []
    for study in range(studies):
        frame = dose_world(np.random.default_rng([seed, study]))
        doses = {"control": 0, "treated": 1}
        prepared, shared, _ = fitted(frame, study, doses, confounders=COVARIATES)
        results = estimate(prepared, "aipw", Aipw(), shared).findings
        curve = results["dose_response"]
        found.append(results["estimates"])
        inside.append(response(curve["dose"]).between(curve["band_low"], curve["band_high"]).all())
    yield summary("`aipw` between two doses", pd.concat(found), response(1) - response(0))
    yield {"Estimator": "The whole dose-response band", "Covers, %": percent(np.array(inside))}


def summary(name, found, truth):
    errors = found["estimate"] - truth
    return {
        "Estimator": name,
        "Bias": f"{errors.mean():.3f} ± {errors.sem():.3f}",
        "Spread": f"{errors.std():.3f}",
        "Mean standard error": f"{found['se'].mean():.3f}",
        "Covers, %": percent((found["ci_low"] <= truth) & (truth <= found["ci_high"])),
    }


def main():
    parts = {part.__name__: part for part in (acic, claims, coverage)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts, nargs="?")
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    for part in [given.part] if given.part else parts:
        rows = parts[part](given.studies, given.seed)
        first = next(rows)
        headers = list(first)
        show(headers, map(partial(_cells, headers), chain([first], rows)))


def _cells(headers, row):
    return [row.get(name, "") for name in headers]


if __name__ == "__main__":
    main()
