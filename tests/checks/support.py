"""Tasks and trials made straight from a table, for testing one check at a time."""

from dataclasses import replace

import numpy as np
import pandas as pd

from whymake.analysis.memory import Steps
from whymake.checks.base import FittedEstimator
from whymake.data.sample import Sample
from whymake.data.table import Table
from whymake.data.table.readers.delimited import Delimited
from whymake.estimators.base import Task
from whymake.estimators.nuisance.models import fit_nuisances
from whymake.spec.capabilities import ESTIMATORS
from whymake.spec.lazy import resolve
from whymake.spec.load import validate
from whymake.spec.settings.checks import Checks
from whymake.spec.settings.learners import Learners

CHECKS = Checks()
QUICK = {"checks": {"repetitions": 0, "self_test": False}, "learners": {"repeats": 1}}
NSW = ["age", "educ", "black", "hisp", "marr", "nodegree", "re74", "re75"]


def task_of(frame, covariates, estimand="ate", *, shared=True, randomised=False, **sample):
    text = frame.select_dtypes(["object", "category"]).columns
    frame = frame.astype({name: "category" if name in text else float for name in frame})
    sample = Sample(frame.reset_index(drop=True), "t", "y", tuple(covariates), **sample)
    task = Task(sample, estimand, randomised=randomised)
    return (
        replace(task, shared=fit_nuisances(task, Learners(folds=3, repeats=1))) if shared else task
    )


def trial_of(task, estimator, **options):
    method = ESTIMATORS[estimator]
    options = method.options(**options)
    fit = resolve(f"estimators.{method.module}:estimate")(task, options)
    return FittedEstimator(task, estimator, options, fit)


def reweighted(task, weights, estimator="ipw"):
    trial = trial_of(task, "naive")
    return replace(trial, estimator=estimator, fit=replace(trial.fit, weights=weights))


def only(findings):
    (check,) = findings["checks"].itertuples()
    return check


def copied(frame, times=10):
    """Each row several times over, and the cluster codes that say so."""
    rows = np.repeat(np.arange(len(frame)), times)
    return frame.iloc[rows], rows


def judged(check, source, given):
    """This one check's row and the answer, from a frame or a CSV file."""
    settings = validate(given | {"data": {"source": "frame", **given.get("data", {})}})
    frame = isinstance(source, pd.DataFrame)
    steps = Steps(Table.of(source) if frame else Table(Delimited(source, settings.data)), settings)
    name, own = steps.primary(), {"only": [check], "shared": {}}
    fitted = steps.result(f"estimate-{name}")
    chosen = {"candidates": {name: settings.chosen[name]}, "fitted": [fitted]}
    parts = [fitted, steps._run("diagnose", **own), steps._run("check_primary", **own, **chosen)]
    found = steps._run("conclude", only=[check], primary=name, parts=parts)
    return only(found.findings.where(check=check.name)), found.answers[0]
