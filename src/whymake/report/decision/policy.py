"""What a cost or a budget makes of the arms: the rule, one arm for all, or nothing."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import pandas as pd

from whymake.report.blocks import Callout, View
from whymake.report.headline import the_threshold, treatment
from whymake.report.heterogeneity.doubts import guessed, ranks
from whymake.report.scale import Scale, exact
from whymake.report.wording import opening
from whymake.spec.aims import Aim, Better
from whymake.spec.contrasts import INDICATOR
from whymake.spec.level import confidence
from whymake.spec.results import Answer
from whymake.spec.words import joined

_MOST_LINES = 3
"""A longer rule is left to its chapter."""


@dataclass(frozen=True)
class Policy:
    """The targeting of one outcome."""

    view: View
    """Of that outcome, with all its arms."""

    @classmethod
    def deciding(cls, view: View) -> Self | None:
        """That of the first goal that has one, if it can be trusted and breaks no guardrail."""
        card = view.findings["scorecard"]
        barred = card["contrast"][card["role"].eq("guardrail") & card["standing"].ne("cleared")]
        for outcome in dict.fromkeys(a.outcome for a in view.answers if a.role == "goal"):
            policy = cls(view.on(outcome))
            if policy.sound and not set(barred) & set(policy.used):
                return policy
        return None

    @property
    def sound(self) -> bool:
        """Every arm's answer is reliable, and no part of the rows is guessed at."""
        view = self.view
        reliable = all(answer.verdict != "unreliable" for answer in view.answers)
        return reliable and "policy_values" in view.findings and not guessed(view)

    @cached_property
    def values(self) -> pd.DataFrame:
        return self.view.findings["policy_values"]

    @property
    def blankets(self) -> pd.DataFrame:
        """Each arm for all, or at random within the budget. The best comes first."""
        rows = self.values[self.values["policy"] == "blanket"]
        return rows.sort_values("gain", ascending=False, kind="stable")

    @property
    def rule(self) -> pd.Series:
        return self.values[self.values["policy"] == "rule"].iloc[0]

    @cached_property
    def best(self) -> pd.Series | None:
        """What is shown to pay. A rule must beat any arm that will do by itself."""
        paying = self.blankets[self.blankets["family_low"] > 0]
        paying = paying[~paying["arm"].isin(list(self.short))]
        proven = ranks(self.view) and self.rule["gain_low"] > 0 and self.rule["share"] > 0
        if proven and (paying["lead_low"] > 0).all():
            return self.rule
        return paying.iloc[0] if len(paying) else None

    @cached_property
    def short(self) -> dict[str, Answer]:
        """The answers that are not shown to beat a threshold. Their arms cannot go to all."""
        better: Better = "higher" if self.rule["value"] > 0 else "lower"
        return {
            answer.contrast: answer
            for answer in self.view.answers
            if Aim(better=better).gain(answer.threshold) > 0
            and replace(answer, better=better).standing != "better"
        }

    def _shortfall(self, answer: Answer) -> str:
        side = "is not shown to beat" if answer.verdict == "inconclusive" else "falls short of"
        return (
            f"average effect of {self.name(answer.contrast)} {side} "
            f"{the_threshold(answer, self.view.settings)}"
        )

    @cached_property
    def targeted(self) -> bool:
        return self.best is not None and self.best["policy"] == "rule"

    @property
    def costs(self) -> bool:
        return bool((self.blankets["cost"] > 0).any())

    @property
    def rationed(self) -> bool:
        """Whether the budget runs out among the rows that the rule picks."""
        lines = self.view.findings["policy_rule"]
        return bool((lines["treated"] < lines["share"] - 0.005)[lines["arm"] != ""].any())

    @property
    def used(self) -> list[str]:
        """The contrasts whose arms it would give."""
        if self.targeted:
            return [arm for arm in dict.fromkeys(self.view.findings["policy_rule"]["arm"]) if arm]
        return [] if self.best is None else [self.best["arm"]]

    @property
    def answer(self) -> Answer:
        wanted = (self.used or [self.blankets["arm"].iloc[0]])[0]
        return next(answer for answer in self.view.answers if answer.contrast == wanted)

    def name(self, contrast: str) -> str:
        compared = next(a.compared for a in self.view.answers if a.contrast == contrast)
        return treatment(self.view.settings) if compared == INDICATOR else f"`{compared.names[1]}`"

    def blanket(self, contrast: str) -> str:
        budget, rows = self.rule["budget"], self.view.noun.plural
        whom = f"a random {100 * budget:.3g}% of {rows}" if budget < 1 else f"all {rows}"
        return f"{self.name(contrast)} to {whom}"

    @property
    def action(self) -> Callout:
        if self.targeted:
            return self._targeting()
        first = self.blankets.iloc[0]
        unproven = f"Choosing among {self.view.noun.plural} is not shown to"
        if self.best is not None:
            pays = "more than repays its cost" if self.costs else "works"
            text = f"It {pays}. {unproven} do better."
            return Callout(text, "good", f"Give {self.blanket(self.best['arm'])}.")
        what = treatment(self.view.settings)
        if first["family_low"] > 0:
            text = (
                f"It {'repays its cost' if self.costs else 'works'}, but the "
                f"{self._shortfall(self.short[first['arm']])}. If that should not decide, remove "
                "`question.threshold`."
            )
            return Callout(text, "warn", f"Hold {what}.")
        if (self.blankets["gain_high"] < 0).all():
            loss = "costs more than it brings in" if self.costs else "does harm"
            title = f"Do not go ahead with {what}{' at this cost' * self.costs}."
            return Callout(f"It {loss}. {unproven} pay either.", "bad", title)
        text = (
            f"Giving {self.blanket(first['arm'])} is not shown to pay. {unproven} pay either. "
            f"Gather more data{', or cut the cost' * self.costs}."
        )
        return Callout(text, "warn", f"Hold {what}.")

    def _targeting(self) -> Callout:
        lines, rows = self.view.findings["policy_rule"], self.view.noun.plural
        lines = lines[lines["arm"] != ""]
        shares = lines.groupby("arm", sort=False)["treated"].sum()
        split = joined(f"{self.name(str(arm))} to {part:.0%}" for arm, part in shares.items())
        said = [
            f"{opening(self.name(str(arm)))} goes where {', or where '.join(own['rows'])}."
            for arm, own in lines.groupby("arm", sort=False)
        ]
        if len(lines) > _MOST_LINES:
            said = ["The rule is under “Whom to treat”."]
        if self.rationed:
            said.append("The budget goes first to those with the highest predicted gain.")
        said.append("The rest get nothing. `whymake score` applies this rule.")
        return Callout(" ".join(said), "good", f"Follow the rule: give {split} of {rows}.")

    @property
    def worth(self) -> str:
        row = self.blankets.iloc[0] if self.best is None else self.best
        what = "the rule" if self.targeted else f"giving {self.blanket(row['arm'])}"
        what, noun = f"Net of cost, {what}" if self.costs else opening(what), self.view.noun
        sign, verb = (-1, "loses") if row["gain"] < 0 else (1, "gains")
        figures = sign * row[["gain", "gain_low", "gain_high"]].astype(float).to_numpy()
        size, interval = Scale().pair(row["rows"] * figures[0], *sorted(row["rows"] * figures[1:]))
        return (
            f"{what} {verb} {size} over {noun.count(row['rows'])} like these ({confidence()} "
            f"interval {interval}), or {self.each(row)[0]} per {noun.singular}."
        )

    @staticmethod
    def each(row: pd.Series) -> tuple[str, str]:
        """A policy's gain or loss for one row, without its sign."""
        sign = -1 if row["gain"] < 0 else 1
        ends = sorted([sign * row["gain_low"], sign * row["gain_high"]])
        return Scale().pair(sign * row["gain"], *ends)

    def reversals(self) -> list[Callout]:
        """Arms that work, and yet are not shown to be worth giving to all."""
        found = []
        if short := [self.short[arm] for arm in self.used if arm in self.short]:
            text = f"The rule weighs the cost alone. The {self._shortfall(short[0])}."
            found.append(Callout(text, "warn", "The threshold."))
        for _, row in self.blankets.iterrows():
            answer = next(a for a in self.view.answers if a.contrast == row["arm"])
            low, high = (row["value"] * end for end in answer.ends)
            if min(low, high) <= 0 or row["family_low"] > 0 or not row["cost"]:
                continue
            size, interval = self.each(row)
            verb = "loses" if row["gain"] < 0 else "gains only"
            doubt = ", so it may not pay" * (row["gain_high"] >= 0)
            text = (
                f"Giving {self.blanket(row['arm'])} works, but at a cost of {exact(row['cost'])} "
                f"it {verb} {size} per {self.view.noun.singular} ({interval}){doubt}."
            )
            found.append(
                Callout(text, "warn", "Going beyond the rule." if self.targeted else "The cost.")
            )
        return found
