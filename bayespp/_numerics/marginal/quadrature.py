"""The integral of continuous groups, by a randomised rule around each one's mode."""

from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Self

import numpy as np

from bayespp._core.arrays import Array
from bayespp._numerics.marginal.centring import centre_groups, placed
from bayespp._numerics.marginal.groups import GroupIntegrator
from bayespp._numerics.marginal.interface import Groups, altered
from bayespp._numerics.marginal.noise import noise_variance, uniforms
from bayespp._numerics.optimize.differences import stencil

_CENTRED, _NEARLY_CENTRED = 1e-3, 0.3
_NODE_COUNTS = (5, 7, 11, 17, 29, 47, 79, 127, 211, 347)
_WANTED_VARIANCE = 0.1  # of the log estimate
_MOST_VARIANCE = 10  # times the wanted one
_TRIALS = 36
_BEND, _WIDTH = 0.25, 0.8
_PROBE = 4.0  # standard deviations; the fall in density is measured there on each side
_RAY = np.sinh(np.linspace(0, 10, 81))  # in standard deviations
_RESOLUTION = 1e-11  # nodes that lie closer, relative to their centre, are mostly rounding
_REACH = 8.0  # the nodes visit this far often enough
_MOST_BEYOND = 0.003  # the mass beyond that, summed over groups, that may belong to other modes


@cache
def _lattice(size: int, count: int) -> Array:
    """The Korobov lattice (size, count) whose nearest points lie furthest apart."""
    lattices = [np.outer(a ** np.arange(size), np.arange(count)) % count for a in range(1, count)]
    gaps = [(np.minimum(x, count - x)[:, 1:] ** 2).sum(axis=0).min() for x in lattices]
    return lattices[np.argmax(gaps)] / count


@dataclass(frozen=True)
class _NodeDistribution:
    """x = (width / bend) sinh(bend * logit(level)), with a further factor on each side of zero.

    Its tails fall like |x|^-(1 + 1 / bend). Each side has a share of the mass in proportion to its
    factor, which keeps the density continuous.
    """

    below: Array
    above: Array

    def quantile(self, levels: Array) -> tuple[Array, Array]:
        """The points, and their derivatives with respect to the levels."""
        both = self.below + self.above
        past_zero = levels * both - self.below
        factors = np.where(past_zero < 0, self.below, self.above)
        levels = (1 + past_zero / factors) / 2
        growth = np.exp(_BEND * np.log(levels / (1 - levels)))
        slopes = (growth + 1 / growth) * (_WIDTH / 4 * both) / (levels * (1 - levels))
        return (growth - 1 / growth) * factors * (_WIDTH / _BEND / 2), slopes

    def level(self, x: Array) -> Array:
        factors = np.where(x < 0, self.below, self.above)
        past_zero = factors * np.tanh(np.arcsinh(x / factors * _BEND / _WIDTH) / _BEND / 2)
        return ((past_zero + self.below) / (self.below + self.above)).clip(1e-15, 1 - 1e-15)


class GroupQuadrature(GroupIntegrator):
    """A randomly shifted lattice (Cranley and Patterson 1976) around each group's mode.

    The nodes are quantiles of a distribution with long tails. The random shift makes the rule
    unbiased, so a group that is far from Gaussian adds noise and no error.
    """

    def __init__(self, groups: Groups, wanted_variance: float = _WANTED_VARIANCE) -> None:
        super().__init__(groups)
        self.wanted_variance = wanted_variance
        self.size, count = groups.members.shape
        self.centres = groups.start[groups.members][..., None]
        self.axes = np.eye(self.size)[..., None, None] * np.full((count, 1), 0.3)
        self.node_count, self.lopsided = _NODE_COUNTS[2 * self.size - 1], True

    @property
    def work(self) -> float:
        evaluations = self.node_count + (2 + self.lopsided) * stencil(self.size).shape[1]
        return evaluations * (self.groups.work + 25 * self.groups.members.size)

    def _centred(self, theta: Array, tolerance: float) -> tuple[Array, Array]:
        return centre_groups(
            lambda *at: self._values(*at)[:-1], theta, self.centres, self.axes, tolerance
        )

    def _side_widths(self, theta: Array, centres: Array, axes: Array) -> tuple[Array, Array]:
        """Factors for the width below and above the mode, by how far the density falls there."""
        offsets = _PROBE * np.c_[np.zeros(self.size), -np.eye(self.size), np.eye(self.size)]
        values = self._values(theta, placed(centres, axes, offsets[:, None, :, None]))[:-1]
        falls = np.nan_to_num(values[:, :1] - values[:, 1:], nan=np.inf).swapaxes(0, 1)
        factors = (_PROBE**2 / 2 / np.maximum(falls, 1e-3)) ** 0.7
        below, above = np.split(np.maximum(factors, 0.7)[:, :, None], 2)
        return below, above

    def _nodes(self, theta: Array, *, smooth: bool, through: Array | None) -> tuple[Array, Array]:
        centres, axes = self._centred(theta, _CENTRED if smooth else _NEARLY_CENTRED)
        sides = self._side_widths(theta, centres, axes) if self.lopsided else np.ones((2, 1))
        nodes = _NodeDistribution(*sides)
        if smooth:
            shifts = np.full((self.size, 1, 1, 1), 0.5 / self.node_count)
        elif through is None:
            shifts = uniforms(theta, *self.groups.members.shape, 1)
        else:
            offsets = (through[self.groups.members] - centres).transpose(1, 2, 0)[..., None]
            white = np.linalg.solve(axes.transpose(2, 3, 0, 1), offsets)
            shifts = nodes.level(white.transpose(2, 0, 3, 1))
        levels = shifts + _lattice(self.size, self.node_count)[:, None, :, None]
        white, stretch = nodes.quantile(levels - (levels >= 1))
        widths = np.einsum("ii...->i...", axes)
        widths = np.where(widths > _RESOLUTION * np.abs(centres), widths, np.nan)
        volumes = widths.prod(axis=0)[:, None] / self.node_count
        return placed(centres, axes, white), np.log(volumes * stretch.prod(axis=0))

    def _unless_coupled(self, log_integral: Array, values: Array) -> Array:
        """PyMC rejects a whole variable for one invalid parameter, which ties the groups."""
        rejected = np.isneginf(values[:-1]).all(axis=0)
        return np.where(rejected.any(axis=0) & ~rejected.all(axis=0), np.nan, log_integral)

    def centred(self, theta: Array) -> Self:
        centres, axes = self._centred(theta, _CENTRED)
        return altered(self, centres=centres, axes=axes)

    def calibrated(self, theta: Array, rng: np.random.Generator) -> Self | None:
        centred, counts = (
            self.centred(theta[:, :1]),
            _NODE_COUNTS[2 * self.size - 2 : 3 * self.size + 4],
        )
        for node_count, lopsided in product(counts, (False, True)):
            own = altered(centred, node_count=node_count, lopsided=lopsided)
            wanted = self.wanted_variance / (1 if lopsided else 2)  # a long tail is seldom hit
            if (variance := noise_variance(own.estimate, theta, _TRIALS)) < wanted:
                break
        return own if variance < _MOST_VARIANCE * self.wanted_variance else None

    def holds(self, theta: Array, u: Array, rng: np.random.Generator) -> bool:
        """Also, no group may rise again to another mode beyond the reach of its nodes."""
        centres, axes = self._centred(theta, _CENTRED)
        for direction in stencil(self.size)[:, 1:].T:
            offsets = np.outer(direction, _RAY)[:, None, :, None]
            values = self._values(theta, placed(centres, axes, offsets))[:-1]
            rises = (np.diff(values, axis=1) > 1e-6) & (_RAY[1:, None] > _REACH)
            # A narrow peak may stand well above the points on either side of it.
            heights = np.exp((values[:, 1:] - values[:, :1]) / 2)
            if np.where(rises, heights, 0).sum(axis=(0, 1)).max() > _MOST_BEYOND:
                return False
        return super().holds(theta, u, rng)
