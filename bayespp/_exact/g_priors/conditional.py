"""The normal linear model given its g's, at many values of them at once.

The intercept and log sigma are flat, and the coefficients of block k are Normal(0, g[k] sigma^2).
Those of the largest grouping are eliminated group by group, so the cost is linear in its size.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, special

from bayespp._core.arrays import Array
from bayespp._exact.mixtures import stretches
from bayespp._numerics.folds import fold_rows

_CHUNK = 400_000  # array elements
_JITTER = 1e-13  # keeps dependent columns positive definite at a huge g
_ROUNDING = 1e-28


class Blocks(NamedTuple):
    """The block of each `dense` column but the first, and of each group's `own` columns.

    g[k] ~ InverseGamma(1/2, scales[k]^2 / 2).
    """

    dense: Array
    own: Array
    groups: int
    scales: Array

    @property
    def sizes(self) -> Array:
        dense, own = (np.bincount(x, minlength=len(self.scales)) for x in (self.dense, self.own))
        return dense + self.groups * own


class Rows(NamedTuple):
    """Rows of the design. The first `dense` column is the intercept's.

    `own` multiplies the coefficients of the row's `group`. `unseen` is a sparse matrix for the
    effects of new groups, whose columns belong to `unseen_blocks`.
    """

    dense: Array
    group: Array
    own: Array
    unseen: Any = None
    unseen_blocks: Array = np.zeros(0, dtype=int)

    def take(self, rows: Array) -> "Rows":
        """For rows of the training data, which have no new groups."""
        return Rows(self.dense[rows], self.group[rows], self.own[rows])


class Draws(NamedTuple):
    log_g: Array
    sigma: Array
    dense: Array
    own: Array

    def curves(self, rows: Rows, rng: np.random.Generator) -> Array:
        """The mean at each row under each draw. Rows of one new group share its effect."""
        total = self.dense @ rows.dense.T
        for column, values in enumerate(rows.own.T):
            total += self.own[:, rows.group, column] * values
        if len(rows.unseen_blocks):
            scales = np.exp(self.log_g[:, rows.unseen_blocks] / 2) * self.sigma[:, None]
            total += (rows.unseen @ rng.normal(0, scales).T).T
        return total


def _add_to_diagonal(matrices: Array, values: Array, start: int = 0) -> None:
    places = np.arange(start, start + values.shape[-1])
    matrices[..., places, places] += values


def _log_determinant(factors: Array) -> Array:
    return 2 * np.log(np.diagonal(factors, 0, -2, -1)).sum(axis=-1)


def _inverse(factors: Array) -> Array:
    """Of lower triangular matrices. For many small ones this beats a call of LAPACK for each."""
    size = factors.shape[-1]
    if size > 12:
        return np.linalg.inv(factors)
    factors = np.ascontiguousarray(np.moveaxis(factors, (-2, -1), (0, 1)))
    inverse = np.zeros_like(factors)
    for i in range(size):
        inverse[i, :i] = -np.einsum("k...,kj...->j...", factors[i, :i], inverse[:i, :i])
        inverse[i, i] = 1
        inverse[i, : i + 1] /= factors[i, i]
    return np.ascontiguousarray(np.moveaxis(inverse, (0, 1), (-2, -1)))


class Conditional:
    """Each method takes log g, with one row for each value."""

    def __init__(self, rows: Rows, y: Array, blocks: Blocks) -> None:
        self.blocks, self.count, self.dof = blocks, len(y), len(y) - 1
        # Working with the residual from least squares keeps the digits of a close fit.
        gram = rows.dense.T @ rows.dense
        solver, rank = _pseudo_inverse(gram)
        self.start, left = np.zeros(len(gram)), y
        for _ in range(2):
            step = solver @ (left @ rows.dense)
            self.start, left = self.start + step, left - rows.dense @ step
        self.residual = float(left @ left)
        self.fits_exactly = (rank < len(y) or rank == 1) and self.residual <= _ROUNDING * (y @ y)
        columns = np.column_stack([rows.dense, left])
        self.gram = columns.T @ columns
        _add_to_diagonal(self.gram, _JITTER * np.diag(self.gram))
        self._summarise_groups(rows, columns)

    def _summarise_groups(self, rows: Rows, columns: Array) -> None:
        """Groups with the same design share a `pattern`, and a few stand-ins give their sums."""
        groups, size = self.blocks.groups, rows.own.shape[1]
        grams, self.cross = np.zeros((groups, size, size)), np.zeros((groups, size, len(self.gram)))
        for i, values in enumerate(rows.own.T):
            places = rows.group, np.arange(self.count)
            summed = sparse.csr_array((values, places), (groups, self.count))
            grams[:, i], self.cross[:, i] = summed @ rows.own, summed @ columns
        keys = np.c_[np.zeros(groups), grams.reshape(groups, -1).round(11) + 0.0]
        _, first, self.pattern, self.repeats = np.unique(keys, True, True, True, axis=0)
        self.patterns = grams[first]
        _add_to_diagonal(self.patterns, _JITTER * np.diagonal(self.patterns, 0, 1, 2))
        parts = [self.cross[each].reshape(len(each), -1) for each in fold_rows(self.pattern)]
        parts = [np.linalg.qr(x, "r") if len(x) > x.shape[1] > 0 else x for x in parts]
        self.stand_in_pattern = np.repeat(np.arange(len(parts)), list(map(len, parts)))
        self.stand_ins = np.vstack(parts).reshape(len(self.stand_in_pattern), size, len(self.gram))

    @property
    def work(self) -> int:
        """The array elements for one value of the g's."""
        return self.gram.size + 2 * self.stand_ins.size + 3 * self.patterns.size

    def _chunks(self, log_g: Array, more_work: int = 0) -> Iterator[Array]:
        step = max(1, _CHUNK // (self.work + more_work))
        return (log_g[start : start + step] for start in range(0, len(log_g), step))

    def _factorise(self, log_g: Array) -> tuple[Array, Array, Array]:
        """Each pattern's inverse factor, their log determinant, and the factor of what is left.

        The last diagonal entry of that factor is the root of the penalised sum of squares.
        """
        left = np.tile(self.gram, (len(log_g), 1, 1))
        own = np.tile(self.patterns, (len(log_g), 1, 1, 1))
        log_determinant = np.zeros(len(log_g))
        if len(self.blocks.own):
            _add_to_diagonal(own, np.exp(-log_g[:, None, self.blocks.own]))
            factors = np.linalg.cholesky(own)
            own, log_determinant = _inverse(factors), _log_determinant(factors) @ self.repeats
            white = own[:, self.stand_in_pattern] @ self.stand_ins
            white = white.reshape(len(log_g), -1, len(self.gram))
            left -= white.mT @ white
        precision = np.exp(-log_g[:, self.blocks.dense])
        _add_to_diagonal(left, precision, 1)
        left[:, -1, 1:-1] -= precision * self.start[1:]  # only the lower triangle is read
        left[:, -1, -1] += (1 + _JITTER) * precision @ self.start[1:] ** 2
        return own, log_determinant, np.linalg.cholesky(left)

    def noise(self, log_g: Array) -> Array:
        """The squared scale of sigma."""
        roots = [self._factorise(part)[2][:, -1, -1] for part in self._chunks(log_g)]
        return np.concatenate(roots) ** 2 / self.dof

    def log_likelihood(self, log_g: Array) -> Array:
        """log p(y | g)"""
        half, each = self.dof / 2, []
        for part in self._chunks(log_g):
            _, log_determinant, factor = self._factorise(part)
            log_determinant += _log_determinant(factor[:, :-1, :-1]) + part @ self.blocks.sizes
            each.append(-log_determinant / 2 - self.dof * np.log(factor[:, -1, -1]))
        return np.concatenate(each) + special.gammaln(half) - np.log(2) - half * np.log(np.pi)

    def at(self, log_g: Array, rows: Rows) -> tuple[Array, Array]:
        """Each row's mean, and its variance over sigma^2, in the shape (rows, values)."""
        cross, size = self.cross[rows.group], rows.own.shape[1]
        padded = np.c_[rows.dense, np.zeros(len(rows.dense))]
        centres, spreads = [], []
        for part in self._chunks(log_g, len(padded) * (size**2 + 2 * len(self.gram))):
            own, _, factor = self._factorise(part)
            left, spread = padded[None], np.zeros((len(part), len(padded)))
            if size:
                own = own[:, self.pattern[rows.group]]
                white = np.einsum("nmij,mj->nmi", own, rows.own)
                solved = np.einsum("nmij,nmi->mnj", own, white)
                left, spread = left - (solved @ cross).swapaxes(0, 1), np.sum(white**2, axis=2)
            white = left[..., :-1] @ _inverse(factor[:, :-1, :-1]).mT
            centres.append(np.einsum("nmi,ni->nm", white, factor[:, -1, :-1]) - left[..., -1])
            spreads.append(spread + np.einsum("nmi,nmi->nm", white, white))
        spread = np.concatenate(spreads).T
        if len(rows.unseen_blocks):
            each_block = rows.unseen.power(2) @ np.eye(log_g.shape[1])[rows.unseen_blocks]
            spread = spread + each_block @ np.exp(log_g).T
        return np.concatenate(centres).T + (rows.dense @ self.start)[:, None], spread

    def draw(self, log_g: Array, rng: np.random.Generator) -> Draws:
        parts = []
        for part in self._chunks(log_g, self.cross.size):
            own, _, factor = self._factorise(part)
            sigma = factor[:, -1, -1] * np.sqrt(stretches(self.dof, rng, len(part)) / self.dof)
            white = rng.normal(factor[:, -1, :-1], sigma[:, None])
            steps = np.linalg.solve(factor[:, :-1, :-1].mT, white[..., None])[..., 0]
            pull = np.einsum("jik,nk->nji", self.cross, np.c_[-steps, np.ones(len(part))])
            own = own[:, self.pattern]
            white = rng.normal(np.einsum("njik,njk->nji", own, pull), sigma[:, None, None])
            parts.append((sigma, self.start + steps, np.einsum("njki,njk->nji", own, white)))
        return Draws(log_g, *map(np.concatenate, zip(*parts, strict=True)))


def _pseudo_inverse(gram: Array) -> tuple[Array, int]:
    values, vectors = np.linalg.eigh(gram)
    kept = values > 1e-10 * values[-1]
    return (vectors[:, kept] / values[kept]) @ vectors[:, kept].T, int(kept.sum())
