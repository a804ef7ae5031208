"""The primary estimator as it was fitted, its interval, and the other estimators."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from whymake.report.paper.markdown import code, codes, plain
from whymake.report.paper.subject import Subject
from whymake.spec.capabilities import is_own_estimator
from whymake.spec.level import confidence
from whymake.spec.literature import ALLOWANCES, DESCRIPTIONS, INTERVALS, WIDENINGS
from whymake.spec.words import count, joined, number

_LEARNERS = {
    "linear": "a generalised linear model",
    "spline": "penalised splines",
    "boosted": "gradient-boosted trees",
    "spline, then boosted": "splines followed by boosted trees",
    "selected terms": "adaptive regression splines [@friedman1991]",
    "hazards": "the hazard models' predictions",
    "constant": "a constant",
}


def described(estimator: str, subject: Subject) -> str:
    if is_own_estimator(estimator):
        function = getattr(subject.settings.chosen.get(estimator), "function", estimator)
        return f"the study's own function {code(function)}"
    return DESCRIPTIONS[estimator].of(subject.answer.kind, dose=subject.answer.compared.dose)


def primary(subject: Subject) -> Iterator[str]:
    name, row = subject.answer.estimator, subject.row
    chosen = "named in the settings" if subject.settings.primary else "chosen by a fixed ranking"
    yield f"The primary estimator, {chosen}, was {described(name, subject)}."
    if row["status"] != "ok":
        yield f"It gave no estimate. {plain(row['note'])}"
        return
    yield from _options(subject)
    yield from _models(subject)
    yield from _details(subject)
    if subject.reliable and row["note"]:
        yield plain(row["note"])


def _options(subject: Subject) -> Iterator[str]:
    options = subject.settings.chosen[subject.answer.estimator]
    given = options.model_dump(mode="json", exclude_defaults=True, exclude={"function"})
    if given:
        yield f"Its options were {codes(f'{key}: {value}' for key, value in given.items())}."


def _models(subject: Subject) -> Iterator[str]:
    found, name = subject.findings, subject.answer.estimator
    learnt = False
    for target, rows in found["models"].groupby("target", sort=False):
        names = [_LEARNERS.get(each, code(each)) for each in rows["model"]]
        weights = dict(zip(names, rows["weight"], strict=True))
        used = [f"{each} (weight {weight:.2f})" for each, weight in weights.items() if weight > 0]
        unused = [each for each, weight in weights.items() if not weight > 0]
        learnt |= list(rows["model"]) != ["constant"]
        if len(used) > 1:
            yield f"The {target} model was a stack [@wolpert1992] of {_listed(used)}."
        else:
            yield f"The {target} model was {max(names, key=weights.__getitem__)}."
        if unused:
            yield f"By held-out {rows['measure'].iloc[0]}, none went to: {'; '.join(unused)}."
    if learnt and (folds := subject.analysed("folds")):
        repeats = subject.analysed("repeats")
        splits = f"repeated over {repeats} random splits" if repeats > 1 else "in one random split"
        each = " of each imputation" * ("imputed" in found and len(found["imputed"]) > 0)
        use = "Cross-fitting" if name == "aipw" else "Cross-validation"
        yield f"{use} used {folds} folds, {splits}{each}."
    if len(splits := found["splits"]):
        if not subject.settings.randomised and learnt and subject.answer.estimand != "ato":
            yield "Propensities were bounded where they would give extreme weights [@gruber2022]."
        if splits["balanced"].eq(True).any():
            yield "Residual balancing removed what imbalance the weights left [@athey2018]."
        if splits["recalibrated"].eq(True).any():
            yield "The predictions were recalibrated by linear regression [@cohen2024]."


def _listed(phrases: list[str]) -> str:
    return joined(phrases, len(phrases))


def _details(subject: Subject) -> Iterator[str]:
    """What the method's own tables say of its fit."""
    found, name = subject.findings, subject.answer.estimator
    options: Any = subject.settings.chosen[name]

    def first(table: str) -> Iterator[Any]:
        return found[table].head(1).itertuples()

    if name in ("aipw", "regression") and (absorbed := subject.analysed("absorbed")):
        yield f"The many levels of {count(absorbed, 'covariate')} were absorbed as fixed effects."
    if name == "aipw" and subject.answer.compared.doses:
        yield "The two doses were read off a doubly robust dose–response curve [@kennedy2017]."
    if name == "regression" and not subject.definition.time:
        logit = options.link == "logit"
        yield "It was logistic, and standardised." if logit else "It was fitted by least squares."
    for row in found["tuning"].query("chosen == True").itertuples():
        yield f"Cross-validation in {row.folds:.0f} folds chose trees of {row.leaves} leaves."
    for row in first("sampler"):
        yield (
            f"Each of {row.chains} chains kept {row.draws:,} draws after {row.tune:,} of warm-up, "
            f"with {count(int(row.divergences), 'divergence')} in all."
        )
        priors = found["posterior"].query("prior != ''")
        yield f"The priors were {codes(priors['parameter'] + ' ~ ' + priors['prior'], 40)}."
    if name == "matching":
        distance = "Mahalanobis distance" if options.distance == "mahalanobis" else "the propensity"
        yield (
            f"Each row was matched to {count(options.neighbours, 'neighbour')} by {distance}, "
            f"with{'out' * (not options.replace)} replacement"
            f"{', and corrected for bias by regression [@abadie2011]' * options.bias_correction}."
        )
    if name == "iv":
        jackknife = "jackknife" in subject.row["note"]
        fit = "the jackknife [@ackerberg2009]" if jackknife else "two-stage least squares"
        yield f"It was fitted by {fit}."
    if name == "staggered_did":
        never = subject.analysed("units") > subject.analysed("treated_units")
        never = never and getattr(subject.settings.design, "comparison", "") == "never_treated"
        yield f"The controls were the units that were {'never' if never else 'not yet'} treated."
        if subject.answer.adjusted_for:
            yield "Covariates entered through the doubly robust estimator [@santanna2020]."
    if subject.strategy == "panel" and subject.answer.scale == "relative":
        yield "Trends were taken to be parallel in proportion [@wooldridge2023]."
    for row in first("cutoff_results"):
        how = "as given" if options.bandwidth else "chosen for the least mean squared error"
        yield (
            f"The bandwidth was {number(row.bandwidth)}, {how}, and that of the bias correction "
            f"was {number(row.bias_bandwidth)}."
        )
    if len(parts := found["series_model"]):
        yield _series(parts)


def _series(parts: pd.DataFrame) -> str:
    seasons = [f"{each:g}" for each in parts.loc[parts["part"] == "season", "value"]]
    scale = parts.loc[parts["part"] == "scale", "name"].iloc[0]
    seasonal = f"seasons of {joined(seasons)} periods" if seasons else "no season"
    return f"The outcome was modelled in {scale}, with a trend and {seasonal}."


def interval(subject: Subject) -> Iterator[str]:
    if subject.row["status"] != "ok":
        return
    label = subject.row["interval"]
    source = next((text for words, text in INTERVALS.items() if words in label), None)
    if label == "none possible":
        yield "The data allowed no interval."
        return
    level = confidence(subject.answer.level)
    yield f"The {level} interval came from {source or plain(label)}."
    if subject.analysed("clusters") and "cluster" not in (source or "") and "influence" in label:
        yield "That was summed within clusters."
    yield from (text for words, text in ALLOWANCES.items() if words in label)
    clauses = dict.fromkeys(each.strip() for each in label.replace(";", ",").split(","))
    widened = [each for each in clauses if each.startswith("widened ")]
    causes = [f"{each[8:]} {WIDENINGS.get(each, '')}".strip() for each in widened]
    if causes:
        yield f"It was widened {_listed(causes)}."
    yield f"`estimates.csv` records it as “{plain(label)}”."


def others(subject: Subject) -> Iterator[str]:
    rows = subject.everyones["estimates"]
    cautionary = rows[(rows["adjustment"] == "everything") & (rows["status"] == "ok")]
    rows = rows[
        (rows["adjustment"] != "everything") & (rows["estimator"] != subject.row["estimator"])
    ]
    lines = []
    for row in rows.itertuples():
        name = str(row.estimator)
        if row.status == "ok":
            lines.append(f"- {code(name)}: {described(name, subject)}.")
        else:
            what = "failed" if row.status == "failed" else "did not apply"
            lines.append(f"- {code(name)} {what}. {plain(row.note)}")
    if len(cautionary):
        lines.append(
            f"- To show the bias of bad controls, {codes(cautionary['estimator'])} also adjusted "
            "for every variable."
        )
    if lines:
        yield "Other estimators were run for comparison, and not averaged:\n\n" + "\n".join(lines)
