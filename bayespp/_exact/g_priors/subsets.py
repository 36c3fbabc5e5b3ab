"""Many regressions on numeric columns at once. Each has one g, so R^2 and size decide it.

BF(g) = (1 + n g)^((n - 1 - k) / 2) (1 + n g (1 - R^2))^(-(n - 1) / 2), as in Liang et al. (2008).
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from bayespp._core.arrays import Array

LEAST_RESIDUAL = 1e-12  # of 1 - R^2
_TABLE_STEP = 0.03
_MOST_CELLS = 1_000_000


class AveragedMoments(NamedTuple):
    """Of the coefficients, and of sigma^2, over many models."""

    mean: Array
    covariance: Array
    noise: float


class SubsetEvidence:
    """For so many `rows` and up to so many `columns`, with g ~ InverseGamma(1/2, scale^2 / 2)."""

    def __init__(self, rows: int, scale: float, columns: int) -> None:
        self.rows, self.scale, self._tabulated = rows, scale, np.zeros(columns + 1, dtype=bool)
        pieces = int(np.arcsinh(-np.log(LEAST_RESIDUAL) * rows) / _TABLE_STEP) + 5
        self._pieces = np.zeros((4, columns + 1, pieces))

    def _over_g(self, residuals: Array, size: int) -> tuple[Array, Array]:
        """Nodes n g of the trapezoid rule in log g, and the log terms for each 1 - R^2."""
        n, step = self.rows, min(0.4, (size + 1) ** -0.5)
        prior_mode, data_mode = 2 * np.log(self.scale), -np.log(residuals.min())
        highest = max(prior_mode, data_mode) + 4 + 60 / (size + 1)
        log_g = np.arange(prior_mode - 5 - np.log(size + 1), highest, step)
        half, signal = self.scale**2 / 2 * np.exp(-log_g), n * np.exp(log_g)
        shared = np.log(step**2 * half / np.pi) / 2 - half + (n - 1 - size) / 2 * np.log1p(signal)
        return signal, shared - (n - 1) / 2 * np.log1p(signal * residuals[:, None])

    def _tabulate(self, size: int) -> None:
        """Fit a cubic spline to what is left of the log Bayes factor without its asymptote."""
        from scipy.interpolate import CubicSpline

        knots = np.arange(self._pieces.shape[2] + 1)
        gains = np.sinh(knots * _TABLE_STEP) * (size + 1) / self.rows
        # The last pieces lie past the least residual, and are never read.
        gains = gains[: np.searchsorted(gains, -np.log(LEAST_RESIDUAL)) + 4]
        values = special.logsumexp(self._over_g(np.exp(-gains), size)[1], axis=1) * (size > 0)
        values -= (self.rows - 1 - size) / 2 * gains
        self._pieces[:, size, : len(gains) - 1] = CubicSpline(knots[: len(gains)], values).c
        self._tabulated[size] = True

    def log_bayes_factor(self, residuals: Array, sizes: Array) -> Array:
        """Against the intercept alone, for models with these 1 - R^2 and numbers of columns."""
        if not (known := self._tabulated[sizes]).all():
            for size in np.unique(sizes[~known]):
                self._tabulate(size)
        gains = -np.log(residuals.clip(LEAST_RESIDUAL, 1))
        places = np.arcsinh(gains * self.rows / (sizes + 1)) / _TABLE_STEP
        piece = places.astype(int)
        t, flat = places - piece, self._pieces.reshape(4, -1)
        a, b, c, d = flat.take(sizes * self._pieces.shape[2] + piece, axis=1)
        return ((a * t + b) * t + c) * t + d + (self.rows - 1 - sizes) / 2 * gains

    def _moments_of(self, gram: Array, used: Array) -> tuple[Array, Array, Array]:
        """Each model's mean and second moments, and its mean of sigma^2."""
        inverse, cross = np.linalg.inv(gram[used[:, :, None], used[:, None]]), gram[-1][used]
        fitted = np.einsum("mij,mj->mi", inverse, cross)
        residuals = (1 - np.sum(fitted * cross, axis=1)).clip(LEAST_RESIDUAL, 1)
        signal, terms = self._over_g(residuals, used.shape[1])
        weights, kept = special.softmax(terms, axis=1), signal / (1 + signal)
        noise = weights * (1 + signal * residuals[:, None]) / (1 + signal) / (self.rows - 3)
        second = (noise @ kept)[:, None, None] * inverse
        second += np.einsum("m,mi,mj->mij", weights @ kept**2, fitted, fitted)
        return (weights @ kept)[:, None] * fitted, second, noise.sum(axis=1)

    def average(self, gram: Array, masks: Array, weights: Array) -> AveragedMoments:
        """`gram` has the correlations of the columns and the response. `masks` picks columns."""
        mean, second, noise = np.zeros(len(gram) - 1), np.zeros_like(gram[1:, 1:]), 0.0
        sizes = masks.sum(axis=1)
        for size in np.unique(sizes):
            models = np.flatnonzero(sizes == size)
            for some in np.array_split(models, 1 + len(models) * (size**2 + 200) // _MOST_CELLS):
                used, own = np.nonzero(masks[some])[1].reshape(len(some), size), weights[some]
                means, seconds, noises = self._moments_of(gram, used)
                np.add.at(mean, used, own[:, None] * means)
                np.add.at(second, (used[:, :, None], used[:, None]), own[:, None, None] * seconds)
                noise += own @ noises
        return AveragedMoments(mean, second - np.outer(mean, mean), noise)
