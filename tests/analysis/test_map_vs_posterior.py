"""`map_vs_posterior`."""

import json

import numpy as np
import pymc as pm
import pytest
from helpers import codes
from problems import PROBLEMS
from scipy import stats

import bayespp as bp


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


@pytest.mark.parametrize(
    ("options", "by"), [(None, "importance sampling"), ({"chains": 4}, "NUTS")]
)
def test_the_table_of_a_coin(options, by):
    with pm.Model() as model:
        pm.Bernoulli("y", pm.Beta("p", 2, 2), observed=[1, 0, 0, 0, 0])
    result = bp.map_vs_posterior(model, random_seed=1, options=options)
    assert f"Posterior by {by}." in str(result)
    row = result.table.loc["p"]
    assert list(row[["ml", "map", "unconstrained_map"]]) == pytest.approx([1 / 5, 2 / 7, 3 / 9])
    exact = stats.beta(3, 6)
    expected = [exact.mean(), exact.median(), *exact.interval(0.9)]
    assert list(row[["mean", "median", "lower", "upper"]]) == pytest.approx(expected, abs=0.03)


def test_nuts_takes_over_where_smc_would_be_slow(monkeypatch):
    monkeypatch.setattr("bayespp._inference.engines._MOST_TEMPERED", 0)
    with pm.Model() as model:
        pm.VonMises("y", pm.VonMises("direction", 0, 1), 5, observed=[0.1, 0.3])
    assert bp.map_vs_posterior(model, random_seed=1).fits["posterior"].method == "nuts"


def test_it_is_still_useful_without_a_map():
    fit = bp.fit(PROBLEMS["eight schools, centred"]()[0], "smc", random_seed=1)
    result = bp.map_vs_posterior(fit, random_seed=1)
    assert result.reasons == ("There is no verified MAP.",)
    assert result.table["map"].isna().all()
    assert result.table.loc["theta[0]", "ml"] == pytest.approx(28)
    assert "no-mode" in codes(result, "note")
    bp.plots.map_vs_posterior(result).canvas.draw()
