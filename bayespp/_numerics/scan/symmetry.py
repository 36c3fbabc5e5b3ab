"""Symmetries that a density is seen to have: axes that are circles, and parts that can swap."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, islice

import numpy as np
from scipy import special
from scipy.sparse.csgraph import connected_components

from bayespp._core.arrays import Array
from bayespp._numerics.angles import near
from bayespp._numerics.scan.roughness import log_likelihood
from bayespp._numerics.target import Target

_TESTS, _AT_THE_BOUND = 6, 22.0
_LOGISTIC_SD = np.pi / 3**0.5
_SAME = 1e-9  # relative
MOST_SIGNED_LABELLINGS, _MOST_FLIPPED, _MOST_FLIPS_TRIED = 400, 4, 1000

type LogDensity = Callable[[Array], Array]
MOST_LABELLINGS = 120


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
        x[self.rows] = special.logit(near(z[self.rows]) / (2 * np.pi) + 0.5).clip(-30, 30)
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


def _is_symmetry(log_density: LogDensity, before: Array, after: Array) -> bool:
    first, second = (log_density(x[:, : 4 * _TESTS]) for x in (before, after))
    return np.allclose(first, second, rtol=100 * _SAME, atol=1e-8)


def _swaps(log_density: LogDensity, draws: Array, rows: Sequence[int]) -> Iterator[Array]:
    """The permutations that swap two rows and all that goes with them, where the density allows.

    From a point that every such swap leaves alone, move one of the two, and any further row. A
    row's twin responds to the second as the row itself does to the first.
    """
    point, step = _alike_everywhere(draws)
    responses = {}
    for row in rows:
        x = point[:, None] + np.diag(step)
        x[row] += 0.61 * step[row]
        responses[row] = log_density(x)
    for (one, first), (other, second) in combinations(responses.items(), 2):
        gaps = np.abs(first[:, None] - second) + np.abs(second[:, None] - first)
        is_fixed = np.abs(first - second) <= _SAME * np.abs(first)
        order = np.where(is_fixed, np.arange(len(point)), gaps.argmin(axis=1))
        is_swap = order[one] == other and len(set(order)) == len(order)
        if is_swap and _is_symmetry(log_density, draws, draws[order]):
            yield order


def _flips(log_density: LogDensity, draws: Array) -> Iterator[Array]:
    """The sets of a few rows whose signs can change together, as masks."""
    signed = np.flatnonzero((draws.min(axis=1) < 0) & (draws.max(axis=1) > 0))
    if not len(signed):
        return
    sets = (own for size in range(1, _MOST_FLIPPED + 1) for own in combinations(signed, size))
    rows, x = np.arange(len(draws)), draws[:, :1]
    masks = np.array([np.isin(rows, own) for own in islice(sets, _MOST_FLIPS_TRIED)]).T
    for mask in masks.T[np.isclose(log_density(np.where(masks, -x, x)), log_density(x), _SAME)]:
        if _is_symmetry(log_density, draws, np.where(mask[:, None], -draws, draws)):
            yield mask


def _generated(orders: Sequence[Array], size: int, most: int) -> Array:
    """The identity, and all products of these permutations. Past `most`, some are left out."""
    group = [tuple(range(size))]
    seen = set(group)
    for known in group:  # which grows until it is closed
        for order in orders:
            if (new := tuple(np.array(known)[order].tolist())) not in seen and len(group) <= most:
                group.append(new)
                seen.add(new)
    return np.array(group)


def labellings(log_density: LogDensity, draws: Array, rows: Sequence[int]) -> Array:
    """Each permutation that swaps some of these rows, and leaves the density as it is."""
    return _generated(list(_swaps(log_density, draws, rows)), len(draws), MOST_LABELLINGS)


def signed_labellings(log_density: LogDensity, draws: Array, rows: Sequence[int]) -> Array:
    """The same with changes of sign. Each indexes the coordinates, followed by their negatives."""
    size = len(draws)
    halves = [*_swaps(log_density, draws, rows)]
    halves += [np.arange(size) + size * mask for mask in _flips(log_density, draws)]
    orders = [np.r_[half, (half + size) % (2 * size)] for half in halves]
    return _generated(orders, 2 * size, MOST_SIGNED_LABELLINGS)[:, :size]


def relabelled(x: Array, orders: Array) -> Array:
    """Each column in its own order, which indexes the coordinates and then their negatives."""
    return np.take_along_axis(np.vstack([x, -x]), orders.T, axis=0)


def in_one_labelling(
    x: Array, group: Array, distances: Callable[[Array], Array]
) -> tuple[Array, Array]:
    """Each draw in the labelling that is nearest to a pivot, and which labelling that was."""
    choices = np.argmin([distances(np.vstack([x, -x])[order]) for order in group], axis=0)
    return relabelled(x, group[choices]), choices
