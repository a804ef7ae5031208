"""Sampling a PyMC model with nutpie.

nutpie's own compiler wraps a density in code that no cache can keep, at several seconds a model.
So it is handed the density as a function.
"""

import ctypes
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
import nutpie
import pytensor.tensor as pt
from nutpie.compiled_pyfunc import from_pyfunc
from pymc.initial_point import make_initial_point_fn

from whymake.estimators.bayes.density import density


def sample(model: Any, structure: Hashable, **options: Any) -> tuple[dict[str, np.ndarray], int]:
    """Each parameter by chain and draw, and the number of divergences."""
    jittered = make_initial_point_fn(model=model, jitter_rvs=set(model.free_RVs))
    like = jittered(0)
    logp = density(model, structure, like)

    def start(seed: int) -> np.ndarray:
        return np.concatenate([value.ravel() for value in jittered(seed).values()])

    def enter_thread() -> Callable[[np.ndarray], Any]:
        # Python would otherwise set up nutpie's thread afresh for each call, tripling the time.
        ctypes.pythonapi.PyGILState_Ensure()
        return logp

    first = start(0)
    logp(first)  # numba compiles on the first call, and nutpie would hide why that failed.
    target = from_pyfunc(
        first.size,
        make_logp_fn=enter_thread,
        make_expand_fn=lambda *_: lambda vector: {"vector": vector},
        expanded_dtypes=[first.dtype],
        expanded_shapes=[first.shape],
        expanded_names=["vector"],
        make_initial_point_fn=start,
    )
    trace = nutpie.sample(target, cores=1, progress_bar=False, save_warmup=False, **options)
    ends = np.cumsum([value.size for value in like.values()])
    parts = np.split(trace.posterior["vector"].values, ends[:-1], axis=-1)
    draws = {
        parameter.name: _bounded(model, parameter, part)
        for parameter, part in zip(model.free_RVs, parts, strict=True)
    }
    return draws, int(trace.sample_stats["diverging"].sum())


def _bounded(model: Any, parameter: Any, draws: np.ndarray) -> np.ndarray:
    """Draws on the parameter's own scale."""
    draws = draws if parameter.ndim else draws[..., 0]
    if transform := model.rvs_to_transforms[parameter]:
        return transform.backward(pt.as_tensor(draws), *parameter.owner.inputs).eval()
    return draws
