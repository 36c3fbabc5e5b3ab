"""What the samplers know about a problem."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from bayespp._core.arrays import Array


class SamplingError(RuntimeError):
    """The sampler cannot go on with this density."""


class Hierarchy(Protocol):
    """Coordinates whose prior has a location and a scale that depend on other coordinates."""

    rows: Array
    parents: Array  # the rows that set the scales

    def location_and_log_scale(self, x: Array) -> tuple[Array, Array]:
        """Give both for each of `rows`."""

    def recentre(self, z: Array, power: Array, typical: Array) -> tuple[Array, Array]:
        """Invert `PartialNonCentering`, and give the log Jacobian."""

    def pull_back(self, z: Array, power: Array, typical: Array, gradient: Array) -> Array:
        """Carry a gradient in x back to z, adding that of the log Jacobian."""


@dataclass(frozen=True)
class Terms:
    """A log density as a sum of terms, so that some can be given less weight.

    `each(x)` has the shape (terms, points). `gradient(x, weights)` is that of the weighted sum,
    with a column of weights for each point or one for all, and is None if there is no gradient.
    `priors` maps the term of each variable's prior to that variable's rows. `misfits` builds other
    terms, each of which peaks where one location in the likelihood matches its data.

    `priors_alone` builds the first terms without the likelihood, which may be costly. Where
    variables were integrated out, `data_side` takes a point and its axes, and gives points of high
    likelihood that were found with those variables in place.
    """

    count: int
    each: Callable[[Array], Array]
    gradient: Callable[[Array, Array], Array] | None
    priors: Mapping[int, Array] = field(default_factory=dict)
    misfits: Callable[[], "Terms | None"] = lambda: None
    priors_alone: "Callable[[], Terms] | None" = None
    data_side: Callable[[Array, Array], Array] | None = None
    difference_step: float = 1e-5  # in standard deviations, for slopes where there is no gradient
    is_costly: bool = False  # so that a line search should try few lengths at a time

    def value(self, x: Array, weights: Array) -> Array:
        return np.where(weights > 0, weights * self.each(x), 0).sum(axis=0)

    def height(self, x: Array) -> Array:
        """The log density itself."""
        return self.each(x).sum(axis=0)


class Residuals(NamedTuple):
    """Errors whose sum of squares sets the likelihood. They depend on `rows` alone.

    `constrained` gives points in the parameters as written, and `unconstrained` undoes that.
    """

    values: Callable[[Array], Array]
    rows: Array
    constrained: Callable[[Array], Array]
    unconstrained: Callable[[Array], Array]


def _no_rows() -> Array:
    return np.zeros(0, dtype=int)


@dataclass(frozen=True)
class Target:
    """An unnormalised density, and a normalised reference to draw from, usually the prior.

    `densities` gives the logs of (reference, target), with -inf wherever one is undefined.
    `gradient(x, beta)` is that of (1 - beta) log reference + beta log target. The rows `integers`
    are dequantised: the densities are constant on each interval [k, k + 1). In the rows `angles`
    they are periodic, and one period counts.
    """

    dimension: int
    draw: Callable[[np.random.Generator, int], Array]
    densities: Callable[[Array], tuple[Array, Array]]
    gradient: Callable[[Array, float], Array]
    has_gradient: Callable[[], bool]  # asked late, since finding out takes time
    integers: Array = field(default_factory=_no_rows)
    angles: Array = field(default_factory=_no_rows)
    hierarchy: Hierarchy | None = None
    terms: Callable[[], Terms] | None = None  # those of the target, built when first needed

    def as_terms(self) -> Terms:
        if self.terms:
            return self.terms()
        gradient = (lambda x, _: self.gradient(x, 1.0)) if self.has_gradient() else None
        return Terms(1, lambda x: self.densities(x)[1][None], gradient)


def prior_draws(target: Target, rng: np.random.Generator, count: int = 2000) -> Array:
    draws = target.draw(rng, count)
    return draws[:, np.isfinite(draws).all(axis=0)]


def spreads_of(draws: Array) -> Array:
    """Half the range of the middle 68%, which for a normal is the sd."""
    low, high = np.quantile(draws, [0.16, 0.84], axis=1)
    return np.where(high > low, (high - low) / 2, 1)


class Path(Protocol):
    """The densities reference^(1 - beta) target^beta, in the coordinates where kernels work."""

    @property
    def has_gradient(self) -> bool: ...

    @property
    def scale_rows(self) -> Array:
        """The few coordinates that set the spread of the others."""

    def densities(self, z: Array) -> tuple[Array, Array]: ...

    def gradient(self, z: Array, beta: float) -> Array: ...


class Particles(NamedTuple):
    """Points with their two log densities."""

    points: Array
    log_reference: Array
    log_target: Array

    @property
    def size(self) -> int:
        return len(self.log_target)

    @property
    def log_ratio(self) -> Array:
        return np.where(self.log_target > -np.inf, self.log_target - self.log_reference, -np.inf)

    def tempered(self, beta: float) -> Array:
        if beta == 1:
            return self.log_target
        return (1 - beta) * self.log_reference + beta * self.log_target

    def take(self, which: Array | slice) -> "Particles":
        if isinstance(which, slice):
            return Particles(*(part[..., which] for part in self))
        # Plain indexing would transpose the memory layout, which slows all that follows.
        which = np.flatnonzero(which) if which.dtype == bool else which
        return Particles(*(part.take(which, axis=-1) for part in self))

    def replaced(self, where: Array, other: "Particles") -> "Particles":
        return Particles(*(np.where(where, new, old) for new, old in zip(other, self, strict=True)))


def join(groups: list[Particles]) -> Particles:
    return Particles(*(np.concatenate(parts, axis=-1) for parts in zip(*groups, strict=True)))


def dequantise(target: Target, x: Array, rng: np.random.Generator) -> Array:
    """Spread each integer k evenly over [k, k + 1), where the density is that of k."""
    x = x.copy()
    x[target.integers] = np.floor(x[target.integers]) + rng.random(x[target.integers].shape)
    return x


def as_particles(
    target: Target, x: Array, rng: np.random.Generator, log_target: Array | None = None
) -> Particles:
    """Draws of the target itself, for which the reference plays no part."""
    x = dequantise(target, x, rng)
    log_target = target.densities(x)[1] if log_target is None else log_target
    return Particles(x, log_target, log_target)
