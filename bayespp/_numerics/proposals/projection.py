"""Coordinates in which a curve's linear parameters are errors about their least-squares values.

This is variable projection (Golub and Pereyra 1973). However thin and bent the posterior is, in
these coordinates only the few nonlinear parameters are left to explore.
"""

from dataclasses import dataclass

import numpy as np

from bayespp._core.arrays import Array
from bayespp._numerics.proposals.mixture import Mixture, Proposal
from bayespp._numerics.target import Residuals, spreads_of

_STEP = 1e-5
_LINEAR = 1e-7  # the most curvature, as a share of the change along a line


def _linear_rows(residuals: Residuals, point: Array, other: Array) -> list[int]:
    """Those in which the residuals are jointly linear, and that have a transform of their own."""
    ends, found = residuals.constrained(np.c_[point, other]), list[int]()
    for row in residuals.rows:
        moved = np.where(np.arange(len(point)) == row, other, point)
        if np.sum(residuals.constrained(moved[:, None]) != ends[:, :1]) != 1:
            continue
        line, rows = np.repeat(ends[:, :1], 3, axis=1), [*found, row]
        line[rows] = np.linspace(ends[rows, 0], ends[rows, 1], 3).T
        first, middle, last = residuals.values(residuals.unconstrained(line)).T
        if np.linalg.norm(first - 2 * middle + last) < _LINEAR * np.linalg.norm(last - first):
            found = rows
    return found


class Projection:
    """`point` is a peak, and `draws` are from the prior."""

    def __init__(self, residuals: Residuals, point: Array, draws: Array) -> None:
        self._residuals, self._point, self._draws = residuals, point, draws
        self.rows = _linear_rows(residuals, point, draws[:, 0])
        self._nonlinear = np.setdiff1d(residuals.rows, self.rows)
        self._known: dict[bytes, Array] = {}
        own = residuals.constrained(np.c_[point, draws])[self.rows]
        self._base, self._spreads = own[:, 0], spreads_of(own)
        self._centres = np.median(own, axis=1)
        self._variance = np.mean(residuals.values(point[:, None]) ** 2)

    def _solved(self, x: Array) -> Array:
        """For each point, the least-squares values beside a factor of their covariance."""
        size, count = len(self.rows), x.shape[1]
        at = np.repeat(self._point[:, None], count, axis=1)
        at[self._nonlinear] = x[self._nonlinear]
        plain, columns = self._residuals.values(at).T, []
        for place, row in enumerate(self.rows):
            moved = at.copy()
            moved[row] = self._draws[row, 0]
            step = self._residuals.constrained(moved[:, :1])[row, 0] - self._base[place]
            columns.append((plain - self._residuals.values(moved).T) / step)
        # The prior keeps a parameter in range where its shape vanishes, or equals another.
        prior = np.c_[np.eye(size), self._centres - self._base] / self._spreads[:, None]
        data = np.stack([*columns, plain], axis=-1) / np.sqrt(self._variance)
        system = np.hstack([data.clip(-1e100, 1e100), np.tile(prior, (count, 1, 1))])
        triangle = np.linalg.qr(np.nan_to_num(system), mode="r")
        triangle *= np.where(np.diagonal(triangle, 0, 1, 2) < 0, -1, 1)[..., None]
        triangle[:, range(size), range(size)] += 1e-6 / self._spreads
        factors = np.linalg.inv(triangle[:, :size, :size])
        return np.dstack([self._base[:, None] + factors @ triangle[:, :size, size:], factors])

    def _conditionals(self, x: Array) -> tuple[Array, Array]:
        """Every proposal asks about the same points, so those are remembered."""
        keys = [own.tobytes() for own in x[self._nonlinear].T.copy()]
        if new := [place for place, key in enumerate(keys) if key not in self._known]:
            self._known |= zip((keys[place] for place in new), self._solved(x[:, new]), strict=True)
        size = len(self.rows)
        found = np.array([self._known[key] for key in keys]).reshape(-1, size, size + 1)
        return found[..., 0], found[..., 1:]

    def to_errors(self, x: Array) -> tuple[Array, Array]:
        """With the log Jacobian of that map."""
        (centres, factors), z = self._conditionals(x), x.copy()
        steps = np.isin(np.arange(len(x)), self.rows)[:, None] * _STEP
        low, high = (self._residuals.constrained(x + side * steps)[self.rows] for side in (-1, 1))
        z[self.rows] = np.linalg.solve(factors, (((low + high) / 2).T - centres)[..., None])[
            ..., 0
        ].T
        log_volumes = np.log(np.abs(np.diagonal(factors, 0, 1, 2))).sum(axis=1)
        return z, np.log(np.abs(high - low) / (2 * _STEP)).sum(axis=0) - log_volumes

    def from_errors(self, z: Array) -> Array:
        """A point that falls outside the prior's support is NaN."""
        (centres, factors), x = self._conditionals(z), z.copy()
        own = np.repeat(self._residuals.constrained(self._point[:, None]), z.shape[1], axis=1)
        own[self.rows] = (centres + (factors @ z[self.rows].T[..., None])[..., 0]).T
        x[self.rows] = self._residuals.unconstrained(own)[self.rows]
        return x

    def best_given(self, x: Array) -> Array:
        """The nonlinear parameters of these points, their least squares, and the peak's noise."""
        z = np.repeat(self._point[:, None], x.shape[1], axis=1)
        z[self.rows], z[self._nonlinear] = 0, x[self._nonlinear]
        return self.from_errors(z)

    def over_the_prior(self) -> "Projected":
        """The nonlinear parameters range as in the prior, and the noise stays near the peak's."""
        centre, sds = self._point.copy(), np.full(len(self._point), 0.3)
        centre[self.rows], sds[self.rows] = 0, 1.2
        own = self._draws[self._nonlinear]
        centre[self._nonlinear], sds[self._nonlinear] = np.median(own, axis=1), spreads_of(own)
        return Projected(Mixture(np.ones(1), centre[None], np.diag(sds)[None], 8.0), self)


@dataclass(frozen=True, eq=False)
class Projected:
    """A proposal for the coordinates of a projection."""

    errors: Proposal
    projection: Projection

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        z = self.errors.draw(rng, count)
        return self.projection.from_errors(z) if count else z

    def log_density(self, x: Array) -> Array:
        if not x.size:
            return np.zeros(0)
        z, log_jacobian = self.projection.to_errors(x)
        return self.errors.log_density(z) + log_jacobian


def projection_of(residuals: Residuals | None, point: Array, draws: Array) -> Projection | None:
    if not residuals or len(residuals.constrained(point[:, None])) != len(point):
        return None
    found = Projection(residuals, point, draws)
    return found if found.rows else None
