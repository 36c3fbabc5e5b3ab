"""Integrals over log g: on a lattice in a few dimensions, and by importance sampling beyond."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._numerics.weights import kish_ess, thin

type LogDensity = Callable[[Array], Array]

MOST_ON_A_LATTICE = 3
_DEPTHS = {1: 36.0, 2: 25.0, 3: 18.0}  # nats below the peak, by dimension
_WIDEST_STEPS = {1: 0.4, 2: 0.5, 3: 0.55}
_STEP_IN_SDS, _TILE = 0.7, 4
# Doubling the step may cost this much. The error at the step itself is about its square.
_COARSE_ERROR = 3e-3
_UNRESOLVED = 0.1  # an error of every other node alone, beside which the whole lattice's matters
_DIFFERENCE = 1e-3
_DOF, _ADAPTATIONS, _BATCH, _FEWEST_DRAWS = 15, 3, 1000, 4000
_MOST_COMPONENTS = 2000
_SCORE_STEP, _FAR = 0.1, 1e6  # the last lines go on for so many steps
_SCORES = _SCORE_STEP * np.arange(-50, 51)


class ScalePeak(NamedTuple):
    point: Array
    height: float
    curvatures: Array  # along each axis


class Nodes(NamedTuple):
    """Values of the hyperparameters, one in each row, with weights that sum to one."""

    points: Array
    weights: Array

    def thinned(self, count: int) -> "Nodes":
        kept, weights = thin(self.weights, count)
        return Nodes(self.points[kept], weights)


class ScaleIntegral(NamedTuple):
    """`nodes` are few enough to serve as the components of a mixture."""

    log_total: float
    mcse: float
    nodes: Nodes
    effective_draws: float = np.inf


def find_peaks(log_density: LogDensity, starts: Array, low: Array, high: Array) -> list[ScalePeak]:
    """The distinct peaks above the starts, highest first."""
    from scipy import optimize

    size = starts.shape[1]
    offsets = _DIFFERENCE * np.vstack([np.zeros(size), np.eye(size), -np.eye(size)])

    def cost(point: Array) -> tuple[float, Array]:
        values = log_density(point + offsets)
        return -values[0], (values[size + 1 :] - values[1 : size + 1]) / (2 * _DIFFERENCE)

    peaks: list[ScalePeak] = []
    for start in starts:
        settings = {"gtol": 1e-2, "ftol": 1e-12}
        point = optimize.minimize(
            cost, start, jac=True, bounds=np.c_[low, high], options=settings
        ).x
        values = log_density(point + 10 * offsets)
        bends = (2 * values[0] - values[1:].reshape(2, -1).sum(axis=0)) / (10 * _DIFFERENCE) ** 2
        if all(np.max((point - peak.point) ** 2 * peak.curvatures) > 0.25 for peak in peaks):
            peaks.append(ScalePeak(point, values[0], bends.clip(0.1)))
    return sorted(peaks, key=lambda peak: -peak.height)


def _flood(log_density: LogDensity, peaks: list[ScalePeak], steps: Array) -> tuple[Array, Array]:
    """Spread from the peaks, a tile of nodes at a time, until the density is negligible."""
    size, origin = len(steps), peaks[0].point
    within = np.indices((_TILE,) * size).reshape(size, -1).T
    floor = peaks[0].height - _DEPTHS[size]
    frontier = {tuple(((peak.point - origin) / steps // _TILE).astype(int)) for peak in peaks}
    seen, places, values = set(frontier), [], []
    while frontier:
        tiles = np.array(sorted(frontier))
        places.append((tiles[:, None] * _TILE + within).reshape(-1, size))
        values.append(log_density(origin + steps * places[-1]))
        alive, frontier = values[-1].reshape(len(tiles), -1) > floor, set()
        for axis, move in enumerate(np.eye(size, dtype=int)):
            for face, sign in ((0, -1), (_TILE - 1, 1)):
                open_ = alive[:, within[:, axis] == face].any(axis=1)
                frontier.update(map(tuple, (tiles[open_] + sign * move).tolist()))
        frontier -= seen
        seen |= frontier
    return np.concatenate(places), np.concatenate(values)


def on_a_lattice(log_density: LogDensity, peaks: list[ScalePeak]) -> ScaleIntegral:
    """The trapezoid rule, which converges geometrically for smooth densities that vanish."""
    size = len(peaks[0].point)
    peaks = [peak for peak in peaks if peak.height > peaks[0].height - _DEPTHS[size]]
    sharpest = np.max([peak.curvatures for peak in peaks], axis=0)
    steps = np.minimum(_WIDEST_STEPS[size], _STEP_IN_SDS / np.sqrt(sharpest))
    for refinements_left in (2, 1, 0):
        places, values = _flood(log_density, peaks, steps)
        weights, even = special.softmax(values), places % 2 == 0
        too_wide = np.abs(2 * weights @ even - 1) > _COARSE_ERROR
        if not (too_wide.any() and refinements_left):
            break
        steps = np.where(too_wide, steps * 2 / 3, steps)
    if np.abs(2 * weights @ even - 1).max() > _UNRESOLVED:
        raise ModelError("The posterior of the g's is too sharp for a lattice. Use method='smc'.")
    kept = (weights > 1e-10) & (even.all(axis=1) | (size < MOST_ON_A_LATTICE))
    nodes = Nodes(peaks[0].point + steps * places[kept], weights[kept] / weights[kept].sum())
    return ScaleIntegral(float(special.logsumexp(values) + np.log(steps).sum()), 0.0, nodes)


class _ScaleProposal:
    """Inverse-gamma margins for g, matched to a peak, and a Student-t on their normal scores.

    Each margin is a table of log g by score, joined by straight lines. The coordinates after the
    first `scales` are those of correlations, whose margins are logistic.
    """

    def __init__(self, peak: ScalePeak, scales: int) -> None:
        shape, tails = peak.curvatures[:, None], special.ndtr(-np.abs(_SCORES))
        upper, lower = special.gammaincinv(shape, tails), special.gammainccinv(shape, tails)
        table = peak.point[:, None] - np.log(np.where(_SCORES > 0, upper, lower) / shape)
        logits = special.log_ndtr(_SCORES) - special.log_ndtr(-_SCORES)
        table[scales:] = (peak.point[:, None] + logits / np.sqrt(2 * shape))[scales:]
        beyond = table[:, [0, -1]] + _FAR * np.diff(table)[:, [0, -1]] * [-1, 1]
        self.table = np.c_[beyond[:, 0], table, beyond[:, 1]]
        self.scores = np.r_[
            _SCORES[0] - _FAR * _SCORE_STEP, _SCORES, _SCORES[-1] + _FAR * _SCORE_STEP
        ]
        self.log_slopes = np.log(np.diff(self.table) / np.diff(self.scores))
        self.centre, self.factor = np.zeros(len(table)), np.eye(len(table))

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        white = rng.standard_normal((count, len(self.table)))
        white *= np.sqrt(_DOF / rng.chisquare(_DOF, (count, 1)))
        pairs = zip((self.centre + white @ self.factor.T).T, self.table, strict=True)
        return np.transpose([np.interp(scores, self.scores, row) for scores, row in pairs])

    def _scores(self, log_g: Array) -> Array:
        pairs = zip(log_g.T, self.table, strict=True)
        return np.transpose([np.interp(values, row, self.scores) for values, row in pairs])

    def log_density(self, log_g: Array) -> Array:
        scores, size = self._scores(log_g), len(self.table)
        white = np.linalg.solve(self.factor, (scores - self.centre).T)
        constant = special.gammaln((_DOF + size) / 2) - special.gammaln(_DOF / 2)
        constant -= size / 2 * np.log(np.pi * _DOF) + np.log(np.diag(self.factor)).sum()
        pieces = np.searchsorted(self.scores[1:-1], scores)
        log_jacobian = self.log_slopes[range(size), pieces].sum(axis=1)
        tails = (_DOF + size) / 2 * np.log1p(np.sum(white**2, axis=0) / _DOF)
        return constant - tails - log_jacobian

    def adapt(self, log_g: Array, weights: Array) -> None:
        """Move towards the weighted draws, as far as their effective number allows."""
        scores, effective = self._scores(log_g), kish_ess(weights)
        weights, trust = weights / weights.sum(), effective / (effective + 3 * len(self.table))
        self.centre = self.centre + trust * (weights @ scores - self.centre)
        spread = ((scores - self.centre).T * weights) @ (scores - self.centre)
        self.factor = np.linalg.cholesky(trust * spread + (1 - trust) * self.factor @ self.factor.T)


class ImportanceSampler:
    """Draws from an equal mixture of one proposal for each peak that matters."""

    def __init__(
        self, log_density: LogDensity, peaks: list[ScalePeak], scales: int, rng: np.random.Generator
    ) -> None:
        self.log_density, self.rng = log_density, rng
        self.proposals = [
            _ScaleProposal(p, scales) for p in peaks if p.height > peaks[0].height - _DEPTHS[3]
        ]
        for _ in range(_ADAPTATIONS):
            points, log_weights, shares = self._batch()
            for proposal, own in zip(self.proposals, shares, strict=True):
                proposal.adapt(points, special.softmax(log_weights + own))

    def _batch(self) -> tuple[Array, Array, Array]:
        """Points, their log weights, and the log of each proposal's share in each."""
        count = len(self.proposals)
        points = np.vstack([p.draw(self.rng, _BATCH // count) for p in self.proposals])
        each = np.array([p.log_density(points) for p in self.proposals])
        mixed = special.logsumexp(each, axis=0)
        return points, self.log_density(points) - mixed + np.log(count), each - mixed

    def sample(self, mcse: float, most: int, fewest: int = _FEWEST_DRAWS) -> ScaleIntegral:
        """Draw until the error of the log integral is `mcse`. The nodes are all the draws."""
        points, log_weights = list[Array](), np.zeros(0)
        while True:
            batch = self._batch()
            points, log_weights = [*points, batch[0]], np.r_[log_weights, batch[1]]
            weights, count = special.softmax(log_weights), len(log_weights)
            error = float(np.sqrt(max(1 / kish_ess(weights) - 1 / count, 0)))
            if count >= fewest and (error <= mcse or count >= most):
                break
        log_total = float(special.logsumexp(log_weights) - np.log(count))
        return ScaleIntegral(log_total, error, Nodes(np.vstack(points), weights), kish_ess(weights))

    def integrate(self, mcse: float, most: int) -> ScaleIntegral:
        found = self.sample(mcse, most)
        return found._replace(nodes=found.nodes.thinned(_MOST_COMPONENTS))
