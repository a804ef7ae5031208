import gc

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def uncorrected(request, monkeypatch):
    """Tests of estimators and of their inputs judge an interval that no self-test has mended."""
    apart = request.path.parent.name in ("data", "estimators", "graph", "heterogeneity")
    if apart and not request.node.get_closest_marker("self_tested"):
        from whymake.checks.refuters.refits import Budget
        from whymake.checks.self_test import judgement
        from whymake.spec.settings.checks import Checks

        wanted, off = judgement.require_wanted, Checks(self_test=False)
        monkeypatch.setattr(judgement, "require_wanted", lambda checks: wanted(off))
        budget = Budget.of  # Nor are they refuted, which is most of a small study's time.
        monkeypatch.setattr(Budget, "of", lambda fitted, checks: budget(fitted, _unasked(checks)))


def _unasked(checks):
    return checks.model_copy(update={"repetitions": checks.repetitions or 0})


def pytest_collection_modifyitems(items):
    """Whole runs come first, so that no worker idles while another ends a long file."""
    items.sort(key=lambda item: item.path.parent.name != "pipeline")
    gc.freeze()  # Searching all that was imported for garbage would take a twentieth of the time.
    gc.set_threshold(20_000)
