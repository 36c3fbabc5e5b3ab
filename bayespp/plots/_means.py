"""The plot of marginal means."""

from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from bayespp._core.interfaces.predictive import subsample_rows
from bayespp._core.results.text import percent
from bayespp._selection.means.grid import label
from bayespp._selection.means.result import MarginalMeans
from bayespp.plots._style import BLUE, GREEN, GREY, ORANGE, panels, plain, shortened

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_COLOURS = (BLUE, ORANGE, GREEN, "#cc79a7", "#e69f00", "#56b4e9", GREY, "black")
_MARKERS = "osD^vP"
_MOST_TICKS = 40


def _draw_data(ax: Any, grid: Any, rows: Any, shift: float, colour: str) -> None:
    """The rows themselves or, for a yes/no response and a factor, the share in each cell."""
    variable, y = grid.names[0], grid.predictor.observed[rows]
    x, style = grid.predictor.data[variable].to_numpy()[rows], {"color": colour, "linewidth": 0}
    if not grid.is_numeric:
        places = {level: place for place, level in enumerate(grid.values[variable])}
        x = np.array([places.get(level, np.nan) for level in x]) + shift
        if np.isin(grid.predictor.observed, (0, 1)).all():
            seen = np.unique(x[np.isfinite(x)])
            ax.plot(seen - 0.06, [y[x == each].mean() for each in seen], "x", color=colour)
            return
        x += np.random.default_rng(0).uniform(-0.06, 0.06, len(x))
    some = subsample_rows(len(x))
    ax.scatter(x[some], y[some], 12, alpha=0.3 if len(some) < 300 else 0.12, **style)


def marginal_means(result: MarginalMeans) -> "Figure":
    """The means with their intervals, over the data. Each level of `by` has a line.

    Example:
        >>> import bayespp as bp
        >>> data = {"feed": list("aaaabbbb"), "gain": [1.1, 0.7, 1.4, 0.8, 3.2, 2.9, 2.7, 3.2]}
        >>> fit = bp.fit(bp.models.regression("gain ~ feed", data))
        >>> figure = bp.plots.marginal_means(bp.marginal_means(fit, "feed"))
    """
    figure, (ax,) = panels(result, MarginalMeans, 1, height=4)
    grid, table = result._grid, result.table
    (variable, *by), data = grid.names, grid.predictor.data
    values = grid.values[variable]
    classes, factors = grid.predictor.classes, [x for x in by if x in grid.levels]
    lines = len(each := list(product(result._families, range(len(classes) or 1))))
    for line, (places, kind) in enumerate(each):
        cells, own = table.iloc[places * (len(classes) or 1) + kind], grid.cells.iloc[places[0]]
        levels = [values.index(x) for x in grid.cells[variable].iloc[places]]
        name = ", ".join(map(label, [*(own[x] for x in by), *classes[kind : kind + 1]]))
        colour = _COLOURS[line % len(_COLOURS)]
        shift = (line - (lines - 1) / 2) * min(0.2, 0.7 / lines)
        style = {"color": colour, "label": f" {shortened(name, 30)}", "zorder": 3}
        if not classes and (len(factors) == len(by) or not line):
            rows = np.all([np.ones(len(data)), *(data[x] == own[x] for x in factors)], axis=0)
            rows |= len(factors) < len(by)
            _draw_data(ax, grid, rows, shift, colour if len(factors) == len(by) else GREY)
        if grid.is_numeric and len(values) > 1:
            x, cells = np.sort(values), cells.iloc[np.argsort(values)]
            ax.fill_between(x, cells["lower"], cells["upper"], color=colour, alpha=0.2, linewidth=0)
            ax.plot(x, cells["mean"], **style)
        else:
            x = np.asarray(values) if grid.is_numeric else np.add(levels, shift)
            ax.vlines(x, cells["lower"], cells["upper"], color=colour, linewidth=2, zorder=3)
            ax.plot(x, cells["mean"], _MARKERS[line % len(_MARKERS)] + "-" * bool(by), **style)
    if not grid.is_numeric:
        every, labels = 1 + len(values) // _MOST_TICKS, [shortened(label(x), 20) for x in values]
        tilt = {"rotation": 40, "ha": "right"} if sum(map(len, labels)) > 45 else {}
        ax.set_xticks(range(len(values))[::every], labels[::every], **tilt)
        ax.set_xlim(-0.6, len(values) - 0.4)
    if named := table.index.names[1:]:
        figure.legend(
            title=plain(", ".join(map(str, named))), loc="outside right upper", frameon=False
        )
    title = (
        f"Marginal means with {percent(result.prob)} intervals{', and the data' * (not classes)}"
    )
    ax.set(xlabel=plain(variable), ylabel=plain(grid.predictor.response), title=title)
    return figure
