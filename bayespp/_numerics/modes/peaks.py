"""The peaks of a density that a sample has not reached, each with a guess at its mass."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from bayespp._core.arrays import Array
from bayespp._numerics.optimize.ascent import ascend, slopes_along
from bayespp._numerics.optimize.data_side import data_side_starts
from bayespp._numerics.optimize.differences import slopes_and_bends, stencil
from bayespp._numerics.proposals.clusters import moments
from bayespp._numerics.proposals.mixture import Mixture, lower_factor
from bayespp._numerics.proposals.tails import wide_counts
from bayespp._numerics.target import Terms

_ITERATIONS = 60
_MOST_PEAKS = 4
_BETWEEN = special.expit(np.linspace(-11, 11, 23))  # a narrow mode has its valley close by
_VALLEY = 0.5  # nats


class LaplacePeak(NamedTuple):
    """A high point, with a Gaussian around it whose columns `axes` span the smooth rows."""

    point: Array
    axes: Array
    log_mass: float  # by Laplace's method
    converged: bool

    def student_t(self, dof: float, integers: Array) -> Mixture:
        centre, cells = self.point.copy(), np.eye(len(self.point))[:, integers]
        centre[integers] = np.floor(centre[integers]) + 0.5
        factor = lower_factor(np.hstack([self.axes, 0.3 * cells]))
        return Mixture(np.ones(1), centre[None], factor[None], dof)


@dataclass(frozen=True)
class PeakFinder:
    """Climbs in the metric of a known mode, in which the point `typical` lies.

    `stepped` are the integers of which each value counts as a mode of its own. Points that have
    `arrived` in the known mode are of no more interest.
    """

    terms: Terms
    typical: Array
    axes: Array
    stepped: Array
    arrived: Callable[[Array], Array] | None = None

    @classmethod
    def of_sample(cls, terms: Terms, sample: Array, integers: Array) -> tuple["PeakFinder", float]:
        """Also give the mean log density plus the entropy, as if the sample were Gaussian."""
        smooth = np.setdiff1d(np.arange(len(sample)), integers)
        axes = np.zeros((len(sample), len(smooth)))
        if sample.shape[1] > 4 * len(smooth) > 0:
            axes[smooth] = moments(sample[smooth], np.ones(sample.shape[1]))[1]
        else:
            axes[smooth] = np.diag(sample[smooth].std(axis=1))
        few = sample[:, :: max(1, sample.shape[1] // 50)]
        heights = terms.value(few, np.ones((terms.count, 1)))
        # Not the highest point, which may be a lone visitor to a mode that the sample lacks.
        typical = few[:, np.argsort(heights)[3 * len(heights) // 4]]
        spreads = np.sqrt(2 * np.pi * np.exp(1)) * np.abs(axes[smooth].diagonal())
        finder = cls(terms, typical, axes, np.setdiff1d(integers, wide_counts(integers, sample)))
        return finder, np.median(heights) + np.log(spreads).sum()

    @property
    def ones(self) -> Array:
        return np.ones((self.terms.count, 1))

    def height(self, x: Array) -> Array:
        return self.terms.value(x, self.ones)

    def _apart(self, x: Array, heights: Array, other: Array) -> Array:
        """Whether a valley, or a step in a small integer, lies between each column and `other`."""
        # A density with variables integrated out is smoother, and costs far more.
        between = _BETWEEN[5:18:2] if self.terms.data_side else _BETWEEN
        line = other[:, None, None] + (x - other[:, None])[:, None] * between[:, None]
        values = self.height(np.c_[other, line.reshape(len(x), -1)])
        lowest = values[1:].reshape(-1, x.shape[1]).min(axis=0)
        valley = lowest < np.minimum(heights, values[0]) - _VALLEY
        return valley | (np.floor(other[self.stepped]) != np.floor(x[self.stepped]).T).any(axis=1)

    def _elsewhere(self, x: Array) -> Array:
        return x[:, ~self.arrived(x)] if self.arrived else x

    def distinct(self, x: Array, known: Sequence[Array]) -> Array:
        """The highest few columns that lie apart from each other and from the known points."""
        if not (x := self._elsewhere(x)).size:
            return x
        heights, chosen = self.height(x), list[int]()
        left = np.argsort(-heights)[: np.sum(heights > -np.inf)]

        def apart_from(point: Array, some: Array) -> Array:
            return some[self._apart(x[:, some], heights[some], point)] if len(some) else some

        for point in known:
            left = apart_from(point, left)
        while len(left) and len(chosen) < _MOST_PEAKS:
            chosen.append(left[0])
            left = apart_from(x[:, left[0]], left[1:])
        return x[:, chosen]

    def from_the_data_side(self) -> Array:
        if self.terms.data_side:
            return self.distinct(self.terms.data_side(self.typical, self.axes), [self.typical])
        return data_side_starts(self.terms, self.typical, self.axes)

    def climb(self, x: Array) -> Array:
        if not (x := self._elsewhere(x)).size:
            return x
        weights = np.repeat(self.ones, x.shape[1], axis=1)
        return ascend(self.terms, x, weights, self.axes, _ITERATIONS, self.arrived)

    def describe(self, point: Array) -> LaplacePeak:
        return laplace_peak(self.terms, point, self.axes)


def laplace_peak(terms: Terms, point: Array, axes: Array) -> LaplacePeak:
    """Take the curvature by differences. Short of a true peak, no axis grows longer."""
    count, ones, step = axes.shape[1], np.ones((terms.count, 1)), 100 * terms.difference_step
    if terms.gradient or not count:
        offsets = step * np.hstack([axes, -axes, np.zeros((len(point), 1))])
        each = slopes_along(terms, point[:, None] + offsets, ones, axes)
        slopes, bends = each[:, -1], (each[:, count:-1] - each[:, :count]) / (2 * step)
    else:
        heights = terms.value(point[:, None] + step * axes @ stencil(count), ones)
        slopes, bends = (x[..., 0] for x in slopes_and_bends(heights[None], count))
        slopes, bends = np.nan_to_num(slopes / step, posinf=0, neginf=0), bends / step**2
    values, vectors = np.linalg.eigh(np.nan_to_num((bends + bends.T) / 2, posinf=0, neginf=0))
    decrement = np.sum((vectors.T @ slopes) ** 2 / np.abs(values)) / 2
    converged = bool(np.all(values > 0) and decrement < 0.5)
    values = values if converged else np.maximum(np.abs(values), 1)
    axes = axes @ vectors / np.sqrt(values)
    log_volume = np.linalg.slogdet(np.sqrt(2 * np.pi) * axes[axes.any(axis=1)])[1]
    # A climb by one-sided differences ends a little off the top, so try one step of Newton's.
    ends = np.c_[point, point + converged * axes @ (vectors.T @ slopes / np.sqrt(values))]
    heights = terms.value(ends, ones)
    return LaplacePeak(
        ends[:, heights.argmax()], axes, float(heights.max() + log_volume), converged
    )
