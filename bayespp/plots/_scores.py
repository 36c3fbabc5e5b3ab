"""Plots of one model's score, and of how well it fits."""

from typing import TYPE_CHECKING, Any

import numpy as np

from bayespp._selection.cv.result import MAX_PARETO_K, CrossValidation
from bayespp._selection.description_length.result import DescriptionLength
from bayespp._selection.marginal_likelihood.result import Evidence
from bayespp._selection.ppc import PredictiveCheck
from bayespp.plots._style import BLUE, GREY, ORANGE, panels, plain

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHOWN_COPIES = 25


def evidence(result: Evidence) -> "Figure":
    """Each estimator's value, against the answer and twice its Monte Carlo error.

    Example:
        >>> import bayespp as bp
        >>> coin = bp.models.beta_binomial(7, 10, alpha=2, beta=2)
        >>> figure = bp.plots.evidence(bp.evidence(coin))
    """
    figure, (ax,) = panels(result, Evidence, 1, height=2.2)
    value, error = result.log_evidence, 2 * np.nan_to_num(result.mcse)
    ax.axvspan(value - error, value + error, color=BLUE, alpha=0.15, linewidth=0)
    ax.axvline(value, color=BLUE, linewidth=0.8)
    ax.plot(list(result.estimates.values()), list(result.estimates), "o", color=BLUE)
    ax.ticklabel_format(axis="x", useOffset=False)
    ax.locator_params("x", nbins=5)
    ax.update_datalim([(value - 0.1, 0), (value + 0.1, 0)])
    ax.set(xlabel="log evidence (nats)", title=result._cell)
    ax.set_ylim(len(result.estimates) - 0.5, -0.5)
    return figure


def cross_validation(result: CrossValidation) -> "Figure":
    """Each held-out row's log density and, after importance sampling, its Pareto k.

    Example:
        >>> import bayespp as bp
        >>> x, y = [0, 1, 2, 3, 4, 5, 6], [0.1, 1.2, 1.9, 3.2, 3.9, 5.1, 5.8]
        >>> line = bp.models.polynomial(x, y, 1)
        >>> figure = bp.plots.cross_validation(bp.cross_validate(line))
    """
    shapes = getattr(result, "pareto_k", None)
    figure, axes = panels(result, CrossValidation, 1 if shapes is None else 2)
    style = {"s": 14 if len(result.pointwise) < 300 else 3, "rasterized": len(result.folds) > 5000}
    rows, unit = result.rows, "row"
    if result._by_group:
        rows, unit = np.arange(len(rows)), "group"
    axes[0].scatter(rows, result.pointwise, color=BLUE, **style)
    axes[0].set(xlabel=unit, ylabel="held-out log density", title=f"elpd {result._cell}")
    if shapes is not None:
        colours = np.where(shapes > MAX_PARETO_K, ORANGE, BLUE)
        axes[1].scatter(rows, shapes.clip(max=3), color=colours, **style)
        axes[1].axhline(MAX_PARETO_K, color=GREY, linestyle="--", linewidth=0.8)
        axes[1].set(xlabel=unit, ylabel="Pareto k", title=f"Influence of each {unit}")
    for ax in axes:
        ax.locator_params("x", integer=True, min_n_ticks=1)
    return figure


def description_length(result: DescriptionLength) -> "Figure":
    """The two parts of the code, and their total.

    Example:
        >>> import bayespp as bp
        >>> coin = bp.models.beta_binomial(7, 10, alpha=2, beta=2)
        >>> figure = bp.plots.description_length(bp.mdl(coin))
    """
    figure, (ax,) = panels(result, DescriptionLength, 1, height=2.2)
    lengths = [result.model_bits, result.data_bits, result.bits]
    names = ["hypothesis", "data, given it", "total"]
    bars = ax.barh(names, lengths, left=[0, result.model_bits, 0], color=[ORANGE, BLUE, GREY])
    ax.bar_label(bars, [f"{bits:.1f}" for bits in lengths], padding=3)
    ax.use_sticky_edges = False
    ax.margins(x=0.12)
    ax.set(xlabel="bits", ylim=(2.6, -0.6))
    return figure


def draw_ppc(axes: Any, result: PredictiveCheck) -> None:
    observed, simulated, expected, pit = result._replicas
    for index, copy in enumerate(simulated[:_SHOWN_COPIES]):
        label = None if index else "copies from the model"
        axes[0].ecdf(copy, color=BLUE, alpha=0.2, linewidth=0.8, label=label)
    axes[0].ecdf(observed, color="black", label="data")
    low, high = np.quantile(simulated, (0.005, 0.995))
    low, high = min(low, observed.min()), max(high, observed.max())
    margin = 0.05 * (high - low) or 1
    axes[0].set(xlabel="target", ylabel="share at or below", xlim=(low - margin, high + margin))
    axes[0].set_title("The data and their copies")
    axes[0].legend(frameon=False, fontsize="small", loc="lower right")
    size = 14 if len(observed) < 300 else 3
    varies = np.ptp(expected[0]) > 0
    along = expected.mean(axis=0) if varies else np.arange(len(observed))
    axes[1].scatter(along, pit[0], s=size, color=BLUE)
    axes[1].set(xlabel=plain(result._along) if varies else "row", ylabel="CDF at the observation")
    axes[1].set(ylim=(-0.02, 1.02), title="Evenly spread if the model is right")


def predictive_check(result: PredictiveCheck) -> "Figure":
    """The data among copies from the model, and where each lies in its predicted distribution.

    Example:
        >>> import bayespp as bp
        >>> x, y = [0, 1, 2, 3, 4, 5, 6], [0.1, 1.2, 1.9, 3.2, 3.9, 5.1, 5.8]
        >>> line = bp.models.polynomial(x, y, 1)
        >>> figure = bp.plots.predictive_check(bp.predictive_check(line))
    """
    figure, axes = panels(result, PredictiveCheck, 2)
    draw_ppc(axes, result)
    return figure
