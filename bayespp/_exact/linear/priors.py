"""The normal linear model, whose evidence is one integral under each of its priors.

Given one hyperparameter, both priors leave independent coefficients in a fixed basis.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg, special

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.interfaces.closed_form import ModeMass
from bayespp._exact.quadrature import TrapezoidRule

_LOG_2PI = np.log(2 * np.pi)
_ROUNDING = 16 * np.finfo(float).eps


@dataclass(frozen=True)
class LeastSquares:
    """A fit on orthogonal columns of mean square 1, of which the first is constant."""

    rows: int
    coefficients: Array
    residual: float  # the sum of squares
    exact: bool  # whether the residual is rounding error alone


def nested_least_squares(basis: Array, y: Array) -> list[LeastSquares]:
    """Fit the first row of `basis`, then the first two, and so on."""
    coefficients, left = np.zeros(len(basis)), y
    for _ in range(2):  # the second pass recovers the digits that a large mean hides
        step = basis @ left / len(y)
        coefficients, left = coefficients + step, left - step @ basis
    # Summing upwards from the smallest residual avoids cancellation.
    residuals = left @ left + len(y) * np.r_[np.cumsum(coefficients[:0:-1] ** 2)[::-1], 0]
    rounding = _ROUNDING**2 * (y @ y)
    return [
        LeastSquares(len(y), coefficients[: j + 1], float(residual), bool(residual <= rounding))
        for j, residual in enumerate(residuals)
    ]


class ConditionalMoments(NamedTuple):
    """The posterior for each value of the hyperparameter, one in each row.

    With finite degrees of freedom the variances are squared scales of Student-t distributions.
    """

    means: Array
    variances: Array
    noise: Array


class LinearPrior(ABC):
    """A prior, updated by a fit. `rotation` takes its coefficients to those of the fit.

    `to_weights` takes them to those on which the prior is stated, with the width `scale`.
    """

    dof, scale = np.inf, 1.0
    rotation: Array
    to_weights: Array
    limits: tuple[float, float] | None = None  # of the hyperparameter, if there is one

    def __init__(self, fit: LeastSquares, noise_sd: float | None) -> None:
        self.fit, self.noise_sd = fit, noise_sd

    @abstractmethod
    def log_joint(self, hyper: Array) -> Array:
        """log p(y, hyperparameter)"""

    @abstractmethod
    def given(self, hyper: Array) -> ConditionalMoments: ...

    @abstractmethod
    def mode(self) -> tuple[Array, float]:
        """The coefficients and sigma at the joint mode, with log sigma as the parameter."""

    @abstractmethod
    def prior_at(self, coefficients: Array, sigma: float) -> tuple[float, Array]:
        """The log prior, and minus its Hessian in (coefficients / this sigma, log sigma)."""

    def laplace(self) -> ModeMass:
        _ = self.hyper  # refuses an exact fit
        (coefficients, sigma), n = self.mode(), self.fit.rows
        misses = (self.rotation @ coefficients - self.fit.coefficients) / sigma
        squares = self.fit.residual / sigma**2 + n * misses @ misses
        log_likelihood = -(squares + n * _LOG_2PI) / 2 - n * np.log(sigma)
        log_prior, curvature = self.prior_at(coefficients, sigma)
        size = len(coefficients)
        curvature[range(size), range(size)] += n * np.sum(self.rotation**2, axis=0)
        curvature[-1, :-1] -= 2 * n * misses @ self.rotation
        curvature[:-1, -1] = curvature[-1, :-1]
        curvature[-1, -1] += 2 * squares
        dimension = size + (self.noise_sd is None)
        log_volume = (
            size * np.log(sigma) - np.linalg.slogdet(curvature[:dimension, :dimension])[1] / 2
        )
        log_mass = log_likelihood + log_prior + log_volume + dimension / 2 * _LOG_2PI
        return ModeMass(float(log_mass), float(log_likelihood), dimension)

    @cached_property
    def hyper(self) -> TrapezoidRule | None:
        if self.noise_sd is None and self.fit.exact:
            raise ModelError(
                "The fit is exact, with zero residual, so the noise cannot be estimated and the "
                "evidence is unbounded. Give the noise level as noise_sd."
            )
        with np.errstate(over="ignore", under="ignore"):
            return TrapezoidRule(self.log_joint, *self.limits) if self.limits else None

    def log_evidence(self) -> float:
        return self.hyper.log_total if self.hyper else float(self.log_joint(np.zeros(1))[0])


class ZellnerSiow(LinearPrior):
    """The hyperparameter is log g, with g ~ InverseGamma(1/2, n scale^2 / 2) (Liang et al. 2008).

    A fit on only some of the `rows` that define the prior has terms whose root mean squares,
    `gains`, differ from 1. It serves for prediction alone.
    """

    def __init__(
        self,
        fit: LeastSquares,
        noise_sd: float | None,
        gains: Array | None = None,
        rows: int | None = None,
        scale: float = 1.0,
    ) -> None:
        super().__init__(fit, noise_sd)
        self.scale, self.rotation = scale, np.eye(len(fit.coefficients))
        self.to_weights = self.rotation
        self.terms, self.rows = len(fit.coefficients) - 1, rows or fit.rows
        self.gains = np.ones(1) if gains is None else gains
        self.squares = fit.rows * fit.coefficients[1:] ** 2
        self.explained = float(self.squares.sum())
        self.dof = fit.rows - 1 if noise_sd is None else np.inf
        self.limits = (-15 + 2 * np.log(scale), 400.0) if self.terms else None

    def _signal(self, log_g: Array) -> Array:
        """The prior variance of each term's contribution, over that of its estimate."""
        signal = np.exp(log_g)[:, None] * self.gains**2 * self.fit.rows / self.rows
        return np.broadcast_to(signal, (len(log_g), self.terms))

    def _unexplained(self, log_g: Array) -> Array:
        return self.fit.residual + (1 / (1 + self._signal(log_g))) @ self.squares

    def log_joint(self, hyper: Array) -> Array:
        n, half = self.rows * self.scale**2, (self.fit.rows - 1) / 2
        total = (
            -np.log(self.fit.rows) / 2 - half * _LOG_2PI - np.log1p(self._signal(hyper)).sum(1) / 2
        )
        if self.terms:
            total += (np.log(n) - _LOG_2PI - hyper - n * np.exp(-hyper)) / 2
        squares = self._unexplained(hyper) / 2
        if self.noise_sd is None:
            return total + special.gammaln(half) - np.log(2) - half * np.log(squares)
        return total - 2 * half * np.log(self.noise_sd) - squares / self.noise_sd**2

    def given(self, hyper: Array) -> ConditionalMoments:
        n, ones = self.fit.rows, np.ones((len(hyper), 1))
        spreads = np.exp(hyper)[:, None] / self.rows / (1 + self._signal(hyper))
        if self.noise_sd is None:
            noise = self._unexplained(hyper) / self.dof
        else:
            noise = np.full(len(hyper), self.noise_sd**2)
        means = np.hstack([ones, n * spreads * self.gains]) * self.fit.coefficients
        return ConditionalMoments(means, np.hstack([ones / n, spreads]) * noise[:, None], noise)

    def prior_at(self, coefficients: Array, sigma: float) -> tuple[float, Array]:
        """A multivariate Cauchy on the terms, whose scale is in units of sigma."""
        size, power, width = self.terms, (self.terms + 1) / 2, self.scale * sigma
        scaled = coefficients[1:] / width
        stretch = 1 + scaled @ scaled
        value = special.gammaln(power) - power * np.log(np.pi * stretch) - size * np.log(width)
        curvature = np.zeros((size + 2, size + 2))
        curvature[1:-1, 1:-1] = (
            np.eye(size) * stretch - 2 * np.outer(scaled, scaled)
        ) / self.scale**2
        curvature[1:-1, -1] = curvature[-1, 1:-1] = -2 * scaled / self.scale
        curvature[-1, -1] = 2 * (stretch - 1)
        return float(value), curvature * 2 * power / stretch**2

    def mode(self) -> tuple[Array, float]:
        """With g integrated out, the mode is a ridge fit whose penalty is a fixed point."""
        n, size = self.fit.rows, self.explained / self.fit.rows
        penalty = (self.terms + 1) * np.logspace(-20, 0, 21) / self.scale**2
        for _ in range(2000):
            kept = n / (n + penalty)
            squares = self.fit.residual + self.explained * (1 - kept) ** 2
            noise = (squares + penalty * kept**2 * size) / (n + self.terms)
            noise = noise if self.noise_sd is None else np.full_like(noise, self.noise_sd**2)
            stretch = 1 + kept**2 * size / noise / self.scale**2
            penalty = (self.terms + 1) / stretch / self.scale**2
        costs = (
            (n + self.terms) * np.log(noise) + squares / noise + (self.terms + 1) * np.log(stretch)
        )
        best, coefficients = np.argmin(costs), self.fit.coefficients
        return np.r_[coefficients[0], kept[best] * coefficients[1:]], float(np.sqrt(noise[best]))


def _graded_svd(matrix: Array) -> tuple[Array, Array, Array]:
    """A square SVD by Jacobi's method, accurate however the rows and columns are scaled."""
    values, left, right, work, _, _ = linalg.lapack.dgejsv(matrix, joba=2, jobu=1, jobr=0, jobp=0)
    return left, values * work[0] / work[1], right


class IndependentNormal(LinearPrior):
    """Independent Normal(0, prior_sd) weights. The hyperparameter is log sigma, with density 1.

    `design` takes the weights to the coefficients of the fit.
    """

    def __init__(
        self, fit: LeastSquares, noise_sd: float | None, design: Array, prior_sd: float
    ) -> None:
        super().__init__(fit, noise_sd)
        rank, size = design.shape
        if not np.all(np.abs(design) * prior_sd < 1e140):
            raise ModelError("The inputs are too large for prior_sd in floating point. Rescale.")
        self.to_weights, gains, left = _graded_svd(design.T)
        self.prior_sd, self.gains = prior_sd, np.r_[gains, np.zeros(size - rank)]
        self.rotation = np.hstack([left * gains, np.zeros((rank, size - rank))])
        self.seen = np.r_[left.T @ fit.coefficients, np.zeros(size - rank)]
        if noise_sd is None and not fit.exact:
            smallest = np.log(fit.residual / fit.rows) / 2
            largest = np.log(fit.residual + fit.rows * np.sum(fit.coefficients**2)) / 2
            self.limits = (smallest - 10, max(largest, np.log(prior_sd * gains.max())) + 60)

    def _noise(self, hyper: Array) -> Array:
        return np.exp(2 * hyper) if self.noise_sd is None else np.full(len(hyper), self.noise_sd**2)

    def log_joint(self, hyper: Array) -> Array:
        n, noise = self.fit.rows, self._noise(hyper)
        signal = n * (self.prior_sd * self.gains) ** 2
        fitted = np.log1p(signal / noise[:, None]) + n * self.seen**2 / (signal + noise[:, None])
        return -(n * (_LOG_2PI + np.log(noise)) + self.fit.residual / noise + fitted.sum(1)) / 2

    def given(self, hyper: Array) -> ConditionalMoments:
        noise = self._noise(hyper)
        precision = self.fit.rows * self.gains / noise[:, None]
        variances = 1 / (self.prior_sd**-2 + precision * self.gains)
        return ConditionalMoments(variances * precision * self.seen, variances, noise)

    def prior_at(self, coefficients: Array, sigma: float) -> tuple[float, Array]:
        scaled, size = coefficients / self.prior_sd, len(coefficients)
        value = -(scaled @ scaled + size * _LOG_2PI) / 2 - size * np.log(self.prior_sd)
        return float(value), np.diag(np.r_[np.full(size, (sigma / self.prior_sd) ** 2), 0])

    def mode(self) -> tuple[Array, float]:
        grid = np.linspace(*self.limits, 2001) if self.limits else np.zeros(3)
        for _ in range(8):  # the peak over the coefficients is the marginal over their volume
            with np.errstate(over="ignore", under="ignore"):
                heights = self.log_joint(grid) - np.log(self.given(grid).variances).sum(axis=1) / 2
            best = int(np.clip(np.argmax(heights), 1, len(grid) - 2))
            grid = np.linspace(grid[best - 1], grid[best + 1], 21)
        means, _, noise = self.given(grid[10:11])
        return means[0], float(np.sqrt(noise[0]))
