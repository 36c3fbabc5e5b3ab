"""Quantiles of a mixture of distributions."""

from collections.abc import Callable

import numpy as np
from scipy import special
from scipy.optimize import elementwise

from bayespp._core.arrays import Array

_PRECISION = 1e-11  # on the scale of normal scores


def solve_cdf(cdf: Callable[[Array, Array], Array], level: float, low: Array, high: Array) -> Array:
    """For each entry, the least value in [low, high] whose CDF reaches `level`.

    `cdf(values, entries)` is asked only about the entries that are still open. On the scale of
    normal scores a CDF is nearly straight, which suits a root finder.
    """

    def miss(values: Array, entries: Array) -> Array:
        return special.ndtri(cdf(values, entries).clip(1e-300, 1 - 1e-16)) - special.ndtri(level)

    low, high = np.array(low, dtype=float), np.array(high, dtype=float)
    tolerances = {"fatol": _PRECISION, "xrtol": 1e-14}
    found = elementwise.find_root(
        miss, (low, high), args=(np.arange(len(low)),), tolerances=tolerances, maxiter=200
    )
    # At a jump, the upper end of the last bracket reaches the level.
    at_an_end = np.where(found.f_bracket[0] >= 0, *found.bracket)
    return np.where(np.abs(found.f_x) <= _PRECISION, found.x, at_an_end)


def invert_cdf(cdf: Callable[[Array], Array], level: float, low: Array, high: Array) -> Array:
    """The same for a CDF that takes a value for every entry, in any shape."""
    values = np.array(high, dtype=float, order="C")
    flat = values.reshape(-1)

    def some(points: Array, entries: Array) -> Array:
        flat[entries] = points
        return np.ravel(cdf(values))[entries]

    return solve_cdf(some, level, np.ravel(low), np.ravel(high)).reshape(values.shape)


def invert_counting_cdf(
    cdf: Callable[[Array], Array], level: float, low: Array, high: Array
) -> Array:
    """The same for a distribution on the integers."""
    low, high = np.floor(low) - 1, np.ceil(high)
    for _ in range(64):
        if not (open_ := high - low > 1).any():
            break
        middle = np.floor((low + high) / 2)
        reached = cdf(middle) >= level - 1e-12
        low, high = np.where(open_ & ~reached, middle, low), np.where(open_ & reached, middle, high)
    return high
