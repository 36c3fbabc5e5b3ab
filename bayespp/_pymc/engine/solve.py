"""The choice of a route to a model's posterior and evidence, and the checks on what it gives."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from bayespp._core.runtime.metering import current_meter
from bayespp._numerics.target import SamplingError
from bayespp._numerics.weighed import DeclinedError, Route, Weighed, first_to_pass
from bayespp._pymc.backend import keeping_rows
from bayespp._pymc.engine.collapse import Reduced
from bayespp._pymc.engine.conflict import prior_conflicts
from bayespp._pymc.engine.few_evaluations import by_few_evaluations, suits_few_evaluations
from bayespp._pymc.engine.guards import check_rounding, evaluation_notes, explaining_failures
from bayespp._pymc.engine.labellings import with_twins
from bayespp._pymc.engine.mixed_models import by_matrices
from bayespp._pymc.engine.problem import Problem
from bayespp._pymc.engine.remainder import Remainder
from bayespp._pymc.engine.request import Request
from bayespp._pymc.engine.scan import Scan

_FOR_CHECKS, _FOR_TWINS = 20, 10_000  # evaluations
_AGREEMENT = 4.0  # errors, which chance exceeds once in 16,000 times


def _routes(problem: Problem, request: Request) -> Iterator[Route]:
    """In the order in which they are tried. docs/architecture.md has a diagram."""
    integral, cost = problem.integral, problem.graph.cost
    if request.method == "auto":
        if suits_few_evaluations(problem.graph):
            yield "importance", partial(by_few_evaluations, integral, request)
        if not cost.is_limited and (matrices := problem.matrices):  # they bypass the count
            yield "importance of the effects", partial(by_matrices, matrices, integral, request)
    if scan := problem.scan(integral.layout.start[:, None], request.report, integral):
        yield "scan", partial(_by_scan, scan, problem, request)
    else:
        yield from _climbing(problem, request)


def _climbing(problem: Problem, request: Request) -> Iterator[Route]:
    blocks = problem.reductions() if request.collapses else ()
    return climbing_routes(blocks, problem.remainder, request)


def climbing_routes(
    blocks: Iterable[Reduced], remainder_of: Callable[[Reduced | None], Remainder], request: Request
) -> Iterator[Route]:
    """Each block is integrated out in turn, and then none. The rest is weighed in either way."""

    def weighed(remainder: Remainder) -> Weighed:
        routes = [("importance", remainder.by_importance)] if request.method == "auto" else []
        routes.append(("smc", remainder.by_smc))
        return first_to_pass((name, partial(route, request)) for name, route in routes)

    def without(reduced: Reduced, name: str) -> Weighed:
        request.report(name)
        remainder = remainder_of(reduced)
        assert remainder.reduced
        try:
            return remainder.reduced.drawing_from(request.rng).completed(weighed(remainder))
        except SamplingError as error:  # the next route will succeed, or say why it cannot
            raise DeclinedError(str(error)) from None

    for reduced in blocks:
        name = f"integrating out {', '.join(reduced.integrated)}"
        yield name, partial(without, reduced, name)
    yield "smc", lambda: weighed(remainder_of(None))


def _by_scan(scan: Scan, problem: Problem, request: Request) -> Weighed:
    """SMC gives a second opinion if it was asked for, or if the scan alone is not enough."""
    is_open, doubts = request.method == "auto", partial(scan.doubts, rng=request.rng)
    try:
        found, fault = scan.weighed(request, one_labelling=request.one_labelling)
    except DeclinedError as reason:
        found, fault = None, str(reason)
    if found:
        found = found.with_diagnostics(doubts(found.points, fault))
        if is_open and (found.doubts or (scan.is_enough and not fault)):
            return found
    run = first_to_pass(_climbing(problem, replace(request, method="smc")))
    if not found:
        return run.with_diagnostics(doubts(run.points, fault))
    gap, limit = found.log_z - run.log_z, _AGREEMENT * np.hypot(found.mcse, run.mcse)
    if gap > limit:  # and nothing confirms a scan that has a fault
        found = found.with_diagnostics([] if found.doubts else doubts(None, fault))
        return replace(found, declined={"smc": f"it found {gap:.2f} nats less than a scan"})
    if gap < -limit:
        fault = f"SMC found {-gap:.2f} nats more than a scan"
    elif not fault and (is_open or run.doubts or run.mcse > 2 * max(found.mcse, request.tolerance)):
        why = "its checks failed" if run.doubts else "it fell short of the tolerance"
        declined = {} if is_open else {"smc": why}
        return replace(found, estimates={**found.estimates, "smc": run.log_z}, declined=declined)
    declined = {"importance": fault} if is_open and fault else {}
    run = replace(run, declined=declined | dict(run.declined))
    return run.with_diagnostics(doubts(run.points, fault))


def solve(problem: Problem, request: Request) -> Weighed:
    """By the first route whose checks pass."""
    with keeping_rows(problem.kept):
        return _checked(problem, request)


def _checked(problem: Problem, request: Request) -> Weighed:
    integral, meter, rng = problem.integral, current_meter(), request.rng
    is_a_fold = problem.kept is not None  # whose priors and functions the whole fit has checked
    for _ in range(2):  # once more if the batched density proves unlike PyTensor's at the draws
        with explaining_failures(integral, rng):
            found = first_to_pass(_routes(problem, request))
            if found.may_have_twins and meter.left > _FOR_TWINS:
                found = with_twins(integral, found, rng, one_labelling=request.one_labelling)
        points, is_spent = found.points, meter.left < _FOR_CHECKS
        if is_spent or is_a_fold or integral.density.holds_at(points[:, :: points.shape[1] // 6]):
            break
    diagnostics = (
        *problem.guarded.diagnostics,
        *found.diagnostics,
        *([] if is_spent else check_rounding(integral, points)),
        *([] if is_a_fold else prior_conflicts(problem.whole, points, rng)),
        *evaluation_notes(integral.density),
    )
    return replace(found, diagnostics=diagnostics)
