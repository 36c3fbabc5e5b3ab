"""Setting point estimates against posterior draws."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bayespp._analysis import verdict
from bayespp._analysis.verdict import MapVsPosterior, ParameterRow, RuleRow
from bayespp._core.errors import ModelError
from bayespp._core.interfaces.predictive import Predictive, Query, is_circular
from bayespp._core.results.diagnostics import Diagnostic, about, note
from bayespp._core.results.result import FrozenDict
from bayespp._core.runtime.progress import Progress
from bayespp._inference import engines
from bayespp._inference.draws import Draws
from bayespp._inference.engines import draws_of
from bayespp._inference.fitted import Fit
from bayespp._inference.fitting import exact_fit, solved
from bayespp._inference.prediction import Prediction
from bayespp._inference.summaries import element_name, singles_first
from bayespp._numerics.angles import near
from bayespp._pymc.engine.optima import Goal, find_optimum, undetermined_scales
from bayespp._pymc.predict.likelihood import evenly, some_draws
from bayespp._selection.ppc import check_of_fit

_RIVAL_MODE = 3.0  # nats below the highest
_STARTS, _FOR_THE_SHARE = 50, 500  # draws
_CELLS, _FEWEST_DRAWS = 100_000, 100  # rows times draws, for means over the training rows


def drawn_posterior(source: Any, rng: np.random.Generator, report: Progress) -> Fit:
    """With draws of every parameter of the PyMC model, which a closed form gives at once."""
    problem = engines.problem_of(source, rng)
    if not (model := problem.graph.model)._family.closed_form:
        return engines.by_quickest(problem, rng, report)
    exact = exact_fit(model, solved(model, rng), rng)
    draws = Draws.read(problem.graph, exact.idata)
    return engines.of_draws(exact.method, draws, exact.diagnostics, _problem=problem)


def _parameter_rows(fits: Mapping[str, Fit], prob: float) -> tuple[ParameterRow, ...]:
    draws = draws_of(fits["posterior"])
    rows, names = [], draws.graph.model._family.reported or draws.free
    for name in singles_first(names, {name: x[..., 0] for name, x in draws.variables.items()}):
        values = draws.summarised[name].astype(float)
        nothing = np.full(values.shape[:-1], np.nan)
        ml, mode, moved = (
            np.asarray(fits[key].point[name], float) if key in fits else nothing
            for key in ("ml", "map", "laplace")
        )
        mean, sd = values.mean(axis=-1), values.std(axis=-1, ddof=1)
        if name in draws.graph.angles:
            ml, mode, moved = (near(x, mean) for x in (ml, mode, moved))
        lower, median, upper = np.quantile(values, [(1 - prob) / 2, 0.5, (1 + prob) / 2], axis=-1)
        unit = np.where(sd > 1e-12 * np.abs(mean), sd, np.inf)
        gap, shift = (mode - mean) / unit, (moved - mode) / unit
        columns = (ml, mode, mean, median, sd, lower, upper, gap, moved, shift)
        rows += [
            ParameterRow(
                element_name(name, i, draws.graph.model._family.axis_labels(name)),
                *(float(np.asarray(c)[i]) for c in columns),
            )
            for i in np.ndindex(nothing.shape)
        ]
    return tuple(rows)


def _near_mode(fits: Mapping[str, Fit]) -> float:
    if "map" not in fits:
        return np.nan
    draws = draws_of(fits["posterior"])
    density = draws.graph.density(jacobian=False)
    points = draws.points[
        :, evenly(draws.count, draws.graph.cost.points(draws.count, _FOR_THE_SHARE))
    ]
    return float(np.mean(density.value(points) >= density.value(draws_of(fits["map"]).points) - 1))


def _rule_rows(
    fits: Mapping[str, Fit],
    held_out: tuple[Query, Any] | None,
    prob: float,
    rng: np.random.Generator,
) -> tuple[RuleRow, ...]:
    posterior = draws_of(fits["posterior"])
    forecast, y = posterior.predictor.test_set(posterior.free, held_out)
    predictives: dict[str, Predictive] = {}
    for key in ("ml", "map"):
        if key not in fits:
            continue
        free = draws_of(fits[key]).free
        try:
            predictives[key] = forecast(free, rng, False)
        except ModelError:
            # ML leaves hyperparameters as NaN, and so cannot draw new latent variables.
            if all(np.isfinite(x).all() for x in free.values()):
                raise
    most = posterior.count if held_out else max(_CELLS // len(y), _FEWEST_DRAWS)
    used = some_draws(posterior.free, evenly(posterior.count, most))
    for rule in ("gibbs", "bayes"):
        predictives[rule] = forecast(used, rng, rule == "gibbs")
    predictions = {
        rule: Prediction(rule=rule, _predictive=predictive)
        for rule, predictive in predictives.items()
    }
    best = predictions["bayes"]
    best_scores, rows = best._predictive.log_prob(y), []
    for rule, prediction in predictions.items():
        lower, upper = prediction.interval(prob)
        scores = prediction._predictive.log_prob(y)
        seen = near(y, prediction.mean) if is_circular(prediction._predictive) else y
        with np.errstate(all="ignore"):
            losses = best_scores - scores
            row = RuleRow(
                rule,
                width=float(np.mean(upper - lower)),
                coverage=float(np.mean((lower <= seen) & (seen <= upper))),
                log_score=float(np.mean(scores)),
                relative_sd=float(np.mean(prediction.sd / best.sd)),
                loss=float(np.mean(losses)),
                loss_se=float(np.std(losses) / np.sqrt(len(y))),
            )
        rows.append(row)
    return tuple(rows)


def _point_fits(
    posterior: Fit, known: Fit | None, rng: np.random.Generator, report: Progress
) -> tuple[dict[str, Fit], list[Diagnostic]]:
    """The point estimates that are reliable, and notes on what the searches found."""
    problem = engines.problem_of(posterior, rng)
    fits: dict[str, Fit] = {}
    findings: list[Diagnostic] = []
    goals: dict[Goal, str] = {"ml": "ML", "map": "MAP", "laplace": "The unconstrained mode"}
    if scales := undetermined_scales(problem, draws_of(posterior).points[:, :2]):
        message = f"The likelihood does not determine {scales}, the scale of effects that are free."
        findings.append(note("undetermined", f"{goals.pop('ml')}: {message}"))
    for goal, label in goals.items():
        fit = known
        if fit is None or fit.method != goal or not isinstance(fit._posterior, Draws):
            try:
                # The unconstrained mode is there to show how far the MAP moves.
                near = draws_of(fits.get("map", posterior)).points
                near = near[:, evenly(near.shape[1], _STARTS)]
                found = find_optimum(
                    problem, goal, rng, report, near=near, is_local=goal == "laplace"
                )
                fit = engines.of_optimum(problem, goal, found)
            except ModelError as error:
                findings.append(note("no-mode", f"{label}: {error}"))
                continue
        if fit.reliable:
            fits[goal] = fit
        # A missing mode is a finding of this analysis, not a flaw in it.
        if goal != "laplace":
            shown = [item for item in fit.diagnostics if fit.reliable or item.level == "doubt"]
            findings += about(label, [replace(item, level="note") for item in shown])
    return fits, findings


def _reasons_from_fits(fits: Mapping[str, Fit]) -> list[str]:
    reasons, posterior = [], fits["posterior"]
    about_the_model = {item.code for item in posterior._model_doubts}
    if "map" not in fits:
        reasons.append("There is no verified MAP.")
    elif any(d.code == "several-modes" and d.value < _RIVAL_MODE for d in fits["map"].diagnostics):
        reasons.append("The posterior has several modes of similar height.")
    if any(x.level == "doubt" and x.code not in about_the_model for x in posterior.diagnostics):
        reasons.append("The draws are in doubt, so they cannot confirm the MAP.")
    return reasons


def contrast(
    posterior: Fit,
    known: Fit | None,
    held_out: tuple[Query, Any] | None,
    prob: float,
    rng: np.random.Generator,
    report: Progress,
) -> MapVsPosterior:
    """`known` is a point fit that need not be made again."""
    points, findings = _point_fits(posterior, known, rng, report)
    fits = {"posterior": posterior, **points}
    try:
        rules = _rule_rows(fits, held_out, prob, rng)
    except ModelError as error:
        if held_out:
            raise
        rules = ()
        findings.append(note("no-prediction", f"Predictions were not compared. {error}"))
    checked, concerns = check_of_fit(posterior)
    parameters = _parameter_rows(fits, prob)
    is_wrong = any(item.level == "doubt" for item in (*concerns, *posterior._model_doubts))
    reasons = [verdict.WRONG_MODEL] * is_wrong + _reasons_from_fits(fits)
    reasons += verdict.reasons_from_parameters(parameters)
    reasons += verdict.reasons_from_predictions(rules, held_out=bool(held_out))
    return MapVsPosterior(
        reasons=tuple(reasons),
        fits=FrozenDict({key: fit for key, fit in fits.items() if key != "laplace"}),
        near_mode=_near_mode(fits),
        held_out=bool(held_out),
        prob=prob,
        diagnostics=(*posterior.diagnostics, *about("The model", concerns), *findings),
        _parameters=parameters,
        _rules=rules,
        _passed_fit=bool(checked and checked.passed),
    )
