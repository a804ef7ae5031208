"""A contrast's rows, weighted or trimmed so that they stand for the population that is meant."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from whymake.analysis.designs.routes import Routes
from whymake.data.cohort import Cohort
from whymake.data.rows.indicators import with_flags
from whymake.data.sample import Sample
from whymake.estimators.base import Task
from whymake.estimators.nuisance.models import propensity_model
from whymake.spec.checks import OVERLAP
from whymake.spec.contrasts import Contrast
from whymake.spec.errors import NotApplicable, StudyError
from whymake.spec.findings import Findings
from whymake.spec.seeds import derive
from whymake.spec.settings.study import Study
from whymake.spec.words import count
from whymake.stats.intervals import covariance

_LEAST_CHANCE, _UNREACHED_CHANCE = 0.02, 0.03
"""As shares of the mean chance of being selected."""
_UNREACHED_SHARE = 0.05


@dataclass(frozen=True)
class Drawn:
    samples: tuple[Sample, ...]
    """One for each imputation, all with the same rows."""
    findings: Findings = field(default_factory=Findings)
    note: str = ""


def whole_population(estimand: str, study: Study) -> bool:
    """Whether two arms' rows must be weighted to stand for those of any further arms too."""
    return estimand == "ate" and not study.randomised


def draw(
    cohorts: Sequence[Cohort], contrast: Contrast, routes: Routes, study: Study, *, fit: bool
) -> Drawn:
    if contrast.dose and study.data.trim:
        raise StudyError("`data.trim` needs a treatment with arms. For a dose, use `data.where`.")
    if study.data.trim and "backdoor" not in routes.open:
        raise StudyError("`data.trim` needs an adjustment set, and this graph has none. Remove it.")
    if not fit:
        return Drawn((cohorts[0].sample(contrast),))
    # Mediators and instruments are covariates of the cohort too, but define no population.
    wanted = with_flags(routes.controls, cohorts[0].frame)
    controls = tuple(name for name in wanted if name in cohorts[0].covariates)
    among = controls if whole_population(routes.estimand, study) else ()
    parts = [
        _reweighted(cohort, contrast, among, derive(study.seed, "selection", index))
        for index, cohort in enumerate(cohorts)
    ]
    drawn = Drawn(tuple(sample for sample, _ in parts), parts[0][1])
    return _trimmed(drawn, controls, study) if study.data.trim else drawn


def _reweighted(
    cohort: Cohort, contrast: Contrast, among: tuple[str, ...], seed: int
) -> tuple[Sample, Findings]:
    """Weight each row by the inverse of its chance of being in the sample.

    `among` are the covariates by which the two arms stand in for any others.
    """
    sample, members = cohort.sample(contrast), cohort.members(contrast)
    observed = cohort.frame[cohort.outcome].notna().to_numpy()
    rows = Sample(
        cohort.frame,
        cohort.outcome,
        cohort.outcome,
        cohort.covariates,
        cohort.weights,
        cohort.cluster,
    )
    factor, findings = np.ones(len(rows)), Findings()
    if among and (chance := _chance(rows.adjusting_for(among), members, seed)) is not None:
        factor /= chance
        findings += _reach(rows, chance, "are in these two arms", ", or ask for `att`")
    if blank := int(np.sum(members & ~observed)):
        findings += Findings.notice(
            f"`{cohort.outcome}` is empty in {count(blank, 'row')}. The other rows stand in for "
            "them, which assumes that the treatment and covariates explain why it is missing."
        )
        within = replace(rows, covariates=(*rows.covariates, cohort.treatment)).take(members)
        if (chance := _chance(within, observed[members], seed)) is not None:
            factor[members] /= chance
            findings += _reach(within, chance, f"have a value of `{cohort.outcome}`")
    if (factor == 1).all():
        return sample, findings
    selection = factor[members & observed]
    return replace(sample, weights=sample.w * selection, selection=selection), findings


def _chance(rows: Sample, selected: np.ndarray, seed: int) -> np.ndarray | None:
    """Each row's chance of being selected, or None if the covariates do not predict it."""
    if selected.all():
        return None
    task = Task(rows.with_column(rows.treatment, selected.astype(float)), "ate", seed)
    try:
        chance = propensity_model(task).mean
    except NotApplicable:  # All but a handful of rows are selected.
        return None
    share = np.average(selected, weights=rows.w)
    chance = chance.clip(_LEAST_CHANCE * share, 1 - 1e-6)
    gain = rows.w * np.log(np.where(selected, chance / share, (1 - chance) / (1 - share)))
    noise = np.sqrt(covariance(gain - gain.mean(), rows.cluster)[0])
    return chance if gain.mean() > noise else None


def _reach(rows: Sample, chance: np.ndarray, selected: str, way_out: str = "") -> Findings:
    """Say that rows were weighted, and fail if much of the population has no stand-in."""
    findings = Findings.notice(
        f"The covariates predict which rows {selected}, so those rows are weighted to stand for "
        f"all {len(rows):,}."
    )
    floor = _UNREACHED_CHANCE * np.average(chance, weights=rows.w)
    unreached = float(np.average(chance < floor, weights=rows.w))
    if unreached < _UNREACHED_SHARE:
        return findings
    message = (
        f"For {unreached:.0%} of the population, almost no similar rows {selected}, so the answer "
        f"cannot speak for them. Narrow the rows with `data.where`{way_out}."
    )
    check = OVERLAP.result("fail", message, unreached, _UNREACHED_SHARE)
    return findings + Findings.of(check).tag(estimator="")


def _trimmed(drawn: Drawn, controls: tuple[str, ...], study: Study) -> Drawn:
    trim, first = study.data.trim, drawn.samples[0]
    tasks = [
        Task(s.adjusting_for(controls), seed=derive(study.seed, "trim")) for s in drawn.samples[:5]
    ]
    try:
        propensity = np.mean([propensity_model(task).mean for task in tasks], axis=0)
    except NotApplicable as reason:
        raise StudyError(f"`data.trim` cannot be applied. {reason}") from None
    kept = (propensity >= trim) & (propensity <= 1 - trim)
    samples = tuple(sample.take(kept) for sample in drawn.samples)
    if min(samples[0].arms) == 0:
        raise StudyError(f"`data.trim: {trim}` leaves one of the arms empty. Lower it.")
    note = (
        f"Trimming left out {count(len(first) - len(samples[0]), 'row')} of {len(first):,}, which "
        f"changes the population to rows with a propensity from {trim:g} to {1 - trim:g}."
    )
    return Drawn(samples, drawn.findings + Findings.notice(note), note)
