"""ML, MAP and Laplace: a mode to numerical precision, or a flag."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from helpers import Y, assert_right, codes, mean_model
from problems import PROBLEMS
from scipy import stats

import bayespp as bp


def fitted(build, method):
    with pm.Model() as model:
        build()
    return bp.fit(model, method, random_seed=1)


def coin(wins, alpha):
    return lambda: pm.Binomial("y", 10, pm.Beta("p", alpha, alpha), observed=wins)


def test_ml_drops_the_prior_and_map_has_no_jacobian():
    assert fitted(coin(7, 3), "ml").point["p"] == pytest.approx(0.7, rel=1e-10)
    fit = fitted(coin(7, 3), "map")
    assert fit.point["p"] == pytest.approx(9 / 14, rel=1e-10)
    assert np.isnan(fit.sd["p"])
    assert fit.idata.posterior["p"].item() == fit.point["p"]


def test_an_ill_conditioned_fit_reaches_least_squares():
    x = np.linspace(0, 1, 14)
    design, y = np.vander(x, 9), np.cos(5 * x) + np.random.default_rng(0).normal(0, 0.1, 14)
    fit = fitted(lambda: pm.Normal("y", design @ pm.Flat("w", shape=9), 0.1, observed=y), "map")
    assert fit.point["w"] == pytest.approx(np.linalg.lstsq(design, y)[0], rel=1e-6)


@pytest.mark.parametrize("start", [[1.0, 1.0], [100, 0.75]])
def test_certified_nonlinear_regression(start):
    """BoxBOD, from NIST's Statistical Reference Datasets."""
    x, y = np.array([1, 2, 3, 5, 7, 10]), np.array([109, 149, 149, 191, 213, 224])

    def build():
        b = pm.Flat("b", shape=2, initval=np.array(start))
        pm.Normal("y", b[0] * (1 - pt.exp(-b[1] * x)), pm.HalfFlat("sigma"), observed=y)

    assert fitted(build, "ml").point["b"] == pytest.approx([213.80940889, 0.54723748542], rel=1e-9)


def test_a_saddle_is_left_and_the_mirror_mode_reported():
    def build():
        pm.NormalMixture("y", [0.5, 0.5], pm.Flat("mu", shape=2), 0.5, observed=[-4, -3, 3, 4])

    fit = fitted(build, "map")
    assert np.sort(fit.point["mu"]) == pytest.approx([-3.5, 3.5])
    assert fit.other_modes[0]["mu"] == pytest.approx(fit.point["mu"][::-1])
    assert "several-modes" in codes(fit)


def test_restarts_find_the_higher_mode():
    fit = bp.fit(PROBLEMS["frequency"]()[0], "map", random_seed=1)
    assert fit.point["omega"] == pytest.approx(2.3, abs=0.05)


def test_an_integer_moves_together_with_the_reals():
    y, sizes = np.array([[31], [38], [35], [29]]), np.arange(38, 501)
    p = (y.sum() + 1) / (4 * sizes + 2)
    profile = stats.binom.logpmf(y, sizes, p).sum(axis=0) + stats.beta.logpdf(p, 2, 2)
    fit = bp.fit(PROBLEMS["population size"]()[0], "map", random_seed=1)
    assert fit.point["size"] == sizes[profile.argmax()]


@pytest.mark.parametrize(
    ("build", "method", "expected", "code"),
    [
        (coin(0, 2), "ml", 0, "on-boundary"),
        (coin(10, 1), "map", 1, "on-boundary"),
        (lambda: pm.Uniform("y", 0, pm.HalfNormal("p", 5), observed=Y), "ml", 2, "on-boundary"),
        (lambda: pm.Normal("y", pm.Laplace("p", 0, 0.1), 1, observed=Y), "map", 0, "kink"),
        (lambda: pm.Laplace("y", pm.Normal("p"), 1, observed=Y), "ml", np.median(Y), "kink"),
    ],
)
def test_modes_on_edges(build, method, expected, code):
    fit = fitted(build, method)
    assert fit.point["p"] == pytest.approx(expected, abs=1e-5)
    assert codes(fit, "note") == {code}


def hierarchy():
    pm.Normal(
        "y", pm.Normal("theta", pm.Normal("mu"), pm.HalfNormal("tau"), shape=5), 0.1, observed=Y
    )


@pytest.mark.parametrize(
    ("build", "method", "message"),
    [
        (
            lambda: pm.Bernoulli("y", logit_p=pm.Normal("w") * (Y - 1), observed=Y > 1),
            "ml",
            "no mode.*'w'",
        ),
        (coin(0, 0.5), "map", "no mode.*'p'"),
        (hierarchy, "map", "no mode.*'tau'"),
        (
            lambda: pm.Normal("y", pm.Normal("a") + pm.Normal("b"), 1, observed=Y),
            "ml",
            "determine.*'a', 'b'",
        ),
        (
            lambda: pm.Normal("y", pm.Normal("a") * pm.Normal("b"), 1, observed=Y),
            "ml",
            "determine.*'a', 'b'",
        ),
    ],
)
def test_modes_that_do_not_exist_are_flagged(build, method, message):
    with pytest.warns(bp.InferenceWarning, match=message):
        assert not fitted(build, method).reliable


def test_hyperparameters_have_no_ml_value():
    fit = fitted(hierarchy, "ml")
    assert fit.point["theta"] == pytest.approx(Y)
    assert np.isnan([fit.point["mu"], fit.point["tau"]]).all()
    assert "not-in-likelihood" in codes(fit)


def test_laplace_is_exact_for_a_gaussian():
    fit = bp.fit(mean_model(), "laplace", random_seed=1)
    assert [fit.point["mu"], fit.mean["mu"], fit.sd["mu"]] == pytest.approx(
        [Y.sum() / 6] * 2 + [6**-0.5]
    )


def test_a_posterior_has_no_point():
    with pytest.raises(bp.ModelError, match="not a point"):
        _ = bp.fit(mean_model(), "smc").point


def test_rounding_error_at_huge_degrees_of_freedom_is_no_peak():
    y = np.random.default_rng(1).standard_t(3, 100)
    with pm.Model() as model:
        pm.StudentT("y", nu=pm.LogNormal("nu", 1, 10), observed=y)
    expected = stats.t.fit(y, floc=0, fscale=1)[0]
    assert bp.fit(model, "ml", random_seed=0).point["nu"] == pytest.approx(expected, rel=1e-3)
    logs = np.linspace(-3, 20, 2000)
    heights = stats.t.logpdf(y[:, None], np.exp(logs)).sum(axis=0) + stats.norm.logpdf(logs, 1, 10)
    assert_right(bp.evidence(model, random_seed=1), np.log(np.trapezoid(np.exp(heights), logs)))


def test_a_likelihood_without_a_second_derivative():
    y = np.random.default_rng(0).vonmises(0, 3, 50)
    with pm.Model() as model:
        pm.VonMises("y", 0, pm.HalfNormal("kappa", 9), observed=y)
    expected = stats.vonmises.fit(y, floc=0, fscale=1)[0]
    assert bp.fit(model, "ml", random_seed=0).point["kappa"] == pytest.approx(expected, rel=1e-5)


def test_ordered_cutpoints_need_no_initval():
    def build():
        cuts = pm.Normal("cuts", 0, 1e3, shape=3, transform=pm.distributions.transforms.ordered)
        pm.OrderedProbit("y", 0.0, cuts, observed=[0, 1, 1, 2, 3], compute_p=False)

    assert fitted(build, "map").point["cuts"] == pytest.approx(
        stats.norm.ppf([0.2, 0.6, 0.8]), abs=1e-4
    )


@pytest.mark.slow
def test_hundreds_of_nested_effects_have_the_exact_mode_and_errors():
    school, teacher = np.arange(1800) // 60, np.arange(1800) // 3
    y = np.random.default_rng(0).normal(size=1800)
    with pm.Model() as model:
        a, b = pm.Normal("a", 0, 5, shape=30), pm.Normal("b", 0, 0.1, shape=600)
        pm.Normal("y", a[school] + b[teacher], 1, observed=y)
    columns = np.c_[np.eye(30)[school], np.eye(600)[teacher]]
    covariance = np.linalg.inv(columns.T @ columns + np.diag([1 / 25] * 30 + [100] * 600))
    fit = bp.fit(model, "map", random_seed=0)
    assert fit.reliable
    estimates, errors = fit.table.to_numpy().T
    assert estimates == pytest.approx(covariance @ columns.T @ y, abs=1e-6)
    assert errors == pytest.approx(covariance.diagonal() ** 0.5)
