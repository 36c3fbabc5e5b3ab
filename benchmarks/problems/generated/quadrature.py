"""Adaptive Clenshaw-Curtis quadrature of log densities, which raises unless it converges."""

from functools import cache
from typing import NamedTuple

import numpy as np


class Rule(NamedTuple):
    order: int
    tolerance: float  # For each panel's gap to the rule of half the order, relative to the total.
    seen: list | None = None  # Gets each value of the outer variable, over its log density.


STANDARD, FINE = Rule(16, 2e-5), Rule(28, 1e-6)
CHUNK = 256  # Panels evaluated at once, few enough to stay in cache.


def ladder(anchor, width, reach):
    """Break points at the anchor and at geometric steps from `width` to `reach` on each side."""
    anchor, width, reach = (v[..., None] for v in np.broadcast_arrays(anchor, width, reach))
    rungs = int(np.clip(np.median(np.log10(reach / width)), 1, 7)) + 1
    steps = width * (reach / width) ** np.linspace(0, 1, rungs)
    return np.concatenate([anchor - steps, anchor, anchor + steps], axis=-1)


def join(*groups):
    """Put together break points that are shared (1-D) and ones that differ by row (2-D)."""
    rows = np.broadcast_shapes(*(np.shape(group)[:-1] for group in groups))
    return np.concatenate([np.broadcast_to(g, (*rows, np.shape(g)[-1])) for g in groups], axis=-1)


def _weights(order):
    """Weights on [0, 1] that integrate the Chebyshev polynomials up to this order."""
    degree = np.arange(order + 1)
    moments = np.zeros(order + 1)
    moments[::2] = 1 / (1 - degree[::2] ** 2)
    return np.linalg.solve(np.cos(np.outer(degree, degree) * np.pi / order), moments)


@cache
def _nodes(order):
    nodes = (1 - np.cos(np.arange(order + 1) * np.pi / order)) / 2
    weights, gap = _weights(order), _weights(order)
    gap[::2] -= _weights(order // 2)
    # A weightless node just inside each end gives away a peak that hides next to that end.
    at = [1, order]
    return np.insert(nodes, at, [1e-5, 1 - 1e-5]), np.insert(weights, at, 0), np.insert(gap, at, 0)


def _measure(log_f, row, low, high, order):
    """For each panel, the logs of its mass, its error, and the most an unresolved peak may hold."""
    nodes, weights, gap = _nodes(order)
    values = log_f(row[:, None], low[:, None] + (high - low)[:, None] * nodes)
    if np.isnan(values).any():
        raise ArithmeticError("The integrand is not a number.")
    values = np.maximum(values, -1e300)
    top = values.max(axis=1)
    fall, heights = top - values.min(axis=1), np.exp(values - top[:, None])
    rises = np.diff(values, axis=1) > 0
    peaked = (rises[:, :-1] & ~rises[:, 1:]).any(axis=1) & (fall > 10)
    box = top + np.log(high - low)
    mass, error = (box + np.log(np.abs(heights @ w) + 1e-300) for w in (weights, gap))
    return np.array([mass, error, np.where(peaked, box + fall, -np.inf)])


def log_integrals(log_f, breaks, rule, negligible=-np.inf):
    """Integrate exp(log_f(row, x)) across each row of break points.

    A panel is halved while its error matters, and also while it holds a sharp local maximum that
    might: a narrow mode is invisible in the density, but its logarithm slopes up towards it.
    Rows that come to less than `negligible` are only integrated roughly.
    """
    breaks = np.sort(breaks, axis=1)
    row, column = np.nonzero(np.diff(breaks, axis=1) > 0)
    fresh = np.array([row, breaks[row, column], breaks[row, column + 1]])
    panels, answers = np.empty((6, 0)), np.empty(len(breaks))
    for _ in range(120):
        parts = np.split(fresh, range(CHUNK, fresh.shape[1], CHUNK), axis=1)
        measured = [_measure(log_f, r.astype(int), a, b, rule.order) for r, a, b in parts]
        panels = np.hstack([panels, np.vstack([fresh, np.hstack(measured)])])
        row, (low, high, mass, error, hidden) = panels[0].astype(int), panels[1:]
        answers[row] = -np.inf
        np.logaddexp.at(answers, row, mass)
        # Rounding swamps the tolerance where a log density is in the billions.
        total = answers + 1e-7 * np.abs(answers)
        allowed = total + np.log(np.where(total < negligible, 0.1, rule.tolerance))
        split = (error > allowed[row]) | (hidden > allowed[row] - 5)
        if not split.any():
            break
        middle = (low + high) / 2
        fresh = np.hstack(
            [np.array([row, *ends])[:, split] for ends in ((low, middle), (middle, high))]
        )
        panels = panels[:, ~split & np.isin(row, row[split])]
        if panels.shape[1] + fresh.shape[1] > 3e6 or (fresh[1] == fresh[2]).any():
            raise ArithmeticError("The integrand is too rough.")
    else:
        raise ArithmeticError("The quadrature did not converge.")
    edges = log_f(np.arange(len(breaks))[:, None], breaks[:, [0, -1]]).max(axis=1)
    beyond = edges + np.log(breaks[:, -1] - breaks[:, 0])
    if ((beyond > total + np.log(2e-5)) & (np.logaddexp(beyond, total) > negligible)).any():
        raise ArithmeticError("There is mass beyond the last break point.")
    return answers


def integrate(log_f, breaks, rule):
    """The log of the integral of exp(log_f(x))."""

    def watched(_, x):
        values = log_f(x)
        if rule.seen is not None:
            rule.seen.append(np.array([x.ravel(), values.ravel()]))
        return values

    answer = log_integrals(watched, np.asarray(breaks)[None], rule)[0]
    if not abs(answer) < 1e7:
        raise ArithmeticError("The log integral is too large to be held to the tolerance.")
    return answer


def integrate_plane(log_f, outer_breaks, inner_breaks, rule):
    """The same for log_f(x, y), where inner_breaks(x) gives the break points in y."""
    best = -np.inf

    def marginal(grid):
        nonlocal best
        x = grid.ravel()
        breaks = join(inner_breaks(x), np.empty((len(x), 0)))
        values = log_integrals(lambda row, y: log_f(x[row], y), breaks, rule, best - 60)
        best = max(best, values.max())
        return values.reshape(grid.shape)

    # A first look at the break points tells which slices deserve care.
    marginal(np.asarray(outer_breaks))
    return integrate(marginal, outer_breaks, rule)
