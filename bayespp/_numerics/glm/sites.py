"""Gaussian sites that stand in for the likelihood, so that no draw needs a search for its mode.

Wider group effects call for other sites. So they are fitted at a few sizes of the scales, and
interpolated between those.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, special

from bayespp._core.arrays import Array
from bayespp._numerics.glm.density import Latent
from bayespp._numerics.sparse.cholesky import Factor
from bayespp._numerics.weighed import DeclinedError

_MOST_NEWTON_STEPS, _MOST_HALVINGS, _AT_THE_MODE = 50, 30, 0.01
_NODES, _NODE_WEIGHTS = special.roots_hermitenorm(7)
_VARIANCE_DRAWS, _MOST_STEP, _BOUNDED_STEP = 48, 0.8, 0.4


class Sites(NamedTuple):
    """The log likelihood as constant + sum(pulls * eta - precisions * eta^2 / 2).

    With a dispersion, the constant leaves out the mean log likelihood at the `typical` etas.
    """

    precisions: Array
    pulls: Array
    constant: float = 0.0
    typical: tuple[Array, ...] = ()


def _matched(latent: Latent, eta: Array, loadings: Array, weights: Array) -> Sites:
    """The variational fixed point (Opper and Archambeau 2009). At one point, it is Newton's."""
    slope, curvature = latent.likelihood.averaged(eta + latent.offset, loadings[-1], weights)
    return Sites(curvature, slope + curvature * (eta @ weights))


class Gaussian:
    """The posterior of the normals if the sites were the likelihood. `sizes` must increase."""

    def __init__(self, latent: Latent, sites: Sequence[Sites], sizes: Any = (0,)) -> None:
        self.latent, self.sites, self.sizes = latent, sites, sizes
        terms = [latent.precision_terms(each.precisions) for each in sites]
        self._terms = sparse.hstack(terms, format="csr") if terms[1:] else terms[0]
        self._pulls = latent.by_column(np.column_stack([each.pulls for each in sites]))

    def _shares(self, theta: Array) -> Array:
        size = self.latent.size_of(theta)
        return np.array([np.interp(size, self.sizes, own) for own in np.eye(len(self.sizes))])

    def given(self, theta: Array) -> tuple[Factor, Array, Array]:
        """L and c, such that u = L'^-1 (c + e) for standard normals e, and the sites' constant."""
        return self._given(theta) if len(theta) else self._without_theta

    @cached_property
    def _without_theta(self) -> tuple[Factor, Array, Array]:
        return self._given(np.zeros((0, 1)))

    def _given(self, theta: Array) -> tuple[Factor, Array, Array]:
        latent, shares, loadings = self.latent, self._shares(theta), self.latent.loadings(theta)
        products = shares[:, None] * latent.products(loadings)
        factor = latent.factor(self._terms @ products.reshape(-1, theta.shape[1]))
        centre = factor.solve(latent.by_normal(loadings, self._pulls @ shares))
        constant = np.array([each.constant for each in self.sites]) @ shares
        for each, own in zip(self.sites, shares, strict=True):
            for eta in each.typical if len(at := np.flatnonzero(own)) else ():
                values = latent.log_likelihood(np.tile(eta, len(at)), loadings[:, at])
                constant[at] += own[at] * values / len(each.typical)
        return factor, centre, constant

    def _improved(self, theta: Array, e: Array) -> Sites:
        latent, (factor, centre, _) = self.latent, self.given(theta)
        loadings = latent.loadings(theta)
        mean = latent.predictor(loadings, factor.solve_transposed(centre))[:, 0]
        steps = factor.solve_transposed(e)
        parts = (latent.predictor(loadings, x) for x in np.split(steps, 4, 1))
        variance = sum((eta**2).sum(axis=1) for eta in parts) / e.shape[1]
        eta, weights = mean[:, None] + np.outer(variance**0.5, _NODES), _NODE_WEIGHTS
        if latent.likelihood.couples_rows:
            eta = mean[:, None] + latent.predictor(loadings, np.c_[steps, -steps])
            weights = np.ones(eta.shape[1])
        new = _matched(latent, eta, loadings, weights := weights / weights.sum())
        old = np.tensordot(self._shares(theta)[:, 0], [each[:2] for each in self.sites], 1)
        # A whole step can overshoot, where a count is zero and its rate has a long tail.
        step = np.minimum(_MOST_STEP, old[0] / new.precisions.clip(1e-300))
        if latent.likelihood.couples_rows:
            step = _BOUNDED_STEP
        precisions, pulls = old + step * (new[:2] - old)
        stand_in = pulls @ mean - precisions @ (mean**2 + variance) / 2
        if latent.is_dispersed:
            typical = tuple((mean + side * variance**0.5)[:, None] for side in (-1, 1))
            return Sites(precisions, pulls, -stand_in, typical)
        values = latent.log_likelihood(eta, loadings)
        is_possible = values > -np.inf  # far out, two cutpoints may be out of order
        if not is_possible.any():
            raise DeclinedError("the sites ran away from the data")
        return Sites(
            precisions, pulls, np.average(values[is_possible], 0, weights[is_possible]) - stand_in
        )

    def improved(self, anchors: Array, rng: np.random.Generator) -> "Gaussian":
        """One step towards the best sites at each of these thetas."""
        e = rng.standard_normal((self.latent.size, _VARIANCE_DRAWS))
        sizes = self.latent.size_of(anchors)
        return Gaussian(self.latent, [self._improved(x[:, None], e) for x in anchors.T], sizes)


def at_the_mode(latent: Latent, theta: Array) -> Gaussian:
    """Laplace's Gaussian for one theta, by Newton's method from the data."""
    loadings, one = latent.loadings(theta), np.ones(1)
    eta = latent.likelihood.start() - latent.offset
    u, height = np.zeros((latent.size, 1)), -np.inf
    for _ in range(_MOST_NEWTON_STEPS):
        factor, centre, _ = Gaussian(latent, [_matched(latent, eta, loadings, one)]).given(theta)
        step, last = factor.solve_transposed(centre) - u, height
        for _ in range(_MOST_HALVINGS):
            if (height := latent.value(loadings, u + step)[0]) >= last:
                break
            step /= 2
        eta = latent.predictor(loadings, u := u + step)
        if not height - last > _AT_THE_MODE:
            break
    return Gaussian(latent, [_matched(latent, eta, loadings, one)])
