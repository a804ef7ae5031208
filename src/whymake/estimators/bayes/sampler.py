"""Sampling the PyMC model that bambi builds, with nutpie.

`Model.fit` would compile afresh for each outcome and imputation, at 5 to 15 seconds each, since
the data are constants in its graph. Here they become inputs, and nutpie is handed the density.
"""

from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import cache, partial
from typing import Any

import numpy as np
import nutpie
import pandas as pd
import pymc
import pytensor
import pytensor.tensor as pt
from nutpie.compiled_pyfunc import from_pyfunc
from pymc.pytensorf import join_nonshared_inputs
from pytensor.compile import Mode
from pytensor.graph import ancestors, graph_replace, rewrite_graph, vectorize_graph
from pytensor.link.c.exceptions import CompileError

_STATISTICS = {name: name for name in ("diverging", "energy", "n_steps", "step_size")}
_STATISTICS |= {"tree_depth": "depth", "acceptance_rate": "mean_tree_accept"}
"""ArviZ's names, and nutpie's."""
_C = Mode("cvm_nogc", "fast_run").excluding("BlasOpt")
"""Products are left to NumPy, so that the draws do not depend on the system's BLAS."""
_PILOT_DRAWS = 300
_compiled: dict[Hashable, Callable[..., Any]] = {}


@cache
def flags() -> dict[str, Any]:
    """PyTensor's settings. It compiles only the density: as C if it can, otherwise with numba.

    Before PyTensor 3, functions that two processes put in numba's cache can be linked as one. So
    that cache is off, and C, whose cache is sound, comes first.
    """
    compiler, x = "", pt.dscalar()
    with suppress(CompileError):  # As where Python's headers are not installed.
        pytensor.function([x], pt.exp(x), mode=_C)
        compiler = pytensor.config.cxx
    return {
        "cxx": compiler,
        "mode": "FAST_COMPILE",
        "numba__cache": False,
        "numba__fastmath": False,
    }


def sample(
    model: Any, structure: Hashable, dense: bool, **options: Any
) -> tuple[dict[str, np.ndarray], pd.DataFrame]:
    """Each parameter by chain and draw, and the sampler's statistics.

    Models with the same `structure` must differ only in the values of their arrays. A `dense`
    mass matrix, from a short pilot chain, saves most of the steps where parameters are correlated.
    """
    point, logp = model.initial_point(), model.logp()
    start = np.concatenate([point[each.name].ravel() for each in model.value_vars])
    arrays: list[Any] = [each for each in ancestors([logp]) if _is_data(each)]
    key = (structure, *(each.type for each in arrays))
    if key not in _compiled:
        _compiled[key] = _compile(logp, arrays, model.value_vars, point)
    density = partial(_compiled[key], *(np.array(each.data, order="C") for each in arrays))
    density(start)  # nutpie would hide the cause of an error.
    root = None
    if dense:
        pilot = _nuts(density, start, None, **options | {"chains": 1, "draws": _PILOT_DRAWS})[0]
        covariance = np.cov(pilot[0].T)
        root = np.linalg.cholesky(covariance + np.diag(1e-3 * covariance.diagonal() + 1e-200))
    vectors, statistics = _nuts(density, start, root, **options)
    # The sampler works on scales with no bounds, from which PyMC knows the way back.
    own, vector = join_nonshared_inputs(
        point, model.replace_rvs_by_values(model.free_RVs), model.value_vars
    )
    own = pytensor.function([], vectorize_graph(own, {vector: pt.as_tensor(vectors)}))()
    return {rv.name: draws for rv, draws in zip(model.free_RVs, own, strict=True)}, statistics


def _nuts(
    density: Callable[..., Any], start: np.ndarray, root: np.ndarray | None, **options: Any
) -> tuple[np.ndarray, pd.DataFrame]:
    """Given the `root` of the posterior's covariance, it moves in uncorrelated coordinates."""

    def evaluate(position: np.ndarray) -> tuple[float, np.ndarray]:
        logp, gradient = density(position if root is None else root.dot(position))
        return logp, gradient if root is None else gradient.dot(root)

    def jittered(seed: int) -> np.ndarray:
        vector = np.random.default_rng(seed).uniform(start - 1, start + 1)
        return vector if root is None else np.linalg.solve(root, vector)

    target = from_pyfunc(
        start.size,
        make_logp_fn=lambda: evaluate,
        make_expand_fn=lambda *_: lambda position: {"position": position},
        expanded_dtypes=[start.dtype],
        expanded_shapes=[start.shape],
        expanded_names=["position"],
        make_initial_point_fn=jittered,
    )
    trace = nutpie.sample(target, cores=1, progress_bar=False, save_warmup=False, **options)
    positions = trace.posterior["position"].values
    chain, draw = np.indices(positions.shape[:2], np.int32).reshape(2, -1)
    statistics = {ours: trace.sample_stats[its].values.ravel() for ours, its in _STATISTICS.items()}
    table = pd.DataFrame({"chain": chain, "draw": draw, **statistics})
    return positions if root is None else positions @ root.T, table


def _compile(logp: Any, arrays: list[Any], parameters: list[Any], point: Any) -> Any:
    """From the data and the parameters in one vector, the log density and its gradient."""
    inputs = {each: each.type() for each in arrays}
    # Stable forms first, or the gradient would overflow where the density does not.
    logp = rewrite_graph(graph_replace(logp, inputs), include=["canonicalize", "stabilize"])
    parts: Any = pt.grad(logp, parameters)
    gradient = pt.concatenate([part.ravel() for part in parts])
    outputs, vector = join_nonshared_inputs(point, [logp, gradient], parameters)
    mode = _C if pytensor.config.cxx else "NUMBA"
    arguments = [*inputs.values(), vector]
    return pymc.compile(arguments, outputs, mode=mode, on_unused_input="ignore", trust_input=True)


def _is_data(variable: Any) -> bool:
    return isinstance(variable, pt.TensorConstant) and variable.data.size > 1
