"""Newton's method for many points at once, each with axes that are fitted to its own curvature."""

from typing import NamedTuple

import numpy as np

from bayespp._core.arrays import Array
from bayespp._numerics.optimize.differences import slopes_and_bends, stencil
from bayespp._numerics.target import Terms

# In sds. So long a difference sees through the noise of an ODE solver, and across small kinks.
_DIFFERENCE = 0.2
_SAME_CURVATURE, _SAME_AXES = 0.4, 1.2  # relative, and the log of a ratio of sds
_LENGTHS = np.array([1, 0.3, 0.05])  # of Newton's step
_SETTLED = 0.3  # nats that a step still promises


class Settled(NamedTuple):
    """Each array has a first axis for the points. The columns of `axes` are one sd long."""

    points: Array
    axes: Array
    heights: Array
    are_settled: Array


class Corrector:
    """A point moves in the span of its axes, which never grow beyond the `limits`.

    If `is_tracking`, the axes that it is given are good guesses, and a cheap test may confirm them.
    """

    def __init__(self, terms: Terms, limits: Array, *, is_tracking: bool = False) -> None:
        self.terms, self.limits, self.is_tracking = terms, limits, is_tracking
        self.ones = np.ones((terms.count, 1))

    def _around(self, points: Array, offsets: Array, *, slopes: bool = False) -> Array:
        """Values or gradients, with a last axis for the columns of `offsets`."""
        x = (points[..., None] + offsets).transpose(1, 0, 2)
        flat = np.ascontiguousarray(x.reshape(len(x), -1))
        if slopes and self.terms.gradient:
            return self.terms.gradient(flat, self.ones).reshape(x.shape).transpose(1, 0, 2)
        return self.terms.value(flat, self.ones).reshape(x.shape[1:])

    def _changed(self, errors: Array) -> Array:
        return np.flatnonzero(~(errors < _SAME_CURVATURE) | (not self.is_tracking))

    def _by_values(self, points: Array, axes: Array, heights: Array) -> tuple[Array, Array]:
        size = axes.shape[2]
        steps = _DIFFERENCE * stencil(size)
        is_axial = np.count_nonzero(steps, axis=0) == 1
        values = np.repeat(heights[:, None], steps.shape[1], axis=1)
        values[:, is_axial] = self._around(points, axes @ steps[:, is_axial])
        ahead, behind = np.split(values[:, is_axial], 2, axis=1)
        along = (2 * heights[:, None] - ahead - behind) / _DIFFERENCE**2
        bends = along[:, None] * np.eye(size)
        if size > 1 and len(changed := self._changed(np.abs(along - 1).max(axis=1))):
            diagonals = np.flatnonzero(~is_axial)[1:]
            offsets = axes[changed] @ steps[:, diagonals]
            values[np.ix_(changed, diagonals)] = self._around(points[changed], offsets)
            whole = slopes_and_bends(values[changed], size)[1]
            bends[changed] = whole.transpose(2, 0, 1) / _DIFFERENCE**2
        return (ahead - behind) / (2 * _DIFFERENCE), bends

    def _by_gradients(self, points: Array, axes: Array) -> tuple[Array, Array]:
        """One gradient at random signs shows a change in any direction (Hutchinson 1989)."""
        size = axes.shape[2]
        probe = np.sign(np.cos(np.arange(size) ** 2)) / np.sqrt(size)
        both = axes.mT @ self._around(points, axes @ np.c_[0 * probe, probe], slopes=True)
        slopes, pulls = both[..., 0], (both[..., 0] - both[..., 1]) / probe
        bends = pulls.mean(axis=1)[:, None, None] * np.eye(size)
        if len(changed := self._changed(np.sqrt(np.mean((pulls - 1) ** 2, axis=1) / 2))):
            own, step = axes[changed], _DIFFERENCE / 10
            moved = own.mT @ self._around(points[changed], step * own, slopes=True)
            whole = (slopes[changed, :, None] - moved) / step
            bends[changed] = (whole + whole.mT) / 2
        return slopes, bends

    def _measured(self, points: Array, axes: Array, heights: Array) -> tuple[Array, Array, Array]:
        """New axes, the slopes along those, and whether these describe a peak here."""
        if self.terms.gradient:
            slopes, bends = self._by_gradients(points, axes)
        else:
            slopes, bends = self._by_values(points, axes, heights)
        at_a_wall = ~np.isfinite(bends).all(axis=(1, 2)) | ~np.isfinite(slopes).all(axis=1)
        slopes[at_a_wall], bends[at_a_wall] = 0, 4 * np.eye(axes.shape[2])
        values, vectors = np.linalg.eigh(bends.clip(-1e100, 1e100))
        room = 1 / np.abs(axes @ vectors / self.limits[:, None]).max(axis=1)
        growth = np.minimum(np.abs(values).clip(0.01, 1e8) ** -0.5, room)
        turns = vectors * growth[:, None]
        if self.terms.gradient and not self.is_tracking:  # its differences need no apt axes
            growth = np.where(values > 0, np.minimum(np.abs(values) ** -0.5, room), growth)
            turns, are_alike = vectors * growth[:, None], ~at_a_wall
        else:
            are_alike = (np.abs(np.log(growth)) < _SAME_AXES).all(axis=1)
        is_saddle = (values * growth**2 < -0.5).any(axis=1) & (not self.is_tracking)
        return axes @ turns, np.einsum("pij,pi->pj", turns, slopes), are_alike & ~is_saddle

    def __call__(self, points: Array, axes: Array, iterations: int) -> Settled:
        points, axes = points.copy(), axes.copy()
        heights = self._around(points, np.zeros((1, 1)))[:, 0]
        are_settled = (heights > -np.inf) & (axes.size == 0)
        going = np.flatnonzero((heights > -np.inf) & ~are_settled)
        for _ in range(iterations):
            if not len(going):
                break
            axes[going], slopes, are_alike = self._measured(
                points[going], axes[going], heights[going]
            )
            steps, gains = axes[going] @ slopes[..., None], np.vecdot(slopes, slopes) / 2
            are_settled[going] = is_done = are_alike & (gains < _SETTLED)
            if self.is_tracking:  # the last step is short enough to take on trust
                points[going[is_done]] += steps[is_done, :, 0]
                heights[going[is_done]] += gains[is_done]
                going, steps, are_alike = going[~is_done], steps[~is_done], are_alike[~is_done]
            if len(going):
                values = self._around(points[going], trials := steps * _LENGTHS)
                best, rose = values.argmax(axis=1), values.max(axis=1) > heights[going]
                points[going[rose]] += trials[rose, :, best[rose]]
                heights[going[rose]] = values.max(axis=1)[rose]
                going = going[(rose | ~are_alike) & ~are_settled[going]]
        return Settled(points, axes, heights, are_settled)
