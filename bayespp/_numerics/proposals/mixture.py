"""A mixture of multivariate Student-t distributions: the proposal for moves and for the bridge."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from scipy import linalg, special

from bayespp._core.arrays import Array


class Proposal(Protocol):
    def draw(self, rng: np.random.Generator, count: int) -> Array: ...

    def log_density(self, x: Array) -> Array: ...


class Position(NamedTuple):
    """Where points stand in a mixture. The first two have one row for each component."""

    distances: Array
    shares: Array
    log_density: Array

    def replaced(self, where: Array, other: "Position") -> "Position":
        return Position(*(np.where(where, new, old) for new, old in zip(other, self, strict=True)))


def log_t_density(distances: Array, dof: float, dimension: int) -> Array:
    """Log density of a standard multivariate t at these squared distances."""
    constant = special.gammaln((dof + dimension) / 2) - special.gammaln(dof / 2)
    constant -= dimension / 2 * np.log(dof * np.pi)
    return constant - (dof + dimension) / 2 * np.log1p(distances / dof)


def student_t(centre: Array, factor: Array, dof: float) -> "Mixture":
    return Mixture(np.ones(1), centre[None], factor[None], dof)


def lower_factor(columns: Array) -> Array:
    """The Cholesky factor of columns @ columns.T, without squaring the condition number."""
    factor = np.linalg.qr(columns.T, mode="r").T
    return factor * np.sign(np.diagonal(factor))


class Mixture:
    """Component k has the centre `means[k]` and the lower-triangular scale `factors[k]`."""

    def __init__(self, weights: Array, means: Array, factors: Array, dof: float) -> None:
        self.weights = weights / weights.sum()
        self.means, self.factors, self.dof = means, factors, dof
        self.size, self.dimension = means.shape
        self.whiteners = np.array([linalg.lapack.dtrtri(f, lower=1)[0] for f in factors])
        log_volumes = np.log(np.diagonal(factors, axis1=1, axis2=2)).sum(axis=1)
        self.log_heights = (np.log(self.weights) - log_volumes)[:, None]

    def with_factors(self, factors: Array, dof: float | None = None) -> "Mixture":
        return Mixture(self.weights, self.means, factors, dof or self.dof)

    def distances(self, z: Array) -> Array:
        """Squared Mahalanobis distance from each component."""
        distances = np.empty((self.size, z.shape[1]))
        for k in range(self.size):
            white = self.whiteners[k] @ (z - self.means[k, :, None])
            np.einsum("ij,ij->j", white, white, out=distances[k])
        return distances

    def locate(self, z: Array) -> Position:
        distances = self.distances(z)
        log_parts = self.log_heights + log_t_density(distances, self.dof, self.dimension)
        if self.size == 1:
            return Position(distances, np.ones_like(distances), log_parts[0])
        top = log_parts.max(axis=0)
        parts = np.exp(log_parts - top)
        total = parts.sum(axis=0)
        return Position(distances, parts / total, top + np.log(total))

    def log_density(self, z: Array) -> Array:
        return self.locate(z).log_density

    def gradient(self, z: Array) -> Array:
        position = self.locate(z)
        pull = position.shares * (self.dof + self.dimension) / (self.dof + position.distances)
        gradient = np.zeros_like(z)
        for k, whitener in enumerate(self.whiteners):
            gradient -= pull[k] * (whitener.T @ (whitener @ (z - self.means[k, :, None])))
        return gradient

    def unwhiten(self, white: Array, components: Array, *, transpose: bool = False) -> Array:
        """Multiply each column by the factor of its component."""
        factors = self.factors.transpose(0, 2, 1) if transpose else self.factors
        if self.size == 1:
            return factors[0] @ white
        coloured = np.empty_like(white)
        for k, factor in enumerate(factors):
            members = np.flatnonzero(components == k)
            coloured[:, members] = factor @ white[:, members]
        return coloured

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        components = choose(rng, self.weights[:, None], count)
        white = rng.standard_normal((self.dimension, count))
        white *= np.sqrt(self.dof / rng.chisquare(self.dof, count))
        return self.means.T[:, components] + self.unwhiten(white, components)


def choose(rng: np.random.Generator, shares: Array, count: int) -> Array:
    """Draw a row index for each column of probabilities; one column may serve for all."""
    if len(shares) == 1:
        return np.zeros(count, dtype=int)
    return (np.cumsum(shares[:-1], axis=0) < rng.random(count)).sum(axis=0)


class Blend:
    """A mixture of any proposals. Its draws come part by part."""

    def __init__(self, shares: Array, parts: Sequence[Proposal]) -> None:
        self.shares, self.parts = shares / shares.sum(), parts

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        pairs = zip(self.parts, rng.multinomial(count, self.shares), strict=True)
        return np.hstack([part.draw(rng, own) for part, own in pairs])

    def log_density(self, x: Array) -> Array:
        return log_mixture(self.shares, log_densities(self.parts, x))


def log_densities(parts: Sequence[Proposal], x: Array) -> Array:
    return np.fmax([part.log_density(x) for part in parts], -np.inf)


def log_mixture(shares: Array, log_parts: Array) -> Array:
    tops = log_parts.max(axis=0).clip(-1e300)
    return tops + np.log(shares @ np.exp(log_parts - tops))
