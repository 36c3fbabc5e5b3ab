"""One finished score as two files: its draws in netCDF, and the rest in JSON."""

import dataclasses
import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xarray

from bayespp._core.arrays import read_only
from bayespp._core.files.checkpoints import read_record, write_record
from bayespp._core.files.writing import write_whole
from bayespp._core.interfaces.data_signature import DataSignature
from bayespp._core.results.diagnostics import Diagnostic
from bayespp._core.results.result import FrozenDict
from bayespp._inference.draws import Draws
from bayespp._inference.engines import draws_of
from bayespp._inference.fitted import Fit
from bayespp._pymc.model.graph import ModelGraph
from bayespp._selection.score import Score

_POINTS = "bayespp_points"  # a group with the unconstrained draws, which a trace gives inexactly
_REBUILT = ("_fit", "_signature", "model", "_posterior", "_problem")


def _encoded(value: Any) -> Any:
    if isinstance(value, Diagnostic):
        return {
            "diagnostic": [value.code, value.level, value.value, value.threshold, value.message]
        }
    if isinstance(value, Mapping):
        return {"mapping": {key: _encoded(item) for key, item in value.items()}}
    if isinstance(value, np.ndarray):
        return {"array": value.tolist(), "dtype": str(value.dtype)}
    if isinstance(value, tuple):
        return list(map(_encoded, value))
    return value.item() if isinstance(value, np.generic) else value


def _decoded(value: Any) -> Any:
    match value:
        case {"diagnostic": fields}:
            return Diagnostic(*fields)
        case {"mapping": items}:
            return FrozenDict({key: _decoded(item) for key, item in items.items()})
        case {"array": items, "dtype": dtype}:
            return read_only(np.array(items, dtype))
        case list():
            return tuple(map(_decoded, value))
    return value


def _fields(result: Score | Fit) -> Any:
    names = (field.name for field in dataclasses.fields(result) if field.name not in _REBUILT)
    return _encoded({name: getattr(result, name) for name in names})


def save(score: Score, path: Path) -> None:
    """The JSON comes last, so that a run that is killed leaves no half of a record."""
    idata = score._fit.idata
    idata[_POINTS] = xarray.Dataset({"x": (("coordinate", "point"), draws_of(score._fit).points)})
    content = bytes(idata.to_netcdf(engine="h5netcdf"))
    write_whole(path.with_suffix(".nc"), content)
    record = {"score": _fields(score), "fit": _fields(score._fit)}
    write_record(path, record | {"draws_sha256": hashlib.sha256(content).hexdigest()})


def load[S: Score](kind: type[S], path: Path, graph: ModelGraph, signature: DataSignature) -> S:
    record, content = read_record(path), path.with_suffix(".nc").read_bytes()
    if hashlib.sha256(content).hexdigest() != record["draws_sha256"]:
        raise ValueError("its draws have changed")
    idata = xarray.load_datatree(path.with_suffix(".nc"), engine="h5netcdf")
    points = idata[_POINTS]["x"].to_numpy()
    draws = Draws.read(graph, idata.drop_nodes(_POINTS), complete=False, points=points)
    fit = Fit(model=graph.model, _posterior=draws, **_decoded(record["fit"]))
    return kind(_fit=fit, _signature=signature, **_decoded(record["score"]))
