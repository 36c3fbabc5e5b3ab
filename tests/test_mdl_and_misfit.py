import numpy as np
import pymc as pm
import pytest
from catalogue import X, Y
from helpers import Y as FIVE
from helpers import codes, mean_evidence, mean_model
from scipy import stats

import bayespp as bp

BIT = np.log(2)


def test_on_a_finite_space_the_shortest_code_states_the_map():
    model = bp.models.hypotheses({"a": 0.75, "b": 0.25}, {"a": 1 / 64, "b": 1 / 8})
    length = bp.mdl(model)
    assert (length.point["hypothesis"], length.model_bits, length.data_bits) == pytest.approx(
        ("b", 2, 3)
    )


def test_one_parameter_is_stated_to_wallace_and_freemans_precision():
    mode, width = FIVE.sum() / 6, np.sqrt(12 / 6)
    length = bp.mdl(mean_model(), random_seed=0)
    assert length.model_bits * BIT == pytest.approx(-np.log(stats.norm.pdf(mode) * width))
    assert length.data_bits * BIT == pytest.approx(0.5 - stats.norm.logpdf(FIVE, mode).sum())
    assert length.bits * BIT + mean_evidence() == pytest.approx(np.log(np.pi * np.e / 6) / 2)


def test_hyperparameters_are_integrated_out():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", pm.Normal("centre", 0, 0.6), 0.8), 1, observed=FIVE)
    length = bp.mdl(model, random_seed=0)
    assert abs(length.bits - bp.mdl(mean_model()).bits) < 4 * length.mcse + 1e-3 < 0.1


def test_discrete_variables_are_stated_and_their_hyperparameters_are_not():
    with pm.Model() as model:
        chance = 0.25 + 0.5 * pm.Bernoulli("hyper", 0.5)
        pm.Normal("y", pm.Bernoulli("h", chance), 2, observed=FIVE)
    length = bp.mdl(model, random_seed=0)
    assert abs(length.bits - 1 + stats.norm.logpdf(FIVE, 1, 2).sum() / BIT) < 4 * length.mcse < 0.2


def test_a_posterior_far_from_gaussian_falls_back_on_the_evidence():
    model = bp.models.gamma_poisson([0, 0, 0], 0.001, 0.001)
    excess = bp.mdl(model).bits * BIT + bp.evidence(model).log_evidence
    assert excess == pytest.approx(np.log(np.pi * np.e / 6) / 2)


def test_weights_by_mdl():
    ranking = bp.select_polynomial(X, Y, 4, by="mdl")
    shares = 2.0 ** -ranking.table["bits"].to_numpy()
    assert list(ranking.weights.values()) == pytest.approx(shares / shares.sum())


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
    with pytest.warns(bp.InferenceWarning, match="pattern"):
        assert "misfit" in codes(bp.select_polynomial(x, y, 1, random_seed=0), "doubt")


def test_a_wave_that_no_degree_follows_is_doubted():
    x = np.linspace(0, 1, 200)
    y = np.cos(12 * np.pi * x) + np.random.default_rng(0).normal(0, 0.3, 200)
    with pytest.warns(bp.InferenceWarning, match="pattern"):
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
