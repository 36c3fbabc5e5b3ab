"""Quadrature and Gaussian marginals for the known answers."""

import numpy as np
from scipy import special, stats


def log_integral(log_f, low, high, points=20_000):
    """The midpoint rule, for a function that takes a whole grid."""
    width = (high - low) / points
    return special.logsumexp(log_f(low + width * (np.arange(points) + 0.5))) + np.log(width)


def log_integral_over_scale(log_f, prior, low=-12.0, high=8.0):
    """Integrate over a positive scale with this SciPy prior."""
    return log_integral(lambda t: log_f(np.exp(t)) + prior.logpdf(np.exp(t)) + t, low, high, 4000)


def gaussian_marginal(y, covariance, mean=0.0):
    return stats.multivariate_normal(np.zeros(len(y)) + mean, covariance).logpdf(y)


def scaled_marginal(y, fixed, scaled):
    """Return s -> log Normal(y; 0, fixed + s^2 scaled), where `fixed` is positive definite."""
    root = np.linalg.cholesky(fixed)
    whitener = np.linalg.inv(root)
    values, vectors = np.linalg.eigh(whitener @ scaled @ whitener.T)
    values = np.where(values > 1e-13 * values.max(), values, 0)
    rotated = vectors.T @ whitener @ y

    def log_density(scale):
        sd = np.sqrt(1 + np.multiply.outer(scale**2, values))
        return stats.norm.logpdf(rotated, 0, sd).sum(axis=-1) - np.log(np.diag(root)).sum()

    return log_density
