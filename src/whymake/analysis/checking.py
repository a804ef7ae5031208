"""The steps that check the design, and each estimator's fit."""

import logging
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from whymake.analysis.designs.base import Comparison, Prepared, Shared
from whymake.analysis.estimation import Fitted
from whymake.analysis.preparation import why_not
from whymake.checks.base import FittedEstimator, Suite
from whymake.spec.capabilities import ESTIMATORS, Strategy
from whymake.spec.errors import NotApplicable, StudyError
from whymake.spec.findings import Findings
from whymake.spec.lazy import resolve
from whymake.spec.results import Check
from whymake.spec.settings.base import Model
from whymake.spec.settings.checks import Checks

log = logging.getLogger(__name__)


def diagnose(
    prepared: Prepared,
    shared: Shared,
    checks: Checks,
    primary: Collection[Strategy] = (),
    only: Collection[str] | None = None,
) -> Findings:
    """The checks that bear on every estimator.

    One that several strategies have, such as `graph`, is made for the strategy that will give the
    answer. `primary` holds those that may, and left out, any may.
    """
    parts = []
    for comparison in prepared.comparisons:
        done: set[str] = set()
        for strategy in _answering_first(comparison, primary):
            task = next(prepared.tasks(comparison, strategy, shared))
            diagnostics = suite(strategy).diagnostics
            new = {name: each for name, each in diagnostics.items() if name not in done}
            done |= new.keys()
            found = run_checks(new, task, checks, only)
            parts += [part.tag(**comparison.labels, estimator="") for part in found]
    return Findings.merge(parts)


def _answering_first(comparison: Comparison, primary: Collection[Strategy]) -> Iterable[Strategy]:
    usable = (ESTIMATORS[n].strategy for n in comparison.ranking if not why_not(n, comparison))
    answering = [strategy for strategy in usable if strategy in primary or not primary]
    return dict.fromkeys([*answering, *comparison.samples])


def check(
    prepared: Prepared,
    fitted: Fitted,
    estimator: str,
    options: Model,
    checks: Checks,
    shared: Shared | None = None,
    only: Collection[str] | None = None,
) -> Findings:
    """The checks and refuters of one estimator."""
    strategy = ESTIMATORS[estimator].strategy
    parts = []
    for comparison in prepared.comparisons:
        if fit := fitted.fits.get((comparison.outcome, comparison.contrast.label)):
            task = next(prepared.tasks(comparison, strategy, shared))
            trial = FittedEstimator(task, estimator, options, fit)
            found = run_checks(suite(strategy).audits, trial, checks, only)
            parts += [part.tag(**comparison.labels, estimator=estimator) for part in found]
    return Findings.merge(parts)


def suite(strategy: Strategy) -> Suite:
    return resolve(f"checks.suites.{strategy}:SUITE")


def run_checks(
    named: Mapping[str, Callable[[Any, Checks], Findings]],
    subject: Any,
    checks: Checks,
    only: Collection[str] | None = None,
) -> Iterable[Findings]:
    """Run each check, or `only` these. One that cannot run is recorded, never taken for a pass."""
    for name, function in named.items():
        if only is not None and name not in only:
            continue
        try:
            yield function(subject, checks)
        except StudyError:
            raise
        except NotApplicable as reason:
            yield Findings.of(Check(name, "not_evaluated", str(reason)))
        except Exception as error:
            log.exception("the check %s broke", name)
            message = f"The check broke ({type(error).__name__}: {error}), so it shows nothing."
            yield Findings.of(Check(name, "not_evaluated", message))
