"""The density of the normals given theta, with its gradient and the pattern of its curvature."""

from functools import lru_cache
from typing import Any

import numpy as np
from scipy import sparse, special

from bayespp._core.arrays import Array
from bayespp._core.interfaces.matrices import Matrices, Varying
from bayespp._numerics.glm.theta import ScalesAndPartials
from bayespp._numerics.sparse.cholesky import Factor, SparseCholesky


def _no_groups(rows: int) -> Varying:
    none = np.zeros(0, int)
    prior = ScalesAndPartials(np.zeros(0), np.zeros(0))
    return Varying(sparse.csr_array((rows, 0)), none, none, lambda theta: theta, prior)


@lru_cache(maxsize=32)
def _dense_plan(size: int) -> SparseCholesky:
    return SparseCholesky(size, *np.tril_indices(size))


class Latent:
    """Arrays have their draws last. The fixed columns have kind 0, whose loading is always 1."""

    def __init__(self, matrices: Matrices) -> None:
        self.fixed, (rows, self.width) = matrices.fixed, matrices.fixed.shape
        self.varying = varying = matrices.varying or _no_groups(rows)
        self.y, self.offset = (1.0 * x[:, None] for x in (matrices.y, matrices.offset))
        self.trials = None if matrices.trials is None else 1.0 * matrices.trials[:, None]
        self.normals = np.r_[np.arange(self.width), self.width + varying.normals]
        self.kinds = np.r_[np.zeros(self.width, int), 1 + varying.kinds]
        self.size, count = int(self.normals.max()) + 1, len(self.normals)
        self.transposed = varying.columns.T.tocsr()
        self._summing = sparse.csr_array((np.ones(count), (self.normals, np.arange(count))))
        self._constant = -special.gammaln(self.y + 1).sum()
        if (n := self.trials) is not None:
            self._constant += (special.gammaln(n + 1) - special.gammaln(n - self.y + 1)).sum()
        self._observed = self.by_column(self.y)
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

    def predictor(self, loadings: Array, u: Array) -> Array:
        eta = self.fixed @ u[: self.width]
        if self.size > self.width:
            eta += self.varying.columns @ (loadings[self.kinds] * u[self.normals])[self.width :]
        return eta

    def by_column(self, values: Array) -> Array:
        return np.concatenate([self.fixed.T @ values, self.transposed @ values])

    def by_normal(self, loadings: Array, by_column: Array) -> Array:
        return self._summing @ (loadings[self.kinds] * by_column)

    def _expected(self, eta: Array) -> Array:
        if self.trials is None:
            return np.exp(eta + self.offset)
        odds = np.subtract(-self.offset, eta)  # in place from here, since this is most of the work
        np.exp(odds, out=odds)
        odds += 1
        return np.divide(self.trials, odds, out=odds)

    def log_likelihood(self, eta: Array) -> Array:
        """This overwrites eta."""
        eta += self.offset
        value = self._constant + self.y[:, 0] @ eta
        if self.trials is None:
            return value - np.exp(eta, out=eta).sum(axis=0)
        # log(1 + e^eta) = (eta + |eta|) / 2 + log(1 + e^-|eta|). np.logaddexp is much slower.
        trials = self.trials[:, 0]
        value -= (trials @ eta + trials @ np.abs(eta, out=eta)) / 2
        np.exp(np.negative(eta, out=eta), out=eta)
        eta += 1
        return value - trials @ np.log(eta, out=eta)

    def value(self, loadings: Array, u: Array) -> Array:
        """The log of the likelihood times exp(-u'u / 2)."""
        return self.log_likelihood(self.predictor(loadings, u)) - (u**2).sum(axis=0) / 2

    def gradient(self, loadings: Array, u: Array) -> Array:
        expected = self.by_column(self._expected(self.predictor(loadings, u)))
        return self.by_normal(loadings, self._observed - expected) - u

    def slope_and_curvature(self, eta: Array) -> tuple[Array, Array]:
        """Of each row's log likelihood, with the curvature's sign turned."""
        mean = self._expected(eta)
        curvature = mean if self.trials is None else mean * (1 - mean / self.trials.clip(1))
        return self.y - mean, curvature

    def products(self, loadings: Array) -> Array:
        return loadings[self._kind_pairs].prod(axis=0)

    def precision_terms(self, precisions: Array) -> Any:
        """Takes the `products` to the entries of the precision that rows of these weights give."""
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
