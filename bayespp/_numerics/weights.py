"""Importance weights: their effective size, and resampling by them."""

import numpy as np

from bayespp._core.arrays import Array


def kish_ess(weights: Array) -> float:
    """Kish's effective sample size: (sum of weights)^2 / (sum of squared weights)."""
    return float(weights.sum() ** 2 / (weights @ weights))


def systematic_resample(rng: np.random.Generator | None, weights: Array, count: int) -> Array:
    """Indices in proportion to `weights`, from one uniform draw, or from 1/2 without `rng`."""
    cumulative = np.cumsum(weights)
    marks = ((rng.random() if rng else 0.5) + np.arange(count)) / count * cumulative[-1]
    return np.searchsorted(cumulative, marks)


def thin(weights: Array, count: int) -> tuple[Array, Array]:
    """At most `count` indices with new weights that sum to one (Fearnhead and Clifford 2003).

    The heaviest keep their own weights. An even sample of the others shares the rest.
    """
    order = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
    ranked = weights[order] / weights.sum()
    if len(order) <= count:
        return order, ranked
    share = np.cumsum(ranked[::-1])[::-1][:count] / np.arange(count, 0, -1)
    kept = int(np.argmax(ranked[:count] <= share))
    light = np.sort(order[kept:])
    sampled = light[systematic_resample(None, weights[light], count - kept)]
    return np.r_[order[:kept], sampled], np.r_[ranked[:kept], np.full(count - kept, share[kept])]
