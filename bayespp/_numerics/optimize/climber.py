"""The modes of a density over reals and integers, from several starting points."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from bayespp._core.arrays import Array
from bayespp._numerics.angles import near
from bayespp._numerics.optimize.differences import step_for
from bayespp._numerics.optimize.newton import Mode, Objective, find_mode
from bayespp._numerics.optimize.nonsmooth import gradient_sampling

_MOST_NONSMOOTH_DIMENSIONS = 60
_MOST_WALLS = 10
_ILL_DETERMINED = 1e-2  # an eigenvalue of the scaled curvature
_LEVEL, _MOST_TRIALS = 1e-8, 3  # nats, and rows that are moved to look for a ridge
_MOST_JUMPS = 500
_NEIGHBOURS = 400
_ARRIVED = 0.5  # sds
# A climb is hopeless if many times the gain of its last few steps would still leave it far below.
_PATIENCE, _FURTHER, _FAR_BELOW = 10, 100, 20.0


class Climber:
    """Varies the rows `smooth` by Newton's method and the rows `integers` by jumps.

    Its modes have a whole point, and the curvature of the smooth rows alone.
    """

    def __init__(
        self, objective: Objective, smooth: Array, integers: Array, rng: np.random.Generator
    ) -> None:
        self.objective, self.smooth, self.integers, self.rng = objective, smooth, integers, rng

    def slice_through(self, point: Array) -> Objective:
        def whole(z: Array) -> Array:
            x = np.repeat(point[:, None], z.shape[1], axis=1)
            x[self.smooth] = z
            return x

        block = np.ix_(self.smooth, self.smooth)
        return Objective(
            lambda z: self.objective.value(whole(z)),
            lambda z: self.objective.gradient(whole(z))[self.smooth],
            lambda z: self.objective.hessian(whole(z[:, None])[:, 0])[block],
            self.objective.noise,
        )

    def _at(self, start: Array, mode: Mode) -> Mode:
        point = start.copy()
        point[self.smooth] = mode.point
        return replace(mode, point=point)

    def _smooth_peak(self, start: Array, **settings: Any) -> Mode:
        return self._at(start, find_mode(self.slice_through(start), start[self.smooth], **settings))

    def _beats_its_surroundings(self, mode: Mode, point: Array) -> bool:
        objective, curvature = self.slice_through(mode.point), mode.curvature
        around = self.rng.standard_normal((len(point), 2000)) / curvature.scales[:, None]
        nearby = objective.value(point[:, None] + np.hstack([1e-5 * around, 1e-2 * around]))
        return bool(nearby.max() < objective.value(point[:, None])[0])

    def _verified(self, mode: Mode, point: Array, edge: Literal["kink", "wall"]) -> Mode:
        value = float(self.slice_through(mode.point).value(point[:, None])[0])
        return self._at(
            mode.point, replace(mode, point=point, value=value, status="verified", edge=edge)
        )

    def _is_level_towards(self, mode: Mode, row: int, value: float) -> Array | None:
        """The way to a point with this value that is as high, if the other rows make up for it."""
        x, others = mode.point.copy(), self.smooth[self.smooth != row]
        x[row] = value
        if not mode.value - self.objective.value(x[:, None])[0] > 1:
            return None
        found = Climber(self.objective, others, self.integers[:0], self.rng).climb(x, 50)
        is_level = abs(mode.value - found.value) < _LEVEL
        return (found.point - mode.point)[self.smooth] if is_level else None

    def unless_on_a_level_ridge(self, mode: Mode, at_bounds: Array) -> Mode:
        """A ridge that bends has curvature by rounding alone, and one may end on a bound."""
        curvature = mode.curvature
        if not 1 < len(self.smooth) <= _MOST_NONSMOOTH_DIMENSIONS:
            return mode
        trials = [(row, np.sign(mode.point[row])) for row in np.intersect1d(at_bounds, self.smooth)]
        if mode.is_verified and curvature.values[0] < _ILL_DETERMINED**2:
            row = self.smooth[np.abs(curvature.vectors[:, 0]).argmax()]
            trials.append((row, 0.8 * mode.point[row] + 0.1))
        for row, value in trials[-_MOST_TRIALS:]:
            with np.errstate(all="ignore"):
                way = self._is_level_towards(mode, row, value)
            if way is not None:
                # The rows that take a part are then known by their own moves, however flat.
                loose = (np.abs(way) > 1e-3 * (np.abs(way).max().clip(None, 1))) / curvature.scales
                return replace(mode, status="flat", loose=loose[:, None], edge="ridge")
        return mode

    def unless_on_a_ridge(self, mode: Mode) -> Mode:
        """Differences take the bend of a level ridge for curvature, which grows with the step."""
        if not (self.objective.noise and len(self.smooth) > 1):
            return mode
        if mode.curvature.values[0] > _ILL_DETERMINED:
            return mode
        axis, x = mode.curvature.axes[:, :1], np.repeat(mode.point[:, None], 2, axis=1)
        step = 5 * step_for(self.objective.noise())
        x[self.smooth] += axis * [step, -step]
        with np.errstate(all="ignore"):
            fall = mode.value - self.objective.value(x).mean()
        if not 4 * step**2 < fall < np.inf:
            return mode
        return replace(mode, status="flat", loose=axis, edge="ridge")

    def finish_at_boundary(self, mode: Mode) -> Mode:
        """Finish a search that ran into zero density, by holding the blocked coordinates."""
        x = mode.point
        for _ in range(_MOST_WALLS if not mode.is_verified else 0):
            with np.errstate(all="ignore"):
                uphill = np.sign(self.objective.gradient(x[:, None])[:, 0]) * 1e-7 * (1 + np.abs(x))
                ahead = self.objective.value(x[:, None] + np.diag(uphill)[:, self.smooth])
                if not np.isneginf(ahead).any():
                    break
                rest = Climber(
                    self.objective, self.smooth[ahead > -np.inf], self.integers[:0], self.rng
                )
                inner = rest.climb(x)
                x = inner.point
                if inner.is_verified and self._beats_its_surroundings(mode, x[self.smooth]):
                    return self._verified(mode, x[self.smooth], "wall")
        return mode

    def finish_nonsmooth(self, mode: Mode) -> Mode:
        """Finish a search that Newton's method could not, if kinks were the reason."""
        if mode.is_verified or len(self.smooth) > _MOST_NONSMOOTH_DIMENSIONS:
            return mode
        with np.errstate(all="ignore"):
            point = gradient_sampling(
                self.slice_through(mode.point),
                replace(mode, point=mode.point[self.smooth]),
                self.rng,
            )
            if point is None or not self._beats_its_surroundings(mode, point):
                return mode
        return self._verified(mode, point, "kink")

    def _neighbours(self, mode: Mode) -> Array:
        """Points that differ in one integer, with the smooth rows adjusted to suit each."""
        short = np.arange(1, max(_NEIGHBOURS // len(self.integers) // 2, 8) + 1)
        jumps = np.union1d(short, 2 ** np.arange(4, 24))
        jumps = np.r_[jumps, -jumps]
        x = np.repeat(mode.point[:, None], len(self.integers) * len(jumps), axis=1)
        x[np.repeat(self.integers, len(jumps)), np.arange(x.shape[1])] += np.resize(
            jumps, x.shape[1]
        )
        values = self.objective.value(x)
        x, values = x[:, np.isfinite(values)], values[np.isfinite(values)]
        curvature = mode.curvature
        axes = curvature.axes[:, curvature.values > curvature.floor]
        lengths = np.ones(len(values))
        for _ in range(20 if axes.size and len(values) else 0):
            moved = x.copy()
            moved[self.smooth] += lengths * (
                axes @ (axes.T @ self.objective.gradient(x)[self.smooth])
            )
            new_values = self.objective.value(moved)
            better = new_values > values
            x, values = np.where(better, moved, x), np.where(better, new_values, values)
            lengths = np.where(better, np.minimum(2 * lengths, 1), lengths / 4)
        return x[:, np.argsort(-values)[:3]]

    def climb(
        self,
        start: Array,
        iterations: int | None = None,
        caution: float = 0,
        known: Sequence[Mode] = (),
    ) -> Mode:
        """A climb ends early if it reaches one of the `known` modes, or crawls far below them."""

        def arrival(z: Array, height: float) -> Mode | None:
            x = start.copy()
            x[self.smooth] = z
            level = (mode for mode in known if abs(mode.value - height) < _ARRIVED**2)
            no_angles = self.integers[:0]
            return next((m for m in level if self.distance(m, x, no_angles) < _ARRIVED), None)

        def known_at(z: Array) -> Mode | None:
            mode = arrival(z, self.slice_through(start).value(z[:, None])[0])
            return mode and replace(mode, point=mode.point[self.smooth])

        def give_up(z: Array, heights: list[float]) -> bool:
            gain = heights[-1] - heights[-_PATIENCE:][0] if len(heights) > 2 * _PATIENCE else np.inf
            lag = max(mode.value for mode in known) - heights[-1]
            return lag > _FAR_BELOW + _FURTHER * gain or bool(arrival(z, heights[-1]))

        ends = (
            {"give_up": give_up, "known_at": known_at} if known and not len(self.integers) else {}
        )
        mode = self._smooth_peak(start, iterations=iterations, caution=caution, **ends)
        for _ in range(_MOST_JUMPS if len(self.integers) else 0):
            with np.errstate(all="ignore"):
                rivals = (
                    self._smooth_peak(x, iterations=iterations) for x in self._neighbours(mode).T
                )
                better = next((r for r in rivals if r.value > mode.value + 1e-9), None)
            if better is None:
                break
            mode = better
        return mode

    def distance(self, mode: Mode, x: Array, angles: Array) -> float:
        """How many standard deviations x lies from this mode."""
        if np.any(np.floor(x[self.integers]) != np.floor(mode.point[self.integers])):
            return np.inf
        curvature, offsets = mode.curvature, x - mode.point
        offsets[angles] = near(offsets[angles])
        with np.errstate(all="ignore"):
            scores = curvature.vectors.T @ (offsets[self.smooth] * curvature.scales)
            return float(np.sqrt(scores**2 @ curvature.magnitudes))
