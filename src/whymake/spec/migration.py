"""What earlier releases did not store, filled in as their results are loaded.

This is the one place where a fact is recovered from a label.
"""

from typing import Any

from whymake.spec.contrasts import PER_UNIT, Contrast
from whymake.spec.findings import Findings
from whymake.spec.results import Answer


def migrate_answer(stored: dict[str, Any], findings: Findings) -> Answer:
    if "control" not in stored:
        contrast = _contrast(stored["contrast"], findings.where(outcome=stored["outcome"]))
        stored = stored | {"control": contrast.control, "treated": contrast.treated}
    return Answer(**stored)


def _contrast(label: str, findings: Findings) -> Contrast:
    """An arm's own name may hold ` vs `, so the cut is the one that leaves two known arms."""
    if label == PER_UNIT.label:
        return PER_UNIT
    words = label.split(" vs ")
    cuts = [(" vs ".join(words[at:]), " vs ".join(words[:at])) for at in range(1, len(words))]
    arms = set(findings["attrition"].get("arm", ()))
    control, treated = max(cuts, key=arms.issuperset)
    if "treatment" in set(findings["data_summary"].get("role", ())):  # Only a dose is summarised.
        return Contrast(float(control), float(treated))
    return Contrast(control, treated)
