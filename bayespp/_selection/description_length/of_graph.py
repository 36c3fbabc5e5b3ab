"""The description length of a PyMC model."""

from dataclasses import replace

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.interfaces.closed_form import ModeMass
from bayespp._core.results.diagnostics import note
from bayespp._core.runtime.progress import Progress
from bayespp._inference import engines
from bayespp._inference.convergence import mcmc_ess
from bayespp._inference.fitted import Fit
from bayespp._pymc.model.graph import ModelGraph
from bayespp._selection.description_length.result import DescriptionLength
from bayespp._selection.description_length.wallace_freeman import laplace_holds, two_part_code
from bayespp._selection.marginal_likelihood.estimators import laplace
from bayespp._selection.marginal_likelihood.jobs import EstimatorJob
from bayespp._selection.marginal_likelihood.problem import EvidenceProblem
from bayespp._selection.marginal_likelihood.result import Evidence

_LEAST_SHARE, _EVERY = 0.02, 40


def _all_discrete(graph: ModelGraph) -> bool:
    parameters = list(graph.layout.parameters)
    return bool(parameters) and parameters == [p for p in graph.likelihood_parameters if p.discrete]


def _mean_log_likelihood(graph: ModelGraph, points: Array) -> float:
    values = graph.density(graph.likelihood_names).value(points)
    return float(values[values > -np.inf].mean())


def _at_discrete_mode(problem: EvidenceProblem, report: Progress) -> tuple[Evidence, ModeMass]:
    graph = problem.graph
    fit = engines.by_search("map", problem.engine, problem.rng, {}, report)
    point = engines.draws_of(fit).points
    height = graph.density().value(point)[0]
    found = problem.normalised("map", "", {"map": height}, 0.0, fit, report)
    return found, ModeMass(found.log_evidence, _mean_log_likelihood(graph, point), 0)


def _at_smooth_mode(
    problem: EvidenceProblem, posterior: Fit, report: Progress
) -> tuple[Evidence, ModeMass] | None:
    """None if there are hyperparameters, or if one mode does not describe the posterior."""
    graph, layout = problem.graph, problem.graph.layout
    if (
        not layout.dimension
        or len(layout.integers)
        or graph.likelihood_parameters != list(layout.parameters)
    ):
        return None
    try:
        found = laplace.estimate(problem, report, engines.draws_of(posterior).points[:, ::_EVERY])
    except ModelError:  # there is no smooth mode, and the result says what was used instead
        return None
    if not found.reliable:
        return None
    centre = engines.draws_of(found._fit).points.mean(axis=1, keepdims=True)
    return found, ModeMass(
        found.log_evidence, _mean_log_likelihood(graph, centre), layout.dimension
    )


def _on_average(found: Evidence) -> tuple[Evidence, ModeMass]:
    """The mode that a Gaussian posterior of this evidence and this mean likelihood would have.

    Discrete variables are stated at the values that were drawn most often.
    """
    draws = engines.draws_of(found._fit)
    stated, points, share = draws.graph.likelihood_parameters, draws.points, 1.0
    if len(rows := draws.graph.layout.rows(p for p in stated if p.discrete)):
        _, states, counts = np.unique(
            np.floor(points[rows]), return_inverse=True, return_counts=True, axis=1
        )
        if counts.max() >= _LEAST_SHARE * draws.count:
            chosen = states.ravel() == counts.argmax()
            points, share = points[:, chosen], float(chosen.mean())
            size = mcmc_ess(1.0 * chosen.reshape(draws.chains, -1)) if share < 1 else 1
            found = replace(found, mcse=float(np.sqrt(found.mcse**2 + (1 - share) / share / size)))
        else:
            message = "No one value of the discrete variables is likely, so they are summed out."
            found = replace(found, diagnostics=(*found.diagnostics, note("approximation", message)))
    dimension = sum(p.start.size for p in stated if not p.discrete)
    mean = _mean_log_likelihood(draws.graph, points)
    return found, ModeMass(found.log_evidence + np.log(share), mean + dimension / 2, dimension)


def description_length(
    job: EstimatorJob, report: Progress, *, try_laplace: bool
) -> DescriptionLength:
    if _all_discrete(job.problem.graph):
        found, mode = _at_discrete_mode(job.problem, report)
        return two_part_code(found, mode, "the MAP hypothesis", found._fit.point)
    found = job.run(report)
    peak = _at_smooth_mode(job.problem, found._fit, report) if try_laplace else None
    if peak and laplace_holds(peak[1], found):
        # Laplace's method has no Monte Carlo error, but an estimated prior constant does.
        mcse = found.mcse if job.problem.priors.unnormalised else 0.0
        found = replace(found, method="laplace", mcse=mcse)
        return two_part_code(found, peak[1], "Wallace-Freeman, at the mode")
    return two_part_code(*_on_average(found), "averaged over the posterior")
