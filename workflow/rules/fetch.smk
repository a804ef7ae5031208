"""The table's bytes decide every later key, so the jobs are known only after this checkpoint."""


# It always runs, after any of the user's rules that make the source or the graph.
checkpoint fetch_source:
    localrule: True
    input:
        lambda _: RUN.sources,
    output:
        RUN.layout.blueprint,
    message:
        "Fetching the table"
    run:
        RUN.fetch()


rule source_files:
    """Stop at the files that the study reads, which your own rules make."""
    input:
        lambda _: RUN.sources,
