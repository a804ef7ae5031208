"""Does an onboarding call keep subscribers? Simulated, with a known effect.

Customers signed up over 30 months, and the table was drawn on one date, so most are still
subscribed and the latest were followed for only a short time. Large accounts, which leave less
anyway, were called more often. The call halves the monthly chance of cancelling for half a year,
and then wears off.
"""

import numpy as np
import pandas as pd
from scipy.special import expit

MONTHS = 30


def table(n: int = 6_000, seed: int = 0) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "seats": 1 + rng.negative_binomial(1, 0.2, n),
            "plan": rng.choice(["basic", "plus", "pro"], n, p=[0.5, 0.3, 0.2]),
            "trial_logins": rng.poisson(6, n),
            "referred": (rng.random(n) < 0.25).astype(int),
        }
    )
    pull = 0.12 * frame["seats"] + 0.7 * (frame["plan"] == "pro") - 1.1
    frame["onboarding_call"] = (rng.random(n) < expit(pull)).astype(int)
    cancels = rng.random((n, MONTHS)) < hazards(frame, frame["onboarding_call"].to_numpy())
    month = np.where(cancels.any(axis=1), 1 + cancels.argmax(axis=1), MONTHS + 1)
    # The plan `pro` went on sale later, so its customers were followed for less time.
    followed = rng.integers(1, np.where(frame["plan"] == "pro", 18, MONTHS), endpoint=True)
    return frame.assign(months=np.minimum(month, followed), cancelled=(month <= followed) * 1)


def hazards(frame: pd.DataFrame, called: np.ndarray | int) -> np.ndarray:
    """Each customer's chance of cancelling in each month, if still subscribed."""
    score = -0.4 * np.log(frame["seats"]) - 0.08 * frame["trial_logins"] - 0.3 * frame["referred"]
    score -= 0.4 * (frame["plan"] == "pro")
    month = np.arange(1, MONTHS + 1)
    untreated = expit(score.to_numpy()[:, None] - 1.7 - 0.3 * np.log(month))
    return untreated * (1 - np.outer(called, np.interp(month, [6, 12], [0.5, 0])))
