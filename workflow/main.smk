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
JOBS = Jobs(RUN)


include: "rules/fetch.smk"
include: "rules/prepare.smk"
include: "rules/estimate.smk"
include: "rules/check.smk"
include: "rules/analyses.smk"
include: "rules/report.smk"
include: "rules/publish.smk"


# The user's own rules may stand above or below these.
RUN.install()
