"""The places where a model looks up a value by an index, as `effect[group]` does."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayespp._core.arrays import Array
from bayespp._pymc.backend import BatchedFunction
from bayespp._pymc.internals import (
    AdvancedSubtensor,
    Constant,
    CumOp,
    Shape,
    Shape_i,
    ancestors,
    graph_inputs,
)
from bayespp._pymc.model.expressions import depends_on, values_from
from bayespp._pymc.model.graph import ModelGraph
from bayespp._pymc.model.series import series_of


@dataclass(frozen=True, eq=False)
class Lookup:
    """`index` picks among `length` entries, which belong to the coordinates of `dim`, if any.

    If a stored array equals the index plus a constant, those are `source` and `offset`.
    """

    index: Any
    least: int  # the lowest position that is allowed
    length: int
    dim: str | None
    source: Any | None
    offset: int
    is_along_time: bool


def _counts_rows(graph: ModelGraph, index: Any) -> bool:
    """Whether it reads only the length of the data, as the index of a lag does."""
    shapes = [v for v in ancestors([index]) if v.owner and isinstance(v.owner.op, Shape | Shape_i)]
    by_value = set(ancestors([index], blockers=shapes)).intersection(graph.data)
    return not by_value and depends_on([index], graph.data)


def _indexed_axes(graph: ModelGraph, rv: Any) -> Iterator[tuple[Any, int, Any]]:
    """Each table, with an axis and the array of integers, free of parameters, that indexes it."""
    for variable in ancestors([rv]):
        if variable.owner and isinstance(variable.owner.op, AdvancedSubtensor):
            table, *indices = variable.owner.inputs
            for axis, place in enumerate(variable.owner.op.idx_list):
                index = None if isinstance(place, slice) else indices[place]
                if index is None or not index.ndim or index.dtype == "bool":
                    continue
                if not (depends_on([index], graph.pymc.free_RVs) or _counts_rows(graph, index)):
                    yield table, axis, index


def _dimension(graph: ModelGraph, table: Any, axis: int, length: int) -> str | None:
    """The dim of the table's axis, or else the only one of this length on its nearest parents."""
    named = graph.pymc.named_vars
    if named.get(table.name) is table and table.name in graph.dims:
        dim = graph.dims[table.name][axis]
        return dim if dim in graph.coords else None
    with_dims = [named[name] for name in graph.dims if name in named]
    nearest = set(ancestors([table], blockers=with_dims)).intersection(with_dims)
    fitting = {
        dim
        for v in nearest
        for dim in graph.dims[v.name]
        if len(graph.coords.get(dim, ())) == length
    }
    return fitting.pop() if len(fitting) == 1 else None


def _source(graph: ModelGraph, index: Any, positions: Array) -> tuple[Any | None, int]:
    stored = [
        v
        for v in graph_inputs([index])
        if v in graph.data or (isinstance(v, Constant) and np.size(v.data) > 1)
    ]
    if len(stored) == 1:
        (values,) = graph.snapshot.evaluate(stored)
        if values.ndim == 1 and values.size == positions.size:
            gaps = values - positions.ravel()
            if not np.ptp(gaps):
                return stored[0], int(gaps[0])
    return None, 0


def _is_along_time(graph: ModelGraph, table: Any) -> bool:
    free = graph.pymc.free_RVs
    sums = any(isinstance(v.owner.op, CumOp) for v in values_from(free, [table]))
    return sums or any(series_of(rv) for rv in free if depends_on([table], [rv]))


def find_lookups(graph: ModelGraph, rv: Any) -> list[Lookup]:
    """The lookups on which `rv` depends, directly or through the priors."""
    if not (places := list(_indexed_axes(graph, rv))):
        return []
    wanted = [x for table, axis, index in places for x in (table.shape[axis], index)]
    function = BatchedFunction(graph.layout.values, graph.of_values(wanted))
    values = [
        x[..., 0] for x in function.at_once(*graph.layout.unpack(graph.layout.start[:, None]))
    ]
    return [
        Lookup(
            index,
            int(positions.min(initial=0)),
            int(length),
            _dimension(graph, table, axis, int(length)),
            *_source(graph, index, positions),
            _is_along_time(graph, table),
        )
        for (table, axis, index), length, positions in zip(
            places, values[::2], values[1::2], strict=True
        )
    ]
