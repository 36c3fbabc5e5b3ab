"""Rows of data at which an expression has a value but no gradient, as (x / k)^h has at x = 0.

The chain rule meets 0 * inf there, and one such row makes the whole gradient NaN. The value in
that row does not change with the parameters, so it is held fixed.
"""

from collections.abc import Callable, Sequence
from typing import Any

import cloudpickle
import numpy as np
import pytensor.tensor as pt

from bayespp._core.arrays import Array
from bayespp._pymc.internals import (
    Apply,
    Constant,
    DisconnectedType,
    Elemwise,
    TypeCastingOp,
    scalar,
    toposort,
)

_ROOTS = (scalar.Pow, scalar.Sqrt)
_SINGULAR = (*_ROOTS, scalar.Log, scalar.Log10, scalar.Log2, scalar.TrueDiv)
# A sum or a choice passes a gradient on without multiplying it by a value.
_MULTIPLYING = (*_SINGULAR, scalar.Mul, scalar.Exp, scalar.Sqr, scalar.Reciprocal, scalar.Log1p)


class _Held(TypeCastingOp):
    """The identity, with no gradient. PyTensor's own such operation is lost in its rewrites."""

    __props__ = ()

    def make_node(self, x: Any) -> Apply:
        return Apply(self, [x], [x.type()])

    def infer_shape(self, *details: Any) -> Any:
        return details[-1]

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[False]]

    def pullback(self, *_: Any) -> list[Any]:
        return [DisconnectedType()()]


def _is(node: Any, kinds: tuple[type, ...]) -> bool:
    return isinstance(node.op, Elemwise) and isinstance(node.op.scalar_op, kinds)


def _has_rows(variable: Any) -> bool:
    return not all(variable.type.broadcastable)


def _may_be_singular(node: Any) -> bool:
    if not _is(node, _SINGULAR):
        return False
    if _is(node, (scalar.Pow,)):
        exponent = node.inputs[1]
        while exponent.owner and len(exponent.owner.inputs) == 1 and not _has_rows(exponent):
            exponent = exponent.owner.inputs[0]
        if isinstance(exponent, Constant) and np.all(exponent.data >= 2):
            return False
    return _has_rows(node.inputs[_is(node, (scalar.TrueDiv,))])


def _nodes(model: Any) -> list[Any]:
    """Those between the parameters and the likelihood."""
    varying, found = set(model.free_RVs), []
    for node in toposort([*model.observed_RVs, *model.potentials], blockers=model.free_RVs):
        if varying.intersection(node.inputs):
            varying.update(node.outputs)
            found.append(node)
    return found


def _is_singular(node: Any, inputs: Sequence[Any], result: Any) -> Any:
    found = pt.isinf(result)
    for value in inputs:
        found |= pt.isinf(value)
    return found | pt.eq(inputs[0], 0) if _is(node, _ROOTS) else found


def with_defined_gradients(model: Any, evaluate: Callable[[list[Any]], list[Array]]) -> Any:
    """The model, or else a copy with the same density. `evaluate` is at an ordinary point."""
    everything = toposort([*model.observed_RVs, *model.potentials], blockers=model.free_RVs)
    if not any(map(_may_be_singular, everything)):
        return model
    suspects = {i: n for i, n in enumerate(_nodes(model)) if _is(n, _MULTIPLYING)}
    tests = [_is_singular(n, n.inputs, n.outputs[0]).any() for n in suspects.values()]
    if not (places := [i for i, found in zip(suspects, evaluate(tests), strict=True) if found]):
        return model
    model = cloudpickle.loads(cloudpickle.dumps(model))
    nodes = _nodes(model)
    for node in (nodes[place] for place in places):
        held = [_Held()(x) for x in node.inputs]
        is_singular = _is_singular(node, held, value := node.op(*held))
        elsewhere = node.op(*(pt.switch(is_singular, 1, x) for x in node.inputs))
        # The copy is ours alone, and this way all that reads the node's output still does.
        choice = pt.switch(is_singular, value, elsewhere).owner
        node.op, node.inputs = choice.op, choice.inputs
    return model
