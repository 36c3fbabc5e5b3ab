"""Batched evaluation: running a PyTensor graph on many points at once.

`BatchedFunction` is the only way in. The other files are its back end, which lays a graph out as
NumPy calls and so has no machine code to compile.
"""

from bayespp._pymc.backend.calling import CALL, Call, has_call
from bayespp._pymc.backend.function import BatchedFunction, generators, keeping_rows, row_mask
from bayespp._pymc.backend.linker import numpy_mode
from bayespp._pymc.backend.program import Stream
from bayespp._pymc.backend.reference import interpreted

__all__ = [
    "CALL",
    "BatchedFunction",
    "Call",
    "Stream",
    "generators",
    "has_call",
    "interpreted",
    "keeping_rows",
    "numpy_mode",
    "row_mask",
]
