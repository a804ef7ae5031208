"""How two runs differ in what went in: data, rows, graph, settings, code and versions."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from whymake.pipeline.flat import flat_settings
from whymake.spec.folder import Run

ABSENT = "–"


@dataclass(frozen=True)
class ChangedInput:
    topic: str
    name: str
    before: str
    after: str
    cause: str = ""
    """What to blame. Nothing, if this change only follows from another."""


def changes(before: Run, after: Run) -> list[ChangedInput]:
    def of(
        topic: str, facts: Callable[[Run], Mapping[str, str]], cause: str = ""
    ) -> list[ChangedInput]:
        return list(_differences(topic, facts(before), facts(after), cause))

    # An estimator that only one run has is one change, not one for each of its options.
    apart = tuple(
        f"estimators.{name}." for name in before.settings.chosen.keys() ^ after.settings.chosen
    )
    settings = of("Settings", _settings, "settings")
    return [
        *of("Data", lambda run: {"sha256": run.manifest["data"]["sha256"][:12]}, "data"),
        *of("Rows", _rows),
        *of("Graph", _graph, "graph"),
        *of("Adjustment set", _adjustment),
        *of("Primary", lambda run: {answer.outcome: answer.estimator for answer in run.answers}),
        *(change for change in settings if not change.name.startswith(apart)),
        *of("Code", lambda run: {"analysis": run.manifest["code"]["analysis"][:12]}, "code"),
        *of("Code", lambda run: {"report": run.manifest["code"]["report"][:12]}),
        *of("Versions", lambda run: run.manifest["versions"], "package versions"),
    ]


def _differences(
    topic: str, before: Mapping[str, str], after: Mapping[str, str], cause: str
) -> Iterator[ChangedInput]:
    for name in dict.fromkeys([*before, *after]):
        if before.get(name) != after.get(name):
            yield ChangedInput(
                topic, name, before.get(name, ABSENT), after.get(name, ABSENT), cause
            )


def _settings(run: Run) -> dict[str, str]:
    return {key: text for key, text in flat_settings(run.settings).items() if key != "graph"}


def _rows(run: Run) -> dict[str, str]:
    """The rows that reached the estimators."""
    used = run.estimates.dropna(subset="n").groupby(["outcome", "contrast"], sort=False)["n"].max()
    return {", ".join(labels): f"{int(n):,}" for labels, n in used.items()}


def _graph(run: Run) -> dict[str, str]:
    """Its nodes and edges, so that layout, order and comments count for nothing."""
    if run.settings.graph is None:
        return {}
    from whymake.graph.read import read_graph

    dag = read_graph(run.settings.graph)
    nodes = {node: "unmeasured" if node in dag.unmeasured else "measured" for node in dag.graph}
    edges = {f"{cause} -> {effect}": "drawn" for cause, effect in sorted(dag.graph.edges)}
    return dict(sorted(nodes.items())) | edges


def _adjustment(run: Run) -> dict[str, str]:
    return {
        answer.outcome: ", ".join(sorted(answer.adjusted_for)) or "nothing"
        for answer in run.answers
    }
