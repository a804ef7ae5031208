"""Which imports are worth doing once for all of a run's jobs."""

from collections.abc import Collection, Iterator

from whymake.pipeline.blueprint import Blueprint
from whymake.spec.capabilities import ESTIMATORS, Method
from whymake.spec.checks import CHECKS


def modules(blueprint: Blueprint, pending: Collection[str]) -> Iterator[str]:
    """A cluster job has nothing pending, and so shares nothing."""
    settings, kinds = blueprint.settings, {blueprint.jobs[name].kind for name in pending}
    yield "whymake.pipeline.work"
    if "notebook" in kinds:
        yield from ("whymake.report.render", "pyarrow.parquet", "pyarrow.dataset")
    if "analysis" in kinds:
        kinds |= {"estimate", "share"}
        yield "whymake.analysis.further.answer"
    if kinds & {"conclude", "analysis"}:
        yield "whymake.analysis.conclusion"
    if "scenarios" in kinds:
        yield from ("whymake.whatif.answers", "whymake.whatif.changes.answers")
    if kinds & {"estimate", "check"}:
        methods = (ESTIMATORS[name] for name in settings.chosen)
        yield f"whymake.analysis.designs.{settings.kind}"
        yield from sorted({f"whymake.{module}" for m in methods for module in _checking(m)})
    if "share" in kinds:
        yield from ("scipy.stats", "sklearn.linear_model", "lightgbm")


def _checking(method: Method) -> Iterator[str]:
    for check in CHECKS.values():
        for procedure in check.procedures:
            if procedure.function and method.strategy in procedure.strategies:
                yield procedure.function.partition(":")[0]
