"""A softmax regression as a generalised linear model whose rows are pairs of classes.

The softmax's curvature is the sum over pairs of p[j] p[k] (e[j] - e[k]) (e[j] - e[k])'. So with a
row for the log odds of each pair, it is diagonal, like that of any other likelihood. The rows go
pair by pair, and those against the first class come first.
"""

import numpy as np
from scipy import special

from bayespp._core.arrays import Array
from bayespp._numerics.glm.kernels import GlmKernel


class ClassPairs:
    """The Kronecker product of some `columns` and of the pairs' differences in `contrasts`."""

    def __init__(self, columns: Array, contrasts: Array) -> None:
        first, second = np.triu_indices(contrasts.shape[1], 1)
        self.columns, self.pairs = columns, (contrasts[:, second] - contrasts[:, first]).T
        self.shape = len(self.pairs) * len(columns), columns.shape[1] * len(contrasts)

    def __len__(self) -> int:
        return self.shape[0]

    def times(self, weights: Array, *, every_pair: bool) -> Array:
        """Unless it is for `every_pair`, only those against the first class."""
        by_contrast = weights.reshape(self.columns.shape[1], count := self.pairs.shape[1], -1)
        each, pairs = (
            self.columns @ by_contrast.swapaxes(0, 1),
            self.pairs[: None if every_pair else count],
        )
        return (pairs @ each.reshape(count, -1)).reshape(-1, weights.shape[1])

    def by_column(self, values: Array) -> Array:
        """The transpose times these, which may lack the later pairs."""
        pairs = self.pairs[: len(values) // len(self.columns)]
        each = pairs.T @ values.reshape(len(pairs), -1)
        each = self.columns.T @ each.reshape(len(each), len(self.columns), -1)
        return each.swapaxes(0, 1).reshape(self.shape[1], -1)

    def gram(self, weights: Array) -> Array:
        by_pair = [
            (self.columns.T * x) @ self.columns for x in weights.reshape(len(self.pairs), -1)
        ]
        found = np.einsum("pij,pa,pb->iajb", by_pair, self.pairs, self.pairs, optimize=True)
        return found.reshape(self.shape[1], -1)


class Softmax(GlmKernel):
    """The likelihood reads only the log odds against the first class."""

    couples_rows = True

    def __init__(self, y: Array, classes: int) -> None:
        self._pairs, self._rows = np.triu_indices(classes, 1), len(y)
        self._read = (classes - 1) * len(y)
        super().__init__(((self._pairs[0] == 0)[:, None] & (self._pairs[1][:, None] == y)).ravel())

    def start(self) -> Array:
        return 0 * self.y

    def _odds(self, eta: Array) -> Array:
        return np.exp(eta[: self._read].clip(max=600)).reshape(-1, self._rows, eta.shape[1])

    def expected(self, eta: Array, dispersion: Array) -> Array:
        odds = self._odds(eta)
        odds /= 1 + odds.sum(axis=0)
        eta[: self._read], eta[self._read :] = odds.reshape(self._read, -1), 0
        return eta

    def curvature(self, eta: Array, dispersion: Array) -> Array:
        scores = eta[: self._read].reshape(-1, self._rows, eta.shape[1])
        chances = special.softmax(np.r_[0 * scores[:1], scores], axis=0)
        return (chances[self._pairs[0]] * chances[self._pairs[1]]).reshape(eta.shape)

    def by_row(self, eta: Array, dispersion: Array) -> Array:
        values = self.y * eta
        values[: self._rows] -= np.log1p(self._odds(eta).sum(axis=0))
        return np.where(eta < 600, values, -np.inf)

    def log_likelihood(self, eta: Array, dispersion: Array) -> Array:
        value = self.y[: self._read, 0] @ eta[: self._read]
        value -= np.log1p(self._odds(eta).sum(axis=0)).sum(axis=0)
        return np.where(eta[: self._read].max(axis=0) < 600, value, -np.inf)
