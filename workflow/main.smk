"""From a table, a graph and params.yaml to results/.

Each job writes to .whymake/store/JOB/KEY/, where KEY is a hash of all that decides its result.
A job runs when that folder is missing, so no edit, checkout or file time can leave it stale.
"""

from whymake.pipeline import signals
from whymake.pipeline.internals import Invocation

if Invocation.of(workflow).main:
    signals.defer()

from whymake.pipeline.driver import Driver
from whymake.pipeline.rules import Jobs

RUN = Driver(workflow, scratch=config.get("scratch"))
JOBS = Jobs(RUN.blueprint)


include: "rules/prepare.smk"
include: "rules/estimate.smk"
include: "rules/check.smk"
include: "rules/report.smk"


# With no output it always runs, and so puts right whatever git or DVC did to results/.
rule publish:
    default_target: True
    localrule: True
    input:
        JOBS.seals(*RUN.blueprint.published),
    message:
        "Publishing results/"
    run:
        RUN.publish()


rule tables:
    """Stop at the result tables, and publish nothing."""
    localrule: True
    input:
        JOBS.seals("tables"),


onstart:
    RUN.start()


onsuccess:
    RUN.succeed()


onerror:
    RUN.fail()
