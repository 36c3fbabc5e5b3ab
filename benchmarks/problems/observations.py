"""Data that are censored, truncated, incomplete, of several kinds, or given by a Potential."""

import warnings

import numpy as np
import pymc as pm
from scipy import stats

from .integrals import gaussian_marginal, log_integral, log_integral_over_scale

VALUES = np.array([0.7, 1.9, 0.2, 2.5, 1.1, 2.5, 1.6])


def censored():
    with pm.Model() as model:
        latent = pm.Normal.dist(pm.Normal("mu", 0, 3), 1)
        pm.Censored("y", latent, lower=None, upper=2.5, observed=VALUES)

    def joint(mu):
        seen = stats.norm.logpdf(VALUES[VALUES < 2.5, None], mu).sum(axis=0)
        return seen + 2 * stats.norm.logsf(2.5, mu) + stats.norm.logpdf(mu, 0, 3)

    return model, log_integral(joint, -10, 10)


def truncated():
    with pm.Model() as model:
        rate = pm.Truncated("rate", pm.Gamma.dist(2, 2), upper=3)
        pm.Truncated("y", pm.Exponential.dist(rate), upper=3, observed=VALUES)

    def joint(rate):
        likelihood = 7 * (np.log(rate) - np.log(-np.expm1(-3 * rate))) - rate * VALUES.sum()
        prior = stats.gamma(2, scale=0.5)
        return likelihood + prior.logpdf(rate) - prior.logcdf(3)

    return model, log_integral(joint, 0, 3)


def imputed():
    with pm.Model() as model, warnings.catch_warnings(action="ignore"):
        pm.Normal("y", pm.Normal("mu", 0, 2), 1, observed=np.r_[np.nan, VALUES, np.nan])
    return model, gaussian_marginal(VALUES, 4 + np.eye(7))


def two_kinds():
    counts = np.array([2, 0, 1, 3])
    with pm.Model() as model:
        rate = pm.Gamma("rate", 2, 1)
        pm.Poisson("counts", rate, observed=counts)
        pm.Exponential("waits", rate, observed=VALUES)

    def given_rate(rate):
        waits = 7 * np.log(rate) - rate * VALUES.sum()
        return waits + stats.poisson.logpmf(counts[:, None], rate).sum(axis=0)

    return model, log_integral_over_scale(given_rate, stats.gamma(2))


def potential_only():
    with pm.Model() as model:
        pm.Potential("fit", pm.logp(pm.Normal.dist(pm.Normal("mu", 0, 2), 1), VALUES))
    return model, gaussian_marginal(VALUES, 4 + np.eye(7))


def upper_limit():
    """The likelihood is zero over most of the prior, and the mode lies against that wall."""
    with pm.Model() as model:
        pm.Uniform("y", 0, pm.Exponential("limit", 1), observed=VALUES)
    return model, log_integral(lambda limit: -limit - 7 * np.log(limit), 2.5, 40)


PROBLEMS = {
    "censored": censored,
    "truncated": truncated,
    "imputed": imputed,
    "two kinds of data": two_kinds,
    "potential only": potential_only,
    "upper limit": upper_limit,
}
