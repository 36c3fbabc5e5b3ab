"""The routes for a smooth density, which start with a climb to its peak.

A block may be integrated out first. What remains is weighed by quadrature, by importance sampling
or by SMC, whichever is the first to pass its checks.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.results.diagnostics import note
from bayespp._numerics.importance.quadrature import MOST_DIMENSIONS, by_quadrature
from bayespp._numerics.importance.sampler import by_importance
from bayespp._numerics.proposals.projection import Projection, projection_of
from bayespp._numerics.search.peaks import (
    MOST_BY_DIFFERENCES,
    Peak,
    Search,
    climb_to_a_peak,
    find_peaks,
)
from bayespp._numerics.search.starts import for_twins, from_the_data_side, from_the_prior
from bayespp._numerics.search.strain import strained_by
from bayespp._numerics.settings import Budget
from bayespp._numerics.smc.sampler import as_weighed, run_smc
from bayespp._numerics.target import Residuals, SamplingError, Target, prior_draws, spreads_of
from bayespp._numerics.weighed import DeclinedError, Route, Weighed, first_to_pass
from bayespp._pymc.engine.collapse import MOST_SAMPLED, Reduced
from bayespp._pymc.engine.guards import with_a_reference
from bayespp._pymc.engine.integral import Integral
from bayespp._pymc.engine.request import Request, plan

_NEGLIGIBLE_PEAK = 100.0  # nats
_COSTLY = 3e4  # array elements in one evaluation, times the dimension
_MOST_WEIGHTED = 64  # dimensions, for importance sampling


def unreduced(integral: Integral, rng: np.random.Generator) -> Integral:
    """Ready to be sampled with nothing integrated out, if the model is small enough for that."""
    if (dimension := integral.layout.dimension) > MOST_SAMPLED:
        raise ModelError(
            f"The model has {dimension:,} parameters. Beyond {MOST_SAMPLED:,}, SMC must "
            "integrate most of them out: as a Gaussian block, as independent groups, or as a "
            "field with normal priors and a log-concave likelihood. This model has no such "
            "structure, or this method cannot use it."
        )
    return with_a_reference(integral, rng)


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
    climb: Callable[[], Peak]
    request: Request
    residuals: Callable[[], Residuals | None] = lambda: None

    @cached_property
    def _highest(self) -> Peak:
        return self.climb()

    def _peak(self) -> Peak:
        target = self.searched
        if len(target.integers) or len(target.angles):
            raise DeclinedError("a variable is discrete or an angle")
        if target.hierarchy:
            raise DeclinedError("the peak of a hierarchy lies far from its mass")
        if target.dimension > MOST_BY_DIFFERENCES and not target.has_gradient():
            raise DeclinedError("there are many parameters and no gradient")
        if not self._highest.is_smooth:
            raise DeclinedError("the density has no smooth peak")
        return self._highest

    @cached_property
    def _budget(self) -> Budget:
        return plan(self.searched, self.work, short=True)

    @property
    def _suits_quadrature(self) -> bool:
        is_small = self.target.dimension <= MOST_DIMENSIONS
        return (
            is_small and self.is_exact and self.work >= self.request.settings.shortcuts.quadrature
        )

    @cached_property
    def _search(self) -> Search:
        if self.target.dimension > _MOST_WEIGHTED:
            raise DeclinedError(f"over {_MOST_WEIGHTED} parameters remain")
        peak = self._peak()
        depth = _NEGLIGIBLE_PEAK if _is_costly(self.target, self.work) else np.inf
        search = Search(self.searched, self.request.rng, [peak], axes=peak.axes, depth=depth)
        if not self._suits_quadrature:
            search.peaks = [search.with_ridges(peak)]
        return search

    @cached_property
    def _rival(self) -> str | None:
        """Any sign of another peak. SMC is then the safer way, however low that peak is."""
        search, rng, validity = self._search, self.request.rng, self.request.settings.validity
        self.request.report("looking for other modes")
        (peak,) = search.peaks
        draws = peak.point[:, None] + peak.axes @ rng.standard_normal((len(peak.point), 200))
        if strained_by(
            self.searched, draws, validity.strained_tail, rng, 4 * self._budget.particles
        ):
            return "the posterior lies far out in the prior"
        # A climb that is merely slow ends no higher than the peak's own tail would have it.
        tail = peak.student_t(5.0, np.arange(0)).log_density
        starts = from_the_prior(self._budget.search_starts, lambda x, heights: heights - tail(x))
        peaks, fault = find_peaks(search, [starts, for_twins(self.residuals), from_the_data_side])
        if peaks[1:] and self._projection:  # whose draws range over all the peaks
            search.peaks = [x if x.profiles else search.with_ridges(x) for x in peaks]
            return fault
        return "the search found another peak" if peaks[1:] else fault

    @cached_property
    def _projection(self) -> Projection | None:
        peak = self._search.peaks[0]
        return (
            projection_of(self.residuals(), peak.point, self._search.draws) if peak.ridges else None
        )

    def _only_peak(self) -> Peak:
        if self._rival:
            raise DeclinedError(self._rival)
        return self._search.peaks[0]

    def _by_quadrature(self) -> Weighed:
        peak, request = self._only_peak(), self.request
        request.report("quadrature")
        return by_quadrature(self.searched, peak, request.rng, request.tolerance)

    def _by_importance(self) -> Weighed:
        request, peak = self.request, self._only_peak()
        peaks = [peak if peak.profiles else self._search.with_ridges(peak)]
        peaks += self._search.peaks[1:]
        return by_importance(
            self.searched,
            peaks,
            request.rng,
            self._budget,
            request.tolerance,
            request.report,
            None,
            self._projection,
        )

    def _by_smc(self) -> Weighed:
        target, request = self.target, self.request
        if target.dimension > request.most_tempered:
            raise DeclinedError(f"{target.dimension} parameters are too many for SMC to be quick")
        budget = plan(target, self.work, request.particles)
        return as_weighed(
            run_smc(
                target, request.rng, budget, request.tolerance, request.report, request.settings
            )
        )

    def weighed(self) -> Weighed:
        quicker: list[Route] = [("quadrature", self._by_quadrature)] * self._suits_quadrature
        quicker.append(("importance", self._by_importance))
        return first_to_pass(
            [*(quicker if self.request.method == "auto" else []), ("smc", self._by_smc)]
        )


def _is_costly(target: Target, work: float) -> bool:
    return target.dimension * work > _COSTLY


def _first_start(
    target: Target, work: float, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """A high point among draws of the prior, axes to climb along, and the prior's spreads."""
    draws, count = prior_draws(target, rng, 200), 2 * plan(target, work).search_starts
    x, spreads = np.c_[np.median(draws, axis=1), draws[:, :count]], spreads_of(draws)
    return x[:, target.as_terms().height(x).argmax()], np.diag(spreads.clip(None, 1)), spreads


def by_reduction(reduced: Reduced, request: Request) -> Weighed:
    request.report(f"integrating out {', '.join(reduced.integrated)}")
    start, axes, spreads = _first_start(
        reduced.collapsed.target, reduced.integrator.work, request.rng
    )
    reduced = reduced.centred(start)
    peak = climb_to_a_peak(reduced.collapsed.terms, start, axes, spreads)
    reduced = reduced.calibrated(peak.point, peak.axes)
    target, integrator = reduced.collapsed.target, reduced.integrator

    def climb() -> Peak:  # an uncalibrated rule's errors add up over many groups
        if peak.is_smooth:
            return peak
        return climb_to_a_peak(target.as_terms(), peak.point, peak.axes, spreads)

    remainder = _Remainder(target, target, integrator.work, integrator.is_exact, climb, request)
    try:
        found = remainder.weighed()
    except SamplingError as error:  # the next route will succeed, or say why it cannot
        raise DeclinedError(str(error)) from None
    return reduced.completed(found)


def by_all_parameters(integral: Integral, request: Request) -> Weighed:
    integral = unreduced(integral, request.rng)
    target, work = integral.target, integral.work
    searched = target if _is_costly(target, work) else integral.rough_target

    def climb() -> Peak:
        request.report("climbing to the peak")
        return climb_to_a_peak(searched.as_terms(), *_first_start(searched, work, request.rng))

    found = _Remainder(
        target, searched, work, True, climb, request, lambda: integral.residuals
    ).weighed()
    if found.method != "smc" or not integral.lacks_gradient:
        return found
    message = "The model has no usable gradient, so SMC made slower, random moves."
    if target.dimension - len(target.integers) > MOST_BY_DIFFERENCES or len(target.integers) > 1:
        message += " Nor did it search from the prior for narrow modes."
    return found.with_diagnostics([note("no-gradient", message)])


def climbing_routes(
    integral: Integral, reductions: Iterable[Reduced], request: Request
) -> Iterator[Route]:
    """Each block that can be integrated out is tried in turn, and then none."""
    for reduced in reductions:
        name = f"integrating out {', '.join(reduced.integrated)}"
        yield name, partial(by_reduction, reduced, request)
    yield "smc", partial(by_all_parameters, integral, request)
