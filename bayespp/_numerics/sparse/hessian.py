"""A sparse Hessian from a few differences of the gradient (Coleman and Moré 1984).

Columns that share no row get one colour, and are read from a single difference. The variables are
taken in rising order of size, and each is read only in its own rows and in those of larger ones.
Symmetry gives the rest, so that a few dense rows, as of fixed effects, cost one colour each.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse

from bayespp._core.arrays import Array
from bayespp._numerics.sparse.cholesky import TooDenseError

_MOST_ELEMENTS = 4e7  # in the differences for one matrix
# So many of the first columns are not probed. Two narrow lines overlap only where they meet.
_ALWAYS_DENSE = 7

type Probe = Callable[[Array], Array]


def colour(supports: Sequence[Array], size: int) -> Array:
    """Greedily give different colours to the sets of rows that overlap."""
    used, colours = np.zeros(size, dtype=object), []  # each row's colours, as bits
    for rows in supports:
        taken = np.bitwise_or.reduce(used[rows], initial=0)
        lowest_free = ~taken & (taken + 1)
        used[rows] |= lowest_free
        colours.append(lowest_free.bit_length() - 1)
    if size * max(colours) > _MOST_ELEMENTS:
        raise TooDenseError
    return np.array(colours)


def supports_of(probe: Probe, columns: Array, rows: Array, size: int) -> list[Array]:
    """For each column, those of `rows` that it reaches. Sets of columns are halved in turn."""
    sets, supports = [columns], [rows]
    while True:
        colours = colour(supports, rows.max() + 1)
        moved = np.zeros((size, colours.max() + 1), dtype=bool)
        moved[np.concatenate(sets), np.repeat(colours, list(map(len, sets)))] = True
        changed = probe(moved)
        supports = [own[changed[own, c]] for own, c in zip(supports, colours, strict=True)]
        if len(sets) == len(columns):
            return supports
        halves = [
            (half, own)
            for whole, own in zip(sets, supports, strict=True)
            for half in (whole[: len(whole) // 2], whole[len(whole) // 2 :])
            if len(half)
        ]
        sets, supports = (list(side) for side in zip(*halves, strict=True))


class HessianPattern:
    """One triangle of the pattern, as `rows` and `columns`, and a colour for each column.

    `probe` takes columns that mark coordinates to move, and marks where the gradient then changes.
    """

    def __init__(self, probe: Probe, sizes: Sequence[int]) -> None:
        self.size = size = sum(sizes)
        variables = sorted(np.split(np.arange(size), np.cumsum(sizes)[:-1]), key=len)
        self.colours, entries = np.full(size, -1), []
        for index, own in enumerate(variables):
            later = np.concatenate(variables[index:])
            is_dense = size - len(later) + len(own) <= _ALWAYS_DENSE
            reached = [later] * len(own) if is_dense else supports_of(probe, own, later, size)
            supports = [np.union1d(rows, [j]) for rows, j in zip(reached, own, strict=True)]
            self.colours[own] = self.colours.max() + 1 + colour(supports, size)
            rows, columns = np.concatenate(supports), np.repeat(own, list(map(len, supports)))
            once = (rows >= columns) | (rows < own[0])
            entries.append((rows[once], columns[once]))
        self.rows, self.columns = map(np.concatenate, zip(*entries, strict=True))
        self.colour_count = int(self.colours.max()) + 1
        self.diagonal = np.flatnonzero(self.rows == self.columns)
        self.diagonal = self.diagonal[np.argsort(self.rows[self.diagonal])]

    def directions(self, steps: Array) -> Array:
        """A column for each colour."""
        return steps[:, None] * (self.colours[:, None] == np.arange(self.colour_count))

    def read(self, differences: Array, steps: Array) -> Array:
        """The entries, from differences of the shape (size, colours, matrices)."""
        return differences[self.rows, self.colours[self.columns]] / steps[self.columns, None]

    def multiply(self, values: Array, vector: Array) -> Array:
        """The product of each matrix and one vector."""
        entries, shape = np.arange(len(self.rows)), (self.size, len(self.rows))
        mirrored = np.where(self.rows == self.columns, 0, vector[self.rows])
        upper = sparse.csr_array((mirrored, (self.columns, entries)), shape)
        return (
            sparse.csr_array((vector[self.columns], (self.rows, entries)), shape) + upper
        ) @ values
