"""The priors of a normal linear model's coefficients, and rows of its design.

An array `hyper` has a row for each value of the hyperparameters: the log g of each block, and then
the inverse tanh of each partial correlation.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import special

from bayespp._core.arrays import Array
from bayespp._numerics.correlations import cholesky_rows, uniform_shapes

_LARGEST_ATANH = 6.0  # beyond this, a correlation counts as that: 0.99999


class Correlated(NamedTuple):
    """Coefficients that are correlated within each group. They belong to these `blocks`.

    `places` has a row of dense columns for each group or, if they are `own`, one row for all.
    """

    places: Array
    is_own: bool
    blocks: Array
    partials: slice  # of the hyperparameters

    def correlations(self, hyper: Array) -> Array:
        """The partial ones."""
        return np.tanh(hyper[:, self.partials].clip(-_LARGEST_ATANH, _LARGEST_ATANH))

    def factors(self, hyper: Array) -> Array:
        """The Cholesky factors of their covariance over sigma^2."""
        size = len(self.blocks)
        factors = np.zeros((len(hyper), size, size))
        for i, row in enumerate(cholesky_rows(self.correlations(hyper).T, size)):
            for j, entry in enumerate(row):
                factors[:, i, j] = entry
        return factors * np.exp(hyper[:, self.blocks, None] / 2)


class Blocks(NamedTuple):
    """The block of each `dense` column but the first, and of each group's `own` columns.

    g[k] ~ InverseGamma(1/2, scales[k]^2 / 2), and each matrix of correlations is uniform.
    """

    dense: Array
    own: Array
    groups: int
    scales: Array
    correlated: tuple[Correlated, ...] = ()

    @property
    def sizes(self) -> Array:
        dense, own = (np.bincount(x, minlength=len(self.scales)) for x in (self.dense, self.own))
        return dense + self.groups * own

    @property
    def shapes(self) -> Array:
        """Of the Beta prior of each partial correlation."""
        return np.concatenate([[], *(uniform_shapes(len(x.blocks)) for x in self.correlated)])

    @property
    def dimension(self) -> int:
        return len(self.scales) + len(self.shapes)

    def log_prior(self, hyper: Array) -> Array:
        log_g, z = np.split(hyper, [len(self.scales)], axis=1)
        half, shapes = self.scales**2 / 2 * np.exp(-log_g), self.shapes
        logistic = special.log_expit(2 * z) + special.log_expit(-2 * z)
        of_z = shapes * logistic + np.log(2) - special.betaln(shapes, shapes)
        return np.sum(np.log(half / np.pi) / 2 - half, axis=1) + of_z.sum(axis=1)


class Rows(NamedTuple):
    """Rows of the design. The first `dense` column is the intercept's.

    `own` multiplies the coefficients of the row's `group`. `unseen` is a sparse matrix for the
    effects of new groups, whose columns belong to `unseen_blocks`. The places of `unseen_sets` are
    among those columns. Where groups have one column each, `across` may weigh them all.
    `relative_sd` is each row's noise, in units of sigma.
    """

    dense: Array
    group: Array
    own: Array
    unseen: Any = None
    unseen_blocks: Array = np.zeros(0, dtype=int)
    unseen_sets: tuple[Correlated, ...] = ()
    across: Array | None = None
    relative_sd: Any = 1.0

    @classmethod
    def ungrouped(cls, dense: Array, relative_sd: Array | float = 1.0) -> "Rows":
        none = np.zeros((len(dense), 0))
        return cls(dense, np.zeros(len(dense), int), none, relative_sd=relative_sd)

    def take(self, rows: Array) -> "Rows":
        """For rows that have no new groups."""
        across = None if self.across is None else self.across[rows]
        sds = self.relative_sd[rows] if np.ndim(self.relative_sd) else self.relative_sd
        return Rows(
            self.dense[rows], self.group[rows], self.own[rows], across=across, relative_sd=sds
        )

    def unseen_spread(self, hyper: Array) -> Array:
        """What new groups add to each row's variance over sigma^2, in the shape (rows, values)."""
        each_block = self.unseen.power(2) @ np.eye(hyper.shape[1])[self.unseen_blocks]
        spread = each_block @ np.exp(hyper).T
        for each in self.unseen_sets:
            factors = each.factors(hyper)
            covariances = factors @ factors.mT
            for i, j in zip(*np.tril_indices(len(each.blocks), -1), strict=True):
                both = self.unseen[:, each.places[:, i]].multiply(self.unseen[:, each.places[:, j]])
                spread += 2 * np.outer(both.sum(axis=1), covariances[:, i, j])
        return spread

    def unseen_effects(self, hyper: Array, rng: np.random.Generator) -> Array:
        """A draw of that part of each row's mean, over sigma, in the shape (values, rows)."""
        white = rng.standard_normal((len(hyper), len(self.unseen_blocks)))
        effects = white * np.exp(hyper[:, self.unseen_blocks] / 2)
        for each in self.unseen_sets:
            effects[:, each.places] = white[:, each.places] @ each.factors(hyper).mT
        return (self.unseen @ effects.T).T
