"""Finding and weighing the modes that a sample lacks.

Tempering favours broad modes near the prior. What it misses is narrow, or lies beyond a valley on
the side of the data. So climbs start from both sides, and strained priors are relaxed. Each lead
gets a side run of the sampler, whose bridge estimate is the mass of that mode.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from bayespp._core.arrays import Array
from bayespp._numerics.optimize.lbfgs import slopes_along
from bayespp._numerics.optimize.multistart import multistart_ascent
from bayespp._numerics.settings import Budget, SMCSettings
from bayespp._numerics.smc.bridging import settle
from bayespp._numerics.smc.peaks import LaplacePeak, PeakFinder
from bayespp._numerics.smc.population import Population, WeighedMode
from bayespp._numerics.smc.side_runs import by_relaxing, from_a_peak, strained_priors
from bayespp._numerics.target import Particles, SamplingError, Target, Terms

MOST_BY_DIFFERENCES = 30  # dimensions in which to climb without a gradient
_SHORT_CLIMB = 12  # steps; enough for a climb whose end is then tested for a valley
_PRIOR_DRAWS = 1000
_MOST_CLIMBERS = 64  # of those from the prior, that are sorted into distinct modes
LAPLACE_SLACK = 3.0  # nats by which Laplace's method may understate a mode
_DOMINANT = 10.0  # nats; the lead that makes a point worth weighing even if it is no true peak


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


class ModeSearch:
    """It remembers the peaks that it has looked at, so that each is weighed once."""

    def __init__(
        self,
        target: Target,
        rng: np.random.Generator,
        budget: Budget,
        settings: SMCSettings,
        *,
        tempered_from_the_prior: bool = True,
    ) -> None:
        self.tempered_from_the_prior = tempered_from_the_prior
        self.target, self.rng, self.budget, self.settings = target, rng, budget, settings
        self.validity, self.seen = settings.validity, list[Array]()
        self.terms = target.terms() if target.terms else _as_one_term(target)
        self.unweighed = 0  # leads whose side run could not finish

    @property
    def can_climb(self) -> bool:
        smooth = self.target.dimension - len(self.target.integers)
        return smooth <= MOST_BY_DIFFERENCES or self.target.has_gradient()

    @property
    def from_the_prior(self) -> bool:
        """Draws of the prior can try every value of one integer, but not every setting of many."""
        searches = self.validity.max_mode_searches
        return bool(searches and self.can_climb and len(self.target.integers) <= 1)

    def _climbs_from_the_prior(self, population: Population, log_z: float) -> Array:
        """The ends of short climbs that are high, and higher than the proposal expects.

        Integers keep the values that were drawn. If the sample did not come from the prior, it may
        lack broad modes too, so then every climb is kept that does not reach the sample.
        """
        target = self.target
        if not self.can_climb:
            return np.zeros((target.dimension, 0))
        starts = target.draw(self.rng, self.budget.search_starts)
        starts = starts[:, np.isfinite(starts).all(axis=0)]
        ones = np.ones((self.terms.count, 1))
        smooth = np.diag(~np.isin(np.arange(len(starts)), target.integers)).astype(float)
        value = partial(self.terms.value, weights=ones)
        gradient = partial(slopes_along, self.terms, weights=ones, axes=smooth)
        if not self.tempered_from_the_prior:
            x, height = multistart_ascent(
                value, gradient, starts, _SHORT_CLIMB, partial(_is_typical, population)
            )
            return x[:, np.argsort(-height)]
        x, height = (
            multistart_ascent(value, gradient, starts) if smooth.any() else (starts, value(starts))
        )
        typical = np.quantile(population.particles.log_target, 0.25)
        high = height > typical + np.log(self.validity.min_mode_share)
        new = _unexplained(population, x) > log_z + self.validity.new_mode_nats
        return x[:, np.argsort(-np.where(high & new, height, -np.inf))[: np.sum(high & new)]]

    def peaks(
        self, sample: Array, starts: Array, least_share: float, log_z: float = np.inf
    ) -> list[LaplacePeak]:
        """New peaks that may hold this share of the sample's own mass, whose log is `log_z`."""
        finder = PeakFinder(self.terms, sample, self.target.integers)
        starts = finder.distinct(starts[:, :_MOST_CLIMBERS], [])
        home, ends = finder.climb(starts, data_side=self.validity.data_side)
        ends = finder.distinct(ends, [home, *self.seen])
        self.seen += list(ends.T)
        if not ends.size:
            return []
        # In a hierarchy Laplace's method can be far too low, so compare with its value at home.
        usual = min(finder.describe(home).log_mass, log_z)
        least = {True: usual + np.log(least_share) - LAPLACE_SLACK, False: usual + _DOMINANT}
        if log_z == np.inf:  # the neck of a funnel can outdo home, with hardly any mass
            least[False] = max(least[False], finder.sample_log_mass - 2 * _DOMINANT)
        return [
            peak for peak in map(finder.describe, ends.T) if peak.log_mass > least[peak.converged]
        ]

    def strained(self, sample: Array, tail: float) -> list[int]:
        if not (self.terms.priors and self.validity.data_side):
            return []
        prior = self.target.draw(self.rng, min(_PRIOR_DRAWS, 4 * self.budget.particles))
        terms = self.terms.outer or self.terms
        return strained_priors(terms, prior[:, np.isfinite(prior).all(axis=0)], sample, tail)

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


def _as_one_term(target: Target) -> Terms:
    gradient = (lambda x, _: target.gradient(x, 1.0)) if target.has_gradient() else None
    return Terms(1, lambda x: target.densities(x)[1][None], gradient)
