"""Cross-fitted augmented inverse probability weighting."""

from dataclasses import replace

import pandas as pd

from whymake.data.sample import Sample
from whymake.estimators.base import Fit, Task
from whymake.estimators.nuisance.models import outcome_model, propensity_model
from whymake.estimators.population.robust import doubly_robust
from whymake.spec.findings import Findings
from whymake.spec.lazy import resolve
from whymake.spec.settings.adjustment import Aipw
from whymake.spec.settings.learners import Learner
from whymake.stats.learners.named import build
from whymake.stats.learners.stacking import CrossFit


def validate(sample: Sample, options: Aipw) -> None:
    for choice, binary in ((options.propensity, True), (options.outcome, sample.binary)):
        if isinstance(choice, Learner):
            build(choice, binary=binary)


def estimate(task: Task[Sample], options: Aipw) -> Fit:
    if task.sample.dose:
        return resolve("estimators.dose.effect:estimate")(task, options)
    return with_outcome_model(task, options, outcome_model(task, options.outcome))


def with_outcome_model(task: Task[Sample], options: Aipw, outcome: CrossFit) -> Fit:
    models = {"propensity": propensity_model(task, options.propensity), "outcome": outcome}
    fit = doubly_robust(task, models["propensity"].predictions, models["outcome"].predictions)
    table = pd.concat(model.table.assign(target=name) for name, model in models.items())
    chosen = {
        name: model.best for name, model in models.items() if getattr(options, name) == "auto"
    }
    return replace(
        fit,
        findings=fit.findings + Findings.of(models=table),
        tuned=options.model_copy(update=chosen),
    )
