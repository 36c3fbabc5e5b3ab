"""Predictions that are normal under each posterior draw."""

from collections.abc import Callable
from functools import cache

import numpy as np
from scipy import special

from bayespp._core.arrays import Array
from bayespp._core.interfaces.predictive import Of, Sampler
from bayespp._core.results.diagnostics import Diagnostic
from bayespp._numerics.quantiles import invert_cdf


class NormalMixture:
    """`means` and `variances` have the shape (queries, draws).

    `noise` gives the part of the variances that is not the curve's. Without a `sampler`, there is
    one draw for each query, and the queries are independent.
    """

    discrete, classes, components = False, None, ()

    def __init__(
        self,
        means: Array,
        variances: Array,
        noise: Callable[[], Array],
        sampler: Sampler | None,
        diagnostics: tuple[Diagnostic, ...],
        mean_draws: Callable[[], Array],
    ) -> None:
        self.mean_draws = mean_draws
        self.means, self.variances, self.noise = means, variances, cache(noise)
        self.size, self.sampler, self.diagnostics = len(means), sampler, diagnostics

    def _sds(self, of: Of) -> Array:
        variances = self.variances if of == "target" else self.variances - self.noise()
        return np.sqrt(np.maximum(variances, 0))

    def mean(self) -> Array:
        return self.means.mean(axis=1)

    def variance(self, of: Of) -> Array:
        return self.means.var(axis=1) + np.mean(self._sds(of) ** 2, axis=1)

    def _cdf(self, values: Array, sds: Array) -> Array:
        with np.errstate(all="ignore"):
            scores = np.nan_to_num((values[:, None] - self.means) / sds, nan=np.inf)
        return special.ndtr(scores).mean(axis=1)

    def cdf(self, values: Array, of: Of) -> Array:
        return self._cdf(values, self._sds(of))

    def quantile(self, level: float, of: Of) -> Array:
        if not (sds := self._sds(of)).any():
            return np.quantile(self.means, level, axis=1)
        each = self.means + special.ndtri(level) * sds
        return invert_cdf(lambda x: self._cdf(x, sds), level, each.min(axis=1), each.max(axis=1))

    def log_prob(self, values: Array) -> Array:
        terms = (values[:, None] - self.means) ** 2 / self.variances + np.log(self.variances)
        return special.logsumexp(-terms / 2, axis=1) - np.log(terms.shape[1] * np.sqrt(2 * np.pi))

    def sample(self, rng: np.random.Generator, count: int) -> Array:
        if self.sampler:
            return self.sampler(rng, count)
        return rng.normal(self.means[:, 0], self._sds("target")[:, 0], (count, self.size))
