"""Priors that are diffuse, unnormalised or improper, or that carry an initval."""

import numpy as np
import pymc as pm
from scipy import special, stats

import bayespp as bp

from .integrals import log_integral
from .observations import VALUES


def _mean_under(log_prior, low, high):
    def joint(mu):
        return log_prior(mu) + stats.norm.logpdf(VALUES[:, None], mu).sum(axis=0)

    return log_integral(joint, low, high)


def with_initval():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", initval=3.0), 1, observed=VALUES)
    return model, _mean_under(stats.norm.logpdf, -8, 8)


def diffuse():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 0, 1e8), 1, observed=VALUES)
    return model, _mean_under(stats.norm(0, 1e8).logpdf, -8, 12)


def vague_precision():
    """Half of this prior, a habit from BUGS, lies below the smallest float."""
    with pm.Model() as model:
        pm.Normal("y", 0, tau=pm.Gamma("tau", 0.001, 0.001), observed=VALUES)
    shape, rate = 0.001 + 3.5, 0.001 + VALUES @ VALUES / 2
    prior = 0.001 * np.log(0.001) - special.gammaln(0.001)
    return model, prior + special.gammaln(shape) - shape * np.log(rate) - 3.5 * np.log(2 * np.pi)


def interval_transform():
    with pm.Model() as model:
        transform = pm.distributions.transforms.Interval(1, 4)
        pm.Normal("y", pm.Normal("mu", transform=transform, initval=2.0), 1, observed=VALUES)
    return model, _mean_under(stats.truncnorm(1, 4).logpdf, 1, 4)


def prior_potential():
    with pm.Model() as model:
        mu = pm.Normal("mu", 0, 2)
        pm.Potential("shrink", -(mu**2))
        pm.Normal("y", mu, 1, observed=VALUES)
    declared = bp.Model(model, potentials={"shrink": "prior"})
    return declared, _mean_under(stats.norm(0, 2.25**-0.5).logpdf, -8, 8)


def improper_location_and_scale():
    y = 5e6 + 1e3 * VALUES
    with pm.Model() as model:
        pm.Normal("y", pm.Flat("mu"), pm.math.exp(pm.Flat("log_sigma")), observed=y)
    answer = special.gammaln(3) - 3 * np.log(np.pi * 7 * y.var()) - np.log(2 * np.sqrt(7))
    return bp.Model(model, improper=["mu", "log_sigma"]), answer


PROBLEMS = {
    "initval": with_initval,
    "diffuse": diffuse,
    "vague precision": vague_precision,
    "interval transform": interval_transform,
    "prior potential": prior_potential,
    "improper": improper_location_and_scale,
}
