"""A few lines for those who will not open the report."""

import json
from pathlib import Path

job = snakemake  # noqa: F821 (Snakemake defines it)
(answer,) = json.loads(Path(job.input.summary).read_text(encoding="utf-8"))["answers"]
advice = {
    "above": "It pays for itself.",
    "below": "It costs more than it brings in.",
}.get(answer["verdict"], "This study does not settle whether it pays.")

lines = ["# Free delivery", "", f"{advice} See report.html for the checks."]
if answer["estimate"] is not None:
    lines.append(
        "It changes a customer's spend in a quarter by an estimated {estimate:.2f} ({level:.0%} "
        "interval {ci_low:.2f} to {ci_high:.2f}), and costs {threshold:.2f}.".format(**answer)
    )
Path(job.output[0]).write_text("\n".join([*lines, ""]), encoding="utf-8")
