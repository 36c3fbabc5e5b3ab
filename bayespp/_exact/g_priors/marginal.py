"""The normal linear model with its g's integrated out: evidence, draws and predictions."""

from functools import cached_property, partial

import numpy as np
from scipy import special

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._exact.g_priors.blocks import Blocks, Rows
from bayespp._exact.g_priors.conditional import CoefficientDraws, GivenScales
from bayespp._exact.g_priors.integration import (
    MOST_ON_A_LATTICE,
    ImportanceSampler,
    Nodes,
    ScaleIntegral,
    ScalePeak,
    find_peaks,
    on_a_lattice,
)
from bayespp._exact.leave_one_out import downdated, held_out
from bayespp._exact.mixtures import ScaleMixture, TabulatedMixture, log_at_zero

_BELOW_THE_PRIOR, _HIGHEST_LOG_G = 9.0, 120.0
_LEAST_RESIDUAL = 1e-10  # what the groups may leave of the sum of squares, before digits run out
_MOST_WORK, _MOST_DRAWS, _CONTINUOUS_DRAWS = 2e9, 200_000, 16_000
_MOST_TABULATED, _MOST_PER_ROW, _FEWEST_COMPONENTS = 10_000_000, 3_000_000, 30
_MOST_DIVERGENCE = 2.0  # of the posterior without a row from that with it: 1 + chi-square
_MOST_TILT = 1e3  # the same, of the posterior in which a contrast is zero


class Marginal:
    """With over three hyperparameters the integral is sampled, from `seed`, to within `mcse`."""

    def __init__(
        self,
        rows: Rows,
        y: Array,
        blocks: Blocks,
        seed: int,
        mcse: float,
        sigma: float | None = None,
    ) -> None:
        self.rows, self.y, self.blocks, self.seed, self.mcse = rows, y, blocks, seed, mcse
        self.given = GivenScales(rows, y, blocks, sigma)
        unbounded = np.full(len(blocks.shapes), np.inf)
        self._centre = np.r_[2 * np.log(blocks.scales), np.zeros(len(unbounded))]
        self.low = np.r_[2 * np.log(blocks.scales) - _BELOW_THE_PRIOR, -unbounded]

    def log_joint(self, hyper: Array) -> Array:
        """log p(y, hyperparameters)"""
        log_prior = self.blocks.log_prior(hyper.clip(self.low - 1, 600))
        return log_prior + self.given.log_likelihood(hyper.clip(self.low, _HIGHEST_LOG_G))

    @cached_property
    def _peaks(self) -> list[ScalePeak]:
        peaks, exact = [], self.given.fits_exactly and not self.given.sigma
        if len(self.low) and not exact:
            starts = np.array([self._centre, np.where(np.isfinite(self.low), 6.0, 0.0)])
            high = np.full(len(self.low), _HIGHEST_LOG_G)
            peaks = find_peaks(self.log_joint, starts, self.low, high)
            left = self.given.noise(peaks[0].point[None])[0] * self.given.dof
            exact = left < _LEAST_RESIDUAL * self.given.residual
        if exact:
            raise ModelError(
                "The fit is exact, with zero residual, so the noise cannot be estimated and the "
                "evidence is unbounded. Is the response constant, or made from the predictors?"
            )
        return peaks

    @cached_property
    def _most_draws(self) -> int:
        return int(min(_MOST_WORK / self.given.work, _MOST_DRAWS))

    def _sampler(self) -> ImportanceSampler:
        rng = np.random.default_rng(self.seed)
        return ImportanceSampler(self.log_joint, self._peaks, len(self.blocks.scales), rng)

    @cached_property
    def integral(self) -> ScaleIntegral:
        if not self._peaks:
            nowhere = np.zeros((1, 0))
            return ScaleIntegral(float(self.log_joint(nowhere)[0]), 0.0, Nodes(nowhere, np.ones(1)))
        if len(self.low) <= MOST_ON_A_LATTICE:
            return on_a_lattice(self.log_joint, self._peaks)
        return self._sampler().integrate(self.mcse, self._most_draws)

    @cached_property
    def scattered(self) -> Nodes:
        """Weighted draws of the hyperparameters. Unlike a lattice, they give quantiles."""
        if not self._peaks:
            return self.integral.nodes
        count = int(np.clip(self._most_draws, 2000, _CONTINUOUS_DRAWS))
        nodes = self._sampler().sample(np.inf, count, count).nodes
        return Nodes(*(part[nodes.weights > 1e-12] for part in nodes))

    @cached_property
    def noise(self) -> Array:
        """The squared scale of sigma at each node of the integral."""
        return self.given.noise(self.integral.nodes.points)

    @property
    def log_evidence(self) -> float:
        return self.integral.log_total

    @property
    def sigma(self) -> ScaleMixture:
        return ScaleMixture(self.noise, self.integral.nodes.weights, self.given.dof)

    def draw(
        self, rng: np.random.Generator, count: int, *, off_the_lattice: bool = False
    ) -> CoefficientDraws:
        points, weights = self.scattered if off_the_lattice else self.integral.nodes
        return self.given.draw(points[rng.choice(len(points), count, p=weights)], rng)

    def _observe(self, rows: Rows, rng: np.random.Generator, count: int) -> Array:
        draws = self.draw(rng, count)
        return rng.normal(draws.curves(rows, rng), draws.sigma[:, None] * rows.relative_sd)

    def mixture(self, rows: Rows, cells: int = _MOST_TABULATED) -> TabulatedMixture:
        """A great many rows get fewer components, to keep the table within so many `cells`."""
        nodes, noise = self.integral.nodes, self.noise
        most = cells // len(rows.dense)
        if not len(self.blocks.own):  # and so do a great many columns
            most = min(most, _MOST_PER_ROW // self.given.gram.size)
        if len(noise) > (most := max(most, _FEWEST_COMPONENTS)):
            nodes = nodes.thinned(most)
            noise = self.given.noise(nodes.points)
        centres, spreads = self.given.at(nodes.points, rows)
        sampler = partial(self._observe, rows)
        return TabulatedMixture(
            centres, spreads, noise, nodes.weights, self.given.dof, sampler, rows.relative_sd
        )

    def _log_at_zero(self, hyper: Array, rows: Rows) -> Array:
        """The density of each row's mean over sigma, given each value of the hyperparameters."""
        return log_at_zero(*self.given.at(hyper, rows), self.given.noise(hyper), self.given.dof)

    def at_zero(self, rows: Rows) -> tuple[Array, Array]:
        """The log density at zero of each row's mean over sigma, and its error.

        Far in a tail it rests on unlikely g's, which then get an integral of their own.
        """
        points, weights = self.integral.nodes
        terms = np.log(weights) + self._log_at_zero(points, rows)
        values, shares = special.logsumexp(terms, axis=1), special.softmax(terms, axis=1)
        divergences = np.sum(shares**2 / weights, axis=1)
        is_sampled = bool(self.integral.mcse)
        errors = is_sampled * np.sqrt((divergences - 1).clip(0) / len(weights))
        for row in np.flatnonzero(errors > 0.05 if is_sampled else divergences > _MOST_TILT):
            tilted = _Tilted(self, rows.take(row[None])).integral
            values[row] = tilted.log_total - self.integral.log_total
            errors[row] = np.hypot(tilted.mcse, self.integral.mcse)
        return values, errors

    def forecast(self, train: Array, test: Array) -> TabulatedMixture:
        """Of the rows `test` given the rows `train`, under the prior of all the inputs."""
        settings = self.blocks, self.seed, self.mcse, self.given.sigma
        part = Marginal(self.rows.take(train), self.y[train], *settings)
        return part.mixture(self.rows.take(test))

    def predicted(self, train: Array, test: Array) -> Array:
        return self.forecast(train, test).log_prob(self.y[test])

    def _downdate(self, rows: Array) -> tuple[Array, Array]:
        (points, weights), dof = self.integral.nodes, self.given.dof
        centres, spreads = self.given.at(points, some := self.rows.take(rows))
        sds = np.reshape(some.relative_sd, (-1, 1))
        misses = (self.y[rows, None] - centres) / sds
        found = downdated(misses, spreads / sds**2, self.noise, weights, dof)
        is_near = found.shares**2 @ (1 / weights) < _MOST_DIVERGENCE
        return found.scores - np.log(sds[:, 0]), found.has_digits & is_near

    def held_out(self, folds: Array | None) -> Array:
        return held_out(len(self.y), len(self.noise), folds, self._downdate, self.predicted)


class _Tilted(Marginal):
    """The joint density, times that of one row's mean at zero."""

    def __init__(self, whole: Marginal, row: Rows) -> None:
        vars(self).update({k: x for k, x in vars(whole).items() if k not in ("_peaks", "integral")})
        self.mcse, self._row = max(whole.mcse, 0.02), row

    def log_joint(self, hyper: Array) -> Array:
        tilt = self._log_at_zero(hyper.clip(self.low, _HIGHEST_LOG_G), self._row)[0]
        return super().log_joint(hyper) + tilt
