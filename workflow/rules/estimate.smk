"""Fitting models."""


use rule prepare as share with:
    output:
        JOBS.output("share"),
    message:
        "Fitting the models that estimators share"


use rule prepare as estimate with:
    output:
        JOBS.output("estimate-.+"),
    message:
        "Estimating: {params.title}"


use rule prepare as mediation with:
    output:
        JOBS.output("mediation"),
    message:
        "Splitting the effect into direct and indirect parts"


use rule prepare as heterogeneity with:
    output:
        JOBS.output("heterogeneity"),
    message:
        "Estimating for whom the effect differs"


use rule prepare as scenarios with:
    output:
        JOBS.output("scenarios"),
    message:
        "Working out the scenarios"
