import numpy as np
import pytest
from scipy import special, stats

from bayespp._numerics.proposals.projection import projection_of
from bayespp._numerics.target import Residuals

X = np.linspace(0, 1, 20)[:, None]
Y = 1 + 2 * np.exp(-X) + np.cos(50 * X) / 20


def constrained(x):
    """An offset, a positive amplitude and a rate."""
    return np.array([x[0], np.exp(x[1]), x[2]])


def unconstrained(x):
    with np.errstate(invalid="ignore"):
        return np.array([x[0], np.log(x[1]), x[2]])


def residuals(x):
    c, a, k = constrained(x)
    return Y - c - a * np.exp(-k * X)


def test_it_finds_the_linear_parameters_and_weighs_a_bent_ridge():
    rng = np.random.default_rng(0)
    draws, own = (
        rng.normal([[0], [0], [1]], 1, (3, 200)),
        Residuals(residuals, np.arange(3), constrained, unconstrained),
    )
    projection = projection_of(own, np.array([1, np.log(2), 1]), draws)
    assert projection.rows == [0, 1]

    def log_likelihood(x):
        return stats.norm.logpdf(residuals(x), 0, 0.04).sum(axis=0)

    proposal = projection.over_the_prior()
    x = proposal.draw(rng, 40_000)
    x = x[:, np.isfinite(x).all(axis=0)]
    # The prior is flat in the offset and the amplitude, which makes them a normal integral.
    log_weights = log_likelihood(x) + x[1] - proposal.log_density(x)
    found = special.logsumexp(log_weights[(x[2] > 0.5) & (x[2] < 2)]) - np.log(40_000)
    each = []
    for k in np.linspace(0.5, 2, 601):
        design = np.c_[np.ones(20), np.exp(-k * X)] / 0.04
        squares = np.linalg.lstsq(design, Y[:, 0] / 0.04)[1][0]
        each.append(-squares / 2 - np.linalg.slogdet(design.T @ design / (2 * np.pi))[1] / 2)
    exact = special.logsumexp(each) + np.log(0.0025) + 20 * stats.norm.logpdf(0, 0, 0.04)
    assert found == pytest.approx(exact, abs=0.05)
