"""What if: whole series, Deterministics, and scenarios that share their draws."""

import pickle

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from catalogue import FIELD, X, Y

import bayespp as bp

RNG = np.random.default_rng(0)
SPEND = RNG.integers(0, 4, 50) * 1.0
SALES = RNG.normal(np.convolve(SPEND, [1, 0.5, 0.25])[:50], 0.3)
LAGS = {
    "index": lambda x: pt.concatenate([pt.zeros(1), x])[pt.arange(x.shape[0])],
    "slice": lambda x: pt.concatenate([pt.zeros(1), x[:-1]]),
}


def fitted(transform):
    with pm.Model() as model:
        spend = pm.Data("spend", SPEND[:40])
        late = pm.Deterministic("late", pm.Normal("b") * transform(spend))
        pm.Deterministic("total", late.sum())
        mean = (
            pm.Normal("a") * spend
            + late
            + pm.Normal("c") * pm.Data("season", np.cos(np.arange(40)))
        )
        pm.Normal("sales", mean, pm.HalfNormal("sigma"), observed=SALES[:40])
    return bp.evidence(model, random_seed=0).fit


@pytest.fixture(scope="module", params=LAGS)
def lagged(request):
    return fitted(LAGS[request.param])


def draws_of(fit, name):
    return fit.idata["posterior"][name].values.reshape(-1, 1)


def test_a_query_is_a_whole_series_and_a_forecast_continues_it(lagged):
    spend = SPEND + 0.5
    expected = draws_of(lagged, "a") * spend + draws_of(lagged, "b") * np.r_[0, spend[:-1]]
    assert lagged.predict({"spend": spend, "season": 0}).mean_draws == pytest.approx(expected)
    ahead = lagged.forecast(10, {"spend": SPEND[40:], "season": 0})
    assert ahead.mean_draws == pytest.approx(
        lagged.predict({"spend": SPEND, "season": 0}).mean_draws[:, 40:]
    )


def test_a_deterministic_takes_the_same_query(lagged):
    found = lagged.predict({"spend": SPEND / 2, "season": 0}, variable="late")
    expected = draws_of(lagged, "b") * np.r_[0, SPEND[:-1] / 2]
    assert found.mean_draws == pytest.approx(expected)
    assert found.interval(0.8).upper == pytest.approx(np.quantile(expected, 0.9, axis=0), abs=2e-3)
    assert found.sample(4000, random_seed=0).std(axis=0) == pytest.approx(
        expected.std(axis=0), rel=0.1, abs=1e-6
    )
    for call, message in (
        (lambda: found.log_prob(SALES), "not observed"),
        (lambda: lagged.predict(variable="total"), "one number"),
        (lambda: lagged.predict(variable="b"), "variable must be"),
        (lambda: lagged.predict(rule="gibbs").mean_draws, "one draw"),
    ):
        with pytest.raises(bp.ModelError, match=message):
            call()


@pytest.mark.slow
@pytest.mark.parametrize(
    "transform", [lambda x: x - x.mean(), lambda x: x / x.max(), lambda x: x[::-1]]
)
def test_rows_that_read_later_rows_are_still_refused(transform):
    with pytest.raises(bp.ModelError, match="across rows"):
        fitted(transform).predict({"spend": 2 * SPEND, "season": 0})


@pytest.mark.filterwarnings("ignore::bayespp.InferenceWarning")
@pytest.mark.parametrize(
    "make",
    [
        lambda: bp.fit(bp.models.regression("y ~ dose + (1 | plot)", FIELD)),
        lambda: bp.fit(
            bp.models.regression("count ~ dose + (1 | plot)", FIELD, likelihood="poisson"),
            random_seed=0,
        ),
        lambda: bp.select_terms("y ~ dose + count", FIELD),
        lambda: bp.select_terms("y ~ dose + site", FIELD),
    ],
)
def test_every_query_has_the_same_draws(make):
    result, rows = make(), FIELD[:4].assign(plot=[*FIELD["plot"][:3], "new"])
    found = result.predict(rows, new_groups=True, random_seed=0)
    errors = found.mean_draws.std(axis=0) / len(found.mean_draws) ** 0.5
    assert np.all(np.abs(found.mean_draws.mean(axis=0) - found.mean) < 6 * errors)
    assert result.predict(rows[1:3]).mean_draws == pytest.approx(found.mean_draws[:, 1:3])
    assert pickle.loads(pickle.dumps(found)).to_dict() == found.to_dict()


def test_a_curve_is_drawn_along_the_input_that_varies():
    fit = bp.fit(bp.models.regression("y ~ dose + site", FIELD))
    query = {"dose": np.linspace(0, 3, 9), "site": FIELD.site[0]}
    for prediction, label, data in (
        (fit.predict(query), "dose", FIELD[["dose", "y"]]),
        (bp.fit(bp.models.polynomial(X, Y, 1)).predict([0, 1, 2]), "x", np.c_[X, Y]),
    ):
        (ax,) = bp.plots.prediction(prediction).axes
        assert ax.get_xlabel() == label
        assert ax.lines[0].get_ydata() == pytest.approx(prediction.mean)
        assert ax.collections[-1].get_offsets().data == pytest.approx(np.asarray(data))
    assert bp.plots.prediction(fit.predict(FIELD)).axes[0].get_xlabel() == "query"
    with pytest.raises(bp.ModelError, match="x must be"):
        bp.plots.prediction(fit.predict(query), "age")


@pytest.mark.slow
def test_a_prediction_without_moments_prints_why():
    with pm.Model() as model:
        pm.CustomDist(
            "y", pm.Normal("b") * pm.Data("x", X), logp=lambda y, mu: -((y - mu) ** 2), observed=Y
        )
    found = bp.fit(model, "map", random_seed=0).predict([0, 1])
    assert "log_prob works" in str(found)
    assert found.to_dict()["mean"] is None


def test_a_running_sum_starts_again_in_a_query():
    with pm.Model() as model:
        total = pm.Data("x", np.ones(6)).cumsum()
        pm.Normal("y", pm.Normal("b", 0, 5) * total, 1, observed=2.0 * np.arange(1, 7))
    fit = bp.fit(model, "map", random_seed=0)
    assert fit.predict({"x": [1.0, 0, 2]}).mean == pytest.approx(
        fit.point["b"] * np.array([1, 1, 3])
    )
