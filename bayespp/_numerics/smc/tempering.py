"""Adaptive tempering: carrying a population from the reference to the target."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from time import monotonic

import numpy as np
from scipy import optimize, special

from bayespp._core.arrays import Array
from bayespp._numerics.budget import Budget
from bayespp._numerics.proposals.mixture import Mixture
from bayespp._numerics.smc.population import RUNS, Population
from bayespp._numerics.target import Particles, SamplingError, Target, join
from bayespp._numerics.weights import kish_ess

_RECENT = 4
_MOST_STAGES = 1500
_MOST_START_BATCHES = 200
_FEWEST_SURVIVORS = 10
_RUNAWAY = 1e100


class Pace:
    """A guess at how long tempering has left. It is only shown, so the clock changes no result.

    The temperature tends to rise by a constant factor at each stage.
    """

    def __init__(self) -> None:
        self._seen: list[tuple[float, float]] = []

    def remaining(self, beta: float) -> str:
        """Record this stage, and give a phrase to append to its report."""
        self._seen.append((monotonic(), math.log(beta)))
        (then, earlier), (now, latest) = self._seen[-_RECENT:][0], self._seen[-1]
        if not earlier < latest < 0:
            return ""
        return (
            f", about {time_in_words((now - then) * latest / (earlier - latest))} of tempering left"
        )


def time_in_words(seconds: float) -> str:
    return f"{math.ceil(seconds)} s" if seconds < 90 else f"{seconds / 60:.0f} min"


class NoSupportError(SamplingError):
    """The target is zero at nearly every draw of the reference."""

    def __init__(self, survivors: int, tried: int) -> None:
        super().__init__(f"only {survivors} of {tried} starting points have a positive density")
        self.tried = tried


@dataclass(frozen=True)
class Tempering:
    """The tempering sum, and the population that it ends with.

    `jumped_from` is the temperature at which the budget ran out, if it did.
    """

    log_z: float
    mcse: float
    population: Population
    mixed: bool
    jumped_from: float | None


def starting_from(reference: Mixture, target: Target) -> Target:
    """The same target, with this as its reference."""
    return replace(
        target,
        draw=reference.draw,
        densities=lambda x: (reference.log_density(x), target.densities(x)[1]),
        gradient=lambda x, beta: (
            (1 - beta) * reference.gradient(x) + beta * target.gradient(x, 1.0)
        ),
    )


def _start(
    target: Target, rng: np.random.Generator, per_run: int
) -> tuple[Particles, Array, float]:
    """Draw until enough points have a positive target; give each run's log share of those."""
    runs, log_shares, variance = [], [], 0.0
    for _ in range(RUNS):
        batches, found, tried = [], 0, 0
        while found < per_run / 2 and tried < _MOST_START_BATCHES * per_run:
            x = target.draw(rng, per_run)
            drawn = Particles(x, *target.densities(x))
            batches.append(drawn.take(np.isfinite(drawn.log_ratio)))
            found, tried = found + batches[-1].size, tried + per_run
        if found < _FEWEST_SURVIVORS:
            raise NoSupportError(found, tried)
        runs.append(join(batches).take(np.arange(per_run) % found))
        log_shares.append(np.log(found / tried))
        variance += (1 / found - 1 / tried) / RUNS**2
    return join(runs), np.array(log_shares), variance


def next_step(log_ratio: Array, room: float, target_ess_fraction: float) -> float:
    """Return the rise in beta, at most `room`, that keeps this share of effective size."""
    gaps = log_ratio - log_ratio.max(axis=1, keepdims=True)

    def surplus(log_step: float) -> float:
        weights = np.exp(np.exp(log_step) * gaps)
        weights /= weights.sum(axis=1, keepdims=True)
        return kish_ess(weights.ravel()) / gaps.size - target_ess_fraction

    if surplus(np.log(room)) >= 0:
        return room
    # The search is over the logarithm, because a diffuse prior needs steps far below 1e-6.
    surely_small = np.log(0.01) - np.log(-gaps.min())
    return float(np.exp(optimize.brentq(surplus, surely_small, np.log(room), xtol=0.01)))


def temper(
    target: Target,
    rng: np.random.Generator,
    budget: Budget,
    report: Callable[[str], None] = lambda _: None,
    most_stages: int = _MOST_STAGES,
) -> Tempering:
    particles, log_zs, variance = _start(target, rng, budget.particles)
    population = Population(target, particles, rng, budget)
    beta, pace, jumped_from = 0.0, Pace(), None
    for stage in range(1, most_stages + 1):
        log_ratio = population.particles.log_ratio.reshape(RUNS, -1)
        step = next_step(log_ratio, 1 - beta, budget.ess_fraction)
        if population.evaluations > budget.tempering_evaluations and step < 1 - beta:
            step, jumped_from = 1 - beta, beta
        beta = 1.0 if step == 1 - beta else beta + step
        log_totals = special.logsumexp(step * log_ratio, axis=1, keepdims=True)
        log_zs += log_totals[:, 0] - np.log(log_ratio.shape[1])
        weights = np.exp(step * log_ratio - log_totals).ravel()
        variance += 1 / kish_ess(weights) - 1 / len(weights)

        report(f"stage {stage}, temperature {beta:.2g}{pace.remaining(beta)}")
        population.refit(beta, None if jumped_from else weights)
        population.resample(weights, population.wanted_per_run)
        mixed = population.mix(beta, budget.autocorrelation, budget.moves)
        if np.median(np.abs(population.particles.points).max(axis=0)) > _RUNAWAY:
            raise SamplingError("the particles ran off towards infinity")
        if beta == 1:
            # The variance under perfect mixing is a floor, as four runs can agree by chance.
            variance = max(variance, np.var(log_zs, ddof=1) / RUNS)
            log_z = special.logsumexp(log_zs) - np.log(RUNS)
            return Tempering(float(log_z), float(np.sqrt(variance)), population, mixed, jumped_from)
    raise SamplingError(f"tempering had reached only {beta:.2g} after {most_stages} stages")
