"""Our evaluation as a back end of PyTensor, for the functions that PyMC makes for itself."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bayespp._core.arrays import Array
from bayespp._pymc.backend.program import Program, is_array, plain_value
from bayespp._pymc.internals import CompileMode, JITLinker


class _Linker(JITLinker):
    def fgraph_convert(self, fgraph: Any, *_: Any, **__: Any) -> Callable[..., list[Array]]:
        program = Program(fgraph.inputs, fgraph.outputs)

        def evaluate(*values: Any) -> list[Array]:
            pairs = zip(fgraph.inputs, values, strict=True)
            results = program.run(
                *(np.asarray(x)[..., None] if is_array(v) else x for v, x in pairs)
            )
            return [plain_value(*pair) for pair in zip(fgraph.outputs, results, strict=True)]

        return evaluate

    def create_thunk_inputs(self, storage_map: dict[Any, list[Any]]) -> list[Any]:
        return [storage_map[variable] for variable in self.fgraph.inputs]

    def jit_compile(self, fn: Callable[..., Any]) -> Callable[..., Any]:
        return fn


def numpy_mode() -> Any:
    """A mode that compiles nothing. PyTensor's own such mode takes some rows one at a time."""
    return CompileMode(_Linker(), "merge")
