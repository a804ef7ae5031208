"""How often the answer misleads, or is vetoed, on studies shaped like real data.

A study is misled when its interval misses the truth and its verdict is not `unreliable`. It is
vetoed when it is refused or called `unreliable`.
"""

import argparse
import importlib
import json
import pkgutil
from collections import Counter
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import _rough
from benchmarks._shared import gated, percent, repeat, show
from whymake import StudyError

MODULES = {
    module.name: importlib.import_module(f"{_rough.__name__}.{module.name}").CASES
    for module in pkgutil.iter_modules(_rough.__path__)
}
CASES = {name: case for cases in MODULES.values() for name, case in cases.items()}
assert len(CASES) == sum(map(len, MODULES.values())), "two cases share a name"


def judge(name, seed):
    frame, settings, truth = CASES[name].draw(np.random.default_rng([seed, *name.encode()]))
    row = {"case": name, "seed": seed, "misled": False, "width": None}
    try:
        (found,) = gated(frame, {"seed": seed, **settings})
    except StudyError:
        return row | {"veto": "refused"}
    if found.answers:
        answer = vars(found.answers[0])
    else:
        rows = found.findings.where(variable="y", kind=CASES[name].scenario)["scenarios"]
        answer = rows.iloc[0].to_dict()
    if answer.get("verdict") == "unreliable":
        failed = answer.get("failed")
        return row | {"veto": (", ".join(failed) if isinstance(failed, list) else failed) or "none"}
    low, high = answer["ci_low"], answer["ci_high"]
    return row | {"veto": "", "misled": not low <= truth <= high, "width": high - low}


def summary(name, own):
    case, causes = CASES[name], Counter(filter(None, own["veto"]))
    vetoed = percent(own["veto"] != "") + " (a right result)" * case.veto_is_right
    widths = own["width"].dropna()
    return (
        f"`{name}`",
        case.kind and f"`{case.kind}`",
        len(own),
        percent(own["misled"]),
        vetoed,
        ", ".join(f"{cause}: {times}" for cause, times in causes.most_common()),
        f"{widths.median():.3g}" if len(widths) else "–",
    )


def pooled(name, own):
    """A module's sound cases together, and its cases in which a veto is right."""
    rights = own["case"].map(lambda case: CASES[case].veto_is_right)
    for right, rows in own.groupby(rights):
        misled = rows.groupby("case")["misled"].agg(["sum", "size", "mean"])
        worst = misled.loc[misled["mean"].idxmax()]
        yield (
            f"`{name}`",
            f"{len(misled)} {'traps' if right else 'sound'}",
            len(rows),
            percent(rows["misled"]),
            percent(rows["veto"] != ""),
            f"`{worst.name}`, {worst['sum']:.0f} of {worst['size']:.0f}" if worst["sum"] else "",
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="cases, or modules of them; left out, all")
    parser.add_argument("--draws", type=int, help="in place of each case's own number")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--log", type=Path, help="a later run carries on from this file")
    given = parser.parse_args()
    names = [name for each in given.names or MODULES for name in MODULES.get(each, [each])]
    wanted = sorted(
        (given.first_seed + draw, name)
        for name in names
        for draw in range(given.draws or CASES[name].draws)
    )
    lines = given.log.read_text().splitlines() if given.log and given.log.exists() else []
    rows = {(row["seed"], row["case"]): row for row in map(json.loads, lines)}
    with given.log.open("a", buffering=1) if given.log else nullcontext() as log:
        for row in repeat(judge, [key[::-1] for key in wanted if key not in rows]):
            rows[row["seed"], row["case"]] = row
            if log:
                print(json.dumps(row), file=log)
    table = pd.DataFrame(rows[key] for key in wanted)
    cases = table.groupby("case")
    show(
        ["Case", "A shape of", "Studies", "Misled (%)", "Vetoed (%)", "By", "Median width"],
        (summary(name, cases.get_group(name)) for name in names),
    )
    show(
        ["Module", "Cases", "Studies", "Misled (%)", "Vetoed (%)", "Most often misled"],
        (row for m, own in MODULES.items() for row in pooled(m, table[table["case"].isin(own)])),
    )


if __name__ == "__main__":
    main()
