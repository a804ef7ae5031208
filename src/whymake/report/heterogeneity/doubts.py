"""How far the per-row effects can be trusted. Draws nothing."""

from whymake.report.blocks import View


def ranks(view: View) -> bool:
    """Whether the per-row effects of any arm in view were shown to tell rows apart."""
    tests = view.findings["variation"]
    return bool(tests.loc[tests["column"] == "", "varies"].any())


def guessed(view: View) -> float:
    """The share of rows with no counterpart in the other arm, if it is enough to mislead.

    The study's own overlap check lets them pass if its estimand is not about them.
    """
    share = view.findings["uplift"]["one_sided"].max() if "uplift" in view.findings else 0.0
    return share if share >= view.settings.checks.hole_share else 0.0
