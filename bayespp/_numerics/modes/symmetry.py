"""Symmetries that a density is seen to have: axes that are circles, and parts that can swap."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from scipy import special
from scipy.sparse.csgraph import connected_components

from bayespp._core.arrays import Array
from bayespp._numerics.modes.roughness import log_likelihood
from bayespp._numerics.target import Target

_TESTS, _AT_THE_BOUND = 6, 22.0
_LOGISTIC_SD = np.pi / 3**0.5
_SAME = 1e-9  # relative
MOST_LABELLINGS = 120


def wrapped(angles: Array) -> Array:
    return angles - 2 * np.pi * np.rint(angles / (2 * np.pi))


@dataclass(frozen=True)
class Circles:
    """The `rows` are logits of uniform variables whose two ends give one likelihood, as phases do.

    As angles, they let a peak lie across the ends, and keep a ridge between two of them straight.
    """

    original: Target
    rows: Array

    @classmethod
    def of(cls, target: Target, draws: Array) -> "Circles":
        rows, some = [], draws[:, :_TESTS]
        is_logit = (np.abs(draws.std(axis=1) / _LOGISTIC_SD - 1) < 0.1) & (
            np.abs(draws.mean(axis=1)) < 0.3
        )
        for row in np.setdiff1d(np.flatnonzero(is_logit), target.angles):
            x = np.tile(some, 3)
            x[row] = np.repeat([-_AT_THE_BOUND, _AT_THE_BOUND, 0.7], some.shape[1])
            low, high, inside = log_likelihood(target, x).reshape(3, -1)
            if np.nansum(np.abs(low - high)) < 1e-4 * np.nansum(np.abs(low - inside)):
                rows.append(row)
        return cls(target, np.array(rows, dtype=int))

    def to_angles(self, x: Array) -> Array:
        z = x.copy()
        z[self.rows] = np.pi * np.tanh(x[self.rows] / 2)
        return z

    def to_logits(self, z: Array) -> Array:
        x = z.copy()
        x[self.rows] = special.logit(wrapped(z[self.rows]) / (2 * np.pi) + 0.5).clip(-30, 30)
        return x

    def _densities(self, z: Array) -> tuple[Array, Array]:
        log_reference, log_target = self.original.densities(x := self.to_logits(z))
        half = np.abs(x[self.rows])
        log_jacobian = (half + 2 * np.log1p(np.exp(-half)) - np.log(2 * np.pi)).sum(axis=0)
        return log_reference + log_jacobian, log_target + log_jacobian

    @property
    def target(self) -> Target:
        return replace(
            self.original,
            draw=lambda rng, count: self.to_angles(self.original.draw(rng, count)),
            densities=self._densities,
            has_gradient=lambda: False,
            angles=np.union1d(self.original.angles, self.rows),
            hierarchy=None,
            terms=None,
        )


def _alike_everywhere(draws: Array) -> tuple[Array, Array]:
    """A point and a step, each the same in all the rows whose priors look alike."""
    low, middle, high = np.quantile(draws, [0.16, 0.42, 0.84], axis=1)
    spread = (high - low)[:, None] / 2
    alike = (np.abs(middle[:, None] - middle) < 0.3 * spread) & (
        np.abs(spread.T - spread) < spread / 3
    )
    labels = connected_components(alike, directed=False)[1]
    first = np.argmax(labels[:, None] == labels, axis=1)
    return middle[first], 0.37 * spread[first, 0]


def _swap(target: Target, draws: Array, one: int, other: int) -> Array | None:
    """The permutation that swaps two rows and all that goes with them, if the density allows it.

    From a point that every such swap leaves alone, move one of the two, and any further row. A
    row's twin responds to the second as the row itself does to the first.
    """
    point, step = _alike_everywhere(draws)
    responses = []
    for row in (one, other):
        x = point[:, None] + np.diag(step)
        x[row] += 0.61 * step[row]
        responses.append(target.densities(x)[1])
    first, second = responses
    gaps = np.abs(first[:, None] - second) + np.abs(second[:, None] - first)
    is_fixed = np.abs(first - second) <= _SAME * np.abs(first)
    order = np.where(is_fixed, np.arange(len(point)), gaps.argmin(axis=1))
    if order[one] != other or len(set(order)) < len(order):
        return None
    before, after = (target.densities(x[:, : 4 * _TESTS])[1] for x in (draws, draws[order]))
    return order if np.allclose(before, after, rtol=100 * _SAME, atol=1e-8) else None


def labellings(target: Target, draws: Array, rows: Sequence[int]) -> Array:
    """Each permutation of the coordinates that leaves the density as it is, the identity first.

    Only those are sought that swap some of these `rows`. Past the limit, some are left out.
    """
    swaps = [_swap(target, draws, *pair) for pair in combinations(rows, 2)]
    group = [tuple(range(target.dimension))]
    for known in group:  # which grows until it is closed
        for swap in swaps:
            new = None if swap is None else tuple(np.array(known)[swap].tolist())
            if new and new not in group and len(group) <= MOST_LABELLINGS:
                group.append(new)
    return np.array(group)
