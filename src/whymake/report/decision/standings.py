"""Which of several answers leads, and what stands in its way."""

from dataclasses import dataclass
from functools import cached_property

from whymake.report.blocks import View
from whymake.report.headline import named
from whymake.spec.aims import Aim
from whymake.spec.results import Answer
from whymake.spec.words import joined

_RANKS = ("better", "cleared", "above", "below", "inconclusive", "short", "worse", "breached")
_HARMS = {"breached": "breaches the guardrail on", "worse": "is worse on"}


@dataclass(frozen=True)
class Standings:
    """A run's answers read as good or bad, with the scorecard's allowance for their number."""

    view: View

    @cached_property
    def _scored(self) -> dict[tuple[str, str], str]:
        card = self.view.findings["scorecard"][["outcome", "contrast", "standing"]]
        return {(outcome, contrast): found for outcome, contrast, found in card.to_numpy()}

    def of(self, answer: Answer) -> str:
        return self._scored.get((answer.outcome, answer.contrast)) or answer.standing

    @cached_property
    def lead(self) -> Answer:
        """The reliable goal with the best news, in a variant that ships or that nothing blocks."""
        shipped = set(self.view.findings["decisions"].query("decision == 'ship'")["contrast"])
        blocked = {each.contrast for each in self.view.answers if self.obstacles(each)}

        def rank(answer: Answer) -> tuple[bool, bool, bool, bool, int, float]:
            sound = self.of(answer) != "unreliable"
            gain = Aim(better=answer.better).gain(answer.estimate or 0) if answer.better else 0
            place = _RANKS.index(self.of(answer)) if sound else 0
            held, barred = answer.contrast not in shipped, answer.contrast in blocked
            return not sound, answer.role != "goal", held, barred, place, -gain

        return min(self.view.answers, key=rank)

    def obstacles(self, answer: Answer, *, secondary: bool = False) -> list[Answer]:
        """The same variant's guardrails that are not cleared, and its goals that are worse."""

        def blocks(other: Answer) -> bool:
            if other.role == "guardrail":
                return self.of(other) != "cleared"
            return self.of(other) == "worse" and (secondary or other.role == "goal")

        others = (each for each in self.view.answers if each is not answer)
        return [each for each in others if each.contrast == answer.contrast and blocks(each)]

    def objection(self, obstacles: list[Answer]) -> str:
        said = (
            f"{_HARMS.get(self.of(each), 'may breach the guardrail on')} "
            + named(each.outcome, self.view.settings)
            for each in obstacles
        )
        return f"But it {joined(said, most=3)}."
