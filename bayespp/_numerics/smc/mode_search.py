"""Weighing the modes that a population lacks.

Each lead of the search gets a side run of the sampler, whose bridge estimate is that mode's mass.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from bayespp._core.arrays import Array
from bayespp._numerics.modes.peaks import LaplacePeak
from bayespp._numerics.modes.search import LAPLACE_SLACK, PeakSearch
from bayespp._numerics.settings import DEFAULTS, Budget, SMCSettings
from bayespp._numerics.smc.bridging import one_round, settle
from bayespp._numerics.smc.population import RUNS, Population, WeighedMode
from bayespp._numerics.smc.tempering import Tempering, starting_from, temper
from bayespp._numerics.target import Particles, SamplingError, Target, Terms, as_particles

_DOF = 8.0
_RELAXED = 0.02  # the power of a relaxed prior: a Gaussian grows seven times wider
_MOST_STAGES = 60
# Only a grave conflict can make a mode negligible, so milder strains are not worth the time.
_STRAINED_TAIL = 0.002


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


def _unexplained(population: Population, x: Array) -> Array:
    """log(density / proposal) at these points, which is near log Z wherever the proposal fits."""
    _, transform, mixture = population.proposals[0]
    z, _, log_target = transform.forward(Particles(x, *population.target.densities(x)))
    return np.nan_to_num(log_target - mixture.log_density(z), nan=np.inf)


def _is_typical(population: Population, x: Array) -> Array:
    """Whether these points lie where the proposal is as high as at most of the particles."""
    _, transform, mixture = population.proposals[0]
    usual = mixture.log_density(population.members(population.proposals[0]).points)
    z = transform.forward(Particles(x, *np.zeros((2, x.shape[1])))).points
    return mixture.log_density(z) > np.quantile(usual, 0.02)


class ModeSearch(PeakSearch):
    def __init__(
        self,
        target: Target,
        rng: np.random.Generator,
        budget: Budget,
        settings: SMCSettings,
        *,
        tempered_from_the_prior: bool = True,
    ) -> None:
        super().__init__(target, rng, budget, settings)
        self.tempered_from_the_prior = tempered_from_the_prior
        self.unweighed = 0  # leads whose side run could not finish

    @property
    def from_the_prior(self) -> bool:
        """Draws of the prior can try every value of one integer, but not every setting of many."""
        searches = self.validity.max_mode_searches
        return bool(searches and self.can_climb and len(self.target.integers) <= 1)

    def _climbs_from_the_prior(self, population: Population, log_z: float) -> Array:
        """The ends of short climbs that are high, and higher than the proposal expects.

        If the sample did not come from the prior, it may lack broad modes too, so then every climb
        is kept that does not reach the sample.
        """
        if not self.can_climb:
            return np.zeros((self.target.dimension, 0))
        if not self.tempered_from_the_prior:
            x, height = self.climbs(partial(_is_typical, population))
            return x[:, np.argsort(-height)]
        x, height = self.climbs(more=self.along_the_integer(population.particles.points))
        typical = np.quantile(population.particles.log_target, 0.25)
        high = height > typical + np.log(self.validity.min_mode_share)
        new = _unexplained(population, x) > log_z + self.validity.new_mode_nats
        return x[:, np.argsort(-np.where(high & new, height, -np.inf))[: np.sum(high & new)]]

    def weigh(
        self, population: Population, peaks: Sequence[LaplacePeak], strained: list[int]
    ) -> list[WeighedMode]:
        """Follow each lead by a side run, and keep those that end in a mode of their own."""
        runs = [partial(from_a_peak, self.target, peak) for peak in peaks]
        if strained:
            sample = population.particles.points
            runs.append(partial(by_relaxing, self.target, self.terms, strained, sample))
        known, found = [population], []
        for run in runs:
            try:
                side = run(self.rng, self.budget, self.settings).population
            except SamplingError:
                self.unweighed += 1
                continue
            if all(_lies_outside(side.particles.points, other) for other in known):
                bridge = settle(side)[0]
                known.append(side)
                found.append(WeighedMode(side.particles.points, bridge.log_z))
        return found

    def missed_modes(self, population: Population, log_z: float) -> list[WeighedMode]:
        """The modes that matter beside those of the population, whose log mass is `log_z`."""
        sample, share = population.particles.points, self.validity.min_mode_share
        peaks = self.peaks(sample, self._climbs_from_the_prior(population, log_z), share, log_z)
        floor = log_z + self.validity.new_mode_nats
        peaks = [peak for peak in peaks if _unexplained(population, peak.point[:, None])[0] > floor]
        found = self.weigh(population, peaks, self.strained(sample, self.validity.strained_tail))
        return [mode for mode in found if mode.log_z > log_z + np.log(share)]


def _lies_outside(x: Array, population: Population) -> bool:
    """Whether a tenth of these draws lie where the population's proposal does not reach."""
    own = np.quantile(_unexplained(population, population.particles.points), 0.9)
    return bool(np.quantile(_unexplained(population, x), 0.9) > own + 2.5)


def heaviest_rival(
    target: Target, draws: Array, rng: np.random.Generator, budget: Budget
) -> tuple[Array, float] | None:
    """Draws of the heaviest other mode that is found, and the log of its mass over the draws' own.

    Where the search has no lead, which is the usual case, nothing is sampled.
    """
    with np.errstate(all="ignore"):
        budget = replace(budget, tempering_evaluations=budget.evaluations)
        search = ModeSearch(target, rng, budget, DEFAULTS)
        peaks = search.peaks(draws, draws[:, :0], least_share=np.exp(LAPLACE_SLACK))
        strained = search.strained(draws, _STRAINED_TAIL)
        if not (peaks or strained):
            return None
        chosen = np.linspace(0, draws.shape[1] - 1, RUNS * budget.particles).astype(int)
        population = Population(target, as_particles(target, draws[:, chosen], rng), rng, DEFAULTS)
        population.refit(1.0, iterations=3)
        if not (found := search.weigh(population, peaks, strained)):
            if search.unweighed:
                raise SamplingError("A lead was too costly to follow. Use method='smc'.")
            return None
        heaviest = max(found, key=lambda mode: mode.log_z)
        return heaviest.points, heaviest.log_z - one_round(population).log_z
