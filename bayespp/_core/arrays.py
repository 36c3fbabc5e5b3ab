"""The array type used throughout."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Seed = int | np.random.Generator | np.random.SeedSequence | None


def read_only(values: Any) -> Any:
    """Return a copy that cannot be written to, or a plain number for a scalar."""
    array = np.array(values)
    if array.ndim == 0:
        return array.item()
    array.flags.writeable = False
    return array
