"""The ways to a model's posterior, from the shortest to the longest.

A road may integrate a block out. What remains is weighed by quadrature, by importance sampling or
by SMC, whichever is the first to pass its checks. SMC from the prior is always there.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from bayespp._core.results.diagnostics import note
from bayespp._core.runtime.progress import Progress
from bayespp._numerics.importance import quadrature
from bayespp._numerics.importance.adaptive import by_importance
from bayespp._numerics.modes.climbing import best_of_the_prior, climb_to_a_peak, reference_around
from bayespp._numerics.modes.peaks import LaplacePeak
from bayespp._numerics.modes.search import MOST_BY_DIFFERENCES, PeakSearch
from bayespp._numerics.settings import SMCSettings
from bayespp._numerics.smc.run import SmcRun
from bayespp._numerics.smc.sampler import as_weighed, run_from_peak, run_smc
from bayespp._numerics.target import SamplingError, Target
from bayespp._numerics.weighed import DeclinedError, Weighed
from bayespp._pymc.integration.budget import plan
from bayespp._pymc.integration.integral import Integral
from bayespp._pymc.integration.reduction import Reduced

_QUICK = ("quadrature", "importance")
_NEGLIGIBLE_PEAK = 100.0  # nats
_MOST_WEIGHTED = 64  # dimensions, for importance sampling


@dataclass(frozen=True)
class Request:
    """Unless it is `quick`, a request is for SMC."""

    rng: np.random.Generator
    tolerance: float
    report: Progress
    particles: int | None
    settings: SMCSettings
    quick: bool = False
    most_tempered: float = np.inf  # dimensions, above which SMC declines


def _unsuited_to_a_peak(target: Target) -> str | None:
    if len(target.integers) or len(target.angles):
        return "a variable is discrete or an angle"
    if target.hierarchy:
        return "the peak of a hierarchy lies far from its mass"
    if target.dimension > MOST_BY_DIFFERENCES and not target.has_gradient():
        return "there are many parameters and no gradient"
    return None


def _is_costly(dimension: int, work: float, request: Request) -> bool:
    return dimension * work > request.settings.shortcuts.start_at_peak


def _by_quadrature(
    target: Target, work: float, peak: LaplacePeak, request: Request, is_exact: bool
) -> Weighed:
    if target.dimension > quadrature.MOST_DIMENSIONS:
        raise DeclinedError(f"over {quadrature.MOST_DIMENSIONS} parameters remain")
    if not is_exact:
        raise DeclinedError("the density is itself an estimate")
    if work < request.settings.shortcuts.quadrature:
        raise DeclinedError("the density is cheap enough to sample")
    request.report("quadrature")
    return quadrature.by_quadrature(target, peak, request.rng, request.tolerance)


def _quickly(
    target: Target, work: float, climb: Callable[[], LaplacePeak], request: Request, is_exact: bool
) -> Weighed | dict[str, str]:
    """The result of a quick route, or else why each declined."""
    declined, rng, budget = {}, request.rng, plan(target, work, short=True)
    try:
        if reason := _unsuited_to_a_peak(target):
            raise DeclinedError(reason)
        if target.dimension > _MOST_WEIGHTED:
            raise DeclinedError(f"over {_MOST_WEIGHTED} parameters remain")
        if not (peak := climb()).converged:
            raise DeclinedError("the density has no smooth peak")
        request.report("looking for other modes")
        # For a costly model SMC too would start at this peak, and pay no heed to one so low.
        depth = _NEGLIGIBLE_PEAK if _is_costly(target.dimension, work, request) else np.inf
        PeakSearch(target, rng, budget, request.settings).refuse_rivals(peak, depth)
        try:
            return _by_quadrature(target, work, peak, request, is_exact)
        except DeclinedError as reason:
            declined["quadrature"] = str(reason)
        if (start := reference_around(target, peak)) is None:
            raise DeclinedError("the density does not fall away from its peak")
        found = by_importance(target, start, rng, budget, request.tolerance, request.report)
        return replace(found, declined=declined)
    except DeclinedError as reason:
        return dict.fromkeys(_QUICK, str(reason)) | declined


def _by_smc(
    target: Target, work: float, climb: Callable[[], LaplacePeak], request: Request
) -> SmcRun:
    """A cheap model gains too little by starting at its peak."""
    if target.dimension > request.most_tempered:
        raise DeclinedError(f"{target.dimension} parameters are too many for SMC to be quick")
    rng, rest = request.rng, (request.tolerance, request.report, request.settings)
    may_start_at_peak = _is_costly(target.dimension, work, request)
    if may_start_at_peak and not _unsuited_to_a_peak(target) and (peak := climb()).converged:
        budget = plan(target, work, request.particles, short=True)
        if run := run_from_peak(target, peak, rng, budget, *rest):
            return run
    return run_smc(target, rng, plan(target, work, request.particles), *rest)


def by_reduction(reduced: Reduced, request: Request) -> Weighed:
    target, integrator = reduced.collapsed.target, reduced.integrator
    request.report(f"integrating out {', '.join(reduced.integrated)}")
    start, axes = best_of_the_prior(target, request.rng, plan(target, integrator.work))
    integrator.centre(start[:, None])
    peak = climb_to_a_peak(target, start, axes)
    if not reduced.collapsed.calibrate(peak.point, peak.axes, request.rng):
        raise DeclinedError("its integral was not precise enough")

    @cache
    def climb() -> LaplacePeak:  # an uncalibrated rule's errors add up over many groups
        return peak if peak.converged else climb_to_a_peak(target, peak.point, peak.axes)

    work, exact = integrator.work, integrator.is_exact
    found = _quickly(target, work, climb, request, exact) if request.quick else {}
    if not isinstance(found, Weighed):
        try:
            found = replace(as_weighed(_by_smc(target, work, climb, request)), declined=found)
        except SamplingError as error:  # the next road will succeed, or say why it cannot
            raise DeclinedError(str(error)) from None
    return reduced.completed(found)


def by_all_parameters(integral: Integral, request: Request) -> Weighed:
    target, work = integral.target, integral.work
    is_costly = _is_costly(target.dimension, work, request)
    searched = target if is_costly else integral.rough_target

    @cache
    def climb() -> LaplacePeak:
        request.report("climbing to the peak")
        start, axes = best_of_the_prior(searched, request.rng, plan(searched, work))
        return climb_to_a_peak(searched, start, axes)

    found = _quickly(searched, work, climb, request, True) if request.quick else {}
    if isinstance(found, Weighed):
        return found
    run = _by_smc(target, work, climb, request)
    found = replace(as_weighed(run), declined=found)
    if not integral.lacks_gradient:
        return found
    message = "The model has no usable gradient, so SMC made slower, random moves."
    if not run.searched_from_the_prior:
        message += " Nor did it search from the prior for narrow modes."
    return found.with_diagnostics([note("no-gradient", message)])
