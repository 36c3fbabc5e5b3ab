"""Random effects, centred and not."""

from functools import partial

import numpy as np
import pymc as pm
from scipy import special, stats

from .integrals import log_integral, log_integral_over_scale, scaled_marginal

# Rubin (1981), "Estimation in parallel randomized experiments".
SCHOOL_EFFECTS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
SCHOOL_ERRORS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])


def group_means(y, errors, *, centred):
    count = len(y)
    with pm.Model() as model:
        mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
        if centred:
            theta = pm.Normal("theta", mu, tau, shape=count)
        else:
            theta = mu + tau * pm.Normal("z", shape=count)
        pm.Normal("y", theta, errors, observed=y)
    given_tau = scaled_marginal(y, 25 + np.diag(errors**2), np.eye(count))
    return model, log_integral_over_scale(given_tau, stats.halfcauchy(scale=5))


def simulated_groups(count, error, *, centred):
    y = np.random.default_rng(count).normal(1, np.hypot(1, error), count)
    return group_means(y, np.full(count, error), centred=centred)


def funnel():
    """Neal's (2003) funnel, with a few weak observations."""
    y = np.array([0.5, -0.3, 0.1, 0.8, -1.1, 0.2, 0.0, -0.6, 0.4])
    with pm.Model() as model:
        x = pm.Normal("x", 0, pm.math.exp(pm.Normal("v", 0, 3) / 2), shape=9)
        pm.Normal("y", x, 1, observed=y)
    given_scale = scaled_marginal(y, np.eye(9), np.eye(9))
    return model, log_integral_over_scale(given_scale, stats.lognorm(1.5))


def binomial_rates():
    trials = 20
    counts = np.random.default_rng(6).binomial(trials, np.random.default_rng(7).beta(3, 7, 15))
    with pm.Model() as model:
        strength = pm.LogNormal("strength", 2, 1)
        rates = pm.Beta("rates", 0.3 * strength, 0.7 * strength, shape=15)
        pm.Binomial("y", trials, rates, observed=counts)

    def given_strength(s):
        return stats.betabinom.logpmf(counts, trials, 0.3 * s[:, None], 0.7 * s[:, None]).sum(1)

    return model, log_integral_over_scale(given_strength, stats.lognorm(1, scale=np.exp(2)))


def probit_litters(groups=30):
    rng = np.random.default_rng(8)
    group = np.repeat(np.arange(groups), 8)
    y = rng.random(len(group)) < special.ndtr(rng.normal(0, 0.5, groups)[group])
    with pm.Model() as model:
        effects = pm.Normal("effects", 0, pm.HalfNormal("tau", 1), shape=groups)
        pm.Bernoulli("y", pm.math.invprobit(effects[group]), observed=y)
    wins = np.bincount(group, y)[:, None]
    nodes, weights = np.polynomial.hermite_e.hermegauss(150)

    def joint(tau):
        terms = wins * special.log_ndtr(tau * nodes) + (8 - wins) * special.log_ndtr(-tau * nodes)
        litters = special.logsumexp(terms, b=weights / weights.sum(), axis=1)
        return litters.sum() + stats.halfnorm.logpdf(tau)

    return model, log_integral(np.vectorize(joint), 0, 3, 600)


PROBLEMS = {
    "eight schools": partial(group_means, SCHOOL_EFFECTS, SCHOOL_ERRORS, centred=False),
    "eight schools, centred": partial(group_means, SCHOOL_EFFECTS, SCHOOL_ERRORS, centred=True),
    "funnel": funnel,
    "binomial rates": binomial_rates,
    "probit litters": probit_litters,
}
