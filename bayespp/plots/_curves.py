"""The data along one x, with the curves of the models that were compared."""

from contextlib import suppress
from typing import Any

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.interfaces.family import Curve
from bayespp._core.interfaces.predictive import subsample_rows
from bayespp._inference.fitted import Fit
from bayespp._selection.comparison.result import Comparison
from bayespp.plots._predictions import as_dates, draw_bands
from bayespp.plots._style import BLUE, GREEN, GREY, plain, shortened

_MOST_MARKERS, _GRID, _MOST_RESIDUALS = 5000, 200, 3
_STYLES = ((BLUE, "-"), (GREEN, "--"), ("#cc79a7", "-."), ("#e69f00", ":"), (GREY, "--"))


def shared_curve(result: Comparison) -> Curve | None:
    """The x of all the leading models that have an input. One without any has a flat curve."""
    if result.failures:
        return None
    each = (result._score(label)._fit._curves for label in result._leading(len(_STYLES)))
    first, *others = [curves for curves in each if curves] or [[]]
    shared = [
        curve
        for curve in first
        if all(any(np.array_equal(curve.x, own.x) for own in curves) for curves in others)
    ]
    return shared[0] if len(shared) == 1 else None


def _line(fit: Fit, curve: Curve, grid: Array) -> tuple[Array, Any]:
    """Some values of x and the prediction there: on the grid if it can, or at the data."""
    own = next((each for each in fit._curves if np.array_equal(each.x, curve.x)), None)
    if own and not own.fixed:
        try:
            return grid, fit.predict(grid, random_seed=0)
        except ModelError:  # as for a model that centres x itself, or takes whole numbers only
            pass
    predicted = fit.predict(random_seed=0)
    return curve.x if len(predicted) > 1 else curve.x[:1], predicted


def _draw_each(ax: Any, result: Comparison, curve: Curve, grid: Array, shown: Any) -> None:
    for label, (colour, dashes) in zip(result._leading(len(_STYLES)), _STYLES, strict=False):
        name = f" {shortened(label, 30)} ({result.weights[label]:.2f})"
        try:
            x, predicted = _line(result._score(label)._fit, curve, grid)
            mean = predicted.mean
        except ModelError:
            ax.plot([], [], " ", label=f"{name}: it cannot predict")
            continue
        if len(x) == 1:
            ax.axhline(mean[0], color=colour, linestyle=dashes, label=name)
        elif label == result.best:
            draw_bands(ax, shown(x), predicted, name)
        else:
            order = np.argsort(x)
            ax.plot(shown(x[order]), mean[order], dashes, color=colour, label=name, zorder=3)


def _draw_data(ax: Any, curve: Curve, shown: Any) -> None:
    count = len(curve.x)
    rows = subsample_rows(count) if count > _MOST_MARKERS else np.arange(count)
    ax.errorbar(
        shown(curve.x[rows]),
        curve.y[rows],
        None if curve.errors is None else curve.errors[rows],
        fmt="o",
        color="black",
        elinewidth=0.6,
        markersize=3.5 if count < 200 else 1.5,
        alpha=0.7 if count < 1000 else 0.25,
    )


def draw_curves(ax: Any, result: Comparison, curve: Curve) -> None:
    """Degrees are drawn as their average, and other models each on its own."""
    grid = np.linspace(curve.x.min(), curve.x.max(), _GRID)
    shown = as_dates if curve.dated else np.asarray
    if result._ordered:
        draw_bands(ax, shown(grid), result.predict(grid), f"average over {result._unit}s")
    else:
        _draw_each(ax, result, curve, grid, shown)
    _draw_data(ax, curve, shown)
    classes = result._score(result.best)._fit.model._family.classes
    target = f"P({curve.names[1]} = {classes[1]})" if classes else curve.names[1]
    ax.set(xlabel=plain(curve.names[0]), ylabel=plain(target), title="Data and fit")
    if curve.dated:
        from matplotlib import dates

        ax.xaxis.set_major_locator(locator := dates.AutoDateLocator(minticks=3, maxticks=6))
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
    ax.legend(edgecolor="none", fontsize="small")


def draw_residuals(ax: Any, result: Comparison, curve: Curve) -> None:
    """Curves that the eye cannot tell apart differ in what they leave over."""
    rows, shown = subsample_rows(len(curve.x)), as_dates if curve.dated else np.asarray
    for label, (colour, _) in zip(result._leading(_MOST_RESIDUALS), _STYLES, strict=False):
        with suppress(ModelError):  # the panel of the curves says which model cannot predict
            left = curve.y - result._score(label)._fit.predict(random_seed=0).mean
            name = f" {shortened(label, 30)}"
            ax.plot(shown(curve.x[rows]), left[rows], "o", color=colour, markersize=3, label=name)
    ax.axhline(0, color="black", linewidth=0.6)
    ax.set(xlabel=plain(curve.names[0]), ylabel="observed minus predicted", title="Residuals")
    ax.legend(edgecolor="none", fontsize="small")
