"""Very many peaks at once, each climbed in a metric of its own and given a Gaussian."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayespp._core.arrays import Array
from bayespp._numerics.angles import near
from bayespp._numerics.optimize.differences import slopes_and_bends, stencil
from bayespp._numerics.scan.roughness import relaxed
from bayespp._numerics.target import Target

_STENCIL = 0.5  # sds
_LENGTHS = np.array([0, 0.03, 0.15, 0.5, 1, 2.5])
_MOST_STEPS, _LEAST_GAIN = 25, 0.05
_SAME_PEAK = 1.5  # sds
_HOPELESS, _PATIENCE = 12.0, 6  # nats below the best, and steps at the present gain


class Gaussians(NamedTuple):
    """A row for each. The columns of its `axes` are one standard deviation long."""

    points: Array
    axes: Array
    heights: Array

    @property
    def log_masses(self) -> Array:
        return self.heights + np.linalg.slogdet(np.sqrt(2 * np.pi) * self.axes)[1]

    def take(self, which: Array | slice) -> "Gaussians":
        return Gaussians(*(part[which] for part in self))

    def beside(self, other: "Gaussians") -> "Gaussians":
        return Gaussians(*map(np.concatenate, zip(self, other, strict=True)))


@dataclass(frozen=True)
class Landscape:
    """`spreads` are those of the prior, and `labellings` the permutations that change nothing."""

    target: Target
    spreads: Array
    labellings: Array

    @property
    def no_peaks(self) -> Gaussians:
        size = self.target.dimension
        return Gaussians(np.zeros((0, size)), np.zeros((0, size, size)), np.zeros(0))

    def height(self, points: Array) -> Array:
        """The coordinates of a point lie along the last axis."""
        flat = np.ascontiguousarray(points.reshape(-1, points.shape[-1]).T)
        return self.target.densities(flat)[1].reshape(points.shape[:-1])

    def offsets(self, points: Array, centres: Array) -> Array:
        offsets, angles = points - centres, self.target.angles
        offsets[..., angles] = near(offsets[..., angles])
        return offsets

    def distances(self, peaks: Gaussians, points: Array) -> Array:
        """In sds, from each peak to the nearest labelling of each point."""
        whiteners = np.linalg.inv(peaks.axes).mT
        each = (self.offsets(points[:, g], peaks.points[:, None]) for g in self.labellings)
        return np.min([np.linalg.norm(offsets @ whiteners, axis=-1) for offsets in each], axis=0)

    def _is_new(self, peaks: Gaussians, known: Gaussians) -> Array:
        """A peak is no news if it lies on a higher one, or on a known one that is about as high."""
        both = known._replace(heights=known.heights + 0.5).beside(peaks)
        ranks = np.argsort(np.argsort(-both.heights, kind="stable"))
        is_close = self.distances(both, peaks.points) < _SAME_PEAK
        return ~(is_close & (ranks[:, None] < ranks[len(known.heights) :])).any(axis=0)

    def _stepped(self, peaks: Gaussians) -> tuple[Gaussians, Array]:
        """One step of Newton's method, by differences. Also say whose axes changed much."""
        points, axes, _ = peaks
        size, each = points.shape[1], np.arange(len(points))
        values = self.height(points[:, None] + _STENCIL * stencil(size).T @ axes.mT)
        is_clear = np.isfinite(values).all(axis=1)
        slopes, bends = slopes_and_bends(np.where(is_clear[:, None], values, 0), size)
        scaled = axes / self.spreads[:, None]  # no axis may grow far beyond the prior
        bends, turns = np.linalg.eigh(bends.transpose(2, 0, 1) / _STENCIL**2)
        bends = (turns * np.abs(bends)[:, None]) @ turns.mT + 0.5 * scaled.mT @ scaled
        bends, turns = np.linalg.eigh(bends)
        bends = np.where(is_clear[:, None], bends.clip(0.1, 1e6), 16)
        white = turns / np.sqrt(bends)[:, None]
        steps = (axes @ white @ white.mT @ slopes.T[..., None])[..., 0] / _STENCIL
        trials = points[:, None] + _LENGTHS[:, None] * steps[:, None]
        heights = self.height(trials)
        best = heights.argmax(axis=1)
        has_changed = np.abs(np.log(bends)).max(axis=1) > 1
        return Gaussians(trials[each, best], axes @ white, heights[each, best]), has_changed

    def climb(self, starts: Array, widths: Array, known: Gaussians) -> Gaussians:
        """The new peaks to which these rows lead. `widths` guess their scale along each axis."""
        going = Gaussians(starts, widths[:, :, None] * np.eye(starts.shape[1]), self.height(starts))
        going, ended = going.take(going.heights > -np.inf), self.no_peaks
        for step in range(_MOST_STEPS):
            if not len(before := going.heights):
                break
            going, has_changed = self._stepped(going)
            gains, settled = going.heights - before, known.beside(ended)
            top = settled.beside(going).heights.max()
            is_kept = self._is_new(going, settled)
            if step >= 2:
                is_kept &= going.heights + _PATIENCE * gains > top - _HOPELESS - starts.shape[1]
            is_done = (gains < _LEAST_GAIN) & (~has_changed | (step > _PATIENCE))
            ended = ended.beside(going.take(is_kept & is_done))
            going = going.take(is_kept & ~is_done)
        ended = ended.beside(going)
        return ended.take(self._is_new(ended, known)) if len(ended.heights) else ended

    def relax(self, points: Array, rows: Array, sweeps: int, rng: np.random.Generator) -> Array:
        return relaxed(self.target, points.T, np.tile(rows, sweeps), self.spreads, rng).T.copy()
