"""`map_vs_posterior` and `check`."""

import json

import numpy as np
import pymc as pm
import pytest
from helpers import Y, codes, mean_draws, mean_evidence, mean_model
from problems import PROBLEMS
from problems.smooth import sine_data
from scipy import stats

import bayespp as bp

EXACT = {"mu": stats.norm(Y.sum() / 6, 6**-0.5)}


def line_data(rows, seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 1, rows)
    return x, 1 + 2 * x + rng.normal(0, 0.3, rows)


def line_fit(rows):
    x, y = line_data(rows, 0)
    with pm.Model() as model:
        mean = pm.Normal("a", 0, 5) + pm.Normal("b", 0, 5) * pm.Data("x", x)
        pm.Normal("y", mean, pm.HalfNormal("sigma"), observed=y)
    return bp.fit(model, "smc", random_seed=1)


def test_the_map_is_adequate_with_plenty_of_data():
    fit = line_fit(500)
    result = bp.map_vs_posterior(fit, random_seed=1)
    assert result.map_is_adequate
    assert result.mode_is_typical
    assert result.fits["posterior"] is fit
    assert "in sample" in str(result)
    assert result.predictions["coverage"].to_numpy() == pytest.approx(0.9, abs=0.03)


def test_the_map_is_overconfident_with_few_data():
    result = bp.map_vs_posterior(line_fit(6), held_out=line_data(300, 1), random_seed=1)
    table = result.predictions
    assert not result.map_is_adequate
    assert table.loc["map", "width"] < 0.7 * table.loc["bayes", "width"]
    assert table.loc["map", "coverage"] < table.loc["bayes", "coverage"]
    assert result.table.loc["sigma", "gap"] < -0.3
    assert json.dumps(result.to_dict(), allow_nan=False)
    assert len(bp.plots.map_vs_posterior(result).axes) == 3


def test_the_table_of_a_coin_by_nuts():
    with pm.Model() as model:
        pm.Bernoulli("y", pm.Beta("p", 2, 2), observed=[1, 0, 0, 0, 0])
    row = bp.map_vs_posterior(model, random_seed=1).table.loc["p"]
    assert list(row[["ml", "map", "unconstrained_map"]]) == pytest.approx([1 / 5, 2 / 7, 3 / 9])
    exact = stats.beta(3, 6)
    expected = [exact.mean(), exact.median(), *exact.interval(0.9)]
    assert list(row[["mean", "median", "lower", "upper"]]) == pytest.approx(expected, abs=0.03)


def test_it_is_still_useful_without_a_map():
    fit = bp.fit(PROBLEMS["eight schools, centred"]()[0], "smc", random_seed=1)
    result = bp.map_vs_posterior(fit, random_seed=1)
    assert result.reasons == ("There is no verified MAP.",)
    assert result.table["map"].isna().all()
    assert result.table.loc["theta[0]", "ml"] == pytest.approx(28)
    assert "no-mode" in codes(result, "note")
    bp.plots.map_vs_posterior(result).canvas.draw()


def test_every_engine_is_checked_on_a_catalogue_model():
    result = bp.check(bp.models.polynomial(*sine_data(0), 2), random_seed=1)
    assert result.passed
    assert set(result.table["engine"]) == {"ml", "map", "nuts", "smc", "bridge"}
    assert {"median", "sd", "predictive mean", "log evidence"} <= set(result.table["statistic"])
    assert bp.plots.check(result).axes[0].get_title() == "Passed"


@pytest.mark.filterwarnings("ignore::bayespp.InferenceWarning")
def test_false_alarms_are_rare():
    model = mean_model()
    fits = (bp.from_idata(model, mean_draws(seed, (4, 250))) for seed in range(60))
    assert sum(not bp.check(fit, reference=EXACT).passed for fit in fits) <= 1


@pytest.mark.parametrize(
    ("draws", "code"),
    [
        ({"shift": 0.12}, "mismatch"),
        ({"stretch": 1.1}, "mismatch"),
        ({"shape": (2, 100)}, "too-few-draws"),
    ],
)
def test_what_does_not_pass(draws, code):
    fit = bp.from_idata(mean_model(), mean_draws(**draws))
    with pytest.warns(bp.InferenceWarning, match=code):
        assert not bp.check(fit, reference=EXACT).passed


def test_numbers_as_the_reference():
    model = mean_model()
    assert bp.check(bp.fit(model, "ml"), reference={"mu": Y.mean()}).passed
    score = bp.evidence(model, random_seed=1)
    assert bp.check(score, reference={"mu": Y.sum() / 6, "log_evidence": mean_evidence()}).passed
    with pytest.warns(bp.InferenceWarning, match="log evidence"):
        assert not bp.check(score, reference=mean_evidence() + 0.05).passed


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        (None, "no closed form"),
        ({"nu": 1}, "no variable"),
        ({"mu": [1, 2]}, "shape"),
        ({}, "no finite"),
        ({"mu": stats.beta}, "its parameters"),
    ],
)
def test_bad_references(reference, message):
    with pytest.raises(bp.ModelError, match=message):
        bp.check(bp.from_idata(mean_model(), mean_draws()), reference=reference)
