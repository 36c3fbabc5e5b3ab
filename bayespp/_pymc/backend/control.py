"""Batched inner graphs, loops, branches and random draws."""

from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._pymc.backend.program import (
    BranchError,
    Program,
    RaggedError,
    Step,
    Stream,
    one_or_all,
    rule,
    shared,
    widen,
    width,
)
from bayespp._pymc.internals import (
    Apply,
    BinomialRV,
    CategoricalRV,
    IfElse,
    OpFromGraph,
    RandomVariable,
    Scan,
    TruncatedRV,
    ancestors,
    random_basic,
)


@rule.register
def _inner_graph(op: OpFromGraph, node: Apply, looped: set[str]) -> Step:
    inner = Program(op.inner_inputs, op.inner_outputs, looped)
    return lambda *values: one_or_all(inner.run(*values))


@rule.register
def _truncated(op: TruncatedRV, node: Apply, looped: set[str]) -> Step:
    """Where PyMC draws by rejection, do the same for all points at once."""
    if not any(v.owner and isinstance(v.owner.op, Scan) for v in ancestors(op.inner_outputs)):
        return _inner_graph(op, node, looped)
    inputs = list(op.inner_inputs[:-2])
    base = Program(inputs, [op.base_rv_op.make_node(*inputs).default_output()], looped)

    def only(given: list[Any], wanted: Array) -> list[Any]:
        """The same arguments for these entries alone, each as a point of its own."""
        stream, size, *parameters = given
        own = (np.broadcast_to(x, wanted.shape)[wanted] for x in parameters)
        shaped = (
            x.reshape(*[1] * (like.ndim - 1), -1) for x, like in zip(own, parameters, strict=True)
        )
        return [
            Stream(stream.rng, int(wanted.sum())),
            None if size is None else 0 * size + 1,
            *shaped,
        ]

    def step(*values: Any) -> Any:
        *given, lower, upper = values
        (draws,), stream = base.run(*given), next(v for v in given if isinstance(v, Stream))
        for _ in range(op.max_n_steps):
            if not (outside := (draws < lower) | (draws > upper)).any():
                return [draws, *[stream] * (len(node.outputs) - 1)]
            draws[outside] = base.run(*only(given, outside))[0].ravel()
        raise ModelError(f"Too little of {op.base_rv_op.name} lies within its bounds to draw from.")

    return step


@rule.register
def _branch(op: IfElse, node: Apply, looped: set[str]) -> Step:
    def step(condition: Array, *values: Any) -> Any:
        yes, no = values[: op.n_outs], values[op.n_outs :]
        if condition.all() or not condition.any():
            return one_or_all(list(yes if condition.all() else no))
        if any(a.shape[:-1] != b.shape[:-1] for a, b in zip(yes, no, strict=True)):
            raise BranchError(condition.astype(bool))
        return one_or_all([np.where(condition, a, b) for a, b in zip(yes, no, strict=True)])

    return step


@rule.register
def _scan(op: Scan, node: Apply, looped: set[str]) -> Step:
    info = op.info
    inner = Program(op.inner_inputs, op.inner_outputs, looped)
    read_taps = info.tap_array
    write_taps = info.mit_mot_out_slices + ((0,),) * (info.n_mit_sot + info.n_sit_sot)
    leads = [-min(0, *taps) for taps in read_taps]

    def step(steps: Array, *values: Any) -> Any:
        count, rest = width(values), iter(values)
        if info.as_while and count > 1:  # each point stops at its own time
            raise RaggedError
        sequences = list(islice(rest, info.n_seqs))
        histories = [widen(x, count).copy() for x in islice(rest, len(read_taps))]
        carried = list(islice(rest, info.n_untraced_sit_sot))
        collected: list[list[Array]] = [[] for _ in islice(rest, info.n_nit_sot)]
        fixed = list(rest)
        for time in range(shared(steps)):
            past = [
                history[time + lead + tap].copy()
                for history, lead, taps in zip(histories, leads, read_taps, strict=True)
                for tap in taps
            ]
            results = iter(inner.run(*(x[time] for x in sequences), *past, *carried, *fixed))
            for history, lead, taps in zip(histories, leads, write_taps, strict=True):
                for tap in taps:
                    history[time + lead + tap] = next(results)
            for outputs in collected:
                outputs.append(widen(next(results), count))
            carried = list(islice(results, len(carried)))
            if info.as_while and next(results).item():
                histories = [h[: time + lead + 1] for h, lead in zip(histories, leads, strict=True)]
                break
        return one_or_all([*histories, *map(np.array, collected), *carried])

    return step


@rule.register
def _draw(op: RandomVariable, node: Apply, looped: set[str]) -> Step:
    dtype = node.outputs[1].type.dtype

    def step(stream: Stream, size: Array | None, *parameters: Array) -> Any:
        cores = op.ndims_params
        batches = [x.shape[: x.ndim - 1 - core] for x, core in zip(parameters, cores, strict=True)]
        shape = np.broadcast_shapes(*batches) if size is None else tuple(shared(size))
        aligned = [
            np.moveaxis(x.reshape((1,) * (len(shape) - len(batch)) + x.shape), -1, 0)
            for x, batch in zip(parameters, batches, strict=True)
        ]
        full = (stream.count, *shape)
        if isinstance(op, BinomialRV):  # trials may come as floats, which NumPy refuses
            aligned[0] = aligned[0].astype(np.int64)
        if isinstance(op, CategoricalRV):  # its own sampler loops in Python
            marks = stream.rng.random((*full, 1))
            draws = (aligned[0][..., :-1].cumsum(axis=-1) < marks).sum(axis=-1)
        elif isinstance(op, random_basic.MvNormalRV):
            draws = _normal_or_nan(op, stream.rng, aligned[0], aligned[1], full)
        else:
            draws = op.rng_fn(stream.rng, *aligned, full)
        return stream, np.moveaxis(np.asarray(draws, dtype), 0, -1)

    return step


def _normal_or_nan(
    op: Any, rng: np.random.Generator, mean: Array, covariance: Array, shape: tuple[int, ...]
) -> Array:
    """A covariance that is singular to rounding gives NaN at its own point, and spoils no other."""
    with suppress(np.linalg.LinAlgError):
        return op.rng_fn(rng, mean, covariance, shape)
    draws = np.full((*shape, covariance.shape[-1]), np.nan)
    for index in range(shape[0]):
        own = (x[[index % len(x)]] for x in (mean, covariance))
        with suppress(np.linalg.LinAlgError):
            draws[index] = op.rng_fn(rng, *own, (1, *shape[1:]))[0]
    return draws
