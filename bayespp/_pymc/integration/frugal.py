"""The road that takes the fewest evaluations: for a black box, or under a limit."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.results.diagnostics import Diagnostic, doubt
from bayespp._core.runtime.metering import current_meter
from bayespp._numerics.importance.sampler import by_importance
from bayespp._numerics.proposals.projection import projection_of
from bayespp._numerics.proposals.reference import wide_student_t
from bayespp._numerics.search.peaks import NEGLIGIBLE, SPENT, Peaks, Search, find_peaks
from bayespp._numerics.search.starts import for_twins, from_the_data_side, in_few_climbs
from bayespp._numerics.settings import Budget
from bayespp._numerics.target import Particles, Terms, join
from bayespp._numerics.weighed import DeclinedError, Weighed
from bayespp._pymc.integration.guards import no_support_error
from bayespp._pymc.integration.integral import Integral
from bayespp._pymc.integration.roads import Request
from bayespp._pymc.integration.twins import with_twins
from bayespp._pymc.model.density import Density
from bayespp._pymc.model.distributions import family_name
from bayespp._pymc.model.graph import ModelGraph
from bayespp._pymc.model.hierarchy import ScaledVariables
from bayespp._pymc.model.misfits import misfits
from bayespp._pymc.model.priors import drawable_parameters
from bayespp._pymc.structure.residuals import residuals_of

_MOST_DIMENSIONS, _MOST_DRAWS = 30, 4000
_LEVEL = ("Uniform", "LogUniform")
_DRAWS_FOR_THE_MASS, _DRAWS_FOR_THE_TOP = 250, 120  # from the prior, for each dimension
_CHECKS = 80  # evaluations that are kept for the checks that follow
_FEWEST_POSSIBLE, _MOST_BATCHES, _FOR_TWINS = 10, 30, 10_000


def is_frugal(graph: ModelGraph) -> bool:
    """Whether evaluations are the cost, and the model suits this road."""
    layout = graph.layout
    is_smooth = not (len(layout.integers) or len(layout.angles))
    is_wanted = graph.has_black_box or current_meter().limit < np.inf
    if not (is_wanted and is_smooth and layout.dimension <= _MOST_DIMENSIONS):
        return False
    # The peaks of a centred hierarchy say nothing of where its mass is.
    return not ScaledVariables(graph, layout, drawable_parameters(graph)).priors


def place_reference(integral: Integral) -> None:
    """What has no prior to draw from starts around its initial value, with no search."""
    if len(rows := integral.rows) and not integral.reference:
        start = integral.layout.start[rows]
        integral.reference = wide_student_t(start, np.eye(len(rows)))


def _prior_draws(
    integral: Integral, densities: Callable[[Array], Particles], each: int, request: Request
) -> Particles:
    """So many for `each` dimension, and more while nearly all fall where the likelihood is zero."""
    meter, size = current_meter(), integral.layout.dimension
    count = max(int(min(each * size, _MOST_DRAWS, meter.left / 8)), 2)
    drawn = densities(integral.draw(request.rng, count))
    for _ in range(_MOST_BATCHES):
        if np.isfinite(drawn.log_target).sum() >= _FEWEST_POSSIBLE or meter.left < 3 * drawn.size:
            break
        more = densities(integral.draw(request.rng, count))
        drawn = join([drawn, more])
    if not np.isfinite(drawn.log_target).any():
        raise no_support_error(integral, request.rng, drawn.size)
    return drawn


def _terms(graph: ModelGraph, density: Density) -> Terms:
    """With the priors that can conflict with the data, which a level one cannot."""
    terms, layout = density.as_priors(), density.layout
    level = layout.rows(p for p in layout.parameters if family_name(p.rv.owner.op) in _LEVEL)
    priors = {term: rows for term, rows in terms.priors.items() if not np.isin(rows, level).all()}
    if not graph.has_black_box:
        terms = replace(terms, misfits=partial(misfits, graph, layout, list(graph.terms)))
    return replace(terms, priors=priors)


def _search(
    integral: Integral, density: Density, drawn: Particles, request: Request, *, for_mass: bool
) -> Peaks:
    """The peaks that matter, from the best down."""
    size, terms = len(drawn.points), replace(_terms(integral.graph, density), is_costly=True)
    # One verified step of Newton's method takes about so many values.
    reserve = 4 * size**2 + 80 * size + 130 + _CHECKS
    search = Search(
        replace(integral.target, terms=lambda: terms),
        request.rng,
        draws=drawn.points,
        depth=NEGLIGIBLE + 4 * for_mass,  # Laplace's method understates a ridge
        follows_ridges=for_mass,
        limit=0.6 * current_meter().left - reserve,
    )
    starts = in_few_climbs(drawn.log_target, residuals := residuals_of(integral.graph))
    peaks, fault = find_peaks(search, [starts, for_twins(lambda: residuals), from_the_data_side])
    best_draw = drawn.points[:, drawn.log_target.argmax()]
    return Peaks(search.leading if peaks else [search.at_a_guess(best_draw)], fault)


def unsearched(reason: str) -> Diagnostic:
    message = (
        f"A mode may have been missed, since {reason}. Allow more evaluations, or use narrower "
        "priors."
    )
    return doubt("unsearched", message)


def highest_peaks(integral: Integral, density: Density, request: Request) -> Peaks:
    place_reference(integral)

    def densities(x: Array) -> Particles:
        return Particles(x, np.zeros(x.shape[1]), density.value(x))

    with np.errstate(all="ignore"):
        drawn = _prior_draws(integral, densities, _DRAWS_FOR_THE_TOP, request)
        return _search(integral, density, drawn, request, for_mass=False)


def by_few_evaluations(integral: Integral, request: Request) -> tuple[Weighed, str | None]:
    """The result, with its doubts, and the reason for them."""
    target, meter, rng = integral.target, current_meter(), request.rng
    drawn = _prior_draws(
        integral, lambda x: Particles(x, *target.densities(x)), _DRAWS_FOR_THE_MASS, request
    )
    peaks, unfinished = _search(integral, integral.density, drawn, request, for_mass=True)
    # A rough density is left to the scan, so a rough answer will do.
    is_stopgap = unfinished not in (None, SPENT)
    tolerance, most = np.inf if is_stopgap else request.tolerance, max(meter.left - _CHECKS, 2)
    size, fault = target.dimension, None
    budget = Budget(
        0, 0, 0, 20_000 * size, pilot=70 * size + 100, effective=1000, attempts=3, limit=most
    )
    try:
        found = by_importance(target, peaks, rng, budget, tolerance, request.report, drawn)
    except DeclinedError as reason:
        if not reason.doubtful:
            raise ModelError(f"Importance sampling failed: {reason}.") from None
        found, fault = reason.doubtful, str(reason)
    if unfinished:
        return found.with_diagnostics([unsearched(unfinished)]), unfinished
    unexplained = found.log_z - np.logaddexp.reduce([peak.log_mass for peak in peaks])
    if (
        not fault
        and unexplained > 1
        and projection_of(residuals_of(integral.graph), peaks[0].point, drawn.points)
    ):
        fault = "the ridges held only part of the mass"
    if fault:
        message = f"The error is itself uncertain, since {fault}. Allow more evaluations."
        return found.with_diagnostics([doubt("out-of-budget", message)]), fault
    heights = sorted((peak.height for peak in peaks), reverse=True)
    if len(heights) > 1 and heights[0] - heights[1] < 0.3 and meter.left > _FOR_TWINS:
        found = with_twins(integral, found, rng, one_labelling=True)
    return found, next((item.message for item in found.doubts), None)
