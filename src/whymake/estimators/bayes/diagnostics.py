"""The draws that are stored, and whether the chains converged."""

from itertools import islice

import numpy as np
import pandas as pd

from whymake.estimators.bayes.model import EFFECT, SIGMA, Draws, Regressors
from whymake.spec.check import CheckResult, Status
from whymake.spec.checks import CONVERGENCE
from whymake.spec.findings import Findings
from whymake.spec.level import tails
from whymake.spec.settings.adjustment import Bayes
from whymake.spec.settings.priors import Prior

_SUMMARISED, _MOST_STORED = 32, 500_000
_R_HAT, _BAD_R_HAT = 1.01, 1.05
_ESS, _BAD_ESS = 400, 100
_BAD_DIVERGENCES = 0.01


def named(effect: np.ndarray, posterior: Draws, regressors: Regressors) -> dict[str, np.ndarray]:
    """Each parameter by chain and draw. The effect comes first, and the controls last."""
    chains = {EFFECT: effect} | ({} if posterior.sigma is None else {SIGMA: posterior.sigma})
    return chains | {
        name: posterior.coefficients[..., i] for i, name in enumerate(regressors.names)
    }


def draws_table(chains: dict[str, np.ndarray]) -> pd.DataFrame:
    """As many parameters as a small file has room for, and always the treatment's."""
    chain, draw = np.indices(chains[EFFECT].shape, np.int32).reshape(2, -1)
    return pd.concat(
        pd.DataFrame({"parameter": name, "chain": chain, "draw": draw, "value": values.ravel()})
        for name, values in islice(chains.items(), max(_MOST_STORED // len(draw), 4))
    )


def diagnose(
    chains: dict[str, np.ndarray], priors: dict[str, Prior], divergences: int, options: Bayes
) -> Findings:
    summary = _summarise(dict(islice(chains.items(), _SUMMARISED)))
    summary.insert(1, "prior", [str(priors.get(name, "")) for name in summary["parameter"]])
    sampler = options.model_dump(include={"chains", "draws", "tune"})
    return Findings.of(
        _convergence(summary, divergences, chains[EFFECT].size),
        posterior=summary,
        sampler=pd.DataFrame([sampler | {"divergences": divergences}]),
    )


def _summarise(chains: dict[str, np.ndarray]) -> pd.DataFrame:
    from arviz_stats.base import array_stats as arviz

    values = np.stack(list(chains.values()), axis=-1)
    axes = {"chain_axis": 0, "draw_axis": 1}
    low, high = np.quantile(values, tails(), axis=(0, 1))
    return pd.DataFrame(
        {
            "parameter": list(chains),
            "mean": values.mean(axis=(0, 1)),
            "sd": values.std(axis=(0, 1), ddof=1),
            "ci_low": low,
            "ci_high": high,
            "r_hat": arviz.rhat(values, **axes),
            "ess_bulk": arviz.ess(values, method="bulk", **axes),
            "ess_tail": arviz.ess(values, method="tail", prob=(0.05, 0.95), **axes),
        }
    )


def _convergence(summary: pd.DataFrame, divergences: int, draws: int) -> CheckResult:
    r_hat = float(summary["r_hat"].to_numpy().max())
    ess = float(summary[["ess_bulk", "ess_tail"]].to_numpy().min())
    facts = (
        f"the largest R-hat is {r_hat:.3f}, the smallest effective sample is {ess:,.0f} draws, "
        f"and {divergences:,} of {draws:,} draws diverged"
    )
    if r_hat <= _R_HAT and ess >= _ESS and not divergences:
        return CONVERGENCE.result("pass", f"The chains agree: {facts}.", r_hat, _R_HAT)
    usable = r_hat <= _BAD_R_HAT and ess >= _BAD_ESS and divergences <= _BAD_DIVERGENCES * draws
    status: Status = "warn" if usable else "fail"
    message = (
        f"The sampler had trouble: {facts}. The Bayesian interval may be wrong. Raise `tune` and "
        "`draws`, or revisit priors that conflict with the data."
    )
    return CONVERGENCE.result(status, message, r_hat, _R_HAT if r_hat > _R_HAT else np.nan)
