"""The bambi model: its terms, their priors, and draws of the coefficients."""

import logging
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from whymake.data.features import Columns
from whymake.data.sample import Sample
from whymake.estimators.bayes.likelihood import Likelihood, binary, gaussian
from whymake.spec.settings.adjustment import Bayes
from whymake.spec.settings.priors import Prior
from whymake.stats.least_squares import with_constant
from whymake.stats.unstored import derived, is_stored, squares

EFFECT, INTERCEPT, SIGMA = _RESERVED = "effect", "Intercept", "sigma"
_WIDTH = 2.5
"""Of the default priors, in standard deviations of the outcome per one of the covariate."""
_PRIOR_DRAWS, _MOST_DENSE = 200, 30


@dataclass(frozen=True, eq=False)
class Regressors:
    """A constant, the treatment, then the controls. As in bambi, they are centred."""

    centred: np.ndarray
    names: tuple[str, ...]
    owners: tuple[str, ...]

    @classmethod
    def of(cls, columns: Columns) -> Self:
        x = columns.values
        mean = x.mean(axis=0) if is_stored(x) else np.ones(len(x)) @ x / len(x)
        centred = derived(x, lambda part, _: with_constant(part, mean))
        # A prior on a number is one on its slope, not on the indicators of its far-out values.
        pairs = zip(columns.names, columns.owners, strict=True)
        owners = (name if owner in columns.names else owner for name, owner in pairs)
        names = (f"{name} (coefficient)" if name in _RESERVED else name for name in columns.names)
        return cls(centred, (INTERCEPT, *names), (INTERCEPT, *owners))


@dataclass(frozen=True)
class Draws:
    coefficients: np.ndarray
    """By chain, draw and regressor."""
    sigma: np.ndarray | None
    priors: dict[str, Prior]
    """By parameter, defaults included."""


def sample_model(
    regressors: Regressors, sample: Sample, options: Bayes, logit: bool, rng: np.random.Generator
) -> tuple[Draws, Draws, pd.DataFrame, str]:
    """Prior and posterior draws, the sampler's statistics, and a note on any approximation."""
    x, spread = regressors.centred, 1.0 if logit else float(sample.y.std())
    scale = _WIDTH * spread / np.sqrt(squares(x, axis=0) / len(x))
    centre = np.zeros(len(scale))
    if not logit and INTERCEPT not in options.priors:
        centre[0] = sample.y.mean()
    # Under its default prior, sigma is sampled in units of the outcome's spread.
    unit = 1.0 if SIGMA in options.priors else spread
    likelihood = binary(x, sample, scale) if logit else gaussian(x, sample.y - centre[0], unit)
    maps, priors = _blocks(regressors, options, likelihood.x, scale)
    described = {
        name: (owner != SIGMA and options.priors.get(owner)) or _normal(centre[i], scale[i])
        for i, (name, owner) in enumerate(zip(regressors.names, regressors.owners, strict=True))
    }
    if not logit:
        priors[SIGMA] = options.priors.get(SIGMA) or _half_t(1.0)
        described[SIGMA] = options.priors.get(SIGMA) or _half_t(unit)

    def unpack(drawn: Mapping[str, np.ndarray]) -> Draws:
        parts = (np.atleast_3d(drawn[name]) @ to.T for name, to in maps.items())
        sigma = None if logit else unit * drawn[SIGMA]
        return Draws(centre + sum(parts), sigma, described)

    prior, posterior, statistics = _run(likelihood, maps, priors, options, int(rng.integers(2**31)))
    return unpack(prior), unpack(posterior), statistics, likelihood.note


def _normal(mu: float, sigma: float) -> Prior:
    return Prior.model_validate({"dist": "Normal", "mu": mu, "sigma": sigma})


def _half_t(sigma: float) -> Prior:
    return Prior.model_validate({"dist": "HalfStudentT", "nu": 4, "sigma": sigma})


def _blocks(
    regressors: Regressors, options: Bayes, x: np.ndarray, scale: np.ndarray
) -> tuple[dict[str, np.ndarray], dict[str, Prior]]:
    """The model's terms, each as a map from its parameters to coefficients, and their priors.

    Coefficients with normal priors about zero, as the defaults are, form one standard normal
    block. Rotating it leaves that prior as it is and makes the posterior uncorrelated, which the
    sampler needs to be quick.
    """
    owners, identity = np.array(regressors.owners), np.eye(len(scale))
    named = []
    for name in dict.fromkeys(owners):
        if name == SIGMA or not (prior := options.priors.get(name)):
            continue
        own, given = owners == name, prior.parameters
        # Chains start a standard deviation out, which under a vague prior is too far.
        if prior.dist == "Normal" and not given["mu"] and given["sigma"] < 10 * scale[own].min():
            scale = np.where(own, given["sigma"], scale)
        else:
            named.append(name)
    maps = {f"block({i})": identity[:, owners == name] for i, name in enumerate(named)}
    priors = {f"block({i})": options.priors[name] for i, name in enumerate(named)}
    if (rest := ~np.isin(owners, named)).any():
        scaled = (identity * scale)[:, rest]
        columns = x @ scaled
        term = f"block({len(named)})"
        maps[term] = scaled @ np.linalg.eigh(columns.T @ columns)[1]
        priors[term] = _normal(0, 1)
    return maps, priors


def _run(
    likelihood: Likelihood,
    maps: dict[str, np.ndarray],
    priors: dict[str, Prior],
    options: Bayes,
    seed: int,
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray], pd.DataFrame]:
    import bambi
    import pytensor
    import pytensor.tensor as pt

    from whymake.estimators.bayes import sampler

    counts = "trials" in likelihood.response
    given = {name: bambi.Prior(prior.dist, **prior.parameters) for name, prior in priors.items()}
    # An array, so that the sampler takes it for data.
    folded = pt.as_tensor(np.array([likelihood.folded, 0.0]))
    with warnings.catch_warnings(action="ignore"), pytensor.config.change_flags(**sampler.flags()):
        model = bambi.Model(
            f"{'p(events, trials)' if counts else 'y'} ~ 0 + {' + '.join(maps)}",
            pd.DataFrame(likelihood.response),
            family="binomial" if counts else "gaussian",
            priors=given if counts else {SIGMA: 1.0} | given,
            potentials=[(SIGMA, lambda sigma: -folded.sum() * pt.log(sigma))] * (SIGMA in priors),
            auto_scale=False,
            extra_namespace={"block": lambda i: likelihood.x @ maps[f"block({i})"]},
        )
        model.build()
        structure = (counts, repr(priors), *(to.shape[1] for to in maps.values()))
        settings = options.model_dump(include={"draws", "tune", "chains"})
        dense = len(maps) > 1 and likelihood.x.shape[1] <= _MOST_DENSE
        sampled = sampler.sample(model.backend.model, structure, dense, seed=seed, **settings)
        with _quiet("pymc"):
            prior = model.prior_predictive(_PRIOR_DRAWS, var_names=list(priors), random_seed=seed)
    return {name: prior.prior[name].values for name in priors}, *sampled


@contextmanager
def _quiet(library: str) -> Iterator[None]:
    """Log only its warnings. PyMC would print the names of what it draws."""
    logger = logging.getLogger(library)
    level = logger.level
    logger.setLevel(logging.WARNING)
    try:
        yield
    finally:
        logger.setLevel(level)
