"""A curve as a list of elementwise operations, from a text or by watching a function work."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from bayespp._core.errors import ModelError
from bayespp._core.inputs.expressions import ELEMENTARY, Interpreter

_NUMPY = """
    absolute add arccos arcsin arcsinh arctan arctan2 arctanh cos cosh deg2rad divide equal exp exp2
    expm1 fabs greater greater_equal less less_equal log log10 log1p log2 logaddexp maximum minimum
    multiply negative not_equal positive power rad2deg reciprocal sign sin sinh sqrt square subtract
    tan tanh where
"""
_OPERATIONS = {name: getattr(np, name) for name in _NUMPY.split()} | {
    name: getattr(special, name) for name in ("erf", "erfc", "expit", "gammaln", "ndtr")
}
_NAMES = {function: name for name, function in _OPERATIONS.items()}
_MOST_STEPS = 2000


class TracedStep(NamedTuple):
    """An operand is the place of an input or of an earlier step, or else a float."""

    operation: str
    operands: tuple[int | float, ...]


@dataclass(frozen=True)
class Trace:
    steps: tuple[TracedStep, ...]

    def run(
        self, inputs: Sequence[Any], operation: Callable[[str], Any] = _OPERATIONS.__getitem__
    ) -> Any:
        known = list(inputs)
        for name, operands in self.steps:
            known.append(operation(name)(*(known[x] if type(x) is int else x for x in operands)))
        return known[-1]


class Symbol(np.lib.mixins.NDArrayOperatorsMixin):
    """Stands for a parameter or a column, and raises a TypeError at all that is not elementwise."""

    def __init__(self, place: int, steps: list[TracedStep], inputs: int) -> None:
        self._place, self._steps, self._inputs = place, steps, inputs
        self._is_true_or_false = False

    def _record(self, function: Any, given: Sequence[Any]) -> "Symbol":
        if function not in _NAMES or len(self._steps) > _MOST_STEPS:
            raise TypeError(f"{function} cannot be traced")
        if any(not isinstance(x, Symbol) and np.ndim(x) for x in given):
            raise TypeError("an array is tied to the rows of the data")
        if function is np.add and all(map(self._is_boolean, given)):  # True + True is True
            function = np.maximum
        operands = tuple(x._place if isinstance(x, Symbol) else float(x) for x in given)
        self._steps.append(TracedStep(_NAMES[function], operands))
        result = Symbol(self._inputs + len(self._steps) - 1, self._steps, self._inputs)
        examples = (self._is_boolean(x) or 1.0 for x in given)
        with np.errstate(all="ignore"):
            result._is_true_or_false = np.asarray(function(*examples)).dtype == bool
        return result

    @staticmethod
    def _is_boolean(value: Any) -> bool:
        if isinstance(value, Symbol):
            return value._is_true_or_false
        return isinstance(value, bool | np.bool_)

    def __array_ufunc__(self, function: Any, method: str, *given: Any, **settings: Any) -> "Symbol":
        out = settings.pop("out", None)  # as in a += b
        if method != "__call__" or settings or (out and not isinstance(out[0], Symbol)):
            raise TypeError(f"{function}.{method} cannot be traced")
        return self._record(function, given)

    def __array_function__(self, function: Any, types: Any, given: Any, settings: Any) -> "Symbol":
        if settings:
            raise TypeError(f"{function} cannot be traced")
        return self._record(function, given)

    def __array__(self, *_: Any, **__: Any) -> Any:
        raise TypeError("a symbol has no values")

    def __bool__(self) -> bool:
        raise TypeError("a symbol is neither true nor false")


def trace(function: Callable[..., Any], inputs: int) -> Trace:
    """Call it with a symbol for each input."""
    steps: list[TracedStep] = []
    symbols = [Symbol(place, steps, inputs) for place in range(inputs)]
    symbols[0]._record(np.positive, [function(*symbols)])
    return Trace(tuple(steps))


class Arithmetic(Interpreter):
    """The text of a curve, given the values of its names."""

    functions = {name: getattr(np, name) for name in sorted((*ELEMENTARY, "arctan", "tan"))}  # noqa: RUF012

    def __init__(self, values: Mapping[str, Any]) -> None:
        self.values = {"pi": np.pi, **values}

    def name(self, name: str) -> Any:
        return self.values[name]

    def call(self, node: Any, **hidden: Any) -> Any:
        if len(node.args) != 1 or node.keywords:
            raise ModelError(f"Each function takes one argument: {', '.join(self.functions)}.")
        return super().call(node)

    def subscript(self, node: Any) -> Any:
        """One of several predictors, as in x[0]."""
        columns, place = self._value(node.value), getattr(node.slice, "value", None)
        if not (isinstance(columns, tuple) and type(place) is int and place < len(columns)):
            return super().subscript(node)
        return columns[place]
