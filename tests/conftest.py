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
        from whymake.checks.self_test import judgement
        from whymake.spec.settings.checks import Checks

        wanted, off = judgement.require_wanted, Checks(self_test=False)
        monkeypatch.setattr(judgement, "require_wanted", lambda checks: wanted(off))


def pytest_collection_modifyitems(items):
    """Whole runs come first, so that no worker idles while another ends a long file."""
    items.sort(key=lambda item: item.path.parent.name != "pipeline")
