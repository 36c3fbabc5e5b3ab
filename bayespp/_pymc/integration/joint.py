"""Weighing a model's joint density, behind the guards on that density."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bayespp._core.errors import ModelError
from bayespp._core.results.diagnostics import Diagnostic, note
from bayespp._core.results.result import FrozenDict
from bayespp._core.runtime.metering import OutOfEvaluationsError, current_meter
from bayespp._core.runtime.progress import Progress
from bayespp._core.runtime.threads import one_blas_thread
from bayespp._numerics.settings import DEFAULTS, LONG_ROAD, SMCSettings
from bayespp._numerics.smc.tempering import NoSupportError
from bayespp._numerics.target import SamplingError
from bayespp._numerics.weighed import DeclinedError, Weighed, first_to_pass
from bayespp._pymc.backend import CALL
from bayespp._pymc.integration.conflict import prior_conflicts
from bayespp._pymc.integration.frugal import by_few_evaluations, is_frugal, place_reference
from bayespp._pymc.integration.guards import check_densities, check_rounding, no_support_error
from bayespp._pymc.integration.integral import Integral
from bayespp._pymc.integration.mixed_models import by_matrices, read_matrices
from bayespp._pymc.integration.roads import (
    Request,
    by_climbing,
    locate_reference,
)
from bayespp._pymc.integration.rough import RoughModel, probe
from bayespp._pymc.integration.twins import with_twins
from bayespp._pymc.model.density import Density
from bayespp._pymc.model.graph import ModelGraph
from bayespp._pymc.model.layout import Parameter
from bayespp._pymc.model.priors import drawable_parameters, refuse_point_masses

MOST_DIMENSIONS = 100_000
_MOST_CHECKED_DRAWS = 1000
_FOR_CHECKS = 20  # evaluations
_AGREEMENT = 4.0  # errors
_LOCATED_AT_ONCE = 100  # dimensions; a larger model may never need a reference for them all


def _by_scanning(rough: RoughModel, request: Request) -> Weighed:
    """SMC has its turn if it was asked for, or if the scan alone is not enough."""
    try:
        found, fault = rough.weighed(request.tolerance, one_labelling=request.quick)
    except DeclinedError as reason:
        found, fault = None, str(reason)
    if found:
        found = found.with_diagnostics(rough.doubts(found.points, fault))
        if request.quick and (found.doubts or (rough.is_enough and not fault)):
            return found
    run = by_climbing(rough.integral, replace(request, quick=False))
    if not found:
        return run.with_diagnostics(rough.doubts(run.points, fault))
    gap, limit = found.log_z - run.log_z, _AGREEMENT * np.hypot(found.mcse, run.mcse)
    if gap > limit:  # and nothing confirms a scan that has a fault
        found = found.with_diagnostics([] if found.doubts else rough.doubts(None, fault))
        return replace(found, declined={"smc": f"it found {gap:.2f} nats less than a scan"})
    if gap < -limit:
        fault = f"SMC found {-gap:.2f} nats more than a scan"
    elif not fault and (request.quick or run.doubts):
        declined = {} if request.quick else {"smc": "its checks failed"}
        return replace(found, estimates={**found.estimates, "smc": run.log_z}, declined=declined)
    declined = {"importance": fault} if request.quick and fault else {}
    run = replace(run, declined=declined | dict(run.declined))
    return run.with_diagnostics(rough.doubts(run.points, fault))


def _by_fewest_calls(integral: Integral, request: Request) -> Weighed:
    """If that road leaves a doubt, the others have their turn, as far as a limit allows."""
    found, fault = by_few_evaluations(integral, request)
    if not fault:
        return found
    try:
        other = _shortest_road(integral, request)
    except OutOfEvaluationsError:
        return found
    return replace(other, declined={**other.declined, "importance": fault})


def _by_the_graph(integral: Integral, request: Request) -> Weighed:
    has_data = len(integral.names) == len(integral.graph.terms)  # a prior's constant has none
    rough = has_data and probe(
        integral, integral.layout.start[:, None], request.rng, request.report
    )
    found = _by_scanning(rough, request) if rough else by_climbing(integral, request)
    if has_data and found.method == "smc":
        found = with_twins(integral, found, request.rng, one_labelling=request.quick)
    return found


def _shortest_road(integral: Integral, request: Request) -> Weighed:
    roads = [("smc", partial(_by_the_graph, integral, request))]
    is_counted = current_meter().limit < np.inf  # and matrices would bypass the count
    if request.quick and not is_counted and (matrices := read_matrices(integral, request.rng)):
        roads.insert(
            0, ("importance of the effects", partial(by_matrices, matrices, integral, request))
        )
    return first_to_pass(roads)


def integrate(integral: Integral, request: Request) -> Weighed:
    """Take the shortest road whose checks hold."""
    try:
        with one_blas_thread(), np.errstate(all="ignore"):
            road = (
                _by_fewest_calls if request.quick and is_frugal(integral.graph) else _shortest_road
            )
            return road(integral, request)
    except NoSupportError as error:
        raise no_support_error(integral, request.rng, error.tried) from None
    except SamplingError as error:
        raise ModelError(f"SMC failed: {error}. Use narrower priors.") from None


def with_options(settings: SMCSettings, options: Mapping[str, Any]) -> SMCSettings:
    return replace(settings, shortcuts=LONG_ROAD) if options.get("start") == "prior" else settings


def evaluation_notes(density: Density) -> list[Diagnostic]:
    found = []
    if looped := sorted(density.function.looped - {CALL}):
        message = f"{', '.join(looped)} cannot take many points at once, so this was slow."
        found.append(note("not-batched", message, len(looped)))
    if reason := density.function.unchecked:
        message = f"The batched density could not be compared with PyMC's own. {reason}"
        found.append(note("not-checked", message))
    return found


class Joint:
    """A joint density that is defined wherever the prior has mass, and has a finite integral."""

    def __init__(self, graph: ModelGraph, rng: np.random.Generator) -> None:
        self.rng, dimension = rng, graph.layout.dimension
        if not 0 < dimension <= MOST_DIMENSIONS:
            raise ModelError(
                f"The model has {dimension:,} parameters, and this method takes from 1 to "
                f"{MOST_DIMENSIONS:,}."
            )
        refuse_point_masses(graph)
        self.from_prior = self.integral = self._starting_from(graph, drawable_parameters(graph))
        count = int(np.clip(4e7 / (self.integral.work + 1), 250, _MOST_CHECKED_DRAWS))
        self.diagnostics: list[Diagnostic] = []
        if graph.has_black_box:  # which checks each of its own values
            return
        count = int(min(count, current_meter().left / 10))
        self.diagnostics, reachable = check_densities(self.integral, rng, count)
        if not reachable:  # the data are possible only where the prior hardly ever goes
            self.integral = self._starting_from(graph, [])

    def _starting_from(self, graph: ModelGraph, drawable: Sequence[Parameter]) -> Integral:
        integral = Integral(graph, graph.layout, list(graph.terms), drawable)
        if graph.has_black_box:
            place_reference(integral)
        elif graph.layout.dimension <= _LOCATED_AT_ONCE:
            locate_reference(integral, self.rng)
        return integral

    def weigh(
        self,
        tolerance: float,
        report: Progress,
        options: Mapping[str, Any] = FrozenDict(),
        settings: SMCSettings = DEFAULTS,
        *,
        quick: bool = False,
        most_tempered: float = np.inf,
    ) -> Weighed:
        """By SMC, unless a `quick` route may be tried first. `options` are the user's."""
        settings = with_options(settings, options)
        particles = options.get("particles")
        request = Request(self.rng, tolerance, report, particles, settings, quick, most_tempered)
        for _ in range(2):
            points = (found := integrate(self.integral, request)).points
            is_spent = current_meter().left < _FOR_CHECKS
            if is_spent or self.integral.density.holds_at(points[:, :: points.shape[1] // 6]):
                break
        diagnostics = (
            *self.diagnostics,
            *found.diagnostics,
            *([] if is_spent else check_rounding(self.integral, points)),
            *prior_conflicts(self.from_prior, points, self.rng),
            *evaluation_notes(self.integral.density),
        )
        return replace(found, diagnostics=diagnostics)
