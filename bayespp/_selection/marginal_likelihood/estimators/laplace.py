"""Laplace's approximation to the evidence."""

import numpy as np

from bayespp._core.runtime.progress import Progress
from bayespp._inference import engines
from bayespp._pymc.integration.joint import evaluation_notes
from bayespp._pymc.integration.roads import whole_target
from bayespp._selection.marginal_likelihood.problem import EvidenceProblem
from bayespp._selection.marginal_likelihood.result import Evidence


def estimate(problem: EvidenceProblem, report: Progress) -> Evidence:
    whole_target(problem.joint.integral, problem.rng)  # for its refusals
    found = problem.joint.diagnostics + evaluation_notes(problem.joint.integral.density)
    fit, log_mass = engines.laplace_approximation(problem.graph, problem.rng, report)
    estimates, source = {"laplace": log_mass}, "Laplace approximation"
    return problem.normalised("laplace", source, estimates, np.nan, fit, report, *found)
