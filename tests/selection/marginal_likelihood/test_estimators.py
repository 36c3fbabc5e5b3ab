"""Evidence by SMC and by the approximations."""

import numpy as np
import pymc as pm
import pytest
from helpers import Y, assert_right, codes, mean_evidence, mean_model
from problems import KINDS, PROBLEMS
from problems.smooth import linear, sine
from scipy import stats

import bayespp as bp


@pytest.mark.parametrize("name", [name for name in PROBLEMS if name not in KINDS["large"]])
@pytest.mark.slow
def test_known_evidence(name):
    model, exact = PROBLEMS[name]()
    assert_right(found := bp.evidence(model, random_seed=1), exact)
    if found.method != "smc":
        assert_right(bp.evidence(model, "smc", random_seed=1), exact)


@pytest.mark.slow
def test_forty_dimensions():
    rng = np.random.default_rng(0)
    design = rng.normal(size=(80, 40))
    model, exact = linear(design, design @ rng.normal(size=40) + rng.normal(size=80))
    assert_right(bp.evidence(model, random_seed=1), exact)


def test_a_wrong_answer_would_be_noticed():
    with pytest.raises(AssertionError):
        assert_right(bp.evidence(mean_model(1.0), random_seed=1), mean_evidence(1.5))


def test_a_seed_repeats_and_nothing_else_is_touched(capfd):
    model, _ = PROBLEMS["initval"]()
    before = dict(model.rvs_to_initial_values), dict(model.named_vars)
    state = np.random.get_state()[1]  # noqa: NPY002
    first, again, other = (bp.evidence(model, random_seed=seed) for seed in (1, 1, 2))
    assert first.to_dict() == again.to_dict() != other.to_dict()
    assert (model.rvs_to_initial_values, model.named_vars) == before
    assert np.array_equal(np.random.get_state()[1], state)  # noqa: NPY002
    assert capfd.readouterr() == ("", "")


def test_both_estimates_are_kept():
    model, exact = sine(3)
    estimates = bp.evidence(model, "smc", random_seed=1).estimates
    assert dict(estimates) == pytest.approx({"bridge": exact, "tempering": exact}, abs=0.4)


def test_an_unreachable_tolerance_is_a_note(monkeypatch):
    monkeypatch.setattr("bayespp._pymc.engine.request._MOST_EVALUATIONS", 1e5)
    assert codes(bp.evidence(mean_model(), tolerance=1e-7, random_seed=1), "note") == {"tolerance"}


def test_a_black_box_says_that_it_is_slow():
    assert {"not-batched", "no-gradient"} <= codes(bp.evidence(PROBLEMS["black box"]()[0], "smc"))


def test_a_model_without_parameters_is_its_likelihood():
    with pm.Model() as model:
        pm.Binomial("y", 250, 0.5, observed=140)
    assert bp.evidence(model).log_evidence == pytest.approx(stats.binom.logpmf(140, 250, 0.5))


def test_smc_draws_are_arviz_data_that_can_be_stored(tmp_path):
    import arviz as az

    with pm.Model(coords={"site": ["a", "b"]}) as model:
        rates = pm.Gamma("rates", 2, 1, dims="site")
        pm.Deterministic("total", rates.sum())
        pm.Poisson("y", rates, observed=[1, 6], dims="site")
    bp.fit(model, "smc", random_seed=1).idata.to_netcdf(tmp_path / "draws.nc")
    idata = az.from_netcdf(tmp_path / "draws.nc")
    assert idata.posterior["rates"].sel(site="b").mean() == pytest.approx(4, abs=0.15)
    assert bp.from_idata(model, idata).mean["total"] == pytest.approx(5.5, abs=0.2)


def test_discrete_posteriors_are_exact():
    k = np.arange(60)[:, None]
    joint = stats.poisson.pmf(k, 4) * stats.norm.pdf([4.2, 0.3, 11.6], k, 0.8)
    model, means = PROBLEMS["counts alone"]()[0], (k * joint).sum(0) / joint.sum(0)
    sds = np.sqrt(((k - means) ** 2 * joint).sum(0) / joint.sum(0))
    fits = [bp.fit(model, "smc", random_seed=seed) for seed in range(8)]
    draws = np.vstack([fit.idata.posterior["k"].values.reshape(-1, 3) for fit in fits])
    assert np.abs((draws.mean(axis=0) - means) / sds).max() < 3.5 / len(draws) ** 0.5


def test_laplace_is_exact_for_a_posterior_that_is_gaussian_when_unconstrained():
    with pm.Model() as model:
        pm.Normal("y", pm.math.log(pm.LogNormal("scale", 0, 1)), 1, observed=Y)
    result = bp.evidence(model, "laplace")
    assert result.log_evidence == pytest.approx(mean_evidence())
    assert np.isnan(result.mcse)
    assert "approximation" in codes(result)


def test_laplace_doubts_a_mixture():
    with pytest.warns(bp.InferenceWarning, match="Other modes"):
        assert not bp.evidence(PROBLEMS["signs"]()[0], "laplace", random_seed=1).reliable


def test_bic_is_the_evidence_under_a_unit_information_prior():
    """To order 1 / n, with the prior centred on the estimate (Kass and Wasserman 1995)."""
    y = np.random.default_rng(0).normal(size=1000)
    unit_information = bp.evidence(bp.models.normal_known_variance(y, 1, y.mean(), 1))
    bic = bp.evidence(mean_model(30, y), "bic")
    assert bic.log_evidence == pytest.approx(unit_information.log_evidence, abs=1e-3)


@pytest.mark.slow
def test_stock_smc_is_cured_of_initval_and_cross_checked():
    model, exact = PROBLEMS["initval"]()
    result = bp.evidence(model, "pymc-smc", random_seed=1)
    assert dict(result.estimates) == pytest.approx({"pymc-smc": exact, "smc": exact}, abs=0.1)
    with pytest.warns(bp.InferenceWarning, match="agree with each other"):
        bp.evidence(model, "pymc-smc", cross_check=False, random_seed=1)
