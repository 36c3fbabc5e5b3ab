"""Evaluating each distinct row of a likelihood once, weighted by how often it occurs."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pytensor.tensor as pt

from bayespp._core.arrays import Array
from bayespp._pymc.backend import BatchedFunction
from bayespp._pymc.internals import Constant, DenseTensorType, ancestors, graph_inputs, toposort
from bayespp._pymc.model.layout import Layout

_FEWEST_ROWS = 500
_MOST_DISTINCT = 0.5  # as a share of the rows, for this to be worth its checks


def _by_row(data: Array, count: int) -> Array:
    return np.moveaxis(data, data.shape.index(count), 0).reshape(count, -1)


def _numbers_rows(data: Array, count: int) -> bool:
    """Whether this array is just the row numbers, from 0."""
    return data.dtype.kind == "i" and np.array_equal(data.ravel(), np.arange(count))


def _shortened(data: Array, count: int, kept: Array) -> Array:
    if count not in data.shape:  # it may hold the number of rows, as a shape does
        return np.where(data == count, len(kept), data).astype(data.dtype)
    rows = np.arange(len(kept)) if _numbers_rows(data, count) else kept
    return data.take(rows, axis=data.shape.index(count))


def _rebuilt(term: Any, replacements: dict[Any, Any]) -> Any:
    """Make each node anew, so that it takes the new shapes."""
    for node in toposort([term]):
        if any(variable in replacements for variable in node.inputs):
            made = node.op.make_node(*(replacements.get(v, v) for v in node.inputs))
            replacements.update(zip(node.outputs, made.outputs, strict=True))
    return replacements[term]


def _row_keys(data: Iterable[Array], count: int, rng: np.random.Generator) -> Any:
    """A random projection of each row, so that equal rows get equal numbers."""
    columns = [_by_row(a, count) for a in data if count in a.shape and not _numbers_rows(a, count)]
    columns = [np.nan_to_num(part, posinf=np.pi, neginf=-np.pi) for part in columns]
    return sum((part * rng.normal(size=part.shape[1])).sum(axis=1) for part in columns)


def _on_rows(term: Any, data: dict[Any, Array], count: int, kept: Array) -> Any:
    """The term for the `kept` rows alone."""
    replacements = {
        v: pt.constant(_shortened(a, count, kept))
        for v, a in data.items()
        if count in a.shape or (a.dtype.kind == "i" and a.ndim <= 1 and count in a)
    }
    return _rebuilt(term, replacements)


def with_distinct_rows(term: Any, layout: Layout) -> Any:
    """A term with the same sum. The rows are compared in all the data that it reads.

    The shorter graph is a guess, and is used only if it gives every row its own value again.
    """
    inputs = [v for v in graph_inputs([term]) if isinstance(v.type, DenseTensorType)]
    data = {v: v.data for v in inputs if isinstance(v, Constant)}
    count = max((max(array.shape, default=0) for array in data.values()), default=0)
    has_parameter_by_row = any(count in v.type.shape for v in inputs if v not in data)
    if count < _FEWEST_ROWS or term.ndim != 1 or has_parameter_by_row:
        return term
    rng = np.random.default_rng(0)
    keys = _row_keys(data.values(), count, rng)
    _, kept, inverse, repeats = np.unique(
        keys, return_index=True, return_inverse=True, return_counts=True
    )
    if not 1 < len(kept) <= _MOST_DISTINCT * count:
        return term
    points = layout.unpack(layout.start[:, None] + rng.uniform(-0.4, 0.4, (layout.dimension, 3)))
    try:
        short = _on_rows(term, data, count, kept)
        expected, found = BatchedFunction(layout.values, [term, short])(*points)
    except (AssertionError, IndexError, TypeError, ValueError):  # an operation ties the rows
        return term
    # An operation with an inner graph keeps its old shapes, which its gradient would trip over.
    has_old_shape = any(count in getattr(v.type, "shape", ()) for v in ancestors([short]))
    same = not has_old_shape and (
        (len(found), len(expected)) == (len(kept), count)
        and np.isfinite(expected).all()
        and np.allclose(found[inverse], expected, rtol=1e-12, atol=0)
    )
    return short * repeats.astype(float) if same else term
