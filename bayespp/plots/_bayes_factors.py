"""Plots of single Bayes factors: of a hypothesis, and against the prior."""

from typing import TYPE_CHECKING, Any

import numpy as np

from bayespp._core.results.text import ratio
from bayespp._selection.hypotheses.result import Hypothesis
from bayespp._selection.sensitivity.result import PriorSensitivity
from bayespp.plots._style import BLUE, GREEN, GREY, ORANGE, panels, shortened

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def draw_test(result: Any) -> "Figure":
    """The effect before and after the data."""
    from scipy import ndimage

    figure, (ax,) = panels(result, type(result), 1)
    plan, draws = result._plan, result.effect._posterior._many[result._effect_name]
    low, high = np.quantile(draws, [0.0005, 0.9995])
    counts, edges = np.histogram(draws, 150, (low, high))
    heights = ndimage.gaussian_filter1d(counts / len(draws) / np.diff(edges), 3, mode="nearest")
    ax.fill_between(
        edges[:-1] + np.diff(edges) / 2, heights, color=BLUE, alpha=0.5, label="posterior"
    )
    ends = min(low, plan.null), max(high, plan.null)
    x = ends[0] + np.ptp(ends) * np.linspace(-0.4, 1.4, 400)
    if plan.prior:
        with np.errstate(all="ignore"):
            is_allowed = np.isin(np.sign(x - plan.null), plan.signs)
            prior = plan.prior(x, result._scale) * is_allowed * 2 / len(plan.signs)
        inside = np.abs(x) < 1 if result._effect_name == "correlation" else prior >= 0
        ax.plot(x[inside], prior[inside], "--", color=GREY, label="prior")
    ax.axvline(plan.null, color=ORANGE, linewidth=1, label="the null")
    factor = ratio(result.log_bayes_factor("effect", "null"))
    ax.set(xlabel=result._effect_in_words, ylabel="density", ylim=(0, 1.3 * heights.max()))
    ax.set_title(f"Bayes factor for an effect: {factor}")
    ax.legend(frameon=False, fontsize="small")
    return figure


def hypothesis(result: Hypothesis) -> "Figure":
    """The probability or the density of a hypothesis, before and after the data.

    Example:
        >>> import bayespp as bp
        >>> coin = bp.models.beta_binomial(7, 10)
        >>> figure = bp.plots.hypothesis(bp.hypothesis(coin, "p > 0.5"))
    """
    figure, (ax,) = panels(result, Hypothesis, 1, height=2.0)
    values = [result.prior, result.posterior]
    bars = ax.barh(["before the data", "after"], values, color=[GREY, BLUE])
    ax.bar_label(bars, list(map(ratio, result._logs)), padding=3)
    ax.set(xlabel="density" if result._is_density else "probability", ylim=(1.6, -0.6))
    ax.set_title(shortened(result.text, 60))
    ax.margins(x=0.15)
    return figure


def prior_sensitivity(result: PriorSensitivity) -> "Figure":
    """The Bayes factor against the prior setting, with the settings at which the verdict flips.

    Example:
        >>> import bayespp as bp
        >>> def effect(sd):
        ...     return bp.models.normal_known_variance([0.6] * 25, 1, 0, sd)
        >>> curve = bp.prior_sensitivity(effect, [1, 10, 100], rival=effect(1e-9))
        >>> figure = bp.plots.prior_sensitivity(curve)
    """
    figure, (ax,) = panels(result, PriorSensitivity, 1)
    table = result.table
    ax.axhspan(
        -np.log(3), np.log(3), color=GREY, alpha=0.15, linewidth=0, label="odds below 3 to 1"
    )
    ax.axhline(0, color=GREY, linewidth=0.8)
    errors = 2 * table["mcse"].fillna(0)
    known = list(zip(table["setting"], table["log_bayes_factor"], strict=True))
    ax.plot(*np.transpose(sorted(known + [(flip, 0) for flip in result.flips])), color=BLUE)
    ax.errorbar(table["setting"], table["log_bayes_factor"], errors, fmt="o", color=BLUE)
    for flip in result.flips:
        ax.axvline(flip, color=ORANGE, linestyle="--", label=f"flips at {flip:.3g}")
    labels = result._labels
    for place, default in enumerate(labels.defaults):
        name = None if place else f"default, {' and '.join(f'{x:.3g}' for x in labels.defaults)}"
        ax.axvline(default, color=GREEN, linestyle=":", label=name)
    if table["setting"].max() > 20 * table["setting"].min() > 0:
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter("{x:g}")
    ax.set(xlabel=labels.setting, ylabel="log Bayes factor (nats)")
    ax.set_title(f"{shortened(labels.model, 60)}\nagainst {shortened(labels.rival, 52)}", size=10)
    itself = ax.secondary_yaxis("right")
    itself.yaxis.set_major_formatter(lambda value, _: ratio(value))
    itself.set_ylabel("Bayes factor")
    ax.legend(frameon=False, fontsize="small")
    return figure
