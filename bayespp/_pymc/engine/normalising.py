"""The constant of a prior that PyMC leaves unnormalised."""

from dataclasses import dataclass

import numpy as np

from bayespp._core.results.diagnostics import Diagnostic, about, note
from bayespp._core.runtime.progress import Progress, prefixed
from bayespp._numerics.weighed import first_to_pass
from bayespp._pymc.engine.collapse import reductions
from bayespp._pymc.engine.guards import explaining_failures
from bayespp._pymc.engine.integral import DivergentMassError, Integral
from bayespp._pymc.engine.remainder import Remainder
from bayespp._pymc.engine.request import Request
from bayespp._pymc.engine.solve import climbing_routes
from bayespp._pymc.model.graph import ModelGraph
from bayespp._pymc.model.layout import Layout
from bayespp._pymc.model.priors import Priors, improper_prior_error, ordering_log_constant


@dataclass(frozen=True)
class PriorConstant:
    """The log of what PyMC's prior density integrates to."""

    value: float = 0.0
    mcse: float = 0.0
    diagnostics: tuple[Diagnostic, ...] = ()


def _normalised(priors: Priors, outcome: str, value: float) -> Diagnostic:
    names = ", ".join(map(repr, priors.unnormalised))
    message = f"PyMC leaves the prior of {names} unnormalised. Its log constant, {outcome}."
    return note("prior-normalised", message, value)


def prior_constant(
    graph: ModelGraph, priors: Priors, rng: np.random.Generator, tolerance: float, report: Progress
) -> PriorConstant:
    """Integrate the unnormalised terms and all that they depend on. Other priors give one."""
    if not priors.unnormalised:
        return PriorConstant()
    layout = Layout(graph.parents(priors.unnormalised))
    by_name = {p.name: ordering_log_constant(graph, p) for p in layout.parameters}
    if None not in (known := [by_name.get(name) for name in priors.unnormalised]):
        value = sum(filter(None, known))
        return PriorConstant(value, 0.0, (_normalised(priors, f"{value:.3f}, was removed", value),))
    names = dict.fromkeys([*(p.name for p in layout.parameters), *priors.unnormalised])
    prior = Integral(graph, layout, list(names), priors.drawable)
    if not layout.dimension:
        return PriorConstant(float(prior.density.value(np.zeros((0, 1)))[0]))
    try:
        prior = prior.around_a_mode(rng)
        if not prior.reference:  # a Potential can make even proper priors improper
            prior.refuse_divergence(rng)
    except DivergentMassError as error:
        raise improper_prior_error(error.names, graph) from None
    request = Request(rng, tolerance, prefixed("prior", report), "smc")
    with explaining_failures(prior, rng):
        blocks = reductions(prior, rng)
        run = first_to_pass(climbing_routes(blocks, lambda x: Remainder(prior, x, rng), request))
    value, mcse = run.log_z, run.mcse
    found = _normalised(priors, f"{value:.3f} ± {mcse:.3f}, was estimated and removed", value)
    return PriorConstant(value, mcse, (found, *about("The prior", run.diagnostics)))
