"""The bridge on a population at the target: until it settles, and then until it is precise."""

import math
from collections.abc import Callable

import numpy as np

from bayespp._core.arrays import Array
from bayespp._numerics.bridge.annealing import MOST_STEPS, WANTED_OVERLAP, AnnealingPath
from bayespp._numerics.bridge.estimator import Bridge, solve_bridge
from bayespp._numerics.proposals.adaptation import MANY_DIMENSIONS
from bayespp._numerics.smc.population import RUNS, Population
from bayespp._numerics.smc.run import allowed_gap
from bayespp._numerics.smc.tempering import Tempering

# Rounds that test for a drift must be nearly independent. The error allows for what others share.
_SETTLING_AUTOCORRELATION, _ROUND_AUTOCORRELATION = 0.1, 0.4
_SETTLING_Z, _MOST_ROUNDS = 2.5, 32  # errors between the earlier rounds and the later
_FRAGMENTS = 6  # components beyond the modes; more may be clumps of copies that have yet to spread
_CLOSE_FIT = 0.8  # the overlap of a proposal that has the shape of the posterior


def _variance_of_mean(terms: Array) -> float:
    """Terms have shape (rounds, particles). Only separate runs are sure to be independent."""
    by_particle = terms.mean(axis=0)
    by_run = by_particle.reshape(RUNS, -1).mean(axis=1)
    return float(max(by_particle.var() / len(by_particle), by_run.var(ddof=1) / RUNS))


def _log_ratios(population: Population, steps: int) -> tuple[Array, Array]:
    rng, kernel = population.rng, population.kernel
    from_proposal, from_density = [], []
    for proposal in population.proposals:
        path = AnnealingPath(proposal.transform, proposal.mixture, kernel)
        members = population.members(proposal)
        from_proposal.append(path.from_proposal(rng, members.size, steps))
        from_density.append(path.from_density(rng, members, steps))
        population.evaluations += members.size * (1 + 2 * steps * kernel.cost(path))
    return np.concatenate(from_proposal), np.concatenate(from_density)


def _solve(rounds: list[tuple[Array, Array]]) -> Bridge:
    from_proposal, from_density = (np.array(side) for side in zip(*rounds, strict=True))
    return solve_bridge(from_proposal, from_density, _variance_of_mean)


def settle(population: Population, tempering: Tempering | None = None) -> tuple[Bridge, bool, bool]:
    """Refit and move until the bridge stops changing. Return (bridge, mixed, settled).

    Proposals that copy a population can be accepted freely while it is still far from
    equilibrium. So at any sign of difficulty, use gradients and watch for a longer time.
    """
    history: list[Bridge] = []
    least, budget = 2, population.budget
    many_dimensions = population.target.dimension >= MANY_DIMENSIONS
    limit = population.evaluations + (budget.tempering_evaluations if tempering else math.inf)
    while len(history) < _MOST_ROUNDS and population.evaluations <= limit:
        population.refit(1.0, iterations=3)
        mixed = population.mix(1.0, _SETTLING_AUTOCORRELATION, 2 * budget.moves, refit=False)
        history.append(bridge := one_round(population))
        lagged = tempering is not None and (
            bridge.log_z - tempering.log_z > allowed_gap(tempering.mcse, bridge)
        )
        if many_dimensions and (lagged or bridge.overlap < _CLOSE_FIT):
            least, population.kernel.insist_on_gradients = 8, True
        elif max(p.mixture.size for p in population.proposals) > population.modes + _FRAGMENTS:
            least = max(least, 6)
        elif lagged:
            least = max(least, 4)
        if len(history) >= least:
            half = len(history) // 2
            width = max(1, half // 2)
            earlier, later = history[half - width : half], history[-width:]
            change = sum(b.log_z for b in later) - sum(b.log_z for b in earlier)
            if abs(change) < _SETTLING_Z * np.linalg.norm([b.mcse for b in earlier + later]):
                return bridge, mixed, True
    return bridge, mixed, False


def reduce_error(
    population: Population, bridge: Bridge, tolerance: float, report: Callable[[str], None]
) -> Bridge:
    """Add annealing steps until the two samples overlap, then rounds until the error is small."""
    limit = population.evaluations + (evaluations := population.budget.evaluations)
    steps, cost = 0, float(population.particles.size)
    rounds: list[tuple[Array, Array]] = []
    while (room := limit - population.evaluations) > cost:
        spent = 1 - room / evaluations
        report(
            f"bridge, error {bridge.mcse:.3f} of {tolerance:.2g} wanted, {spent:.0%} of its budget"
        )
        if bridge.overlap < WANTED_OVERLAP and steps < MOST_STEPS and room > 4 * cost:
            steps, rounds, more = max(4, 4 * steps), [], 1
        elif bridge.mcse > tolerance:
            done = max(len(rounds), 1)
            wanted = 1.1 * done * (bridge.mcse / tolerance) ** 2 - len(rounds)
            more = math.ceil(min(wanted, 2 * done, room / cost))
        else:
            break
        for _ in range(more):
            before = population.evaluations
            population.mix(1.0, _ROUND_AUTOCORRELATION, population.budget.moves, refit=False)
            rounds.append(_log_ratios(population, steps))
            cost = population.evaluations - before
        bridge = _solve(rounds)
    return bridge


def one_round(population: Population) -> Bridge:
    """The bridge between the proposals and the particles as they stand."""
    return _solve([_log_ratios(population, 0)])
