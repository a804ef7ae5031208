"""The step that fits the parts of each effect. It does not see the answer or the threshold."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace

import numpy as np
import pandas as pd

from whymake.analysis.designs.base import Prepared, Request, Shared
from whymake.analysis.mediation.rows import select
from whymake.checks.mediation.gates import gates
from whymake.checks.mediation.sensitivity import sensitivity
from whymake.data.sample import Sample
from whymake.data.table import Table
from whymake.estimators.base import Fit, Task
from whymake.estimators.inference.pooling import pool
from whymake.estimators.inference.ratios import on_scale
from whymake.estimators.inference.widening import widened
from whymake.estimators.mediation.product import Product
from whymake.estimators.mediation.robust import Natural
from whymake.estimators.nuisance.models import fit_nuisances
from whymake.spec.checks import SPLIT_ROWS
from whymake.spec.errors import NotApplicable
from whymake.spec.findings import Findings
from whymake.spec.results import Estimate
from whymake.spec.settings.learners import Learners
from whymake.spec.settings.outcomes import Definition
from whymake.stats.intervals import fieller


def mediation(
    table: Table,
    prepared: Prepared,
    shared: Shared,
    learners: Learners,
    outcomes: Mapping[str, Definition],
) -> Findings:
    study, parts = prepared.study, []
    assert study.question
    own = select(table, Request(study, study.question, outcomes=outcomes), prepared, fit=True)
    mains = {(each.outcome, each.contrast): each for each in prepared.comparisons}
    for comparison in own.comparisons:
        tasks = list(own.tasks(comparison, "backdoor"))
        main = next(
            prepared.tasks(mains[comparison.outcome, comparison.contrast], "backdoor", shared)
        )
        # Each imputation is split afresh, which does the work of repeating.
        once = len(tasks) > 1 and learners.repeats is None
        options = learners.model_copy(update={"repeats": 1}) if once else learners
        try:
            found = _split(_with_fits(task, main, options) for task in tasks)
        except NotApplicable as reason:
            failure = SPLIT_ROWS.result("fail", f"The effect cannot be split. {reason}")
            found = Findings.of(failure).tag(estimator="")
        parts.append(found.tag(**comparison.labels))
    return Findings.merge(parts)


def _with_fits(task: Task[Sample], main: Task[Sample], learners: Learners) -> Task[Sample]:
    """The study's own shared fits serve, if the rows and the covariates are the same."""
    same = task.sample.x.equals(main.sample.x) and np.array_equal(task.sample.w, main.sample.w)
    return replace(task, shared=(same and main.shared) or fit_nuisances(task, learners))


def _split(tasks: Iterator[Task[Sample]]) -> Findings:
    """Fit each imputation and pool them. The first gives the checks."""
    fits: dict[tuple[str, str], list[Fit]] = {}
    first = None
    for task in tasks:
        product, natural = Product.of(task.sample), Natural.of(task)
        first = first or (natural, product)
        for part, fit in natural.parts().items():
            fits.setdefault(("robust", part), []).append(fit)
        for part, found in product.parts().items():
            fits.setdefault(("product", part), []).append(natural.fit(*found))
    assert first
    sample, rows, pooled = first[0].task.sample, [], {}
    for (method, part), each in fits.items():
        fit = pool(each)
        # The allowance for rare events is that of a difference between the arms.
        if fit.noise and not (sample.binary and part == "indirect"):
            fit = widened(fit, sample)
        pooled[method, part] = fit.estimate
        rows.append({"method": method, "part": part, **asdict(on_scale(fit, sample))})
    total, direct, indirect = (pooled["robust", part] for part in ("total", "direct", "indirect"))
    return Findings.of(*gates(*first, indirect)).tag(estimator="") + Findings.of(
        mediation_fits=pd.DataFrame(rows).drop(columns=["interval", "note", "dof"]),
        mediation_sensitivity=sensitivity(*first, indirect),
        mediation_shares=_share(total, direct, indirect),
    )


def _share(total: Estimate, direct: Estimate, indirect: Estimate) -> pd.DataFrame:
    """Fieller's interval. The parts add up, so their variances give the covariance."""
    shared = (total.se**2 + indirect.se**2 - direct.se**2) / 2
    spread = np.array([[total.se**2, shared], [shared, indirect.se**2]])
    values = np.array([total.estimate, indirect.estimate])
    ends = fieller(values, spread, min(total.dof, indirect.dof))
    return pd.DataFrame([ends], columns=["ci_low", "ci_high"])
