"""The evidence as `pm.sample_smc` gives it, checked against our own SMC."""

import numpy as np
from scipy import special

from bayespp._core.errors import ModelError
from bayespp._core.results.diagnostics import about, doubt, graded
from bayespp._core.runtime.progress import Progress, prefixed
from bayespp._inference import engines
from bayespp._inference.convergence import diagnose_chains
from bayespp._inference.draws import Draws
from bayespp._pymc.engine.remainder import unreduced
from bayespp._pymc.mcmc.samplers import sample_stock_smc
from bayespp._selection.marginal_likelihood.problem import EvidenceProblem
from bayespp._selection.marginal_likelihood.result import Evidence


def estimate(problem: EvidenceProblem, report: Progress) -> Evidence:
    unreduced(problem.engine.integral, problem.rng)  # for its refusals
    guards = problem.engine.guarded.diagnostics
    if others := [
        p.name for p in problem.graph.layout.parameters if p not in problem.priors.drawable
    ]:
        raise ModelError(f"pm.sample_smc cannot draw from the prior of {others}. Use 'smc'.")
    idata, chains = sample_stock_smc(
        problem.graph, problem.rng, problem.options, progressbar=report.visible
    )
    draws = Draws.read(problem.graph, idata)
    value = float(special.logsumexp(chains) - np.log(len(chains)))
    mcse = float(np.std(chains, ddof=1) / np.sqrt(len(chains))) if len(chains) > 1 else np.nan
    estimates = {"pymc-smc": value}
    if problem.cross_check:
        run = problem.solved(problem.target_mcse, prefixed("cross-check", report))
        estimates[run.method] = run.log_z
        found = about("The cross-check", run.doubts)
        gap = value - run.log_z
        allowed = min(3 * float(np.hypot(np.nan_to_num(mcse), run.mcse)), 0.1)
        if abs(gap) > allowed:
            message = f"pm.sample_smc is {gap:+.2f} nats from bayespp's SMC. Use method='smc'."
            found.append(graded("cross-check", message, abs(gap), allowed, bad=True))
    else:
        message = "The chains of pm.sample_smc often agree with each other while being wrong."
        found = [doubt("unchecked", message)]
    fit = engines.of_draws("pymc-smc", draws, diagnose_chains(draws))
    source = f"pm.sample_smc, {len(chains)} chains"
    return problem.normalised("pymc-smc", source, estimates, mcse, fit, report, *guards, *found)
