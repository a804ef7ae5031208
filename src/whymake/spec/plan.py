"""The steps of a study, which depend on its settings alone.

A step's function is handed its `settings` and the results of its `inputs`, and nothing else.
Those same things make its content key, so a result cannot depend on a setting that is not in
its key.
"""

import logging
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from whymake.spec.capabilities import ESTIMATORS, is_own_estimator
from whymake.spec.errors import StudyError
from whymake.spec.lazy import resolve
from whymake.spec.level import USUAL, at_level
from whymake.spec.settings.study import Settings, Study

log = logging.getLogger(__name__)

SOURCE = "source"
"""The input that stands for the study's table."""


@dataclass(frozen=True)
class Step:
    name: str
    function: str
    """`module:function` under `whymake.analysis`."""
    settings: Mapping[str, Any]
    inputs: Mapping[str, str | tuple[str, ...]]
    """Argument to the name of the step, or steps, whose result it takes."""
    after: tuple[str, ...] = ("validate",)
    """Steps that must succeed first, though it takes nothing from them."""
    level: float = USUAL
    """The confidence level that is in force while it runs."""

    @property
    def kind(self) -> str:
        return self.function.partition(":")[2]

    @property
    def needs(self) -> list[str]:
        groups = [(n,) if isinstance(n, str) else n for n in self.inputs.values()]
        return [name for group in groups for name in group]

    def run(self, result_of: Callable[[str], Any], **given: Any) -> Any:
        """Arguments that are `given` take the place of its own settings and inputs."""
        inputs = {
            argument: result_of(n) if isinstance(n, str) else [result_of(each) for each in n]
            for argument, n in self.inputs.items()
            if argument not in given
        }
        with at_level(self.level):
            return resolve(f"analysis.{self.function}")(**{**self.settings, **inputs, **given})


@dataclass(frozen=True)
class Failure:
    """What stands in for a table or a result that a further analysis could not have."""

    reason: str


@dataclass(frozen=True)
class Attempt(Step):
    """A step of a further analysis. It gives a `Failure` where another would stop the study."""

    label: str = ""
    """Names that analysis to the user."""

    def run(self, result_of: Callable[[str], Any], **given: Any) -> Any:
        try:
            failures = (each for each in map(result_of, self.needs) if isinstance(each, Failure))
            return next(failures, None) or super().run(result_of, **given)
        except StudyError as error:
            return Failure(str(error))
        except Exception as error:
            log.exception("%s failed", self.name)
            if isinstance(error, MemoryError):
                return Failure("It ran out of memory. Free some, or try `--cores 1`.")
            return Failure(f"It broke ({type(error).__name__}: {error}).")


def plan(settings: Settings) -> list[Step]:
    """Every step up to `conclude`, each after those that it needs."""
    steps = [*_preparation(settings), *_estimation(settings), *_extras(settings)]
    parts = tuple(step.name for step in steps if step.kind not in ("prepare", "validate", "share"))
    conclude = Step(
        "conclude",
        "conclusion:conclude",
        {
            "threshold": settings.question.threshold if settings.question else 0.0,
            "primary": settings.primary,
            "listed": settings.estimators is not None,
            "checks": settings.checks,
            "informed": _informed(settings),
            "aims": settings.aims,
            "scales": settings.scales,
            "sides": settings.sides,
        },
        {"prepared": "prepare", "parts": parts},
    )
    return [replace(step, level=settings.level) for step in [*steps, conclude]]


def _informed(settings: Settings) -> list[str]:
    """The estimators that are given a prior on the effect."""
    treatment, chosen = settings.question and settings.question.treatment, settings.chosen
    return [name for name in chosen if treatment in getattr(chosen[name], "priors", ())]


def _study(settings: Settings) -> Study:
    """The settings that select rows and columns, less the threshold."""
    study = Study(**{key: getattr(settings, key) for key in Study.model_fields})
    if study.question is None:
        return study
    question = study.question.model_copy(update={"threshold": 0.0})
    return study.model_copy(update={"question": question})


def _whatif(settings: Settings) -> dict[str, Any]:
    """What is asked of the structural causal model. Empty if nothing is."""
    asked = {"scenarios": settings.scenarios, "changes": settings.changes}
    return {**asked, "model": settings.model} if any(asked.values()) else {}


def _preparation(settings: Settings) -> Iterator[Step]:
    asked = settings.chosen if settings.estimators is not None else filter(None, [settings.primary])
    yield Step(
        "prepare",
        "preparation:prepare",
        {
            "study": _study(settings),
            "fallbacks": sorted(ESTIMATORS[n].strategy for n in asked if ESTIMATORS[n].fallback),
            "subgroups": settings.heterogeneity.columns if settings.heterogeneity else (),
            "negative_controls": settings.checks.negative_controls,
            "outcomes": settings.definitions,
            "takes_counts": settings.takes_counts,
        },
        {"table": SOURCE},
        after=(),
    )
    whatif = _whatif(settings)
    yield Step(
        "validate",
        "preparation:validate",
        {
            "estimators": settings.chosen,
            "primary": settings.primary,
            "heterogeneity": None if settings.design else settings.heterogeneity,
            **whatif,
        },
        {"prepared": "prepare", **({"table": SOURCE} if whatif else {})},
        after=(),
    )


def _estimation(settings: Settings) -> Iterator[Step]:
    if settings.question is None:
        return
    rows, both = {"prepared": "prepare"}, {"prepared": "prepare", "shared": "share"}
    # An experiment's defaults use no shared fits.
    users = (name for name in settings.chosen if name not in settings.standby)
    needed = not settings.randomised or settings.extras or any(ESTIMATORS[n].shared for n in users)
    yield Step("share", "estimation:share", {"learners": settings.learners, "needed": needed}, rows)
    yield Step(
        "diagnose",
        "checking:diagnose",
        {"checks": settings.checks, "primary": _detours(settings)},
        both,
    )
    for name, options in settings.chosen.items():
        given = {"estimator": name, "options": options}
        inputs = both if ESTIMATORS[name].shared else rows
        waits = {"standby": True} if name in settings.standby else {}
        yield Step(f"estimate-{name}", "estimation:estimate", given | waits, inputs)
        yield Step(
            f"check-{name}",
            "checking:check",
            {**given, "checks": settings.checks},
            {**inputs, "fitted": f"estimate-{name}"},
        )
    candidates = {n: o for n, o in settings.chosen.items() if settings.primary in (None, n)}
    # Unless named or alone, the user's own gives no answer, so editing it reruns nothing here.
    candidates = {n: o for n, o in candidates.items() if not is_own_estimator(n)} or candidates
    yield Step(
        "check_primary",
        "checking:check_primary",
        {"candidates": candidates, "checks": settings.checks, "scales": settings.scales},
        {**both, "fitted": tuple(f"estimate-{name}" for name in candidates), "table": SOURCE},
    )


def _detours(settings: Settings) -> tuple[str, ...]:
    """The strategies that may give the answer, if the back door is not among them."""
    answering = [settings.primary] if settings.primary else settings.chosen
    strategies = {ESTIMATORS[name].strategy for name in answering}
    return () if "backdoor" in strategies else tuple(sorted(strategies))


def _extras(settings: Settings) -> Iterator[Step]:
    both = {"prepared": "prepare", "shared": "share"}
    if calibration := settings.checks.calibration:
        for job in range(min(calibration.jobs, calibration.repetitions)):
            given = {
                "estimators": settings.chosen,
                "learners": settings.learners,
                "calibration": calibration,
                "job": job,
            }
            yield Step(f"calibrate-{job}", "calibration:calibrate", given, both)
    if settings.question and settings.question.mediator:
        given = {"learners": settings.learners, "outcomes": settings.definitions}
        yield Step("mediation", "mediation.step:mediation", given, {**both, "table": SOURCE})
    if settings.heterogeneity and settings.design:
        answering = {n: o for n, o in settings.chosen.items() if settings.primary in (None, n)}
        given = {"options": settings.heterogeneity, "candidates": answering}
        inputs = {"prepared": "prepare", "table": SOURCE}
        yield Step("heterogeneity", "panel_subgroups:heterogeneity", given, inputs)
    elif settings.heterogeneity:
        given = {"options": settings.heterogeneity}
        yield Step("heterogeneity", "heterogeneity:heterogeneity", given, both)
    if whatif := _whatif(settings):
        given = {"study": _study(settings), **whatif}
        yield Step("scenarios", "scenarios:scenarios", given, {"table": SOURCE})
