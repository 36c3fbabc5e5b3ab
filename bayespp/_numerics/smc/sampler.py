"""The normalising constant of a density: tempering, then a bridge on the final particles."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bayespp._numerics.bridge.estimator import Bridge
from bayespp._numerics.budget import Budget
from bayespp._numerics.smc.bridging import one_round, reduce_error, settle
from bayespp._numerics.smc.mode_search import ModeSearch
from bayespp._numerics.smc.population import RUNS, WeighedMode
from bayespp._numerics.smc.run import SmcRun, diagnose_smc
from bayespp._numerics.smc.tempering import Tempering, temper
from bayespp._numerics.target import Target
from bayespp._numerics.weighed import Weighed

_MOST_SEARCHES = 4  # for missed modes. If each finds more, the estimate has not settled.


def _finished(
    tempering: Tempering,
    search: ModeSearch,
    bridge: Bridge,
    *,
    mixed: bool,
    settled: bool,
    late_mode_gain: float = 0.0,
) -> SmcRun:
    population = tempering.population
    points, _, log_target = population.particles
    return SmcRun(
        tempering.log_z,
        tempering.mcse,
        bridge,
        points.reshape(len(points), RUNS, -1),
        log_target.reshape(RUNS, -1),
        population.modes,
        mixed,
        settled,
        late_mode_gain,
        search.from_the_prior,
        search.unweighed,
        population.evaluations,
        jumped_from=tempering.jumped_from,
    )


def as_weighed(run: SmcRun) -> Weighed:
    source = "SMC, {} runs of {} particles".format(*run.log_target.shape)
    estimates = {"bridge": run.bridge.log_z, "tempering": run.tempering}
    points = run.points.reshape(len(run.points), -1)
    found = Weighed("smc", estimates, run.bridge.mcse, points, source, may_have_twins=True)
    return found.with_diagnostics(diagnose_smc(run))


def _one_pass(
    target: Target,
    rng: np.random.Generator,
    budget: Budget,
    tolerance: float,
    report: Callable[[str], None],
) -> SmcRun:
    tempering = temper(target, rng, budget, report)
    population, search = tempering.population, ModeSearch(target, rng, budget)
    if tempering.jumped_from:
        return _finished(tempering, search, one_round(population), mixed=True, settled=True)
    report("letting the estimate settle")
    bridge, mixed, settled = settle(population, tempering)
    first, gain = bridge.log_z, 0.0
    for _ in range(_MOST_SEARCHES):
        report("looking for missed modes")
        if not (missed := search.missed_modes(population, bridge.log_z)):
            break
        population.absorb([WeighedMode(population.particles.points, bridge.log_z), *missed])
        bridge, mixed, settled = settle(population, tempering)
        gain = bridge.log_z - first
    else:
        settled = False
    report("following the ridges")
    if ridges := search.missed_ridges(population, bridge.log_z):
        population.spread_along(ridges)
        bridge, mixed, settled = settle(population, tempering)
    bridge = reduce_error(population, bridge, tolerance, report)
    run = _finished(tempering, search, bridge, mixed=mixed, settled=settled, late_mode_gain=gain)
    return replace(run, has_ridges=bool(ridges))


def run_smc(
    target: Target,
    rng: np.random.Generator,
    budget: Budget,
    tolerance: float,
    report: Callable[[str], None] = lambda _: None,
) -> SmcRun:
    """Make one brisk pass, and a more careful one if there is reason to doubt it."""
    with np.errstate(all="ignore"):
        first = _one_pass(target, rng, budget, tolerance, report)
        affordable = first.evaluations <= 2 * budget.evaluations and not first.jumped_from
        if not (first.in_doubt and affordable):
            return first
        second = _one_pass(target, rng, budget.with_more_care(), tolerance, report)
    return replace(second, first_pass=first)
