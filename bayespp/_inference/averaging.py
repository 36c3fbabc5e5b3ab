"""The weighted average of several models' predictions."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from scipy import special

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.interfaces.predictive import Divisible, Of, Predictive, is_circular
from bayespp._numerics.angles import circular_mean, near
from bayespp._numerics.quantiles import invert_cdf, invert_counting_cdf, solve_cdf


class _Turned:
    """A predictive of angles, whose summaries are moved by whole turns to lie near a centre."""

    def __init__(self, part: Predictive, centre: Array) -> None:
        self.part, self.shift = part, near(mean := part.mean(), centre) - mean
        self.size, self.discrete, self.classes = part.size, part.discrete, part.classes
        self.components, self.diagnostics = part.components, part.diagnostics
        self.variance, self.log_prob, self.sample = part.variance, part.log_prob, part.sample

    def mean(self) -> Array:
        return self.part.mean() + self.shift

    def cdf(self, values: Array, of: Of) -> Array:
        return self.part.cdf(values - self.shift, of)

    def quantile(self, level: float, of: Of) -> Array:
        return self.part.quantile(level, of) + self.shift


class Average:
    """Given `rng`, each query has just one of the parts, which is drawn by the weights."""

    diagnostics = ()

    def __init__(
        self,
        parts: Sequence[Predictive],
        weights: Sequence[float],
        rng: np.random.Generator | None = None,
    ) -> None:
        self.parts, self.weights = parts, np.array(weights) / np.sum(weights)
        self.size, self.discrete, self.classes = parts[0].size, parts[0].discrete, parts[0].classes
        self.components = parts[0].components
        self._picks = rng and (rng.choice(len(parts), self.size, p=self.weights), range(self.size))
        self.circular = all(map(is_circular, parts))
        if self.circular:
            centre = circular_mean(np.stack([part.mean() for part in parts], -1), self.weights)
            self.parts = [_Turned(part, centre) for part in parts]
        kinds = {(p.size, p.discrete, p.classes, len(p.components)) for p in parts}
        if len(kinds) > 1:
            raise ModelError(
                "The models predict different kinds or numbers of targets, so they have no "
                "average. Use predict(..., using='best')."
            )

    def _average(self, each: Sequence[Array] | Array) -> Array:
        return np.asarray(each)[self._picks] if self._picks else np.tensordot(self.weights, each, 1)

    def mean(self) -> Array:
        return self._average([part.mean() for part in self.parts])

    def variance(self, of: Of) -> Array:
        means = np.array([part.mean() for part in self.parts])
        within = [part.variance(of) for part in self.parts]
        return self._average(within + (means - self._average(means)) ** 2)

    def cdf(self, values: Array, of: Of) -> Array:
        return self._average([part.cdf(values, of) for part in self.parts])

    def quantile(self, level: float, of: Of) -> Array:
        if self._picks:
            return self._average([part.quantile(level, of) for part in self.parts])
        parts = [part for part in self.parts if isinstance(part, Divisible)]
        if len(parts) == len(self.parts):
            bounds = np.array([part.bracket(level, of) for part in parts])

            def cdf(values: Array, some: Array) -> Array:
                return self._average([part.subset(some).cdf(values, of) for part in parts])

            return solve_cdf(cdf, level, bounds[:, 0].min(axis=0), bounds[:, 1].max(axis=0))
        each = np.array([part.quantile(level, of) for part in self.parts])
        invert = invert_counting_cdf if self.discrete and of == "target" else invert_cdf
        return invert(lambda values: self.cdf(values, of), level, each.min(0), each.max(0))

    def log_prob(self, values: Array) -> Array:
        each = [part.log_prob(values) for part in self.parts]
        if self._picks:
            return self._average(each)
        return special.logsumexp(each, b=self.weights[:, None], axis=0)

    def sample(self, rng: np.random.Generator, count: int) -> Array:
        if self._picks:
            return self._average([part.sample(rng, count).T for part in self.parts]).T
        counts = rng.multinomial(count, self.weights)
        draws = [part.sample(rng, n) for part, n in zip(self.parts, counts, strict=True) if n]
        return rng.permutation(np.concatenate(draws))


class Matched:
    """An average over some of the models, moved and stretched to the moments of all of them."""

    discrete, classes, components, diagnostics = False, None, (), ()

    def __init__(
        self, some: Callable[[], Predictive], mean: Array, variance: Array, noise: float
    ) -> None:
        """`variance` is that of the curve, and `noise` what an observation adds to it."""
        self._some, self.size, self._mean = some, len(mean), mean
        self._variances = {"mean": variance.clip(0), "target": variance.clip(0) + noise}
        self._stretches: dict[Of, Array] = {}

    @cached_property
    def some(self) -> Predictive:
        """The moments need none of the models, which are slow to make."""
        return self._some()

    @cached_property
    def _old_mean(self) -> Array:
        return self.some.mean()

    def _stretch(self, of: Of) -> Array:
        if of not in self._stretches:
            self._stretches[of] = np.sqrt(self._variances[of] / self.some.variance(of))
        return self._stretches[of]

    def forward(self, values: Array, of: Of) -> Array:
        return self._mean + (values - self._old_mean) * self._stretch(of)

    def _inverse(self, values: Array, of: Of) -> Array:
        return self._old_mean + (values - self._mean) / self._stretch(of)

    def mean(self) -> Array:
        return self._mean

    def variance(self, of: Of) -> Array:
        return self._variances[of]

    def cdf(self, values: Array, of: Of) -> Array:
        return self.some.cdf(self._inverse(values, of), of)

    def quantile(self, level: float, of: Of) -> Array:
        return self.forward(self.some.quantile(level, of), of)

    def log_prob(self, values: Array) -> Array:
        return self.some.log_prob(self._inverse(values, "target")) - np.log(self._stretch("target"))

    def sample(self, rng: np.random.Generator, count: int) -> Array:
        return self.forward(self.some.sample(rng, count), "target")
