"""Gaussian processes and series, against the conditionals of one normal distribution."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from helpers import assert_conditional, codes, conditional
from scipy import linalg, stats

import bayespp as bp

NOISE = np.random.default_rng(1).normal(size=40)
X, NEW = np.linspace(0, 10, 14), np.array([2.1, 2.4, 11.0, 25.0])
CURVE = np.sin(X) + 0.3 * NOISE[:14]
KERNEL = pm.gp.cov.ExpQuad(1, 1.5)


def fit_of(build, method="laplace"):
    with pm.Model() as model:
        build()
    return bp.fit(model, method, random_seed=0)


def gp_cov(x):
    return 1 + np.exp(-0.5 * (x[:, None] - x) ** 2 / 1.5**2) + 0.09 * np.eye(len(x))


def marginal():
    gp = pm.gp.Marginal(mean_func=pm.gp.mean.Constant(pm.Normal("level")), cov_func=KERNEL)
    gp.marginal_likelihood("y", pm.Data("x", X[:, None]), CURVE, sigma=0.3)


def latent(gp=None, **options):
    gp = gp or pm.gp.Latent(cov_func=KERNEL)
    f = gp.prior("f", pm.Data("x", X[:, None]), **options)
    pm.Normal("y", pm.Normal("level") + f, 0.3, observed=CURVE)


def by_hand():
    x = pm.Data("x", X)
    cov = pt.exp(-0.5 * (x[:, None] - x) ** 2 / 1.5**2) + 0.09 * np.eye(14)
    pm.MvNormal("y", pm.Normal("level") * np.ones(14), cov, observed=CURVE)


@pytest.mark.parametrize("build", [marginal, latent, lambda: latent(reparameterize=False), by_hand])
def test_a_gaussian_process(build):
    fit, cov = fit_of(build), gp_cov(np.r_[X, NEW])
    prediction = fit.predict({"x": NEW}, random_seed=0)
    assert_conditional(prediction, cov, CURVE, error=2e-3)
    mean, rest = conditional(cov, CURVE)
    band = mean + 1.645 * np.sqrt(np.diag(rest) - 0.09)
    assert prediction.interval(of="mean").upper == pytest.approx(band, abs=0.02)
    assert_conditional(fit.predict(), gp_cov(np.r_[X, X]), CURVE, error=2e-3)
    assert bp.predictive_check(fit, random_seed=0).passed


def test_a_process_on_fixed_inputs_predicts_its_own_rows():
    x = np.linspace(0, 5, 12)
    with pm.Model() as model:
        process = pm.gp.Marginal(cov_func=pm.gp.cov.Matern32(1, pm.LogNormal("length")))
        process.marginal_likelihood("y", x[:, None], np.sin(x), pm.HalfNormal("sigma"), jitter=0)
    assert bp.fit(model, "smc", random_seed=1).predict().mean == pytest.approx(np.sin(x), abs=0.6)


def test_the_plug_in_of_a_process_is_its_conditional():
    fit = fit_of(marginal, "map")
    mean, rest = conditional(gp_cov(np.r_[X, NEW]) - 1, CURVE - fit.point["level"])
    prediction = fit.predict(NEW)
    assert prediction.mean == pytest.approx(mean + fit.point["level"], abs=1e-4)
    assert prediction.sd**2 == pytest.approx(np.diag(rest), abs=1e-4)


def test_a_process_on_inputs_that_the_model_standardises_is_refused():
    def build():
        x = pm.Data("x", X[:, None])
        f = pm.gp.Latent(cov_func=KERNEL).prior("f", x / x.std(), reparameterize=False)
        pm.Normal("y", f, 0.3, observed=CURVE)

    with pytest.raises(bp.ModelError, match="across rows"):
        fit_of(build).predict(NEW)


def test_too_many_correlated_rows_are_refused_at_once():
    with pytest.raises(bp.ModelError, match="limit of 2,000"):
        fit_of(marginal, "map").predict(np.zeros(50_000))


def test_a_basis_is_doubted_near_its_boundary():
    fit = fit_of(lambda: latent(pm.gp.HSGP(m=[25], c=2.0, cov_func=KERNEL)))
    assert_conditional(fit.predict(NEW[:3]), gp_cov(np.r_[X, NEW[:3]]), CURVE)
    for x in (-4.5, 25):
        with pytest.warns(bp.InferenceWarning, match="boundary"):
            assert not fit.predict([x]).reliable


WALK = np.cumsum(0.5 * NOISE[:20]) + NOISE[20:]
START = pm.Normal.dist(0, 3)


def walk_cov(steps, noise=1):
    time = np.arange(steps)
    return 9 + 0.25 * np.minimum.outer(time, time) + noise * np.eye(steps)


def by_scan():
    steps = pm.Normal("steps", 0, 0.5, shape=19)
    first = pm.Normal("first", 0, 3)
    later = pytensor.scan(pt.add, [steps], [first], return_updates=False)
    return pt.concatenate([[first], later])


LEVELS = {
    "random walk": lambda: pm.GaussianRandomWalk("level", 0, 0.5, init_dist=START, shape=20),
    "autoregression": lambda: pm.AR("level", [1.0], 0.5, init_dist=START, shape=20),
    "sde": lambda: pm.EulerMaruyama(
        "level", 0.25, lambda x, sd: (0 * x, sd), [1.0], init_dist=START, shape=20
    ),
    "sum": lambda: pm.Normal("first", 0, 8.75**0.5) + pm.Normal("z", 0, 0.5, shape=20).cumsum(),
    "scan": by_scan,
}


@pytest.mark.parametrize("name", LEVELS)
def test_a_latent_series(name):
    fit = fit_of(lambda: pm.Normal("y", LEVELS[name](), 1, observed=WALK))
    assert_conditional(fit.forecast(5), walk_cov(25), WALK, error=2e-3)


def test_future_inputs_and_an_index_of_time():
    def build():
        level = LEVELS["random walk"]()[pm.Data("t", np.arange(20))]
        pm.Normal("y", level + pm.Normal("b") * pm.Data("x", NOISE[:20]), 1, observed=WALK)

    fit, x = fit_of(build), np.r_[NOISE[:20], 3, 0]
    prediction = fit.forecast(2, {"t": [20, 21], "x": x[20:]})
    assert_conditional(prediction, walk_cov(22) + np.outer(x, x), WALK)
    with pytest.raises(bp.ModelError, match="missing for"):
        fit.forecast(2)
    with pytest.raises(bp.ModelError, match="same number of rows"):
        fit.forecast(3, {"t": [20, 21], "x": x[20:]})


def test_an_observed_walk_with_a_drift_and_gaps():
    time = np.arange(24)
    cov = walk_cov(24, noise=0) + np.outer(time, time)
    fit = fit_of(
        lambda: pm.GaussianRandomWalk("y", pm.Normal("drift"), 0.5, init_dist=START, observed=WALK)
    )
    assert_conditional(fit.forecast(4), cov, WALK, error=2e-3)
    assert fit.predict().mean == pytest.approx(WALK[:-1] + fit.mean["drift"])
    with pytest.warns(pm.exceptions.ImputationWarning):
        fit = fit_of(
            lambda: pm.GaussianRandomWalk(
                "y", pm.Normal("drift"), 0.5, init_dist=START, observed=np.r_[WALK[:19], np.nan]
            )
        )
    seen = np.delete(time, 19)
    assert_conditional(fit.forecast(4), cov[np.ix_(seen, seen)], WALK[:19])


def test_an_autoregression_of_order_two_with_a_constant():
    def build():
        pm.AR("y", pm.Normal("rho", shape=3), 1.2, constant=True, init_dist=START, observed=WALK)

    fit = fit_of(build, "map")
    (constant, first, second), path = fit.point["rho"], list(WALK)
    for _ in range(4):
        path.append(constant + first * path[-1] + second * path[-2])
    response = linalg.inv(np.eye(4) - first * np.eye(4, k=-1) - second * np.eye(4, k=-2))
    forecast = fit.forecast(4)
    assert forecast.mean == pytest.approx(path[20:])
    assert forecast.sd == pytest.approx(1.2 * np.linalg.norm(response, axis=1))


def test_garch_returns_to_its_long_run_variance():
    fit = fit_of(
        lambda: pm.GARCH11("y", pm.HalfNormal("w"), 0.2, 0.5, 1.0, observed=3 * NOISE), "map"
    )
    omega, variance = fit.point["w"], 1.0
    for value in 3 * NOISE:
        variance = omega + 0.2 * value**2 + 0.5 * variance
    expected = omega / 0.3 + 0.7 ** np.arange(6) * (variance - omega / 0.3)
    forecast = fit.forecast(6, random_seed=0)
    assert forecast.sd**2 == pytest.approx(expected, rel=0.02)
    assert forecast.log_prob(np.ones(6))[0] == pytest.approx(stats.norm.logpdf(1, 0, variance**0.5))
    assert forecast.sample(20_000, random_seed=0).var(axis=0) == pytest.approx(expected, rel=0.06)


def test_several_series_at_once():
    both = np.array([WALK, -2 * WALK])
    fit = fit_of(
        lambda: pm.AR("y", pm.Normal("r", shape=(2, 1)), 1, init_dist=START, observed=both), "map"
    )
    expected = both[:, -1] * fit.point["r"][:, 0] ** np.array([[1], [2], [3]])
    assert fit.forecast(3, random_seed=0).mean == pytest.approx(expected, abs=0.04)


def test_stochastic_volatility_is_simulated():
    fit = fit_of(
        lambda: pm.Normal("y", 0, pt.exp(LEVELS["random walk"]() / 2), observed=WALK), "map"
    )
    expected = np.exp(fit.point["level"][-1] + 0.125 * np.arange(1, 4))
    assert fit.forecast(3, random_seed=0).sd ** 2 == pytest.approx(expected, rel=0.03)


def test_a_series_that_is_written_by_hand_is_not_taken_for_independent_rows():
    def walk(sd, size):
        return pm.Normal.dist(0, sd, size=size).cumsum()

    with pytest.raises(bp.ModelError, match="cannot be continued"):
        fit_of(
            lambda: pm.CustomDist("y", pm.HalfNormal("sd"), dist=walk, observed=WALK), "map"
        ).forecast(2)


def test_models_of_a_series_are_averaged():
    def build(drift):
        with pm.Model() as model:
            pm.GaussianRandomWalk(
                "y", pm.Normal("d", drift, 0.01), 2, init_dist=START, observed=WALK
            )
        return model

    ranking = bp.compare([build(-0.2), build(0.2)], method="laplace", random_seed=0)
    drift = sum(weight * ranking.scores[k].fit.mean["d"] for k, weight in ranking.weights.items())
    assert ranking.forecast(2).mean == pytest.approx(WALK[-1] + drift * np.array([1, 2]))


def test_a_costly_prediction_says_how_many_draws_it_used(monkeypatch):
    monkeypatch.setattr("bayespp._pymc.predict.conditioning._WORK", 1e3)
    assert "thinned-draws" in codes(fit_of(marginal).predict(NEW))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("build", "held_out"),
    [
        (marginal, None),
        (latent, (NEW[:2], np.sin(NEW[:2]))),
        (
            lambda: pm.AR("y", pm.Normal("r", shape=1), 1, init_dist=START, observed=WALK),
            (None, WALK[-2:]),
        ),
    ],
)
def test_map_against_the_posterior(build, held_out):
    table = bp.map_vs_posterior(fit_of(build, "smc"), held_out=held_out, random_seed=0).predictions
    assert {"map", "gibbs", "bayes"} <= set(table.index)
    assert np.isfinite(table.to_numpy()).all()
