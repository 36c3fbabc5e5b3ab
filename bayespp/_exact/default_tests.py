"""The arithmetic of the default tests of a correlation, a proportion, a table and two means."""

from typing import Any

import numpy as np
from scipy import special, stats

from bayespp._core.arrays import Array
from bayespp._exact.quadrature import Sides, TrapezoidRule

_SERIES_FROM, _SERIES_TERMS = 40, 30
_FAR_TAIL = 30.0  # Student-t scores, beyond which the CDF could underflow


def _log_cosh(z: Any) -> Array:
    return np.logaddexp(z, -z) - np.log(2)


def log_flat_evidence(count: int, squares: Any) -> Any:
    """Of a normal sample with this sum of squares, under a flat mean and a flat log sd."""
    half = (count - 1) / 2
    return special.gammaln(half) - np.log(2) - half * np.log(np.pi * squares) - np.log(count) / 2


def _gauss(c: float, x: Array) -> Array:
    """The hypergeometric function 2F1(1/2, 1/2; c; x)."""
    if c < _SERIES_FROM:
        return special.hyp2f1(0.5, 0.5, c, x)
    k = np.arange(_SERIES_TERMS)
    return 1 + np.cumprod(np.multiply.outer(x, (k + 0.5) ** 2 / (c + k) / (k + 1)), -1).sum(-1)


def correlation(count: int, z: float, scale: float, signs: tuple[int, ...]) -> Sides:
    """The posterior of atanh(rho), given atanh(r) as `z` (Ly, Verhagen and Wagenmakers 2016)."""

    def log_density(own: Array) -> Array:
        shape, c = 1 / scale, count - 0.5
        prior = -2 * shape * _log_cosh(own) - special.betaln(0.5, shape)
        # 1 - rho r = cosh(own - z) / (cosh(own) cosh(z)), which keeps its digits near 1.
        ratio = _log_cosh(own) / -2 - (c - 1) * (_log_cosh(own - z) - _log_cosh(z))
        series = _gauss(c, (1 + np.tanh(own) * np.tanh(z)) / 2) / _gauss(c, np.array(0.5))
        return prior + ratio + np.log(series)

    return Sides(log_density, signs, 8.0)


def sds_given_correlation(
    count: int, rho: Array, r: float, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Draws of the two sds, each in units of the root of its sum of squares."""
    gap, dof = (1 - rho * r).clip(1e-300), 2 * count - 3
    scores, waiting = np.zeros(len(rho)), np.arange(len(rho))
    while len(waiting):  # the log ratio w has a density in proportion to (cosh w - rho r)^(1 - n)
        scores[waiting] = own = rng.standard_t(dof, len(waiting)) * np.sqrt(gap[waiting] / 2 / dof)
        waiting = waiting[rng.random(len(waiting)) ** 2 * (1 + own**2) > 1]
    product = rng.gamma(count - 1, (1 - rho**2).clip(1e-300) / (gap + 2 * scores**2))
    return np.exp(np.arcsinh(scores)) / product**0.5, np.exp(-np.arcsinh(scores)) / product**0.5


def proportion(
    successes: int, trials: int, p: float, scale: float, signs: tuple[int, ...]
) -> Sides:
    """The posterior of the log odds, less that of p."""
    null = special.logit(p)

    def log_density(shift: Array) -> Array:
        rise = special.log_expit(null + shift) - special.log_expit(null)
        fall = special.log_expit(-null - shift) - special.log_expit(-null)
        return (
            stats.logistic.logpdf(shift, 0, scale) + successes * rise + (trials - successes) * fall
        )

    return Sides(log_density, signs, 20.0)


def log_multinomial_evidence(counts: Array, concentrations: Array) -> float:
    """Without the number of orders. Each row of `counts` has probabilities of its own."""

    def log_beta(a: Array) -> Any:
        return special.gammaln(a).sum() - special.gammaln(a.sum(axis=-1)).sum()

    return float(log_beta(counts + concentrations) - log_beta(concentrations + 0 * counts))


def _log_above_zero(scores: Array, dof: float) -> Array:
    size = np.maximum(-scores, _FAR_TAIL)
    far = stats.t.logpdf(size, dof) + np.log((dof + size**2) / (dof * size))
    far += np.log1p(-dof / (dof + 2) / size**2)
    return np.where(scores < -_FAR_TAIL, far, np.log(special.stdtr(dof, scores.clip(-_FAR_TAIL))))


class TwoSpreads:
    """Two normal samples with sds of their own. Given the ratio of those and g, all is exact.

    The difference is Normal(0, g sigma^2), where sigma^2 is the mean of the two variances.
    """

    def __init__(
        self, counts: Array, squares: Array, difference: float, scale: float, signs: tuple[int, ...]
    ) -> None:
        self.counts, self.squares, self.difference, self.signs = counts, squares, difference, signs
        self.dof, low = counts.sum() - 1, 2 * np.log(scale)
        variances = squares / (counts - 1)
        high = max(low, np.log(difference**2 / variances.mean() + 1e-300)) + 30
        self.log_g = np.arange(low - 6, high, 0.35) if signs else np.array([-np.inf])
        half = scale**2 / 2 * np.exp(-self.log_g) if signs else np.zeros(1)
        self._log_prior = np.log(0.35**2 * half / np.pi) / 2 - half if signs else half
        middle = np.log(variances[0] / variances[1])
        self.ratios = TrapezoidRule(self._log_marginal, middle - 120, middle + 120)

    def _given(self, log_ratio: Array, log_g: Array) -> tuple[Array, ...]:
        """The log evidence, the shares of the variances, the squares, and the difference's law."""
        shares = 2 * special.expit([log_ratio, -log_ratio])
        counts, squares = (x.reshape(2, *[1] * log_ratio.ndim) for x in (self.counts, self.squares))
        size = 1 / np.sum(shares / counts, axis=0)
        signal = np.exp(log_g) * size
        left = np.sum(squares / shares, axis=0) + size * self.difference**2 / (1 + signal)
        value = special.gammaln(self.dof / 2) - np.log(2) - self.dof / 2 * np.log(np.pi * left)
        value -= (np.log(np.sum(counts / shares, 0)) + np.sum(counts * np.log(shares), 0)) / 2
        value -= np.log1p(signal) / 2
        centre, spread = self.difference * signal / (1 + signal), signal / (1 + signal) / size
        if len(self.signs) == 1:
            scores = self.signs[0] * centre / np.sqrt(spread * left / self.dof)
            value += np.log(2) + _log_above_zero(scores, self.dof)
        return value, shares, left, centre, spread

    def _log_terms(self, log_ratios: Array) -> Array:
        return self._given(log_ratios[:, None], self.log_g)[0] + self._log_prior

    def _log_marginal(self, log_ratios: Array) -> Array:
        return special.logsumexp(self._log_terms(log_ratios), axis=1)

    def draw(self, rng: np.random.Generator, count: int) -> tuple[Array, Array, Array]:
        """The difference, sigma, and the two sds."""
        log_ratios = self.ratios.quantile(rng.random(count))
        nodes = np.abs(log_ratios[:, None] - self.ratios.nodes).argmin(axis=1)
        below = special.softmax(self._log_terms(self.ratios.nodes), axis=1).cumsum(axis=1)
        log_g = self.log_g[(below[nodes, :-1] < rng.random((count, 1))).sum(axis=1)]
        _, shares, left, centre, spread = self._given(log_ratios, log_g)
        scale = np.sqrt(spread * left / self.dof)
        difference = centre + scale * self._scores(centre / scale.clip(1e-300), rng)
        left = left + (difference - centre) ** 2 / spread.clip(1e-300)
        sigma = np.sqrt(left / rng.chisquare(self.dof + bool(self.signs), count))
        return difference, sigma, sigma * np.sqrt(shares)

    def _scores(self, centres: Array, rng: np.random.Generator) -> Array:
        """Student-t draws that leave each centre on the side that the prior allows."""
        if len(self.signs) != 1:
            return rng.standard_t(self.dof, len(centres))
        bounds, levels = -self.signs[0] * centres, rng.random(len(centres))
        near = -special.stdtrit(
            self.dof, levels * special.stdtr(self.dof, -bounds.clip(max=_FAR_TAIL))
        )
        # Far out the CDF is in proportion to (dof + t^2)^(-dof / 2).
        far = np.sqrt((self.dof + bounds**2) * levels ** (-2 / self.dof) - self.dof)
        return self.signs[0] * np.where(bounds > _FAR_TAIL, far, near)
