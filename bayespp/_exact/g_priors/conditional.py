"""The normal linear model given its g's, at many values of them at once.

The intercept and log sigma are flat, and the coefficients of block k are Normal(0, g[k] sigma^2).
Those of the largest grouping are eliminated group by group, so the cost is linear in its size.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse, special

from bayespp._core.arrays import Array
from bayespp._exact.g_priors.blocks import Blocks, Rows
from bayespp._exact.mixtures import stretches
from bayespp._numerics.folds import fold_rows

_CHUNK = 400_000  # array elements
_JITTER = 1e-13  # keeps dependent columns positive definite at a huge g
_ROUNDING = 1e-28
_SPARSE_SHARE, _MOST_SMALL, _MOST_REMEMBERED = 0.05, 30, 4096
_FLAT = 700.0  # a log g at which the prior's precision is nil


class CoefficientDraws(NamedTuple):
    hyper: Array
    sigma: Array
    dense: Array
    own: Array

    def curves(self, rows: Rows, rng: np.random.Generator) -> Array:
        """The mean at each row under each draw. Rows of one new group share its effect."""
        total = self.dense @ rows.dense.T
        for column, values in enumerate(rows.own.T):
            total += self.own[:, rows.group, column] * values
        if rows.across is not None:
            total += self.own[..., 0] @ rows.across.T
        if len(rows.unseen_blocks):
            total += rows.unseen_effects(self.hyper, rng) * self.sigma[:, None]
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


def _products(parts: list[Array], width: int) -> sparse.csc_array:
    """For each pattern and each two own columns, the flattened product of their cross terms."""
    by_column = [[sparse.csr_array(x) for x in np.split(x, x.shape[1] // width, 1)] for x in parts]
    each = [(a.T @ b).reshape(-1, 1).tocsc() for own in by_column for a in own for b in own]
    return sparse.hstack(each, format="csc")


class GivenScales:
    """Each method takes the hyperparameters, with one row for each value. `sigma` may be known."""

    def __init__(self, rows: Rows, y: Array, blocks: Blocks, sigma: float | None = None) -> None:
        self.blocks, self.count, self.sigma = blocks, len(y), sigma
        self.dof, self._log_jacobian = np.inf if sigma else len(y) - 1, 0.0
        if np.ndim(sds := rows.relative_sd):
            rows = rows._replace(dense=rows.dense / sds[:, None], own=rows.own / sds[:, None])
            y, self._log_jacobian = y / sds, -np.log(sds).sum()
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
        self._complements: dict[bytes, tuple[float, Array]] = {}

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
        is_sparse = np.count_nonzero(self.cross) < _SPARSE_SHARE * self.cross.size
        self.products = _products(parts, len(self.gram)) if is_sparse else None
        parts = [x[:0] for x in parts] if is_sparse else parts
        parts = [np.linalg.qr(x, "r") if len(x) > x.shape[1] > 0 else x for x in parts]
        self.stand_in_pattern = np.repeat(np.arange(len(parts)), list(map(len, parts)))
        self.stand_ins = np.vstack(parts).reshape(len(self.stand_in_pattern), size, len(self.gram))

    @property
    def work(self) -> int:
        """The array elements for one value of the g's."""
        return self.gram.size + 2 * self.stand_ins.size + 3 * self.patterns.size

    def _chunks(self, hyper: Array, work: int) -> Iterator[Array]:
        step = max(1, _CHUNK // work)
        return (hyper[start : start + step] for start in range(0, len(hyper), step))

    def _add_priors(self, hyper: Array, dense: Array, own: Array) -> Array:
        """Add the prior precisions in place, and give the log determinant of the covariance."""
        blocks, start = self.blocks, self.start
        precision, own_precision = (np.exp(-hyper[:, x]) for x in (blocks.dense, blocks.own))
        log_determinant = hyper[:, : len(blocks.scales)] @ blocks.sizes
        pull = np.zeros((len(hyper), len(start)))  # the precision times the start
        for each in blocks.correlated:
            inverse = _inverse(factors := each.factors(hyper))
            matrix, at = inverse.mT @ inverse, each.places
            _add_to_diagonal(matrix, _JITTER * np.diagonal(matrix, 0, 1, 2))
            of_correlations = _log_determinant(factors) - hyper[:, each.blocks].sum(axis=1)
            log_determinant += of_correlations * (blocks.groups if each.is_own else len(at))
            if each.is_own:
                own[..., at.T, at] += matrix[:, None]
                own_precision[:, at] = 0
            else:
                dense[:, at[:, :, None], at[:, None]] += matrix[:, None]
                precision[:, at - 1], pull[:, at] = 0, start[at] @ matrix
        _add_to_diagonal(own, own_precision[:, None])
        _add_to_diagonal(dense, precision, 1)
        pull[:, 1:] += precision * start[1:]
        dense[:, -1, :-1] -= pull  # only the lower triangle is read
        dense[:, -1, -1] += (1 + _JITTER) * pull @ start
        return log_determinant

    def _without_groups(self, hyper: Array) -> tuple[Array, Array, Array]:
        """Each pattern's inverse factor, the log determinant so far, and what is left."""
        left = self.gram[None].repeat(len(hyper), axis=0)
        own = self.patterns[None].repeat(len(hyper), axis=0)
        log_determinant = self._add_priors(hyper, left, own)
        if len(self.blocks.own):
            factors = np.linalg.cholesky(own)
            own = _inverse(factors)
            log_determinant += _log_determinant(factors) @ self.repeats
            if self.products is None:
                white = own[:, self.stand_in_pattern] @ self.stand_ins
                white = white.reshape(len(hyper), -1, len(self.gram))
                left -= white.mT @ white
            else:
                covariances = (own.mT @ own).reshape(len(hyper), -1)
                left -= (self.products @ covariances.T).T.reshape(left.shape)
        return own, log_determinant, left

    def _factorise(self, hyper: Array) -> tuple[Array, Array, Array]:
        """What is left is factorised. It ends in the root of the penalised sum of squares."""
        own, log_determinant, left = self._without_groups(hyper)
        return own, log_determinant, np.linalg.cholesky(left)

    @cached_property
    def _small_blocks(self) -> Array:
        """Those whose g's can change without a new factor of a large crossed grouping."""
        blocks = self.blocks
        counts = np.bincount(blocks.dense, minlength=len(blocks.scales))
        tied = np.concatenate([blocks.own, *(each.blocks for each in blocks.correlated)])
        small = np.setdiff1d(np.flatnonzero(counts <= _MOST_SMALL), tied)
        is_worth_it = counts[small].sum() <= _MOST_SMALL < len(blocks.dense) / 4
        return small if is_worth_it else small[:0]

    def _without_large_blocks(self, hyper: Array, kept: Array) -> tuple[float, Array]:
        """The log determinant, and the Schur complement of the `kept` columns. One value only."""
        if (key := hyper.tobytes()) not in self._complements:
            _, (log_determinant,), (left,) = self._without_groups(hyper[None])
            left[:, -1] = left[-1]
            large = np.setdiff1d(np.arange(len(left)), kept)
            # The transposed view is in the order that LAPACK reads.
            block = left.take(large, axis=0).take(large, axis=1).T
            factor, failure = linalg.lapack.dpotrf(block, overwrite_a=True, clean=False)
            if failure:
                raise np.linalg.LinAlgError("the precision is not positive definite")
            white = linalg.blas.dtrsm(1, factor, left[kept][:, large].T, trans_a=True)
            found = (
                log_determinant + _log_determinant(factor),
                left[kept][:, kept] - white.T @ white,
            )
            if len(self._complements) > _MOST_REMEMBERED:
                self._complements.clear()
            self._complements[key] = found
        return self._complements[key]

    def _determinant_and_root(self, hyper: Array) -> tuple[Array, Array]:
        """The whole log determinant, and the root of the penalised sum of squares."""
        if not len(small := self._small_blocks):
            _, log_determinant, factor = self._factorise(hyper)
        else:  # nodes of a lattice share most of the work
            at = 1 + np.flatnonzero(np.isin(self.blocks.dense, small))
            flat, kept = hyper.copy(), np.r_[0, at, len(self.start)]
            flat[:, small] = _FLAT
            shared = [self._without_large_blocks(row, kept) for row in flat]
            log_determinant, left = map(np.array, zip(*shared, strict=True))
            log_determinant += (hyper - flat)[:, small] @ self.blocks.sizes[small]
            _add_to_diagonal(left, precision := np.exp(-hyper[:, self.blocks.dense[at - 1]]), 1)
            left[:, -1, 1:-1] -= (pull := precision * self.start[at])
            left[:, -1, -1] += (1 + _JITTER) * pull @ self.start[at]
            factor = np.linalg.cholesky(left)
        return log_determinant + _log_determinant(factor[:, :-1, :-1]), factor[:, -1, -1]

    def _determinants_and_roots(self, hyper: Array) -> Array:
        work = self.work
        if len(small := self._small_blocks):  # then a value takes only a small matrix
            work = (2 + int(self.blocks.sizes[small].sum())) ** 2
        return np.hstack([self._determinant_and_root(part) for part in self._chunks(hyper, work)])

    def noise(self, hyper: Array) -> Array:
        """The squared scale of sigma."""
        if self.sigma:
            return np.full(len(hyper), self.sigma**2)
        return self._determinants_and_roots(hyper)[1] ** 2 / self.dof

    def log_likelihood(self, hyper: Array) -> Array:
        """log p(y | g)"""
        half, (log_determinants, roots) = (self.count - 1) / 2, self._determinants_and_roots(hyper)
        if self.sigma:
            constant = self._log_jacobian - half * np.log(2 * np.pi * self.sigma**2)
            return constant - (log_determinants + (roots / self.sigma) ** 2) / 2
        constant = special.gammaln(half) - np.log(2) - half * np.log(np.pi)
        return constant - log_determinants / 2 - self.dof * np.log(roots)

    def at(self, hyper: Array, rows: Rows) -> tuple[Array, Array]:
        """Each row's mean, and its variance over sigma^2, in the shape (rows, values)."""
        cross, size = self.cross[rows.group], rows.own.shape[1]
        padded = np.c_[rows.dense, np.zeros(len(rows.dense))]
        centres, spreads, squares = [], [], np.square(0 if rows.across is None else rows.across)
        for part in self._chunks(hyper, self.work + len(padded) * (size**2 + 2 * len(self.gram))):
            own, _, factor = self._factorise(part)
            left, spread = padded[None], np.zeros((len(part), len(padded)))
            if rows.across is not None:
                variances = own[:, self.pattern, 0, 0] ** 2
                left = left - rows.across @ (variances[..., None] * self.cross[:, 0])
                spread = variances @ squares.T
            elif size:
                own = own[:, self.pattern[rows.group]]
                white = np.einsum("nmij,mj->nmi", own, rows.own)
                solved = np.einsum("nmij,nmi->mnj", own, white)
                left, spread = left - (solved @ cross).swapaxes(0, 1), np.sum(white**2, axis=2)
            white = left[..., :-1] @ _inverse(factor[:, :-1, :-1]).mT
            centres.append(np.einsum("nmi,ni->nm", white, factor[:, -1, :-1]) - left[..., -1])
            spreads.append(spread + np.einsum("nmi,nmi->nm", white, white))
        spread = np.concatenate(spreads).T
        if len(rows.unseen_blocks):
            spread = spread + rows.unseen_spread(hyper)
        return np.concatenate(centres).T + (rows.dense @ self.start)[:, None], spread

    def draw(self, hyper: Array, rng: np.random.Generator) -> CoefficientDraws:
        parts = []
        for part in self._chunks(hyper, self.work + self.cross.size):
            own, _, factor = self._factorise(part)
            sigma = factor[:, -1, -1] * np.sqrt(stretches(self.dof, rng, len(part)) / self.dof)
            sigma = np.full(len(part), self.sigma) if self.sigma else sigma
            white = rng.normal(factor[:, -1, :-1], sigma[:, None])
            steps = np.linalg.solve(factor[:, :-1, :-1].mT, white[..., None])[..., 0]
            pull = np.einsum("jik,nk->nji", self.cross, np.c_[-steps, np.ones(len(part))])
            own = own[:, self.pattern]
            white = rng.normal(np.einsum("njik,njk->nji", own, pull), sigma[:, None, None])
            parts.append((sigma, self.start + steps, np.einsum("njki,njk->nji", own, white)))
        return CoefficientDraws(hyper, *map(np.concatenate, zip(*parts, strict=True)))


def _pseudo_inverse(gram: Array) -> tuple[Array, int]:
    values, vectors = np.linalg.eigh(gram)
    kept = values > 1e-10 * values[-1]
    return (vectors[:, kept] / values[kept]) @ vectors[:, kept].T, int(kept.sum())
