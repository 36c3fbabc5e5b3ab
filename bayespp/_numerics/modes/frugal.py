"""The search for the modes of a density whose every value is costly.

Climbs start from the points of a sample that lie furthest from any higher one (nearest-better
clustering, Preuss 2010). Then rays leave the best peak. A second rise along one starts a climb,
and many along an axis show that the density is rough.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import signal, spatial, stats

from bayespp._core.arrays import Array
from bayespp._core.runtime.metering import OutOfEvaluationsError
from bayespp._numerics.modes.roughness import spreads_of
from bayespp._numerics.optimize.ascent import ascend
from bayespp._numerics.optimize.data_side import data_side_starts
from bayespp._numerics.optimize.differences import Differences, Value, widths
from bayespp._numerics.optimize.least_squares import least_squares
from bayespp._numerics.optimize.newton import Mode, Objective, find_mode
from bayespp._numerics.target import Terms

_ITERATIONS, _NEWTON_ITERATIONS = 60, 25
_DAMPINGS = np.array([0.01, 0.3])
_CLIMBS_PER_MODE, _MOST_WAVES = 5, 40
_LINE_NODES, _RAY_NODES, _LEAST_ROUGH = 64, 16, 6
_PROMINENCE, _SOLVER_ERROR = 0.3, 3e-3  # nats, and the share of a misfit that may be noise
_NEGLIGIBLE = 8.0  # nats


class Effort(NamedTuple):
    """The first two are for each dimension. `wave` is the number of climbs that go together."""

    draws: int
    rays: int
    wave: int
    least_waves: int


FOR_THE_MASS, FOR_THE_TOP = Effort(300, 8, 4, 3), Effort(120, 6, 3, 2)


class Residuals(NamedTuple):
    """Errors whose sum of squares sets the likelihood. They depend on `rows` alone."""

    values: Value
    rows: Array


class Summit(NamedTuple):
    """A mode, with axes that suit a proposal even where it has no curvature."""

    mode: Mode
    axes: Array


class _SpentError(Exception):
    pass


@dataclass(frozen=True)
class Summits:
    """From the highest down. `fault` says why there may be others."""

    each: list[Summit]
    fault: str | None
    rough_row: int | None = None


def _isolated(x: Array, heights: Array) -> Array:
    """The columns of finite height, by their distance from the nearest higher one."""
    cube = stats.rankdata(x, axis=1) / x.shape[1]
    order = np.argsort(-heights, kind="stable")[: np.isfinite(heights).sum()]
    distances = spatial.distance.squareform(spatial.distance.pdist(cube[:, order].T))
    distances[np.triu_indices(len(order))] = np.inf
    # Among equal distances a high point is the better start, and a level plain has none.
    merits = distances.min(axis=1, initial=np.inf) * (1 - np.arange(len(order)) / len(order))
    return x[:, order[np.argsort(-merits, kind="stable")]]


def _tops(heights: Array, best: float) -> Array:
    """The peaks along a line that are no noise. One at either end counts."""
    lowest = heights[np.isfinite(heights)].min(initial=best) - 1
    padded = np.r_[lowest, np.maximum(heights, lowest), lowest]
    least = _PROMINENCE + _SOLVER_ERROR * np.abs(best - padded)
    return signal.find_peaks(padded, prominence=(least, None))[0] - 1


class FrugalSearch:
    """`draws` are from the prior, and have these `heights`. At most `most` values are asked for.

    `ceiling` bounds the log mass of a peak, given its point and its height. Without it, only the
    highest peaks matter. `terms` are those of `value`, with any priors that the data may overrule.
    """

    def __init__(
        self,
        value: Value,
        draws: Array,
        heights: Array,
        rng: np.random.Generator,
        most: float = np.inf,
        residuals: Residuals | None = None,
        ceiling: Callable[[Array, float], float] | None = None,
        terms: Terms | None = None,
    ) -> None:
        self._raw, self._draws, self._rng, self._left = value, draws, rng, most
        self._residuals, self._ceiling, self._spreads = residuals, ceiling, spreads_of(draws)
        self._starts, self._terms = _isolated(draws, heights), terms
        self._best = self._starts[:, 0], float(heights.max())
        self._summits, self._arrivals, self._climbs = list[Summit](), list[int](), 0

    def _spend(self, x: Array) -> Array:
        if (left := self._left - x.shape[1]) < 0:
            raise _SpentError
        self._left = left
        return x

    def _value(self, x: Array) -> Array:
        values = self._raw(self._spend(x))
        if values.max() > self._best[1]:
            self._best = x[:, values.argmax()].copy(), float(values.max())
        return values

    def _homes(self, x: Array, within: float) -> Array:
        """For each column, the summit that is so many sds away or less, or else -1."""
        homes = np.full(x.shape[1], -1)
        for place, (mode, axes) in enumerate(self._summits):
            offsets = np.linalg.solve(axes, x - mode.point[:, None])
            homes[(homes < 0) & (np.linalg.norm(offsets, axis=0) < within)] = place
        return homes

    def _has_arrived(self, x: Array) -> Array:
        return self._homes(x, np.sqrt(len(x)) + 1) >= 0

    def _matters(self, point: Array, height: float) -> bool:
        if not self._summits:
            return True
        if not self._ceiling:
            return height > max(each.mode.value for each in self._summits) - _NEGLIGIBLE
        masses = (m.value + np.linalg.slogdet(axes)[1] for m, axes in self._summits)
        return self._ceiling(point, height) > max(masses) - _NEGLIGIBLE

    def _summit(self, mode: Mode, value: Value) -> Summit:
        if mode.status == "verified":  # no axis may grow far beyond the prior
            scaled = mode.curvature.axes / (self._spreads + np.abs(mode.point))[:, None]
            bends, turns = np.linalg.eigh(np.eye(len(scaled)) + scaled.T @ scaled)
            return Summit(mode, mode.curvature.axes @ turns / np.sqrt(bends))
        axes = np.diag(self._spreads)
        return Summit(mode, axes * widths(value, mode.point, axes, open_side=True))

    def _polished(self, point: Array, value: Value, iterations: int) -> Summit:
        slopes = Differences(value, np.arange(len(point)), self._spreads)
        objective = Objective(value, slopes.gradient, slopes.hessian, lambda: slopes.noise)
        return self._summit(find_mode(objective, point, iterations=iterations), value)

    def _ascended(self, x: Array) -> Array:
        axes = np.diag(self._spreads)
        if residuals := self._residuals:
            x = least_squares(
                lambda z: residuals.values(self._spend(z)),
                x,
                axes[:, residuals.rows],
                _ITERATIONS,
                _DAMPINGS,
                self._has_arrived,
            )[0]
            axes = np.delete(axes, residuals.rows, axis=1)  # the noise, which is then easy to fit
        terms = Terms(1, lambda z: self._value(z)[None], None, is_costly=True)
        return ascend(terms, x, np.ones((1, x.shape[1])), axes, _ITERATIONS, self._has_arrived)

    def _climb(self, starts: Array) -> bool:
        """Say if a new mode was found."""
        ends, is_new = self._ascended(starts), False
        heights, self._climbs = self._value(ends), self._climbs + starts.shape[1]
        for end, height in zip(ends.T[np.argsort(-heights)], -np.sort(-heights), strict=True):
            if not (self._has_arrived(end[:, None])[0] or self._matters(end, height)):
                continue
            if not self._has_arrived(end[:, None])[0]:
                found = self._polished(end, self._value, _NEWTON_ITERATIONS)
                end, height = found.mode.point, found.mode.value
                home = self._homes(end[:, None], 1)[0]
                if home < 0 or height > self._summits[home].mode.value + _PROMINENCE:
                    self._summits.insert(0, found)
                    self._arrivals.insert(0, 0)
                    is_new |= found.mode.status == "verified"
            self._arrivals[self._homes(end[:, None], np.sqrt(len(end)) + 1)[0]] += 1
        return is_new

    @property
    def _top(self) -> Summit:
        return max(self._summits, key=lambda each: each.mode.value)

    def _is_settled(self) -> bool:
        """Enough climbs for the modes that are known, and the highest was reached twice."""
        modes = [m for m, _ in self._summits if self._matters(m.point, m.value)]
        top = self._top.mode
        near_the_top = (
            count
            for (mode, _), count in zip(self._summits, self._arrivals, strict=True)
            if mode.value > top.value - _NEGLIGIBLE
        )
        verified = sum(mode.status == "verified" for mode in modes)
        return self._climbs >= _CLIMBS_PER_MODE * verified and sum(near_the_top) > 1

    def _along_the_axes(self, top: Mode) -> tuple[Array, int | None]:
        """The other peaks on lines through the best, and a row that has very many."""
        levels = (np.arange(_LINE_NODES) + self._rng.random(_LINE_NODES)) / _LINE_NODES
        starts = []
        for row, nodes in enumerate(np.quantile(self._draws, levels, axis=1).T):
            x = np.repeat(top.point[:, None], _LINE_NODES + 1, axis=1)
            x[row] = np.sort(np.r_[nodes, top.point[row]])
            if len(tops := _tops(self._value(x), top.value)) > _LEAST_ROUGH:
                return x[:, tops], row
            starts.append(x[:, tops])
        return np.hstack(starts), None

    def _along_rays(self, count: int) -> Array:
        """Half the rays point to draws of the prior, and half follow the shape of the peak."""
        (top, axes), size = self._top, len(self._draws)
        aims = self._rng.permutation(self._draws, axis=1)[:, :count] - top.point[:, None]
        aims[:, ::2] = axes @ self._rng.standard_normal((size, aims[:, ::2].shape[1]))
        nearest = 3 / np.linalg.norm(np.linalg.solve(axes, aims), axis=0)
        furthest = np.fmax(2 / np.abs(aims / self._spreads[:, None]).max(axis=0), 2 * nearest)
        levels = (np.arange(_RAY_NODES) + self._rng.random((len(nearest), 1))) / _RAY_NODES
        lengths = nearest[:, None] * (furthest / nearest)[:, None] ** levels
        x = top.point[:, None, None] + aims[:, :, None] * lengths
        heights = self._value(x.reshape(size, -1)).reshape(lengths.shape)
        tops = [
            (heights[ray, node - 1], ray, node - 1)
            for ray, line in enumerate(heights)
            for node in _tops(np.r_[top.value, line], top.value)
            if node
        ]
        return np.array([x[:, ray, node] for _, ray, node in sorted(tops)[::-1]]).T.reshape(
            size, -1
        )

    def _from_the_data_side(self, terms: Terms) -> Array:
        """No draw of the prior comes near a mode in which the data have overruled it."""
        costly = replace(terms, each=lambda x: terms.each(self._spend(x)), is_costly=True)
        return data_side_starts(costly, self._top.mode.point, np.diag(self._spreads))

    def _waves(self, starts: Array, size: int) -> Iterator[bool]:
        for first in range(0, starts.shape[1], size):
            wave = starts[:, first : first + size]
            if (wave := wave[:, ~self._has_arrived(wave)]).size:
                yield self._climb(wave)

    def _search(self, effort: Effort) -> Summits:
        looked_from, size = -np.inf, len(self._draws)
        for wave, is_new in enumerate(self._waves(self._starts, effort.wave), 1):
            if wave > _MOST_WAVES:
                return Summits([], "ever more climbs ended at new peaks")
            is_done = wave >= effort.least_waves and not is_new and self._is_settled()
            if (top := self._top.mode).value > looked_from + 1 and (is_done or wave == 3):
                looked_from, (leads, row) = top.value, self._along_the_axes(top)
                if row is not None:
                    return Summits([], "it has many peaks along one parameter", row)
                leads = np.c_[leads, self._along_rays(effort.rays * size)]
                for is_new in self._waves(leads, effort.wave):
                    if not is_new:
                        break
                    is_done = False
            if is_done:
                break
        if self._terms and self._terms.priors:
            list(self._waves(self._from_the_data_side(self._terms), effort.wave))
        return Summits([], None)

    def run(self, effort: Effort) -> Summits:
        """Beyond `most`, it takes the values that one Newton step does, if it found no summit."""
        try:
            found = self._search(effort)
        except (_SpentError, OutOfEvaluationsError):
            found = Summits([], "max_evaluations did not allow a whole search")
        if not self._summits or self._best[1] > self._top.mode.value + _NEGLIGIBLE:
            self._summits.append(self._polished(self._best[0], self._raw, 1))
        kept = [each for each in self._summits if self._matters(each.mode.point, each.mode.value)]
        return replace(found, each=sorted(kept or [self._top], key=lambda each: -each.mode.value))


def newton_step_cost(size: int) -> int:
    """A bound on the usual number of values that one verified step of Newton's method takes."""
    return 4 * size**2 + 60 * size + 130
