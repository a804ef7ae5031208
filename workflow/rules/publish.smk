"""From the store to results/, and from there to the user's rules."""


# It always runs, and so puts right whatever git or DVC did to results/. As a checkpoint, it lets
# the rules that follow be skipped if the files that they read come out the same.
checkpoint publish:
    default_target: True
    localrule: True
    input:
        lambda _: RUN.after_fetch(checkpoints.fetch_source),
    output:
        touch(RUN.layout.published),
    message:
        "Publishing results/"
    run:
        RUN.publish()


# It makes whatever asks for a result wait for publishing. It runs only if the file is missing
# even then, so Snakemake never removes one.
rule published_file:
    localrule: True
    input:
        RUN.layout.published,
    output:
        update("{file}"),
    wildcard_constraints:
        file=JOBS.results,
    run:
        RUN.lack(output[0])


rule tables:
    """Stop at the result tables, and publish nothing."""
    localrule: True
    input:
        lambda _: RUN.after_fetch(checkpoints.fetch_source, "tables"),
