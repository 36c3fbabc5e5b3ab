"""Plots of fits."""

import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

from bayespp._core.errors import ModelError
from bayespp._inference.fitted import Fit
from bayespp._inference.summaries import element_name
from bayespp._numerics.angles import near
from bayespp._selection.marginal_likelihood.result import Evidence
from bayespp.plots._style import BLUE, expect, mark_doubts, panels, plain

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_BARS, _MOST_DENSITIES, _MOST_ROWS = 15, 12, 40
_LONGEST_TITLE, _STEMS = 28, 500


def _bars(result: Fit, values: dict[str, float], label: str) -> "Figure":
    figure, (ax,) = panels(result, Fit, 1, height=1.2 + 0.3 * len(values))
    bars = ax.barh(range(len(values)), list(values.values()), color=BLUE)
    ax.bar_label(bars, fmt="%.3g", padding=3, fontsize="small")
    ax.set_yticks(range(len(values)), list(map(plain, values)))
    ax.set(xlabel=label, ylim=(len(values) - 0.5, -0.5))
    ax.margins(x=0.15)
    return figure


def modes(result: Fit | Evidence) -> "Figure":
    """The posterior along each rough parameter, over its whole range and in the leading mode.

    Args:
        result: An `Evidence` that lists `modes`, or its `fit`.

    Raises:
        ModelError: The result lists no modes.

    Example:
        >>> import bayespp as bp
        >>> import numpy as np
        >>> import pymc as pm
        >>> t = np.array([0.0, 3.1, 7.7, 19.2, 33.4, 41.9, 58.3, 77.1])
        >>> with pm.Model() as model:
        ...     wave = pm.math.sin(pm.Uniform("frequency", 0, 9) * t)
        ...     _ = pm.Normal("y", wave, 0.6, observed=np.sin(2 * t))
        >>> figure = bp.plots.modes(bp.evidence(model, random_seed=1))
    """
    fit = result._fit if isinstance(result, Evidence) else result
    expect(fit, Fit)
    if not (leading := fit._leading):
        raise ModelError("Only the evidence of a model with very many peaks lists modes.")
    figure, axes = panels(result, type(result), 2, len(leading.rough), height=2.8)
    for (name, index, ends), (whole, close) in zip(leading.rough, axes.reshape(-1, 2), strict=True):
        values, label = leading.draws.variables[name][index], plain(element_name(name, index))
        counts, edges = np.histogram(np.r_[values, ends], _STEMS)
        counts = np.histogram(values, edges)[0]
        places = ((edges[1:] + edges[:-1]) / 2)[counts > 0]
        whole.vlines(places, 0, counts[counts > 0] / len(values), color=BLUE)
        whole.set(xlabel=label, ylabel="share of the mass", xlim=edges[[0, -1]], yscale="log")
        whole.set_ylim(0.5 / len(values), 1.3)
        close.hist(values[leading.ranks == 0], "auto", color=BLUE)
        close.set(xlabel=label, yticks=[], title=f"leading mode: {fit.modes[0]['share']:.1%}")
        close.ticklabel_format(axis="x", useOffset=False)
        close.locator_params("x", nbins=3)
    return figure


def posterior(result: Fit) -> "Figure":
    """Each parameter's posterior with its 90% interval, by ArviZ. A point fit gets bars.

    Example:
        >>> import bayespp as bp
        >>> coin = bp.models.beta_binomial(7, 10, alpha=2, beta=2)
        >>> figure = bp.plots.posterior(bp.fit(coin))
    """
    expect(result, Fit)
    if leading := result._summary.shares(_MOST_BARS):
        return _bars(result, leading, "posterior probability")
    # Long vectors come last, so that they cannot crowd out the rest.
    elements = sorted(result._summary.printed(), key=lambda e: np.size(result.mean[e[1]]) > 20)
    elements = elements[:_MOST_ROWS]
    if result._is_point or not elements:
        values = {label: np.asarray(result.mean[name])[i] for label, name, i in elements}
        return _bars(result, dict(list(values.items())[:_MOST_BARS]), "estimate")
    import arviz_plots
    from arviz_base import from_dict
    from arviz_base.labels import MapLabeller

    source = result._posterior.idata()["posterior"]
    draws = {
        plain(label): source[name].transpose(..., "chain", "draw").values[index] * 1
        for label, name, index in elements
    }
    for label, name, index in elements:
        if name in getattr(getattr(result._posterior, "graph", None), "angles", ()):
            draws[plain(label)] = near(draws[plain(label)], np.asarray(result.mean[name])[index])
    draws = {label: x for label, x in draws.items() if np.ptp(x)} or draws
    names = {f"v{place}": label for place, label in enumerate(draws)}  # ArviZ forbids some labels
    renamed = {name: draws[label] for name, label in names.items()}
    idata = from_dict({"posterior": renamed}, sample_dims=["chain", "draw"])
    shared: dict[str, Any] = {"backend": "matplotlib", "ci_kind": "eti", "point_estimate": "mean"}
    shared |= {"labeller": MapLabeller(dict[Any, Any](names)), "sample_dims": ["chain", "draw"]}
    if len(draws) <= _MOST_DENSITIES and max(map(len, draws)) <= _LONGEST_TITLE:
        columns = min(len(draws), 3 if len(draws) in (5, 6, 9) else 4)
        size = max(3 * columns, 5), 0.4 + 2.2 * -(-len(draws) // columns)
        layout = {"figsize": size, "layout": "constrained"}
        plot = arviz_plots.plot_dist(
            idata, ci_prob=0.9, col_wrap=columns, figure_kwargs=layout, **shared
        )
        for ax in plot.viz["figure"].item().axes:
            ax.locator_params("x", nbins=4)
    else:
        layout = {"figsize": (8, 1.2 + 0.22 * len(draws)), "layout": "constrained"}
        with warnings.catch_warnings():  # ArviZ's own use of xarray, which no user can mend
            warnings.filterwarnings("ignore", "Dataset.to_array", FutureWarning)
            plot = arviz_plots.plot_forest(
                idata, combined=True, ci_probs=(0.5, 0.9), figure_kwargs=layout, **shared
            )
        plot.viz["figure"].item().axes[0].set_xticks([])
        plot.viz["figure"].item().axes[-1].set_xlabel("mean, with 50% and 90% intervals")
    return mark_doubts(plot.viz["figure"].item(), result)
