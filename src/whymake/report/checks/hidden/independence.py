"""The graph's claims of independence, against the data."""

from collections.abc import Iterator

import pandas as pd

from whymake.report.blocks import Block, Grid, View
from whymake.report.checks.common import finding, fixed
from whymake.report.scale import p_value

_TESTS = 10


def graph(view: View) -> Iterator[Block]:
    if view.settings.graph is None:
        return
    yield from finding(view, "graph")
    if (tests := view.findings["independencies"]).empty:
        return
    rows = tests.head(max(_TESTS, (tests["status"] != "pass").sum()))
    table = {
        "Should be unrelated": "`" + rows["first"] + "` and `" + rows["second"] + "`",
        "Given": rows["given"].replace("", "nothing"),
        "Correlation": fixed(rows["correlation"]),
        "Limit": fixed(rows["limit"]),
        "Adjusted p": rows["p_adjusted"].map(p_value),
        "Missing arrow": rows["missing_edge"].str.replace(" -> ", " → "),
        "Status": rows["status"],
    }
    if not rows["missing_edge"].any():
        del table["Missing arrow"]
    caption = (
        "A correlation beyond its limit points to a missing arrow, which fails the check only if "
        "it would change what must be adjusted for. The p-values allow for the number of tests."
    )
    if len(rows) < len(tests):
        caption += f" These are the {len(rows)} tests that matter most."
    yield Grid(pd.DataFrame(table), caption)
