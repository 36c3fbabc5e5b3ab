"""The density of the normals given theta, with its gradient and the pattern of its curvature."""

from functools import lru_cache
from typing import Any

import numpy as np
from scipy import sparse

from bayespp._core.arrays import Array
from bayespp._core.interfaces.matrices import Matrices, Varying
from bayespp._numerics.glm.classes import ClassPairs
from bayespp._numerics.glm.theta import ScalesAndPartials
from bayespp._numerics.sparse.cholesky import Factor, SparseCholesky


def _no_groups(rows: int) -> Varying:
    none = np.zeros(0, int)
    prior = ScalesAndPartials(*np.zeros((3, 0)))
    return Varying(sparse.csr_array((rows, 0)), none, none, lambda theta: theta, prior)


@lru_cache(maxsize=32)
def _dense_plan(size: int) -> SparseCholesky:
    return SparseCholesky(size, *np.tril_indices(size))


class Latent:
    """Arrays have their draws last. The loading of kind 0 is always 1."""

    def __init__(self, matrices: Matrices) -> None:
        self.fixed, (rows, self.width) = matrices.fixed, matrices.fixed.shape
        self.varying = varying = matrices.varying or _no_groups(rows)
        self.likelihood, self.is_dispersed = matrices.kernel, matrices.kernel.is_dispersed
        self.y, self.offset = self.likelihood.y, 1.0 * matrices.offset[:, None]
        self.normals = np.r_[np.arange(self.width), self.width + varying.normals]
        of_fixed = np.full(self.width, -1) if varying.of_fixed is None else varying.of_fixed
        self.kinds = 1 + np.r_[of_fixed, varying.kinds]
        self.size, count = int(self.normals.max()) + 1, len(self.normals)
        self.transposed = varying.columns.T.tocsr()
        self._summing = sparse.csr_array((np.ones(count), (self.normals, np.arange(count))))
        self._observed = self.by_column(self.y)
        self.is_dense = self.size == self.width and not varying.prior.scales  # with no groups
        self._plan_precision()

    def _plan_precision(self) -> None:
        """Each pair of columns that share a row adds to one entry of the lower triangle."""
        self._linked = (abs(self.transposed) @ abs(self.varying.columns)).nonzero()
        beside_fixed = np.indices((len(self.normals), self.width)).reshape(2, -1)
        pairs = np.c_[beside_fixed, self.width + np.array(self._linked)]
        rows, columns = self.normals[pairs]
        self._is_lower = rows >= columns
        keys = (rows * self.size + columns)[self._is_lower]
        diagonal = np.arange(self.size) * (self.size + 1)
        entries = np.union1d(keys, diagonal)
        self._slots, self._diagonal = entries.searchsorted(keys), entries.searchsorted(diagonal)
        self._entry_count, kinds = len(entries), self.kinds[pairs[:, self._is_lower]]
        self._kind_pairs, self._pair_of = np.unique(kinds, return_inverse=True, axis=1)
        self.cholesky = (
            SparseCholesky(self.size, *np.divmod(entries, self.size))
            if self.size > self.width
            else _dense_plan(self.size)
        )

    def loadings(self, theta: Array) -> Array:
        return np.vstack([np.ones(theta.shape[1]), self.varying.loadings(theta)])

    def size_of(self, theta: Array) -> Array:
        """How wide the effects are, on any increasing scale."""
        scales = self.varying.prior.scales
        return np.linalg.norm(theta[:scales], axis=0) if scales else theta[:1].sum(axis=0)

    def predictor(self, loadings: Array, u: Array, *, is_for_sites: bool = True) -> Array:
        """Of pairs of classes, the likelihood reads fewer rows than its sites do."""
        weights = loadings[self.kinds[: self.width]] * u[: self.width]
        if isinstance(self.fixed, ClassPairs):
            return self.fixed.times(weights, every_pair=is_for_sites)
        eta = self.fixed @ weights
        if self.size > self.width:
            eta += self.varying.columns @ (loadings[self.kinds] * u[self.normals])[self.width :]
        return eta

    def by_column(self, values: Array) -> Array:
        if isinstance(self.fixed, ClassPairs):
            return self.fixed.by_column(values)
        return np.concatenate([self.fixed.T @ values, self.transposed @ values])

    def by_normal(self, loadings: Array, by_column: Array) -> Array:
        return self._summing @ (loadings[self.kinds] * by_column)

    def log_likelihood(self, eta: Array, loadings: Array) -> Array:
        """This overwrites eta."""
        eta += self.offset[: len(eta)]
        return self.likelihood.log_likelihood(eta, loadings[-1])

    def value(self, loadings: Array, u: Array) -> Array:
        """The log of the likelihood times exp(-u'u / 2)."""
        eta = self.predictor(loadings, u, is_for_sites=False)
        return self.log_likelihood(eta, loadings) - (u**2).sum(axis=0) / 2

    def gradient(self, loadings: Array, u: Array) -> Array:
        eta = self.predictor(loadings, u, is_for_sites=False)
        eta += self.offset[: len(eta)]
        expected = self.by_column(self.likelihood.expected(eta, loadings[-1]))
        return self.by_normal(loadings, self._observed - expected) - u

    def products(self, loadings: Array) -> Array:
        return loadings[self._kind_pairs].prod(axis=0)

    def precision_terms(self, precisions: Array) -> Any:
        """Takes the `products` to the entries of the precision that rows of these weights give."""
        if isinstance(self.fixed, ClassPairs):
            values = self.fixed.gram(precisions).ravel()
        else:
            values = self.by_column(precisions[:, None] * self.fixed).ravel()
        if len(self._linked[0]):
            among = self.transposed @ self.varying.columns.multiply(precisions[:, None])
            values = np.r_[values, among[self._linked]]
        shape = self._entry_count, self._kind_pairs.shape[1]
        return sparse.csr_array((values[self._is_lower], (self._slots, self._pair_of)), shape)

    def factor(self, entries: Array) -> Factor:
        """The prior's precision is added, in place."""
        entries[self._diagonal] += 1
        return self.cholesky.factorise(entries)
