"""The evidence by the engine: by SMC, or by the first of its routes whose checks pass."""

from dataclasses import replace
from math import inf

from bayespp._core.results.result import FrozenDict
from bayespp._core.runtime.metering import current_meter
from bayespp._core.runtime.progress import Progress
from bayespp._inference import engines
from bayespp._inference.fitted import Fit
from bayespp._numerics.importance.estimator import DRAWS
from bayespp._numerics.weighed import DeclinedError, Weighed
from bayespp._selection.marginal_likelihood.problem import EvidenceProblem
from bayespp._selection.marginal_likelihood.result import Evidence


def _evidence(problem: EvidenceProblem, fit: Fit, found: Weighed, report: Progress) -> Evidence:
    evidence = problem.normalised(
        found.method, found.source, found.estimates, found.mcse, fit, report
    )
    return replace(
        evidence, integrated=FrozenDict(found.integrated), declined=FrozenDict(found.declined)
    )


def estimate(problem: EvidenceProblem, report: Progress, method: str = "smc") -> Evidence:
    found = problem.solved(problem.target_mcse, report, method)
    return _evidence(problem, engines.of_weighed(problem.engine, found), found, report)


def quickest(problem: EvidenceProblem, report: Progress) -> Evidence:
    """A model that gives its matrices needs no graph, unless that route declines."""
    if not problem.model._family.matrices or current_meter().limit < inf:
        if not problem.graph.layout.dimension:
            return problem.without_parameters(report)
        return estimate(problem, report, "auto")
    try:
        fit, found = engines.by_importance(
            problem.model, problem.rng, problem.tolerance, DRAWS, report
        )
    except DeclinedError as reason:
        return replace(estimate(problem, report), declined=FrozenDict(importance=str(reason)))
    return _evidence(problem, fit, found, report)
