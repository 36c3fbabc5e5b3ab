"""The t test with a Cauchy prior on the effect size (Rouder et al. 2009).

With w = sqrt(sum of squares) / sigma, the joint density of the effect size d and of log w is
proportional to p(d) w^(dof + 1) exp(-w^2 / 2 - (d sqrt(n) - w t / sqrt(dof))^2 / 2). Each sign of d
is integrated on its own and in logs, so the unlikely side of a huge t keeps its digits.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from bayespp._core.arrays import Array
from bayespp._exact.quadrature import Sides

_STEPS = np.arange(-24.0, 9.0, 0.4)  # of log w from its mode, in sds. Its left tail is long.
_FINE_STEPS = np.arange(-15.0, 6.0, 0.1)  # for quantiles, which converge more slowly than sums


class TStatistic(NamedTuple):
    """`size` is the number of observations in one mean with the same variance."""

    t: float
    dof: int
    size: float


def _over_noise(sample: TStatistic, effects: Array, steps: Array = _STEPS) -> tuple[Array, Array]:
    """Nodes w for each effect size, and the log terms of the trapezoid rule in log w."""
    power, slope = sample.dof + 1, sample.t / np.sqrt(sample.dof)
    shift = effects[:, None] * np.sqrt(sample.size)
    square, linear = 1 + slope**2, slope * shift
    root = np.sqrt(linear**2 + 4 * square * power) + np.abs(linear)
    mode = np.where(linear > 0, root / (2 * square), 2 * power / root)
    sd = (power + square * mode**2) ** -0.5
    w = mode * np.exp(sd * steps)
    return w, power * np.log(w) - (w**2 + (shift - slope * w) ** 2) / 2 + np.log(sd)


class EffectSize:
    """`signs` are those that the prior allows. With none, the effect is zero."""

    def __init__(self, sample: TStatistic, scale: float, signs: tuple[int, ...]) -> None:
        self.sample, self.scale, self.signs = sample, scale, signs
        self._null = special.logsumexp(_over_noise(sample, np.zeros(1))[1])
        self._sides = Sides(self._log_density, signs, 60.0)
        self.log_bayes_factor, self.quantile = self._sides.log_total, self._sides.quantile

    def _log_density(self, effects: Array) -> Array:
        """The Cauchy prior, times the likelihood over the null's."""
        log_prior = np.log(self.scale / np.pi) - 2 * np.log(np.hypot(self.scale, effects))
        terms = _over_noise(self.sample, effects)[1]
        return log_prior + special.logsumexp(terms, axis=1) - self._null

    def nodes(self) -> tuple[Array, Array, Array]:
        """A product rule for the posterior: effect sizes, values of w, and weights."""
        effects, weights = self._sides.nodes()
        w, terms = _over_noise(self.sample, effects)
        weights = weights[:, None] * special.softmax(terms, axis=1)
        return np.repeat(effects, len(_STEPS)), w.ravel(), weights.ravel()

    def noise_at(self, effects: Array, levels: Array) -> Array:
        """Quantiles of w, each given its effect size."""
        w, terms = _over_noise(self.sample, effects, _FINE_STEPS)
        masses, rows = special.softmax(terms, axis=1), np.arange(len(w))
        cumulative = np.cumsum(masses, axis=1)
        cell = np.sum(cumulative < levels[:, None], axis=1).clip(max=len(_FINE_STEPS) - 1)
        offset = 0.5 - (cumulative[rows, cell] - levels) / masses[rows, cell]
        return w[rows, cell] * (w[:, 1] / w[:, 0]) ** offset
