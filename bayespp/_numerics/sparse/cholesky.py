"""Cholesky factors of many sparse matrices with one pattern.

Rows that share no entry are eliminated together, in rounds of minimum degree (Liu 1985), so each
round is a few array operations for all the matrices. What remains at the end is dense.
"""

from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from bayespp._core.arrays import Array

_LEAST_PIVOT = 1e-11  # relative to the diagonal; below this, cancellation has left few digits
_MOST_UPDATES = 3e7
_MOST_DENSE = 5000
_PRODUCT_SPEED = 100  # multiplications in a matrix product, in the time of one gathered pair
_SMALL = 30  # rows; up to here, one call for all the matrices beats a loop


class TooDenseError(Exception):
    """The matrix, or its factor, has too many entries."""


class _ByPairs(NamedTuple):
    """The updates of a round, as sums of products of two entries of one column."""

    left: Array
    right: Array
    to_targets: sparse.csr_array

    @property
    def elements(self) -> int:
        return len(self.left)

    def __call__(self, column: Array) -> Array:
        return self.to_targets @ (column.take(self.left, axis=0) * column.take(self.right, axis=0))


class _ByProduct(NamedTuple):
    """The same by a dense product, where columns share most of their rows, as crossed ones do."""

    shape: tuple[int, int]
    places: tuple[Array, Array]
    targets: tuple[Array, Array]

    @property
    def elements(self) -> int:
        return self.shape[0] * sum(self.shape)

    def __call__(self, column: Array) -> Array:
        dense = np.zeros((column.shape[1], *self.shape))
        dense[:, *self.places] = column.T
        return (dense @ dense.mT)[:, *self.targets].T


@dataclass(frozen=True)
class _Round:
    """Entries are positions in the filled pattern. Those `below` lie in the pivots' columns."""

    pivots: Array
    diagonal: Array
    below: Array
    rows: Array  # of the entries below
    owners: Array  # of the entries below, as positions among the pivots
    targets: Array
    updates: _ByPairs | _ByProduct  # takes the entries below to what the targets lose
    to_rows: sparse.csr_array
    to_owners: sparse.csr_array

    def subtract(self, column: Array, entries: Array) -> None:
        left = entries.take(self.targets, axis=0) - self.updates(column)
        if entries.shape[1] == 1:  # NumPy scatters into a flat array several times faster
            entries, left = entries[:, 0], left[:, 0]
        entries[self.targets] = left


def _summing(destinations: Array, count: int) -> sparse.csr_array:
    """The matrix that adds each row of an array into its destination."""
    sources = np.arange(len(destinations))
    return sparse.csr_array((np.ones(len(sources)), (destinations, sources)), (count, len(sources)))


def _independent_set(graph: sparse.csr_array) -> Array:
    """Nodes of low degree that are not neighbours, if they are cheaper sparse than dense."""
    size, degrees = graph.shape[0], np.diff(graph.indptr) - 1
    most = np.sqrt(0.01 * size**2 + 2 * size)
    free, chosen = degrees <= most, []
    for node in np.argsort(degrees, kind="stable"):
        if free[node]:
            chosen.append(node)
            free[graph.indices[graph.indptr[node] : graph.indptr[node + 1]]] = False
    return np.sort(chosen).astype(int) if len(chosen) > size / 50 else np.zeros(0, dtype=int)


def _pairs_within(starts: Array) -> tuple[Array, Array]:
    """All (i, j) with j <= i in one segment, given the segments' boundaries."""
    first = np.repeat(starts[:-1], np.diff(starts))
    counts = np.arange(starts[-1]) - first + 1
    if counts.sum() > _MOST_UPDATES:
        raise TooDenseError
    left = np.repeat(np.arange(starts[-1]), counts)
    return left, left - (np.cumsum(counts)[left] - 1 - np.arange(len(left)))


class SparseCholesky:
    """The plan of elimination for one triangle of a pattern, which includes the diagonal."""

    def __init__(self, size: int, rows: Array, columns: Array) -> None:
        self.size = size
        graph = sparse.csr_array((np.ones(len(rows), bool), (rows, columns)), (size, size))
        graph, self.tail, steps = graph + graph.T, np.arange(size), []
        while len(self.tail) and len(chosen := _independent_set(graph)):
            rest = np.setdiff1d(np.arange(len(self.tail)), chosen)
            links = graph[chosen][:, rest]
            owners = np.repeat(np.arange(len(chosen)), np.diff(links.indptr))
            pairs = _pairs_within(links.indptr)
            steps.append((self.tail[chosen], self.tail[rest[links.indices]], owners, pairs))
            graph, self.tail = (graph[rest][:, rest] + links.T @ links).tocsr(), self.tail[rest]
        if len(self.tail) > _MOST_DENSE:
            raise TooDenseError
        lower = sparse.tril(graph).nonzero()
        in_tail = self._key(*(self.tail[side] for side in lower))
        filled = [self._key(np.r_[p, below], np.r_[p, p[owners]]) for p, below, owners, _ in steps]
        self._keys = np.sort(np.concatenate([in_tail, *filled]))
        self.rounds = [self._round(*step) for step in steps]
        # Gathering is much quicker than scattering. The last entry is zero, and fills the gaps.
        self._sources = np.full(len(self._keys) + 1, len(rows))
        self._sources[self._find(rows, columns)] = np.arange(len(rows))
        self._tail_entries = np.full((len(self.tail),) * 2, len(self._keys))
        self._tail_entries[lower] = self._keys.searchsorted(in_tail)
        self._diagonal = self._find(np.arange(size), np.arange(size))
        updates, dense = sum(step.updates.elements for step in self.rounds), len(self.tail)
        self.elements = len(self._keys) + updates + dense**2  # that one matrix needs
        self.work = 5 * self.elements + dense**3 / 100

    def _key(self, rows: Array, columns: Array) -> Array:
        return np.maximum(rows, columns).astype(np.int64) * self.size + np.minimum(rows, columns)

    def _find(self, rows: Array, columns: Array) -> Array:
        return self._keys.searchsorted(self._key(rows, columns))

    def _round(
        self, pivots: Array, rows: Array, owners: Array, pairs: tuple[Array, Array]
    ) -> _Round:
        targets, slots = np.unique(self._find(rows[pairs[0]], rows[pairs[1]]), return_inverse=True)
        updates: _ByPairs | _ByProduct = _ByPairs(*pairs, _summing(slots, len(targets)))
        reached, places = np.unique(rows, return_inverse=True)
        if len(pivots) * len(reached) * (len(reached) + _PRODUCT_SPEED) < _PRODUCT_SPEED * len(
            slots
        ):
            lower, upper = reached.searchsorted(np.divmod(self._keys[targets], self.size))
            updates = _ByProduct((len(reached), len(pivots)), (places, owners), (lower, upper))
        return _Round(
            pivots,
            self._find(pivots, pivots),
            self._find(rows, pivots[owners]),
            rows,
            owners,
            targets,
            updates,
            _summing(rows, self.size),
            _summing(owners, len(pivots)),
        )

    def factorise(self, values: Array) -> "Factor":
        """`values` has a row for each entry of the pattern, and a column for each matrix."""
        entries = np.r_[values, np.zeros((1, values.shape[1]))].take(self._sources, axis=0)
        diagonal, roots, columns = entries[self._diagonal], np.empty_like(entries[: self.size]), []
        for step in self.rounds:
            roots[step.pivots] = root = np.sqrt(entries[step.diagonal])
            columns.append(column := entries.take(step.below, axis=0) / root.take(step.owners, 0))
            step.subtract(column, entries)
        dense = _dense_factors(np.ascontiguousarray(entries.T).take(self._tail_entries, axis=1))
        roots[self.tail] = dense.diagonal(axis1=1, axis2=2).T
        sound = (roots**2 > _LEAST_PIVOT * diagonal).all(axis=0)
        return Factor(self, roots, columns, dense, np.where(sound, np.log(roots).sum(0), np.nan))


def _dense_factors(matrices: Array) -> Array:
    """NaN where there is none. Only the lower triangles are read, and they may be overwritten."""
    if matrices.shape[1] <= _SMALL:
        with suppress(np.linalg.LinAlgError):  # then find out which of them failed
            return np.linalg.cholesky(matrices)
    for matrix in matrices:
        matrix.T[:], failure = linalg.lapack.dpotrf(matrix.T, overwrite_a=True)
        if failure:
            matrix[:] = np.nan
    return matrices


@dataclass(frozen=True)
class Factor:
    """L, with L L' equal to the matrix. One factor may serve any number of columns.

    `log_determinant` is that of L, and NaN if the matrix is not clearly positive definite.
    """

    plan: SparseCholesky
    roots: Array
    columns: list[Array]
    dense: Array
    log_determinant: Array

    def _solve_dense(self, x: Array, *, transpose: bool) -> Array:
        """Loop over the matrices or over their rows, whichever are fewer."""
        count, size, _ = self.dense.shape
        if count <= size:
            parts = zip(self.dense, np.split(x, count, axis=1), strict=True)
            trans = int(not transpose)  # the transposed view is in the order that BLAS reads
            return np.hstack([linalg.blas.dtrsm(1, f.T, b, trans_a=trans) for f, b in parts])
        lower = self.dense.transpose((2, 1, 0) if transpose else (1, 2, 0))
        for row in reversed(range(size)) if transpose else range(size):
            known = slice(row + 1, None) if transpose else slice(row)
            x[row] = (x[row] - (lower[row, known] * x[known]).sum(axis=0)) / lower[row, row]
        return x

    def solve(self, x: Array) -> Array:
        """L^-1 x, which takes a gradient to standard coordinates."""
        x, tail = x.copy(), self.plan.tail
        for step, column in zip(self.plan.rounds, self.columns, strict=True):
            x[step.pivots] = solved = x[step.pivots] / self.roots[step.pivots]
            x -= step.to_rows @ (column * solved[step.owners])
        x[tail] = self._solve_dense(x[tail], transpose=False)
        return x

    def solve_transposed(self, x: Array) -> Array:
        """L'^-1 x, which gives standard normals the inverse of the matrix as their covariance."""
        x, tail = x.copy(), self.plan.tail
        x[tail] = self._solve_dense(x[tail], transpose=True)
        for step, column in zip(self.plan.rounds[::-1], self.columns[::-1], strict=True):
            known = step.to_owners @ (column * x[step.rows])
            x[step.pivots] = (x[step.pivots] - known) / self.roots[step.pivots]
        return x

    def multiply_transposed(self, x: Array) -> Array:
        """L' x."""
        product, tail = self.roots * x, self.plan.tail
        for step, column in zip(self.plan.rounds, self.columns, strict=True):
            product[step.pivots] += step.to_owners @ (column * x[step.rows])
        product[tail] = (x[tail].T[:, None] @ self.dense)[:, 0].T
        return product
