"""Exact cross-validation of a normal linear model whose hyperparameters lie on weighted nodes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy
from scipy import special

from bayespp._core.arrays import Array
from bayespp._numerics.folds import fold_rows

_CELLS = 500_000  # rows times nodes, at a time
_CANCELLED = 1e-6  # a difference this far below its terms has lost too many digits


class Downdate(NamedTuple):
    """Each row's score, the nodes' weights without that row, and whether it kept its digits."""

    scores: Array
    shares: Array
    has_digits: Array


def downdated(
    misses: Array, leverages: Array, noise: Array, weights: Array, dof: float
) -> Downdate:
    """1 / p(y_i | rest) is the posterior mean of 1 / p(y_i | rest, hyperparameters).

    The residuals and the leverages have the shape (rows, nodes).
    """
    with np.errstate(all="ignore"):
        errors = misses / (slack := 1 - leverages)
        left = 1 - errors**2 * slack / (noise * dof)  # the share of the sum of squares
        scales = np.sqrt(noise * left / (1 - 1 / dof) / slack)
        standard = scipy.stats.t(dof - 1) if dof < np.inf else scipy.stats.norm()
        logs = np.log(weights) - standard.logpdf(errors / scales) + np.log(scales)
        scores = -special.logsumexp(logs, axis=1)
        has_digits = np.isfinite(scores) & (np.minimum(slack, left).min(axis=1) > _CANCELLED)
        return Downdate(scores, np.exp(logs + scores[:, None]), has_digits)


def held_out(
    count: int,
    nodes: int,
    folds: Array | None,
    downdate: Callable[[Array], tuple[Array, Array]],
    predicted: Callable[[Array, Array], Array],
) -> Array:
    """log p(y_i | the rows of the other folds). Without folds, each row is its own.

    A row is refitted, as a fold is, if `downdate` says that its own score is not accurate.
    """
    everything = np.arange(count)
    scores, accurate = np.empty(count), np.zeros(count, dtype=bool)
    for rows in np.array_split(everything, 1 + count * nodes // _CELLS) if folds is None else ():
        scores[rows], accurate[rows] = downdate(rows)
    for rows in everything[~accurate, None] if folds is None else fold_rows(folds):
        scores[rows] = predicted(np.delete(everything, rows), rows)
    return scores
