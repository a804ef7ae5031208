"""What `whymake.estimate` returns."""

from dataclasses import dataclass, fields
from typing import Self

from whymake.analysis.conclusion import gate_rows
from whymake.analysis.estimation import Fitted
from whymake.spec.aims import Standing
from whymake.spec.errors import StudyError, listing
from whymake.spec.findings import Conclusion
from whymake.spec.level import confidence
from whymake.spec.outcomes import NUMBER, TOTALS, EffectScale, notation
from whymake.spec.results import Estimate, Verdict
from whymake.spec.words import number


@dataclass(frozen=True, kw_only=True, repr=False)
class Result(Estimate):
    """An estimate, and how far to trust it."""

    estimator: str
    threshold: float
    level: float
    scale: EffectScale
    baseline: float | None
    """The mean outcome without the treatment, of which a relative estimate is a fraction."""
    total: float | None
    total_low: float | None
    total_high: float | None
    net_total: float | None
    """The effect summed over the treated rows, its interval, and that sum less the threshold."""
    verdict: Verdict
    standing: Standing
    """The verdict read as good or bad, in an experiment or given a `better` or a `role`."""
    failed: list[str]
    """Gates that failed."""
    unchecked: list[str]
    """Gates that could not be evaluated."""
    reasons: list[str]
    """Why it is unreliable, if it is."""
    warnings: list[str]
    """What the gates that only warned have found."""
    notices: list[str]
    """What was assumed or done to the table."""

    @classmethod
    def of(cls, conclusion: Conclusion, fitted: Fitted) -> Self:
        """From the conclusion of one estimator on one comparison."""
        (answer,), rows = conclusion.answers, conclusion.findings["estimates"]
        row = rows[rows["adjustment"] != "everything"].to_dict("records")[0]
        gates = gate_rows(conclusion.findings["checks"], answer.estimator)
        reasons = list(gates["message"][gates["status"] == "fail"])
        if row["status"] != "ok":
            causes = " ".join([row["note"], *reasons])
            raise StudyError(f"`{answer.estimator}` gave no estimate. {causes}")
        if answer.verdict == "unreliable" and not reasons:
            reasons = [row["note"]]
        (fit,) = fitted.fits.values()
        row["dof"] = fit.estimate.dof
        return cls(
            **{field.name: row[field.name] for field in fields(Estimate)},
            estimator=answer.estimator,
            threshold=answer.threshold,
            level=answer.level,
            scale=answer.scale,
            baseline=answer.baseline,
            **{key: getattr(answer, key) for key in TOTALS},
            verdict=answer.verdict,
            standing=answer.standing,
            failed=answer.failed,
            unchecked=answer.unchecked,
            reasons=reasons,
            warnings=list(gates["message"][gates["status"] == "warn"]),
            notices=list(dict.fromkeys(conclusion.findings["notices"]["message"])),
        )

    @property
    def objection(self) -> str:
        failed = f": {listing(self.failed)} failed" if self.failed else ""
        return " ".join([f"Unreliable{failed}.", *self.reasons])

    def __repr__(self) -> str:
        word = {"above": "Above", "below": "Below"}.get(self.verdict, "Inconclusive against")
        factor, unit = notation(NUMBER, self.scale)
        value, low, high = (
            number(factor * each, 4) + unit for each in (self.estimate, self.ci_low, self.ci_high)
        )
        ruling = f"{word} the threshold of {factor * self.threshold:g}{unit}."
        lines = [
            self.objection if self.reasons else ruling,
            f"`{self.estimator}` estimates {'a lift of ' * bool(unit)}{value} ({self.estimand}), "
            f"with a {confidence(self.level)} interval from {low} to {high}, on {self.n:,} rows.",
            *(f"Warning: {message}" for message in self.warnings),
            f"Not checked: {listing(self.unchecked)}." if self.unchecked else "",
            *self.notices,
        ]
        return "\n".join(filter(None, lines))
