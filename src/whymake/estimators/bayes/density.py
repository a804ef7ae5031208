"""A PyMC model's log density, compiled once for each shape of model.

The model's data are constants in its graph. Here they become inputs, so that the compiled code
serves every outcome and imputation, and no data end up in the compile cache on disk.
"""

import itertools
import secrets
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np
import pymc
import pytensor
import pytensor.tensor as pt
from numba.core.bytecode import FunctionIdentity
from pymc.pytensorf import join_nonshared_inputs
from pytensor.graph import ancestors, graph_replace, rewrite_graph
from pytensor.link.numba import cache

Point = dict[str, np.ndarray]
"""A value of each parameter, on a scale that has no bounds."""

_compiled: dict[Hashable, Callable[..., Any]] = {}


@contextmanager
def compiling() -> Iterator[None]:
    """Settings under which compiled code is right, and the same from a cold or a warm cache."""
    # numba names functions by a counter that restarts in each process, so code cached by two
    # processes can be linked as one. The counter gets a random start, and the cache a folder
    # that no other program, and no other release of PyTensor, has written to.
    counter = itertools.count(secrets.randbits(62))
    folder = pytensor.config.base_compiledir / "whymake" / pytensor.__version__
    folder.mkdir(parents=True, exist_ok=True)
    with (
        patch.object(FunctionIdentity, "_unique_ids", counter),
        patch.object(cache, "NUMBA_CACHE_PATH", folder),
        # Fast maths changes the draws between runs. Only the density is worth compiling.
        pytensor.config.change_flags(numba__fastmath=False, cxx="", mode="FAST_COMPILE"),
    ):
        yield


def density(model: Any, structure: Hashable, like: Point) -> Callable[[np.ndarray], Any]:
    """From a point's values in one vector, the log density and its gradient.

    Models with the same `structure` must differ only in the values of their arrays.
    """
    logp = model.logp()
    arrays: list[Any] = [each for each in ancestors([logp]) if _is_data(each)]
    key = (structure, *(each.type for each in arrays))
    if key not in _compiled:
        parameters = [model.rvs_to_values[each] for each in model.free_RVs]
        _compiled[key] = _compile(logp, arrays, parameters, like)
    return partial(_compiled[key], *(np.array(each.data, order="C") for each in arrays))


def _compile(logp: Any, arrays: list[Any], parameters: list[Any], like: Point) -> Any:
    inputs = {each: each.type() for each in arrays}
    # Stable forms first, or the gradient would overflow where the density does not.
    logp = rewrite_graph(graph_replace(logp, inputs), include=["canonicalize", "stabilize"])
    parts: Any = pt.grad(logp, parameters)
    gradient = pt.concatenate([part.ravel() for part in parts])
    outputs, vector = join_nonshared_inputs(like, [logp, gradient], parameters)
    arguments = [*inputs.values(), vector]
    return pymc.compile(arguments, outputs, mode="NUMBA", on_unused_input="ignore").vm.jit_fn


def _is_data(variable: Any) -> bool:
    return isinstance(variable, pt.TensorConstant) and variable.data.size > 1
