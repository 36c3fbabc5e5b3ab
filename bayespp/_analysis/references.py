"""Turning a fit and its exact values into the rows of a check."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from arviz_stats.base import array_stats

from bayespp._analysis.scorecard import Row
from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.inputs.checks import real_array
from bayespp._core.interfaces.posterior import Enumerated, Posterior
from bayespp._inference.convergence import mcmc_ess
from bayespp._inference.draws import Draws
from bayespp._inference.engines import draws_of
from bayespp._inference.fitted import Fit
from bayespp._inference.summaries import element_name
from bayespp._pymc.predict.inputs import ModelInputs
from bayespp._pymc.predict.regression import FittedRows

type Statistics = Mapping[str, Any]

_LEVELS = {"5% quantile": 0.05, "median": 0.5, "95% quantile": 0.95}
_POINT_TOLERANCE = 1e-5
_MOST_KURTOSIS = 9.0
_FEWEST_DRAWS = 10
_MOST_HYPOTHESES = 10


def statistics_of_reference(name: str, reference: Any) -> Statistics:
    if not hasattr(reference, "ppf"):
        return {"mean": real_array(f"The reference for {name!r}", reference)}
    try:
        quantiles = {statistic: reference.ppf(level) for statistic, level in _LEVELS.items()}
    except TypeError:
        raise ModelError(
            f"Give the reference for {name!r} its parameters: stats.beta(9, 5)."
        ) from None
    return {"mean": reference.mean(), "sd": reference.std(), **quantiles}


def statistics_of_posterior(posterior: Posterior) -> dict[str, Statistics]:
    columns = {"mean": posterior.mean(), "sd": posterior.sd()}
    columns |= {statistic: posterior.quantile(level) for statistic, level in _LEVELS.items()}
    return {name: {s: c[name] for s, c in columns.items()} for name in columns["mean"]}


def _broadcast(name: str, exact: Any, shape: tuple[int, ...]) -> Array:
    try:
        return np.broadcast_to(np.asarray(exact, float), shape)
    except ValueError:
        raise ModelError(
            f"{name!r} has the shape {shape}, but its reference has {np.shape(exact)}."
        ) from None


def rows_of_chains(engine: str, quantity: str, chains: Array, exact: Statistics) -> Iterator[Row]:
    """`chains` has the shape (chains, draws)."""
    whole, values = chains.dtype.kind in "iub", chains.astype(float)
    mean, sd = values.mean(), values.std()
    if values.shape[1] < _FEWEST_DRAWS or sd <= 1e-13 * abs(mean):
        # Too short or constant: the best that such draws could claim is one draw's worth.
        spread = float(exact.get("sd", 0))
        error = max(sd, spread / np.sqrt(values.size) if whole else spread, 1e-10 * abs(mean))
        usable = values.shape[1] >= _FEWEST_DRAWS and (whole or not spread)
        yield Row(
            engine,
            quantity,
            "mean",
            mean,
            float(exact["mean"]),
            error,
            values.size if usable else 1,
        )
        return
    ess = min(mcmc_ess(values), values.size)
    heavy = np.mean(((values - mean) / sd) ** 4) > _MOST_KURTOSIS
    for statistic, value in exact.items():
        if statistic in _LEVELS:
            level = _LEVELS[statistic]
            if whole:
                continue  # a quantile of integers jumps, and has no standard error
            estimate = np.quantile(values, level)
            mcse = array_stats.mcse(values, method="quantile", prob=level)
        elif not np.isfinite(exact.get("sd", 0)) or (statistic == "sd" and heavy):
            continue  # the error of a moment needs the moment of twice its order
        else:
            estimate = sd if statistic == "sd" else mean
            mcse = array_stats.mcse(values, method=statistic)
        if np.isfinite(value):
            yield Row(engine, quantity, statistic, float(estimate), float(value), float(mcse), ess)


def rows_of_point(
    fit: Fit, exact: Mapping[str, Any], scales: Mapping[str, Any] | None = None
) -> Iterator[Row]:
    for name, values in exact.items():
        point = np.asarray(fit.point[name], float)
        values = _broadcast(name, values, point.shape)
        scale = np.nan_to_num(scales[name], posinf=0) if scales else 0
        tolerance = _POINT_TOLERANCE * np.maximum(np.abs(values), scale)
        tolerance = np.where(tolerance > 0, tolerance, 1e-8)
        for i in np.ndindex(point.shape):
            yield Row(
                fit.method,
                element_name(name, i, fit.model._family.axis_labels(name)),
                "estimate",
                *(float(x[i]) for x in (point, values, tolerance)),
            )


def rows_of_fit(fit: Fit, exact: Mapping[str, Statistics]) -> Iterator[Row]:
    if unknown := [name for name in exact if name not in fit.mean]:
        raise ModelError(f"The fit has no variable {unknown[0]!r}. It has {list(fit.mean)}.")
    if fit._is_point:
        if any(len(statistics) > 1 for statistics in exact.values()):
            raise ModelError("A point fit has no distribution. Give numbers as the reference.")
        yield from rows_of_point(fit, {name: given["mean"] for name, given in exact.items()})
        return
    source = fit._posterior
    for name, statistics in exact.items():
        if isinstance(source, Draws):
            values = source.variables[name]
            values = values.reshape(*values.shape[:-1], source.chains, -1)
        else:
            values = source.idata().posterior[name].transpose(..., "chain", "draw").values
        shape = values.shape[:-2]
        statistics = {s: _broadcast(name, value, shape) for s, value in statistics.items()}
        for i in np.ndindex(shape):
            own = {statistic: value[i] for statistic, value in statistics.items()}
            label = element_name(name, i, fit.model._family.axis_labels(name))
            yield from rows_of_chains(fit.method, label, values[i], own)


def rows_of_hypotheses(fit: Fit, exact: Enumerated) -> Iterator[Row]:
    """The share of the draws that falls on each of the most probable hypotheses."""
    if fit._is_point:
        raise ModelError("Enumeration found this hypothesis, so there is nothing to check it by.")
    drawn = fit._posterior.idata().posterior[exact.variable].values
    for index in np.argsort(-exact.shares, kind="stable")[:_MOST_HYPOTHESES]:
        share, name = exact.shares[index], str(exact.label(index))
        if share * drawn.size >= _FEWEST_DRAWS:
            known = {"mean": share, "sd": np.sqrt(share * (1 - share))}
            row = next(rows_of_chains(fit.method, name, drawn == index, known))
            yield row._replace(statistic="probability")


def rows_of_predictive(fit: Fit, exact: Posterior) -> Iterator[Row]:
    """The predictive mean, and the density of the observed value, at a few training rows."""
    draws = draws_of(fit)
    regression, predictive = FittedRows(ModelInputs(draws.graph)), exact.predictive(None)
    rows = np.unique(np.linspace(0, predictive.size - 1, 3).astype(int))
    y = regression.observed[: predictive.size].astype(float)
    arguments = regression.training(draws.free).of_rows(rows)
    for quantity, statistic, values, transform in (
        ("mean", "predictive mean", predictive.mean(), np.asarray),
        ("log_prob", "predictive density", predictive.log_prob(y), np.exp),
    ):
        each = transform(regression.likelihood.evaluate(quantity, arguments, y[rows]))
        for row, chain in zip(rows, np.broadcast_to(each, (len(rows), draws.count)), strict=True):
            chains, known = chain.reshape(draws.chains, -1), {"mean": transform(values[row])}
            for found in rows_of_chains(
                fit.method, f"{regression.model.name}[{row}]", chains, known
            ):
                yield found._replace(statistic=statistic)
