"""Before any model is fitted. Every other job inherits from `prepare`."""


rule prepare:
    input:
        JOBS.inputs,
    output:
        JOBS.output("prepare"),
    log:
        JOBS.log,
    params:
        title=JOBS.title,
    threads: JOBS.threads
    resources:
        mem_mb=JOBS.mem_mb,
        runtime=JOBS.minutes,
    priority: JOBS.priority
    message:
        "Identifying the effect and selecting the rows"
    run:
        RUN.perform(wildcards.job, log[0], threads)


use rule prepare as validate with:
    output:
        JOBS.output("validate"),
    message:
        "Matching the estimators to the data"
