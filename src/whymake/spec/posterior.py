"""`posterior.nc`: the draws of `bayes`, in the netCDF layout that ArviZ reads."""

import io
import re
from pathlib import Path
from typing import Any

import pandas as pd

from whymake.spec.findings import Findings
from whymake.spec.tables import TAGS

_AXES = ["chain", "draw", "comparison"]


def write_posterior(findings: Findings, path: Path) -> None:
    """Write nothing unless `bayes` has a valid fit. The cautionary fit is left out."""
    valid = findings.where(adjustment="valid")
    if "sample_stats" not in valid:
        return
    import h5netcdf  # Used directly, since xarray is slow to import.

    draws, statistics = (_indexed(valid[name]) for name in ("draws", "sample_stats"))
    parameters = draws.pivot(columns="parameter", values="value")[draws["parameter"].unique()]
    # In memory, because HDF5 locks its files, which some network disks do not allow.
    with h5netcdf.File(content := io.BytesIO(), "w") as file:
        _write_group(file.create_group("posterior"), parameters)
        _write_group(file.create_group("sample_stats"), statistics.sort_index())
    path.write_bytes(content.getvalue())


def _indexed(table: pd.DataFrame) -> pd.DataFrame:
    named = table.assign(comparison=table["outcome"] + ": " + table["contrast"])
    return named.drop(columns=list(TAGS)).set_index(_AXES)


def _write_group(group: Any, table: pd.DataFrame) -> None:
    """A variable for each column, and a dimension for each level of the index that varies."""
    import h5py

    axes = {axis: table.index.unique(axis).to_numpy() for axis in _AXES}
    if len(axes["comparison"]) == 1:
        group.attrs["comparison"] = axes.pop("comparison")[0]
    group.dimensions = {axis: len(labels) for axis, labels in axes.items()}
    for axis, labels in axes.items():
        kind = h5py.string_dtype() if labels.dtype == object else labels.dtype
        group.create_variable(axis, (axis,), kind, labels)
    for column, cells in table.items():
        # netCDF reads a slash or a lone dot as a path.
        name = re.sub(r"/|^\.$", "_", str(column))
        while name in _AXES or name in group.variables or (name != column and name in table):
            name += "_"
        values = cells.to_numpy().reshape([len(labels) for labels in axes.values()])
        flags = values.dtype == bool  # netCDF has no such type, so xarray goes by an attribute.
        kind = "i1" if flags else values.dtype
        variable = group.create_variable(name, tuple(axes), kind, values, compression="gzip")
        variable.attrs.update({"dtype": "bool"} if flags else {"long_name": column})
