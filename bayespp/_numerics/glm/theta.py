"""A proposal for the scales and correlations of group effects, and the prior that formulas have.

Theta has the scales as they are. A scale's posterior often stays high at zero, which on the log
scale would be a long tail.
"""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy import linalg, special

from bayespp._core.arrays import Array
from bayespp._core.interfaces.matrices import ThetaPrior
from bayespp._numerics.proposals.mixture import log_t_density

_DOF = 10.0
_ANCHORS = np.array([-1.5, 0, 1.5, 3.2, 5.5])  # in sds of the proposal
_LOG_ANCHORS = np.array([-2.5, -1, 0, 1, 2, 3.5])
_FROM_THE_PRIOR = 0.04  # the share of draws that look for mass elsewhere, and bound the weights
# The sites fit worst where a scale is large, so the tails get more draws than their mass is due.
_WIDENED, _WIDENING = 0.2, 1.8
FAR_OUT = 3.5  # prior sds


def student_t(rng: np.random.Generator, size: int, count: int, dof: float) -> Array:
    return rng.standard_normal((size, count)) / np.sqrt(rng.chisquare(dof, count) / dof)


@dataclass(frozen=True)
class ScalesAndPartials:
    """A scale is HalfNormal(sd). For a later element z, (tanh z + 1) / 2 is Beta(shape, shape).

    The last elements are half the log of a g ~ InverseGamma(dof / 2, dof / 2), for each of `dofs`.
    """

    sds: Array
    shapes: Array
    dofs: Array

    @property
    def scales(self) -> int:
        return len(self.sds)

    @property
    def widths(self) -> Array:
        return np.r_[self.sds, self.shapes**0, 1.5 * self.dofs**0]

    @property
    def limits(self) -> Array:
        return np.outer([0, FAR_OUT], self.sds)

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        shapes = self.shapes[:, None]
        scales = np.abs(self.sds[:, None] * rng.standard_normal((self.scales, count)))
        partials = special.logit(rng.beta(shapes, shapes, (len(shapes), count))) / 2
        dofs = self.dofs[:, None]
        logs = np.log(dofs / rng.chisquare(dofs, (len(dofs), count))) / 2
        return np.vstack([scales, partials, logs])

    def log_density(self, theta: Array) -> Array:
        sds, shapes = self.sds, self.shapes
        scales, z, logs = np.split(theta, np.cumsum([self.scales, len(shapes)]))
        value = np.log((2 / np.pi) ** 0.5 / sds).sum() - sds**-2.0 @ scales**2 / 2
        value += (np.log(2) - special.betaln(shapes, shapes)).sum()
        half = self.dofs / 2
        value += np.sum(np.log(2) + half * np.log(half) - special.gammaln(half))
        value -= half @ (2 * logs + np.exp(-2 * logs))
        return value - 2 * shapes @ np.logaddexp(z, -z)


@dataclass(frozen=True)
class ThetaProposal:
    """Two Student-t's whose scales are folded at zero, mixed with the prior."""

    prior: ThetaPrior
    centre: Array
    factor: Array

    @classmethod
    def wide(cls, prior: ThetaPrior) -> "ThetaProposal":
        is_scale = np.arange(len(prior.widths)) < prior.scales
        return cls(prior, is_scale * prior.widths / 2, np.diag(prior.widths))

    def anchors(self) -> Array:
        """A few thetas whose scales are in the centre's proportions, from small to very large.

        Without scales, they lie along the first g.
        """
        scales, rest = np.split(self.centre, [self.prior.scales])
        if not len(scales):
            slopes = self.factor @ self.factor[:1].T / np.linalg.norm(self.factor[:1]).clip(1e-300)
            return rest[:, None] + slopes * _LOG_ANCHORS if len(rest) else rest[:, None]
        spread = np.linalg.norm(scales @ self.factor[: len(scales)]) / (scales @ scales)
        ratios = (1 + spread * _ANCHORS).clip(0.1)
        return np.vstack([np.outer(scales, ratios), np.outer(rest, ratios**0)])

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        white = student_t(rng, len(self.centre), count, _DOF)
        white *= np.where(rng.random(count) < _WIDENED, _WIDENING, 1)
        theta = self.centre[:, None] + self.factor @ white
        theta[: self.prior.scales] = np.abs(theta[: self.prior.scales])
        return np.where(rng.random(count) < _FROM_THE_PRIOR, self.prior.draw(rng, count), theta)

    def log_weight(self, theta: Array) -> Array:
        """The log of the prior's density over the proposal's."""
        if not (size := len(theta)):
            return np.zeros(theta.shape[1])
        rest = [1] * (size - self.prior.scales)
        signs = np.array([[*s, *rest] for s in product((1, -1), repeat=self.prior.scales)])
        inverse = linalg.inv(self.factor)
        squares = ((inverse @ (signs[:, :, None] * theta - self.centre[:, None])) ** 2).sum(axis=1)
        parts = [
            log_t_density(squares / width**2, _DOF, size) + np.log(share / width**size)
            for share, width in ((1 - _WIDENED, 1.0), (_WIDENED, _WIDENING))
        ]
        folded = special.logsumexp(parts, axis=(0, 1))
        folded += np.log(1 - _FROM_THE_PRIOR) + np.log(np.diag(inverse)).sum()
        return -np.logaddexp(folded - self.prior.log_density(theta), np.log(_FROM_THE_PRIOR))

    def fitted(self, x: Array, weights: Array) -> "ThetaProposal":
        x, weights = x[:, weights > 0], weights[weights > 0]
        offsets = x - (centre := x @ weights)[:, None]
        covariance = (offsets * weights) @ offsets.T
        covariance += 1e-3 * self.factor @ self.factor.T  # so that it cannot collapse
        return replace(self, centre=centre, factor=np.linalg.cholesky(covariance))
