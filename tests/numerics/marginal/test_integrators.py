"""Each integrator on log rates u with Poisson counts, whose integral is known for every theta."""

import numpy as np
import pytest
from scipy import special, stats

from bayespp._numerics.marginal.field import FieldIntegrator
from bayespp._numerics.marginal.gaussian import GaussianIntegrator
from bayespp._numerics.marginal.noise import replicates, uniforms
from bayespp._numerics.marginal.quadrature import GroupQuadrature

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


class Rates:
    """Gamma(exp(theta), 1) rates. It serves as a block, and as groups of this many members."""

    has_theta, work, pull = True, 100, None

    def __init__(self, counts, members=1):
        self.y, self.start, self.sizes = counts[:, None], np.zeros(len(counts)), [len(counts)]
        self.members = np.arange(len(counts)).reshape(members, -1)

    def elements(self, theta, u):
        constants = special.gammaln(np.exp(theta)) + special.gammaln(self.y + 1)
        return (np.exp(theta) + self.y) * u - 2 * np.exp(u) - constants

    def each(self, theta, u):
        return np.vstack([self.elements(theta, u)[self.members].sum(axis=0), np.zeros(u.shape[1])])

    def value(self, theta, u):
        return self.elements(theta, u).sum(axis=0)

    def gradient(self, theta, u):
        return np.exp(theta) + self.y - 2 * np.exp(u)

    def exact(self, theta):
        return stats.nbinom.logpmf(self.y, np.exp(theta), 0.5).sum()

    def posterior(self, theta, rng, count):
        return np.log(rng.gamma(np.exp(theta) + self.y, 0.5, (len(self.y), count)))


def calibrated(kind, theta):
    rng = np.random.default_rng(0)
    rates = Rates(rng.poisson(np.exp(theta.item()), 30), members=2 if kind == "pairs" else 1)
    integrator = FieldIntegrator(rates, theta, rng) if kind == "field" else GroupQuadrature(rates)
    before = dict(vars(integrator))
    found = integrator.calibrated(theta, rng)
    assert all(value is vars(integrator)[name] for name, value in before.items())
    return rates, found, rng


CASES = [("single", 1.0), ("single", -2.5), ("pairs", 1.0), ("field", 1.5)]


def assert_mean_is_one(log_weights):
    weights = np.exp(log_weights)
    error = weights.std() / np.sqrt(len(weights))
    assert abs(weights.mean() - 1) < 4 * error < 0.1


@pytest.mark.parametrize(("kind", "theta"), CASES)
def test_estimates_are_unbiased_away_from_the_calibration_point(kind, theta):
    rates, integrator, _ = calibrated(kind, np.array([[theta]]))
    away = np.array([[theta + 0.4]])
    assert_mean_is_one(integrator.estimate(replicates(away, 2000)) - rates.exact(away))


@pytest.mark.parametrize(("kind", "theta"), CASES)
def test_estimates_through_posterior_draws_have_an_unbiased_reciprocal(kind, theta):
    rates, integrator, rng = calibrated(kind, theta := np.array([[theta]]))
    estimates = integrator.estimate(replicates(theta, 2000), rates.posterior(theta, rng, 2000))
    assert_mean_is_one(rates.exact(theta) - estimates)


@pytest.mark.parametrize(("kind", "theta"), CASES)
def test_completed_draws_follow_the_posterior_once_weighted(kind, theta):
    rates, integrator, rng = calibrated(kind, theta := np.array([[theta]]))
    points = replicates(theta, 3000)
    weights = special.softmax(integrator.estimate(points))
    shapes = np.exp(theta) + rates.y
    z = (integrator.complete(points, rng) + np.log(2) - special.digamma(shapes)) / np.sqrt(
        special.polygamma(1, shapes)
    )
    assert np.abs(z @ weights).max() < 4.5 * np.linalg.norm(weights)
    assert np.mean(z**2 @ weights) == pytest.approx(1, abs=0.05)


def test_a_block_that_is_not_gaussian_fails_the_check():
    rng, theta = np.random.default_rng(0), np.ones((1, 4))
    rates = Rates(rng.poisson(3, 30))
    integrator = GaussianIntegrator(rates, theta[:, :1], rng)
    assert not integrator.holds(theta, rates.posterior(1.0, rng, 4), rng)


def test_groups_that_are_tied_fail_the_check():
    rates, integrator, rng = calibrated("single", np.ones((1, 1)))
    theta, u = np.ones((1, 4)), rates.posterior(1.0, rng, 4)
    assert integrator.holds(theta, u, rng)
    rates.elements = lambda theta, u: -((u - 0.1 * u.mean(axis=0)) ** 2)
    assert not integrator.holds(theta, u, rng)


def test_noise_is_uniform_and_survives_rounding():
    theta = np.random.default_rng(0).normal(size=(2, 500))
    noise = uniforms(theta, 4)
    assert stats.kstest(noise.ravel(), "uniform").pvalue > 0.001
    assert np.array_equal(noise, uniforms(np.log(np.exp(theta)), 4))
