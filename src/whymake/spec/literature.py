"""How each method is described in a paper, with the works behind it."""

from dataclasses import dataclass

from whymake.spec.outcomes import DURATIONS, NUMBER, OutcomeKind


@dataclass(frozen=True)
class Description:
    """Each text follows "The estimator was", and cites as `spec.bibliography` describes."""

    text: str
    for_doses: str = ""
    for_durations: str = ""

    def of(self, kind: OutcomeKind = NUMBER, *, dose: bool = False) -> str:
        return self.for_durations * (kind in DURATIONS) or self.for_doses * dose or self.text


_CURVES = "Kaplan–Meier or, with a competing event, Aalen–Johansen curves [@kaplan1958; @aalen1978]"

DESCRIPTIONS = {
    "naive": Description(
        "the unadjusted difference in means",
        "the unadjusted slope of the outcome on the dose",
        f"the unadjusted difference between the arms' {_CURVES}",
    ),
    "lin": Description(
        "regression adjustment on the centred covariates [@lin2013], with slopes that the arms "
        "share where they are of equal size or the covariates are many"
    ),
    "regression": Description(
        "regression of the outcome on the treatment and the adjustment set",
        for_durations="standardisation over cause-specific Cox models with a baseline hazard for "
        "each arm [@cox1972; @hernan2020]",
    ),
    "bayes": Description(
        "Bayesian regression of the outcome on the treatment and the adjustment set, sampled by "
        "the No-U-Turn sampler [@hoffman2014]"
    ),
    "ipw": Description(
        "inverse probability weighting, with the weights of the target population normalised "
        "within each arm [@hernan2020; @li2018]",
        for_durations=f"the difference between the arms' {_CURVES}, weighted by the inverse "
        "probability of treatment [@xie2005]",
    ),
    "boosting": Description(
        "standardisation over a cross-fitted gradient-boosted model of the outcome, corrected by "
        "its propensity-weighted residuals [@chernozhukov2018]"
    ),
    "aipw": Description(
        "augmented inverse probability weighting (AIPW), a doubly robust estimator, with "
        "cross-fitted models [@robins1994; @chernozhukov2018]",
        "double machine learning with cross-fitted models [@chernozhukov2018]",
        "augmented inverse probability weighting (AIPW) of censoring-unbiased pseudo-outcomes, "
        "which come from proportional hazards models of the event and of censoring, with "
        "cross-fitted models [@robins1994; @chernozhukov2018]",
    ),
    "standardization": Description(
        "standardisation (the parametric g-formula) over a regression of the outcome [@hernan2020]"
    ),
    "stratification": Description(
        "stratification, which averages the differences between the arms within strata "
        "[@rosenbaum1984]"
    ),
    "matching": Description("nearest-neighbour matching [@abadie2006]"),
    "iv": Description("instrumental-variable regression [@imbens1994]"),
    "frontdoor": Description("the front-door formula, fitted in two regressions [@pearl1995]"),
    "pre_post": Description("the treated units' change from before adoption, with no controls"),
    "did": Description(
        "difference in differences, with a level for each of the two groups and for each period"
    ),
    "fixed_effects": Description("regression with fixed effects for units and for periods"),
    "random_effects": Description(
        "regression with random effects for units and fixed effects for periods [@swamy1972]"
    ),
    "imputation_did": Description(
        "difference in differences by imputation, which predicts each treated row from unit and "
        "period effects fitted to the untreated rows [@borusyak2024]"
    ),
    "staggered_did": Description(
        "the average of the group-time effects of each adoption cohort in each treated period "
        "[@callaway2021]"
    ),
    "synthetic_control": Description(
        "synthetic control, fitted to all outcomes before adoption [@abadie2010]"
    ),
    "synthetic_did": Description("synthetic difference in differences [@arkhangelsky2021]"),
    "forecast": Description(
        "the gap to a forecast from a Bayesian structural time series that was fitted to the "
        "periods before the launch [@brodersen2015]"
    ),
    "local_linear": Description(
        "local linear regression on each side of the cutoff, with a triangular kernel "
        "[@calonico2014]"
    ),
}
"""Of every estimator in `spec.capabilities`."""

CHECK_SOURCES = {
    "attrition": "[@lee2009]",
    "carryover": "[@liu2024]",
    "dependence": "[@moulton1986]",
    "e_value": "[@vanderweele2017]",
    "graph": "[@shah2020]",
    "heaping": "[@barreca2016]",
    "manipulation": "[@cattaneo2020]",
    "negative_control": "[@lipsitch2010]",
    "placebo_cutoffs": "[@ganong2018]",
    "robustness_value": "[@cinelli2020; @chernozhukov2022]",
    "strict_exogeneity": "[@liu2024]",
    "weak_instrument": "[@montielolea2013]",
}
"""The checks that follow a paper."""

INTERVALS = {
    "influence function": "the estimator's influence function",
    "robust (HC2)": "heteroskedasticity-robust (HC2) standard errors [@bell2002]",
    "robust (HC1)": "heteroskedasticity-robust (HC1) standard errors",
    "robust (Welch)": "each arm's own residual variance, with Welch's degrees of freedom",
    "cluster-robust": "cluster-robust (CR2) standard errors [@bell2002; @imbens2016]",
    "within blocks": "the variance within blocks, and between any that have a lone unit in an arm "
    "[@imai2008; @pashley2021]",
    "Abadie–Imbens": "the standard error for matching estimators [@abadie2006]",
    "Anderson–Rubin": "inverting the Anderson–Rubin test [@anderson1949]",
    "posterior, equal-tailed": "the equal-tailed quantiles of the posterior",
    "posterior predictive": "the posterior predictive distribution of the forecast",
    "robust bias-corrected": "robust bias correction [@calonico2014]",
    "placebos from": "placebo effects on untreated units, rescaled for their noise "
    "[@conley2011; @ferman2019]",
    "the gap's swings": "an autoregressive model of the untreated gap between the treated units "
    "and their controls",
    "over time for": "the untreated periods of the largest units, and cluster-robust standard "
    "errors for the rest",
    "robust over individuals": "standard errors that are robust over individuals",
    "jackknife": "the jackknife over units",
    "bootstrap": "the bootstrap",
    "function's": "the study's own function",
    "clustered": "cluster-robust standard errors",
}
"""What an interval came from, by the first of these words that an estimate's `interval` holds."""

ALLOWANCES = {
    "cross-fits": "The variance includes the scatter between the repeated splits.",
    "weights taken as known": "The weights were taken as known.",
    "strata taken as given": "The strata were taken as given.",
    "autocorrelation-robust": "It allows for autocorrelated errors.",
    "plus shocks": "It allows for shocks to whole groups, like those before adoption.",
    "Rubin's rules": "The imputations were pooled by Rubin's rules [@barnard1999].",
    "Fieller's": "The interval of the relative effect is Fieller's [@fieller1954].",
}
"""What else those words may say."""

WIDENINGS = {
    "widened for skewness": "[@johnson1978]",
    "widened for small counts": "[@newcombe1998]",
}

EFFECT_LEARNERS = {
    "s": "the S-learner [@kunzel2019]",
    "t": "the T-learner [@kunzel2019]",
    "x": "the X-learner [@kunzel2019]",
    "dr": "the DR-learner [@kennedy2023]",
    "class_transformation": "class transformation [@jaskowski2012]",
}
