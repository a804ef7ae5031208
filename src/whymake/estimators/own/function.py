"""Calling the user's function: what it asks for, and keeping what it does to itself."""

import inspect
import io
import random
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from whymake.data.sample import Sample
from whymake.estimators.base import Task
from whymake.estimators.inference.ratios import is_relative
from whymake.estimators.own.returned import Returned
from whymake.spec.errors import NotApplicable, StudyError, did_you_mean, listing
from whymake.spec.level import USUAL, confidence_level
from whymake.spec.own_code import described, imported
from whymake.spec.seeds import derive
from whymake.spec.settings.own_estimator import OwnEstimator

OFFERED = (
    *("treatment", "outcome", "covariates", "weights", "clusters", "estimand", "doses"),
    *("level", "seed", "rng"),
)
"""The arguments that a function is given if it names them. The frame comes first, by any name."""
_Parameter = inspect.Parameter


@dataclass(frozen=True)
class Function:
    name: str
    call: Callable[..., Any]
    arguments: Mapping[str, _Parameter]
    """Those that it names after the frame. `**kwargs` is no promise to use anything."""
    params: Mapping[str, Any]

    @classmethod
    def of(cls, options: OwnEstimator) -> Self:
        """Raises `StudyError` unless it can be imported and called."""
        name, call = str(options.function), imported(options.function)
        home = (getattr(call, "__module__", None) or "builtins").partition(".")[0]
        # Python's own functions estimate nothing, and some would run their `params`.
        foreign = home in sys.stdlib_module_names and not hasattr(options.function, "value")
        if not callable(call) or isinstance(call, type) or foreign:
            raise StudyError(f"`{name}` is not a function of a frame that returns an estimate.")
        parameters = iter(inspect.signature(call).parameters.values())
        first, others = next(parameters, None), list(parameters)
        if first is None or first.kind >= _Parameter.KEYWORD_ONLY or first.name in OFFERED:
            raise StudyError(
                f"`{name}` must take the frame first: "
                "`def estimate(data, treatment, outcome, covariates)`."
            )
        rest = (_Parameter.VAR_POSITIONAL, _Parameter.VAR_KEYWORD)
        named = {each.name: each for each in others if each.kind not in rest}
        takes_any = any(each.kind == _Parameter.VAR_KEYWORD for each in others)
        for key in options.params:
            if key in OFFERED:
                raise StudyError(f"whymake gives `{key}` to `{name}`. Remove it from `params`.")
            if key not in named and not takes_any:
                raise StudyError(f"`{name}` takes no `{key}`.{did_you_mean(key, named)}")
        for key, each in named.items():
            if key not in (*OFFERED, *options.params) and each.default is each.empty:
                raise StudyError(
                    f"`{name}` needs `{key}`.{did_you_mean(key, OFFERED)} whymake gives "
                    f"{listing(OFFERED, len(OFFERED))} by name. Put any other under `params`."
                )
        return cls(name, call, named, options.params)

    def refusal(self, sample: Sample, estimand: str, randomised: bool) -> str | None:
        """Why it would answer another question than the study's, if it would."""
        if is_relative(sample):
            return "It gives a difference, and no untreated mean for a lift. Use `scale: absolute`."
        # With nothing to tell the arms apart, every population has the same average effect.
        selective = estimand != "ate" and bool(sample.covariates) and not randomised
        weighted = "has row weights" if sample.blocks is None else "weights its `blocks`"
        needs = {
            "weights": (sample.weights is not None, weighted),
            "estimand": (selective, f"asks for `{estimand}`"),
            "doses": (sample.doses is not None, "compares two doses"),
        }
        for key, (needed, why) in needs.items():
            if needed and key not in self.arguments:
                return f"This study {why}, and `{self.name}` has no argument `{key}`. Add one."
        return None

    def __call__(self, task: Task[Sample]) -> Returned:
        """On a frame and options of its own, which it may change. Refits are silenced."""
        frame, names = _frame(task.sample)
        given = deepcopy(dict(self.params)) | self._given(task, names)
        try:
            with _contained(derive(task.seed, "own"), silent=task.quick):
                value = self.call(frame, **given)
        except (NotApplicable, NotImplementedError) as error:
            raise NotApplicable(str(error) or f"`{self.name}` declined this study.") from None
        except MemoryError:
            raise
        except (Exception, SystemExit) as error:
            raise StudyError(f"`{self.name}` raised {described(error)}.") from error
        try:
            return Returned.of(value, names[0], confidence_level() if "level" in given else USUAL)
        except ValueError as error:
            raise StudyError(f"`{self.name}` returned {error}") from None

    def _given(self, task: Task[Sample], names: list[str]) -> dict[str, Any]:
        sample = task.sample
        offered: dict[str, Callable[[], Any]] = {
            "treatment": lambda: names[0],
            "outcome": lambda: names[1],
            "covariates": lambda: names[2:],
            "weights": lambda: pd.Series(sample.w, copy=True),
            "clusters": lambda: pd.Series(sample.groups, copy=True),
            "estimand": lambda: task.estimand,
            "doses": lambda: sample.doses,
            "level": confidence_level,
            "seed": lambda: derive(task.seed, "own"),
            "rng": lambda: task.rng("own"),
        }
        lacking = {"weights": sample.weights, "clusters": sample.cluster}
        return {
            key: offered[key]()
            for key, each in self.arguments.items()
            if key in offered and (lacking.get(key, key) is not None or each.default is each.empty)
        }


def _frame(sample: Sample) -> tuple[pd.DataFrame, list[str]]:
    """Only what the graph allows: the treatment, the outcome and the adjustment set."""
    columns = {}
    for name in (sample.treatment, sample.outcome, *sample.covariates):
        values = sample.frame[name].array
        if isinstance(values, pd.Categorical):  # An empty level would make a regression singular.
            values = values.remove_unused_categories()
        # The columns that checks add have names that no table, and no formula, can hold.
        columns[name.replace("\0", "whymake_")] = values
    return pd.DataFrame(columns, copy=True), list(columns)


@contextmanager
def _contained(seed: int, *, silent: bool) -> Iterator[None]:
    """Seed the global generators for a function that draws from them, and put all back after."""
    with ExitStack() as stack:
        stack.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        stack.callback(random.setstate, random.getstate())
        stack.enter_context(warnings.catch_warnings(action="ignore" if silent else None))
        if silent:
            stack.enter_context(redirect_stdout(io.StringIO()))
            stack.enter_context(redirect_stderr(io.StringIO()))
        np.random.seed(seed)  # noqa: NPY002
        random.seed(seed)
        yield
