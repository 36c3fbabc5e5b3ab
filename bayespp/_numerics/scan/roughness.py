"""Rough axes, along which a likelihood has many narrow peaks, and grids that resolve them."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from bayespp._core.arrays import Array
from bayespp._numerics.target import Target, prior_draws, spreads_of

_BEYOND = 0.1  # a grid reaches this share of the draws' range past them
_TAIL, _TAIL_NODES = 0.5, 100  # and this share further, if it can
_PROBE_NODES, _LEAST_TURNS, _FIRST_NODES = 48, 6, 512
_PROBE_WORK, _MOST_LINES, _SWEEPS, _TRIES = 1e7, 8, 4, 8
_LEAST_PEAKS = 6
_MANY_CROSSINGS, _CROSSING_NODES = 200, 2000
_RIPPLE, _ROUNDING = 1e-5, 1e-9  # nats, and relative; a smaller change is no turn
_WINDOW, _UNRESOLVED = 8, 5  # so many turns in so many nodes are too many
_CHUNK = 50_000


@dataclass(frozen=True)
class Grid:
    """Nodes along one row, about seven to a peak if it `is_resolved`."""

    row: int
    nodes: Array
    peaks: int
    is_resolved: bool

    def spacing(self, values: Array) -> Array:
        after = np.searchsorted(self.nodes, values).clip(2, len(self.nodes) - 2)
        return (self.nodes[after + 1] - self.nodes[after - 2]) / 3


def log_likelihood(target: Target, x: Array) -> Array:
    """The target over its reference."""
    log_reference, log_target = target.densities(x)
    return np.where(log_target > -np.inf, log_target - log_reference, -np.inf)


def along(target: Target, point: Array, row: int, nodes: Array) -> Array:
    """The log likelihood on a line through the point."""
    parts = []
    for some in np.array_split(nodes, len(nodes) // _CHUNK + 1):
        x = np.repeat(point[:, None], len(some), axis=1)
        x[row] = some
        parts.append(log_likelihood(target, x))
    return np.concatenate(parts)


def turns(values: Array) -> Array:
    """Whether a rise gives way to a fall at each node, or a fall to a rise."""
    changes, found = np.diff(values), np.zeros(len(values), dtype=bool)
    moves = np.flatnonzero(np.abs(changes) > _RIPPLE + _ROUNDING * np.abs(values[1:]))
    found[moves[1:]] = np.diff(np.sign(changes[moves])) != 0
    return found


def _first_nodes(draws: Array, count: int, rng: np.random.Generator) -> Array:
    """Half follow the prior, and half are even, so that its tails have some too."""
    levels = (np.arange(count // 2) + rng.uniform(0.2, 0.8, (2, count // 2))) / (count // 2)
    margin = _BEYOND * np.ptp(draws)
    even = draws.min() - margin + (np.ptp(draws) + 2 * margin) * levels[0]
    return np.unique(np.r_[even, np.quantile(draws, levels[1])])


def relaxed(
    target: Target, x: Array, rows: Array, spreads: Array, rng: np.random.Generator
) -> Array:
    """Rough draws of these rows given the rest: each in turn tries steps of all sizes."""
    x, each, tries = x.copy(), np.arange(x.shape[1]), np.arange(_TRIES)[:, None]
    heights = target.densities(x)[1]
    for row in rows:
        trials = np.tile(x, _TRIES)
        decades = 0.3 - 4 * ((tries // 2 + rng.random((_TRIES, len(each)))) / 4) ** 1.5
        trials[row] += (spreads[row] * 10**decades * (-1) ** tries).ravel()
        values = np.r_[heights, target.densities(trials)[1]].reshape(-1, len(each))
        chosen = (values + rng.gumbel(size=values.shape)).argmax(axis=0)
        x[row] = np.r_[x[row], trials[row]].reshape(values.shape)[chosen, each]
        heights = values[chosen, each]
    return x


def has_needles(target: Target, row: int, lines: Array, rng: np.random.Generator) -> bool:
    """Whether the peaks stand apart. Ripples on one hill, as at a change point, hide nothing."""
    nodes = np.sort(prior_draws(target, rng, _CROSSING_NODES)[row])
    for line in lines.T:
        values = along(target, line, row, nodes)
        if np.count_nonzero(np.diff(values > np.median(values) + _RIPPLE)) >= _MANY_CROSSINGS:
            return True
    return False


def _refined(
    target: Target, row: int, nodes: Array, lines: Array, rng: np.random.Generator, most: float
) -> Grid:
    """Halve the spacing wherever the likelihood on some line turns at most nodes."""
    values = np.array([along(target, line, row, nodes) for line in lines.T])
    while True:
        turned = np.array([turns(line) for line in values]).astype(int)
        crowded = ndimage.convolve1d(turned, np.ones(_WINDOW, int), mode="constant") >= _UNRESOLVED
        halved = ndimage.maximum_filter1d(crowded.any(axis=0), 2 * _WINDOW)[1:]
        at = np.flatnonzero(halved & (np.diff(nodes) > 1e-13 * np.abs(nodes[1:])))
        if not len(at) or len(nodes) + len(at) > most:
            is_resolved = len(at) < 0.01 * len(nodes)
            return Grid(row, nodes, int(turned.sum(axis=1).max()) // 2, is_resolved)
        # Even steps could fall in time with a period.
        new = nodes[at] + rng.uniform(0.4, 0.6, len(at)) * (nodes[at + 1] - nodes[at])
        more = [along(target, line, row, new) for line in lines.T]
        nodes, values = np.insert(nodes, at + 1, new), np.insert(values, at + 1, more, axis=1)


def grid_along(
    target: Target, row: int, draws: Array, lines: Array, rng: np.random.Generator, most: float
) -> Grid:
    """It goes on far into each tail of the prior, where that takes few nodes.

    A signal can be strong enough to make up for a prior probability of one in a million.
    """
    nodes = _first_nodes(draws[row], _FIRST_NODES, rng)
    if row in target.angles:
        return _refined(target, row, nodes[np.abs(nodes) < np.pi], lines, rng, most)
    grid = _refined(target, row, nodes, lines, rng, most)
    further = _TAIL * np.ptp(draws[row]) * np.linspace(0, 1, _TAIL_NODES)[1:]
    affordable = len(grid.nodes) / 4 + _TAIL_NODES
    tails = [
        _refined(target, row, own, lines, rng, affordable)
        for own in (nodes[0] - further[::-1], nodes[-1] + further)
    ]
    more = [tail.nodes for tail in tails if tail.is_resolved and tail.peaks]
    return replace(grid, nodes=np.sort(np.hstack([grid.nodes, *more])))


def rough_rows(
    target: Target, suspects: Array, others: Array, work: float, rng: np.random.Generator
) -> dict[int, Array]:
    """The suspects that are rough, each with two points through which it is.

    The `others` first move to where the data allow. A vague prior could else drown the peaks, or
    a tiny scale make one at each observation.
    """
    if not (draws := prior_draws(target, rng, 200)).size:
        return {}
    suspects, moved = suspects[np.ptp(draws[suspects], axis=1) > 0], np.r_[others, suspects]
    evaluations = _PROBE_NODES * len(suspects) + _SWEEPS * _TRIES * len(moved)
    count = int(np.clip(_PROBE_WORK / (work * evaluations + 1), 2, _MOST_LINES))
    lines = relaxed(target, draws[:, :count], np.tile(moved, _SWEEPS), spreads_of(draws), rng)
    found = {}
    for row in suspects.tolist():
        nodes = _first_nodes(draws[row], _PROBE_NODES, rng)
        x = np.repeat(lines, len(nodes), axis=1)
        x[row] = np.tile(nodes, lines.shape[1])
        values = log_likelihood(target, x).reshape(-1, len(nodes))
        counts = np.array([turns(line).sum() for line in values])
        if counts.max() < _LEAST_TURNS:
            continue
        chosen = lines[:, np.argsort(-counts)[:2]]
        if row in target.integers and not has_needles(target, row, chosen, rng):
            continue
        if grid_along(target, row, draws, chosen, rng, 4 * _FIRST_NODES).peaks >= _LEAST_PEAKS:
            found[row] = chosen
    return found
