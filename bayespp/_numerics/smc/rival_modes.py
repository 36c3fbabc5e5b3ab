"""Whether draws from some other sampler sit in a mode that another far outweighs."""

from dataclasses import replace

import numpy as np

from bayespp._core.arrays import Array
from bayespp._numerics.modes.search import LAPLACE_SLACK
from bayespp._numerics.settings import DEFAULTS, Budget
from bayespp._numerics.smc.bridging import one_round
from bayespp._numerics.smc.mode_search import ModeSearch
from bayespp._numerics.smc.population import RUNS, Population
from bayespp._numerics.target import SamplingError, Target, as_particles

# Only a grave conflict can make a mode negligible, so milder strains are not worth the time.
_STRAINED_TAIL = 0.002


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
