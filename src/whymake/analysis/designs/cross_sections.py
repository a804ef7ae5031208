"""Studies that see other individuals in each group and period. The groups' means are a panel."""

from dataclasses import replace

from whymake.analysis.designs import panel
from whymake.analysis.designs.base import Comparison, Prepared, Request
from whymake.data.panel.cross_sections import select_cells
from whymake.data.table import Table

share = panel.share
_UNWEIGHTED = dict.fromkeys(
    ("synthetic_control", "synthetic_did", "random_effects"),
    "It cannot weight groups by their individuals. To use it, average the rows by group and "
    "period with `data.query`, and analyse those as a `panel`.",
)


def prepare(table: Table, request: Request, *, fit: bool) -> Prepared:
    prepared = panel.prepare(table, request, fit=fit, select=select_cells)
    return replace(prepared, comparisons=tuple(map(_of_individuals, prepared.comparisons)))


def _of_individuals(comparison: Comparison) -> Comparison:
    """Imputation pools all the periods before adoption, so no small cell is a group's base."""
    cells = comparison.samples["panel"][0]
    first = "did" if cells.y.shape == (2, 2) else "imputation_did"
    if comparison.ranking[0] == "staggered_did" and cells.covariates:
        first = "staggered_did"
    return replace(
        comparison,
        ranking=tuple(dict.fromkeys([first, *comparison.ranking])),
        refusals={**comparison.refusals, **_UNWEIGHTED},
    )
