"""Priors in whose tails the posterior lies. They are a sign of a second mode."""

import numpy as np

from bayespp._core.arrays import Array
from bayespp._numerics.target import Target, Terms, prior_draws

STRAINED_TAIL = 0.01  # a posterior this far out in a prior is reason to look for another mode


def _upper_tail(draws: Array, x: Array) -> Array:
    """The share of each row above x. Beyond the draws it falls exponentially, and not to zero."""
    high, higher = np.quantile(draws, [0.9, 0.99], axis=1)
    extrapolated = np.nan_to_num(0.01 * 10 ** ((higher - x[:, 0]) / (higher - high)))
    return np.maximum(np.mean(draws >= x, axis=1), np.minimum(extrapolated, 0.01))


def strained_priors(terms: Terms, prior: Array, posterior: Array, tail: float) -> list[int]:
    """The terms of the priors in whose tails the posterior lies, given draws of both.

    A variable counts if its log prior is that low, or if one of its elements is that far out.
    """
    posterior = posterior[:, :: max(1, posterior.shape[1] // 200)]
    typical = np.median(terms.each(posterior), axis=1, keepdims=True)
    lower_density = np.mean(terms.each(prior) <= typical, axis=1)
    middle = np.median(posterior, axis=1, keepdims=True)
    further_out = 2 * np.minimum(_upper_tail(prior, middle), _upper_tail(-prior, -middle))
    return [
        term
        for term, rows in terms.priors.items()
        if min(lower_density[term], len(rows) * further_out[rows].min()) < 2 * tail
    ]


def strained_by(
    target: Target, posterior: Array, tail: float, rng: np.random.Generator, count: int
) -> list[int]:
    """The same for a target, from `count` draws of its prior."""
    if not (terms := target.as_terms()).priors:
        return []
    terms = terms.priors_alone() if terms.priors_alone else terms
    return strained_priors(terms, prior_draws(target, rng, min(count, 1000)), posterior, tail)
