"""The search for peaks: climb from each way of starting in turn, and keep the ends that are new."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from bayespp._core.arrays import Array
from bayespp._core.runtime.metering import OutOfEvaluationsError
from bayespp._numerics.optimize.ascent import ascend
from bayespp._numerics.optimize.differences import widths
from bayespp._numerics.proposals.mixture import Mixture, lower_factor, student_t
from bayespp._numerics.proposals.ridge import Ridge
from bayespp._numerics.search.corrector import Corrector
from bayespp._numerics.search.profiles import Profiles, follow_profiles
from bayespp._numerics.target import Target, Terms, prior_draws, spreads_of
from bayespp._numerics.weighed import DeclinedError

MOST_BY_DIFFERENCES = 30  # dimensions in which to climb without a gradient
NEGLIGIBLE = 8.0  # nats below the heaviest peak, which is 0.03% of its mass
SPENT = "max_evaluations did not allow a whole search"
_ITERATIONS, _NEWTON_ITERATIONS = 60, 15
_BETWEEN = special.expit(np.linspace(-11, 11, 23))  # a narrow mode has its valley close by
_VALLEY = 0.5  # nats; any sampler crosses a shallower one freely


@dataclass(frozen=True)
class Peak:
    """A high point. The columns of `axes` are one sd long, and span the smooth coordinates.

    Unless it `is_smooth`, Newton's method did not settle there, as on a kink or in a funnel.
    """

    point: Array
    height: float
    axes: Array
    is_smooth: bool
    profiles: Profiles | None = None

    @property
    def log_mass(self) -> float:
        """By Laplace's method, along the profiles if those are known."""
        if self.profiles and self.profiles.log_mass > -np.inf:
            return self.profiles.log_mass
        own = np.sqrt(2 * np.pi) * self.axes[self.axes.any(axis=1)]
        return float(self.height + np.linalg.slogdet(own)[1])

    @property
    def ridges(self) -> list[Ridge]:
        return self.profiles.ridges if self.profiles else []

    @cached_property
    def _whitener(self) -> Array:
        whitener, smooth = np.zeros(self.axes.T.shape), self.axes.any(axis=1)
        whitener[:, smooth] = np.linalg.inv(self.axes[smooth])
        return whitener

    def distances(self, x: Array, heights: Array | None = None) -> Array:
        """In sds, from the peak or from the nearest of its ridges. Integers do not count."""
        own = np.linalg.norm(self._whitener @ (x - self.point[:, None]), axis=0)
        return np.fmin.reduce([own, *(ridge.distances(x, heights) for ridge in self.ridges)])

    def student_t(self, dof: float, integers: Array) -> Mixture:
        centre, cells = self.point.copy(), np.eye(len(self.point))[:, integers]
        centre[integers] = np.floor(centre[integers]) + 0.5
        return student_t(centre, lower_factor(np.hstack([self.axes, 0.3 * cells])), dof)


class Peaks(NamedTuple):
    """In the order in which they were found. `fault` says why there may be others."""

    each: list[Peak]
    fault: str | None


def peak_near(terms: Terms, point: Array, axes: Array, spreads: Array) -> Peak:
    """Finish a climb by Newton's method. `axes` are a guess, and `spreads` those of the prior."""
    size = axes.shape[1]
    if size and not terms.gradient:
        axes = axes * widths(terms.height, point, axes, open_side=True)
    # A step takes the cube of the size, and in many dimensions the climb before it must do.
    iterations = int(np.clip(2e6 / (size + 1) ** 3, 1, _NEWTON_ITERATIONS))
    corrector = Corrector(terms, 4 * (spreads + np.abs(point)))
    (point,), (axes,), (height,), (is_settled,) = corrector(point[None], axes[None], iterations)
    return Peak(point, float(height), axes, bool(is_settled))


def climb_to_a_peak(terms: Terms, start: Array, axes: Array, spreads: Array) -> Peak:
    """Climb and measure the curvature in turn, until the measurement confirms the last one."""
    for _ in range(4):
        start = ascend(terms, start[:, None], np.ones((terms.count, 1)), axes, _ITERATIONS)[:, 0]
        if (peak := peak_near(terms, start, axes, spreads)).is_smooth:
            break
        start, axes = peak.point, peak.axes
    return peak


class Search:
    """What a search knows so far, for the ways of starting to build on.

    Climbs move the rows `smooth`, and take their metric from `axes` or else from the prior.
    `highest_end` has the height and the point of the best. The rows `stepped` are the
    integers of which each value counts as a peak of its own. A peak matters if it is within `depth`
    nats of the best: in mass if the search `follows_ridges`, and else in height.
    """

    def __init__(
        self,
        target: Target,
        rng: np.random.Generator,
        known: Sequence[Peak] = (),
        *,
        draws: Array | None = None,
        axes: Array | None = None,
        smooth: Array | None = None,
        stepped: Array | None = None,
        depth: float = np.inf,
        follows_ridges: bool = False,
        limit: float = np.inf,
    ) -> None:
        self.target, self.rng, self.peaks, self.climbs = target, rng, list(known), 0
        self.depth, self.follows_ridges, self._left = depth, follows_ridges, limit
        self.draws = prior_draws(target, rng, 200) if draws is None else draws
        self.spreads = spreads_of(self.draws)
        reals = np.setdiff1d(np.arange(target.dimension), target.integers)
        self.smooth, self.highest_end = reals if smooth is None else smooth, (-np.inf, self.spreads)
        self.axes = np.diag(self.spreads)[:, self.smooth] if axes is None else axes
        self.stepped = target.integers if stepped is None else stepped
        self._unlimited = terms = target.as_terms()
        self.terms = replace(terms, each=lambda x: terms.each(self.spend(x)))

    def spend(self, x: Array) -> Array:
        if x.shape[1] > self._left:
            raise DeclinedError(SPENT)
        self._left -= x.shape[1]
        return x

    def size_of(self, peak: Peak) -> float:
        return peak.log_mass if self.follows_ridges else peak.height

    @property
    def best(self) -> Peak:
        return max(self.peaks, key=self.size_of)

    @property
    def _floor(self) -> float:
        return self.size_of(self.best) - self.depth if self.peaks else -np.inf

    @property
    def leading(self) -> list[Peak]:
        """The peaks that matter, from the best down."""
        kept = [peak for peak in self.peaks if self.size_of(peak) >= self._floor]
        return sorted(kept, key=self.size_of, reverse=True)

    def _in_another_cell(self, x: Array, point: Array) -> Array:
        return (np.floor(point[self.stepped]) != np.floor(x[self.stepped]).T).any(axis=1)

    def has_arrived(self, x: Array, heights: Array | None = None) -> Array:
        """Whether each column lies within the bulk of a known peak, or on one of its ridges."""
        found, reach = np.zeros(x.shape[1], dtype=bool), np.sqrt(len(self.smooth)) + 1
        for peak in self.peaks:
            found |= (peak.distances(x, heights) < reach) & ~self._in_another_cell(x, peak.point)
        return found

    def _are_apart(self, x: Array, heights: Array, other: Array) -> Array:
        """Whether a valley, or a step in a small integer, lies between each column and `other`."""
        between = _BETWEEN[5:18:2] if self.terms.is_costly else _BETWEEN
        line = other[:, None, None] + (x - other[:, None])[:, None] * between[:, None]
        values = self.terms.height(np.c_[other, line.reshape(len(x), -1)])
        lowest = values[1:].reshape(-1, x.shape[1]).min(axis=0)
        valley = lowest < np.minimum(heights, values[0]) - _VALLEY
        return valley | self._in_another_cell(x, other)

    def distinct(self, x: Array, most: int, least_height: float = -np.inf) -> Array:
        """The highest few columns that lie apart from each other and from the known peaks."""
        if not x.size:
            return x
        heights, chosen = self.terms.height(x), list[int]()
        heights = np.where(self.has_arrived(x, heights), -np.inf, heights)
        left = np.argsort(-heights)[: np.sum(heights > least_height)]
        if len(left) and heights[left[0]] > self.highest_end[0]:
            self.highest_end = heights[left[0]], x[:, left[0]]

        def apart_from(point: Array, some: Array) -> Array:
            return some[self._are_apart(x[:, some], heights[some], point)] if len(some) else some

        for peak in self.peaks:
            left = apart_from(peak.point, left)
        while len(left) and len(chosen) < most:
            chosen.append(left[0])
            left = apart_from(x[:, left[0]], left[1:])
        return x[:, chosen]

    def ascended(self, x: Array, iterations: int = _ITERATIONS, axes: Array | None = None) -> Array:
        """The ends of climbs from these columns, which stop once they have arrived."""
        ends, going = x.copy(), ~self.has_arrived(x)
        if going.any():
            weights, axes = (
                np.ones((self.terms.count, going.sum())),
                self.axes if axes is None else axes,
            )
            ends[:, going] = ascend(
                self.terms, x[:, going], weights, axes, iterations, self.has_arrived
            )
        return ends

    def with_ridges(self, peak: Peak) -> Peak:
        others = (other.log_mass for other in self.peaks if other is not peak)
        elsewhere = max(others, default=-np.inf)
        if peak.log_mass < elsewhere - NEGLIGIBLE:
            return peak
        found = follow_profiles(self.terms, peak.point, peak.axes, self.spreads, elsewhere)
        return replace(peak, profiles=found)

    def climb(self, starts: Array) -> None:
        self.climbs += starts.shape[1]
        # No peak is wider than the prior.
        log_volume = self.follows_ridges * np.log(np.sqrt(2 * np.pi) * self.spreads).sum()
        ends = self.distinct(self.ascended(starts), starts.shape[1], self._floor - log_volume)
        for end in ends.T:
            if self.has_arrived(end[:, None], self.terms.height(end[:, None]))[0]:
                continue
            peak = peak_near(self.terms, end, self.axes, self.spreads)
            if not self.has_arrived(peak.point[:, None], np.array([peak.height]))[0]:
                self.peaks.append(peak)
                self.peaks[-1] = self.with_ridges(peak) if self.follows_ridges else peak

    def at_a_guess(self, point: Array) -> Peak:
        """For a search that was cut short before it found a peak. This takes few evaluations."""
        terms, axes = self._unlimited, self.axes
        axes = axes * widths(terms.height, point, axes, open_side=True)
        return Peak(point, float(terms.height(point[:, None])[0]), axes, False)


type Starts = Callable[[Search], Iterable[Array]]


def find_peaks(search: Search, starts: Sequence[Starts]) -> Peaks:
    """A way of starting gives sets of columns, and sees the peaks that each has led to.

    It raises `DeclinedError` if it finds that no search of this kind can be complete.
    """
    try:
        for way in starts:
            for x in way(search):
                search.climb(x)
    except DeclinedError as reason:
        return Peaks(search.peaks, str(reason))
    except OutOfEvaluationsError:
        return Peaks(search.peaks, SPENT)
    return Peaks(search.peaks, None)
