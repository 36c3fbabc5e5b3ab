"""Batched element-wise operations, reductions and assertions."""

from functools import reduce
from typing import Any

import numpy as np
from scipy import special

from bayespp._core.arrays import Array
from bayespp._pymc.backend.program import NotBatchedError, Program, Step, one_or_all, rule, shared
from bayespp._pymc.internals import (
    Apply,
    ArgSortOp,
    CAReduce,
    CheckAndRaise,
    CheckParameterValue,
    Constant,
    CumOp,
    DeepCopyOp,
    Elemwise,
    ProdWithoutZeros,
    ScalarFromTensor,
    ScalarLoop,
    SearchsortedOp,
    SortOp,
    SpecifyShape,
    TensorFromScalar,
    TypeCastingOp,
    graph_inputs,
    scalar,
)

_MOST_GAMMA = 1e10


def _switch(condition: Array, yes: Array, no: Array) -> Array:
    # Most switches guard a support, and every point passes.
    if condition.size < max(yes.size, no.size):
        shape = np.broadcast_shapes(condition.shape, yes.shape, no.shape)
        if yes.shape == shape and condition.all():
            return yes
        if no.shape == shape and not condition.any():
            return no
    return np.where(condition, yes, no)


def _clip(x: Array, low: Array, high: Array) -> Array:
    """Unlike in np.clip, the lower bound wins. One-sided censoring relies on that."""
    return np.where(x < low, low, np.minimum(x, high))


def _log_gamma(x: Array) -> Array:
    """Densities take differences of these, which far out are all rounding, with false peaks.

    So it overflows there, and counts as beyond floating point.
    """
    values = special.gammaln(x)
    too_large = x > _MOST_GAMMA
    return values * np.exp(1e4 * too_large) if too_large.any() else values


def _softplus(x: Array) -> Array:
    result = np.abs(x)
    np.log1p(np.exp(np.negative(result, out=result), out=result), out=result)
    result += np.maximum(x, 0)
    return result


def _sigmoid(x: Array) -> Array:
    """Several times faster than SciPy's, which is not vectorised."""
    result = np.negative(x)
    np.exp(result, out=result)
    result += 1
    return np.reciprocal(result, out=result)


def _log1mexp(x: Array) -> Array:
    return np.where(x < -np.log(2), np.log1p(-np.exp(x)), np.log(-np.expm1(x)))


_FUNCTIONS: dict[type, Any] = {
    scalar.Add: lambda *terms: reduce(np.add, sorted(terms, key=np.size)),
    scalar.Mul: lambda *factors: reduce(np.multiply, sorted(factors, key=np.size)),
    scalar.Switch: _switch,
    scalar.Second: lambda like, x: np.broadcast_to(x, np.broadcast_shapes(like.shape, x.shape)),
    scalar.Identity: lambda x: x,
    scalar.Cast: lambda x: x,
    scalar.Clip: _clip,
    scalar.Softplus: _softplus,
    scalar.Sigmoid: _sigmoid,
    scalar.Log1mexp: _log1mexp,
    scalar.TriGamma: lambda x: special.polygamma(1, x),
}


def _is_data(variable: Any) -> bool:
    """Whether it comes from constants and counts alone, and so cannot wander far out."""
    return all(
        isinstance(source, Constant) or getattr(source.type, "dtype", "").startswith("int")
        for source in graph_inputs([variable])
    )


def _scalar_loop(op: ScalarLoop, looped: set[str]) -> Step:
    """A series, as in the gradient of gammainc, for all elements at once. Each stops on its own."""
    inner, carried = Program(op.inputs, op.outputs, looped), len(op.outputs) - op.is_while

    def step(*values: Array) -> Any:
        shape = np.broadcast_shapes(*(x.shape for x in values))
        steps, *state = (np.broadcast_to(x, shape).flatten() for x in values)
        done, active = np.zeros(len(steps), bool), np.flatnonzero(steps > 0)
        while len(active):
            results = inner.run(*(x[active] for x in state))
            for x, result in zip(state[:carried], results, strict=False):
                x[active] = result
            done[active], steps[active] = results[-1] if op.is_while else False, steps[active] - 1
            active = active[~done[active] & (steps[active] > 0)]
        outputs = [*state[:carried], done] if op.is_while else state[:carried]
        return one_or_all([x.reshape(shape) for x in outputs])

    return step


def _whole_power(x: Array, power: int) -> Array:
    if power == 1:
        return x
    even = np.square(_whole_power(x, power // 2))
    return even * x if power % 2 else even


def _function(op: scalar.ScalarOp, node: Apply, looped: set[str]) -> Step:
    last = node.inputs[-1]
    power = (
        np.asarray(last.data).item()
        if isinstance(last, Constant) and np.size(last.data) == 1
        else 0
    )
    if isinstance(op, scalar.Pow) and power in range(2, 9):  # NumPy is slow at these
        return lambda x, _: _whole_power(x, int(power))
    if isinstance(op, scalar.GammaLn) and not _is_data(last):
        return _log_gamma
    if isinstance(op, scalar.Add | scalar.Mul) and len(node.inputs) == 2:
        return np.add if isinstance(op, scalar.Add) else np.multiply
    if type(op) in _FUNCTIONS:
        return _FUNCTIONS[type(op)]
    if isinstance(op, ScalarLoop):
        return _scalar_loop(op, looped)
    if spec := getattr(op, "nfunc_spec", None):
        module, _, name = spec[0].rpartition(".")
        return getattr(special if module == "scipy.special" else np, name)
    looped.add(str(op))
    return np.frompyfunc(op.impl, len(node.inputs), len(node.outputs))


@rule.register(scalar.ScalarOp)
@rule.register(Elemwise)
def _elementwise(op: Any, node: Apply, looped: set[str]) -> Step:
    scalar_op = getattr(op, "scalar_op", op)
    function = _function(scalar_op, node, looped)
    dtypes = [np.dtype(variable.type.dtype) for variable in node.outputs]
    if len(dtypes) > 1:
        return lambda *xs: [r.astype(d) for r, d in zip(function(*xs), dtypes, strict=True)]
    dtype = dtypes[0]
    if isinstance(function, np.ufunc) and all(v.type.dtype == "float64" for v in node.inputs):
        own = function.resolve_dtypes((*[np.dtype(float)] * function.nin, None))[-1]
        if own == dtype:  # no wrapper, which counts in a loop
            return function
    # NumPy would take the log of an int8 in half precision, and add booleans with "or".
    computes = not isinstance(scalar_op, scalar.Switch | scalar.Second | scalar.Cast | ScalarLoop)
    if computes and dtype.kind != "b" and any(v.type.dtype != dtype for v in node.inputs):
        wide = np.result_type(dtype, *(variable.type.dtype for variable in node.inputs))
        return lambda *xs: np.asarray(function(*(np.asarray(x, wide) for x in xs)), dtype)
    return lambda *xs: np.asarray(function(*xs), dtype)


_REDUCTIONS: dict[type, Any] = {
    scalar.Add: np.add,
    scalar.Mul: np.multiply,
    scalar.AND: np.logical_and,
    scalar.OR: np.logical_or,
    scalar.Maximum: np.maximum,
    scalar.Minimum: np.minimum,
}


@rule.register
def _reduce(op: CAReduce, node: Apply, looped: set[str]) -> Step:
    ufunc = _REDUCTIONS.get(type(op.scalar_op))
    axes = tuple(range(node.inputs[0].type.ndim)) if op.axis is None else tuple(op.axis)
    dtype = node.outputs[0].type.dtype
    options = {}
    if getattr(op, "initial", False):  # a flag: an empty reduction gives the identity
        options["initial"] = op.initial_value(dtype)

    def step(x: Array) -> Array:
        if ufunc is None:
            raise NotBatchedError
        return ufunc.reduce(x, axis=axes, dtype=dtype, **options)

    return step


@rule.register
def _product_without_zeros(op: ProdWithoutZeros, node: Apply, looped: set[str]) -> Step:
    axes = tuple(range(node.inputs[0].type.ndim)) if op.axis is None else tuple(op.axis)
    return lambda x: np.where(x == 0, 1, x).prod(axis=axes) * x.any(axis=axes)


@rule.register
def _search_sorted(op: SearchsortedOp, node: Apply, looped: set[str]) -> Step:
    def step(knots: Array, x: Array, *order: Array) -> Array:
        return np.searchsorted(shared(knots), x, op.side, *map(shared, order))

    return step


@rule.register
def _accumulate(op: CumOp, node: Apply, looped: set[str]) -> Step:
    function = np.cumsum if op.mode == "add" else np.cumprod
    return lambda x: function(x, axis=op.axis)


@rule.register(SortOp)
@rule.register(ArgSortOp)
def _sort(op: Any, node: Apply, looped: set[str]) -> Step:
    function = np.sort if isinstance(op, SortOp) else np.argsort
    return lambda x: function(x, axis=op.axis % (x.ndim - 1))


@rule.register(TypeCastingOp)
@rule.register(DeepCopyOp)
@rule.register(ScalarFromTensor)
@rule.register(TensorFromScalar)
@rule.register(SpecifyShape)
def _unchanged(op: Any, node: Apply, looped: set[str]) -> Step:
    return lambda x, *_: x


@rule.register
def _check(op: CheckAndRaise, node: Apply, looped: set[str]) -> Step:
    """An invalid parameter gives zero density, as in PyMC. Other assertions raise."""

    def step(x: Array, *conditions: Array) -> Array:
        holds = reduce(np.logical_and, conditions)
        if holds.all():
            return x
        if isinstance(op, CheckParameterValue):
            return np.where(holds, x, -np.inf)
        raise op.exc_type(op.msg)

    return step
