"""The exact integral of a block that is Gaussian given theta."""

from typing import Self

import numpy as np
from scipy import special

from bayespp._core.arrays import Array
from bayespp._numerics.marginal.curvature import SparseCurvature
from bayespp._numerics.marginal.interface import Block, altered
from bayespp._numerics.sparse.cholesky import Factor
from bayespp._numerics.sparse.hessian import HessianPattern
from bayespp._numerics.weighed import DeclinedError

_LONG_STEP = 64.0  # any step is exact for a quadratic, and a long one loses fewer digits
_MOST_BASIS = 24
_IN_SPAN = 1e-10
_SERIES_TERMS, _SERIES_CHUNK = (3, 4, 6, 9, 14), 50
_SERIES_ERROR = 0.02  # sds, in the worst coordinate of the outermost draws
_QUADRATIC = 1e-3  # nats; the largest departure that passes as rounding


class _Span:
    """The gradient and the precision as combinations of a few fixed pairs, as in mixed models.

    The gradient at one far point then gives the coefficients, however many colours there are.
    There are many more equations than unknowns, so the residual shows a pair outside the span.
    """

    def __init__(self, pattern: HessianPattern, basis: Array, offset: Array) -> None:
        self.pattern, self.basis, self.offset = pattern, basis, offset
        self.scale = np.abs(images := self.gradient_at_offset(basis)).max(axis=1, keepdims=True)
        self.images = images / self.scale
        self.inverse = np.linalg.pinv(self.images)

    def gradient_at_offset(self, pairs: Array) -> Array:
        gradient, precision = np.split(pairs, [self.pattern.size])
        return gradient - self.pattern.multiply(precision, self.offset)

    def pairs(self, gradients: Array) -> tuple[Array, Array]:
        """The pairs that have these gradients at the offset, and whether each is in the span."""
        gradients = gradients / self.scale
        coefficients = self.inverse @ gradients
        residual = np.abs(self.images @ coefficients - gradients).max(axis=0)
        return self.basis @ coefficients, ~(residual > _IN_SPAN * np.abs(gradients).max(axis=0))


class GaussianIntegrator:
    """log integral = log density at the mode + (n / 2) log 2 pi - (1 / 2) log det(precision)."""

    gradient, is_exact = None, True

    def __init__(self, block: Block, theta: Array, rng: np.random.Generator) -> None:
        self.block, self.curvature = block, SparseCurvature(block, theta, rng)
        self.origin = block.start[:, None]
        self.span = self._find_span(theta, rng) if block.has_theta else None
        self._constant = None if block.has_theta else self._solve(theta)

    @property
    def work(self) -> float:
        if self._constant:
            return self.block.work
        if self.span:
            return 3 * self.block.work + self.span.basis.size / 4 + self.curvature.cholesky.work
        return self.block.work + self.curvature.work

    @property
    def elements(self) -> float:
        if self._constant:
            return len(self.origin)
        return self.curvature.cholesky.elements if self.span else self.curvature.elements

    @property
    def _steps(self) -> Array:
        return _LONG_STEP * (1 + np.abs(self.origin[:, 0]))

    def _measured(self, theta: Array) -> Array:
        """The gradient at the origin, above the entries of the precision."""
        return np.vstack(self.curvature.at(theta, self.origin, self._steps))

    def _find_span(self, theta: Array, rng: np.random.Generator) -> _Span | None:
        """Add the pairs at random points until one is predicted by those before it."""
        pattern, basis, span = self.curvature.pattern, [], None
        offset = self._steps * rng.uniform(1, 2, pattern.size)
        for _ in range(min(_MOST_BASIS, pattern.size // 2)):
            pair = self._measured(theta + rng.uniform(-0.7, 0.7, theta.shape))
            if not np.isfinite(pair).all():
                return None
            if span:
                roots = np.sqrt(np.abs(pair[pattern.size + pattern.diagonal, 0]))
                scale = np.r_[roots**2 * offset, roots[pattern.rows] * roots[pattern.columns]]
                error = span.pairs(span.gradient_at_offset(pair))[0] - pair
                if (np.abs(error[:, 0]) <= _IN_SPAN * scale).all():
                    return span
            basis.append(pair)
            span = _Span(pattern, np.hstack(basis), offset)
        return None

    def _pairs(self, theta: Array) -> Array:
        if not self.span:
            return self._measured(theta)
        far = self.origin + self.span.offset[:, None]
        pairs, inside = self.span.pairs(self.block.gradient(theta, far))
        if not inside.all():
            pairs[:, ~inside] = self._measured(theta[:, ~inside])
        return pairs

    def _solve(self, theta: Array) -> tuple[Array, Factor]:
        gradient, values = np.split(self._pairs(theta), [len(self.origin)])
        factor = self.curvature.cholesky.factorise(values)
        return self.origin + factor.solve_transposed(factor.solve(gradient)), factor

    def _conditional(self, theta: Array) -> tuple[Array, Factor]:
        """The mean of u, and the factor of its precision."""
        return self._constant or self._solve(theta)

    def approximate(self, theta: Array) -> Array:
        mean, factor = self._conditional(theta)
        log_volume = len(mean) / 2 * np.log(2 * np.pi) - factor.log_determinant
        return self.block.value(theta, mean) + log_volume + np.zeros(theta.shape[1])

    def estimate(self, theta: Array, through: Array | None = None) -> Array:
        return self.approximate(theta)

    def complete(self, theta: Array, rng: np.random.Generator) -> Array:
        mean, factor = self._conditional(theta)
        return mean + factor.solve_transposed(rng.standard_normal((len(mean), theta.shape[1])))

    def complete_by_series(self, theta: Array, rng: np.random.Generator) -> Array:
        """The same from one factor, that of the middle theta, where factors are the main cost.

        In that factor's standard coordinates the precision is I - G, with G small. The mean is
        (I - G)^-1 m, and (I - G)^-1/2 = sum of C(2k, k) (G / 4)^k. Horner's rule sums both series
        with one gradient for each term.
        """
        step_work = 3 * self.block.work + self.curvature.cholesky.elements / 10
        affordable = [n for n in _SERIES_TERMS if 2 * n * step_work < self.work]
        if self._constant or not affordable or theta.shape[1] < _SERIES_CHUNK:
            raise DeclinedError("factors are cheap")
        mean, factor = self._solve(np.median(theta, axis=1, keepdims=True))

        def summed(theta: Array, e: Array, terms: int) -> Array:
            x = special.comb(2 * terms, terms) / 4**terms * e
            for k in reversed(range(terms)):
                x += factor.solve(self.block.gradient(theta, mean + factor.solve_transposed(x)))
                x += special.comb(2 * k, k) / 4**k * e
            return x

        ends = theta[:, np.r_[theta.argmin(axis=1), theta.argmax(axis=1)]]
        e = rng.standard_normal((len(mean), ends.shape[1]))
        for terms in affordable:
            if np.abs(summed(ends, e, terms) - summed(ends, e, 2 * terms)).max() < _SERIES_ERROR:
                break
        else:
            raise DeclinedError("the series converges too slowly")
        parts = np.array_split(theta, theta.shape[1] // _SERIES_CHUNK, axis=1)
        draws = (summed(x, rng.standard_normal((len(mean), x.shape[1])), terms) for x in parts)
        return mean + np.hstack([factor.solve_transposed(x) for x in draws])

    def centred(self, theta: Array) -> Self:
        if self.span or not np.isfinite(mean := self._conditional(theta)[0]).all():
            return self
        return altered(self, origin=mean)

    def calibrated(self, theta: Array, rng: np.random.Generator) -> Self | None:
        own = self.centred(theta[:, :1])
        return own if np.isfinite(own.approximate(theta[:, :1])).all() else None

    def holds(self, theta: Array, u: Array, rng: np.random.Generator) -> bool:
        """The density must fall as the Gaussian's does, at these draws and well beyond them."""
        mean, factor = self._conditional(theta)
        top, distance = self.block.value(theta, mean), factor.multiply_transposed(u - mean)
        for stretch in (1, -3):
            fall = top - self.block.value(theta, mean + stretch * (u - mean))
            error = fall / stretch**2 - (distance**2).sum(axis=0) / 2
            if not (np.abs(error) < _QUADRATIC).all():
                return False
        return True
