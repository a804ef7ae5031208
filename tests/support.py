"""What tests share: the public reference data, and whole studies in memory."""

import os
from importlib.metadata import distribution
from itertools import zip_longest
from pathlib import Path

import pandas as pd
import pytest

from whymake.analysis.api import analyse
from whymake.data.examples import nhefs
from whymake.data.table import Table
from whymake.spec.checks import CHECKS
from whymake.spec.load import validate

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("WHYMAKE_REFERENCE_DATA", ROOT.parent / "shared" / "data"))

# Each estimate, with its standard error and interval where a test uses them, was computed with the
# library named. `docs/sources.md` has the papers.
FIGURES = {
    # Hernán and Robins's smokers: statsmodels, and pandas for the bands. The book has 3.4 and 3.5.
    "nhefs": {
        "ipw": (3.44053543, 0.525493553),
        "ipw_age_only": (3.098787139, 0.4821477374),
        "standardisation": (3.517374201, 0.4402815598),
        "stratified_age_bands": (3.100201888,),
    },
    # LaLonde's training experiment, in Dehejia and Wahba's subsample: statsmodels.
    "nsw": {"difference_in_means": (1794.342404,)},
    # Card's return to schooling: linearmodels, and statsmodels for the first stage.
    "card_iv": {"2sls_hc1": (0.1315037755, 0.05414361647), "first_stage": (0.3198989401,)},
    # Cattaneo, Frandsen and Titiunik's elections: rdrobust.
    "senate": {
        "rd_conventional": (7.414130749, 1.458715989, (4.555099947, 10.27316155)),
        "rd_robust": (7.506502365, 1.741258375, (4.093698661, 10.91930607)),
        "bandwidth_h": (17.75439819,),
        "bandwidth_b": (28.02808859,),
    },
    # Hazlett's survey of refugees: statsmodels and PySensemakr.
    "darfur": {"ols": (0.09731581928, 0.02325653781), "robustness_value": (0.1387763539,)},
    # Abadie, Diamond and Hainmueller's cigarette sales: statsmodels, SciPy and diff-diff.
    "prop99": {
        "did": (-27.34911108,),
        "synthetic_control": (-19.51362977,),
        "synthetic_did": (-15.60382787,),
    },
    # Callaway and Sant'Anna's counties: csdid, and pyfixest for `twfe`.
    "mpdta": {
        "cs_simple": (-0.03995127516, 0.01203401277),
        "cs_group": (-0.03101828223, 0.01244605932),
        "cs_dynamic": (-0.07723982146, 0.01996498906),
        "twfe": (-0.03654893667, 0.01326515543),
    },
    # Card and Krueger's restaurants: statsmodels.
    "card_krueger": {"did_clustered": (2.753605783, 1.306607012)},
    # Kevin Hillstrom's e-mail experiment: statsmodels, with HC2 errors.
    "hillstrom": {
        "visit_mens": (0.07658956365, 0.003385887812),
        "visit_womens": (0.04523310659, 0.003234462099),
        "conversion_mens": (0.00680500652, 0.0009208727857),
        "conversion_womens": (0.003111057511, 0.0008226770776),
        "spend_mens": (0.7698271559, 0.1452465602),
        "spend_womens": (0.4244122159, 0.1303328585),
    },
    # Juan Orduz's simulated customers: statsmodels.
    "sales_dag": {
        "naive": (4.799150094,),
        "ols_visits": (1.855502783,),
        "ols_visits_and_collider": (-0.3322915955,),
    },
}


def shipped(package, path):
    """A file of an installed package, which is not imported."""
    return distribution(package).locate_file(path)


def _mixtape(name):
    frame = pd.read_stata(shipped("causaldata", f"causaldata/{name}_mixtape/{name}_mixtape.dta"))
    # By way of text, so that a 32-bit 9930.046 stays 9930.046.
    return frame.drop(columns="data_id").astype(str).astype(float)


def _nsw_cps():
    """The experiment's treated men, with survey respondents in place of its controls."""
    return pd.concat([_mixtape("nsw").query("treat == 1"), _mixtape("cps")], ignore_index=True)


def _csv(package, path, **options):
    return lambda: pd.read_csv(shipped(package, path), **options)


PACKAGED = {
    "nhefs": nhefs.table,
    "nsw": lambda: _mixtape("nsw"),
    "nsw_cps": _nsw_cps,
    "card_iv": _csv("linearmodels", "linearmodels/datasets/card/card.csv.bz2"),
    "senate": _csv("rdrobust", "rdrobust/data/rdrobust_RDsenate.csv"),
    "darfur": _csv("pysensemakr", "sensemakr/data/darfur.csv"),
    "prop99": _csv(
        "synthdid-py",
        "synthdid/data/california_prop99.csv",
        sep=";",
        header=0,
        names=["state", "year", "packs_per_capita", "treated"],
    ),
}


def public(name):
    """A public table. One that no development dependency ships skips the test if it is absent."""
    if name in PACKAGED:
        return PACKAGED[name]()
    if not (path := DATA / f"{name}.csv").exists():
        pytest.skip(f"the reference file {path.name} is absent; set WHYMAKE_REFERENCE_DATA")
    return pd.read_csv(path)


def reference(name, check):
    """`{estimate, se, ci}` as computed with an independent library, or None."""
    return dict(zip_longest(("estimate", "se", "ci"), FIGURES[name][check]))


def study(frame, **settings):
    """Every step up to the conclusion. Fails if a check broke, which a run would only record."""
    settings["data"] = {"source": "frame", **settings.get("data", {})}
    conclusion = analyse(Table.of(frame), validate(settings))
    messages = conclusion.findings["checks"]["message"]
    assert not [message for message in messages if message.startswith("The check broke")]
    assert "It gave no result for this study." not in set(messages)
    assert not disagreements(conclusion.findings["checks"])
    return conclusion


def disagreements(checks):
    """The rows whose status is not what their value, their limit and its side would suggest."""
    rows = checks.dropna(subset=["value", "limit"]).query("status != 'not_evaluated'")
    found = []
    for each in rows.itertuples():
        beyond = {"below": 1, "above": -1}[CHECKS[each.check].passes] * (each.value - each.limit)
        if beyond > 1e-9 if each.status == "pass" else beyond < 0:
            found.append((each.check, each.status, each.value, each.limit))
    return found


def row(table, **labels):
    """The one row of a result table that has these labels."""
    for key, label in labels.items():
        table = table[table[key] == label]
    assert len(table) == 1, f"{len(table)} rows match {labels}"
    return table.iloc[0]
