"""The methods of `fit` that need PyMC."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.model import Model, as_model
from bayespp._core.plain_family import PlainFamily
from bayespp._core.results.diagnostics import Diagnostic, graded, note
from bayespp._core.results.result import frozen
from bayespp._core.runtime.metering import current_meter
from bayespp._core.runtime.progress import Progress
from bayespp._core.runtime.threads import one_blas_thread
from bayespp._inference.convergence import diagnose_chains
from bayespp._inference.draws import Draws, MatrixDraws, PointDraws
from bayespp._inference.fitted import Fit
from bayespp._inference.fitting import POSTERIOR_TOLERANCE
from bayespp._numerics.glm.importance import weigh
from bayespp._numerics.optimize.search import Peak
from bayespp._numerics.smc.population import RUNS
from bayespp._numerics.weighed import DeclinedError, Weighed
from bayespp._numerics.weights import kish_ess
from bayespp._pymc.integration.integral import Integral
from bayespp._pymc.integration.joint import Joint
from bayespp._pymc.integration.posterior_check import check_posterior
from bayespp._pymc.mcmc.samplers import sample_nuts
from bayespp._pymc.model.graph import ModelGraph
from bayespp._pymc.model.priors import drawable_parameters
from bayespp._pymc.modes.optima import Goal, Optimum, find_optimum

_LAPLACE_DRAWS = _MATRIX_DRAWS = 4000
_LEAST_LAPLACE_SHARE, _CHECKED_CALLS = 0.05, 500
_MOST_PRIOR_CELLS = 20_000_000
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


def of_weighed(graph: ModelGraph, found: Weighed) -> Fit:
    draws = Draws.at(graph, found.points, RUNS)
    if not found.modes:
        return of_draws(found.method, draws, found.diagnostics)
    rough = tuple((*graph.layout.element(row), ends) for row, ends in found.modes.ranges.items())
    return of_draws(found.method, draws, found.diagnostics, _modes=(found.modes.ranks, rough))


def by_smc(
    graph: ModelGraph, rng: np.random.Generator, options: Mapping[str, Any], report: Progress
) -> Fit:
    return of_weighed(graph, Joint(graph, rng).weigh(POSTERIOR_TOLERANCE, report, options))


def by_importance(
    model: Model, rng: np.random.Generator, tolerance: float, draws: int, report: Progress
) -> tuple[Fit, Weighed]:
    """For a model that gives its matrices. Raises `DeclinedError` if a check fails."""
    matrices = model._family.matrices
    assert matrices
    with one_blas_thread():
        found = weigh(matrices, rng, tolerance, draws, report)
    return of_draws("importance", MatrixDraws(model, found.points, RUNS), ()), found


def by_nuts(
    graph: ModelGraph, rng: np.random.Generator, options: Mapping[str, Any], report: Progress
) -> Fit:
    draws = Draws.read(graph, sample_nuts(graph, rng, options, progressbar=report.visible))
    found = [*diagnose_chains(draws), *check_posterior(graph, draws.points, rng)]
    return of_draws("nuts", draws, found)


def by_quickest(graph: ModelGraph, rng: np.random.Generator, report: Progress) -> Fit:
    """The engine's draws, unless NUTS would be quicker or the engine is in doubt."""
    if graph.has_black_box or current_meter().limit < np.inf:
        return of_weighed(graph, Joint(graph, rng).weigh(POSTERIOR_TOLERANCE, report, quick=True))
    try:
        joint = Joint(graph, rng)
        found = joint.weigh(POSTERIOR_TOLERANCE, report, quick=True, most_tempered=_MOST_TEMPERED)
        if found.modes or not found.doubts:
            return of_weighed(graph, found)
        report(f"turning to NUTS, after the doubt {found.doubts[0].code}")
    except (DeclinedError, ModelError) as reason:
        report(f"turning to NUTS, since {reason}")
    return by_nuts(graph, rng, {}, report)


def by_default(model: Model, rng: np.random.Generator, report: Progress) -> Fit:
    """For a model with no closed form. Whoever wrote one in PyMC expects NUTS, if it can run."""
    is_limited = current_meter().limit < np.inf
    if model._family.matrices and not is_limited:
        try:
            return by_importance(model, rng, POSTERIOR_TOLERANCE, _MATRIX_DRAWS, report)[0]
        except DeclinedError as reason:
            report(f"turning to NUTS, since {reason}")
            return by_nuts(graph_of(model), rng, {}, report)
    graph = graph_of(model)
    if isinstance(model._family, PlainFamily) and graph.is_differentiable and not is_limited:
        return by_nuts(graph, rng, {}, report)
    return by_quickest(graph, rng, report)


def _at_peak(graph: ModelGraph, optimum: Optimum, peak: Peak) -> Draws:
    free = graph.constrained(peak.point[:, None])
    free |= {p.name: np.full(free[p.name].shape, np.nan) for p in optimum.absent}
    return PointDraws(graph, free, peak.point, optimum.error_axes(peak))


def _modes(graph: ModelGraph, optimum: Optimum) -> dict[str, Any]:
    point, *others = (
        frozen(_at_peak(graph, optimum, peak).mean()) for peak in [optimum.peak, *optimum.others]
    )
    return {"_point": point, "other_modes": tuple(others)}


def of_optimum(graph: ModelGraph, goal: Goal, optimum: Optimum) -> Fit:
    draws = _at_peak(graph, optimum, optimum.peak)
    return of_draws(goal, draws, optimum.diagnostics, **_modes(graph, optimum))


def by_search(
    goal: Goal,
    graph: ModelGraph,
    rng: np.random.Generator,
    options: Mapping[str, Any],
    report: Progress,
) -> Fit:
    return of_optimum(graph, goal, find_optimum(graph, goal, rng, report, options))


def laplace_approximation(
    graph: ModelGraph, rng: np.random.Generator, report: Progress
) -> tuple[Fit, float]:
    """Return the Gaussian around the mode of the unconstrained posterior, and its log mass."""
    layout = graph.layout
    if len(layout.integers):
        raise ModelError(
            f"Laplace's method needs continuous variables, and {layout.names(layout.integers)} "
            "is discrete. Use method='smc'."
        )
    optimum = find_optimum(graph, "laplace", rng, report)
    mode = optimum.peak.mode
    if mode.status != "verified":
        reason = next(item.message for item in optimum.diagnostics if item.level == "doubt")
        raise ModelError(f"Laplace's method needs a smooth mode. {reason}")

    # Mirrored and whitened draws have exactly the Gaussian's mean and covariance.
    half = max(_LAPLACE_DRAWS // 2, 2 * layout.dimension)
    white = np.linalg.qr(rng.standard_normal((half, layout.dimension)))[0].T * np.sqrt(half - 0.5)
    white = rng.permutation(np.hstack([white, -white]), axis=1)
    points = mode.point[:, None] + mode.curvature.axes @ white
    some = slice(_CHECKED_CALLS if graph.has_black_box else None)
    log_ratios = optimum.density.value(points[:, some]) + (white[:, some] ** 2).sum(axis=0) / 2
    share = kish_ess(np.exp(log_ratios - log_ratios.max())) / len(log_ratios)

    diagnostics = [
        *optimum.diagnostics,
        note("approximation", "Laplace's method takes the posterior to be Gaussian."),
    ]
    elsewhere = sum(np.exp(peak.mode.log_mass - mode.log_mass) for peak in optimum.others)
    if elsewhere > 0.05:
        message = f"Other modes hold {elsewhere:.2g} times the mass of this one. Use method='smc'."
        diagnostics.append(graded("missed-mass", message, elsewhere, 0.05, bad=True))
    if share < _LEAST_LAPLACE_SHARE:
        message = "The posterior is far from that Gaussian. Use method='smc' or 'nuts'."
        diagnostics.append(graded("not-gaussian", message, share, _LEAST_LAPLACE_SHARE, bad=True))
    draws = Draws.at(graph, points, RUNS)
    return of_draws("laplace", draws, diagnostics, **_modes(graph, optimum)), mode.log_mass


def by_laplace(
    graph: ModelGraph, rng: np.random.Generator, options: Mapping[str, Any], report: Progress
) -> Fit:
    return laplace_approximation(graph, rng, report)[0]


type Engine = Callable[[ModelGraph, np.random.Generator, Mapping[str, Any], Progress], Fit]

ENGINES: dict[str, Engine] = {
    "ml": partial(by_search, "ml"),
    "map": partial(by_search, "map"),
    "laplace": by_laplace,
    "nuts": by_nuts,
    "smc": by_smc,
}
