"""The ways to a model's posterior, from the shortest to the longest.

A road may integrate a block out. What remains is weighed by quadrature, by importance sampling or
by SMC, whichever is the first to pass its checks. SMC from the prior is always there.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from bayespp._core.errors import ModelError
from bayespp._core.results.diagnostics import note
from bayespp._core.runtime.progress import Progress
from bayespp._numerics.importance.adaptive import by_importance
from bayespp._numerics.importance.quadrature import MOST_DIMENSIONS, by_quadrature
from bayespp._numerics.modes.climbing import best_of_the_prior, climb_to_a_peak, reference_around
from bayespp._numerics.modes.peaks import LaplacePeak
from bayespp._numerics.modes.search import MOST_BY_DIFFERENCES, PeakSearch
from bayespp._numerics.settings import Budget, SMCSettings
from bayespp._numerics.smc.sampler import as_weighed, run_from_peak, run_smc
from bayespp._numerics.target import SamplingError, Target
from bayespp._numerics.weighed import DeclinedError, Route, Weighed, first_to_pass
from bayespp._pymc.integration.budget import plan
from bayespp._pymc.integration.integral import DivergentMassError, Integral
from bayespp._pymc.integration.reduction import MOST_SAMPLED, Reduced, reductions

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


def locate_reference(integral: Integral, rng: np.random.Generator) -> None:
    try:
        integral.locate_reference(rng)
    except DivergentMassError as error:
        raise ModelError(
            f"The posterior is improper: the data do not confine {error.names}. Give those "
            "variables proper priors."
        ) from None


def whole_target(integral: Integral, rng: np.random.Generator) -> Target:
    """The target with nothing integrated out, if the model is small enough for that."""
    if (dimension := integral.layout.dimension) > MOST_SAMPLED:
        raise ModelError(
            f"The model has {dimension:,} parameters. Beyond {MOST_SAMPLED:,}, SMC must "
            "integrate most of them out: as a Gaussian block, as independent groups, or as a "
            "field with normal priors and a log-concave likelihood. This model has no such "
            "structure, or this method cannot use it."
        )
    locate_reference(integral, rng)
    return integral.target


@dataclass(frozen=True)
class _Remainder:
    """The parameters that are not integrated out, with the routes that can weigh them.

    `searched` is the same target, perhaps with a gradient that is quicker to build. Unless it
    `is_exact`, its density is a random estimate.
    """

    target: Target
    searched: Target
    work: float
    is_exact: bool
    climb: Callable[[], LaplacePeak]
    request: Request

    @cached_property
    def _highest(self) -> LaplacePeak:
        return self.climb()

    def _peak(self) -> LaplacePeak:
        target = self.searched
        if len(target.integers) or len(target.angles):
            raise DeclinedError("a variable is discrete or an angle")
        if target.hierarchy:
            raise DeclinedError("the peak of a hierarchy lies far from its mass")
        if target.dimension > MOST_BY_DIFFERENCES and not target.has_gradient():
            raise DeclinedError("there are many parameters and no gradient")
        if not self._highest.converged:
            raise DeclinedError("the density has no smooth peak")
        return self._highest

    @cached_property
    def _budget(self) -> Budget:
        return plan(self.searched, self.work, short=True)

    @cached_property
    def _rival(self) -> str | None:
        request = self.request
        request.report("looking for other modes")
        # For a costly model SMC too would start at this peak, and pay no heed to one so low.
        is_costly = _is_costly(self.target, self.work, request)
        search = PeakSearch(self.searched, request.rng, self._budget, request.settings)
        return search.sign_of_a_rival(self._highest, _NEGLIGIBLE_PEAK if is_costly else np.inf)

    def _only_peak(self) -> LaplacePeak:
        if self.target.dimension > _MOST_WEIGHTED:
            raise DeclinedError(f"over {_MOST_WEIGHTED} parameters remain")
        peak = self._peak()
        if self._rival:
            raise DeclinedError(self._rival)
        return peak

    def _by_quadrature(self) -> Weighed:
        request = self.request
        if self.target.dimension > MOST_DIMENSIONS:
            raise DeclinedError(f"over {MOST_DIMENSIONS} parameters remain")
        if not self.is_exact:
            raise DeclinedError("the density is itself an estimate")
        if self.work < request.settings.shortcuts.quadrature:
            raise DeclinedError("the density is cheap enough to sample")
        peak = self._only_peak()
        request.report("quadrature")
        return by_quadrature(self.searched, peak, request.rng, request.tolerance)

    def _by_importance(self) -> Weighed:
        request, target = self.request, self.searched
        start = reference_around(target, self._only_peak())
        return by_importance(
            target, start, request.rng, self._budget, request.tolerance, request.report
        )

    def _by_smc(self) -> Weighed:
        """It starts at the peak where it can. A cheap model gains too little by that."""
        target, request = self.target, self.request
        if target.dimension > request.most_tempered:
            raise DeclinedError(f"{target.dimension} parameters are too many for SMC to be quick")
        rng, rest = request.rng, (request.tolerance, request.report, request.settings)
        if _is_costly(target, self.work, request):
            try:
                budget = plan(target, self.work, request.particles, short=True)
                return as_weighed(run_from_peak(target, self._peak(), rng, budget, *rest))
            except DeclinedError as reason:
                request.report(f"starting from the prior, since {reason}")
        return as_weighed(run_smc(target, rng, plan(target, self.work, request.particles), *rest))

    def weighed(self) -> Weighed:
        quick = [("quadrature", self._by_quadrature), ("importance", self._by_importance)]
        return first_to_pass([*(quick if self.request.quick else []), ("smc", self._by_smc)])


def _is_costly(target: Target, work: float, request: Request) -> bool:
    return target.dimension * work > request.settings.shortcuts.start_at_peak


def by_reduction(reduced: Reduced, request: Request) -> Weighed:
    target, integrator = reduced.collapsed.target, reduced.integrator
    request.report(f"integrating out {', '.join(reduced.integrated)}")
    start, axes = best_of_the_prior(target, request.rng, plan(target, integrator.work))
    integrator.centre(start[:, None])
    peak = climb_to_a_peak(target, start, axes)
    if not reduced.collapsed.calibrate(peak.point, peak.axes, request.rng):
        raise DeclinedError("its integral was not precise enough")

    def climb() -> LaplacePeak:  # an uncalibrated rule's errors add up over many groups
        return peak if peak.converged else climb_to_a_peak(target, peak.point, peak.axes)

    remainder = _Remainder(target, target, integrator.work, integrator.is_exact, climb, request)
    try:
        found = remainder.weighed()
    except SamplingError as error:  # the next road will succeed, or say why it cannot
        raise DeclinedError(str(error)) from None
    return reduced.completed(found)


def by_all_parameters(integral: Integral, request: Request) -> Weighed:
    target, work = whole_target(integral, request.rng), integral.work
    searched = target if _is_costly(target, work, request) else integral.rough_target

    def climb() -> LaplacePeak:
        request.report("climbing to the peak")
        start, axes = best_of_the_prior(searched, request.rng, plan(searched, work))
        return climb_to_a_peak(searched, start, axes)

    found = _Remainder(target, searched, work, True, climb, request).weighed()
    if found.method != "smc" or not integral.lacks_gradient:
        return found
    message = "The model has no usable gradient, so SMC made slower, random moves."
    if target.dimension - len(target.integers) > MOST_BY_DIFFERENCES or len(target.integers) > 1:
        message += " Nor did it search from the prior for narrow modes."
    return found.with_diagnostics([note("no-gradient", message)])


def by_climbing(integral: Integral, request: Request) -> Weighed:
    """Each block that can be integrated out is tried in turn, and then none."""

    def roads() -> Iterator[Route]:
        for reduced in reductions(integral, request.settings, request.rng):
            name = f"integrating out {', '.join(reduced.integrated)}"
            yield name, partial(by_reduction, reduced, request)
        yield "smc", partial(by_all_parameters, integral, request)

    return first_to_pass(roads())
