"""PyTensor's own evaluation, one point at a time: the batched form's check and fallback."""

import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pytensor

from bayespp._core.arrays import Array
from bayespp._core.turns import turn
from bayespp._pymc.backend.program import at_point, plain_value, width
from bayespp._pymc.internals import CompileMode, Variable, compile_with_pymc

_RELATIVE_ERROR = 1e-5
_ONE_AT_A_TIME = threading.RLock()  # for the threads that share a turn


@contextmanager
def _quietly() -> Iterator[None]:
    with turn(), _ONE_AT_A_TIME, warnings.catch_warnings(action="ignore"):
        yield


class Reference:
    """The same inputs and outputs as a `Program`.

    Interpreted, it is quick to make and slow to run. `compiled` is the reverse.
    """

    def __init__(
        self, inputs: Sequence[Variable], outputs: Sequence[Variable], *, compiled: bool = False
    ) -> None:
        self.inputs = inputs
        with _quietly():
            if compiled:  # this also turns an invalid parameter into zero density
                self._function = compile_with_pymc(inputs, outputs, on_unused_input="ignore")
            else:
                with interpreted():
                    mode = CompileMode("py", None)
                    self._function = pytensor.function(
                        inputs, outputs, mode=mode, on_unused_input="ignore"
                    )

    def at(self, values: Sequence[Array], index: int) -> list[Array]:
        pairs = zip(self.inputs, values, strict=True)
        with _quietly(), interpreted():
            results = self._function(*(plain_value(v, at_point(x, index)) for v, x in pairs))
        return [np.array(result) for result in results]

    def run(self, *values: Array) -> list[Array]:
        rows = [self.at(values, index) for index in range(width(values))]
        return [np.stack(column, axis=-1) for column in zip(*rows, strict=True)]


def interpreted() -> Any:
    """A context in which PyTensor compiles no machine code, even for inner graphs."""
    return pytensor.config.change_flags(mode=CompileMode("py", "fast_compile"), cxx="")


def mismatch(ours: Array, theirs: Array) -> Array:
    """The size of each difference that is beyond rounding, and zero for the others."""
    if np.shape(ours) != np.shape(theirs):
        return np.array(np.inf)
    ours, theirs = np.asarray(ours, float), np.asarray(theirs, float)
    finite = np.isfinite(ours) & np.isfinite(theirs)
    size = np.abs(np.where(finite, theirs, 0))
    error = np.where(
        finite, np.abs(ours - theirs), np.where(np.isfinite(ours) == np.isfinite(theirs), 0, np.inf)
    )
    return np.where(error > _RELATIVE_ERROR * (size + 1e-3 * size.max(initial=1)), error, 0)
