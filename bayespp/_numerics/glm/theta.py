"""The prior of the scales and the partial correlations, and a proposal for them.

A point x has the scales as they are, and then the inverse tanh of each partial. A scale's posterior
often stays high at zero, which on the log scale would be a long tail.
"""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy import linalg, special

from bayespp._core.arrays import Array

_DOF = 10.0
_ANCHORS = np.array([-1.5, 0, 1.5, 3.2, 5.5])  # in sds of the proposal
_FROM_THE_PRIOR = 0.04  # the share of draws that look for mass elsewhere, and bound the weights
# The sites fit worst where a scale is large, so the tails get more draws than their mass is due.
_WIDENED, _WIDENING = 0.2, 1.8


def log_student_t(squares: Array, size: int, dof: float) -> Array:
    """The standard density in `size` dimensions, at these squared distances."""
    constant = special.gammaln((dof + size) / 2) - special.gammaln(dof / 2)
    return constant - size / 2 * np.log(dof * np.pi) - (dof + size) / 2 * np.log1p(squares / dof)


def student_t(rng: np.random.Generator, size: int, count: int, dof: float) -> Array:
    return rng.standard_normal((size, count)) / np.sqrt(rng.chisquare(dof, count) / dof)


@dataclass(frozen=True)
class ThetaProposal:
    """Two Student-t's whose scales are folded at zero, mixed with the prior."""

    widths: Array
    shapes: Array
    centre: Array
    factor: Array

    @classmethod
    def wide(cls, widths: Array, shapes: Array) -> "ThetaProposal":
        return cls(widths, shapes, np.r_[widths / 2, 0 * shapes], np.diag(np.r_[widths, shapes**0]))

    def theta(self, x: Array) -> Array:
        return np.vstack([x[: len(self.widths)], np.tanh(x[len(self.widths) :])])

    def anchors(self) -> Array:
        """A few thetas whose scales are in the centre's proportions, from small to very large."""
        scales, rest = np.split(self.centre, [len(self.widths)])
        spread = np.linalg.norm(scales @ self.factor[: len(scales)]) / (scales @ scales)
        ratios = (1 + spread * _ANCHORS).clip(0.1)
        return self.theta(np.vstack([np.outer(scales, ratios), np.outer(rest, ratios**0)]))

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        scales, shapes = len(self.widths), self.shapes[:, None]
        white = student_t(rng, len(self.centre), count, _DOF)
        white *= np.where(rng.random(count) < _WIDENED, _WIDENING, 1)
        x = self.centre[:, None] + self.factor @ white
        of_scales = self.widths[:, None] * rng.standard_normal((scales, count))
        of_partials = special.logit(rng.beta(shapes, shapes, (len(shapes), count))) / 2
        x = np.where(rng.random(count) < _FROM_THE_PRIOR, np.vstack([of_scales, of_partials]), x)
        return np.vstack([np.abs(x[:scales]), x[scales:]])

    def log_weight(self, x: Array) -> Array:
        """The log of the prior's density over the proposal's."""
        if not len(x):
            return np.zeros(x.shape[1])
        (scales, z), widths, shapes = np.split(x, [len(self.widths)]), self.widths, self.shapes
        prior = np.log((2 / np.pi) ** 0.5 / widths).sum() - widths**-2.0 @ scales**2 / 2
        prior += (np.log(2) - special.betaln(shapes, shapes)).sum()
        prior -= 2 * shapes @ np.logaddexp(z, -z)
        signs = np.array([[*s, *shapes**0] for s in product((1, -1), repeat=len(widths))])
        inverse = linalg.inv(self.factor)
        squares = ((inverse @ (signs[:, :, None] * x - self.centre[:, None])) ** 2).sum(axis=1)
        parts = [
            log_student_t(squares / width**2, len(x), _DOF) + np.log(share / width ** len(x))
            for share, width in ((1 - _WIDENED, 1.0), (_WIDENED, _WIDENING))
        ]
        folded = special.logsumexp(parts, axis=(0, 1))
        folded += np.log(1 - _FROM_THE_PRIOR) + np.log(np.diag(inverse)).sum()
        return -np.logaddexp(folded - prior, np.log(_FROM_THE_PRIOR))

    def fitted(self, x: Array, weights: Array) -> "ThetaProposal":
        offsets = x - (centre := x @ weights)[:, None]
        covariance = (offsets * weights) @ offsets.T
        covariance += 1e-3 * self.factor @ self.factor.T  # so that it cannot collapse
        return replace(self, centre=centre, factor=np.linalg.cholesky(covariance))
