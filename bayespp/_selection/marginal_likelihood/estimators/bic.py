"""The Bayesian information criterion, as an approximation to the evidence."""

import numpy as np

from bayespp._core.errors import ModelError
from bayespp._core.results.diagnostics import note
from bayespp._core.results.result import FrozenDict
from bayespp._core.results.text import counted
from bayespp._core.runtime.progress import Progress
from bayespp._inference import engines
from bayespp._pymc.engine.optima import find_optimum
from bayespp._selection.marginal_likelihood.problem import EvidenceProblem
from bayespp._selection.marginal_likelihood.result import Evidence


def estimate(problem: EvidenceProblem, report: Progress) -> Evidence:
    """-BIC / 2 = log L - (k / 2) log n, counting the parameters that the likelihood uses."""
    graph, count = problem.graph, problem.graph.observations.count
    if not count:
        raise ModelError("BIC needs a number of observations, and a Potential has none.")
    optimum = find_optimum(problem.engine, "ml", problem.rng, report)
    fit = engines.of_optimum(problem.engine, "ml", optimum)
    size = graph.layout.dimension - len(graph.layout.rows(optimum.absent))
    value = optimum.mode.value - size / 2 * np.log(count)
    message = "BIC ignores the prior, and is off by a constant that more data do not remove."
    return Evidence(
        log_evidence=float(value),
        mcse=np.nan,
        method="bic",
        estimates=FrozenDict(bic=float(value)),
        _fit=fit,
        diagnostics=(*fit.diagnostics, note("approximation", message)),
        _signature=problem.priors.signature,
        _source=f"BIC approximation, {counted(size, 'parameter')}",
    )
