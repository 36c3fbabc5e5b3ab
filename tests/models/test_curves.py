"""Error bars, splines and equations."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_right, codes
from scipy import stats

import bayespp as bp

RNG = np.random.default_rng(4)
X, ERRORS = np.sort(RNG.uniform(0, 5, 30)), RNG.choice([0.1, 0.4, 2.0], 30)
Y = 1 + X + 0.1 * X**2 + ERRORS * RNG.normal(size=30)
WAVE = np.linspace(0, 1, 150)
PEAK = np.exp(-(((WAVE - 0.4) / 0.05) ** 2)) + RNG.normal(0, 0.05, 150)


def test_error_bars_give_the_gaussian_marginal_and_its_conditionals():
    model, design = bp.models.polynomial(X, Y, 2, prior_sd=3, noise_sd=ERRORS), np.vander(X, 3)
    cov = 9 * design @ design.T + np.diag(ERRORS**2)
    assert bp.evidence(model).log_evidence == pytest.approx(
        stats.multivariate_normal(cov=cov).logpdf(Y)
    )
    precision = np.linalg.inv(cov)
    sds = np.diag(precision) ** -0.5
    assert bp.cross_validate(model).pointwise == pytest.approx(
        stats.norm.logpdf(precision @ Y * sds**2, 0, sds)
    )
    assert bp.fit(model, "ml").point["coefficients"][::-1] == pytest.approx(
        np.polyfit(X, Y, 2, w=1 / ERRORS)
    )


def test_equal_error_bars_are_one_noise_sd():
    one, each = (bp.select_polynomial(X, Y, 3, noise_sd=sd) for sd in (1.5, [1.5] * 30))
    assert list(each.table.log_evidence) == pytest.approx(list(one.table.log_evidence))


def test_the_default_prior_with_error_bars_is_consistent():
    model = bp.models.polynomial(X, Y, 2, noise_sd=ERRORS)
    quick, slow = bp.cross_validate(model), bp.cross_validate(model, folds=np.arange(30))
    assert quick.pointwise == pytest.approx(slow.pointwise)
    table = bp.models.linear_regression({"x": X, "square": X**2}, Y, noise_sd=ERRORS)
    assert bp.evidence(table).log_evidence == pytest.approx(bp.evidence(model).log_evidence)


@pytest.mark.slow
def test_the_twin_has_the_error_bars():
    model = bp.models.polynomial(X, Y, 2, noise_sd=ERRORS)
    sampled, query = bp.evidence(model, "smc", random_seed=0), {"x": [1, 4], "noise_sd": [0.1, 3]}
    assert_right(sampled, bp.evidence(model).log_evidence)
    assert sampled.fit.predict(query).sd == pytest.approx(bp.fit(model).predict(query).sd, rel=0.03)


def test_a_prediction_says_whose_error_bar_it_has():
    fit = bp.fit(bp.models.polynomial(X, Y, 1, noise_sd=ERRORS))
    typical, own = fit.predict([2]), fit.predict({"x": 2, "noise_sd": 5})
    assert own.sd**2 - typical.sd**2 == pytest.approx([25 - np.median(ERRORS) ** 2])
    assert ("typical-error" in codes(typical), "typical-error" in codes(own)) == (True, False)
    assert np.all(fit.predict().sd > ERRORS)


@pytest.mark.parametrize("bad", [ERRORS[1:], -ERRORS, np.r_[ERRORS[1:], np.nan]])
def test_bad_error_bars(bad):
    with pytest.raises(bp.ModelError, match="noise_sd"):
        bp.select_polynomial(X, Y, noise_sd=bad)


def test_a_spline_has_the_prior_of_a_polynomial_and_follows_a_peak():
    ranking = bp.select_polynomial(WAVE, PEAK, splines=True)
    assert ranking.best.startswith("spline")
    assert ranking.predict([0.4, 0.8]).mean == pytest.approx([1, 0], abs=0.08)
    natural = bp.models.regression("y ~ ns(x, 5)", {"x": WAVE, "y": PEAK}, prior_scale=1)
    assert ranking.scores["spline 5"].log_evidence == pytest.approx(
        bp.evidence(natural).log_evidence
    )
    beyond = ranking.predict([2, 3, 4], using="best").mean
    assert np.diff(beyond, 2) == pytest.approx([0], abs=1e-9)


def test_a_better_degree_is_named_only_past_the_default_range():
    with pytest.warns(bp.InferenceWarning) as caught:
        bp.select_polynomial(WAVE, PEAK)
    with pytest.warns(bp.InferenceWarning):
        assert "better-degree" not in codes(bp.select_polynomial(WAVE, PEAK, 8))
    assert f"Degree {bp.select_polynomial(WAVE, PEAK, 30).best}," in str(caught[0].message)


def test_true_polynomials_raise_no_alarm():
    for seed in range(60):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=rng.choice([22, 60, 400]))
        assert bp.select_polynomial(x, x**2 + rng.normal(size=len(x)))._standing == "sound"


@pytest.mark.parametrize("degree", [0, 1, 4, 15])
@pytest.mark.parametrize(("origin", "unit"), [(0, 1), (1990, 30), (-1e-6, 1e-9)])
@pytest.mark.parametrize("method", ["exact", "ml"])
def test_the_equation_reproduces_the_curve(degree, origin, unit, method):
    x = origin + unit * WAVE
    fit = bp.fit(bp.models.polynomial(x, PEAK, degree), method)
    assert eval(fit.equation, {"x": x}) + 0 * x == pytest.approx(fit.predict(x).mean, abs=1e-4)
    rounded = [float(line.split()[1]) for line in str(fit).splitlines()[3 : degree + 4]]
    if np.abs(np.polyval(rounded[::-1], x) - fit.predict(x).mean).max() > 0.01:
        assert "Do not copy" in str(fit)


def test_a_plain_line_has_a_plain_equation():
    fit = bp.fit(bp.models.polynomial(X, 2 - 3 * X, 1, noise_sd=1), "ml")
    assert (fit.equation, "Do not copy" in str(fit)) == ("2 - 3*x", False)
    with pytest.raises(bp.ModelError, match="equation"):
        _ = bp.fit(bp.models.beta_binomial(1, 2)).equation


def test_the_equation_of_a_spline_of_dates():
    dates = pd.Series(pd.date_range("2020", periods=150))
    fit = bp.select_polynomial(dates, PEAK, 2, splines=True).scores["spline 12"].fit
    days = np.linspace(18_250, 18_420, 50)
    assert eval(fit.equation, {"x": days}) == pytest.approx(fit.predict(days).mean, abs=1e-3)


@pytest.mark.parametrize(("likelihood", "y"), [("poisson", np.round(Y**2)), ("bernoulli", Y > 4)])
@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.overdispersion")
def test_the_equation_of_counts_and_classes(likelihood, y):
    fit = bp.fit(bp.models.polynomial(X, y, 2, likelihood=likelihood), "map", random_seed=0)
    assert eval(fit.equation, {"x": X}) == pytest.approx(fit.predict(X).mean, rel=1e-3)
