"""How long a run and its parts really took, as the store noted it."""

import time
from dataclasses import dataclass, field
from typing import Self

from whymake.pipeline.blueprint import Blueprint
from whymake.pipeline.store import Span
from whymake.spec.analyses import analyses


@dataclass(frozen=True)
class Timing:
    """With no blueprint, the run is dated now, and nothing has a duration."""

    run: Span = field(default_factory=lambda: (time.time(), 0.0))
    estimators: dict[str, list[Span]] = field(default_factory=dict)
    analyses: dict[str, list[Span]] = field(default_factory=dict)

    @classmethod
    def of(cls, blueprint: Blueprint | None) -> Self:
        """An estimator's time is that of its fit, its checks and any shared models it uses."""
        if blueprint is None or (whole := blueprint.entry("report").span) is None:
            return cls()

        def spans(*names: str) -> list[Span]:
            return [span for name in names if (span := blueprint.entry(name).span)]

        estimators = {}
        for name in blueprint.settings.chosen if blueprint.settings.question else ():
            shared = {"share"} & set(blueprint.jobs[f"estimate-{name}"].needs)
            estimators[name] = spans(f"estimate-{name}", f"check-{name}", *shared)
        further = {
            each.name: spans(
                *(job for job in blueprint.jobs if job.split(".")[0] == f"analysis-{each.slug}")
            )
            for each in analyses(blueprint.settings, blueprint.further.segments)
        }
        return cls(whole, estimators, further)

    def of_part(self, spans: list[Span]) -> tuple[float, bool]:
        """Its seconds, and whether all its work was that of an earlier run."""
        reused = bool(spans) and all(began < self.run[0] for began, _ in spans)
        return sum(seconds for _, seconds in spans), reused
