"""Fitting a Student-t mixture to a weighted population."""

import numpy as np

from bayespp._core.arrays import Array
from bayespp._numerics.proposals.clusters import find_clusters, moments
from bayespp._numerics.proposals.mixture import Mixture, log_t_density, lower_factor, student_t
from bayespp._numerics.weights import kish_ess

_DOFS = np.array([2.0, 4.0, 8.0, 16.0, 40.0, 100.0, 300.0])


def fit_mixture(
    z: Array,
    weights: Array | None = None,
    *,
    gradients: Array | None = None,
    independent: float | None = None,
    iterations: int = 2,
    patience: int | None = 0,
) -> Mixture:
    """Fit by clustering, then by a few steps of expectation-maximisation.

    `gradients` are those of the log density at `z`. `independent` is the number of independent
    points that `z` is worth, where that is fewer than its weights suggest. `patience` is that of
    `find_clusters`, or None for a single component.
    """
    weights = np.full(z.shape[1], 1 / z.shape[1]) if weights is None else weights / weights.sum()
    independent = independent or kish_ess(weights)
    if patience is not None:
        clusters = find_clusters(z, weights, independent, patience)
    else:
        clusters, iterations = [np.arange(z.shape[1])], 1
    means, factors = zip(*(moments(z[:, c], weights[c]) for c in clusters), strict=True)
    masses = np.array([weights[c].sum() for c in clusters])
    mixture = Mixture(masses, np.array(means), np.array(factors), dof=_DOFS[2])
    for _ in range(iterations):
        mixture = _em_step(mixture, z, weights, independent)
    if gradients is not None and mixture.size == 1:
        return _blended_with_gradients(mixture, z, weights, gradients, independent)
    return _widened(mixture, independent)


def _best_tails(distances: Array, weights: Array, dimension: int) -> tuple[float, float]:
    """Return the likeliest degrees of freedom, and the squared scale that goes with them."""
    every = max(1, len(weights) // 500)
    distances, weights = distances[::every], weights[::every] / weights[::every].sum()
    dofs = _DOFS[max(16, 3 * dimension) >= _DOFS, None]
    scales = np.full(dofs.shape, np.exp(np.log(distances + 1e-300) @ weights) / dimension)
    for _ in range(4):
        pull = weights / (dofs + distances / scales)
        scales = (pull @ distances / pull.sum(axis=1) / dimension)[:, None]
    scores = [
        log_t_density(distances / scale, dof, dimension) @ weights - dimension / 2 * np.log(scale)
        for dof, scale in zip(dofs[:, 0], scales[:, 0], strict=True)
    ]
    best = np.argmax(scores)
    return float(dofs[best, 0]), max(float(scales[best, 0]), 1e-100)


def _em_step(mixture: Mixture, z: Array, weights: Array, independent: float) -> Mixture:
    """One EM step, with the faster normalisation of Kent, Tyler and Vardi (1994)."""
    distances, shares, _ = mixture.locate(z)
    dimension = mixture.dimension
    dof, scale = _best_tails((distances * shares).sum(axis=0), weights, dimension)
    masses = shares @ weights
    means, factors = mixture.means.copy(), mixture.factors.copy()
    for k in np.flatnonzero(masses * independent > dimension + 4):
        pull = weights * shares[k] / (dof + distances[k] / scale)
        members = shares[k] > 1e-3 if mixture.size > 1 else slice(None)
        means[k], factors[k] = moments(z[:, members], pull[members])
    return Mixture(masses + 1 / independent, means, factors, dof)


def _widened(mixture: Mixture, independent: float) -> Mixture:
    """Allow for overfitting: new points have (n + 1) / (n - d - 2) times the fitted variance."""
    sizes = mixture.weights * independent
    widening = np.sqrt((sizes + 1) / np.maximum(sizes - mixture.dimension - 2, sizes / 3))
    return mixture.with_factors(mixture.factors * widening[:, None, None])


def _blended_with_gradients(
    mixture: Mixture, z: Array, weights: Array, gradients: Array, independent: float
) -> Mixture:
    """Take the geometric mean of the covariance and the inverse covariance of the gradients.

    Their sampling errors cancel, so for a Gaussian the result is exact.
    """
    factor = mixture.factors[0]
    robust = weights / (mixture.dof + mixture.distances(z)[0])
    robust = np.where(np.isfinite(gradients).all(axis=0), robust, 0)
    if independent < 1.3 * mixture.dimension or np.mean(robust > 0) < 0.5:
        return _widened(mixture, independent)
    mean_gradient, root = moments(factor.T @ np.nan_to_num(gradients), robust)
    variances, directions = np.linalg.eigh(root @ root.T)
    # For a Gaussian these variances are 1, up to sampling noise (Marchenko and Pastur 1967).
    # Directions outside those bounds are not Gaussian, and keep the sample's own spread.
    noise = (1 + np.sqrt(1.5 * mixture.dimension / independent)) ** 4
    gaussian = (variances < noise) & (variances > 0.1 / noise)
    correction = directions * np.where(gaussian, variances, 1) ** -0.25
    blended = factor @ correction
    mean = mixture.means[0] + blended @ (gaussian * (correction.T @ mean_gradient))
    # Gradients also understate the spread of a coordinate that sets the scale of many others.
    # Where the blend is clearly narrower than the sample, the missing variance is put back.
    sampled = np.linalg.norm(factor, axis=1)
    missing = 1 - (np.linalg.norm(blended, axis=1) / sampled) ** 2
    narrowed = np.flatnonzero(missing > 4 * np.sqrt(2 / independent))
    along = factor @ (factor[narrowed] / sampled[narrowed, None]).T
    lower = lower_factor(np.hstack([blended, along * np.sqrt(missing[narrowed])]))
    unscaled = student_t(mean, lower, mixture.dof)
    dof, scale = _best_tails(unscaled.distances(z)[0], weights, mixture.dimension)
    return student_t(mean, np.sqrt(scale) * lower, dof)
