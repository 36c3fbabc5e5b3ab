"""Predictions that are mixtures of Student-t distributions, and the noise that goes with them."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Self

import numpy as np
from scipy import special

from bayespp._core.arrays import Array
from bayespp._core.interfaces.predictive import Of
from bayespp._numerics.quantiles import invert_cdf, solve_cdf

_MANY_DOF = 100


def student_cdf(dof: float, t: Array) -> Array:
    """With many dof, the normal score of Hill (1970, Algorithm 395) is as exact, and quicker."""
    if dof < _MANY_DOF:
        return special.stdtr(dof, t)
    if dof == np.inf:
        return special.ndtr(t)
    y, b = np.minimum((dof - 0.5) * np.log1p(t * t / dof), 2000), 48 * (dof - 0.5) ** 2
    tail = (((-0.4 * y - 3.3) * y - 24) * y - 85.5) / (0.8 * y * y + 100 + b)
    return special.ndtr(np.copysign(((tail + y + 3) / b + 1) * np.sqrt(y), t))


class StudentMixture(ABC):
    """For each query, a mixture of Student-t distributions that share `weights` and `dof`."""

    discrete, classes, components, diagnostics = False, None, (), ()
    size: int
    weights: Array
    dof: float
    noise: Array  # the squared scale of sigma in each component
    relative_sd: Array  # the noise of each query, in units of sigma

    @abstractmethod
    def _components(self, of: Of) -> Iterator[tuple[slice, Array, Array]]:
        """Centres and scales of shape (queries, components), a block of queries at a time."""

    @abstractmethod
    def mean(self) -> Array: ...

    @abstractmethod
    def subset(self, queries: Array) -> Self: ...

    @abstractmethod
    def sample(self, rng: np.random.Generator, count: int) -> Array: ...

    def variance(self, of: Of) -> Array:
        tails = 1 / (1 - 2 / self.dof) if self.dof > 2 else np.inf
        mean = self.mean()[:, None]
        parts = ((c - mean[b]) ** 2 + tails * s**2 for b, c, s in self._components(of))
        return np.concatenate([part @ self.weights for part in parts])

    def _standard_quantile(self, levels: Array | float) -> Array:
        return special.stdtrit(self.dof, levels) if self.dof < np.inf else special.ndtri(levels)

    def cdf(self, values: Array, of: Of) -> Array:
        scores = ((values[b, None] - c) / s for b, c, s in self._components(of))
        return np.concatenate([student_cdf(self.dof, block) @ self.weights for block in scores])

    def bracket(self, level: float, of: Of) -> tuple[Array, Array]:
        score = self._standard_quantile(level)
        each = (centres + score * scales for _, centres, scales in self._components(of))
        low, high = np.hstack([[block.min(axis=1), block.max(axis=1)] for block in each])
        return low, high

    def quantile(self, level: float, of: Of) -> Array:
        return solve_cdf(
            lambda x, some: self.subset(some).cdf(x, of), level, *self.bracket(level, of)
        )

    def log_prob(self, values: Array) -> Array:
        from scipy import stats

        terms = (
            stats.t.logpdf(values[block, None], self.dof, centres, scales)
            for block, centres, scales in self._components("target")
        )
        return np.concatenate([special.logsumexp(t, b=self.weights, axis=1) for t in terms])

    def gibbs_score(self, values: Array) -> Array:
        """The posterior mean of the log density, where `log_prob` is the log of its mean."""
        half, parts = self.dof / 2, []
        log_noise = np.log(2 * np.pi * self.noise)
        log_noise += np.log(half) - special.digamma(half) if half < np.inf else 0
        for block, centres, scales in self._components("mean"):
            squares = (values[block, None] - centres) ** 2 + scales**2
            relative = self.relative_sd[block]
            parts.append((squares / self.noise) @ self.weights / relative**2 + 2 * np.log(relative))
        return -(np.concatenate(parts) + log_noise @ self.weights) / 2

    def sample_of_means(self, rng: np.random.Generator, count: int) -> Array:
        """A row of draws for each query on its own, with the scores spread evenly."""
        picked = rng.choice(len(self.weights), count, p=self.weights)
        scores = self._standard_quantile((np.arange(count) + rng.random(count)) / count)
        blocks = self._components("mean")
        return np.vstack(
            [centres[:, picked] + scales[:, picked] * scores for _, centres, scales in blocks]
        )

    def one_hypothesis_each(self, rng: np.random.Generator) -> "Normals":
        """For each query, the curve and the noise of a posterior draw of its own."""
        picked = rng.choice(len(self.weights), (self.size, 1), p=self.weights)
        blocks = (
            [np.take_along_axis(x, picked[rows], 1)[:, 0] for x in both]
            for rows, *both in self._components("mean")
        )
        (centres, scales), stretch = (
            np.hstack(list(blocks)),
            stretches(self.dof, rng, self.size) ** 0.5,
        )
        sigma = np.sqrt(self.noise[picked[:, 0]]) * stretch * self.relative_sd
        return Normals(rng.normal(centres, scales * stretch), sigma)


class TabulatedMixture(StudentMixture):
    """`centres` and `spreads` have the shape (queries, components).

    A spread is the curve's squared scale, in units of the component's squared `noise`.
    """

    def __init__(
        self,
        centres: Array,
        spreads: Array,
        noise: Array,
        weights: Array,
        dof: float,
        sampler: Callable[[np.random.Generator, int], Array],
        relative_sd: Array | float = 1.0,
    ) -> None:
        self.relative_sd = np.broadcast_to(relative_sd, len(centres))
        self.centres, self.spreads, self.noise = centres, spreads, noise
        self.weights, self.dof, self.sampler, self.size = weights, dof, sampler, len(centres)

    def _components(self, of: Of) -> Iterator[tuple[slice, Array, Array]]:
        noisy = self.spreads + self.relative_sd[:, None] ** 2
        spreads = noisy if of == "target" else self.spreads.clip(1e-24)
        yield slice(None), self.centres, np.sqrt(spreads * self.noise)

    def mean(self) -> Array:
        return self.centres @ self.weights

    def subset(self, queries: Array) -> Self:
        part = copy.copy(self)
        part.centres, part.spreads = self.centres[queries], self.spreads[queries]
        part.size, part.relative_sd = len(queries), self.relative_sd[queries]
        return part

    def sample(self, rng: np.random.Generator, count: int) -> Array:
        return self.sampler(rng, count)


def stretches(dof: float, rng: np.random.Generator, count: int) -> Array:
    """Draws of a variance, in units of its squared scale."""
    return dof / rng.chisquare(dof, count) if dof < np.inf else np.ones(count)


def log_at_zero(centres: Array, spreads: Array, noise: Array, dof: float) -> Array:
    """The log density at zero of a mean over sigma, given the hyperparameters."""
    squares = centres**2 / (spreads * noise)
    tail = squares if dof == np.inf else dof * np.log1p(squares / dof)
    return -(np.log(2 * np.pi * spreads) + tail) / 2


class ScaleMixture:
    """A standard deviation whose square is a mixture of scaled inverse chi-squares."""

    def __init__(self, squares: Array, weights: Array, dof: float) -> None:
        self.squares, self.weights, self.dof = squares, weights, dof

    def moment(self, power: int) -> float:
        if self.dof <= power:
            return np.inf
        tails = 1.0
        if self.dof < np.inf:
            tails = (self.dof / 2) ** (power / 2) * special.poch(self.dof / 2, -power / 2)
        return float(tails * self.weights @ self.squares ** (power / 2))

    def sd(self) -> float:
        second = self.moment(2)
        return second if second == np.inf else max(second - self.moment(1) ** 2, 0) ** 0.5

    def quantile(self, level: float) -> Array:
        if self.dof == np.inf:
            return (
                np.quantile(self.squares, level, weights=self.weights, method="inverted_cdf") ** 0.5
            )
        squares = self.dof * self.squares
        each = np.sqrt(squares / special.chdtri(self.dof, level))

        def cdf(sigma: Array) -> Array:
            return special.chdtrc(self.dof, squares / sigma**2) @ self.weights

        return invert_cdf(cdf, level, each.min(), each.max())


class Normals:
    """For each query, one hypothesis: a known mean and a known noise."""

    discrete, classes, components, diagnostics = False, None, (), ()

    def __init__(self, centres: Array, sigma: Array) -> None:
        self.centres, self.sigma = centres, np.broadcast_to(sigma, centres.shape)
        self.size = len(centres)

    def mean(self) -> Array:
        return self.centres

    def variance(self, of: Of) -> Array:
        return self.sigma**2 if of == "target" else np.zeros(self.size)

    def cdf(self, values: Array, of: Of) -> Array:
        if of == "mean":
            return (values >= self.centres).astype(float)
        return special.ndtr((values - self.centres) / self.sigma)

    def quantile(self, level: float, of: Of) -> Array:
        return self.centres + special.ndtri(level) * np.sqrt(self.variance(of))

    def log_prob(self, values: Array) -> Array:
        scores = (values - self.centres) / self.sigma
        return -(scores**2 + np.log(2 * np.pi)) / 2 - np.log(self.sigma)

    def sample(self, rng: np.random.Generator, count: int) -> Array:
        return rng.normal(self.centres, self.sigma, (count, len(self.centres)))


class WeightedValues:
    """Some quantities, each with a row of values at the same weighted draws."""

    def __init__(self, values: Array, weights: Array) -> None:
        self.values, self.weights = values, weights / weights.sum()

    def moment(self, order: int) -> Array:
        return self.values**order @ self.weights

    def sd(self) -> Array:
        return np.sqrt((self.values - self.moment(1)[:, None]) ** 2 @ self.weights)

    def quantile(self, level: float) -> Array:
        return np.quantile(self.values, level, 1, weights=self.weights, method="inverted_cdf")
