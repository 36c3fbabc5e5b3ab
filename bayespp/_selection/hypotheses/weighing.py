"""The Bayes factor of a statement, from its probability before and after the data."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.results.diagnostics import Diagnostic, graded, note
from bayespp._core.runtime.progress import SILENT, Progress
from bayespp._inference.draws import Draws
from bayespp._inference.engines import problem_of, quick_draws
from bayespp._inference.fitted import Fit
from bayespp._inference.fitting import exact_fit, solved
from bayespp._numerics.importance.estimator import DRAWS
from bayespp._pymc.engine.problem import Problem
from bayespp._pymc.model.graph import ModelGraph
from bayespp._pymc.restriction.prior_draws import PriorDraws
from bayespp._pymc.restriction.statement import Statement
from bayespp._pymc.restriction.variants import improper_among, prior_of
from bayespp._selection.hypotheses.probability import (
    Distribution,
    LogValue,
    MarginDraws,
    StatementIntegrator,
)
from bayespp._selection.hypotheses.result import Hypothesis
from bayespp._selection.job import Settings
from bayespp._selection.marginal_likelihood.jobs import evidence_job

_PRIOR_DRAWS, _MOST_PRIOR_CELLS = 400_000, 8_000_000
_COUNT_SLACK = 1.5  # a count may miss the tolerance by this factor, before the engine takes over
_COMPLEMENT_MCSE = 0.05
_POINT_WIDTH = 0.01  # of the distance over which the density changes by a nat
_MOST_TILT, _ATTEMPTS = 0.1, 3  # the bias of a point null is about half its tilt squared
_AT_AN_EDGE, _OUTSIDE = 0.3, 5.0  # the prior's draws lie this many widths to one side
_ERROR_THAT_MATTERS, _ROUGH = 0.1, 0.3


def _read(graph: ModelGraph, text: str, rng: np.random.Generator) -> tuple[Statement, PriorDraws]:
    """Where the effects' priors are in units of sigma, so may a statement be."""
    for unit in dict.fromkeys((None, graph.model._family.unit)):
        statement = Statement(graph, text, unit)
        draws = PriorDraws(prior_of(statement), statement)
        improper = [p.name for p in improper_among(graph, statement.parameters)]
        if not (improper and draws.depends_on(improper, rng)):
            return statement, draws
    advice = f" Try it in units of {unit}, as in abs(effect / {unit}) < 0.1." if unit else ""
    raise ModelError(
        f"The hypothesis has no prior probability, as it depends on the improper prior of "
        f"{', '.join(improper)}.{advice or ' Use a proper prior.'}"
    )


def _prior(draws: PriorDraws, engine: StatementIntegrator) -> Distribution:
    graph, statement = draws.prior, engine.statement
    problem = Problem(graph, engine.rng)
    improper = [p.name for p in improper_among(statement.graph, statement.parameters)]
    can_be_drawn = draws.held == improper and len(graph.potentials) == len(improper)  # its anchors
    if not can_be_drawn:
        constant, sample = engine.integrate(problem)
        return Distribution(problem, sample, lambda: constant, engine)
    count = int(np.clip(_MOST_PRIOR_CELLS / graph.layout.dimension, 4000, _PRIOR_DRAWS))
    sample = MarginDraws(draws.margins(engine.rng, count), None)
    if improper:
        return Distribution(problem, sample, lambda: engine.integrate(problem)[0], engine)
    return Distribution(problem, sample, lambda: LogValue(0.0, 0.0), engine)


def _posterior(
    source: Any, problem: Problem, engine: StatementIntegrator
) -> tuple[Distribution, Sequence[Diagnostic]]:
    """With what there is to know about the draws that it rests on."""
    graph = engine.statement.graph
    model, fit = graph.model, source if isinstance(source, Fit) else None
    if fit and fit._point is not None:
        raise ModelError(
            "A hypothesis needs the whole posterior. Give the model, or a sampled fit."
        )
    has_form = model._family.closed_form and not model._family.refusal("evidence")

    def exact_draws() -> Array:
        draws = Draws.read(graph, solved(model, engine.rng).posterior(engine.rng).idata())
        return engine.statement.at(draws.free)

    def more(count: int) -> MarginDraws:
        if has_form:
            return MarginDraws(np.hstack([exact_draws() for _ in range(0, count, 2 * DRAWS)]), None)
        draws = quick_draws(model, engine.rng, count, problem)
        return MarginDraws(engine.statement.at(draws.free), draws.chains)

    if (not fit or fit._has_twins) and not model._family.closed_form:
        constant, sample = engine.integrate(problem)
        found = [*model._family.data_notes(), *constant.diagnostics]
        return Distribution(problem, sample, lambda: constant, engine, more), found

    def constant_of_fit() -> LogValue:
        if not has_form:
            return engine.integrate(problem)[0]
        exact = evidence_job(model, Settings("exact", engine.tolerance), engine.rng).run(SILENT)
        return LogValue(exact.log_evidence, exact.mcse)

    fit = fit or exact_fit(model, solved(model, engine.rng), engine.rng)
    if not isinstance(draws := fit._posterior, Draws):
        draws = Draws.read(graph, draws.idata())
    sample = MarginDraws(engine.statement.at(draws.free), draws.chains)
    return Distribution(problem, sample, constant_of_fit, engine, more), fit.diagnostics


def _densities(
    prior: Distribution, posterior: Distribution, points: Array
) -> tuple[LogValue, LogValue]:
    """Both use one width, so a kink or an edge of the prior cancels in their ratio.

    What remains is the likelihood's slope over that width, which shows as a tilt of the draws.
    """
    widths = _POINT_WIDTH * np.minimum(prior.sample.reaches, posterior.sample.reaches)
    for attempt in range(_ATTEMPTS):
        (before, at_prior), (after, at_posterior) = (
            each.integrated(each.softening(points, widths)) for each in (prior, posterior)
        )
        offsets = [
            np.mean(x.margins[points], axis=1) / widths[points] for x in (at_prior, at_posterior)
        ]
        off_centre, tilt = np.abs(offsets[0]).max(), np.abs(offsets[1] - offsets[0]).max()
        if off_centre > _OUTSIDE:
            return LogValue(-np.inf, np.inf), after
        # At an edge of the support, half of the normal that stands for the point lies outside.
        edges = np.abs(np.sign(at_prior.margins[points]).mean(axis=1)) == 1
        halves = float(np.log(2) * edges.sum())
        before, after = (each._replace(value=each.value + halves) for each in (before, after))
        # At an edge the slope counts in full, and not squared, so the width must be smaller.
        if tilt <= _MOST_TILT and (attempt or off_centre < _AT_AN_EDGE):
            return before, after
        widths = widths / max(tilt / _POINT_WIDTH, 10)
    return before, after._replace(mcse=float(np.hypot(after.mcse, tilt**2 / 2)))


def _log_odds(whole: Distribution, inside: LogValue) -> tuple[LogValue, LogValue]:
    """The log probabilities of a statement and its complement. The smaller gives the larger."""
    smaller, flipped = inside, inside.value > np.log(0.5)
    if flipped:
        smaller = whole.log_probability(_COMPLEMENT_MCSE, complement=True)
    with np.errstate(divide="ignore"):
        value = float(np.log1p(-np.exp(smaller.value)))
    error = smaller.mcse * np.exp(smaller.value - value) if smaller.value > -np.inf else inside.mcse
    larger = LogValue(value, float(error), smaller.diagnostics)
    return (larger, smaller) if flipped else (smaller, larger)


def _points(statement: Statement, prior: MarginDraws, posterior: MarginDraws) -> Array:
    """The equalities that have a density. One of a discrete quantity has a probability."""
    has_mass = np.any(prior.margins == 0, axis=1) | np.any(posterior.margins == 0, axis=1)
    return (statement.kinds == "==") & ~has_mass & np.any(prior.margins % 1 != 0, axis=1)


def weigh(
    source: Any, text: str, tolerance: float, rng: np.random.Generator, report: Progress
) -> Hypothesis:
    graph = (problem := problem_of(source, rng)).graph
    statement, draws = _read(graph, text, rng)
    engine = StatementIntegrator(statement, rng, tolerance, report)
    (posterior, inherited), prior = _posterior(source, problem, engine), _prior(draws, engine)
    points = _points(statement, prior.sample, posterior.sample)
    if points.any():
        before, after = _densities(prior, posterior, points)
        parts, against_complement = [before, after], after.value - before.value
    else:
        enough = _COUNT_SLACK * tolerance
        before, not_before = _log_odds(prior, prior.log_probability(enough))
        after, not_after = before, not_before
        if before.value > -np.inf and not_before.value > -np.inf:
            after, not_after = _log_odds(posterior, posterior.log_probability(enough))
        parts = [before, after, not_before, not_after]
        against_complement = after.value - not_after.value - before.value + not_before.value
    if before.value == -np.inf:
        reasons = "".join(f" {item.message}" for item in before.diagnostics[:1])
        raise ModelError(f"The prior rules out {text!r}, as far as can be found.{reasons}")
    mcse = float(np.hypot(before.mcse, after.mcse))
    doubts = (item for part in parts for item in part.diagnostics)
    found = list({item.message: item for item in (*inherited, *doubts)}.values())
    found += graph.model._family.evidence_notes()
    if mcse > (limit := max(_ERROR_THAT_MATTERS, 2 * tolerance)):
        message = f"The error, {mcse:.2g}, is far above the tolerance of {tolerance:g}."
        if after.value == -np.inf:
            message = "No draw met the hypothesis. The data rule it out, or it is out of reach."
        found.append(graded("tolerance", message, mcse, limit, bad=True))
    elif len(parts) > 2 and parts[2].value > -np.inf and (error := parts[3].mcse) > _ROUGH:
        message = (
            f"The Bayes factor against the negation is rough: its log has an error of {error:.2g}."
        )
        found.append(note("tolerance", message, error))
    return Hypothesis(
        text=text,
        log_bayes_factor=after.value - before.value,
        mcse=mcse,
        prior=float(np.exp(before.value)),
        posterior=float(np.exp(after.value)),
        log_bayes_factor_complement=against_complement,
        method=max(engine.routes, default="count"),
        diagnostics=tuple(found),
        _logs=(before.value, after.value),
        _is_density=bool(points.any()),
        _model=graph.model,
    )
