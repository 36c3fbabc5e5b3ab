"""The integral of groups that are independent given theta, each on its own.

Their errors then add, where those of one importance weight over all groups would multiply.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from itertools import product
from typing import Self

import numpy as np

from bayespp._core.arrays import Array
from bayespp._numerics.marginal.interface import Groups

MOST_COUNT = 2000
_CUT_OFF = 1e-6  # the share of the last term of a sum


class GroupIntegrator(ABC):
    """A weighted sum over nodes for each group."""

    node_count: int
    is_exact = False

    def __init__(self, groups: Groups) -> None:
        self.groups = groups

    @abstractmethod
    def _nodes(self, theta: Array, *, smooth: bool, through: Array | None) -> tuple[Array, Array]:
        """Points (members, groups, nodes, thetas), and log weights (groups, nodes, thetas)."""

    @property
    def elements(self) -> float:
        return 8 * self.groups.members.size * self.node_count

    def _arguments(self, theta: Array, points: Array) -> tuple[Array, Array]:
        u = np.empty((points.shape[0] * points.shape[1], points.shape[2] * points.shape[3]))
        u[self.groups.members] = points.reshape(*points.shape[:2], -1)
        return np.tile(theta, points.shape[2]), u

    def _values(self, theta: Array, points: Array) -> Array:
        """The shape is (groups + 1, nodes, thetas)."""
        values = self.groups.each(*self._arguments(theta, points))
        return np.where(values < np.inf, values, -np.inf).reshape(-1, *points.shape[2:])

    def _sums(
        self, theta: Array, *, smooth: bool = False, through: Array | None = None
    ) -> tuple[Array, Array, Array, Array]:
        """Each group's log integral, `_values`, the nodes, and each one's share of its group."""
        points, log_weights = self._nodes(theta, smooth=smooth, through=through)
        values = self._values(theta, points)
        terms = values[:-1] + log_weights
        top = terms.max(axis=1, keepdims=True)
        shares = np.exp(terms - np.where(top > -np.inf, top, 0))
        totals = shares.sum(axis=1, keepdims=True)
        return (top + np.log(totals))[:, 0], values, points, shares / totals

    def _weigh(
        self, theta: Array, *, smooth: bool = False, through: Array | None = None
    ) -> tuple[Array, Array, Array]:
        """The log integral, the nodes, and their shares."""
        each, values, points, shares = self._sums(theta, smooth=smooth, through=through)
        log_integral = each.sum(axis=0) + values[-1].max(axis=0)
        return self._unless_coupled(log_integral, values), points, shares

    def by_group(self, theta: Array) -> Array:
        """The log of an estimate of each group's integral, with the shape (groups, thetas)."""
        each, values, _, _ = self._sums(theta)
        return self._unless_coupled(each, values)

    def _unless_coupled(self, log_integral: Array, values: Array) -> Array:
        return log_integral

    def approximate(self, theta: Array) -> Array:
        return self._weigh(theta, smooth=True)[0]

    def estimate(self, theta: Array, through: Array | None = None) -> Array:
        return self._weigh(theta, through=through)[0]

    @property
    def gradient(self) -> Callable[[Array], Array] | None:
        return self._gradient if self.groups.pull else None

    def _gradient(self, theta: Array) -> Array:
        """Fisher's identity: the mean of the joint density's gradient, given theta."""
        assert self.groups.pull
        _, points, shares = self._weigh(theta, smooth=True)
        # A node of no weight may lie where the gradient overflows.
        heaviest = np.take_along_axis(points, shares.argmax(axis=1)[None, :, None], axis=2)
        points = np.where(shares > 1e-12, points, heaviest)
        weights = np.vstack([shares, np.full(shares[:1].shape, 1 / shares.shape[1])])
        pulls = self.groups.pull(*self._arguments(theta, points), weights.reshape(len(weights), -1))
        return pulls.reshape(len(pulls), *shares.shape[1:]).sum(axis=1)

    def complete(self, theta: Array, rng: np.random.Generator) -> Array:
        _, points, shares = self._weigh(theta)
        # Each group's levels are spread evenly over the draws, which makes their means precise.
        count = shares.shape[2]
        levels = rng.permuted(np.tile(np.arange(count), (len(shares), 1)), axis=1)[:, None]
        levels = (levels + rng.random(levels.shape)) / count
        chosen = (shares.cumsum(axis=1)[:, :-1] < levels).sum(axis=1)
        return self._arguments(theta, np.take_along_axis(points, chosen[None, :, None], axis=2))[1]

    @property
    @abstractmethod
    def work(self) -> float: ...

    def centred(self, theta: Array) -> Self:
        return self

    def calibrated(self, theta: Array, rng: np.random.Generator) -> Self | None:
        return self

    def holds(self, theta: Array, u: Array, rng: np.random.Generator) -> bool:
        """Changing some of the groups must change their own terms alone."""
        one, other = u[self.groups.members], np.roll(u, 1, axis=1)[self.groups.members]
        changed = rng.random(one.shape[1:]) < 0.5
        points = np.stack([one, other, np.where(changed, other, one)], axis=2)
        before, after, mixed = self._values(theta, points).swapaxes(0, 1)
        expected = np.where(np.vstack([changed, np.zeros_like(changed[:1])]), after, before)
        return bool(np.allclose(mixed, expected, rtol=1e-9, atol=1e-7))


class Enumeration(GroupIntegrator):
    """The exact sum over discrete groups. Member j takes the values from 0 to `counts[j]` - 1."""

    is_exact = True

    def __init__(self, groups: Groups, counts: list[int]) -> None:
        super().__init__(groups)
        self.settings = np.array(list(product(*map(range, counts)))).T + 0.5
        self.node_count = self.settings.shape[1]

    @property
    def work(self) -> float:
        return self.node_count * self.groups.work + self.elements

    def _nodes(self, theta: Array, *, smooth: bool, through: Array | None) -> tuple[Array, Array]:
        shape = (*self.groups.members.shape, self.node_count, theta.shape[1])
        return np.broadcast_to(self.settings[:, None, :, None], shape), np.zeros(1)


class CountSum(Enumeration):
    """The sum over a count in each group, as far as it has mass. Further out, it gives NaN."""

    def _weigh(
        self, theta: Array, *, smooth: bool = False, through: Array | None = None
    ) -> tuple[Array, Array, Array]:
        log_integral, points, shares = super()._weigh(theta)
        is_cut = np.nansum(shares[:, -1], axis=0) > _CUT_OFF
        return np.where(is_cut & (not smooth), np.nan, log_integral), points, shares

    def calibrated(self, theta: Array, rng: np.random.Generator) -> "CountSum | None":
        """A posterior may reach much further than these points, so the sum goes twice as far."""
        count = self.node_count
        while count <= MOST_COUNT:
            shares = CountSum(self.groups, [count])._weigh(theta)[2]
            needed = np.flatnonzero(np.nan_to_num(shares).max(axis=(0, 2)) > _CUT_OFF)
            if len(needed) and needed[-1] < count - 1:
                return CountSum(self.groups, [2 * needed[-1] + 2])
            count *= 2
        return None
