"""Prediction from a user's own PyMC model."""

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import pytest
from helpers import codes
from scipy import special, stats

import bayespp as bp
from bayespp._pymc.predict import likelihood, regression

X = np.arange(8)
Y = np.array([0.2, 1.3, 1.8, 3.4, 3.9, 5.2, 5.8, 7.1])
NEW = np.array([-0.5, 2.5, 9.0])
GROUPS = X % 3


def slope_model(prior_sd=2):
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("b", 0, prior_sd) * pm.Data("x", X), 0.5, observed=Y)
    return model


@pytest.fixture(scope="module")
def posterior():
    """Laplace's method is exact here."""
    return bp.fit(slope_model(), "laplace", random_seed=1)


def test_bayes_optimal_matches_the_closed_form(posterior):
    variance = 1 / (1 / 4 + X @ X / 0.25)
    curve = stats.norm(variance * X @ Y / 0.25 * NEW, variance**0.5 * abs(NEW))
    target = stats.norm(curve.mean(), np.hypot(curve.std(), 0.5))
    prediction = posterior.predict({"x": NEW})
    assert prediction.mean == pytest.approx(target.mean())
    assert prediction.sd == pytest.approx(target.std(), rel=1e-3)
    assert np.array(prediction.interval(0.8)) == pytest.approx(
        np.array(target.interval(0.8)), abs=0.01
    )
    band = np.array(prediction.interval(0.8, of="mean"))
    assert band == pytest.approx(np.array(curve.interval(0.8)), abs=0.03)
    assert prediction.log_prob(NEW) == pytest.approx(target.logpdf(NEW), abs=0.01)
    assert prediction.sample(20_000, random_seed=1).std(0) == pytest.approx(target.std(), rel=0.03)


def test_gibbs_takes_one_draw_for_each_query(posterior):
    prediction = posterior.predict(np.full(3000, 10.0), rule="gibbs", random_seed=1)
    assert prediction.mean.std() == pytest.approx(10 * posterior.sd["b"], rel=0.06)
    assert prediction.sd == pytest.approx(0.5)
    assert prediction.log_prob(prediction.mean) == pytest.approx(stats.norm.logpdf(0, 0, 0.5))
    noise = prediction.sample(3, random_seed=1) - prediction.mean
    assert noise.std() == pytest.approx(0.5, rel=0.04)


def test_inputs_come_in_any_form_and_a_new_size_builds_nothing(posterior, monkeypatch):
    expected = posterior.predict({"x": NEW}).mean
    for module in (likelihood, regression):
        monkeypatch.setattr(module, "BatchedFunction", None)
    for inputs in (NEW, list(NEW), pd.Series(NEW), pd.DataFrame({"x": NEW, "other": "text"})):
        assert posterior.predict(inputs).mean == pytest.approx(expected)
    assert posterior.predict(NEW[1]).mean == pytest.approx(expected[1:2])
    assert posterior.predict().mean == pytest.approx(posterior.mean["b"] * X)


def test_a_later_set_data_changes_no_result():
    model = slope_model()
    fit = bp.fit(model, "map")
    pm.set_data({"x": [100]}, model=model)
    assert fit.predict().mean == pytest.approx(fit.point["b"] * X)
    assert list(model["x"].get_value()) == [100]


COUNTS = np.array([0, 1, 0, 2, 1, 4, 3, 5])
LIKELIHOODS = {
    "poisson": (
        lambda m, y: pm.Poisson("y", pt.exp(m), observed=y),
        COUNTS,
        lambda m: stats.poisson(np.exp(m)),
    ),
    "negative binomial": (
        lambda m, y: pm.NegativeBinomial("y", mu=pt.exp(m), alpha=3, observed=y),
        COUNTS,
        lambda m: stats.nbinom(3, 3 / (3 + np.exp(m))),
    ),
    "binomial": (
        lambda m, y: pm.Binomial("y", 6, logit_p=m, observed=y),
        COUNTS,
        lambda m: stats.binom(6, special.expit(m)),
    ),
    "student": (
        lambda m, y: pm.StudentT("y", nu=5, mu=m, sigma=2, observed=y),
        Y,
        lambda m: stats.t(5, m, 2),
    ),
    "gamma": (
        lambda m, y: pm.Gamma("y", 3, pt.exp(-m), observed=y),
        Y,
        lambda m: stats.gamma(3, scale=np.exp(m)),
    ),
    "lognormal": (
        lambda m, y: pm.LogNormal("y", m, 0.4, observed=y),
        Y,
        lambda m: stats.lognorm(0.4, scale=np.exp(m)),
    ),
    "weibull": (
        lambda m, y: pm.Weibull("y", 2, pt.exp(m), observed=y),
        Y,
        lambda m: stats.weibull_min(2, scale=np.exp(m)),
    ),
    "truncated": (
        lambda m, y: pm.TruncatedNormal("y", m, 1, lower=0, observed=y),
        Y,
        lambda m: stats.truncnorm(-m, np.inf, m),
    ),
}


def plug_in(likelihood, y):
    with pm.Model() as model:
        likelihood(pm.Normal("b") * pm.Data("x", X), y)
    fit = bp.fit(model, "ml", random_seed=1)
    return fit.predict(NEW), fit.point["b"] * NEW


@pytest.mark.parametrize("name", LIKELIHOODS)
def test_plug_in_is_the_likelihood_at_the_point(name):
    likelihood, y, reference = LIKELIHOODS[name]
    prediction, linear = plug_in(likelihood, y)
    exact = reference(linear)
    error = 0.03 if "simulated-moments" in codes(prediction) else 1e-9
    assert prediction.mean == pytest.approx(exact.mean(), rel=error)
    assert prediction.sd == pytest.approx(exact.std(), rel=error)
    assert np.array(prediction.interval(0.9)) == pytest.approx(np.array(exact.interval(0.9)))
    density = exact.logpmf if y is COUNTS else exact.logpdf
    assert prediction.log_prob(y[1:4]) == pytest.approx(density(y[1:4]))


def test_censored_and_zero_inflated_targets():
    censored, linear = plug_in(
        lambda m, y: pm.Censored("y", pm.Normal.dist(m, 1), None, 5, observed=y), Y.clip(max=5)
    )
    assert censored.log_prob([5, 5, 5]) == pytest.approx(stats.norm.logsf(5, linear))
    assert censored.interval(0.9).upper == pytest.approx(
        np.minimum(stats.norm.ppf(0.95, linear), 5)
    )
    inflated, linear = plug_in(
        lambda m, y: pm.ZeroInflatedPoisson("y", 0.7, pt.exp(m), observed=y), COUNTS
    )
    rate = np.exp(linear)
    assert inflated.mean == pytest.approx(0.7 * rate)
    assert inflated.sd**2 == pytest.approx(0.7 * rate * (1 + 0.3 * rate))


def test_class_probabilities():
    binary, linear = plug_in(lambda m, y: pm.Bernoulli("y", logit_p=m, observed=y), COUNTS > 1)
    assert binary.classes == (0, 1)
    assert binary.mean == pytest.approx(special.expit(linear))
    assert binary.probs[:, 1] == pytest.approx(binary.mean)
    three, linear = plug_in(
        lambda m, y: pm.Categorical("y", logit_p=m[:, None] * np.arange(3), observed=y), COUNTS % 3
    )
    assert three.probs == pytest.approx(special.softmax(np.outer(linear, np.arange(3)), axis=1))
    assert set(np.unique(three.sample(random_seed=1))) == {0, 1, 2}
    with pytest.raises(bp.ModelError, match="discrete"):
        three.log_prob([0, 1.5, 2])


@pytest.fixture(scope="module")
def grouped():
    with pm.Model(coords={"row": X, "feature": ["u", "v"]}) as model:
        design = pm.Data("design", np.c_[X, X**2], dims=("row", "feature"))
        levels = pm.Normal("levels", shape=3)[pm.Data("group", GROUPS, dims="row")]
        pm.Normal("y", levels + design @ pm.Normal("w", dims="feature"), 1, observed=Y, dims="row")
    return bp.fit(model, "map")


def test_groups_and_a_design_matrix(grouped):
    prediction = grouped.predict({"design": [[1, 2], [0.5, 0]], "group": [2, 0]})
    expected = grouped.point["levels"][[2, 0]] + np.array([[1, 2], [0.5, 0]]) @ grouped.point["w"]
    assert prediction.mean == pytest.approx(expected)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"group": [3]}, "3, which is not a group"),
        ({"group": [-1]}, "not a group"),
        ({"group": [0.5]}, "not a group"),
        ({"group": [0, 1]}, "same number of rows"),
        ({"design": [[1, 2, 3]]}, r"shape \(rows, 2\)"),
        ({"design": [[1, np.nan]]}, "missing"),
        ({"typo": [1]}, "no input 'typo'"),
    ],
)
def test_bad_inputs(grouped, change, message):
    with pytest.raises(bp.ModelError, match=message):
        grouped.predict({"design": [[1, 2]], "group": [0]} | change)


@pytest.mark.parametrize(
    ("mean", "message"),
    [
        (lambda b: b * X, "No pm.Data"),
        (lambda b: b * pm.Data("x", X).get_value(), "never reaches"),
        (lambda b: b * ((x := pm.Data("x", X)) - x.mean()), "across rows"),
        (lambda b: b * (x := pm.Data("x", np.resize([-2, 2], 8))) / abs(x).max(), "across rows"),
        (lambda b: b * pm.Data("x", X) + pm.ZeroSumNormal("e", shape=8), "old entries alone"),
        (lambda b: b * pm.Data("x", X) + GROUPS, "one fixed entry"),
    ],
)
@pytest.mark.parametrize("rows", [3, 8])
def test_what_cannot_be_predicted_is_refused(mean, message, rows):
    with pm.Model() as model:
        pm.Normal("y", mean(pm.Normal("b")), 1, observed=Y)
    fit = bp.fit(model, "laplace")
    with pytest.raises(bp.ModelError, match=message):
        fit.predict({"x": np.ones(rows)})
    assert fit.predict(rule="gibbs", random_seed=0).mean.shape == (8,)


def test_several_observed_variables_need_a_target():
    with slope_model() as model:
        pm.Normal("z", -model["b"] * model["x"], 1, observed=-Y)
    with pytest.raises(bp.ModelError, match="target="):
        bp.fit(model, "map").predict(NEW)
    fit = bp.fit(bp.Model(model, target="z"), "map")
    assert fit.predict(NEW).mean == pytest.approx(-fit.point["b"] * NEW)


def test_model_averaging_is_prediction_under_the_mixture_of_the_priors():
    ranking = bp.compare([slope_model(0.3), slope_model(30)], method="laplace", random_seed=1)
    b = np.linspace(0, 2, 4001)
    prior = stats.norm.pdf(b, 0, 0.3) + stats.norm.pdf(b, 0, 30)
    posterior = prior * stats.norm.pdf(Y, np.outer(b, X), 0.5).prod(axis=1)
    assert 0.1 < ranking.weights[0] < 0.9
    assert ranking.predict(NEW).mean == pytest.approx(np.average(b, weights=posterior) * NEW)


def test_a_number_of_trials_is_an_input_that_stays_whole():
    with pm.Model() as model:
        pm.Binomial("y", pm.Data("n", X + 5), pm.Beta("p", 1, 1), observed=COUNTS)
    fit = bp.fit(model, "ml")
    prediction = fit.predict([10, 1000])
    assert prediction.mean == pytest.approx(fit.point["p"] * np.array([10, 1000]))
    assert prediction.sample(random_seed=1).mean(0) == pytest.approx(prediction.mean, rel=0.1)
    with pytest.raises(bp.ModelError, match="whole numbers"):
        fit.predict([2.5])


@pytest.mark.parametrize(
    "likelihood",
    [
        lambda m, **k: pm.Censored("y", pm.Normal.dist(m), lower=0.8, upper=None, **k),
        lambda m, **k: pm.Truncated("y", pm.Poisson.dist(m), lower=1, **k),
        lambda m, **k: pm.HurdlePoisson("y", 0.6, m, **k),
        lambda m, **k: pm.ZeroInflatedPoisson("y", 0.6, m, **k),
        lambda m, **k: pm.BetaBinomial("y", n=5, alpha=m, beta=2, **k),
    ],
)
@pytest.mark.slow
def test_one_new_observation_is_distributed_as_pymc_draws_it(likelihood):
    with pm.Model() as model:
        likelihood(pm.Normal("m", 1.5, 1e-4), observed=[1, 2, 1])
    with pm.Model():
        expected = pm.draw(likelihood(1.5, size=4000), random_seed=0, mode="FAST_COMPILE")
    prediction = bp.fit(model, "map", random_seed=0).predict()
    drawn = prediction.sample(4000, random_seed=0).ravel()
    assert stats.ks_2samp(drawn, expected).statistic < 0.04
    assert prediction.mean == pytest.approx([expected.mean()], abs=4 * expected.std() / 60)
    assert prediction.interval(0.8).lower == pytest.approx([np.quantile(expected, 0.1)])


def test_draws_by_rejection_keep_each_rows_own_parameters():
    rates = np.array([0.3, 2.0, 6.0])
    with pm.Model() as model:
        rate = pm.Normal("b", 1, 1e-6) * pm.Data("x", rates)
        pm.Truncated("y", pm.Poisson.dist(rate), lower=2, observed=[2, 3, 6])
    drawn = bp.fit(model, "map", random_seed=0).predict().sample(4000, random_seed=0)
    expected = rates * stats.poisson.sf(0, rates) / stats.poisson.sf(1, rates)
    assert drawn.min() == 2
    assert (np.abs(drawn.mean(0) - expected) < 4 * drawn.std(0) / np.sqrt(4000)).all()


WIDE_X = np.linspace(0, 2, 12)


def curve_model(likelihood):
    with pm.Model() as model:
        likelihood(pm.Normal("b", 2, 1e-4) * pm.Data("x", WIDE_X), np.round(2 * WIDE_X))
    return bp.fit(model, "map", random_seed=0)


@pytest.mark.parametrize(
    "likelihood",
    [
        lambda m, y: pm.CustomDist(
            "y", m, dist=lambda m, size: pm.Normal.dist(m, size=size), observed=y
        ),
        lambda m, y: pm.NormalMixture("y", [0.9, 0.1], m[:, None], np.array([1, 2]), observed=y),
        lambda m, y: pm.Normal("y", m + pt.zeros(2)[(m > 1).astype(int)], observed=y),
        lambda m, y: pm.Binomial("y", pt.constant(20.0), m / 20, observed=y),
    ],
)
def test_unusual_graphs_follow_the_fit_to_new_inputs(likelihood):
    prediction = curve_model(likelihood).predict([0.25, 1.5, 2.5])
    assert prediction.mean == pytest.approx([0.5, 3, 5], abs=0.03)
    assert prediction.sample(4000, random_seed=0).mean(axis=0) == pytest.approx(
        [0.5, 3, 5], abs=0.15
    )
    assert np.all(prediction.interval().upper > prediction.mean)


def test_a_negative_rate_is_refused():
    with pytest.raises(bp.ModelError, match="leaves its range"):
        curve_model(lambda m, y: pm.Poisson("y", 1 + m, observed=y)).predict([1, -5])


def test_columns_follow_the_coordinates_inside_a_dict_too():
    table = pd.DataFrame({"u": WIDE_X, "v": WIDE_X**2})
    with pm.Model(coords={"row": range(12), "input": ["u", "v"]}) as model:
        pm.Normal(
            "y",
            pm.Data("X", table, dims=("row", "input")) @ pm.Normal("b", shape=2),
            observed=WIDE_X,
        )
    fit = bp.fit(model, "map", random_seed=0)
    assert fit.predict({"X": table[["v", "u"]]}).mean == pytest.approx(fit.predict().mean)
