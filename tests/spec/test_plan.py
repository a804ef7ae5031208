import subprocess
import sys

import pytest

from whymake.spec.capabilities import ESTIMATORS
from whymake.spec.designs import DESIGNS
from whymake.spec.lazy import resolve
from whymake.spec.load import validate
from whymake.spec.plan import SOURCE, plan

QUESTION = {"treatment": "t", "outcome": "y"}
BASE = {"data": {"source": "x.csv"}, "question": QUESTION, "confounders": ["a"]}


def touched(**changes):
    """The steps whose own settings differ."""
    before = {step.name: step.settings for step in plan(validate(BASE))}
    after = plan(validate(BASE | changes))
    return {step.name for step in after if before.get(step.name) != step.settings}


def test_the_threshold_enters_only_the_conclusion():
    assert touched(question=QUESTION | {"threshold": 3}) == {"conclude"}


def test_an_estimators_options_touch_no_other_estimator():
    assert touched(estimators={"naive": {}, "ipw": {"propensity": "spline"}}) == {
        "validate",
        "estimate-ipw",
        "check-ipw",
        "check_primary",
        "conclude",
    }


def test_each_step_comes_after_those_it_needs():
    settings = validate(BASE | {"heterogeneity": {}, "checks": {"calibration": {}}})
    seen = {SOURCE}
    for step in plan(settings):
        assert seen >= {*step.needs, *step.after}
        seen.add(step.name)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_the_capability_table_names_real_code(name):
    method = ESTIMATORS[name]
    assert callable(resolve(f"estimators.{method.module}:estimate"))
    assert any(name in d.ranking and method.strategy in d.strategies for d in DESIGNS.values())


def test_planning_imports_nothing_heavy():
    code = "import sys, whymake.spec.plan, whymake.spec.load; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not {"numpy", "pandas", "scipy"} & set(loaded.stdout.split())
