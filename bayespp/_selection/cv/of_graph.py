"""The cross-validation of a PyMC model."""

from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np

from bayespp._core.errors import ModelError
from bayespp._core.inputs.options import SMC_OPTIONS, no_options
from bayespp._core.interfaces.data_signature import Observations
from bayespp._core.runtime.progress import Progress
from bayespp._inference import engines
from bayespp._inference.draws import Draws
from bayespp._inference.fitting import checked_options, sampled_fit
from bayespp._pymc.model.dependent_rows import IN_ORDER, SeriesRows, rows_of
from bayespp._pymc.model.graph import ModelGraph
from bayespp._pymc.model.pointwise import Pointwise
from bayespp._selection.cv.future import leave_future_out
from bayespp._selection.cv.mending import MOST_REFITS, Mender
from bayespp._selection.cv.psis import leave_one_out
from bayespp._selection.cv.refits import Refits
from bayespp._selection.cv.result import CrossValidation
from bayespp._selection.cv.split import RowSplit, Scored, split_rows
from bayespp._selection.job import Job, Settings
from bayespp._selection.schemes import Folds, Future, OneOut, Scheme

_ENGINES = {"nuts": "NUTS", "smc": "SMC", "auto": "the evidence's draws"}
_PSIS_DRAWS = 4000


def _without_parameters(pointwise: Pointwise, split: RowSplit, report: Progress) -> CrossValidation:
    """Nothing is learnt, so the one point serves every fold."""
    draws, scheme = Draws.at(pointwise.graph, np.zeros((0, 1))), split.scheme
    scores = np.empty(len(scheme.rows))
    if isinstance(scheme, Future):
        scores = scheme.blocks(pointwise.at(draws.points)[scheme.first :, 0])
    elif isinstance(scheme, OneOut):
        blocks = pointwise.held_out(draws.points, np.arange(pointwise.rows), scheme.entries, None)
        scores = np.vstack(list(blocks))[:, 0]
    elif isinstance(pointwise, SeriesRows) and not scheme.is_joint:
        raise ModelError("For a series without parameters, use future= or joint=True.")
    for fold in scheme.each if isinstance(scheme, Folds) else ():
        blocks = pointwise.held_out(
            draws.points, fold.test, fold.entries, fold.kept(pointwise.rows)
        )
        scores[np.unique(fold.entries)] = np.vstack(list(blocks))[:, 0]
    return split.result(
        Scored(scores), engines.of_draws("exact", draws, ()), "exact", "closed form"
    )


def _refuse_unsuitable(pointwise: Pointwise, scheme: Scheme) -> None:
    if isinstance(scheme, Future):
        if len(pointwise.names) > 1:
            raise ModelError(
                f"The rows of {pointwise.names} have no one order in time. Say which to hold out, "
                "with bp.Model(model, target=...)."
            )
        masks = [np.arange(scheme.end) < scheme.first]
    elif isinstance(scheme, OneOut):
        masks = [scheme.entries != 0]
    elif len(scheme.each) > MOST_REFITS:
        raise ModelError(f"{len(scheme.each):,} folds are over the limit of {MOST_REFITS:,} fits.")
    else:
        masks = [fold.kept(pointwise.rows) for fold in scheme.each]
    if not all(map(pointwise.can_keep, masks)):
        raise ModelError(IN_ORDER)


def _sampler(graph: ModelGraph, settings: Settings) -> str:
    """Latent variables of the future follow their prior, a funnel that NUTS samples badly."""
    method = settings.method
    if method == "auto" and not settings.options and settings.folding.future is None:
        return method
    if method == "auto" and settings.folding.future is not None:
        method = "smc" if set(settings.options or ()) <= set(SMC_OPTIONS) else "nuts"
    if settings.method == "nuts" and not graph.is_differentiable:
        raise ModelError("NUTS needs continuous variables and a gradient. Use method='smc'.")
    return "nuts" if method != "smc" and graph.is_differentiable else "smc"


def graph_job(
    source: Any, settings: Settings, rng: np.random.Generator, executor: Executor | None
) -> Job[CrossValidation]:
    problem, sampled = engines.problem_of(source, rng), sampled_fit(source)
    graph = problem.graph
    pointwise = rows_of(graph, in_order=settings.folding.may_be_in_order)
    observations = Observations(pointwise.data, discrete=pointwise.discrete)
    split = split_rows(observations, pointwise.rows, settings.folding)
    _refuse_unsuitable(pointwise, scheme := split.scheme)
    job = partial(Job, signature=split.signature, held_out=split.held_out)
    if not graph.layout.dimension:
        no_options("exact", settings.options)
        return job(run=partial(_without_parameters, pointwise, split))
    method = _sampler(graph, settings)
    options = {} if method == "auto" else checked_options(method, settings.options)
    if sampled and (options or settings.method not in ("auto", sampled.method)):
        sampled = None  # other draws are asked for

    def run(report: Progress) -> CrossValidation:
        mender = Mender(problem, pointwise, rng, executor, report)
        if isinstance(scheme, OneOut):
            whole = sampled or (
                engines.by_quickest(problem, rng, report, _PSIS_DRAWS)
                if method == "auto"
                else engines.ENGINES[method](problem, rng, options, report)
            )
            source = _ENGINES.get(whole.method, whole.method)
            engine = "PSIS" if sampled else f"PSIS on {source} draws"
            scored = leave_one_out(engines.draws_of(whole), scheme, mender)
            return split.result(scored, whole, "psis", engine)
        refits, fit = Refits(problem, pointwise, method, options), sampled
        if method == "auto":  # what suits all the rows suits the folds
            fit = fit or engines.by_the_engine(problem, rng, report)
            refits.method = method if fit else "nuts"
        if isinstance(scheme, Future):
            scored, name = leave_future_out(refits, scheme, mender), "future"
        else:
            scored, name = refits.score(scheme, mender), "k-fold"
        fit = fit or refits.fit(np.ones(pointwise.rows, dtype=bool), rng, report)
        return split.result(scored, fit, name, _ENGINES[refits.method])

    return job(run=run)
