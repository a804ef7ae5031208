import numpy as np
import pytest

from whymake.spec.capabilities import ESTIMATORS, gates_of
from whymake.spec.checks import CHECKS
from whymake.spec.designs import DESIGNS
from whymake.spec.lazy import resolve
from whymake.spec.outcomes import BINARY, KINDS, NUMBER, kind_of


@pytest.mark.parametrize("check", CHECKS.values(), ids=list(CHECKS))
def test_a_check_names_real_functions_and_estimators(check):
    for procedure in check.procedures:
        assert not procedure.function or callable(resolve(procedure.function))
        assert all(ESTIMATORS[n].strategy in procedure.strategies for n in procedure.estimators)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_each_gate_of_an_estimator_is_made_for_it(name):
    assert gates_of(name)
    for gate in gates_of(name):
        assert any(p.covers(ESTIMATORS[name].strategy, name) for p in gate.procedures)


def test_an_outcome_is_yes_or_no_only_with_no_other_value():
    assert kind_of(np.array([0, 1, np.nan])) == BINARY
    assert {kind_of(np.array([0, 1, other])) for other in (-1, 0.5, 2)} == {NUMBER}
    assert all(callable(resolve(kind.widening)) for kind in KINDS.values())


def test_every_strategy_lists_its_assumptions():
    listed = {s for procedure in CHECKS["assumptions"].procedures for s in procedure.strategies}
    assert listed == {strategy for design in DESIGNS.values() for strategy in design.strategies}
