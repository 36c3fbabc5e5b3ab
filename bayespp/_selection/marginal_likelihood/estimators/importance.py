"""The evidence of a model that gives its matrices, by importance sampling or else by SMC."""

from dataclasses import replace

from bayespp._core.runtime.progress import Progress
from bayespp._inference import engines
from bayespp._numerics.glm.importance import DeclinedError
from bayespp._selection.marginal_likelihood.estimators import smc
from bayespp._selection.marginal_likelihood.problem import EvidenceProblem
from bayespp._selection.marginal_likelihood.result import Evidence

_DRAWS = 2000


def estimate(problem: EvidenceProblem, report: Progress) -> Evidence:
    try:
        fit, found = engines.by_importance(
            problem.model, problem.rng, problem.tolerance, _DRAWS, report
        )
    except DeclinedError as reason:
        slow = smc.estimate(problem, report)
        return replace(slow, _source=f"{slow._source}; not by importance sampling, since {reason}")
    source = f"importance sampling, {found.effective:,.0f} effective draws of {found.drawn:,}"
    estimates = {"importance": found.log_evidence}
    return problem.normalised("importance", source, estimates, found.mcse, fit, report)
