"""The integral of a log-concave block, such as a latent Gaussian field under counts.

A Gaussian at the mode is only the start. A `Flow` takes a draw from it to the block's own density.
"""

from functools import partial
from typing import Self

import numpy as np
from scipy import special

from bayespp._core.arrays import Array
from bayespp._numerics.flow import FLOWS
from bayespp._numerics.marginal.curvature import SparseCurvature
from bayespp._numerics.marginal.interface import Block, altered
from bayespp._numerics.marginal.noise import replicates, uniforms
from bayespp._numerics.sparse.cholesky import Factor

_MOST_NEWTON_STEPS = 60
_MOST_HALVINGS = 30
_AT_THE_MODE, _NEAR_THE_MODE = 1e-9, 1.0  # squared Newton decrements
_WANTED_VARIANCE, _MOST_VARIANCE = 0.8, 1.2  # of the log estimate
_TRIALS = 128


class FieldIntegrator:
    """Standard coordinates e are given by u = mode + L'^-1 (shift + scale * e)."""

    gradient, is_exact = None, False

    def __init__(self, block: Block, theta: Array, rng: np.random.Generator) -> None:
        self.block, self.curvature = block, SparseCurvature(block, theta, rng)
        self.home, self.origin = theta, block.start[:, None]
        self.slopes = np.zeros((len(self.origin), len(theta)))  # of the mode, in theta
        self.differences = 1e-6 * (1 + np.abs(block.start))
        self.shift, self.scale = np.zeros_like(self.origin), np.ones_like(self.origin)
        self.flow, self.laplace_error = FLOWS[1], 0.0
        self._constant: tuple[Array, Factor] | None = None
        if not block.has_theta:
            self._constant = self._laplace(theta, _AT_THE_MODE)

    @property
    def work(self) -> float:
        size, cholesky = len(self.origin), self.curvature.cholesky
        solving = cholesky.elements / (10 if self._constant else 1) + 20 * size
        flow = (self.flow.steps + 1) * (2 * self.block.work + solving) + 100 * size
        return flow + (0 if self._constant else 2 * self.curvature.work)

    @property
    def elements(self) -> float:
        return 8 * len(self.origin) + (0 if self._constant else self.curvature.elements)

    def _laplace(self, theta: Array, tolerance: float) -> tuple[Array, Factor]:
        """The mode by Newton's method, and the factor of the curvature at its last step."""
        if self._constant:
            return self._constant
        u = self.origin + self.slopes @ (theta - self.home)
        height, plain = self.block.value(theta, u), self.block.value(theta, self.origin)
        u, height = np.where(height >= plain, u, self.origin), np.fmax(height, plain)
        values = np.empty((len(self.curvature.pattern.rows), u.shape[1]))
        active = np.arange(u.shape[1])
        for _ in range(_MOST_NEWTON_STEPS):
            gradient, values[:, active] = self.curvature.at(
                theta[:, active], u[:, active], self.differences
            )
            factor = self.curvature.cholesky.factorise(values[:, active])
            white = factor.solve(gradient)
            decrement = (white**2).sum(axis=0)
            rose = self._search_line(theta, u, height, active, factor.solve_transposed(white))
            whole, active = len(active) == u.shape[1], active[rose & (decrement > tolerance)]
            if not len(active):
                break
        return u, factor if whole else self.curvature.cholesky.factorise(values)

    def _search_line(
        self, theta: Array, u: Array, height: Array, active: Array, step: Array
    ) -> Array:
        """Shorten each step until it does not fall. Update u and height, and say which moved."""
        moved, waiting = np.zeros(len(active), bool), np.flatnonzero(np.isfinite(step).all(axis=0))
        for halvings in range(_MOST_HALVINGS):
            if not len(waiting):
                break
            points = active[waiting]
            trial = u[:, points] + step[:, waiting] / 4**halvings
            reached = self.block.value(theta[:, points], trial)
            good = reached >= height[points] - 1e-12 * np.abs(height[points])
            u[:, points[good]], height[points[good]] = trial[:, good], reached[good]
            moved[waiting[good]], waiting = True, waiting[~good]
        return moved

    def approximate(self, theta: Array) -> Array:
        mode, factor = self._laplace(theta, _AT_THE_MODE)
        log_volume = len(mode) / 2 * np.log(2 * np.pi) - factor.log_determinant
        height = self.block.value(theta, mode) + np.zeros(theta.shape[1])
        return height + log_volume - self.laplace_error

    def _place(self, mode: Array, factor: Factor, e: Array) -> Array:
        return mode + factor.solve_transposed(self.shift + self.scale * e)

    def _force(self, theta: Array, mode: Array, factor: Factor, e: Array) -> Array:
        """The gradient in e, less that of a standard normal."""
        gradient = self.block.gradient(theta, self._place(mode, factor, e))
        return self.scale * factor.solve(gradient) + e

    def _flow(self, theta: Array, through: Array | None = None) -> tuple[Array, Array]:
        """The log weight, and the u at the block's end of the flow."""
        mode, factor = self._laplace(theta, _NEAR_THE_MODE)
        e, momentum = special.ndtri(uniforms(theta, 2, len(mode)))
        if through is not None:
            e = (factor.multiply_transposed(through - mode) - self.shift) / self.scale
        first, force = (e, momentum), partial(self._force, theta, mode, factor)
        last = self.flow.run(force, *first, backwards=through is not None)
        normal, (e, momentum) = (first, last) if through is None else (last, first)
        u = self._place(mode, factor, e)
        energy = (normal[0] ** 2 + normal[1] ** 2 - momentum**2).sum(axis=0) / 2
        log_volume = np.log(np.sqrt(2 * np.pi) * self.scale).sum() - factor.log_determinant
        log_weight = np.nan_to_num(self.block.value(theta, u) + energy, nan=-np.inf, neginf=-np.inf)
        return log_weight + log_volume, u

    def estimate(self, theta: Array, through: Array | None = None) -> Array:
        return self._flow(theta, through)[0]

    def complete(self, theta: Array, rng: np.random.Generator) -> Array:
        return self._flow(theta)[1]

    def centred(self, theta: Array) -> Self:
        mode, factor = self._laplace(theta, _AT_THE_MODE)
        if not (self.block.has_theta and np.isfinite(factor.log_determinant).all()):
            return self
        _, entries = self.curvature.at(theta, mode, self.differences)
        differences = 1e-4 / np.sqrt(entries[self.curvature.pattern.diagonal, 0])
        nudges = 1e-6 * np.eye(len(theta))
        change = self.block.gradient(theta + nudges, mode) - self.block.gradient(theta, mode)
        slopes = np.nan_to_num(factor.solve_transposed(factor.solve(change)) / 1e-6)
        return altered(self, home=theta, origin=mode, differences=differences, slopes=slopes)

    def _with_moments(
        self, theta: Array, mode: Array, factor: Factor, rng: np.random.Generator
    ) -> Self:
        """Fixed-point steps towards the variational Gaussian (Opper and Archambeau 2009)."""
        own = altered(self, shift=np.zeros_like(mode), scale=np.ones_like(mode))
        for _ in range(4):
            e = rng.standard_normal((len(mode), _TRIALS // 2))
            e = np.hstack([e, -e])
            force = np.clip(np.nan_to_num(own._force(theta, mode, factor, e)), -30, 30)
            bend = 1 - (force * e).mean(axis=1, keepdims=True).clip(-3, 0.5)
            shift = own.shift + own.scale * force.mean(axis=1, keepdims=True) / bend
            own = altered(own, shift=shift, scale=own.scale / bend**0.25)
        return own

    def calibrated(self, theta: Array, rng: np.random.Generator) -> Self | None:
        own = self.centred(theta := theta[:, :1])
        mode, factor = own._laplace(theta, _AT_THE_MODE)
        if not np.isfinite(factor.log_determinant).all():
            return None
        own = altered(own._with_moments(theta, mode, factor, rng), _constant=(mode, factor))
        for flow in FLOWS:
            trials = (own := altered(own, flow=flow)).estimate(replicates(theta, _TRIALS))
            variance = np.var(np.maximum(trials, np.median(trials) - 4))
            if variance < _WANTED_VARIANCE / (1 if flow.steps > 6 else 3):
                break
        error = own.approximate(theta)[0] - special.logsumexp(trials, b=1 / _TRIALS)
        own = altered(own, laplace_error=own.laplace_error + error, _constant=self._constant)
        return own if variance < _MOST_VARIANCE else None

    def holds(self, theta: Array, u: Array, rng: np.random.Generator) -> bool:
        """Along lines through the mode the density must be concave, near and far."""
        mode = self._laplace(theta, _NEAR_THE_MODE)[0]
        for stretch in (1, 4, 16):
            middle, *ends = (
                self.block.value(theta, mode + k * stretch * (u - mode)) for k in (1, 0, 2)
            )
            if (sum(ends) > 2 * middle + 1e-6 * np.abs(middle)).any():
                return False
        return True
