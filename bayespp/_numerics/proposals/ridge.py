"""A proposal that follows a bent ridge."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from bayespp._core.arrays import Array
from bayespp._numerics.proposals.mixture import log_t_density

_FAR_DOWN, _ABOVE = 10.0, 2.0  # nats
_POWER = 0.75  # of the marginal, so that its tails get more than their share of the draws


class Section(NamedTuple):
    """A Gaussian for the other coordinates, where one has the value `place`.

    Each has the sd exp(`log_sds`) given those before it. `unmixing` is lower triangular with
    a unit diagonal, and takes offsets from the `centre` to those independent errors.
    """

    place: float
    centre: Array
    unmixing: Array
    log_sds: Array
    log_marginal: float  # of the place, by Laplace's method

    @classmethod
    def of(cls, place: float, centre: Array, factor: Array, log_marginal: float) -> "Section":
        sds = np.diagonal(factor)
        return cls(place, centre, sds[:, None] * np.linalg.inv(factor), np.log(sds), log_marginal)

    @property
    def factor(self) -> Array:
        """The Cholesky factor of the covariance."""
        return np.linalg.inv(self.unmixing) * np.exp(self.log_sds)


class Ridge:
    """Coordinate `row` is drawn from its marginal, and the rest from a Student-t given that.

    The `sections` are in rising order, and all their parts are interpolated between them.
    """

    def __init__(self, row: int, sections: list[Section]) -> None:
        self.row = row
        self.places, self.centres, self.unmixings, self.log_sds, log_marginals = map(
            np.array, zip(*sections, strict=True)
        )
        self.size = self.centres.shape[1]
        self._crests = log_marginals - (self.log_sds + np.log(2 * np.pi) / 2).sum(axis=1)
        self.dof = max(3.0, self.size / 2)  # heavy tails waste more draws in more dimensions
        self.log_mass = float(special.logsumexp(self._between_sections(log_marginals)))
        log_parts = self._between_sections(_POWER * log_marginals)
        self._shares = special.softmax(log_parts)
        self._log_heights = _POWER * log_marginals - special.logsumexp(log_parts)

    def _between_sections(self, logs: Array) -> Array:
        """The log integral over each interval, of what is exponential between these values."""
        highest = np.maximum(logs[1:], logs[:-1])
        return highest + np.log(np.diff(self.places) * special.exprel(-np.abs(np.diff(logs))))

    def _at(self, x: Array) -> tuple[Array, Array, Array]:
        """The centres, the unmixing matrices and the log sds, with a first axis for the points."""
        position = np.interp(x, self.places, np.arange(len(self.places)))
        before = position.astype(int).clip(0, len(self.places) - 2)

        def blend(values: Array) -> Array:
            along = np.expand_dims(position - before, tuple(range(1, values.ndim)))
            return values[before] + along * np.diff(values, axis=0)[before]

        return blend(self.centres), blend(self.unmixings), blend(self.log_sds)

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        before = rng.choice(len(self._shares), count, p=self._shares)
        rises = np.diff(self._log_heights)[before]
        falls = np.abs(rises).clip(1e-9)
        from_the_top = -np.log1p(rng.random(count) * np.expm1(-falls)) / falls
        along = np.where(rises > 0, 1 - from_the_top, from_the_top)
        places = self.places[before] + along * np.diff(self.places)[before]
        centres, unmixings, log_sds = self._at(places)
        offsets = rng.standard_normal((count, self.size)) * np.exp(log_sds)
        offsets *= np.sqrt(self.dof / rng.chisquare(self.dof, (count, 1)))
        for k in range(1, self.size):
            offsets[:, k] -= np.vecdot(unmixings[:, k, :k], offsets[:, :k])
        return np.insert((centres + offsets).T, self.row, places, axis=0)

    def _squares(self, x: Array) -> tuple[Array, Array]:
        """Squared distances from the centres, which are inf past the ends, and log volumes."""
        squares, log_volumes = np.full(x.shape[1], np.inf), np.zeros(x.shape[1])
        inside = np.flatnonzero((x[self.row] >= self.places[0]) & (x[self.row] <= self.places[-1]))
        for some in np.array_split(inside, len(inside) * self.size**2 // 200_000 + 1):
            centres, unmixings, log_sds = self._at(x[self.row, some])
            offsets = np.delete(x[:, some], self.row, axis=0).T - centres
            white = np.einsum("pij,pj->pi", unmixings, offsets) * np.exp(-log_sds)
            squares[some], log_volumes[some] = np.vecdot(white, white), log_sds.sum(axis=1)
        return squares, log_volumes

    def distances(self, x: Array, heights: Array | None = None) -> Array:
        """In sds. It is infinite where a point may lie on another peak, between two sections.

        That is far down the ridge, or where the point's height is well above the ridge's own.
        """
        crests = np.interp(x[self.row], self.places, self._crests)
        is_known = crests > self._crests.max() - _FAR_DOWN
        if heights is not None:
            is_known &= heights < crests + _ABOVE
        return np.where(is_known, np.sqrt(self._squares(x)[0]), np.inf)

    def log_density(self, x: Array) -> Array:
        squares, log_volumes = self._squares(x)
        log_marginals = np.interp(x[self.row], self.places, self._log_heights)
        return log_marginals + log_t_density(squares, self.dof, self.size) - log_volumes


def shares_of(ridges: Sequence[Ridge]) -> Array:
    """Of the draws from them all. Those of a light peak are due few."""
    roots = np.array([ridge.log_mass / 2 for ridge in ridges])
    return np.exp(roots - np.logaddexp.reduce(roots))
