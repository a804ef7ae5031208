"""Which propensity model the weights come from."""

from collections.abc import Iterator

from whymake.report.blocks import Block, Grid, View
from whymake.report.methods.learners import PROPENSITY, contest


def section(view: View) -> Iterator[Block]:
    if len(models := view.findings["models"]) > 1:
        yield Grid(
            contest(models).assign(Chosen=models["weight"].map({1.0: "yes", 0.0: ""})),
            f"{PROPENSITY} The weights come from the simplest model whose loss, on rows that it "
            "had not seen, is within a standard error of the lowest.",
        )
