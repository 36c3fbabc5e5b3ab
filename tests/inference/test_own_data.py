"""A result keeps the data and the labels that it was made from, and an angle its direction."""

import numpy as np
import pymc as pm
import pytest
from helpers import Y, codes

import bayespp as bp

pytestmark = pytest.mark.slow


def test_a_fit_keeps_its_data_when_the_model_gets_others():
    with pm.Model(coords={"row": list("abcde")}) as model:
        mu = pm.Normal("mu", 0, 1)
        pm.Deterministic("miss", (y := pm.Data("data", Y, dims="row")) - mu, dims="row")
        pm.Normal("y", mu, 1, observed=y, dims="row")
    point = bp.fit(model, "map")
    pm.set_data({"data": np.full(3, 30.0)}, model=model, coords={"row": list("xyz")})
    with model:
        pm.Normal("more", mu, 0.01, observed=5)
    assert "miss[e]" in point.table.index
    assert bp.map_vs_posterior(point).table.loc["mu", "mean"] == pytest.approx(
        Y.sum() / 6, abs=0.05
    )
    assert list(model["data"].get_value()) == [30] * 3


def test_an_angle_near_pi():
    y = np.random.default_rng(0).vonmises(3.1, 10, 60)
    direction, fits = np.angle(np.exp(1j * y).sum()), {}
    for centre in (2.5, -2.5):
        with pm.Model() as model:
            pm.VonMises("y", pm.VonMises("mu", centre, 30), 10, observed=y)
        fits[centre] = bp.fit(model, "smc")
    fit, average = fits[2.5], bp.compare(fits).predict()
    for mean in (fit.mean["mu"], fit.predict().mean[0], average.mean[0]):
        assert np.cos(mean - direction) > np.cos(0.06)
    assert fit.sd["mu"] == pytest.approx(600**-0.5, rel=0.1)
    assert [fit.predict().sd[0], average.sd[0]] == pytest.approx([0.327] * 2, rel=0.05)
    assert np.ptp(average.interval()) == pytest.approx(3.29 * 0.327, rel=0.05)
    verdict = bp.map_vs_posterior(fit)
    assert verdict.map_is_adequate
    assert verdict.predictions.loc["bayes", "coverage"] > 0.8


@pytest.mark.parametrize("rows", [8, 30])
def test_no_all_clear_for_intervals_that_miss_most_of_their_rows(rows):
    rng, x = np.random.default_rng(0), np.linspace(-2, 2, rows)
    y = rng.binomial(50_000, 1 / (1 + np.exp(-x - rng.normal(0, 0.15, rows))))
    with pm.Model() as model:
        pm.Binomial("y", 50_000, logit_p=pm.Normal("b") * pm.Data("x", x), observed=y)
    fit = bp.fit(model, "smc")
    assert str(fit).endswith("Whether the model fits the data was not checked.")
    with pytest.warns(bp.InferenceWarning, match="misfit"):
        assert "misfit" in codes(bp.map_vs_posterior(fit), "doubt")


@pytest.mark.parametrize("direct", [0, 1])
def test_a_mediator_that_is_left_missing_is_drawn(direct):
    x, noise, more = np.random.default_rng(0).normal(size=(3, 40))
    with pm.Model() as model:
        m, inputs = pm.Data("m", x + noise), pm.Data("x", x)
        pm.Normal("mediator", pm.Normal("a") * inputs, 1, observed=m)
        mean = pm.Normal("b") * m + (pm.Normal("c") * inputs if direct else 0)
        pm.Normal("y", mean, 1, observed=x + noise + more)
    fit = bp.fit(bp.Model(model, target="y"), "map")
    a, b, c = (fit.point.get(name, 0) for name in "abc")
    found = fit.predict({"x": [2.0, 2.0], "m": [np.nan, 5]})
    assert found.mean == pytest.approx([2 * (a * b + c), 5 * b + 2 * c])
    assert found.sd == pytest.approx([np.hypot(1, b), 1])
