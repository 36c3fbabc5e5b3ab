"""The closed forms of the polynomial, by identities and by independent arithmetic."""

from fractions import Fraction

import numpy as np
import pytest
from helpers import assert_right, codes
from hypothesis import given, settings
from hypothesis import strategies as st
from problems.integrals import gaussian_marginal, log_integral
from problems.smooth import sine_data
from scipy import special, stats

import bayespp as bp

X, Y = sine_data(0, 20)
PRIORS = [{}, {"noise_sd": 0.3}, {"prior_sd": 5}, {"prior_sd": 5, "noise_sd": 0.3}]


@pytest.mark.parametrize("degree", [1, 3, 7])
def test_zellner_siow_bayes_factor_follows_from_r_squared(degree):
    """Liang et al. (2008), with the integral over g done on a plain grid."""
    n, fitted = len(X), np.polyval(np.polyfit(X, Y, degree), X)
    unexplained = np.var(Y - fitted) / np.var(Y)

    def integrand(log_g):
        g = np.exp(log_g)
        factor = (n - 1 - degree) / 2 * np.log1p(g) - (n - 1) / 2 * np.log1p(g * unexplained)
        return factor + stats.invgamma.logpdf(g, 0.5, scale=n / 2) + log_g

    ranking = bp.select_polynomial(X, Y)
    assert ranking.log_bayes_factor(degree, 0) == pytest.approx(log_integral(integrand, -5, 60))


@pytest.mark.parametrize(("rows", "degree"), [(20, 0), (20, 6), (4, 7)])
@pytest.mark.filterwarnings("ignore:.error-bars")  # a constant does not fit the sine
def test_bishops_evidence_and_predictive_are_gaussian_marginals(rows, degree):
    design = np.vander(X[:rows], degree + 1)
    covariance = 25 * design @ design.T + 0.09 * np.eye(rows)
    model = bp.models.polynomial(X[:rows], Y[:rows], degree, prior_sd=5, noise_sd=0.3)
    assert bp.evidence(model).log_evidence == pytest.approx(gaussian_marginal(Y[:rows], covariance))

    steps = [gaussian_marginal(Y[:1], covariance[:1, :1])]
    for i in range(1, rows):
        seen = bp.models.polynomial(X[:i], Y[:i], degree, prior_sd=5, noise_sd=0.3)
        steps.append(bp.fit(seen).predict([X[i]]).log_prob([Y[i]])[0])
    assert sum(steps) == pytest.approx(bp.evidence(model).log_evidence)


def test_bishops_evidence_holds_where_raw_powers_are_collinear():
    """Years as x, against an elimination in rational arithmetic."""
    years, y = np.arange(2000, 2012), Y[:12]
    powers = np.array([[Fraction(int(t)) ** k for k in range(7)] for t in years])
    system = np.c_[powers @ powers.T + np.eye(12, dtype=int), [Fraction(v) for v in y]]
    expected = 0.0
    for i in range(12):
        pivot = system[i].copy()
        expected += stats.norm.logpdf(float(pivot[-1]), 0, float(pivot[i]) ** 0.5)
        system = system - np.outer(system[:, i], pivot / pivot[i])
    model = bp.models.polynomial(years, y, 6, prior_sd=1, noise_sd=1)
    assert bp.evidence(model).log_evidence == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize("degree", [0, 3])
@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.error-bars")
def test_the_twin_agrees_with_the_closed_form(prior, degree):
    model = bp.models.polynomial(X, Y, degree, **prior)
    result = bp.evidence(model, "smc", random_seed=1)
    assert_right(result, bp.evidence(model).log_evidence)
    assert bp.check(result.fit).passed
    assert bp.check(bp.fit(model, "map", random_seed=1)).passed


@pytest.mark.parametrize("prior", PRIORS)
def test_exact_draws_and_samples_follow_the_exact_summaries(prior):
    fit = bp.fit(bp.models.polynomial(X, Y, 3, **prior), random_seed=1)
    assert bp.check(fit).passed
    prediction = fit.predict([0.2, 1.3])
    samples = prediction.sample(40_000, random_seed=1)
    lower, upper = prediction.interval(0.8)
    assert np.mean(samples < lower, 0) == pytest.approx(0.1, abs=0.006)
    assert np.mean(samples > upper, 0) == pytest.approx(0.1, abs=0.006)
    assert samples.std(0) == pytest.approx(prediction.sd, rel=0.02)
    gibbs = fit.predict(np.full(20_000, 1.3), rule="gibbs", random_seed=1).mean
    band = np.array(prediction.interval(0.8, of="mean"))[:, 1]
    assert [np.mean(gibbs < edge) for edge in band] == pytest.approx([0.1, 0.9], abs=0.01)


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(*[st.floats(-1e5, 1e5), st.floats(-30, 30)] * 2)
def test_the_default_prior_ignores_units(x_shift, x_power, y_shift, y_power):
    moved = bp.select_polynomial((X + x_shift) * 10**x_power, (y_shift - Y) * 10**y_power)
    assert dict(moved.weights) == pytest.approx(bp.select_polynomial(X, Y).weights, abs=1e-6)


def test_the_average_is_the_mixture_of_the_degrees():
    ranking, x = bp.select_polynomial(X, Y, 5), np.array([0.1, 0.6, 1.1])
    parts = [score.fit.predict(x) for score in ranking.scores.values()]
    weights, average = np.array(list(ranking.weights.values())), ranking.predict(x)
    assert average.mean == pytest.approx(weights @ [part.mean for part in parts])
    densities = special.logsumexp([part.log_prob(x) for part in parts], 0, weights[:, None])
    assert average.log_prob(x) == pytest.approx(densities, abs=1e-6)
    below = average.sample(40_000, random_seed=1) < average.interval(0.9).upper
    assert below.mean(axis=0) == pytest.approx(0.95, abs=0.005)
    assert ranking.predict(x, using="best").mean == pytest.approx(parts[ranking.best].mean)


def test_a_model_prior_multiplies_the_odds():
    plain, tilted = (bp.select_polynomial(X, Y, 4, model_prior=p) for p in (None, [1, 1, 1, 1, 50]))
    odds = [ranking.weights[4] / ranking.weights[3] for ranking in (plain, tilted)]
    assert odds[1] == pytest.approx(50 * odds[0])
    assert tilted.log_bayes_factor(4, 3) == plain.log_bayes_factor(4, 3)


def test_the_ends_of_the_range_are_named():
    assert "highest-degree" in codes(bp.select_polynomial(X, Y, 3))
    assert "highest-degree" not in codes(bp.select_polynomial(X, Y, 9))
    few = bp.select_polynomial(np.arange(20) % 3, Y)
    assert list(few.scores) == [0, 1, 2]
    assert "degrees-left-out" in codes(few)


@pytest.mark.parametrize(
    ("x", "y", "options", "message"),
    [
        ([1, 2], [1, 3], {}, "Too few rows"),
        ([1, 1, 1], [1, 2, 4], {}, "x is constant"),
        ([1, 2, 3], [5, 5, 5], {}, "y is constant"),
        (X, 1 + X**2, {}, "exact polynomial of degree 2"),
        (X, Y[1:], {}, "20 values"),
        ([1, np.nan, 3], [1, 2, 4], {}, r"x\[1\] is nan"),
        (["a", "b", "c"], [1, 2, 4], {}, "numbers only"),
        (X, Y, {"max_degree": 2.5}, "whole number"),
        (X, Y, {"max_degree": 10**9}, "from 0 to 50"),
        (X, Y, {"prior_sd": -1}, "positive"),
        (X, Y, {"method": "guess"}, "one of"),
        (X, Y, {"model_prior": [1, 2]}, "10 weights"),
    ],
)
def test_bad_input(x, y, options, message):
    with pytest.raises(bp.ModelError, match=message):
        bp.select_polynomial(x, y, **options)


def test_least_squares_keeps_its_digits_under_huge_noise():
    x = np.arange(21.0)
    # Sixth differences are orthogonal to every polynomial of degree five.
    noise = 1e9 * np.r_[1, -6, 15, -20, 15, -6, 1, np.zeros(14)]
    fit = bp.fit(bp.models.polynomial(x, np.polyval(np.ones(6), x) + noise, 5), "ml")
    assert fit.point["coefficients"] == pytest.approx(np.ones(6), rel=1e-12)
