"""Plots of predictions and forecasts."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.inputs import checks
from bayespp._core.inputs.alignment import matched
from bayespp._core.inputs.columns import has_names
from bayespp._core.interfaces.predictive import subsample_rows
from bayespp._core.results.text import percent
from bayespp._inference.prediction import Prediction
from bayespp.plots._style import BLUE, GREY, expect, panels, plain

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_UNSORTED, _MOST_PANELS = 15, 4
_HISTORY_IN_HORIZONS, _SHORTEST_HISTORY = 10, 200


def draw_bands(ax: Any, x: Any, predicted: Prediction, label: str) -> None:
    """The mean along x, in order, within the bands of the curve and of a new observation."""
    order = np.argsort(x)
    bands = [("mean", 0.3, "curve")]
    if not predicted.classes:
        bands.append(("target", 0.13, "new observation"))
    for of, alpha, name in bands:
        try:
            lower, upper = predicted.interval(0.9, of)  # type: ignore[arg-type]
        except ModelError:  # not every target has each band
            continue
        style = {"color": BLUE, "alpha": alpha, "linewidth": 0, "label": f"90%, {name}"}
        if np.any(upper > lower):
            ax.fill_between(x[order], lower[order], upper[order], **style)
    ax.plot(x[order], predicted.mean[order], color=BLUE, label=label, zorder=3)


def _draw_fan(ax: Any, result: Prediction, past: Array, along: Array, column: Any) -> None:
    """The history, and the forecast of one series within its 50% and 90% intervals."""
    shown = slice(-max(_HISTORY_IN_HORIZONS * len(result), _SHORTEST_HISTORY), None)
    before, after = along[: len(past)], along[len(past) :]
    ax.plot(before[shown], past[shown][column], ".-", color=GREY, linewidth=0.8, label="observed")
    for prob, alpha in ((0.9, 0.15), (0.5, 0.3)):
        lower, upper = (side[column] for side in result.interval(prob))
        style = {"color": BLUE, "alpha": alpha, "label": f"{percent(prob)} interval"}
        if len(result) > 1:
            ax.fill_between(after, lower, upper, linewidth=0, **style)
        else:
            ax.vlines(after, lower, upper, linewidth=6, **style)
    ax.plot(after, result.mean[column], ".-", color=BLUE, label="mean")


def _draw_queries(ax: Any, result: Prediction, along: Array, column: Any) -> None:
    lower, upper = (side[column] for side in result.interval(0.9))
    ax.vlines(along, lower, upper, color=GREY, linewidth=1, label="90% interval")
    ax.plot(along, result.mean[column], "o", color=BLUE, markersize=4, label="mean")


def _by_component(result: Prediction, x: Any) -> "Figure":
    """A panel for each number of a row, as a forecast or by query."""
    past, labels = result._history, result._predictive.components[:_MOST_PANELS] or (None,)
    count = len(result) + (0 if past is None else len(past))
    along = np.arange(count) if x is None else np.asarray(x)
    if along.shape != (count,):
        what = "queries" if past is None else "rows in the history and the forecast together"
        raise ModelError(f"x has {along.size:,} values, but there are {count:,} {what}.")
    figure, axes = panels(result, Prediction, len(labels))
    for place, (ax, label) in enumerate(zip(axes, labels, strict=True)):
        column = np.s_[:] if label is None else np.s_[:, place]
        if past is None:
            _draw_queries(ax, result, along, column)
        else:
            _draw_fan(ax, result, past, along, column)
        if x is None:
            ax.locator_params("x", integer=True, min_n_ticks=1)
        name = getattr(x, "name", None) or ("query" if past is None else "time")
        ax.set(xlabel=plain(name), title="" if label is None else plain(label))
    axes[0].set_ylabel("prediction" if past is None else "series and forecast")
    entries = axes[0].get_legend_handles_labels()
    figure.legend(*entries, loc="outside right upper", frameon=False, fontsize="small")
    return figure


def _inputs(result: Prediction) -> tuple[dict[str, Array], Mapping[str, Array], Array | None, str]:
    """The query's numbers and dates by name, and then those of `Fit._data_of`."""
    if not (origin := result._origin):
        return {}, {}, None, "prediction"
    trained, y, name = origin.source._data_of(origin.query.variable)
    given = origin.query.inputs
    if given is None:
        given = trained
    elif not has_names(given):
        given = dict.fromkeys(trained, given) if len(trained) == 1 else {}
    columns = {str(key): np.asarray(given[key]) for key in given}
    fitting = (
        k for k, x in columns.items() if x.shape == (len(result),) and x.dtype.kind in "iufM"
    )
    return {key: columns[key] for key in fitting}, trained, y, name


def _varying(result: Prediction, inputs: Mapping[str, Array]) -> str | None:
    """The one input that varies, if the prediction is a function of it."""
    names = [name for name, x in inputs.items() if len(np.unique(x)) > 1]
    if len(names) != 1 or not getattr(result._predictive, "separable", True):
        return None
    _, first, places = np.unique(inputs[names[0]], return_index=True, return_inverse=True)
    values = result.probs if result.classes else result.mean
    is_function = result.rule == "gibbs" or np.allclose(values, values[first][places])
    return names[0] if is_function else None


def _draw_data(ax: Any, x: Array, y: Array, along: Array) -> None:
    rows = subsample_rows(len(y))
    x = as_dates(x) if along.dtype.kind == "M" else x
    style = {"color": "black", "alpha": 0.6 if len(rows) < 300 else 0.2, "linewidth": 0}
    ax.scatter(x[rows], y[rows], 12, label="data", **style)


def as_dates(days: Array) -> Array:
    return np.round(days * 86_400e6).astype("datetime64[us]")


def prediction(result: Prediction, x: Any = None) -> "Figure":
    """The mean with its 90% bands, or the class probabilities, along an input and over the data.

    A forecast is drawn as a fan after the end of its history. A row of several numbers gets a
    panel for each of the first four.

    Args:
        result: A `Prediction`.
        x: An input's name, or a number for each query. By default it is the input that varies or,
            if several do, the number of the query. For a forecast, a number or a date for each
            row of the history and then of the forecast.

    Example:
        >>> import bayespp as bp
        >>> x, y = [0, 1, 2, 3, 4, 5, 6], [0.1, 1.2, 1.9, 3.2, 3.9, 5.1, 5.8]
        >>> line = bp.models.polynomial(x, y, 1)
        >>> figure = bp.plots.prediction(bp.fit(line).predict(x))
    """
    expect(result, Prediction)
    is_by_row = result._predictive.components or (
        result._history is not None and not result.classes
    )
    inputs, trained, y, target = _inputs(result)
    name = x if isinstance(x, str) else ""
    if x is None and not is_by_row:
        name = _varying(result, inputs) or ""
    if name:
        checks.one_of("x", name, inputs)
    x = pd.Series(inputs[name], name=name) if name else matched("x", x, result._indexes)
    if is_by_row:
        return _by_component(result, x)
    figure, (ax,) = panels(result, Prediction, 1)
    along = inputs[name] if name else np.arange(len(result)) if x is None else checks.column("x", x)
    if len(along) != len(result):
        raise ModelError(f"x has {len(along):,} values, but there are {len(result):,} queries.")
    order = np.argsort(along)
    ranked = bool(result.classes) and x is None and len(result) > _MOST_UNSORTED
    if ranked:
        order = np.lexsort((-result.probs.max(axis=1), result.probs.argmax(axis=1)))
    if result.classes:
        below = np.zeros(len(result))
        for label, shares in zip(result.classes, result.probs[order].T, strict=True):
            if x is not None:
                ax.plot(along[order], shares, label=f"P({plain(label)})")
            else:
                edges = np.arange(len(result) + 1) - 0.5
                ax.stairs(
                    below + shares, edges, baseline=below, fill=True, label=f"P({plain(label)})"
                )
            below = below + shares
        ax.set(ylabel="probability", ylim=(0, 1))
    elif x is None:
        _draw_queries(ax, result, along, np.s_[:])
    else:
        draw_bands(ax, along, result, "mean")
        if name in trained and y is not None and trained[name].shape == y.shape:
            _draw_data(ax, trained[name], y, along)
    if x is None:
        ax.locator_params("x", integer=True, min_n_ticks=1)
        ax.set_xlabel("queries, sorted" if ranked else "query")
    else:
        ax.set_xlabel(plain(getattr(x, "name", None) or "x"))
    ax.set_ylabel("probability" if result.classes else plain(target))
    figure.legend(loc="outside right upper", frameon=False, fontsize="small")
    return figure
