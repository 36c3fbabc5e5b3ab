"""A correlation matrix from its partial correlations (Lewandowski, Kurowicka and Joe 2009).

The partial correlations come row by row, from below the diagonal.
"""

from typing import Any

import numpy as np

from bayespp._core.arrays import Array


def uniform_shapes(size: int) -> Array:
    """If each (partial + 1) / 2 is Beta(shape, shape), the matrix is uniform: LKJ with eta 1."""
    return (size - np.tril_indices(size, -1)[1]) / 2


def cholesky_rows(partials: Any, size: int) -> list[list[Any]]:
    """The lower triangle of the factor. It uses arithmetic alone, so entries may be of any kind."""
    rows, place = [], 0
    for count in range(size):
        row, remaining = [], 1.0
        for _ in range(count):
            partial, place = partials[place], place + 1
            row.append(partial * remaining)
            remaining = remaining * (1 - partial**2) ** 0.5
        rows.append([*row, remaining])
    return rows
