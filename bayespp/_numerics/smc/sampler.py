"""The normalising constant of a density: tempering, then a bridge on the final particles."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bayespp._numerics.bridge.estimator import Bridge
from bayespp._numerics.modes.climbing import reference_around
from bayespp._numerics.modes.peaks import LaplacePeak
from bayespp._numerics.settings import DEFAULTS, Budget, SMCSettings
from bayespp._numerics.smc.bridging import one_round, reduce_error, settle
from bayespp._numerics.smc.mode_search import ModeSearch
from bayespp._numerics.smc.population import RUNS, WeighedMode
from bayespp._numerics.smc.run import SmcRun, diagnose_smc
from bayespp._numerics.smc.tempering import Tempering, starting_from, temper
from bayespp._numerics.target import SamplingError, Target
from bayespp._numerics.weighed import DeclinedError, Weighed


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
        population.validity,
        from_peak=not search.tempered_from_the_prior,
        jumped_from=tempering.jumped_from,
    )


def as_weighed(run: SmcRun) -> Weighed:
    source = "SMC, {} runs of {} particles".format(*run.log_target.shape)
    if run.from_peak:
        source += ", from a reference at the peak"
    estimates = {"bridge": run.bridge.log_z, "tempering": run.tempering}
    points = run.points.reshape(len(run.points), -1)
    return Weighed("smc", estimates, run.bridge.mcse, points, source, tuple(diagnose_smc(run)))


def _one_pass(
    target: Target,
    rng: np.random.Generator,
    budget: Budget,
    settings: SMCSettings,
    tolerance: float,
    report: Callable[[str], None],
) -> SmcRun:
    tempering = temper(target, rng, budget, settings, report)
    population, validity = tempering.population, settings.validity
    search = ModeSearch(target, rng, budget, settings)
    if tempering.jumped_from:
        return _finished(tempering, search, one_round(population), mixed=True, settled=True)
    report("letting the estimate settle")
    bridge, mixed, settled = settle(population, tempering, budget.tempering_evaluations)
    first, gain = bridge.log_z, 0.0
    for _ in range(validity.max_mode_searches):
        report("looking for missed modes")
        if not (missed := search.missed_modes(population, bridge.log_z)):
            break
        population.absorb([WeighedMode(population.particles.points, bridge.log_z), *missed], budget)
        bridge, mixed, settled = settle(population, tempering, budget.tempering_evaluations)
        gain = bridge.log_z - first
    else:
        settled = settled and not validity.max_mode_searches
    bridge = reduce_error(population, bridge, tolerance, budget.evaluations, report)
    return _finished(tempering, search, bridge, mixed=mixed, settled=settled, late_mode_gain=gain)


def run_smc(
    target: Target,
    rng: np.random.Generator,
    budget: Budget,
    tolerance: float,
    report: Callable[[str], None] = lambda _: None,
    settings: SMCSettings = DEFAULTS,
) -> SmcRun:
    """Make one brisk pass, and a more careful one if there is reason to doubt it."""
    with np.errstate(all="ignore"):
        first = _one_pass(target, rng, budget, settings, tolerance, report)
        affordable = first.evaluations <= 2 * budget.evaluations and not first.jumped_from
        if not (first.in_doubt and affordable and settings.validity.second_pass):
            return first
        second = _one_pass(
            target, rng, budget.doubled(), settings.with_more_care(), tolerance, report
        )
    return replace(second, first_pass=first)


def run_from_peak(
    target: Target,
    peak: LaplacePeak,
    rng: np.random.Generator,
    budget: Budget,
    tolerance: float,
    report: Callable[[str], None] = lambda _: None,
    settings: SMCSettings = DEFAULTS,
) -> SmcRun:
    """Temper from a reference at the peak. Decline at any sign that it is not the only mode."""
    validity = replace(
        settings.validity,
        target_ess_fraction=settings.validity.short_ess_fraction,
        max_autocorrelation=settings.validity.short_autocorrelation,
    )
    search = ModeSearch(target, rng, budget, settings, tempered_from_the_prior=False)
    with np.errstate(all="ignore"):
        reference = reference_around(target, peak)
        try:
            tempering = temper(
                starting_from(reference, target),
                rng,
                budget,
                replace(settings, validity=validity),
                report,
                validity.max_short_stages,
                reference,
            )
        except SamplingError as error:  # the reference was too far off
            raise DeclinedError(str(error)) from None
        population = tempering.population
        if population.keeps_proposals:  # importance sampling has put the particles in equilibrium
            bridge, mixed, settled = one_round(population), tempering.mixed, True
        else:
            bridge, mixed, settled = settle(population, tempering, budget.tempering_evaluations)
        report("looking for missed modes")
        if (
            population.modes > 1
            or search.missed_modes(population, bridge.log_z)
            or search.unweighed
        ):
            raise DeclinedError("there may be another mode")
        bridge = reduce_error(population, bridge, tolerance, budget.evaluations, report)
    run = _finished(tempering, search, bridge, mixed=mixed, settled=settled)
    if found := diagnose_smc(run):
        raise DeclinedError(f"that run had the diagnostic {found[0].code}")
    return run
