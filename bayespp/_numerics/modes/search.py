"""The search for peaks other than a known one.

A mode that a sampler misses is narrow, or lies beyond a valley on the side of the data. So climbs
start from both sides, and priors in whose tails the posterior lies are noted as strained.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import stats
from scipy.ndimage import maximum_filter1d

from bayespp._core.arrays import Array
from bayespp._numerics.modes.peaks import LaplacePeak, PeakFinder
from bayespp._numerics.modes.roughness import prior_draws
from bayespp._numerics.optimize.ascent import multistart_ascent, slopes_along
from bayespp._numerics.settings import Budget, SMCSettings
from bayespp._numerics.target import Target, Terms

MOST_BY_DIFFERENCES = 30  # dimensions in which to climb without a gradient
LAPLACE_SLACK = 3.0  # nats by which Laplace's method may understate a mode
_SHORT_CLIMB, _LONG_CLIMB = 12, 25  # steps; a short one's end is then tested for a valley
_PRIOR_DRAWS, _INTEGER_STARTS = 1000, 24
_MOST_CLIMBERS = 64  # of those from the prior, that are sorted into distinct modes
_DOMINANT = 10.0  # nats; the lead that makes a point worth weighing even if it is no true peak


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


def _as_one_term(target: Target) -> Terms:
    gradient = (lambda x, _: target.gradient(x, 1.0)) if target.has_gradient() else None
    return Terms(1, lambda x: target.densities(x)[1][None], gradient)


class PeakSearch:
    """It remembers the peaks that it has looked at, so that each is reported once."""

    def __init__(
        self, target: Target, rng: np.random.Generator, budget: Budget, settings: SMCSettings
    ) -> None:
        self.target, self.rng, self.budget, self.settings = target, rng, budget, settings
        self.validity, self.seen = settings.validity, list[Array]()
        self.terms = target.terms() if target.terms else _as_one_term(target)
        self.height = partial(self.terms.value, weights=np.ones((self.terms.count, 1)))

    @property
    def can_climb(self) -> bool:
        smooth = self.target.dimension - len(self.target.integers)
        return smooth <= MOST_BY_DIFFERENCES or self.target.has_gradient()

    def along_the_integer(self, sample: Array) -> Array:
        """Where there is one integer, its best other values with the rest as in the sample."""
        if len(rows := self.target.integers) != 1:
            return sample[:, :0]
        draws = prior_draws(self.target, self.rng, 2 * self.budget.search_starts)
        values = np.unique(np.floor(draws[rows[0]]))
        x = np.repeat(sample[:, :1], len(values), axis=1)
        x[rows[0]] = values + 0.5
        heights = self.height(x)
        tops = np.flatnonzero((heights == maximum_filter1d(heights, 3)) & (heights > -np.inf))
        return x[:, tops[np.argsort(-heights[tops])[:_INTEGER_STARTS]]]

    def climbs(
        self, arrived: Callable[[Array], Array] | None = None, more: Array | None = None
    ) -> tuple[Array, Array]:
        """The ends and heights of climbs from the prior, less those that have `arrived`.

        There may be `more` starts. Integers keep their values.
        """
        starts = prior_draws(self.target, self.rng, self.budget.search_starts)
        starts = starts if more is None else np.c_[starts, more]
        smooth = np.diag(~np.isin(np.arange(len(starts)), self.target.integers)).astype(float)
        if not smooth.any():
            return starts, self.height(starts)
        ones = np.ones((self.terms.count, 1))

        def gradient(x: Array, heights: Array) -> Array:
            return slopes_along(self.terms, x, ones, smooth, heights)

        steps = _SHORT_CLIMB if arrived else _LONG_CLIMB
        return multistart_ascent(self.height, gradient, starts, steps, arrived)

    def peaks(
        self, sample: Array, starts: Array, least_share: float, log_z: float = np.inf
    ) -> list[LaplacePeak]:
        """New peaks that may hold this share of the sample's own mass, whose log is `log_z`."""
        finder, sample_log_mass = PeakFinder.of_sample(self.terms, sample, self.target.integers)
        starts = finder.distinct(starts[:, :_MOST_CLIMBERS], [])
        if self.validity.data_side:
            starts = np.c_[starts, finder.from_the_data_side()]
        if not starts.size:
            return []
        ends = finder.climb(np.c_[finder.typical, starts])
        ends = finder.distinct(ends[:, 1:], [home := ends[:, 0], *self.seen])
        self.seen += list(ends.T)
        if not ends.size:
            return []
        # In a hierarchy Laplace's method can be far too low, so compare with its value at home.
        usual = min(finder.describe(home).log_mass, log_z)
        least = {True: usual + np.log(least_share) - LAPLACE_SLACK, False: usual + _DOMINANT}
        if log_z == np.inf:  # the neck of a funnel can outdo home, with hardly any mass
            least[False] = max(least[False], sample_log_mass - 2 * _DOMINANT)
        return [
            peak for peak in map(finder.describe, ends.T) if peak.log_mass > least[peak.converged]
        ]

    def strained(self, sample: Array, tail: float) -> list[int]:
        if not (self.terms.priors and self.validity.data_side):
            return []
        prior = prior_draws(self.target, self.rng, min(_PRIOR_DRAWS, 4 * self.budget.particles))
        terms = self.terms.priors_alone() if self.terms.priors_alone else self.terms
        return strained_priors(terms, prior, sample, tail)

    def sign_of_a_rival(self, peak: LaplacePeak, depth: float) -> str | None:
        """Any sign of another peak that is under `depth` nats lower than this one."""
        size = len(peak.point)
        around = peak.student_t(5.0, np.arange(0))
        draws = peak.point[:, None] + peak.axes @ self.rng.standard_normal((size, 200))
        if self.strained(draws, self.validity.strained_tail):
            return "the posterior lies far out in the prior"
        reach = stats.chi2.isf(0.02, size)

        def arrived(x: Array) -> Array:
            return around.distances(x)[0] < reach

        ends, heights = self.climbs(arrived)
        # A climb that is merely slow ends no higher than the peak's own tail would have it.
        excess = heights - around.log_density(ends)
        finder = PeakFinder(self.terms, peak.point, peak.axes, np.arange(0), arrived)
        starts = finder.distinct(ends[:, np.argsort(-excess)[:_MOST_CLIMBERS]], [peak.point])
        if self.validity.data_side:
            starts = np.c_[starts, finder.from_the_data_side()]
        rivals = finder.distinct(finder.climb(starts), [peak.point])
        if rivals.size and self.height(rivals).max() > self.height(peak.point[:, None])[0] - depth:
            return "the search found another peak"
        return None
