"""Further analyses, from `analyses` and `for_each`."""


use rule prepare as further_analysis with:
    output:
        JOBS.output("analysis-.+"),
    message:
        "Further analysis: {params.title}"


use rule prepare as further_analyses with:
    output:
        JOBS.output("analyses"),
    message:
        "Weighing the further analyses together"


localrules:
    further_analyses,
