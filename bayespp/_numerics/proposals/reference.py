"""A proper distribution to start from, for coordinates whose prior cannot be drawn from."""

from collections.abc import Callable

import numpy as np

from bayespp._core.arrays import Array
from bayespp._numerics.optimize.newton import Mode
from bayespp._numerics.proposals.mixture import Mixture, lower_factor, student_t

_DOF = 3.0
_WIDENING = 2.0
_DISTANCES = 2.0 ** np.arange(-60, 100)


def _reach(value: Callable[[Array], Array], x: Array, direction: Array) -> float:
    """The distance from x at which the log density has fallen by 1, or inf if the mass diverges."""
    values = value(x[:, None] + direction[:, None] * _DISTANCES)
    fallen = values < value(x[:, None])[0] - 1
    if not fallen.any():
        return np.inf
    reach = _DISTANCES[np.argmax(fallen)]
    # The furthest stretch that floating point can evaluate must decay faster than 1 / distance.
    usable = np.flatnonzero(np.isfinite(values) & (np.abs(values) < 1e10))
    if len(usable) >= 3 and usable[-1] == usable[-3] + 2:
        slope = (values[usable[-2]] - values[usable[-3]]) / np.log(2)
        far = _DISTANCES[usable[-1]] >= 32 * min(reach, 8 / np.abs(direction).max())
        if (
            far
            and abs(slope + 0.5) < 0.55
            and _DISTANCES[usable[-1]] * np.abs(direction).max() >= 256
        ):
            return np.inf
    return float(reach)


def reaches(value: Callable[[Array], Array], x: Array, directions: Array) -> Array:
    """For each column of `directions`, the larger reach of its two senses."""
    with np.errstate(all="ignore"):
        return np.array([max(_reach(value, x, d), _reach(value, x, -d)) for d in directions.T])


def around_mode(mode: Mode, rows: Array, scales: Array) -> Mixture:
    """A wide Student-t for these rows, by the curvature at the mode or else by `scales`."""
    factor = np.diag(scales)
    if mode.status == "verified":
        factor = lower_factor(np.hstack([mode.curvature.axes[rows], 1e-3 * factor]))
    return wide_student_t(mode.point[rows], factor)


def wide_student_t(centre: Array, factor: Array) -> Mixture:
    return student_t(centre, _WIDENING * factor, _DOF)


def never_falls(value: Callable[[Array], Array], x: Array, direction: Array) -> bool:
    """Whether the density is no lower 256 units along this ray than 16 units along it.

    On an unconstrained scale that is far enough to show a limit, and near enough not to overflow.
    """
    with np.errstate(all="ignore"):
        near, far = value(x[:, None] + direction[:, None] / np.abs(direction).max() * [16, 256])
    return bool(np.isfinite(far) and far > near - 1)
