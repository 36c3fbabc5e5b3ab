"""The entry point for batched evaluation."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cached_property
from typing import Any

import numpy as np
import pytensor.tensor as pt

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError, reason_for
from bayespp._core.runtime.threads import in_order
from bayespp._pymc.backend import arithmetic, control, indexing, linear_algebra  # noqa: F401
from bayespp._pymc.backend.program import Program, Stream, at_point, widen, width
from bayespp._pymc.backend.reference import Reference, mismatch
from bayespp._pymc.internals import ParameterValueError, RandomType, Variable, graph_inputs

_CHUNK_ELEMENTS = 65_536  # temporaries of this size stay in the processor's cache
_LOOP_CHUNK_ELEMENTS = 4_000_000  # a loop pays for each of its steps again in every chunk
_LONG_LOOP = 300  # NumPy calls
_WORTH_THREADS = 4e6  # array elements in one call
_SHORT_ROW = 16
_NUDGE = 1e-12
_SHORTEST_CHUNK = 64  # a shorter inner loop costs more than a cache miss


_MASK = "the rows that are kept"
_kept: ContextVar[Array | None] = ContextVar(_MASK, default=None)


def row_mask(rows: int) -> Variable:
    """An input that any graph may hold. It is all ones, but within `keeping_rows`.

    So one function serves every fold, and is built once.
    """
    return pt.tensor(_MASK, shape=(rows,))


@contextmanager
def keeping_rows(kept: Array | None) -> Iterator[None]:
    token = _kept.set(kept)
    try:
        yield
    finally:
        _kept.reset(token)


def generators(outputs: Sequence[Variable]) -> list[Variable]:
    return [v for v in graph_inputs(outputs) if isinstance(v.type, RandomType)]


class BatchedFunction:
    """Computes `outputs` from `inputs`, for many points at once.

    Every array has one more axis than its variable, at the end. That axis has an entry for each
    point, or length 1 where all points share the value. Random variables among the outputs are
    drawn from the `stream` that a call is given.

    The first results are compared with PyTensor's own at a few points. If they differ, or if only
    PyTensor can evaluate the graph, it takes over for good, and `fell_back` is true.
    """

    def __init__(self, inputs: Sequence[Variable], outputs: Sequence[Variable]) -> None:
        self._masks = [v for v in graph_inputs(outputs) if v.name == _MASK and v not in inputs]
        self._inputs, self._outputs = [*inputs, *self._masks], list(outputs)
        self._generators = generators(outputs)
        self._program = Program([*self._inputs, *self._generators], outputs)
        self._checked_points = 0
        self.fell_back = False
        self.unchecked: str | None = None  # why PyTensor could not check the results

    def __getstate__(self) -> dict[str, Any]:
        """PyTensor's functions are made again where they are needed."""
        return {k: v for k, v in vars(self).items() if k not in ("_reference", "_fallback")}

    @cached_property
    def _reference(self) -> Reference:
        return Reference(self._inputs, self._outputs)

    @cached_property
    def _fallback(self) -> Reference:
        return Reference(self._inputs, self._outputs, compiled=True)

    @property
    def looped(self) -> set[str]:
        """The operations that have run one point at a time."""
        return {"A part of the graph"} if self.fell_back else self._program.looped

    @property
    def work(self) -> int:
        """The array elements that one point takes, once there has been a call."""
        return self._program.work

    @property
    def has_long_loop(self) -> bool:
        """Whether a call's time depends more on a scan's length than on the number of points."""
        return self._program.calls_in_loops > _LONG_LOOP

    def __call__(self, *values: Array, stream: Stream | None = None) -> list[Array]:
        """Evaluate in chunks that bound memory. Every output has one entry for each point."""
        return self._checked(self._in_chunks, self._masked(values), stream)

    def at_once(self, *values: Array, stream: Stream | None = None) -> list[Array]:
        """Evaluate in one piece. An output that all points share may have a last axis of 1."""
        return self._checked(self._program.run, self._masked(values), stream)

    def _masked(self, values: Sequence[Array]) -> list[Array]:
        kept = _kept.get()
        masks = (
            np.ones((*v.type.shape, 1)) if kept is None else 1.0 * kept[:, None]
            for v in self._masks
        )
        return [*values, *masks]

    def check_again(self) -> None:
        """Compare the next call with PyTensor too, as its points lie in a new region."""
        self._checked_points = 0

    def _checked(
        self, run: Callable[..., list[Array]], values: Sequence[Array], stream: Stream | None
    ) -> list[Array]:
        with np.errstate(all="ignore"):
            if self._generators:  # no two ways of drawing give the same numbers
                return run(*self._arguments(values, stream))
            if not self.fell_back:
                try:
                    results = run(*values)
                except ModelError:  # from a user's function, which PyTensor would only call again
                    raise
                except Exception:
                    if not self._pytensor_can_evaluate(values):
                        raise
                else:
                    if self._agrees_with_pytensor(values, results):
                        return results
                self.fell_back = True
            return self._fallback.run(*values)

    def _in_chunks(self, *arguments: Any) -> list[Array]:
        count, program = width(arguments), self._program
        if not program.size:
            program.size = 1
            program.run(*(_part(value, 0, 1) for value in arguments), measure=True)
        chunk = self._chunk_length()

        def evaluate(start: int) -> list[Array]:
            stop = min(start + chunk, count)
            results = program.run(*(_part(value, start, stop) for value in arguments))
            return [widen(result, stop - start) for result in results]

        starts = range(0, count, chunk)
        # Draws must come in order, and what runs point by point may not be safe on threads.
        threaded = count * program.work > _WORTH_THREADS and not (self._generators or self.looped)
        parts = in_order(evaluate, starts) if threaded else map(evaluate, starts)
        return [np.concatenate(column, axis=-1) for column in zip(*parts, strict=True)]

    def _chunk_length(self) -> int:
        largest_array = self._program.size
        if self.has_long_loop:
            return max(_LOOP_CHUNK_ELEMENTS // largest_array, 1)
        if largest_array >= _CHUNK_ELEMENTS // 8:
            # One point is enough if NumPy's inner loop can run along its own rows.
            return 1 if self._program.row_length >= _SHORT_ROW else _SHORT_ROW
        return max(_CHUNK_ELEMENTS // largest_array, _SHORTEST_CHUNK)

    def _pytensor_can_evaluate(self, values: Sequence[Array]) -> bool:
        try:
            for index in range(width(values)):
                with suppress(ParameterValueError):  # which stands for zero density
                    self._reference.at(values, index)
        except Exception:  # then the fault is the graph's, and the caller raises our own error
            return False
        return True

    def _agrees_with_pytensor(self, values: Sequence[Array], results: Sequence[Array]) -> bool:
        count = width(values)
        if not values or min(count, 2) <= self._checked_points:
            return True
        self._checked_points = min(count, 2)
        for index in {count - 1, count // 2, count // 3}:
            try:
                expected = self._reference.at(values, index)
            except ParameterValueError:
                continue
            except Exception as error:
                self.unchecked = reason_for(error).splitlines()[0]
                continue
            ours = [at_point(x, index)[..., 0] for x in results]
            errors = [mismatch(*pair) for pair in zip(ours, expected, strict=True)]
            point = [at_point(x, index) for x in values]
            if any(error.any() for error in errors) and not self._is_rounding(point, errors):
                return False
        return True

    def _is_rounding(self, point: Sequence[Array], errors: Sequence[Array]) -> bool:
        """Whether overflow, or a nudge to the inputs, changes the results as much."""
        nudged = [x * (1 + _NUDGE) if x.dtype.kind == "f" else x for x in point]
        plain = self._program.run(*point)
        for other in (self._program.saturated(*point), self._program.run(*nudged)):
            changes = (_change(*pair) for pair in zip(plain, other, strict=True))
            if all(
                change >= error.max(initial=0) / 100
                for change, error in zip(changes, errors, strict=True)
            ):
                return True
        return False

    def overflows(self, *values: Array) -> bool:
        """Whether a result at this one point is not finite only for the limits of floating point.

        That happens in the far tail of a vague prior.
        """
        arguments = self._arguments(self._masked(values), None)
        with np.errstate(all="ignore"):
            plain, saturated = self._program.run(*arguments), self._program.saturated(*arguments)
        is_defined = all((x < np.inf).all() for x in saturated)
        return is_defined and np.inf in map(_change, plain, saturated)

    def _arguments(self, values: Sequence[Array], stream: Stream | None) -> list[Any]:
        if self._generators and stream is None:
            stream = Stream(np.random.default_rng(0), 1)
        return [*values, *[stream] * len(self._generators)]


def _change(before: Array, after: Array) -> float:
    """The largest, which is infinite where only one of the two is finite."""
    is_same = (before == after) | (np.isnan(before) & np.isnan(after))
    changes = np.abs(np.where(is_same, 0, 1.0 * after - before))
    return float(np.nan_to_num(changes, nan=np.inf, posinf=np.inf).max(initial=0))


def _part(value: Any, start: int, stop: int) -> Any:
    if isinstance(value, Stream):
        return Stream(value.rng, stop - start)
    return value if value.shape[-1] == 1 else value[..., start:stop]
