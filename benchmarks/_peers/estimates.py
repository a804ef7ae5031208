"""One doubly robust estimate, by either tool: `estimates TOOL TABLE`. Prints it as JSON."""

import json
import sys

import numpy as np
import pandas as pd


def by_whymake(frame, estimand="ate"):
    import whymake

    confounders = list(frame.columns.drop(["t", "y"]))
    found = whymake.estimate(
        frame, treatment="t", outcome="y", confounders=confounders, estimand=estimand
    )
    return found.estimate, found.ci_low, found.ci_high


def by_doubleml(frame, estimand="ate"):
    from doubleml import DoubleMLData, DoubleMLIRM
    from lightgbm import LGBMClassifier, LGBMRegressor

    np.random.seed(0)  # noqa: NPY002  Its folds take no seed.
    if frame.select_dtypes(object).shape[1]:
        frame = pd.get_dummies(frame, dtype=float)
    # Categoricals are left to LightGBM. DoubleML hands it an array, so they are named by position.
    codes = {name: column.cat.codes for name, column in frame.select_dtypes("category").items()}
    data, params = DoubleMLData(frame.assign(**codes), "y", "t"), {"verbose": -1}
    if codes:
        params["categorical_column"] = [data.x_cols.index(name) for name in codes]
    learners = LGBMRegressor(**params), LGBMClassifier(**params)
    score = "ATTE" if estimand == "att" else "ATE"
    model = DoubleMLIRM(data, *learners, score=score).fit()
    return model.coef[0], *model.confint().iloc[0]


TOOLS = {"whymake": by_whymake, "DoubleML": by_doubleml}

if __name__ == "__main__":
    print(json.dumps(TOOLS[sys.argv[1]](pd.read_parquet(sys.argv[2]))))
