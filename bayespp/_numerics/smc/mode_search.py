"""Weighing the modes that a population lacks.

Each lead of the search gets a side run of the sampler, whose bridge estimate is that mode's mass.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from bayespp._core.arrays import Array
from bayespp._numerics.modes.peaks import LaplacePeak
from bayespp._numerics.modes.search import PeakSearch
from bayespp._numerics.settings import Budget, SMCSettings
from bayespp._numerics.smc.bridging import settle
from bayespp._numerics.smc.population import Population, WeighedMode
from bayespp._numerics.smc.side_runs import by_relaxing, from_a_peak
from bayespp._numerics.target import Particles, SamplingError, Target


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
