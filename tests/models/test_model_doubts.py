"""A model that the data plainly contradict is in doubt, however it was written or fitted."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from helpers import codes
from scipy import signal

import bayespp as bp

pytestmark = pytest.mark.filterwarnings("ignore::bayespp.InferenceWarning")
RNG = np.random.default_rng(0)
X = np.linspace(-1, 1, 80)
NOISE = RNG.normal(size=80)


def spellings(y, text="a + b * x", **given):
    yield bp.models.polynomial(X, y, 1, **given)
    yield bp.models.linear_regression({"x": X}, y, **given)
    yield bp.models.curve(text, X, y, {"a": (-9, 9), "b": (-9, 9)}, **given)
    if "noise_sd" not in given:
        yield bp.models.regression("y ~ x", {"x": X, "y": y}, **given)


FAULTS = {
    "error-bars": (X + 2 * NOISE, X + NOISE, {"noise_sd": np.ones(80)}),
    "outlier": (X + NOISE + 30 * (X == 1), X + NOISE, {}),
    "overdispersion": (
        RNG.poisson(RNG.gamma(1, 9, 80)),
        RNG.poisson(9, 80),
        {"likelihood": "poisson", "text": "exp(a + b * x)"},
    ),
}


@pytest.mark.parametrize("code", FAULTS)
def test_every_spelling_has_the_doubt_on_its_fit_and_not_on_its_evidence(code):
    wrong, right, given = FAULTS[code]
    for model in spellings(wrong, **given):
        found = bp.evidence(model, random_seed=0)
        assert (code in codes(found.fit, "doubt"), found.reliable) == (True, True), model
    for model in spellings(right, **given):
        assert bp.fit(model, random_seed=0).reliable, model


def test_a_point_fit_and_stored_draws_have_the_doubt_once():
    model = bp.models.polynomial(X, X + 2 * NOISE, 1, noise_sd=1)
    for fit in (
        bp.fit(model, "ml"),
        bp.fit(model, "map"),
        bp.from_idata(model, bp.fit(model).idata),
    ):
        assert [item.code for item in fit.diagnostics].count("error-bars") == 1


def test_a_comparison_takes_the_doubts_of_its_best_model_alone():
    assert bp.select_polynomial(X, 9 * X + NOISE, 2, noise_sd=1).reliable
    ranking = bp.select_polynomial(X, 9 * X + 2 * NOISE, 2, noise_sd=1)
    assert (ranking.reliable, ranking.predictive_check.passed) == (False, False)


def test_the_slope_of_a_number_that_varies_by_group():
    rows = pd.DataFrame({"id": np.arange(80) % 8, "x": X})
    rows["y"] = NOISE + 3 * np.sin(rows.id) * X
    doubts = bp.fit(bp.models.regression("y ~ x + (1 | id)", rows)).diagnostics
    assert "Write (x | id)" in doubts[0].message
    assert bp.fit(bp.models.regression("y ~ x + (x | id)", rows), random_seed=0).reliable


def test_serial_noise_fails_whatever_the_order_of_tied_rows():
    x = np.repeat(np.arange(100.0), 3)
    y = np.repeat(signal.lfilter([1], [1, -0.8], RNG.normal(size=100)), 3) + RNG.normal(0, 0.3, 300)
    tables = []
    for order in (np.lexsort((y, x)), RNG.permutation(300)):
        model = bp.models.regression("y ~ x", {"x": x[order], "y": y[order]})
        tables.append(bp.predictive_check(model, random_seed=0).table)
    assert tables[0]["p_value"]["serial"] < 1e-6
    assert tables[0].to_numpy() == pytest.approx(tables[1].to_numpy())


def test_a_curve_in_one_input_of_several_is_named():
    z = RNG.normal(size=80)
    model = bp.models.linear_regression({"x": X, "z": z}, 9 * z + 6 * X**2 + NOISE / 2)
    assert "Along x," in bp.predictive_check(model, random_seed=0).diagnostics[0].message


def test_counts_are_told_of_another_likelihood_and_not_of_error_bars():
    model = bp.models.polynomial(X, FAULTS["overdispersion"][0], 1, likelihood="poisson")
    messages = [item.message for item in bp.predictive_check(model, random_seed=0).diagnostics]
    assert len(messages) > 1
    assert not any("error bar" in text or "log of y" in text for text in messages)


def test_one_row_that_decides_a_default_test():
    assert codes(bp.t_test(np.r_[NOISE[:20] + 2, -50], NOISE[20:40]), "doubt") == {"outlier"}
    assert codes(bp.correlation_test(np.r_[X, 50], np.r_[NOISE, 50]), "doubt") == {"outlier"}
    assert bp.correlation_test(X, X + NOISE / 9).reliable


def test_the_map_of_a_wrong_model_is_not_adequate():
    model = bp.models.polynomial(np.tile(X, 4), np.tile(9 * X**2, 4) + RNG.normal(size=320), 1)
    found = bp.map_vs_posterior(model, random_seed=0)
    assert not found.map_is_adequate
    assert "Change the model" in str(found)


def test_the_scale_that_is_named_lets_the_data_speak():
    def fitted(scale=None):
        rows = {"g": list("aaaaabbbbb"), "y": [1, 4, 2, 2, 3, 30112, 21050, 26777, 19003, 24480]}
        given = {"likelihood": "negative-binomial", "prior_scale": scale}
        return bp.fit(bp.models.regression("y ~ g", rows, **given), random_seed=0)

    (doubt,) = (item for item in fitted().diagnostics if item.level == "doubt")
    wider = fitted(float(doubt.message.split("prior_scale=")[1].rstrip(".")))
    assert (doubt.code, wider.reliable) == ("prior-conflict", True)
    assert bp.marginal_means(wider, "g").table["mean"]["a"] < 4


def test_groups_that_do_not_differ_get_a_note_with_a_scale_that_has_none():
    def fitted(spread, scale=1):
        rows = pd.DataFrame({"id": np.arange(800) % 20})
        rows["y"] = np.random.default_rng(1).normal(spread * np.sin(rows.id))
        return bp.fit(bp.models.regression("y ~ 1 + (1 | id)", rows, prior_scale={"random": scale}))

    (remark,) = fitted(0).diagnostics
    scale = float(remark.message.split(": ")[-1].rstrip("}."))
    assert (remark.code, remark.level) == ("prior-conflict", "note")
    assert fitted(0, scale).diagnostics == fitted(2).diagnostics == ()


@pytest.mark.slow
def test_a_component_that_collapses_on_tied_values():
    with pm.Model() as model:
        sds = pm.math.stack([pm.LogNormal("narrow", -2, 1), 1])
        means = pm.math.stack([pm.Normal("at", 1, 0.01), 0])
        y = np.r_[np.full(15, 1.0), NOISE[:40].round(1)]
        pm.NormalMixture("y", [0.3, 0.7], means, sds, observed=y)
    found = bp.evidence(model, random_seed=0)
    assert "tied-values" in codes(found, "doubt")
    assert "prior-conflict" not in codes(found)


@pytest.mark.parametrize("term", ["I(x^2)", "I((x - 1)**3)", "I(x * x)"])
def test_a_power_notes_an_extrapolation(term):
    fit = bp.fit(bp.models.regression(f"y ~ x + {term}", {"x": X, "y": NOISE}))
    assert (codes(fit.predict([5])), codes(fit.predict([0.5]))) == ({"extrapolation"}, set())
