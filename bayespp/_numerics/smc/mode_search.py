"""Weighing the modes that a population lacks.

Each lead of the search gets a side run of the sampler, whose bridge estimate is that mode's mass.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from bayespp._core.arrays import Array
from bayespp._numerics.budget import Budget
from bayespp._numerics.proposals.clusters import moments
from bayespp._numerics.proposals.mixture import Blend
from bayespp._numerics.proposals.ridge import shares_of
from bayespp._numerics.proposals.tails import wide_counts
from bayespp._numerics.search.peaks import (
    MOST_BY_DIFFERENCES,
    NEGLIGIBLE,
    Peak,
    Search,
    Starts,
    find_peaks,
    peak_near,
)
from bayespp._numerics.search.starts import MOST_LEADS, from_the_data_side, from_the_prior
from bayespp._numerics.search.strain import STRAINED_TAIL, strained_by
from bayespp._numerics.smc.bridging import one_round, settle
from bayespp._numerics.smc.population import LEAST_MODE_SHARE, RUNS, Population, WeighedMode
from bayespp._numerics.smc.tempering import starting_from, temper
from bayespp._numerics.target import Particles, SamplingError, Target, Terms, as_particles

_DOF = 8.0
_RELAXED = 0.02  # the power of a relaxed prior: a Gaussian grows seven times wider
_MOST_STAGES = 60
# Only a grave conflict can make a mode negligible, so milder strains are not worth the time.
_GRAVE_TAIL = 0.002
_NEW_MODE = 4.0  # nats by which a density must exceed what the proposal expects there
_LAPLACE_SLACK = 3.0  # nats by which Laplace's method may understate a mode
_DOMINANT = 10.0  # nats; the lead that makes a point worth weighing even if it is no true peak
_SPECK = 1e-3
_CLIMBERS = 16  # particles that climb to the peaks whose ridges are followed
_UNREACHED, _LEAST_MISSED = 2.5, 0.001  # nats above the proposal, and a share of the mass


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


def _unexplained(population: Population, x: Array, log_target: Array | None = None) -> Array:
    """log(density / proposal) at these points, which is near log Z wherever the proposal fits."""
    _, transform, mixture = population.proposals[0]
    log_target = population.target.densities(x)[1] if log_target is None else log_target
    z, _, log_target = transform.forward(Particles(x, log_target, log_target))
    return np.nan_to_num(log_target - mixture.log_density(z), nan=np.inf)


def _sample_axes(sample: Array, smooth: Array) -> Array:
    axes = np.zeros((len(sample), len(smooth)))
    if sample.shape[1] > 4 * len(smooth) > 0:
        axes[smooth] = moments(sample[smooth], np.ones(sample.shape[1]))[1]
    else:
        axes[smooth] = np.diag(sample[smooth].std(axis=1))
    return axes


class ModeSearch:
    """It remembers the peaks that it has looked at, so that each is weighed once."""

    def __init__(self, target: Target, rng: np.random.Generator, budget: Budget) -> None:
        self.target, self.rng, self.budget, self.seen = target, rng, budget, list[Peak]()
        self.smooth = np.setdiff1d(np.arange(target.dimension), target.integers)
        self.unweighed = 0  # leads whose side run could not finish

    @property
    def from_the_prior(self) -> bool:
        """Draws of the prior can try every value of one integer, but not every setting of many."""
        can_climb = len(self.smooth) <= MOST_BY_DIFFERENCES or self.target.has_gradient()
        return can_climb and len(self.target.integers) <= 1

    def peaks(
        self, sample: Array, starts: Sequence[Starts], least_share: float, log_z: float = np.inf
    ) -> list[Peak]:
        """New peaks that may hold this share of the sample's own mass, whose log is `log_z`."""
        axes, integers = _sample_axes(sample, self.smooth), self.target.integers
        stepped = np.setdiff1d(integers, wide_counts(integers, sample))
        search = Search(self.target, self.rng, axes=axes, stepped=stepped)
        few = sample[:, :: max(1, sample.shape[1] // 50)]
        heights = search.terms.height(few)
        # Not the highest point, which may be a lone visitor to a mode that the sample lacks.
        top = search.ascended(few[:, [np.argsort(heights)[3 * len(heights) // 4]]])
        # The sample may span several modes, so its axes must not say what has arrived.
        home = Peak(top[:, 0], search.terms.height(top)[0], _SPECK * axes, False)
        search.peaks = [home, *self.seen]
        if not (
            new := find_peaks(search, [*starts, from_the_data_side]).each[1 + len(self.seen) :]
        ):
            return []
        self.seen += new
        # In a hierarchy Laplace's method can be far too low, so compare with its value at home.
        usual = min(peak_near(search.terms, home.point, axes, search.spreads).log_mass, log_z)
        least = {True: usual + np.log(least_share) - _LAPLACE_SLACK, False: usual + _DOMINANT}
        if log_z == np.inf:  # the neck of a funnel can outdo home, with hardly any mass
            entropy = np.log(
                np.sqrt(2 * np.pi * math.e) * np.abs(axes[self.smooth].diagonal())
            ).sum()
            least[False] = max(least[False], np.median(heights) + entropy - 2 * _DOMINANT)
        leads = [peak for peak in new if peak.log_mass > least[peak.is_smooth]]
        return sorted(leads, key=lambda peak: -peak.log_mass)[:MOST_LEADS]

    def strained(self, sample: Array, tail: float) -> list[int]:
        return strained_by(self.target, sample, tail, self.rng, 4 * self.budget.particles)

    def _side_run(self, target: Target) -> Population:
        few = min(self.budget.particles, 2 * target.dimension + 150)
        run = temper(
            target, self.rng, replace(self.budget, particles=few), most_stages=_MOST_STAGES
        )
        if run.jumped_from:
            raise SamplingError("a side run used up its budget")
        return run.population

    def _from_a_peak(self, peak: Peak) -> Population:
        reference = peak.student_t(_DOF, self.target.integers)
        return self._side_run(starting_from(reference, self.target))

    def _by_relaxing(self, priors: list[int], x: Array) -> Population:
        """Temper the draws `x` to the posterior under wider priors, and then back to the target.

        A mode that only a strained prior holds up vanishes on the way out, and is not found again.
        Unlike a climb, this works in a hierarchy, whose highest points are far from its mass.
        """
        terms = self.target.as_terms()
        whole, relaxed = np.ones((2, terms.count, 1))
        relaxed[priors] = _RELAXED
        x = self._side_run(_between(self.target, terms, x, whole, relaxed)).particles.points
        return self._side_run(_between(self.target, terms, x, relaxed, whole))

    def weigh(
        self, population: Population, peaks: Sequence[Peak], strained: list[int]
    ) -> list[WeighedMode]:
        """Follow each lead by a side run, and keep those that end in a mode of their own."""
        runs = [partial(self._from_a_peak, peak) for peak in peaks]
        if strained:
            runs.append(partial(self._by_relaxing, strained, population.particles.points))
        known, found = [population], []
        for run in runs:
            try:
                side = run()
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
        sample, share = population.particles.points, LEAST_MODE_SHARE
        floor = log_z + _NEW_MODE
        least_height = np.quantile(population.particles.log_target, 0.25) + np.log(share)

        def promise(x: Array, heights: Array) -> Array:  # high, and above what the proposal expects
            is_new = _unexplained(population, x) > floor
            return np.where(is_new & (heights > least_height), heights, -np.inf)

        starts = [from_the_prior(self.budget.search_starts, promise)]
        peaks = self.peaks(sample, starts, share, log_z)
        peaks = [peak for peak in peaks if _unexplained(population, peak.point[:, None])[0] > floor]
        found = self.weigh(population, peaks, self.strained(sample, STRAINED_TAIL))
        return [mode for mode in found if mode.log_z > log_z + np.log(share)]

    def missed_ridges(self, population: Population, log_z: float) -> Blend | None:
        """A proposal along the ridges, if they hold mass that the particles' own hardly reaches."""
        target, sample = self.target, population.particles.points
        is_smooth = not (len(target.integers) or len(target.angles) or target.hierarchy)
        if not is_smooth or target.dimension > MOST_BY_DIFFERENCES:
            return None
        axes = _sample_axes(sample, self.smooth)
        search = Search(target, self.rng, axes=axes, depth=NEGLIGIBLE, follows_ridges=True)
        starts = sample[:, :: sample.shape[1] // _CLIMBERS]
        found = find_peaks(search, [lambda _: [starts]]).each
        if not (each := [ridge for peak in found for ridge in peak.ridges]):
            return None
        ridges = Blend(shares_of(each), each)
        x = ridges.draw(self.rng, population.particles.size)
        log_target = target.densities(x)[1]
        is_missed = _unexplained(population, x, log_target) > log_z + _UNREACHED
        shares = np.exp(log_target - ridges.log_density(x) - log_z)
        return ridges if np.nansum(shares[is_missed]) > _LEAST_MISSED * len(shares) else None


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
        search = ModeSearch(target, rng, budget)
        peaks = search.peaks(draws, [], least_share=np.exp(_LAPLACE_SLACK))
        strained = search.strained(draws, _GRAVE_TAIL)
        if not (peaks or strained):
            return None
        chosen = np.linspace(0, draws.shape[1] - 1, RUNS * budget.particles).astype(int)
        population = Population(target, as_particles(target, draws[:, chosen], rng), rng, budget)
        population.refit(1.0, iterations=3)
        if not (found := search.weigh(population, peaks, strained)):
            if search.unweighed:
                raise SamplingError("A lead was too costly to follow. Use method='smc'.")
            return None
        heaviest = max(found, key=lambda mode: mode.log_z)
        return heaviest.points, heaviest.log_z - one_round(population).log_z
