"""Changes of variable, fitted to a population, that make it look more like a Gaussian.

Each is a bijection with its Jacobian, so a poor fit costs speed and never changes an integral.
"""

from typing import Any, Protocol

import numpy as np
from scipy import special

from bayespp._core.arrays import Array
from bayespp._numerics.angles import circular_mean, near
from bayespp._numerics.proposals.conditional_scale import ConditionalScale, find_drivers
from bayespp._numerics.proposals.tails import (
    TailCompression,
    fit_tail_compression,
    wide_counts,
)
from bayespp._numerics.target import Hierarchy, Particles, Target

_MOST_BINS = 32
_FITTING_POINTS = 1000
_SQUARABLE = 1e150


class Bijection(Protocol):
    """Both directions return the new points and log |dx/dz|."""

    def forward(self, x: Array) -> tuple[Array, Array]: ...

    def inverse(self, z: Array) -> tuple[Array, Array]: ...

    def pull_back(self, z: Array, gradient: Array) -> Array:
        """Turn the gradient of a log density in x into that of the log density in z."""


class CircularShift:
    """Rotates each angle so that its range is cut on the side opposite the population."""

    def __init__(self, rows: Array, x: Array) -> None:
        self.rows = rows
        self.centre = circular_mean(x[rows])[:, None]

    def forward(self, x: Array) -> tuple[Array, Array]:
        z = x.copy()
        z[self.rows] = near(x[self.rows] - self.centre)
        return z, np.zeros(x.shape[1])

    def inverse(self, z: Array) -> tuple[Array, Array]:
        x = z.copy()
        x[self.rows] = near(z[self.rows] + self.centre)
        return x, np.where((np.abs(z[self.rows]) <= np.pi).all(axis=0), 0.0, -np.inf)

    def pull_back(self, z: Array, gradient: Array) -> Array:
        return gradient


class NormalScores:
    """Maps each integer coordinate to a standard normal through its histogram.

    Beyond the values seen the map is linear, so that every integer can still be reached.
    """

    def __init__(self, rows: Array, x: Array) -> None:
        self.rows = rows
        self.tail = 0.25 / x.shape[1]
        self.edge_score = -special.ndtri(self.tail)
        tables = [self._histogram(np.sort(np.floor(row))) for row in x[rows]]
        self.edges = [edges for edges, _ in tables]
        self.levels = [levels for _, levels in tables]
        self.low = np.array([[edges[0]] for edges in self.edges])
        self.high = np.array([[edges[-1]] for edges in self.edges])
        self.slope = np.maximum((self.high - self.low) / 4, 1.0)
        # One table for all rows: row j holds the levels from j to j + 1.
        self.offsets = np.arange(len(rows))[:, None]
        self.all_levels = np.concatenate([j + levels for j, levels in enumerate(self.levels)])
        self.all_edges = np.concatenate(self.edges)
        self.stretch = np.diff(self.all_edges) / np.diff(self.all_levels)

    def _histogram(self, ordered: Array) -> tuple[Array, Array]:
        values = np.unique(ordered)
        if len(values) > _MOST_BINS:
            values = ordered[np.linspace(0, len(ordered) - 1, _MOST_BINS).astype(int)]
        edges = np.union1d(values, values + 1)
        counts = np.diff(np.searchsorted(ordered, edges)) + 0.5
        cumulative = np.r_[0, np.cumsum(counts)] / counts.sum()
        return edges, self.tail + (1 - 2 * self.tail) * cumulative

    def forward(self, x: Array) -> tuple[Array, Array]:
        values = x[self.rows]
        tables = zip(values, self.edges, self.levels, strict=True)
        levels = np.array([np.interp(*table) for table in tables])
        z = x.copy()
        beyond = values - np.clip(values, self.low, self.high)
        z[self.rows] = special.ndtri(levels) + beyond / self.slope
        return z, self.inverse(z)[1]

    def inverse(self, z: Array) -> tuple[Array, Array]:
        scores = z[self.rows]
        inner = np.clip(scores, -self.edge_score, self.edge_score)
        levels = np.clip(special.ndtr(inner), self.tail * 1.0001, 1 - self.tail * 1.0001)
        levels = levels + self.offsets
        bins = np.searchsorted(self.all_levels, levels).clip(1, len(self.stretch)) - 1
        stretch = self.stretch[bins]
        inside = inner == scores
        x = z.copy()
        x[self.rows] = np.where(
            inside,
            self.all_edges[bins] + stretch * (levels - self.all_levels[bins]),
            np.where(scores > 0, self.high, self.low) + self.slope * (scores - inner),
        )
        log_slope = np.log(np.where(inside, stretch / np.sqrt(2 * np.pi), self.slope))
        return x, (log_slope - np.where(inside, 0.5 * scores**2, 0)).sum(axis=0)

    def pull_back(self, z: Array, gradient: Array) -> Array:
        # Between its jumps, the density of a normal score is the standard normal's.
        gradient[self.rows] = -z[self.rows]
        return gradient


class PartialNonCentering:
    """Partial non-centring: z = (x - m) (typical s / s)^power + (1 - power) m.

    m and s are the location and scale of x's prior. Power 0 is the centred form and 1 the non-
    centred one (Gorinova, Moore and Hoffman 2020). Each coordinate takes the power that leaves the
    least variance unexplained by m and log s.
    """

    def __init__(self, hierarchy: Hierarchy, x: Array) -> None:
        self.hierarchy = hierarchy
        location, log_scale = hierarchy.location_and_log_scale(x)
        self.typical = np.median(log_scale, axis=1, keepdims=True)
        first = _unit(_centred(location))
        second = _unit(_projected_off(_centred(log_scale), first))
        powers = np.linspace(0, 1, 6)
        spreads = []
        for power in powers:
            z = self._non_centred(x, location, log_scale, power)
            spreads.append(
                (_projected_off(_projected_off(_centred(z), first), second) ** 2).sum(axis=1)
            )
        self.power = powers[np.argmin(np.nan_to_num(spreads, nan=np.inf), axis=0), None]

    def _non_centred(self, x: Array, location: Array, log_scale: Array, power: Any) -> Array:
        shrink = np.exp(power * (self.typical - log_scale))
        return (x[self.hierarchy.rows] - location) * shrink + (1 - power) * location

    def forward(self, x: Array) -> tuple[Array, Array]:
        location, log_scale = self.hierarchy.location_and_log_scale(x)
        z = x.copy()
        z[self.hierarchy.rows] = self._non_centred(x, location, log_scale, self.power)
        return z, (self.power * (log_scale - self.typical)).sum(axis=0)

    def inverse(self, z: Array) -> tuple[Array, Array]:
        return self.hierarchy.recentre(z, self.power, self.typical)

    def pull_back(self, z: Array, gradient: Array) -> Array:
        return self.hierarchy.pull_back(z, self.power, self.typical, gradient)


def _centred(rows: Array) -> Array:
    return rows - rows.mean(axis=1, keepdims=True)


def _unit(rows: Array) -> Array:
    return np.nan_to_num(rows / np.linalg.norm(rows, axis=1, keepdims=True), posinf=0, neginf=0)


def _projected_off(rows: Array, unit: Array) -> Array:
    return rows - unit * (rows * unit).sum(axis=1, keepdims=True)


class Reparameterization:
    """A target in new variables z, through every bijection that applies to it.

    `forward` takes particles from the target's own variables x to z, and `inverse` takes them back.
    """

    def __init__(self, target: Target, x: Array, independent: float, *, rescale: bool) -> None:
        self.target = target
        self.bijections: list[Bijection] = []
        if len(wide := wide_counts(target.integers, x)):
            self.bijections.append(TailCompression(wide))
            x = self.bijections[-1].forward(x)[0]
        if len(narrow := np.setdiff1d(target.integers, wide)):
            self.bijections.append(NormalScores(narrow, x))
        if len(target.angles):
            self.bijections.append(CircularShift(target.angles, x))
        x = x[:, :: max(1, x.shape[1] // max(_FITTING_POINTS, 10 * len(x)))]
        if target.hierarchy:
            self.bijections.append(PartialNonCentering(target.hierarchy, x))
            x = self.bijections[-1].forward(x)[0]
        x = x[:, (np.abs(x) < _SQUARABLE).all(axis=0)]
        independent = min(independent, x.shape[1])
        plain = np.setdiff1d(np.arange(len(x)), np.r_[narrow, target.angles])
        if compression := fit_tail_compression(x, plain, independent):
            self.bijections.append(compression)
            x = compression.forward(x)[0]
        drivers = find_drivers(x, plain, independent) if rescale else plain[:0]
        if len(drivers):
            self.bijections.append(
                ConditionalScale(x, drivers, np.setdiff1d(plain, drivers), independent)
            )
        self.scale_rows = np.union1d(
            drivers, target.hierarchy.parents if target.hierarchy else drivers
        )

    @property
    def has_gradient(self) -> bool:
        return self.target.has_gradient()

    def _unwind(self, z: Array) -> tuple[list[Array], Array]:
        """Return the points at each step from z to x, and the log Jacobian."""
        steps, log_jacobian = [z], np.zeros(z.shape[1])
        for bijection in reversed(self.bijections):
            points, term = bijection.inverse(steps[-1])
            steps.append(points)
            log_jacobian = log_jacobian + term
        return steps, log_jacobian

    def forward(self, particles: Particles) -> Particles:
        points, log_reference, log_target = particles
        for bijection in self.bijections:
            points, term = bijection.forward(points)
            log_reference, log_target = log_reference + term, log_target + term
        return Particles(points, log_reference, log_target)

    def inverse(self, particles: Particles) -> Particles:
        steps, log_jacobian = self._unwind(particles.points)
        return Particles(
            steps[-1], particles.log_reference - log_jacobian, particles.log_target - log_jacobian
        )

    def densities(self, z: Array) -> tuple[Array, Array]:
        steps, log_jacobian = self._unwind(z)
        log_jacobian = np.where(np.isfinite(log_jacobian), log_jacobian, -np.inf)
        log_reference, log_target = self.target.densities(steps[-1])
        return log_reference + log_jacobian, log_target + log_jacobian

    def gradient(self, z: Array, beta: float) -> Array:
        steps, _ = self._unwind(z)
        gradient = self.target.gradient(steps[-1], beta)
        for bijection, points in zip(self.bijections, reversed(steps[:-1]), strict=True):
            gradient = bijection.pull_back(points, gradient)
        return gradient
