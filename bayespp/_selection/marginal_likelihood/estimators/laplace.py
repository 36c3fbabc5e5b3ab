"""Laplace's approximation to the evidence."""

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.runtime.progress import Progress
from bayespp._inference import engines
from bayespp._pymc.engine.guards import evaluation_notes
from bayespp._pymc.engine.remainder import unreduced
from bayespp._selection.marginal_likelihood.problem import EvidenceProblem
from bayespp._selection.marginal_likelihood.result import Evidence


def estimate(problem: EvidenceProblem, report: Progress, near: Array | None = None) -> Evidence:
    unreduced(problem.engine.integral, problem.rng)  # for its refusals
    found = problem.engine.guarded.diagnostics + evaluation_notes(problem.engine.integral.density)
    fit, log_mass = engines.laplace_approximation(problem.engine, problem.rng, report, near)
    estimates, source = {"laplace": log_mass}, "Laplace approximation"
    return problem.normalised("laplace", source, estimates, np.nan, fit, report, *found)
