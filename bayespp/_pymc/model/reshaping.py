"""Building a graph again for arrays of other lengths. PyTensor's types hold the old ones."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pytensor.tensor as pt

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._pymc.internals import (
    Apply,
    Constant,
    DenseTensorType,
    OpFromGraph,
    RandomType,
    RandomVariable,
    Reshape,
    SharedVariable,
    SpecifyShape,
    SymbolicRandomVariable,
    ancestors,
    change_dist_size,
    continuous,
    tensor_basic,
    toposort,
)
from bayespp._pymc.model.expressions import Snapshot, depends_on, is_integer, substitute
from bayespp._pymc.model.graph import ModelGraph

# The inputs that give the shape of an operation's result.
_SHAPE_INPUTS = {
    tensor_basic.Alloc: slice(1, None),
    tensor_basic.AllocEmpty: slice(None),
    tensor_basic.ARange: slice(1, 2),
    tensor_basic.Eye: slice(2),
    Reshape: slice(1, None),
}


def is_distribution(variable: Any) -> bool:
    op = variable.owner and variable.owner.op
    is_random = isinstance(op, RandomVariable | SymbolicRandomVariable)
    return is_random and not isinstance(variable.type, RandomType)


def of_any_length(variable: Any, axes: Any = (0,), dtype: str | None = None) -> Any:
    """A placeholder for `variable`, whose type leaves the lengths of these axes open."""
    shape = tuple(None if axis in axes else n for axis, n in enumerate(variable.type.shape))
    return pt.tensor(variable.name, dtype=dtype or variable.dtype, shape=shape)


def lengthened(array: Array, lengths: Mapping[int, int]) -> Array | None:
    """A constant array or a multiple of the identity, with new lengths. None for any other."""
    shape = tuple(lengths.get(length, length) for length in array.shape)
    if shape == array.shape:
        return array
    if np.all(array == array.flat[0]):
        return np.full(shape, array.flat[0])
    if array.shape == (len(array),) * 2 and np.all(array == array[0, 0] * np.eye(len(array))):
        return array[0, 0] * np.eye(shape[0], dtype=array.dtype)
    return None


class Rebuilder:
    """Applies `replacements`, and turns each old length among `lengths` into its new one.

    A distribution keeps its size, which may no longer suit its parameters, until it is resized.
    """

    def __init__(
        self,
        snapshot: Snapshot,
        replacements: Mapping[Any, Any],
        lengths: Mapping[int, int] | None = None,
    ) -> None:
        self.snapshot, self.made, self.lengths = snapshot, dict(replacements), lengths or {}

    def __call__(self, output: Any) -> Any:
        for node in toposort([output], blockers=self.made):
            for old, new in zip(node.outputs, self._outputs(node), strict=True):
                self.made.setdefault(old, new)
        return self._of(output)

    def _of(self, variable: Any) -> Any:
        if variable not in self.made:
            self.made[variable] = variable
            stored = isinstance(variable, Constant | SharedVariable)
            if self.lengths and stored and isinstance(variable.type, DenseTensorType):
                (array,) = self.snapshot.evaluate([variable])
                if (longer := lengthened(array, self.lengths)) is not None and longer is not array:
                    self.made[variable] = pt.constant(longer)
        return self.made[variable]

    def _new_shape(self, shape: Any) -> Any:
        (old,) = self.snapshot.evaluate([pt.as_tensor(shape)])
        new = np.reshape([self.lengths.get(n, n) for n in old.ravel().tolist()], old.shape)
        return shape if np.array_equal(old, new) else pt.constant(new.astype("int64"))

    def _outputs(self, node: Apply) -> list[Any]:
        op, inputs = node.op, [self._of(variable) for variable in node.inputs]
        places = range(len(inputs))[_SHAPE_INPUTS.get(type(op), slice(0))] if self.lengths else ()
        for place in places:
            if inputs[place] is node.inputs[place] and is_integer(inputs[place]):
                inputs[place] = self._new_shape(inputs[place])
        is_frozen = not isinstance(node, Apply)  # from an inner graph, outside which it cannot live
        if not is_frozen and all(new is old for new, old in zip(inputs, node.inputs, strict=True)):
            return node.outputs
        if isinstance(op, RandomVariable | SymbolicRandomVariable):
            return Apply(op, inputs, [output.type() for output in node.outputs]).outputs
        if isinstance(op, SpecifyShape):
            kept = [1 if length == 1 else None for length in node.outputs[0].type.shape]
            return [pt.specify_shape(inputs[0], kept)]
        if isinstance(op, OpFromGraph):  # its inner types are as fixed as the outer ones
            inner = Rebuilder(self.snapshot, dict(zip(op.inner_inputs, inputs, strict=True)))
            return list(map(inner, op.inner_outputs))
        return op.make_node(*inputs).outputs


def with_size(graph: ModelGraph, rv: Any, replacements: Mapping[Any, Any], size: Any) -> Any:
    """The distribution `rv` with this size, and with replacements among its ancestors.

    Resizing a CustomDist brings back the variables that it was first given, so those are replaced
    again. In a copy of a model they are another model's, and first give way to their namesakes.
    """
    resized = change_dist_size(Rebuilder(graph.snapshot, replacements)(rv), size)
    named, kept = graph.pymc.named_vars, list(replacements.values())
    namesakes = [
        v
        for v in ancestors(resized.owner.inputs, blockers=kept)
        if v.name in named and v.name != rv.name and not isinstance(v, Constant)
    ]
    foreign = {v: named[v.name] for v in namesakes if v is not named[v.name] and v not in kept}
    if isinstance(resized.owner.op, continuous.InterpolatedRV):  # its density needs constants
        points = resized.owner.op.dist_params(resized.owner)
        foreign |= zip(points, map(pt.constant, graph.snapshot.evaluate(points)), strict=True)
    again = Rebuilder(graph.snapshot, {v: v for v in kept} | dict(replacements))
    resized = again(substitute([resized], foreign)[0])
    if depends_on([resized], graph.pymc.basic_RVs):
        raise ModelError(f"{rv.name!r} cannot be given new rows in this copy of the model.")
    return resized
