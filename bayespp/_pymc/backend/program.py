"""A graph laid out as a list of NumPy calls, by one `rule` for each kind of operation.

The axis of points comes last, so the original axes keep their numbers, most operations carry over
unchanged, and NumPy's inner loops run over the points.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import singledispatch
from typing import Any

import numpy as np

from bayespp._core.arrays import Array
from bayespp._pymc.internals import (
    Apply,
    Constant,
    DenseTensorType,
    Elemwise,
    Op,
    OpFromGraph,
    RandomType,
    ScalarType,
    Scan,
    Variable,
    toposort,
)

type Step = Callable[..., Any]

_HUGE = 1e300
_RAGGED = "an array whose length depends on the parameters"


@dataclass(frozen=True)
class Stream:
    """Stands for every random generator in a graph, and says how many points to draw."""

    rng: np.random.Generator
    count: int


class NotBatchedError(Exception):
    """A rule met arguments that it can only take one point at a time."""


class RaggedError(Exception):
    """The points give arrays of different shapes, so all that follows must take them singly."""


class BranchError(Exception):
    """The points take branches of different shapes, so each side must run on its own."""

    def __init__(self, taken: Array) -> None:
        self.taken = taken


@dataclass(frozen=True)
class PerPoint:
    """A value that is not an array, such as a sparse matrix, and that differs between points."""

    values: Sequence[Any]

    @property
    def count(self) -> int:
        return len(self.values)


@singledispatch
def rule(op: Op, node: Apply, looped: set[str]) -> Step:
    """Return the batched form of a node. Operations that have none go into `looped`."""
    looped.add(str(op))
    return point_by_point(node)


def is_array(variable: Variable) -> bool:
    return isinstance(variable.type, DenseTensorType | ScalarType)


def shared(value: Array) -> Any:
    """Return a value, such as an index or a shape, that must be the same for all points."""
    if value.shape[-1] != 1:
        raise NotBatchedError
    return value[..., 0][()]


def width(values: Sequence[Any]) -> int:
    """The number of points that these arguments describe."""
    counts = [
        v.shape[-1] if isinstance(v, np.ndarray) else v.count for v in values if _has_points(v)
    ]
    return max(counts, default=1)


def _has_points(value: Any) -> bool:
    return isinstance(value, np.ndarray | Stream | PerPoint)


def widen(value: Array, count: int) -> Array:
    if value.shape[-1] == count:
        return value
    return np.broadcast_to(value, (*value.shape[:-1], count))


def one_or_all(results: list[Any]) -> Any:
    """What a step returns: its only output, or a list of several."""
    return results if len(results) > 1 else results[0]


def plain_value(variable: Variable, value: Any) -> Any:
    if isinstance(value, Stream):
        return value.rng.spawn(1)[0]
    if not is_array(variable):
        return value
    value = np.asarray(value)[..., 0].astype(variable.type.dtype)
    return value[()] if isinstance(variable.type, ScalarType) else value


def one_point(node: Apply) -> Step:
    """The operation's own implementation, wrapped to take and give a batch of one."""

    def step(*values: Any) -> Any:
        plain = [plain_value(*pair) for pair in zip(node.inputs, values, strict=True)]
        storage: list[list[Any]] = [[None] for _ in node.outputs]
        node.op.perform(node, plain, storage)
        results = [
            np.asarray(cell[0])[..., None] if is_array(variable) else cell[0]
            for variable, cell in zip(node.outputs, storage, strict=True)
        ]
        return one_or_all(results)

    return step


def at_point(value: Any, index: int) -> Any:
    if isinstance(value, Stream):
        return Stream(value.rng, 1)
    if isinstance(value, PerPoint):
        return value.values[index]
    if isinstance(value, np.ndarray) and value.shape[-1] > 1:
        return value[..., index : index + 1]
    return value


def _some_points(value: Any, which: Array) -> Any:
    if isinstance(value, PerPoint):
        return PerPoint([value.values[index] for index in which])
    return value[..., which] if isinstance(value, np.ndarray) and value.shape[-1] > 1 else value


def _joined(column: Sequence[Any]) -> Any:
    """One value for each point, as one for all."""
    if isinstance(column[0], Stream):
        return Stream(column[0].rng, len(column))
    if not isinstance(column[0], np.ndarray):
        return PerPoint(column) if len(column) > 1 else column[0]
    if len({value.shape[:-1] for value in column}) > 1:
        raise RaggedError
    return np.concatenate(column, axis=-1)


def point_by_point(node: Apply) -> Step:
    single = one_point(node)

    def step(*values: Any) -> Any:
        rows = [single(*(at_point(v, index) for v in values)) for index in range(width(values))]
        columns = zip(*rows, strict=True) if len(node.outputs) > 1 else [rows]
        stream = next((value for value in values if isinstance(value, Stream)), None)
        results = [
            stream if isinstance(variable.type, RandomType) else _joined(column)
            for variable, column in zip(node.outputs, columns, strict=True)
        ]
        return one_or_all(results)

    return step


class Program:
    """Computes `outputs` from `inputs`. What depends on constants alone is computed once.

    `looped` names the operations that run one point at a time. After a first call, `size` is
    the largest array that one point needs and `work` is the total of them, in elements.
    `calls_in_loops` is the number of NumPy calls that scans make, for any number of points.
    """

    def __init__(
        self,
        inputs: Sequence[Variable],
        outputs: Sequence[Variable],
        looped: set[str] | None = None,
    ) -> None:
        self.looped = set() if looped is None else looped
        self.size = self.work = self.calls_in_loops = 0
        self.row_length = 0  # the last axis of the largest array
        self._slots: list[Any] = [None] * len(inputs)
        self._slot_of = {variable: slot for slot, variable in enumerate(inputs)}
        self._input_count = len(inputs)
        varying = set(inputs)
        steps = []
        for node in toposort(outputs, blockers=inputs):
            reads = [self._slot(variable) for variable in node.inputs]
            writes = [self._slot(variable) for variable in node.outputs]
            if varying.intersection(node.inputs):
                varying.update(node.outputs)
                steps.append((node, rule(node.op, node, self.looped), reads, writes))
            else:
                with np.errstate(all="ignore"):
                    self._apply(self._slots, node, rule(node.op, node, set()), reads, writes)
        self._outputs = [self._slot(variable) for variable in outputs]
        last_read = {slot: index for index, step in enumerate(steps) for slot in step[2]}
        self._steps = [
            (*step, [s for s in step[2] if last_read[s] == index and s not in self._outputs])
            for index, step in enumerate(steps)
        ]

    def _slot(self, variable: Variable) -> int:
        if variable not in self._slot_of:
            value = None
            if isinstance(variable, Constant):
                value = variable.data
                value = np.asarray(value)[..., None] if is_array(variable) else value
            elif variable.owner is None:
                raise ValueError(f"the graph has no value for {variable}")
            self._slot_of[variable] = len(self._slots)
            self._slots.append(value)
        return self._slot_of[variable]

    def _apply(
        self, slots: list[Any], node: Apply, step: Step, reads: list[int], writes: list[int]
    ) -> None:
        arguments = [slots[slot] for slot in reads]
        try:
            result = step(*arguments)
        except NotBatchedError:
            if width(arguments) > 1:
                self.looped.add(str(node.op))
            result = point_by_point(node)(*arguments)
        if len(writes) == 1:
            slots[writes[0]] = result
        else:
            for slot, value in zip(writes, result, strict=True):
                slots[slot] = value

    def run(self, *values: Any, measure: bool = False) -> list[Any]:
        """Evaluate in one piece. An output that all points share has a last axis of length 1."""
        try:
            return self._run(values, measure=measure)
        except BranchError as branch:
            if len(branch.taken) == width(values) and not any(
                isinstance(v, Stream) for v in values
            ):
                return self._by_branch(values, branch.taken)
            return self._singly(values)
        except RaggedError:
            return self._singly(values)

    def _by_branch(self, values: Sequence[Any], taken: Array) -> list[Any]:
        sides = [np.flatnonzero(taken), np.flatnonzero(~taken)]
        results = [
            [widen(x, len(side)) for x in self.run(*(_some_points(v, side) for v in values))]
            for side in sides
        ]
        order = np.argsort(np.concatenate(sides))
        return [_joined(pair).take(order, axis=-1) for pair in zip(*results, strict=True)]

    def _singly(self, values: Sequence[Any]) -> list[Any]:
        self.looped.add(_RAGGED)
        rows = [self._run([at_point(v, i) for v in values]) for i in range(width(values))]
        return list(map(_joined, zip(*rows, strict=True)))

    def _measure(self, node: Apply, first_input: Any, results: list[Any]) -> None:
        arrays = [result for result in results if isinstance(result, np.ndarray)]
        for result in arrays:
            if result.size > self.size:
                self.size, self.row_length = result.size, np.atleast_1d(result.squeeze()).shape[-1]
            self.work += result.size if result.base is None else 0
        calls = 0
        if isinstance(node.op, Scan):
            calls = int(first_input.max()) * len(node.op.fgraph.apply_nodes)
        elif isinstance(node.op, OpFromGraph):  # as for the draws of a series
            loops = sum(isinstance(inner.op, Scan) for inner in node.op.fgraph.apply_nodes)
            calls = loops * max((result.size for result in arrays), default=0)
        self.calls_in_loops, self.work = self.calls_in_loops + calls, self.work + calls

    def _run(self, values: Sequence[Any], *, measure: bool = False) -> list[Any]:
        slots = [*values, *self._slots[self._input_count :]]
        for node, step, reads, writes, spent in self._steps:
            self._apply(slots, node, step, reads, writes)
            if measure:
                self._measure(node, slots[reads[0]], [slots[slot] for slot in writes])
            for slot in spent:
                slots[slot] = None
        return [slots[slot] for slot in self._outputs]

    def saturated(self, *values: Any) -> list[Any]:
        """Evaluate one point, with the largest and smallest floats for overflow and underflow.

        What follows from such a step is mended too. What is still undefined has another cause.
        """
        slots, affected = [*values, *self._slots[self._input_count :]], set[int]()
        for node, step, reads, writes, _ in self._steps:
            signals = list[str]()
            with np.errstate(
                all="ignore",
                over="call",
                under="call",
                call=lambda kind, _, seen=signals: seen.append(kind),
            ):
                self._apply(slots, node, step, reads, writes)
            if signals or affected.intersection(reads):
                affected.update(writes)
                if all(np.isfinite(slots[slot]).all() for slot in reads if _is_real(slots[slot])):
                    for slot in writes:
                        slots[slot] = _within_range(slots[slot], node)
        return [slots[slot] for slot in self._outputs]


def _is_real(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype == float


def _within_range(value: Any, node: Apply) -> Any:
    """A NaN from one number, such as the root of a negative one, is no overflow and stays."""
    if not _is_real(value):
        return value
    nan = np.nan if isinstance(node.op, Elemwise) else 1.0
    value = np.nan_to_num(value, nan=nan, posinf=_HUGE, neginf=-_HUGE)
    return np.where(value == 0, np.copysign(1 / _HUGE, value), value)
