"""The route that takes the fewest evaluations: for a black box, or under a limit."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.results.diagnostics import Diagnostic, doubt
from bayespp._core.runtime.metering import current_meter
from bayespp._numerics.budget import Budget
from bayespp._numerics.importance.sampler import by_importance
from bayespp._numerics.proposals.projection import projection_of
from bayespp._numerics.search.peaks import NEGLIGIBLE, SPENT, Peaks, Search, find_peaks
from bayespp._numerics.search.starts import for_twins, from_the_data_side, in_few_climbs
from bayespp._numerics.target import Particles, Terms, join
from bayespp._numerics.weighed import DeclinedError, Weighed
from bayespp._pymc.engine.guards import no_support_error
from bayespp._pymc.engine.integral import Integral
from bayespp._pymc.engine.request import Request
from bayespp._pymc.model.density import Density
from bayespp._pymc.model.distributions import family_name
from bayespp._pymc.model.graph import ModelGraph
from bayespp._pymc.model.hierarchy import ScaledVariables
from bayespp._pymc.model.misfits import misfits
from bayespp._pymc.model.priors import drawable_parameters

_MOST_DIMENSIONS, _MOST_DRAWS = 30, 4000
_LEVEL = ("Uniform", "LogUniform")
_DRAWS_FOR_THE_MASS, _DRAWS_FOR_THE_TOP = 250, 120  # from the prior, for each dimension
_CHECKS = 40  # evaluations that are kept for the checks that follow
_FEWEST_POSSIBLE, _MOST_BATCHES = 10, 30


def suits_few_evaluations(graph: ModelGraph) -> bool:
    layout = graph.layout
    is_smooth = not (len(layout.integers) or len(layout.angles))
    if not (graph.cost.counts_evaluations and is_smooth and layout.dimension <= _MOST_DIMENSIONS):
        return False
    # The peaks of a centred hierarchy say nothing of where its mass is.
    return not ScaledVariables(graph, layout, drawable_parameters(graph)).priors


def _prior_draws(
    integral: Integral, densities: Callable[[Array], Particles], each: int, rng: np.random.Generator
) -> Particles:
    """So many for `each` dimension, and more while nearly all fall where the likelihood is zero."""
    meter, size = current_meter(), integral.layout.dimension
    count = max(int(min(each * size, _MOST_DRAWS, meter.left / 8)), 2)
    drawn = densities(integral.draw(rng, count))
    for _ in range(_MOST_BATCHES):
        if np.isfinite(drawn.log_target).sum() >= _FEWEST_POSSIBLE or meter.left < 3 * drawn.size:
            break
        more = densities(integral.draw(rng, count))
        drawn = join([drawn, more])
    if not np.isfinite(drawn.log_target).any():
        raise no_support_error(integral, rng, drawn.size)
    return drawn


def _terms(graph: ModelGraph, density: Density) -> Terms:
    """With the priors that can conflict with the data, which a level one cannot."""
    terms, layout = density.as_priors(), density.layout
    level = layout.rows(p for p in layout.parameters if family_name(p.rv.owner.op) in _LEVEL)
    priors = {term: rows for term, rows in terms.priors.items() if not np.isin(rows, level).all()}
    if not graph.cost.calls_are_dear:
        terms = replace(terms, misfits=partial(misfits, graph, layout, list(graph.terms)))
    return replace(terms, priors=priors)


def _search(
    integral: Integral,
    density: Density,
    drawn: Particles,
    rng: np.random.Generator,
    *,
    for_mass: bool,
) -> Peaks:
    """The peaks that matter, from the best down."""
    size, terms = len(drawn.points), replace(_terms(integral.graph, density), is_costly=True)
    # One verified step of Newton's method takes about so many values.
    reserve = 4 * size**2 + 80 * size + 130 + _CHECKS
    search = Search(
        replace(integral.target, terms=lambda: terms),
        rng,
        draws=drawn.points,
        depth=NEGLIGIBLE + 4 * for_mass,  # Laplace's method understates a ridge
        follows_ridges=for_mass,
        limit=0.6 * current_meter().left - reserve,
    )
    starts = in_few_climbs(drawn.log_target, integral.residuals)
    twins = for_twins(lambda top: projection_of(integral.residuals, top.point, drawn.points))
    peaks, fault = find_peaks(search, [starts, twins, from_the_data_side])
    best_draw = drawn.points[:, drawn.log_target.argmax()]
    return Peaks(search.leading if peaks else [search.at_a_guess(best_draw)], fault)


def unsearched(reason: str) -> Diagnostic:
    message = (
        f"A mode may have been missed, since {reason}. Allow more evaluations, or use narrower "
        "priors."
    )
    return doubt("unsearched", message)


def highest_peaks(integral: Integral, density: Density, rng: np.random.Generator) -> Peaks:
    integral = integral.around_the_start()

    def densities(x: Array) -> Particles:
        return Particles(x, np.zeros(x.shape[1]), density.value(x))

    with np.errstate(all="ignore"):
        drawn = _prior_draws(integral, densities, _DRAWS_FOR_THE_TOP, rng)
        return _search(integral, density, drawn, rng, for_mass=False)


def by_few_evaluations(integral: Integral, request: Request) -> Weighed:
    target, meter, rng = integral.target, current_meter(), request.rng
    drawn = _prior_draws(
        integral, lambda x: Particles(x, *target.densities(x)), _DRAWS_FOR_THE_MASS, rng
    )
    peaks, unfinished = _search(integral, integral.density, drawn, rng, for_mass=True)
    # A rough density is left to the scan, so a rough answer will do.
    is_stopgap = unfinished not in (None, SPENT)
    tolerance, most = np.inf if is_stopgap else request.tolerance, max(meter.left - _CHECKS, 2)
    size = target.dimension
    budget = Budget(
        0, 0, 0, 20_000 * size, pilot=70 * size + 100, effective=1000, attempts=3, limit=most
    )
    projection = None
    if peaks[0].ridges and not (unfinished or integral.graph.cost.is_limited):
        projection = projection_of(integral.residuals, peaks[0].point, drawn.points)
    try:
        found = by_importance(
            target,
            peaks,
            rng,
            budget,
            tolerance,
            request.report,
            drawn,
            projection,
            is_sparing=True,
        )
    except DeclinedError as reason:
        if not (unfinished and reason.doubtful):
            raise
        found = replace(reason.doubtful, diagnostics=())
    if unfinished:
        raise DeclinedError(unfinished, found.with_diagnostics([unsearched(unfinished)]))
    return found
