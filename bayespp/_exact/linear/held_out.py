"""Exact cross-validation of a normal linear model. The prior stays that of all the inputs."""

import numpy as np
import scipy
from scipy import special

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._exact.linear.posterior import LinearMixture, nodes_of
from bayespp._exact.linear.priors import IndependentNormal, LeastSquares, LinearPrior, ZellnerSiow
from bayespp._numerics.folds import fold_rows

_BLOCK = 4096
_CANCELLED = 1e-6  # a difference this far below its terms has lost too many digits


def _project(columns: Array, y: Array) -> tuple[LeastSquares, Array, Array]:
    """Least squares in the singular vectors, with the singular values and the right vectors."""
    left, values, right = np.linalg.svd(columns, full_matrices=len(y) < columns.shape[1])
    rank = int(np.sum(values > 1e-13 * np.sqrt(len(y))))
    fitted = left[:, :rank].T @ y
    residual = float(np.sum((y - left[:, :rank] @ fitted) ** 2))
    exact = bool(residual <= 1e-28 * (y @ y))
    root = np.sqrt(len(y))
    return LeastSquares(len(y), fitted / root, residual, exact), values[:rank] / root, right


def refit(prior: LinearPrior, basis: Array, y: Array, train: Array, rows: Array) -> LinearMixture:
    """Predict some rows from others. `basis` has the orthogonal columns."""
    known, targets = basis[train], y[train]
    if isinstance(prior, IndependentNormal):
        fit, values, right = _project(known, targets)
        design = (values[:, None] * right[: len(values)]) @ prior.rotation
        part = IndependentNormal(fit, prior.noise_sd, design, prior.prior_sd)
        return LinearMixture(part, basis[rows] @ prior.rotation @ part.to_weights)
    constant = basis[:, 0] / np.sqrt(np.mean(known[:, 0] ** 2))  # 1, unless rows were scaled
    centre, level = (constant[train] @ each / len(train) for each in (known[:, 1:], targets))
    centred = known[:, 1:] - np.outer(constant[train], centre)
    fit, values, right = _project(centred, targets - level * constant[train])
    if prior.noise_sd is None and not np.ptp(targets):
        raise ModelError("Without one fold y is constant, so the noise cannot be estimated.")
    unseen = np.zeros(len(right) - len(values))
    # The prior of the terms scales with sigma, so even an exact fit leaves a proper posterior.
    fit = LeastSquares(fit.rows, np.r_[level, fit.coefficients, unseen], fit.residual, False)
    refitted = ZellnerSiow(fit, prior.noise_sd, np.r_[values, unseen], len(y))
    terms = (basis[rows, 1:] - np.outer(constant[rows], centre)) @ right.T
    return LinearMixture(refitted, np.column_stack([constant[rows], terms]))


def _downdate(prior: LinearPrior, design: Array, y: Array) -> tuple[Array, Array]:
    """Leave each row out by its leverage, and say for which rows that is accurate.

    1 / p(y_i | rest) is the posterior mean of 1 / p(y_i | rest, hyperparameter).
    """
    nodes, weights = nodes_of(prior)
    means, variances, noise = prior.given(nodes)
    with np.errstate(all="ignore"):
        slack = 1 - design**2 @ (variances / noise[:, None]).T
        errors = (y[:, None] - design @ means.T) / slack
        left = 1 - errors**2 * slack / (noise * prior.dof)  # the share of the sum of squares
        scales = np.sqrt(noise * left / (1 - 1 / prior.dof) / slack)
        standard = scipy.stats.t(prior.dof - 1) if prior.dof < np.inf else scipy.stats.norm()
        logs = np.log(weights) - standard.logpdf(errors / scales) + np.log(scales)
        scores = -special.logsumexp(logs, axis=1)
        shares = np.exp(logs + scores[:, None])
    accurate = np.isfinite(scores) & (np.minimum(slack, left).min(axis=1) > _CANCELLED)
    if len(nodes) > 1:  # the nodes must span the new posterior, and be fine enough for it
        accurate &= shares[:, [0, -1]].max(axis=1) < 1e-9
        accurate &= np.abs(shares[:, ::2].sum(axis=1) - 0.5) < 1e-2
    return scores, accurate


def held_out(prior: LinearPrior, basis: Array, y: Array, folds: Array | None) -> Array:
    """log p(y_i | the rows of the other folds). Without folds, each row is its own."""
    scores, accurate = np.empty(len(y)), np.zeros(len(y), dtype=bool)
    if folds is None:
        for start in range(0, len(y), _BLOCK):
            block = slice(start, start + _BLOCK)
            design = basis[block] @ prior.rotation
            scores[block], accurate[block] = _downdate(prior, design, y[block])
    for rows in np.flatnonzero(~accurate)[:, None] if folds is None else fold_rows(folds):
        train = np.delete(np.arange(len(y)), rows)
        scores[rows] = refit(prior, basis, y, train, rows).log_prob(y[rows])
    return scores
