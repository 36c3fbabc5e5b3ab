"""Batched operations that build, reshape and index arrays."""

from typing import Any

import numpy as np
from scipy import sparse

from bayespp._core.arrays import Array
from bayespp._pymc.backend.program import (
    NotBatchedError,
    Step,
    one_or_all,
    one_point,
    rule,
    shared,
    widen,
    width,
)
from bayespp._pymc.internals import (
    Apply,
    DimShuffle,
    Repeat,
    Reshape,
    Shape,
    Shape_i,
    subtensor,
    tensor_basic,
)


@rule.register
def _shuffle(op: DimShuffle, node: Apply, looped: set[str]) -> Step:
    order = [*op.shuffle, *op.drop, node.inputs[0].type.ndim]
    index = (*(None if axis == "x" else slice(None) for axis in op.new_order), *[0] * len(op.drop))
    return lambda x: x.transpose(order)[index]


@rule.register
def _shape(op: Shape, node: Apply, looped: set[str]) -> Step:
    return lambda x: np.array(x.shape[:-1], dtype=np.int64)[:, None]


@rule.register
def _length(op: Shape_i, node: Apply, looped: set[str]) -> Step:
    return lambda x: np.array([x.shape[op.i]], dtype=np.int64)


@rule.register
def _reshape(op: Reshape, node: Apply, looped: set[str]) -> Step:
    return lambda x, shape: x.reshape((*shared(shape), x.shape[-1]))


@rule.register
def _fill(op: tensor_basic.Alloc, node: Apply, looped: set[str]) -> Step:
    return lambda x, *shape: np.broadcast_to(x, (*map(shared, shape), x.shape[-1]))


@rule.register
def _empty(op: tensor_basic.AllocEmpty, node: Apply, looped: set[str]) -> Step:
    return lambda *shape: np.zeros((*map(shared, shape), 1), op.dtype)


@rule.register(tensor_basic.ARange)
@rule.register(tensor_basic.Eye)
@rule.register(tensor_basic.Nonzero)
def _from_shapes(op: Any, node: Apply, looped: set[str]) -> Step:
    """These nearly always depend on shapes alone, so one evaluation serves every point."""

    single = one_point(node)

    def step(*values: Array) -> Any:
        if any(np.any(x != x[..., :1]) for x in values):
            raise NotBatchedError
        return single(*values)

    return step


@rule.register
def _vector(op: tensor_basic.MakeVector, node: Apply, looped: set[str]) -> Step:
    def step(*entries: Array) -> Array:
        count = width(entries)
        return np.array([widen(entry, count) for entry in entries], op.dtype).reshape(-1, count)

    return step


@rule.register
def _join(op: tensor_basic.Join, node: Apply, looped: set[str]) -> Step:
    dtype = node.outputs[0].type.dtype

    def step(*parts: Array) -> Array:
        count = width(parts)
        return np.concatenate([widen(part, count) for part in parts], axis=op.axis, dtype=dtype)

    return step


@rule.register
def _split(op: tensor_basic.Split, node: Apply, looped: set[str]) -> Step:
    def step(x: Array, sizes: Array) -> Any:
        return one_or_all(np.split(x, np.cumsum(shared(sizes)[:-1]), axis=op.axis))

    return step


@rule.register
def _repeat(op: Repeat, node: Apply, looped: set[str]) -> Step:
    return lambda x, repeats: np.repeat(x, shared(repeats), axis=op.axis)


@rule.register
def _diagonal(op: tensor_basic.ExtractDiag, node: Apply, looped: set[str]) -> Step:
    return lambda x: x.diagonal(op.offset, op.axis1, op.axis2).swapaxes(-1, -2)


def _index(op: Any, entries: tuple[Array, ...]) -> tuple[Any, ...]:
    return tuple(subtensor.unflatten_index_variables([shared(e) for e in entries], op.idx_list))


def _is_list_of_rows(index: tuple[Any, ...]) -> bool:
    return len(index) == 1 and np.ndim(index[0]) == 1 and index[0].dtype != bool


def _picks_columns(op: Any, entries: tuple[Array, ...]) -> bool:
    """As in x[:, z]."""
    return list(op.idx_list) == [slice(None), 0] and entries[0].dtype != bool


def _index_by_point(op: Any, x: Array, entries: tuple[Array, ...]) -> tuple[Any, ...]:
    """Index with integers that differ between points, as a latent class does.

    The index applies to `x` with its points moved to just behind the indexed axes.
    """
    positions = list(op.idx_list)
    if positions != list(range(len(entries))) or any(e.dtype == bool for e in entries):
        raise NotBatchedError
    return (*entries, np.arange(x.shape[-1]))


@rule.register(subtensor.Subtensor)
@rule.register(subtensor.AdvancedSubtensor)
def _select(op: Any, node: Apply, looped: set[str]) -> Step:
    def step(x: Array, *entries: Array) -> Array:
        if width(entries) == 1:
            index = _index(op, entries)
            return x.take(index[0], axis=0) if _is_list_of_rows(index) else x[index]
        if _picks_columns(op, entries):
            picked = np.moveaxis(x, -1, 2)[:, entries[0], np.arange(x.shape[-1])]
            return np.moveaxis(picked, entries[0].ndim, -1)
        picked = np.moveaxis(x, -1, len(entries))[_index_by_point(op, x, entries)]
        return np.moveaxis(picked, max(entry.ndim for entry in entries) - 1, -1)

    return step


@rule.register(subtensor.IncSubtensor)
@rule.register(subtensor.AdvancedIncSubtensor)
def _update(op: Any, node: Apply, looped: set[str]) -> Step:
    may_repeat = isinstance(op, subtensor.AdvancedIncSubtensor) and not op.ignore_duplicates
    add_rows = _RowAdder()

    def step(x: Array, y: Array, *entries: Array) -> Array:
        result = widen(x, width([x, y, *entries])).copy()
        if width(entries) == 1:
            view, index = result, _index(op, entries)
        elif _picks_columns(op, entries) and x.ndim == 3:
            view, index = result, (slice(None), entries[0], np.arange(result.shape[-1]))
        else:
            view = np.moveaxis(result, -1, len(entries))
            index = _index_by_point(op, result, entries)
            y = np.moveaxis(
                y.reshape((1,) * max(x.ndim - len(entries) - y.ndim, 0) + y.shape),
                -1,
                len(entries) - x.ndim,
            )
        if op.set_instead_of_inc:
            view[index] = y
        elif not may_repeat:
            view[index] += y
        elif _is_list_of_rows(index):
            add_rows(view, index[0], y)
        else:
            np.add.at(view, index, y)
        return result

    return step


class _RowAdder:
    """Does `np.add.at(x, rows, y)` as a sparse product, which is many times faster.

    The rows are nearly always data, so the last matrix is kept.
    """

    def __init__(self) -> None:
        self._last: tuple[Array, sparse.csr_array] | None = None

    def __call__(self, x: Array, rows: Array, y: Array) -> None:
        count, last = len(rows), self._last
        if not (last and last[1].shape[0] == len(x) and np.array_equal(last[0], rows)):
            entries = rows.astype(np.intp) % len(x), np.arange(count)
            self._last = last = rows, sparse.csr_array((np.ones(count), entries), (len(x), count))
        y = np.broadcast_to(y, (count, *x.shape[1:])).reshape(count, x[:1].size)
        x += (last[1] @ y).reshape(x.shape).astype(x.dtype, copy=False)
