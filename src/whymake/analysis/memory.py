"""The plan's steps run in memory, with no files written."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from threadpoolctl import threadpool_limits

from whymake.analysis.designs.base import Comparison
from whymake.analysis.estimation import may_answer
from whymake.data.table import Table
from whymake.spec.capabilities import ESTIMATORS, gates_of
from whymake.spec.check import Check
from whymake.spec.checks import CHECKS, LINEAR_MODEL
from whymake.spec.findings import Conclusion, Findings
from whymake.spec.plan import SOURCE, Step, plan
from whymake.spec.progress import doing
from whymake.spec.settings.study import Settings


class Steps:
    """Runs each step when its result is first asked for."""

    def __init__(
        self,
        table: Table,
        settings: Settings,
        known: Mapping[str, Any] | None = None,
        steps: Sequence[Step] = (),
    ) -> None:
        """`known` results are taken as they are. Left out, `steps` are the main analysis's."""
        self._settings = settings
        self._steps = {step.name: step for step in steps or plan(settings)}
        self._results: dict[str, Any] = {SOURCE: table, **(known or {})}

    def result(self, name: str) -> Any:
        if name not in self._results:
            self._results[name] = self._run(name)
        return self._results[name]

    def answers(self, *estimators: str) -> Iterator[Conclusion]:
        """The conclusion with each of these as the primary, from only what its verdict rests on."""
        only = _decisive(estimators)
        diagnosed = self._run("diagnose", only=only)
        for name in estimators:
            yield self._conclude([name], only, diagnosed, primary=name)

    def verdicts(self) -> Conclusion:
        """The answers of a whole run, from only what their verdicts rest on."""
        self.result("validate")
        names = list(dict.fromkeys(map(self.primary, self.result("prepare").comparisons)))
        only = _decisive(names)
        return self._conclude(names, only, self._run("diagnose", only=only))

    def primary(self, comparison: Comparison | None = None) -> str:
        """The estimator that a whole run would answer with. No later one in the ranking is run."""
        if self._settings.primary:
            return self._settings.primary
        comparison = comparison or self.result("prepare").comparisons[0]
        names = comparison.candidates(self._settings.chosen)
        for name in names:
            rows = self.result(f"estimate-{name}").findings.where(**comparison.labels)["estimates"]
            if any(may_answer(rows)):
                return name
        return names[0]

    def _conclude(
        self, names: Sequence[str], only: Sequence[Check], diagnosed: Findings, **more: Any
    ) -> Conclusion:
        fitted = [self.result(f"estimate-{name}") for name in names]
        candidates = {name: self._settings.chosen[name] for name in names}
        parts = [diagnosed, *fitted, *(self._run(f"check-{name}", only=only) for name in names)]
        parts.append(self._run("check_primary", only=only, candidates=candidates, fitted=fitted))
        return self._run("conclude", only=only, parts=parts, **more)

    def _run(self, name: str, **more: Any) -> Any:
        # As in the pipeline: a threaded BLAS adds up in an order that depends on the cores.
        with threadpool_limits(1, "blas"):
            step = self._steps[name]
            wanted = {key: names for key, names in step.inputs.items() if key not in more}
            for earlier in (*step.after, *replace(step, inputs=wanted).needs):
                self.result(earlier)
            with doing(f"step {list(self._steps).index(name) + 1} of {len(self._steps)} ({name})"):
                return step.run(self.result, **more)


def _decisive(estimators: Sequence[str]) -> list[Check]:
    """The checks that can move these estimators' intervals or verdicts."""
    decisive = {gate for name in estimators for gate in gates_of(name)}
    if any(ESTIMATORS[name].singly_robust for name in estimators):
        decisive.add(LINEAR_MODEL)  # Its estimate widens the interval.
    return [check for check in CHECKS.values() if check in decisive]
