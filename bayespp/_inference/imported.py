"""Fits from draws that a user brings, or stored earlier."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayespp._core.errors import ModelError
from bayespp._core.results.diagnostics import Diagnostic, graded
from bayespp._core.runtime.progress import SILENT
from bayespp._inference.convergence import CHAIN_CODES, diagnose_chains
from bayespp._inference.draws import Draws, PointDraws
from bayespp._inference.engines import of_draws
from bayespp._inference.fitted import Fit
from bayespp._inference.methods import FIT_METHODS
from bayespp._inference.storing import read_stamp
from bayespp._inference.summaries import summarise
from bayespp._pymc.engine.optima import find_optimum
from bayespp._pymc.engine.posterior_check import check_posterior
from bayespp._pymc.engine.problem import Problem
from bayespp._pymc.mcmc.traces import check_belonging, check_observed, check_probes
from bayespp._pymc.model.graph import ModelGraph

_STALE = 1e-4  # nats


def _from_stored_mode(
    graph: ModelGraph, draws: Draws, method: Any, stored: list[Diagnostic]
) -> Fit:
    """A point or a Gaussian is no sample of the posterior, and must not pass for one."""
    mode = draws if draws.count == 1 else Draws.at(graph, draws.points.mean(1, keepdims=True))
    axes, rng = np.full((graph.layout.dimension, 1), np.nan), np.random.default_rng(0)
    if graph.layout.dimension and not any(item.level == "doubt" for item in stored):
        fresh = find_optimum(Problem(graph, rng), method, rng, SILENT, near=mode.points)
        axes = fresh.error_axes(fresh.mode)
        x = np.where(np.isnan(mode.points), fresh.mode.point[:, None], mode.points)
        gap = fresh.mode.value - fresh.density.value(x)[0]
        if np.isfinite(x).all() and gap > _STALE and fresh.mode.is_verified:
            message = f"The model has a point {gap:.2g} nats above the stored one. Fit it again."
            stored = [*stored, graded("stale-mode", message, gap, _STALE, bad=True)]
    if draws.count == 1:
        at = np.where(np.isfinite(draws.points[:, 0]), draws.points[:, 0], graph.layout.start)
        stored_draws, draws = draws, PointDraws(graph, draws.free, at, axes)
        draws._idata = stored_draws.idata()
    point = summarise(mode, graph.model._family, is_point=True).point()
    return of_draws(method, draws, stored, _point=point)


def from_trace(graph: ModelGraph, idata: Any) -> Fit:
    idata = idata.copy(deep=True) if hasattr(idata, "children") else idata
    idata = graph.model._family.restore(idata)
    method, stored, probes = read_stamp(idata)
    if method and probes is None and (change := graph.model._family.former_meaning()):
        raise ModelError(
            f"An earlier release stored these draws, and read the model in another way: {change}. "
            "ArviZ still reads them. For this model, fit again."
        )
    check_observed(graph, idata)
    draws = Draws.read(graph, idata, complete=method != "ml")
    check_probes(graph, idata, probes or (), with_prior=method != "ml")
    if method in FIT_METHODS and FIT_METHODS[method].gives in ("point", "gaussian"):
        return _from_stored_mode(graph, draws, method, stored)
    found = check_belonging(graph, idata, draws.points) + diagnose_chains(draws)
    problem = Problem(graph, rng := np.random.default_rng(0))
    found += check_posterior(problem, draws.points, rng)
    fresh = {*CHAIN_CODES, *(item.code for item in found)}
    return of_draws(
        "idata",
        draws,
        [*(item for item in stored if item.code not in fresh), *found],
        _problem=problem,
    )


def check_same_model(fit: Fit, probes: Sequence[Sequence[float]]) -> None:
    """For a saved fit, whose model was given again."""
    draws, graph = fit._posterior, ModelGraph(fit.model)
    if isinstance(draws, Draws):
        shapes = {
            k: x.shape[:-1] for k, x in graph.constrained(graph.layout.start[:, None]).items()
        }
        if shapes != {name: values.shape[:-1] for name, values in draws.free.items()}:
            raise ModelError(
                f"The saved fit is of another model: it has {list(draws.free)}, and this has "
                f"{list(shapes)}, or other shapes of them."
            )
    check_probes(graph, draws.idata(), probes, with_prior=fit.method != "ml")
