"""Finding a mode of a log density, and verifying that it is one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import optimize

from bayespp._core.arrays import Array

_DAMPING = np.r_[0, np.logspace(-15, 8, 24)]
_STRETCHES = np.array([0.1, 0.3, 0.6, 2, 4, 16])
_ESCAPES = np.logspace(-4, 2, 7)
_SLIDES = np.logspace(-11, 2, 14)
_EPSILON = np.finfo(float).eps
_SINGULAR = 4 * _EPSILON
_RIDGE = 1e-8
MAX_NEWTON_DECREMENT = 1e-8  # nats that a Newton step may still promise at a mode
_QUASI_NEWTON_FROM = 60
# From so many dimensions on, a step that gains so few nats keeps its curvature for the last test.
_COSTLY_FROM, _SETTLED = 500, 1e-4
_WEAKEST = 100  # axes of each kind, which are tested first

type GiveUp = Callable[
    [Array, list[float]], bool
]  # given a point, and the heights on the way to it


@dataclass(frozen=True)
class Objective:
    """`value` and `gradient` take points of shape (dimension, count), and `hessian` one point.

    Derivatives by differences also give the `noise` that they last saw in the values.
    """

    value: Callable[[Array], Array]
    gradient: Callable[[Array], Array]
    hessian: Callable[[Array], Array]
    noise: Callable[[], float] | None = None

    @property
    def tolerance(self) -> float:
        """The gain that a Newton step may still promise at a mode."""
        return min(1e-4 + 10 * self.noise(), 0.02) if self.noise else MAX_NEWTON_DECREMENT


def _scales(hessian: Array) -> Array:
    scales = np.sqrt(np.abs(np.nan_to_num(np.diagonal(hessian), posinf=0, neginf=0)))
    return np.where(scales > 1e-140, scales, 1.0)


class Curvature:
    """Minus the Hessian, as eigenvalues and directions, scaled so that units do not matter."""

    def __init__(self, hessian: Array) -> None:
        self._hessian = hessian = np.nan_to_num(hessian, posinf=0, neginf=0)
        self.scales = scales = _scales(hessian)
        scaled = np.clip(-hessian / np.outer(self.scales, self.scales), -1e100, 1e100)
        self.values, self.vectors = np.linalg.eigh(scaled)
        self.directions = self.vectors / self.scales[:, None]
        self.floor = _SINGULAR * len(scales) * max(1.0, np.abs(self.values).max(initial=0))
        self.magnitudes = np.maximum(np.abs(self.values), self.floor)

    def within(self, rows: Array) -> "Curvature":
        """With the other rows held fixed."""
        return Curvature(self._hessian[np.ix_(rows, rows)])

    @property
    def axes(self) -> Array:
        """Columns of one standard deviation each, whose outer product is the covariance."""
        return self.directions / np.sqrt(self.magnitudes)

    @property
    def nearly_singular(self) -> bool:
        return bool(np.abs(self.values).min() < _RIDGE)

    @property
    def log_volume(self) -> float:
        """Half the log determinant of the covariance."""
        return float(-0.5 * np.log(self.magnitudes).sum() - np.log(self.scales).sum())


@dataclass(frozen=True)
class Mode:
    """The point at which a search ended.

    `newton_decrement` is the gain in nats that one more Newton step promises. The status "flat"
    means that the density does not fall along the columns of `loose`: a ridge, or a supremum that
    is only approached. "stalled" means that the point is not stationary.
    """

    point: Array
    value: float
    curvature: Curvature
    newton_decrement: float
    status: Literal["verified", "flat", "stalled"]
    loose: Array
    edge: Literal["kink", "ridge", "wall"] | None = None  # where it is no smooth peak

    @property
    def is_verified(self) -> bool:
        return self.status == "verified"

    @property
    def log_mass(self) -> float:
        """Laplace's estimate of the integral around this point."""
        return self.value + self.curvature.log_volume + len(self.loose) / 2 * np.log(2 * np.pi)

    @property
    def loose_rows(self) -> Array:
        """The coordinates that take a part in the loose directions."""
        share = np.abs(self.loose * self.curvature.scales[:, None])
        return np.flatnonzero((share > 0.05 * share.max(axis=0, initial=0)).any(axis=1))


def _candidates(curvature: Curvature, gradient: Array) -> Array:
    """Steps to try: Newton's at many dampings and lengths, and escapes from a saddle."""
    slopes = curvature.directions.T @ gradient
    damped = curvature.directions @ (slopes[:, None] / (curvature.magnitudes[:, None] + _DAMPING))
    steps = [damped, damped[:, :1] * _STRETCHES]
    if curvature.values[0] < -curvature.floor:
        steps.append(curvature.axes[:, :1] * np.r_[_ESCAPES, -_ESCAPES])
    # Where there is no curvature to set a length, follow the slope.
    steps.append((gradient / (np.linalg.norm(gradient) + 1e-300))[:, None] * _SLIDES)
    return np.hstack(steps)


def _within(steps: Array, limits: Array) -> Array:
    return steps / np.maximum(1, (np.abs(steps) / limits[:, None]).max(axis=0))


def _climb(
    objective: Objective, x: Array, iterations: int, caution: float, give_up: GiveUp | None
) -> tuple[Array, Curvature | None]:
    """Also give the curvature at the end, if the last step took it there."""
    floor = np.where(x == 0, np.inf, 0.1 * np.abs(x))
    trail, heights = [x], [objective.value(x[:, None])[0]]
    for _ in range(iterations):
        curvature, value = Curvature(objective.hessian(x)), heights[-1]
        gradient = np.nan_to_num(objective.gradient(x[:, None])[:, 0], posinf=0, neginf=0)
        steps = _candidates(curvature, gradient)
        # Carrying on as in the last few steps makes headway along a curved valley.
        steps = np.hstack([steps, (x - trail[0])[:, None] * _STRETCHES])
        if caution:
            steps = _within(steps, (np.abs(x) + floor) / caution)
        values = objective.value(x[:, None] + steps)
        best = int(np.argmax(values))
        if not values[best] > value + 2 * _EPSILON * max(abs(value), 1):
            return x, None if objective.noise else curvature
        x, heights = x + steps[:, best], [*heights, values[best]]
        if objective.noise and values[best] - value < 1e-9 + objective.noise():
            break
        if len(x) >= _COSTLY_FROM and values[best] - value < _SETTLED:
            return x, curvature
        if give_up and give_up(x, heights):
            break
        trail = [*trail[-3:], x]
    return x, None


def _polish(objective: Objective, x: Array, curvature: Curvature) -> tuple[Array, float]:
    """Go on by the gradient, which still has digits where differences of values have none."""
    axes = curvature.axes[:, curvature.values > curvature.floor]
    floor = objective.value(x[:, None])[0]
    floor -= 1e-9 * max(abs(floor), 1)
    slopes = axes.T @ objective.gradient(x[:, None])[:, 0]
    for _ in range(8):
        moved = x + axes @ slopes
        new_slopes = axes.T @ objective.gradient(moved[:, None])[:, 0]
        better = new_slopes @ new_slopes < slopes @ slopes
        if not (better and objective.value(moved[:, None])[0] >= floor):
            break
        x, slopes = moved, new_slopes
    return x, float(slopes @ slopes / 2)


def _quasi_newton(objective: Objective, x: Array, units: Array) -> Array:
    def loss(z: Array) -> tuple[float, Array]:
        point = (z / units)[:, None]
        slopes = np.nan_to_num(objective.gradient(point)[:, 0] / units)
        return -max(objective.value(point)[0], -1e300), -slopes

    settings = {"maxiter": 500, "ftol": 1e-13}
    return (
        optimize.minimize(loss, x * units, jac=True, method="L-BFGS-B", options=settings).x / units
    )


def _loose_directions(
    objective: Objective, x: Array, value: float, curvature: Curvature, most: int | None = None
) -> Array:
    """The principal and coordinate axes along which the density does not fall as at a mode.

    Only a weak axis can lie along a ridge or run away, so `most` of each kind may stand for all.
    """

    def drop(steps: Array) -> Array:
        return value - objective.value(x[:, None] + steps) if steps.size else np.zeros(0)

    singular = np.abs(curvature.values) <= curvature.floor
    principal = np.where(singular, curvature.directions, curvature.axes)
    weak_count = np.sum(singular | (curvature.values < _RIDGE))
    principal = principal[:, : max(most or _COSTLY_FROM, weak_count)]
    rows = np.sort(np.argsort(curvature.scales)[:most])
    axes = np.hstack([principal, np.diag(1 / curvature.scales)[:, rows]])
    # One standard deviation may land in overflow, so look closer in as well.
    reach = np.minimum(1, (1 + np.abs(x)) @ np.abs(axes) / (axes**2).sum(axis=0))
    noise = min(8 * _EPSILON * max(abs(value), 1), 0.01)
    loose, closer = np.zeros(axes.shape[1], dtype=bool), (reach > 1e-3) & (reach < 1)
    for length in (1, -1):
        loose |= drop(axes * length) < max(1e-4, noise)
        loose[closer] |= (
            drop((axes * length * reach)[:, closer]) < 1e-4 * reach[closer] ** 2 - noise
        )
    # A curved ridge leaves a straight line at once, far sooner than its curvature says.
    weak = np.flatnonzero(np.abs(curvature.values) < _RIDGE)
    loose[weak] |= drop(1e-3 * principal[:, weak]) > 1e-4
    loose[np.flatnonzero(singular)] = True
    if most and loose.any():
        return _loose_directions(objective, x, value, curvature)
    return axes[:, loose]


def _usual_iterations(size: int) -> int:
    """A step costs the cube of the size, and in many dimensions quasi-Newton steps come first."""
    return int(np.clip(min(500, 4e7 / size**3), 4, None))


def find_mode(
    objective: Objective,
    start: Array,
    *,
    iterations: int | None = None,
    caution: float = 0,
    give_up: GiveUp | None = None,
    known_at: Callable[[Array], Mode | None] = lambda _: None,
) -> Mode:
    """Climb from `start` by damped Newton steps, then test the end point.

    A small gradient proves nothing on an ill-conditioned problem, so the test is the gain that
    one more Newton step promises, and that the density falls on both sides along every axis.
    With `caution`, no step changes a coordinate by more than 1 / caution of its size, which keeps
    the search in the basin that a careful starting value points to. A mode that is `known_at` a
    point of the climb is not tested again.
    """
    if not len(start):
        nothing = np.zeros((0, 0))
        value = float(objective.value(start[:, None])[0])
        return Mode(start, value, Curvature(nothing), 0.0, "verified", nothing)
    with np.errstate(all="ignore"):
        x = start
        if len(x) >= _QUASI_NEWTON_FROM:
            x = _quasi_newton(objective, x, np.ones(len(x)))
        if len(x) >= _COSTLY_FROM:  # in apt units, it leaves Newton's method hardly anything to do
            units = _scales(objective.hessian(x))
            x = _quasi_newton(objective, x, units.clip(1e-3 * np.median(units)))
        if mode := known_at(x):
            return mode
        x, known = _climb(objective, x, iterations or _usual_iterations(len(x)), caution, give_up)
        if mode := known_at(x):
            return mode
        curvature = known or Curvature(objective.hessian(x))
        x, newton_decrement = _polish(objective, x, curvature)
        value = float(objective.value(x[:, None])[0])
        most = _WEAKEST if len(x) >= _COSTLY_FROM else None
        loose = _loose_directions(objective, x, value, curvature, most)

    status: Literal["verified", "flat", "stalled"] = "stalled"
    if loose.size and np.isfinite(value):
        status = "flat"
    elif (
        newton_decrement <= objective.tolerance + 1e3 * _EPSILON * abs(value)
        and curvature.values[0] > 0
    ):
        status = "verified" if np.isfinite(value) else status
    return Mode(x, value, curvature, newton_decrement, status, loose)
