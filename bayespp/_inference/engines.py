"""The methods of `fit` that need PyMC."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.interfaces.matrices import NamedMatrices
from bayespp._core.model import Model, as_model
from bayespp._core.plain_family import PlainFamily
from bayespp._core.results.diagnostics import Diagnostic, graded, note
from bayespp._core.results.result import frozen
from bayespp._core.runtime.metering import current_meter
from bayespp._core.runtime.progress import SILENT, Progress
from bayespp._core.runtime.threads import one_blas_thread
from bayespp._inference.convergence import diagnose_chains
from bayespp._inference.draws import Draws, MatrixDraws, PointDraws
from bayespp._inference.fitted import Fit
from bayespp._inference.methods import POSTERIOR_TOLERANCE
from bayespp._numerics.glm.importance import weigh
from bayespp._numerics.importance.estimator import DRAWS
from bayespp._numerics.optimize.newton import Mode
from bayespp._numerics.smc.population import RUNS
from bayespp._numerics.weighed import DeclinedError, Weighed, first_to_pass
from bayespp._numerics.weights import kish_ess
from bayespp._pymc.engine.integral import Integral
from bayespp._pymc.engine.optima import Goal, Optimum, find_optimum
from bayespp._pymc.engine.posterior_check import check_posterior
from bayespp._pymc.engine.problem import Problem
from bayespp._pymc.engine.request import Request
from bayespp._pymc.engine.solve import solve
from bayespp._pymc.mcmc.samplers import sample_nuts
from bayespp._pymc.model.graph import ModelGraph
from bayespp._pymc.model.priors import drawable_parameters

_LAPLACE_DRAWS = _MATRIX_DRAWS = 4000
_LEAST_LAPLACE_SHARE, _CHECKED_CALLS = 0.05, 500
_MOST_PRIOR_CELLS, _COSTLY_CELLS = 20_000_000, 10_000_000
_FAR_OUT = 4.1  # sds, as for a normal prior in the check of a graph
_MOST_TEMPERED = 20  # dimensions; NUTS is quicker than SMC in more


def graph_of(source: Any) -> ModelGraph:
    """Read a model. A fit keeps the data as they were when it was made."""
    if not isinstance(source, Fit):
        return ModelGraph(as_model(source))
    return (
        source._posterior.graph
        if isinstance(source._posterior, Draws)
        else ModelGraph(source.model)
    )


def problem_of(source: Any, rng: np.random.Generator) -> Problem:
    """A fit keeps its own. A model is read afresh, since its data may have changed."""
    return (isinstance(source, Fit) and source._problem) or Problem(graph_of(source), rng)


def draws_of(fit: Fit) -> Draws:
    """For a fit that an engine made, and not a closed form."""
    assert isinstance(fit._posterior, Draws)
    return fit._posterior


def prior_draws(fit: Fit, rng: np.random.Generator, count: int) -> dict[str, Array]:
    """Of the free variables and the Deterministics."""
    graph = graph_of(fit)
    if len(drawable := drawable_parameters(graph)) < len(graph.layout.parameters):
        raise ModelError("A prior cannot be drawn from.")
    count = min(count, _MOST_PRIOR_CELLS // (graph.layout.dimension + graph.observations.count))
    return Draws.at(
        graph, Integral(graph, graph.layout, [], drawable).draw(rng, max(count, 2000))
    ).variables


def of_draws(method: str, draws: Draws, diagnostics: Iterable[Diagnostic], **more: Any) -> Fit:
    model, found = draws.model, list(diagnostics)
    codes = {item.code for item in found}  # a stored fit has its notes already
    found[:0] = [item for item in model._family.data_notes() if item.code not in codes]
    return Fit(method=method, model=model, _posterior=draws, diagnostics=tuple(found), **more)


def of_weighed(problem: Problem, found: Weighed) -> Fit:
    layout, modes = problem.graph.layout, None
    if found.modes:
        rough = tuple((*layout.element(row), ends) for row, ends in found.modes.ranges.items())
        modes = found.modes.ranks, rough
    draws = Draws.at(problem.graph, found.points, RUNS)
    return of_draws(found.method, draws, found.diagnostics, _modes=modes, _problem=problem)


def by_smc(
    problem: Problem, rng: np.random.Generator, options: Mapping[str, Any], report: Progress
) -> Fit:
    request = Request(rng, POSTERIOR_TOLERANCE, report, "smc").with_options(options)
    return of_weighed(problem, solve(problem, request))


def _by_matrices(matrices: NamedMatrices, request: Request) -> Weighed:
    route = partial(
        weigh,
        matrices,
        request.rng,
        request.tolerance,
        request.draws,
        request.report,
        may_temper=request.most_tempered > 0,
    )
    with one_blas_thread():
        return first_to_pass([("", route)])


def by_importance(
    model: Model, rng: np.random.Generator, tolerance: float, draws: int, report: Progress
) -> tuple[Fit, Weighed]:
    """For a model that gives its matrices. Raises `DeclinedError` if a check fails."""
    matrices = model._family.matrices
    assert matrices
    found = _by_matrices(matrices, Request(rng, tolerance, report, draws=draws))
    normals = matrices.split(found.points)[1][: matrices.fixed.shape[1]]
    if (distance := float(np.abs(normals.mean(axis=1)).max())) > _FAR_OUT:
        message = (
            f"An effect lies {distance:.2g} sds out in its prior, so that prior drives any Bayes "
            "factor. Widen it, or check the units of the data."
        )
        found = found.with_diagnostics([note("prior-conflict", message, distance)])
    draws_found = MatrixDraws(model, found.points, RUNS)
    return of_draws(found.method, draws_found, found.diagnostics), found


def by_nuts(
    problem: Problem, rng: np.random.Generator, options: Mapping[str, Any], report: Progress
) -> Fit:
    graph = problem.graph
    draws = Draws.read(graph, sample_nuts(graph, rng, options, progressbar=report.visible))
    found = [*diagnose_chains(draws), *check_posterior(problem, draws.points, rng)]
    return of_draws("nuts", draws, found, _problem=problem)


def by_the_engine(
    problem: Problem, rng: np.random.Generator, report: Progress, draws: int = DRAWS
) -> Fit | None:
    """None where NUTS would be quicker, or the engine is in doubt and NUTS could do."""
    request = Request(rng, POSTERIOR_TOLERANCE, report, draws=draws)
    model, matrices = problem.graph.model, problem.graph.model._family.matrices
    if problem.graph.cost.counts_evaluations:
        return of_weighed(problem, solve(problem, request))
    if matrices and (problem.kept is None or len(problem.kept) == len(matrices.fixed)):
        matrices = matrices if problem.kept is None else matrices.keeping(problem.kept)
        with suppress(DeclinedError):  # then the graph has other routes
            found = _by_matrices(matrices, request)
            weighed = MatrixDraws(model, found.points, RUNS, problem.graph)
            return of_draws(found.method, weighed, (), _problem=problem)
    return _by_the_graph(problem, request)


def _by_the_graph(problem: Problem, request: Request) -> Fit | None:
    report = request.report
    try:
        found = solve(problem, replace(request, most_tempered=_MOST_TEMPERED))
        if found.modes or not found.doubts or not problem.graph.is_differentiable:
            return of_weighed(problem, found)
        report(f"turning to NUTS, after the doubt {found.doubts[0].code}")
    except ModelError as reason:
        if not problem.graph.is_differentiable:
            return of_weighed(problem, solve(problem, request))
        report(f"turning to NUTS, since {reason}")
    return None


def by_quickest(
    problem: Problem, rng: np.random.Generator, report: Progress, draws: int = DRAWS
) -> Fit:
    return by_the_engine(problem, rng, report, draws) or by_nuts(problem, rng, {}, report)


def quick_draws(
    model: Model, rng: np.random.Generator, count: int, problem: Problem | None = None
) -> Draws:
    """By importance sampling alone. Raises `DeclinedError` if that fails."""
    count += -count % RUNS  # so that the chains are of one length
    request = Request(
        rng, POSTERIOR_TOLERANCE, SILENT, most_tempered=0, draws=count, every_labelling=True
    )
    if matrices := model._family.matrices:
        return MatrixDraws(model, _by_matrices(matrices, request).points, RUNS)
    problem = problem or problem_of(model, rng)
    try:
        found = solve(problem, request)
    except ModelError as error:
        raise DeclinedError(str(error)) from None
    if found.doubts:
        raise DeclinedError(found.doubts[0].message)
    return Draws.at(problem.graph, found.points, RUNS)


def by_default(model: Model, rng: np.random.Generator, report: Progress) -> Fit:
    """For a model with no closed form. Whoever wrote one in PyMC expects NUTS, if it can run."""
    is_limited = current_meter().limit < np.inf
    if (matrices := model._family.matrices) and not is_limited:
        draws = _MATRIX_DRAWS if np.prod(matrices.fixed.shape) < _COSTLY_CELLS else DRAWS
        try:
            return by_importance(model, rng, POSTERIOR_TOLERANCE, draws, report)[0]
        except DeclinedError as reason:
            report(f"turning to the graph, since {reason}")
        problem, request = problem_of(model, rng), Request(rng, POSTERIOR_TOLERANCE, report)
        return _by_the_graph(problem, request) or by_nuts(problem, rng, {}, report)
    problem = problem_of(model, rng)
    if (
        isinstance(model._family, PlainFamily)
        and not is_limited
        and problem.graph.is_differentiable
    ):
        return by_nuts(problem, rng, {}, report)
    return by_quickest(problem, rng, report)


def _at_mode(graph: ModelGraph, optimum: Optimum, mode: Mode) -> Draws:
    free = graph.constrained(mode.point[:, None])
    free |= {p.name: np.full(free[p.name].shape, np.nan) for p in optimum.absent}
    return PointDraws(graph, free, mode.point, optimum.error_axes(mode))


def _modes(problem: Problem, optimum: Optimum) -> dict[str, Any]:
    modes = [optimum.mode, *optimum.others]
    point, *others = (frozen(_at_mode(problem.graph, optimum, mode).mean()) for mode in modes)
    return {"_point": point, "other_modes": tuple(others), "_problem": problem}


def of_optimum(problem: Problem, goal: Goal, optimum: Optimum) -> Fit:
    draws = _at_mode(problem.graph, optimum, optimum.mode)
    return of_draws(goal, draws, optimum.diagnostics, **_modes(problem, optimum))


def by_search(
    goal: Goal,
    problem: Problem,
    rng: np.random.Generator,
    options: Mapping[str, Any],
    report: Progress,
) -> Fit:
    return of_optimum(problem, goal, find_optimum(problem, goal, rng, report, options))


def laplace_approximation(
    problem: Problem, rng: np.random.Generator, report: Progress, near: Array | None = None
) -> tuple[Fit, float]:
    """Return the Gaussian around the mode of the unconstrained posterior, and its log mass.

    If the problem is known to have one peak, a climb from the draws `near` finds it.
    """
    graph, layout = problem.graph, problem.graph.layout
    if len(layout.integers):
        raise ModelError(
            f"Laplace's method needs continuous variables, and {layout.names(layout.integers)} "
            "is discrete. Use method='smc'."
        )
    is_local = near is not None and problem.has_one_peak
    optimum = find_optimum(problem, "laplace", rng, report, near=near, is_local=is_local)
    if not (mode := optimum.mode).is_verified:
        reason = next(item.message for item in optimum.diagnostics if item.level == "doubt")
        raise ModelError(f"Laplace's method needs a smooth mode. {reason}")

    # Mirrored and whitened draws have exactly the Gaussian's mean and covariance.
    half = max(_LAPLACE_DRAWS // 2, 2 * layout.dimension)
    white = np.linalg.qr(rng.standard_normal((half, layout.dimension)))[0].T * np.sqrt(half - 0.5)
    white = rng.permutation(np.hstack([white, -white]), axis=1)
    points = mode.point[:, None] + mode.curvature.axes @ white
    some = slice(graph.cost.points(2 * half, _CHECKED_CALLS))
    log_ratios = optimum.density.value(points[:, some]) + (white[:, some] ** 2).sum(axis=0) / 2
    share = kish_ess(np.exp(log_ratios - log_ratios.max())) / len(log_ratios)

    diagnostics = [
        *optimum.diagnostics,
        note("approximation", "Laplace's method takes the posterior to be Gaussian."),
    ]
    elsewhere = sum(np.exp(other.log_mass - mode.log_mass) for other in optimum.others)
    if elsewhere > 0.05:
        message = f"Other modes hold {elsewhere:.2g} times the mass of this one. Use method='smc'."
        diagnostics.append(graded("missed-mass", message, elsewhere, 0.05, bad=True))
    if share < _LEAST_LAPLACE_SHARE:
        message = "The posterior is far from that Gaussian. Use method='smc' or 'nuts'."
        diagnostics.append(graded("not-gaussian", message, share, _LEAST_LAPLACE_SHARE, bad=True))
    draws = Draws.at(graph, points, RUNS)
    return of_draws("laplace", draws, diagnostics, **_modes(problem, optimum)), mode.log_mass


def by_laplace(
    problem: Problem, rng: np.random.Generator, options: Mapping[str, Any], report: Progress
) -> Fit:
    return laplace_approximation(problem, rng, report)[0]


type Engine = Callable[[Problem, np.random.Generator, Mapping[str, Any], Progress], Fit]

ENGINES: dict[str, Engine] = {
    "ml": partial(by_search, "ml"),
    "map": partial(by_search, "map"),
    "laplace": by_laplace,
    "nuts": by_nuts,
    "smc": by_smc,
}
