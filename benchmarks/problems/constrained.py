"""Parameters that live on a simplex, a circle, a cone or a plane."""

import numpy as np
import pymc as pm
from scipy import special, stats

from .integrals import gaussian_marginal, log_integral


def simplex():
    counts, alpha = np.array([9, 0, 2, 14, 1]), np.array([0.4, 0.7, 1.0, 3.0, 1.0])
    with pm.Model() as model:
        pm.Multinomial("y", counts.sum(), pm.Dirichlet("shares", alpha), observed=counts)
    return model, stats.dirichlet_multinomial.logpmf(counts, alpha, counts.sum())


def ordered(count=5):
    y = np.linspace(-1.5, 1.5, count) + np.array([0.3, -0.6, 0.5, -0.4, 0.0])[:count]
    with pm.Model() as model:
        transform = pm.distributions.transforms.ordered
        levels = pm.Normal("levels", shape=count, transform=transform, initval=np.arange(count))
        pm.Normal("y", levels, 1, observed=y)
    # The chance that the unconstrained posterior is in order, one level at a time.
    grid, width = np.linspace(-8, 8, 40_001, retstep=True)
    below = np.ones_like(grid)
    for value in y:
        mass = below * stats.norm.pdf(grid, value / 2, 0.5**0.5) * width
        below = np.cumsum(mass) - mass / 2
    free = stats.norm.logpdf(y, 0, 2**0.5).sum()
    return model, free + np.log(below[-1]) + special.gammaln(count + 1)


def circle():
    y = np.array([[3.05, -2.9, 3.1], [-3.0, 2.8, -3.1], [0.2, -0.1, 0.4]])
    with pm.Model() as model:
        pm.VonMises("y", pm.VonMises("angles", 0, 1, shape=3)[:, None], 5, observed=y)
    resultant = np.abs(1 + 5 * np.exp(1j * y).sum(axis=1))
    constant = np.log(special.i0(1)) + 3 * np.log(2 * np.pi * special.i0(5))
    return model, np.sum(np.log(special.i0(resultant)) - constant)


def zero_sum():
    y = np.array([1.4, -0.2, 0.9, -2.0, 0.3, 0.6])
    with pm.Model() as model:
        pm.Normal("y", pm.ZeroSumNormal("effects", sigma=2, shape=6), 0.5, observed=y)
    return model, gaussian_marginal(y, 4 * (np.eye(6) - 1 / 6) + 0.25 * np.eye(6))


def lkj():
    y = np.random.default_rng(16).multivariate_normal([0, 0], [[1, 0.9], [0.9, 2]], 20)
    with pm.Model() as model:
        chol, _, _ = pm.LKJCholeskyCov("chol", n=2, eta=2, sd_dist=pm.LogNormal.dist(0, 1))
        pm.MvNormal("y", np.zeros(2), chol=chol, observed=y)
    scatter = y.T @ y
    logs, width = np.linspace(-2, 2.5, 120, retstep=True)
    s, t = np.meshgrid(logs, logs)

    def joint(r):
        form = scatter[0, 0] * np.exp(-2 * s) + scatter[1, 1] * np.exp(-2 * t)
        form -= 2 * r * scatter[0, 1] * np.exp(-s - t)
        total = -20 * (np.log(2 * np.pi) + s + t + np.log1p(-(r**2)) / 2) - form / (2 - 2 * r**2)
        total += stats.norm.logpdf(s) + stats.norm.logpdf(t)
        return special.logsumexp(total) + np.log(width**2 * 0.75 * (1 - r**2))

    return model, log_integral(np.vectorize(joint), -1, 1, 300)


PROBLEMS = {
    "simplex": simplex,
    "ordered": ordered,
    "circle": circle,
    "zero sum": zero_sum,
    "lkj": lkj,
}
