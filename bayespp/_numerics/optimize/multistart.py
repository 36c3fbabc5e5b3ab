"""Gradient ascent from many starting points at once."""

from collections.abc import Callable

import numpy as np

from bayespp._core.arrays import Array


def multistart_ascent(
    value: Callable[[Array], Array],
    gradient: Callable[[Array, Array], Array],
    x: Array,
    steps: int = 25,
    arrived: Callable[[Array], Array] | None = None,
) -> tuple[Array, Array]:
    """Gradient ascent for every column at once, with the steps of Barzilai and Borwein (1988).

    The `gradient` gets points with their values. Columns that have `arrived` are dropped.
    """
    lower, upper = np.quantile(x, [0.16, 0.84], axis=1, keepdims=True)
    scales = (upper - lower) / 2
    slope = np.nan_to_num(scales * gradient(x, height := value(x)))
    length = 0.5 / (np.linalg.norm(slope, axis=0) + 1e-300)
    for _ in range(steps):
        step = length * slope
        moved = x + scales * step
        new_slope = scales * gradient(moved, new_height := value(moved))
        better = (new_height > height) & np.isfinite(new_slope).all(axis=0)
        bend = np.einsum("ij,ij->j", step, slope - new_slope)
        secant = np.where(bend > 0, np.einsum("ij,ij->j", step, step) / bend, 3 * length)
        length = np.where(better, secant, np.fmin(secant, length / 2))
        x, slope = np.where(better, moved, x), np.where(better, new_slope, slope)
        height = np.where(better, new_height, height)
        if arrived:
            going = ~arrived(x)
            x, slope, height, length = (a.compress(going, -1) for a in (x, slope, height, length))
            if not going.any():
                break
    return x, height
