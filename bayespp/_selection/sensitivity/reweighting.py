"""The evidence under one prior, from the draws under two priors on either side of it."""

from collections.abc import Sequence

import numpy as np

from bayespp._inference.draws import Draws
from bayespp._inference.methods import ROUTES
from bayespp._pymc.model.fingerprint import differing_terms
from bayespp._pymc.model.graph import ModelGraph
from bayespp._selection.marginal_likelihood.jobs import EstimatorJob
from bayespp._selection.marginal_likelihood.result import Evidence

_LEAST_SHARE = 0.3


def _signature(graph: ModelGraph) -> list[tuple[object, ...]]:
    return [(p.name, p.start.shape, p.discrete, type(p.transform)) for p in graph.layout.parameters]


def _log_terms(graph: ModelGraph, names: Sequence[str], draws: Draws) -> np.ndarray:
    """Without Jacobians, since a setting may move the bounds of a transform."""
    points = graph.unconstrained([draws.free[p.name] for p in graph.layout.parameters])
    return graph.density(names, jacobian=False).value(points) + np.zeros(draws.count)


def _from_anchor(graph: ModelGraph, anchor: Evidence) -> tuple[float, float] | None:
    draws = anchor._fit._posterior
    if not (anchor.reliable and anchor.method in ROUTES and isinstance(draws, Draws)):
        return None
    if _signature(draws.graph) != _signature(graph):
        return None
    with np.errstate(all="ignore"):
        new, old = differing_terms(graph, draws.graph)
        log_weights = _log_terms(graph, new, draws) - _log_terms(draws.graph, old, draws)
        weights = np.exp(log_weights - log_weights.max())
        mean = weights.mean()
        if not mean**2 / np.mean(weights**2) >= _LEAST_SHARE:
            return None
    by_run = weights.reshape(draws.chains, -1).mean(axis=1)
    variance = max(weights.var() / len(weights), by_run.var(ddof=1) / len(by_run)) / mean**2
    return anchor.log_evidence + log_weights.max() + np.log(mean), anchor.mcse**2 + variance


def reweighted(job: EstimatorJob, anchors: Sequence[Evidence]) -> tuple[float, float] | None:
    """Return the log evidence and its error, or None where reuse would not be sound.

    Importance sampling is blind to mass that its draws lack, so both anchors must agree.
    """
    if job.problem.priors.unnormalised:
        return None
    found = [_from_anchor(job.problem.graph, anchor) for anchor in anchors]
    if found[0] is None or found[1] is None:
        return None
    values, variances = np.array(found).T
    mcse = float(np.sum(1 / variances) ** -0.5)
    if np.ptp(values) > 2.5 * np.sqrt(variances.sum()) or mcse > job.problem.tolerance:
        return None
    return float(np.average(values, weights=1 / variances)), mcse
