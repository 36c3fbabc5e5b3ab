"""Short runs of the sampler that lead into one mode, so that its mass can be weighed."""

from dataclasses import replace

import numpy as np

from bayespp._core.arrays import Array
from bayespp._numerics.modes.peaks import LaplacePeak
from bayespp._numerics.settings import Budget, SMCSettings
from bayespp._numerics.smc.tempering import Tempering, starting_from, temper
from bayespp._numerics.target import SamplingError, Target, Terms

_DOF = 8.0
_RELAXED = 0.02  # the power of a relaxed prior: a Gaussian grows seven times wider
_MOST_STAGES = 60


def _side_run(
    target: Target, rng: np.random.Generator, budget: Budget, settings: SMCSettings
) -> Tempering:
    budget = replace(budget, particles=min(budget.particles, 2 * target.dimension + 150))
    tempering = temper(target, rng, budget, settings, most_stages=_MOST_STAGES)
    if tempering.jumped_from:
        raise SamplingError("a side run used up its budget")
    return tempering


def from_a_peak(
    target: Target,
    peak: LaplacePeak,
    rng: np.random.Generator,
    budget: Budget,
    settings: SMCSettings,
) -> Tempering:
    """Temper from a Student-t around the peak to the target."""
    local = starting_from(peak.student_t(_DOF, target.integers), target)
    return _side_run(local, rng, budget, settings)


def _between(target: Target, terms: Terms, x: Array, first: Array, second: Array) -> Target:
    """The path from one weighting of the terms, of which `x` are draws, to another."""

    def densities(x: Array) -> tuple[Array, Array]:
        each = terms.each(x)
        return (first * each).sum(axis=0), (second * each).sum(axis=0)

    def gradient(x: Array, beta: float) -> Array:
        assert terms.gradient is not None
        return terms.gradient(x, (1 - beta) * first + beta * second)

    def draw(rng: np.random.Generator, count: int) -> Array:
        return x.take(rng.integers(x.shape[1], size=count), axis=1)

    return replace(target, draw=draw, densities=densities, gradient=gradient)


def by_relaxing(
    target: Target,
    terms: Terms,
    priors: list[int],
    x: Array,
    rng: np.random.Generator,
    budget: Budget,
    settings: SMCSettings,
) -> Tempering:
    """Temper the draws `x` to the posterior under wider priors, and then back to the target.

    A mode that only a strained prior holds up vanishes on the way out, and is not found again.
    Unlike a climb, this works in a hierarchy, whose highest points are far from its mass.
    """
    whole = np.ones((terms.count, 1))
    relaxed = whole.copy()
    relaxed[priors] = _RELAXED
    for ends in ((whole, relaxed), (relaxed, whole)):
        path = _between(target, terms, x, *ends)
        tempering = _side_run(path, rng, budget, settings)
        x = tempering.population.particles.points
    return tempering
