"""The candidates for a nuisance model, as a table."""

import pandas as pd

from whymake.spec.words import number

PROPENSITY = "The propensity is each row's chance of being treated."

_NAMES = {
    "linear": "Linear",
    "spline": "Splines",
    "boosted": "Boosted trees",
    "spline, then boosted": "Splines, then boosted trees",
    "selected terms": "Selected bends and products",
    "constant": "Constant",
}


def contest(models: pd.DataFrame) -> pd.DataFrame:
    """Each candidate for one target, with its held-out loss."""
    target, measure, binary = models.iloc[0][["target", "measure", "binary"]]
    names = _NAMES | ({"linear": "Logistic"} if binary else {})
    return pd.DataFrame(
        {
            f"Model of the {target}": models["model"].map(lambda name: names.get(name, name)),
            f"Held-out {measure}": models["loss"].map(lambda loss: number(loss, 4)),
        }
    )
