"""Prior-data conflict: variables whose posterior lies far outside their prior."""

from typing import Any

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.results.diagnostics import Diagnostic, graded
from bayespp._numerics.search.strain import strained_priors
from bayespp._pymc.backend import BatchedFunction
from bayespp._pymc.engine.integral import Integral
from bayespp._pymc.model.graph import ModelGraph

_PRIOR_DRAWS, _POSTERIOR_DRAWS = 1000, 200
_RARE = 0.01
_SHARPEST, _ALONE = 1.0, 3.0  # nats above a probability of 1, and above the other values
_FAR_BELOW = 5.0  # nats; with _RARE, this is 4.1 sds of a normal prior


def _shortfall(graph: ModelGraph, term: Any, prior: Array, posterior: Array) -> float:
    """How far the typical posterior draw's log prior lies below what is rare under the prior.

    This is for the worst element, less the log of their number, since some one of many is far out.
    """
    function = BatchedFunction(graph.layout.values, [term.ravel()])
    before, after = (function(*graph.layout.unpack(x))[0] for x in (prior, posterior))
    with np.errstate(all="ignore"):
        rare = np.quantile(np.nan_to_num(before, nan=-np.inf), _RARE, axis=1, method="lower")
        return float(np.max(rare - np.median(after, axis=1)) - np.log(len(before)))


def _on_tied_values(graph: ModelGraph, x: Array) -> list[Diagnostic]:
    """A density so sharp that a value, to its given digits, would have a probability over 1."""
    for rv, data in zip(graph.observed, graph.observations.arrays, strict=True):
        values, places, counts = np.unique(data.ravel(), return_inverse=True, return_counts=True)
        if not rv.dtype.startswith("float") or not 2 < len(values) < data.size:
            continue
        function = BatchedFunction(graph.layout.values, [graph.terms[rv.name].ravel()])
        heights = np.median(
            function(*graph.layout.unpack(x[:, :: _POSTERIOR_DRAWS // 9]))[0], axis=1
        )
        if len(heights) != data.size:
            continue
        top = places[row := np.where(counts[places] > 1, heights, -np.inf).argmax()]
        excess = heights[row] + np.log(np.diff(values).min())
        may_be_an_atom = heights[row] <= 0 and top in (0, len(values) - 1)  # as of a hurdle
        is_alone = heights[row] > np.median(heights[places != top]) + _ALONE
        if excess > _SHARPEST and is_alone and not may_be_an_atom:
            message = (
                f"A part of the likelihood of {rv.name!r} has collapsed on the {counts[top]} "
                f"values that equal {values[top]:g}, so their rounding decides the answer. Keep "
                f"its spread above {np.diff(values).min():.2g}, the step of the data, or model the "
                "rounding."
            )
            return [graded("tied-values", message, excess, _SHARPEST, bad=True)]
    return []


def prior_conflicts(integral: Integral, x: Array, rng: np.random.Generator) -> list[Diagnostic]:
    """`x` are draws of the posterior."""
    graph, x = integral.graph, x[:, :: max(1, x.shape[1] // _POSTERIOR_DRAWS)]
    with np.errstate(all="ignore"):
        # Its spread lies far below its prior too, but a wider prior would make things worse.
        if not graph.cost.counts_evaluations and (collapsed := _on_tied_values(graph, x)):
            return collapsed
        prior = integral.draw(
            rng, _PRIOR_DRAWS, given=x[:, rng.integers(x.shape[1], size=_PRIOR_DRAWS)]
        )
        prior = prior[:, np.isfinite(prior).all(axis=0)]
        strained = (
            strained_priors(integral.priors.as_priors(), prior, x, _RARE) if prior.size else []
        )
    # A scale near zero is far out only on the log scale, and a vague prior only off it. A true
    # conflict shows both with the Jacobian and without.
    sizes = {
        name: min(
            _shortfall(graph, terms[name], prior, x)
            for terms in (graph.terms, graph.terms_without_jacobian)
        )
        for name in (integral.priors.names[term] for term in strained)
        if name in [parameter.name for parameter in integral.drawable]
    }
    names = [name for name, size in sizes.items() if size > _FAR_BELOW]
    if not names:
        return []
    message = (
        f"The posterior of {', '.join(map(repr, names))} lies far outside its prior, so that prior "
        "drives any Bayes factor. Check the units of the data, and standardise them or widen it."
    )
    return [graded("prior-conflict", message, max(sizes.values()), _FAR_BELOW, bad=False)]
