"""Climbing from many starts at once, by limited-memory BFGS."""

from collections.abc import Callable

import numpy as np

from bayespp._core.arrays import Array
from bayespp._numerics.target import Terms

_MEMORY = 6
# The line search tries all these multiples of the step together, which costs little more than one.
_LENGTHS = np.array([1 / 4096, 1 / 64, 1 / 8, 0.4, 1, 2.5, 8, 64])
_USUAL = (1, 2.5)
_LEAST_GAIN = 10  # times the difference step, in nats; a step that gains less has stalled


def _dot(a: Array, b: Array) -> Array:
    return np.einsum("ij,ij->j", a, b)


def slopes_along(
    terms: Terms, x: Array, weights: Array, axes: Array, heights: Array | None = None
) -> Array:
    """The derivatives along the columns of `axes`, by differences if there is no gradient.

    Given the `heights` at x, the differences are one-sided, which is enough for a climb.
    """
    if terms.gradient:
        return np.nan_to_num(axes.T @ terms.gradient(x, weights), posinf=0, neginf=0)
    if not (count := axes.shape[1]):
        return np.zeros((0, x.shape[1]))
    sides = [axes, -axes] if heights is None else [axes]
    points = (x[:, None] + terms.difference_step * np.hstack(sides)[..., None]).reshape(len(x), -1)
    weights = np.tile(np.broadcast_to(weights, (len(weights), x.shape[1])), len(sides) * count)
    values = terms.value(points, weights).reshape(len(sides), count, -1)
    rises = (values[0] - values[1]) / 2 if heights is None else values[0] - heights
    return np.nan_to_num(rises / terms.difference_step, posinf=0, neginf=0)


def _direction(slopes: Array, history: list[tuple[Array, Array, Array]], scale: Array) -> Array:
    """The two-loop recursion. Each entry is a step, the fall in slope, and 1 / their product."""
    direction, shares = slopes.copy(), []
    for step, fall, inverse in reversed(history):
        shares.append(inverse * _dot(step, direction))
        direction -= shares[-1] * fall
    direction *= scale
    for (step, fall, inverse), share in zip(history, reversed(shares), strict=True):
        direction += step * (share - inverse * _dot(fall, direction))
    return direction


def _first_peak(heights: Array, start: Array) -> Array:
    """For each column, the first row that is a rise and is not followed by another.

    Taking the highest instead could leap over a valley, out of the basin that is being explored.
    """
    falls_next = np.vstack([heights[1:] <= heights[:-1], np.ones(heights.shape[1], dtype=bool)])
    return np.argmax((heights > start) & falls_next, axis=0)


def _heights(terms: Terms, trials: Array, weights: Array, start: Array) -> Array:
    """Where a value is costly, other lengths are tried only if the usual ones fail."""
    heights = np.full(trials.shape[1:], -np.inf)

    def fill(wanted: Array) -> None:
        if wanted.any():
            heights[wanted] = terms.value(trials[:, wanted], weights[:, wanted.nonzero()[1]])

    first = np.isin(_LENGTHS, _USUAL if terms.is_costly else _LENGTHS)[:, None]
    fill(np.broadcast_to(first, heights.shape))
    fill((_LENGTHS[:, None] < min(_USUAL)) & ~first & (heights.max(axis=0) <= start))
    still_rising = heights[max(_USUAL) == _LENGTHS][0] >= np.maximum(heights.max(axis=0), start)
    fill((_LENGTHS[:, None] > max(_USUAL)) & ~first & still_rising)
    return heights


def ascend(
    terms: Terms,
    x: Array,
    weights: Array,
    axes: Array,
    iterations: int,
    arrived: Callable[[Array, Array], Array] | None = None,
) -> Array:
    """Climb from each column of `x`, in the span of `axes`, which also set the metric.

    A column stops once it has `arrived`, by its point and its height.
    """
    if not axes.size:
        return x
    end = x.copy()
    active: Array = np.arange(x.shape[1])
    slopes = slopes_along(terms, x, weights, axes, height := terms.value(x, weights))
    scale = 1 / (np.linalg.norm(slopes, axis=0) + 1e-150)
    history: list[tuple[Array, Array, Array]] = []
    stalls: Array = np.zeros(len(active), dtype=int)
    for _ in range(iterations):
        direction = _direction(slopes, history, scale)
        trials = x[:, None] + (axes @ direction)[:, None] * _LENGTHS[:, None]
        heights, columns = _heights(terms, trials, weights, height), np.arange(len(active))
        best = _first_peak(heights, height)
        rose = heights[best, columns] > height
        gain = np.where(rose, heights[best, columns] - height, 0)
        x = np.where(rose, trials[:, best, columns], x)
        height = np.where(rose, heights[best, columns], height)
        end[:, active] = x

        step = direction * np.where(rose, _LENGTHS[best], 0)
        new_slopes = slopes_along(terms, x, weights, axes, height)
        fall, slopes = slopes - new_slopes, new_slopes
        concave = _dot(step, fall) > 0
        # Where the density is not concave, forget the past and repeat the length that worked.
        length = np.linalg.norm(direction, axis=0) * _LENGTHS[best]
        steepest = length / (np.linalg.norm(slopes, axis=0) + 1e-150)
        scale = np.where(concave, _dot(step, fall) / _dot(fall, fall), steepest)
        history = [*history[1 - _MEMORY :], (step, fall, 1 / _dot(step, fall))]
        history = [(s, f, np.where(concave, inverse, 0)) for s, f, inverse in history]

        stalls = np.where(
            (gain < _LEAST_GAIN * terms.difference_step) & (best < len(_LENGTHS) - 1), stalls + 1, 0
        )
        going = (stalls < 2) & np.isfinite(scale)
        if not (going := going & ~arrived(x, height) if arrived else going).all():
            if not going.any():
                break
            state = (active, x, weights, height, slopes, scale, stalls)
            active, x, weights, height, slopes, scale, stalls = (a[..., going] for a in state)
            history = [(s[:, going], f[:, going], inverse[going]) for s, f, inverse in history]
    return end
