"""The posterior predictive check."""

import warnings

import numpy as np
import pymc as pm
import pytest
from helpers import codes

import bayespp as bp


def test_a_normal_winner_is_doubted_on_counts_with_many_zeros():
    rng = np.random.default_rng(0)
    x, y = rng.uniform(size=200), rng.poisson(6, 200) * (rng.random(200) < 0.4)
    with pytest.warns(bp.InferenceWarning, match="misses the distribution"):
        ranking = bp.select_polynomial(x, y, 2, random_seed=0)
    assert "The data and their copies" in [
        ax.get_title() for ax in bp.plots.comparison(ranking).axes
    ]
    with pm.Model() as inflated:
        pm.ZeroInflatedPoisson("y", pm.Uniform("psi"), pm.HalfNormal("mu", 9), observed=y)
    assert bp.predictive_check(bp.fit(inflated, "smc", random_seed=0), random_seed=0).passed


def test_a_line_is_doubted_on_a_wave():
    x = np.linspace(0, 1, 100)
    y = np.sin(2 * np.pi * x) + np.random.default_rng(0).normal(0, 0.1, 100)
    with pytest.warns(bp.InferenceWarning, match="pattern|correlated"):
        assert "misfit" in codes(bp.select_polynomial(x, y, 1, random_seed=0), "doubt")


def test_a_wave_that_no_degree_follows_is_doubted():
    x = np.linspace(0, 1, 200)
    y = np.cos(12 * np.pi * x) + np.random.default_rng(0).normal(0, 0.3, 200)
    with pytest.warns(bp.InferenceWarning, match="pattern|correlated"):
        assert bp.select_polynomial(x, y, 3, random_seed=0).best == 0


def test_a_true_censored_model_passes():
    y = np.random.default_rng(0).normal(size=200).clip(0)
    with pm.Model() as model:
        pm.Censored("y", pm.Normal.dist(pm.Normal("mu")), lower=0, upper=None, observed=y)
    assert bp.predictive_check(bp.fit(model, "laplace", random_seed=0), random_seed=0).passed


def test_true_models_pass_even_on_sorted_rows():
    for seed in range(40):
        rng = np.random.default_rng(seed)
        counts, x = np.sort(rng.poisson(0.7, 100)), np.sort(rng.normal(size=60))
        line = bp.models.polynomial(x, x + rng.normal(size=60), 1)
        for model in (bp.models.gamma_poisson(counts), line):
            assert bp.predictive_check(model, random_seed=seed).passed


def failed(x, y):
    with warnings.catch_warnings(action="ignore"):
        table = bp.predictive_check(bp.models.polynomial(x, y, 1), random_seed=0).table
    return set(table.index[table["p_value"] < 0.001])


def test_each_fault_fails_its_own_test():
    rng, x = np.random.default_rng(1), np.linspace(0, 1, 300)
    noise = rng.normal(size=301)
    assert failed(x, x + noise[1:] * (0.2 + x)) == {"spread"}
    assert failed(x, x + noise[1:] - 0.8 * noise[:-1]) == {"serial"}
    assert failed(x, x + rng.standard_t(5, 300)) == set()
    assert failed(np.arange(300) // 30, np.sort(noise[1:].reshape(10, -1)).ravel()) == set()


def test_correlation_shows_in_a_long_series():
    noise = np.random.default_rng(1).normal(size=50_001)
    assert "serial" in failed(np.arange(50_000), noise[1:] + noise[:-1])


def test_a_slight_miss_is_never_green(tmp_path):
    rng, x = np.random.default_rng(0), np.linspace(0, 1, 2000)
    ranking = bp.select_polynomial(x, x + rng.normal(0, 1 + 0.6 * x), 2)
    assert ranking.reliable
    assert str(ranking).endswith("though not badly.")
    assert 'class="verdict caution"' in bp.report(ranking, path=tmp_path / "r.html").read_text()
