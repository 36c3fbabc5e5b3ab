"""Plots of model comparisons."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.interfaces.family import Curve
from bayespp._selection.comparison.result import Comparison
from bayespp._selection.marginal_likelihood.jobs import evidence
from bayespp.plots._predictions import draw_bands
from bayespp.plots._scores import draw_ppc
from bayespp.plots._style import BLUE, ORANGE, expect, panels, plain, shortened
from bayespp.plots._terms import draw_terms

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_MARKERS = 5000


def _shared_curve(result: Comparison) -> Curve | None:
    first, *others = (score.fit.model._family.curve for score in result.scores.values())
    shared = first and all(p and np.array_equal(p.x, first.x) for p in others)
    return first if shared and not result.failures else None


def _as_dates(days: Array) -> Array:
    return np.round(days * 86_400e6).astype("datetime64[us]")


def _draw_curve(ax: Any, result: Comparison, curve: Curve) -> None:
    grid = np.linspace(curve.x.min(), curve.x.max(), 200)
    average, shown = result.predict(grid), _as_dates if curve.dated else np.asarray
    draw_bands(ax, shown(grid), average, f"average over {result._noun}s")
    every = max(1, len(curve.x) // _MOST_MARKERS)
    size = 4 if len(curve.x) < 200 else 1.5
    ax.plot(
        shown(curve.x[::every]),
        curve.y[::every],
        "o",
        color="black",
        markersize=size,
        alpha=0.7 if len(curve.x) < 1000 else 0.25,
    )
    target = f"P({curve.names[1]} = {average.classes[1]})" if average.classes else curve.names[1]
    ax.set(xlabel=plain(curve.names[0]), ylabel=plain(target), title="Data and fit")
    if curve.dated:
        from matplotlib import dates

        ax.xaxis.set_major_locator(locator := dates.AutoDateLocator(minticks=3, maxticks=6))
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
    ax.legend(edgecolor="none", fontsize="small")


def comparison(result: Comparison) -> "Figure":
    """Each model's score and weight.

    Polynomials add the data and the averaged fit. A winner that misses the data adds its check.
    Of many models, the leading ones are shown. The result of `select_terms` shows which terms
    these have, and each term's probability.

    Args:
        result: A `Comparison`.

    Returns:
        A matplotlib figure, which names any doubts across its top.

    Raises:
        ModelError: The result is not a `Comparison`.

    Example:
        >>> import bayespp as bp
        >>> x, y = [0, 1, 2, 3, 4, 5, 6], [0.1, 1.2, 1.9, 3.2, 3.9, 5.1, 5.8]
        >>> figure = bp.plots.comparison(bp.select_polynomial(x, y, 3))
    """
    expect(result, Comparison)
    if hasattr(result, "inclusion"):
        return draw_terms(result)
    curve, check = _shared_curve(result), result.predictive_check
    misses = check is not None and not check.passed
    columns = 3 if curve else 2
    figure, axes = panels(result, Comparison, columns, 2 if misses else 1)
    shown, criterion = result._shown, result._criterion
    table = result.table.iloc[list(map(list(result.model_prior).index, shown))]
    score, error = next(iter(criterion.columns)), criterion.error_column
    places, labels = np.arange(len(table)), [shortened(label, 30) for label in shown]
    errors = 2 * table[error].fillna(0) if error else None
    line = "o-" if result._ordered else "o"
    axes[0].errorbar(places, table[score].replace(-np.inf, np.nan), errors, fmt=line, color=BLUE)
    axes[0].set(ylabel=criterion.axis_label, title=criterion.name)
    top = [not result.failures and label == result.best for label in shown]
    axes[1].bar(places, table["weight"], color=np.where(top, ORANGE, BLUE))
    title = "Incomplete" if result.failures else criterion.weights_title
    axes[1].set(ylabel=criterion.weight_name, ylim=(0, 1), title=title)
    slanted = sum(map(len, labels)) > 36 and not result._ordered
    every = 1 + len(places) // 14 if result._ordered else 1
    for ax in axes[:2]:
        style = {"rotation": 30 if slanted else 0, "ha": "right" if slanted else "center"}
        ax.set_xticks(places[::every], labels[::every], **style)
        ax.set(xlabel=result._noun, xlim=(-0.6, len(places) - 0.4))
    if len(shown) < len(result.model_prior):
        axes[0].set_title(f"{criterion.name}: the best {len(shown)} of {len(result.model_prior):,}")
    if curve:
        _draw_curve(axes[2], result, curve)
    if check and misses:
        draw_ppc(axes[columns:], check)
        for ax in axes[columns + 2 :]:
            ax.remove()
    return figure


def occam(
    models: Mapping[Any, Callable[[Any], Any]], data_sets: Sequence[Any], observed: Any = None
) -> "Figure":
    """Each model's evidence across the possible data sets, after MacKay (2003, figure 28.3).

    Args:
        models: By label, a function that takes a data set and returns the model of it.
        data_sets: The data sets, in the order in which to draw them.
        observed: The one to mark.

    Returns:
        A matplotlib figure.

    Raises:
        ModelError: `models` is not a dict of functions.

    Example:
        >>> import bayespp as bp
        >>> builders = {"any bias": lambda heads: bp.models.beta_binomial(heads, 10)}
        >>> figure = bp.plots.occam(builders, range(11), observed=7)

    References:
        MacKay (2003), Information Theory, Inference, and Learning Algorithms, chapter 28.
    """
    if not (isinstance(models, Mapping) and all(map(callable, models.values()))):
        raise ModelError("occam takes a dict of functions, each from a data set to its model.")
    data_sets = list(data_sets)
    numbered = all(np.ndim(data) == 0 and not isinstance(data, str) for data in data_sets)
    places = data_sets if numbered else range(len(data_sets))
    figure, (ax,) = panels(None, object, 1)
    for label, build in models.items():
        heights = np.exp([evidence(build(data), random_seed=0).log_evidence for data in data_sets])
        (line,) = ax.step(places, heights, where="mid", label=f" {plain(label)}")
        ax.fill_between(places, heights, step="mid", color=line.get_color(), alpha=0.15)
    for place, data in zip(places, data_sets, strict=True):
        if observed is not None and np.array_equal(data, observed):
            ax.axvline(place, color="black", linestyle="--", linewidth=0.8, label=" observed")
    ax.locator_params("x", integer=True)
    ax.set(xlabel="data set", ylabel="evidence, P(data | model)", ylim=(0, None))
    ax.legend(frameon=False)
    return figure
