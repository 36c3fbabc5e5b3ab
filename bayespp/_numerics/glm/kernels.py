"""The likelihoods of a generalised linear model, each log-concave in its linear predictor.

An array `eta` has a row for each row of the data and a column for each draw, and holds any offset.
A `dispersion` has a value for each draw. Only the negative binomial reads it.
"""

from abc import ABC, abstractmethod

import numpy as np
from scipy import special

from bayespp._core.arrays import Array

LEAST_DISPERSION = 1e-4
_FACTORS = 1000  # so many numbers up to 2 have a finite product


class GlmKernel(ABC):
    """`constant` is the part of the log likelihood that depends on y alone."""

    is_dispersed = False
    couples_rows = False  # so that a row cannot be averaged over its own predictor alone

    def __init__(self, y: Array) -> None:
        self.y, self.trials = 1.0 * y[:, None], np.ones((len(y), 1))
        self.constant = -special.gammaln(y + 1).sum()

    def of_rows(self, rows: Array) -> "GlmKernel":
        return type(self)(self.y[rows, 0])

    def start(self) -> Array:
        """A predictor that fits each row on its own."""
        return np.log(self.y + 0.5)

    @abstractmethod
    def expected(self, eta: Array, dispersion: Array) -> Array:
        """What y exceeds by the slope of the log likelihood. This may overwrite eta."""

    def curvature(self, eta: Array, dispersion: Array) -> Array:
        """With its sign turned. For a count it is the mean."""
        return np.exp(eta)

    @abstractmethod
    def by_row(self, eta: Array, dispersion: Array) -> Array:
        """Each row's log likelihood, but for the `rest`, which does not depend on eta."""

    def rest(self, dispersion: Array) -> Array:
        return np.full(len(dispersion), self.constant)

    def log_likelihood(self, eta: Array, dispersion: Array) -> Array:
        """This may overwrite eta."""
        return self.rest(dispersion) + self.by_row(eta, dispersion).sum(axis=0)

    def averaged(self, eta: Array, dispersion: Array, weights: Array) -> tuple[Array, Array]:
        """Each row's slope and curvature, averaged over its columns."""
        curvature = self.curvature(eta, dispersion)
        return (self.y - self.expected(eta, dispersion)) @ weights, curvature @ weights


class Poisson(GlmKernel):
    def expected(self, eta: Array, dispersion: Array) -> Array:
        return np.exp(eta, out=eta)

    def by_row(self, eta: Array, dispersion: Array) -> Array:
        return self.y * eta - np.exp(eta)

    def log_likelihood(self, eta: Array, dispersion: Array) -> Array:
        return self.constant + self.y[:, 0] @ eta - np.exp(eta, out=eta).sum(axis=0)


class Binomial(GlmKernel):
    def __init__(self, y: Array, trials: Array) -> None:
        super().__init__(y)
        self.trials, self._is_binary = 1.0 * trials[:, None], bool(np.all(trials == 1))
        self.constant += (special.gammaln(trials + 1) - special.gammaln(trials - y + 1)).sum()

    def of_rows(self, rows: Array) -> "Binomial":
        return Binomial(self.y[rows, 0], self.trials[rows, 0])

    def start(self) -> Array:
        return np.log((self.y + 0.5) / (self.trials + 0.5 - self.y))

    def expected(self, eta: Array, dispersion: Array) -> Array:
        # This is most of the work, and only shapes proposals, so single precision is enough.
        odds = np.negative(eta, dtype=np.float32)
        np.exp(odds, out=odds)
        odds += 1
        return np.divide(self.trials, odds, out=eta)

    def curvature(self, eta: Array, dispersion: Array) -> Array:
        chances = special.expit(eta)
        return self.trials * chances * (1 - chances)

    def log_likelihood(self, eta: Array, dispersion: Array) -> Array:
        # log(1 + e^eta) = (eta + |eta|) / 2 + log(1 + e^-|eta|). np.logaddexp is much slower.
        value, trials = self.constant + self.y[:, 0] @ eta, self.trials[:, 0]
        value -= (trials @ eta + trials @ np.abs(eta, out=eta)) / 2
        np.exp(np.negative(eta, out=eta), out=eta)
        eta += 1
        if not self._is_binary:
            return value - trials @ np.log(eta, out=eta)
        parts = np.array_split(eta, len(eta) // _FACTORS + 1)  # one log serves many rows
        return value - sum(np.log(part.prod(axis=0)) for part in parts)

    def by_row(self, eta: Array, dispersion: Array) -> Array:
        logs = np.exp(eta)
        logs += 1
        np.log(logs, out=logs)
        logs *= self.trials
        return np.subtract(self.y * eta, logs, out=logs)


class NegativeBinomial(GlmKernel):
    """The variance is mean + (dispersion * mean)^2."""

    is_dispersed = True

    def __init__(self, y: Array) -> None:
        super().__init__(y)
        self._values, self._repeats = np.unique(self.y, return_counts=True)

    @staticmethod
    def _shape(dispersion: Array) -> Array:
        return np.maximum(dispersion, LEAST_DISPERSION) ** -2.0

    def expected(self, eta: Array, dispersion: Array) -> Array:
        shape = self._shape(dispersion)
        return (self.y + shape) / (1 + shape * np.exp(-eta))

    def curvature(self, eta: Array, dispersion: Array) -> Array:
        chances = special.expit(eta - np.log(shape := self._shape(dispersion)))
        return (self.y + shape) * chances * (1 - chances)

    def by_row(self, eta: Array, dispersion: Array) -> Array:
        shape = self._shape(dispersion)
        return self.y * eta - (self.y + shape) * np.log1p(np.exp(eta) / shape)

    def rest(self, dispersion: Array) -> Array:
        shape, values = self._shape(dispersion), self._values[:, None]
        rising = special.gammaln(values + shape) - special.gammaln(shape) - values * np.log(shape)
        return self.constant + self._repeats @ rising


class Ordinal(GlmKernel):
    """Yes/no rows, and then a row for each gap between two cutpoints, with its class's count as y.

    logistic(a) - logistic(b) = logistic(a) logistic(-b) (1 - e^(b - a)), and a - b is a gap.
    """

    def __init__(self, y: Array, gaps: int) -> None:
        super().__init__(y)
        self._rows = len(y) - gaps
        self._binary = Binomial(y[: self._rows], np.ones(self._rows))
        self._counts = self.y[self._rows :]
        self._rough_gaps = 8 * (self._counts + 1) / self._rows  # as if amid the classes
        self.constant = special.gammaln(gaps + 2)  # the cutpoints' prior has one order of them

    @classmethod
    def of_classes(cls, y: Array) -> "Ordinal":
        """Each row lies above the cutpoint below its class, and not above the next."""
        counts = np.bincount(y.astype(int))
        sides = np.repeat([1, 0], len(y) - counts[[0, -1]])
        return cls(np.r_[sides, counts[1:-1]], len(counts) - 2)

    def of_rows(self, rows: Array) -> "Ordinal":
        """The gaps must be among them."""
        return Ordinal(self.y[rows, 0], len(self._counts))

    def start(self) -> Array:
        return np.r_[self._binary.start(), self._rough_gaps]

    def expected(self, eta: Array, dispersion: Array) -> Array:
        """A flow needs a moderate slope, even where the cutpoints are out of order."""
        gaps = np.maximum(eta[self._rows :], self._rough_gaps / 3)
        eta[self._rows :] = self._counts * (1 - 1 / np.expm1(gaps))
        self._binary.expected(eta[: self._rows], dispersion)
        return eta

    def averaged(self, eta: Array, dispersion: Array, weights: Array) -> tuple[Array, Array]:
        """A gap is nearly gamma, whose mean and variance are Laplace's with one count more."""
        gaps = np.maximum(eta[self._rows :] @ weights, self._rough_gaps[:, 0] / 100)
        counts = self._counts[:, 0] + 1
        slope, curvature = self._binary.averaged(eta[: self._rows], dispersion, weights)
        of_gaps = counts / (2 * np.sinh(gaps / 2)) ** 2
        return np.r_[slope, counts / np.expm1(gaps)], np.r_[curvature, of_gaps]

    def _of_gaps(self, eta: Array) -> Array:
        return self._counts * np.log(-np.expm1(-eta[self._rows :].clip(0)))

    def log_likelihood(self, eta: Array, dispersion: Array) -> Array:
        of_gaps = self._of_gaps(eta).sum(axis=0)
        return self.constant + of_gaps + self._binary.log_likelihood(eta[: self._rows], dispersion)

    def by_row(self, eta: Array, dispersion: Array) -> Array:
        return np.r_[self._binary.by_row(eta[: self._rows], dispersion), self._of_gaps(eta)]
