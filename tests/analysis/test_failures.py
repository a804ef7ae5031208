from dataclasses import replace

from tests.simulate import X, confounded
from whymake.data.table import Table
from whymake.spec.load import validate
from whymake.spec.plan import SOURCE, plan


def concluded_without(dead):
    given = {"data": {"source": "frame"}, "question": {"treatment": "t", "outcome": "y"}}
    settings = validate(given | {"confounders": X, "estimators": ["regression", "naive"]})
    results = {SOURCE: Table.of(confounded(300)[0])}
    for step in plan(settings):
        if step.name == dead:
            stand_in = replace(step, function=f"failures:{step.kind}")
            results[step.name] = stand_in.run(results.get, reason="It was killed.")
        else:
            results[step.name] = step.run(results.get)
    return results["conclude"]


def test_a_self_test_whose_job_died_has_not_passed():
    found = concluded_without("check_primary")
    assert "self_test" in found.answers[0].unchecked
    assert "It was killed." in set(found.findings["notices"]["message"])


def test_no_other_estimator_stands_in_for_a_primary_whose_job_died():
    (answer,) = concluded_without("estimate-regression").answers
    assert (answer.estimator, answer.estimate, answer.verdict) == ("regression", None, "unreliable")
