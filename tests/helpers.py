"""Small models and assertions that several test files use."""

import numpy as np
import pymc as pm
from arviz_base import from_dict
from problems.integrals import gaussian_marginal
from scipy import special, stats

Y = np.array([0.9, 0.3, 2.0, 1.4, 1.1])


def mean_model(prior_sd=1.0, y=Y):
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 0, prior_sd), 1, observed=y)
    return model


def mean_evidence(prior_sd=1.0):
    return gaussian_marginal(Y, np.eye(len(Y)) + prior_sd**2)


def as_idata(**variables):
    """Each array has the shape (chains, draws, ...)."""
    return from_dict({"posterior": variables})


def mean_draws(seed=0, shape=(4, 1000), shift=0.0, stretch=1.0):
    """Independent draws from the posterior of `mean_model()`, unless shifted or stretched."""
    noise = np.random.default_rng(seed).standard_normal(shape)
    return as_idata(mu=Y.sum() / 6 + (shift + stretch * noise) / np.sqrt(6))


def codes(result, level=None):
    return {item.code for item in result.diagnostics if level in (None, item.level)}


def assert_right(result, exact, most_mcse=0.03):
    """Inside its own error bar, which must itself be small, and not flagged."""
    assert result.mcse <= most_mcse
    assert abs(result.log_evidence - exact) <= 4 * result.mcse + 1e-3
    assert result.reliable, result.diagnostics


def null_model():
    with pm.Model() as model:
        pm.Normal("y", 0, 1, observed=Y)
    return model


def wave(top=60.0, prior=None):
    """A sinusoid of frequency 7, among some 16 peaks for each unit of `top`, and its evidence."""
    rng = np.random.default_rng(0)
    t = np.sort(rng.uniform(0, 100, 30))
    y = np.sin(7 * t) + rng.normal(0, 0.4, 30)
    with pm.Model() as model:
        frequency = prior("frequency") if prior else pm.Uniform("frequency", 0, top)
        pm.Normal("y", pm.Normal("size") * pm.math.sin(frequency * t), 0.4, observed=y)
    columns = np.sin(np.outer(np.arange(6.9, 7.1, 1e-4), t)) / 0.4  # other peaks are negligible
    precisions = 1 + (columns**2).sum(axis=1)
    logs = ((columns @ y / 0.4) ** 2 / precisions - np.log(precisions)) / 2
    return model, special.logsumexp(logs) + stats.norm.logpdf(y, 0, 0.4).sum() + np.log(1e-4 / top)


def conditional(cov, y):
    """The mean and covariance of the later entries of a centred normal, given the first ones."""
    n = len(y)
    weights = np.linalg.solve(cov[:n, :n], cov[:n, n:])
    return weights.T @ y, cov[n:, n:] - cov[n:, :n] @ weights


def assert_conditional(prediction, cov, y, error=0.04):
    """The means, sds and correlations are those of that normal, within `error` sds."""
    mean, rest = conditional(cov, y)
    sd = np.sqrt(np.diag(rest))
    assert np.abs((prediction.mean - mean) / sd).max() < error
    assert np.abs(prediction.sd / sd - 1).max() < error
    drawn = prediction.sample(8000, random_seed=0)
    assert np.abs(np.cov(drawn.T) / np.outer(sd, sd) - rest / np.outer(sd, sd)).max() < 0.09
    assert prediction.reliable
