"""What all closed forms share in reporting their answers."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bayespp._core.arrays import Array

CHAINS, DRAWS = 4, 4000


def as_idata(draws: Mapping[str, Array], observed: Mapping[str, Array]) -> Any:
    """Independent draws, one in each row, as ArviZ data. A single draw is a point estimate."""
    from arviz_base import from_dict

    posterior = {
        name: values.reshape(min(CHAINS, len(values)), -1, *values.shape[1:])
        for name, values in draws.items()
    }
    groups = {"posterior": posterior, "observed_data": dict(observed)}
    return from_dict(
        {k: group for k, group in groups.items() if group}, sample_dims=["chain", "draw"]
    )


def unknown(values: Mapping[str, Any]) -> dict[str, Array]:
    """A point estimate knows nothing of its spread."""
    return {name: np.full(np.shape(value), np.nan) for name, value in values.items()}


def fold_rows(folds: Array) -> list[Array]:
    """The rows of each fold, given the fold of each row."""
    order = np.argsort(folds, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(folds[order])) + 1)
