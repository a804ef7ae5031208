"""The `balance` check: whether an estimator's own weights make the arms alike."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from whymake.checks.arms.weights import worst
from whymake.checks.base import FittedEstimator
from whymake.data.sample import Sample
from whymake.estimators.population.tilting import arm_shares
from whymake.spec.check import CheckResult
from whymake.spec.checks import BALANCE
from whymake.spec.errors import NotApplicable
from whymake.spec.findings import Findings
from whymake.spec.settings.checks import Checks
from whymake.spec.words import value_of
from whymake.stats.intervals import critical, effective_size

_SHAPE_ROWS, _MOST_LEVELS, _MOST_PAIRED, _SHOWN = 30_000, 100, 20, 25
_MANY_LEVELS = 10


@dataclass(frozen=True, eq=False)
class _Scales:
    """Compares the arms of a sample under one set of weights."""

    sample: Sample
    weights: np.ndarray

    def compare(self, values: np.ndarray) -> dict[str, float]:
        """Standardised differences, over the same unweighted denominator before and after."""
        values = values - values[0]
        (m0, m1), (v0, v1) = _moments(values, self._before)
        (a0, a1), (u0, u1) = _moments(values, self._after)
        if not ((values == values.min()) | (values == values.max())).all():  # Not a proportion.
            v0, v1, u0, u1 = np.array([v0, v1, u0, u1]) * np.tile(self._bessel, 2)
        spread = np.sqrt((v0 + v1) / 2) or abs(m1 - m0) / 2
        if not spread:
            return {"before": 0.0, "after": 0.0, "se": 0.0}
        influence = self._after[1] * (values - a1) - self._after[0] * (values - a0)
        if self.sample.cluster is not None:
            influence = np.bincount(self.sample.groups, influence)
        return {
            "before": (m1 - m0) / spread,
            "after": (a1 - a0) / spread,
            "se": max(np.sqrt(influence @ influence) / spread, self._least_error),
            "variance_ratio_before": v1 / v0 if v0 > 0 else np.nan,
            "variance_ratio_after": u1 / u0 if min(u0, u1) > 0 else np.nan,
        }

    def distances(self, values: np.ndarray) -> dict[str, float]:
        """The greatest gap between the arms' distribution functions (Kolmogorov–Smirnov)."""
        codes = np.unique(values, return_inverse=True)[1]
        return {
            f"ks_{name}": np.abs(np.bincount(codes, arms[1] - arms[0]).cumsum()).max()
            for name, arms in (("before", self._before), ("after", self._after))
        }

    @property
    def dof(self) -> float:
        sizes = [effective_size(arm, self.sample.cluster) for arm in self._after]
        return max(sum(1 / n for n in sizes) ** 2 / sum(1 / n**2 / max(n - 1, 1) for n in sizes), 1)

    @cached_property
    def _before(self) -> np.ndarray:
        return arm_shares(self.sample, self.sample.w)

    @cached_property
    def _after(self) -> np.ndarray:
        return arm_shares(self.sample, self.weights)

    @cached_property
    def _bessel(self) -> np.ndarray:
        return 1 / (1 - np.sum(self._before**2, axis=1)).clip(min=0.5)

    @cached_property
    def _least_error(self) -> float:
        """That of a covariate with equal spread in both arms. It guards rare values."""
        return float(np.sqrt(np.sum(self._after**2)))


def _moments(values: np.ndarray, arms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    means = arms @ values
    variances = arms @ values**2 - means**2
    return means, np.where(variances > 1e-12 * means**2, variances, 0.0)


def balance(fitted: FittedEstimator[Sample], checks: Checks) -> Findings:
    task, sample, weights = fitted.task, fitted.task.sample, fitted.fit.weights
    if sample.dose and worst(fitted, BALANCE) == "fail":
        raise NotApplicable("A dose has no arms to compare.")
    if weights is None or sample.dose:
        return Findings()
    rows = sample.draw_rows(_SHAPE_ROWS, task.rng("balance"))
    few = sample.reweighted(rows)
    whole, part = _Scales(sample, weights), _Scales(few, (weights / sample.w)[rows] * few.w)
    means = pd.DataFrame(
        {"term": term, "kind": "mean", **whole.compare(values), **part.distances(values[rows])}
        for term, values in covariate_columns(sample.x)
    )
    found = [(term, part.compare(values)) for term, values in _shapes(few.x)]
    for term, values in _mixes(few):
        # Exact adjustment tips a mix below zero, and each pair of rows enters it twice.
        mix = part.compare(values)
        found.append((term, mix | {"after": max(mix["after"], 0), "se": np.sqrt(2) * mix["se"]}))
    shapes = pd.DataFrame({"term": term, "kind": "shape", **row} for term, row in found)
    table = pd.concat(
        [means, shapes.filter(["term", "kind", "before", "after", "se"])], ignore_index=True
    )
    table["chance"] = table.pop("se") * critical(part.dof, 1 - checks.alpha / len(table))
    table["excess"] = table["after"].abs() / table["chance"].clip(lower=checks.balance_limit)
    check = _judge(fitted, table, checks.balance_limit)
    if len(rows) < len(sample):
        note = f" Spreads and distributions were compared on {len(rows):,} of the rows."
        check = replace(check, message=check.message + note)
    return Findings.of(check, balance=shown_terms(table))


def covariate_columns(x: pd.DataFrame) -> Iterator[tuple[str, np.ndarray]]:
    """Each number, and each of a category's commonest levels."""
    for name, column in x.items():
        if column.dtype != "category":
            yield str(name), column.to_numpy(float)
            continue
        levels, codes = column.cat.categories, column.cat.codes.to_numpy()
        common = np.argsort(-np.bincount(codes, minlength=len(levels)), kind="stable")
        for code in [1] if len(levels) == 2 else np.sort(common[:_MOST_LEVELS]):
            yield f"{name} = {levels[code]}", (codes == code).astype(float)


def _shapes(x: pd.DataFrame) -> Iterator[tuple[str, np.ndarray]]:
    """Spreads, quartiles and products, whose means differ when the distributions do."""
    bounded = {}
    for name, column in x.select_dtypes(exclude="category").items():
        values = column.to_numpy(float)
        if not np.ptp(values):
            continue
        bounded[name] = ((values - values.mean()) / values.std()).clip(-4, 4)
        if column.nunique() > 2:
            yield f"the spread of `{name}`", bounded[name] ** 2
            for cut in np.unique(np.quantile(values, [0.25, 0.5, 0.75], method="lower")):
                yield f"the share with `{name} ≤ {value_of(cut)}`", (values <= cut).astype(float)
    for one, other in combinations(list(bounded)[:_MOST_PAIRED], 2):
        yield f"how `{one}` and `{other}` go together", bounded[one] * bounded[other]


def _mixes(sample: Sample) -> Iterator[tuple[str, np.ndarray]]:
    """Many small levels can each look balanced. Their other rows' treated share tests them all."""
    excess = sample.t - sample.t.mean()
    for name, column in sample.x.select_dtypes("category").items():
        codes = column.cat.codes.to_numpy()
        if len(sizes := np.bincount(codes)) > _MANY_LEVELS:
            yield (
                f"the mix of `{name}`",
                (np.bincount(codes, excess)[codes] - excess) / sizes[codes],
            )


def _judge(fitted: FittedEstimator[Sample], table: pd.DataFrame, limit: float) -> CheckResult:
    means = table[table["kind"] == "mean"]
    excessive = table[table["excess"] > 1]
    if len(excessive):
        plain = excessive[excessive["kind"] == "mean"]
        term = table.loc[(plain if len(plain) else excessive)["excess"].idxmax()]
        gap, bar = abs(term["after"]), max(term["chance"], limit)
        found = (
            f"The arms still differ in {_named(term)} by {gap:.2f} standard deviations, where the "
            f"limit is {bar:.2f}."
        )
        advice = f"If that affects the outcome, the estimate is biased. {_remedy(fitted)}"
        return BALANCE.result(worst(fitted, BALANCE), f"{found} {advice}", gap, bar)
    term = table.loc[means["after"].abs().idxmax()]
    gap = abs(term["after"])
    if gap > limit:
        message = (
            f"The arms differ in {_named(term)} by {gap:.2f} standard deviations. That is above "
            f"{limit:g}, but chance alone gives up to {term['chance']:.2f} here, and the interval "
            "allows for chance. "
        )
        corrects = "This method" if fitted.estimator == "aipw" else "`aipw`"
        message += f"{corrects} also models the outcome, which corrects for it."
        return BALANCE.result("warn", message, gap, limit)
    message = (
        f"After adjustment, the arms' means differ by at most {gap:.2f} standard deviations on any "
        "covariate, and no spread or quartile clearly differs."
    )
    return BALANCE.result("pass", message, gap, limit)


def _named(term: pd.Series) -> str:
    return f"`{term['term']}`" if term["kind"] == "mean" else term["term"]


def _remedy(fitted: FittedEstimator[Sample]) -> str:
    if fitted.estimator == "aipw" and getattr(fitted.options, "propensity", None) == "auto":
        return "The arms may be too unlike to weight: ask for `estimand: ato`, or set `data.trim`."
    also = "add it to `terms`, or " if hasattr(fitted.options, "terms") else ""
    return f"To mend it, {also}use `aipw` with its default models."


def shown_terms(table: pd.DataFrame) -> pd.DataFrame:
    """The covariates that differed most, and whatever differs most now."""
    means = table[table["kind"] == "mean"]
    kept = means["before"].abs().nlargest(_SHOWN).index
    kept = kept.union(table[table["excess"] > 1]["excess"].nlargest(5).index)
    kept = kept.union(means["after"].abs().nlargest(5).index)
    return table.loc[kept].drop(columns="excess").assign(columns=len(means))
