"""Plots of model comparisons."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bayespp._core.errors import ModelError
from bayespp._selection.comparison.result import Comparison
from bayespp._selection.default_tests.result import DefaultTest
from bayespp._selection.marginal_likelihood.jobs import evidence
from bayespp._selection.ppc import PredictiveCheck
from bayespp._selection.terms.result import TermSelection
from bayespp.plots._bayes_factors import draw_test
from bayespp.plots._curves import draw_curves, draw_residuals, shared_curve
from bayespp.plots._scores import draw_ppc
from bayespp.plots._style import BLUE, ORANGE, expect, panels, plain, shortened
from bayespp.plots._terms import draw_terms

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _draw_scores(axes: Any, result: Comparison) -> None:
    shown, criterion = result._shown, result._criterion
    table = result.table.iloc[list(map(list(result.model_prior).index, shown))]
    score, error = next(iter(criterion.columns)), criterion.error_column
    places, labels = np.arange(len(table)), [shortened(label, 30) for label in shown]
    values = table[score].replace(-np.inf, np.nan).to_numpy()
    errors = 2 * table[error].fillna(0) if error else None
    axes[0].errorbar(places, values, errors, fmt="o", color=BLUE, markersize=5)
    is_spline = np.array([isinstance(label, str) for label in shown])
    for family in (is_spline, ~is_spline) if result._ordered else ():
        axes[0].plot(places[family], values[family], color=BLUE)
    some = (
        f": the best {len(shown)} of {count:,}"
        if (count := len(result.model_prior)) > len(shown)
        else ""
    )
    axes[0].set(ylabel=criterion.axis_label, title=criterion.name + some)
    top = [not result.failures and label == result.best for label in shown]
    axes[1].bar(places, table["weight"], color=np.where(top, ORANGE, BLUE))
    title = "Incomplete" if result.failures else criterion.weights_title
    axes[1].set(ylabel=criterion.weight_name, ylim=(0, 1), title=title)
    for ax in axes[:2]:
        _name_the_models(ax, result, labels)


def _name_the_models(ax: Any, result: Comparison, labels: list[str]) -> None:
    noun, every, style = result._noun, 1, {}
    if result._ordered:
        every = 1 + len(labels) // 14
        if result._unit != noun:
            noun, labels = "degree, then spline (s)", [x.replace("spline ", "s") for x in labels]
    elif sum(map(len, labels)) > 36:
        style = {"rotation": 30, "ha": "right"}
    ax.set_xticks(range(len(labels))[::every], labels[::every], **style)
    ax.set(xlabel=noun, xlim=(-0.6, len(labels) - 0.4))


def _failed_check(result: Comparison) -> PredictiveCheck | None:
    check = result.predictive_check
    return None if check is None or check.passed else check


def comparison_parts(result: Comparison) -> list["Figure"]:
    """The panels of `comparison` as small figures, which a page can lay out at any width."""
    if isinstance(result, TermSelection):
        return [draw_terms(result)]
    if isinstance(result, DefaultTest):
        return [draw_test(result)]
    figures = []

    def panel() -> Any:
        figure, (ax,) = panels(None, object, 1)
        figure.set_size_inches(5.0, 3.7)
        figures.append(figure)
        return ax

    if curve := shared_curve(result):
        draw_curves(panel(), result, curve)
        if not result._ordered:
            draw_residuals(panel(), result, curve)
    _draw_scores([panel(), panel()], result)
    if check := _failed_check(result):
        draw_ppc([panel(), panel()], check)
    return figures


def comparison(result: Comparison) -> "Figure":
    """Each model's score and weight.

    Models of one x add the data with their curves. A winner that misses the data adds its check.
    Of many models, the leading ones are shown. The result of `select_terms` shows which terms
    these have, and each term's probability. A test such as `t_test` shows its effect.

    Example:
        >>> import bayespp as bp
        >>> x, y = [0, 1, 2, 3, 4, 5, 6], [0.1, 1.2, 1.9, 3.2, 3.9, 5.1, 5.8]
        >>> figure = bp.plots.comparison(bp.select_polynomial(x, y, 3))
    """
    expect(result, Comparison)
    if isinstance(result, TermSelection):
        return draw_terms(result)
    if isinstance(result, DefaultTest):
        return draw_test(result)
    curve, check = shared_curve(result), _failed_check(result)
    columns = 3 if curve else 2
    figure, axes = panels(result, Comparison, columns, 2 if check else 1)
    _draw_scores(axes, result)
    if curve:
        draw_curves(axes[2], result, curve)
    if check:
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
