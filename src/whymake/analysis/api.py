"""A study, or one answer, from Python."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from whymake.analysis.designs.base import Prepared
from whymake.analysis.further.segments import segments
from whymake.analysis.memory import Steps
from whymake.analysis.result import Result
from whymake.data.table import AnyFrame, Table
from whymake.data.table.frames import queried
from whymake.spec.analyses import sources, whole_plan
from whymake.spec.capabilities import is_own_estimator
from whymake.spec.errors import StudyError, UnreliableWarning, listing
from whymake.spec.findings import Conclusion
from whymake.spec.load import validate
from whymake.spec.own_code import Given, is_code
from whymake.spec.plan import SOURCE, Failure, plan
from whymake.spec.progress import reported
from whymake.spec.settings.own_estimator import NAME
from whymake.spec.settings.study import Settings

_WHOLE_STUDY = ("heterogeneity", "scenarios", "changes", "model", "analyses", "for_each", "report")
_OTHER_CHECKS = ("calibration", "repetitions", "rows")


@reported()
def analyse(
    table: Table, settings: Settings, others: Mapping[str, Table | Failure] | None = None
) -> Conclusion:
    """Run the same steps as the pipeline does, short of the report.

    `others` are the further tables of `spec.analyses.sources`. Left out, each is this one.
    """
    steps = whole_plan(settings, segments(table, settings))
    tables = dict.fromkeys(sources(settings), table) | dict(others or {})
    return Steps(table, settings, tables, steps).result(steps[-1].name)


def inspect(table: Table, settings: Settings) -> Prepared:
    """Validate the settings, data and graph against each other. Fits nothing."""
    prepare, validation = plan(settings)[:2]
    prepared = prepare.run({SOURCE: table}.__getitem__, fit=False)
    found = validation.run({SOURCE: table, "prepare": prepared}.__getitem__)
    return replace(prepared, findings=prepared.findings + found)


def estimate(
    frame: AnyFrame,
    *,
    treatment: str | None = None,
    outcome: str,
    graph: str | None = None,
    confounders: Sequence[str] | None = None,
    estimator: str | Callable[..., Any] | None = None,
    estimand: str | None = None,
    options: dict[str, Any] | None = None,
    control: Any = None,
    treated: Any = None,
    event: Any = None,
    threshold: float | str = 0.0,
    data: dict[str, Any] | None = None,
    **settings: Any,
) -> Result:
    """One estimate with its interval, and the verdict of its gates. `frame` is left as it is.

    Left out, `estimator` is the study's default primary. It may be a function of your own.
    `options` are the estimator's, `data` is the block of that name less its source, and any other
    keyword is a top-level key of params.yaml, such as `seed`, `checks` or `design`. An unreliable
    result raises a warning.
    """
    question: dict[str, Any] = {"treatment": treatment, "outcome": outcome, "estimand": estimand}
    question |= {"control": control, "treated": treated, "event": event, "threshold": threshold}
    question |= settings.pop("question", {})
    given: dict[str, Any] = {
        "graph": graph,
        "confounders": confounders,
        "question": question,
        **settings,
    }
    given["data"] = data
    with reported(), queried(Table.of(frame), frame_settings(given).data) as table:
        if options and not estimator:
            ranking = inspect(table, frame_settings(given)).comparisons[0].ranking
            estimator = next(name for name in ranking if name != "lin")  # That takes none.
        if callable(estimator) or "." in (estimator or ""):
            estimator, options = _name_of(estimator), {"function": estimator, "params": options}
        if estimator:
            given = {"estimators": {estimator: options}, "primary": estimator, **given}
        study = frame_settings(given)
        _name_unused(study)
        steps = Steps(table, study)
        _require_one_comparison(steps.result("prepare"))
        (conclusion,) = steps.answers(primary := steps.primary())
        result = Result.of(conclusion, steps.result(f"estimate-{primary}"))
    if result.verdict == "unreliable":
        warnings.warn(result.objection, UnreliableWarning, stacklevel=2)
    return result


def _name_of(function: Any) -> str:
    """What to call the row of a function that was given no name."""
    name = getattr(function, "__name__", str(function)).rpartition(".")[2]
    return name if NAME.fullmatch(name) and is_own_estimator(name.lower()) else "own"


def frame_settings(given: Mapping[str, Any]) -> Settings:
    """Settings from keywords, in which `data` has no source."""
    values = _plain(given)
    if isinstance(data := {} if values.get("data") is None else values["data"], dict):
        values["data"] = {"source": "frame", **data}
    return validate(values)


def _plain(value: Any, place: Any = None) -> Any:
    """With lists and numbers in place of pandas' and NumPy's, as in `frame.columns[2:]`, and with
    names for functions and learners."""
    if isinstance(value, Mapping):
        return {
            _plain(key): _plain(inner, "params" if place == "params" else key)
            for key, inner in value.items()
        }
    if place not in (None, "params") and is_code(value) and not hasattr(value, "__array__"):
        return Given.of(value)
    if isinstance(value, list | tuple | np.ndarray | pd.Index | pd.Series):
        return list(map(_plain, value))
    return value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value


def _name_unused(study: Settings) -> None:
    unused = [key for key in _WHOLE_STUDY if key in study.model_fields_set]
    unused += [f"checks.{key}" for key in _OTHER_CHECKS if getattr(study.checks, key)]
    unused += ["question.mediator"] * bool(study.question and study.question.mediator)
    if unused:
        warnings.warn(
            f"`estimate` runs one estimator and its gates, and makes no use of {listing(unused)}. "
            "Use `whymake.run` for the rest.",
            stacklevel=3,
        )


def _require_one_comparison(prepared: Prepared) -> None:
    if len(outcomes := dict.fromkeys(each.outcome for each in prepared.comparisons)) > 1:
        raise StudyError(f"`estimate` takes one outcome. Call it for each of {listing(outcomes)}.")
    if len(prepared.comparisons) > 1 and (question := prepared.study.question):
        raise StudyError(f"`{question.treatment}` has several arms. Name one with `treated`.")
