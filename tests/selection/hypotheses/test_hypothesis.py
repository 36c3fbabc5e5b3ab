import bambi
import numpy as np
import pymc as pm
import pytest
from catalogue import FIELD
from helpers import codes
from scipy import integrate, stats

import bayespp as bp

Y = np.array([-0.8, 0.1, 9.0])
PRIOR, (LOW, MIDDLE, HIGH) = stats.norm(), (stats.norm(y / 2, 0.5**0.5) for y in Y)


def means():
    with pm.Model(coords={"site": ["a", "b c", "d"]}) as model:
        mu = pm.Normal("mu", dims="site")
        pm.Deterministic("rate", pm.math.exp(mu), dims="site")
        pm.Normal("y", mu, 1, observed=Y, dims="site")
    return model


def assert_near(model, text, exact, most_mcse=0.05):
    result = bp.hypothesis(model, text, random_seed=0)
    assert result.mcse < most_mcse
    assert result.log_bayes_factor == pytest.approx(exact, abs=4 * result.mcse + 0.002)
    assert result.reliable
    return result


@pytest.mark.parametrize(
    ("text", "exact"),
    [
        ("mu[0] < 0", np.log(2 * LOW.cdf(0))),
        ("mu[d] < -6", HIGH.logcdf(-6) - PRIOR.logcdf(-6)),
        ("abs(mu[-1]) < 0.001", HIGH.logpdf(0) - PRIOR.logpdf(0)),
        ("rate['d'] == 1", HIGH.logpdf(0) - PRIOR.logpdf(0)),
        ("mu['b c'] == mu[a]", PRIOR.logpdf(0.45) - stats.norm.logpdf(0, 0, 2**0.5)),
        ("mu[0] == 0 and mu[2] < 0", LOW.logpdf(0) - PRIOR.logpdf(0) + HIGH.logcdf(0) + np.log(2)),
        ("mu[:2] > 0", np.log(4 * LOW.sf(0) * MIDDLE.sf(0))),
    ],
)
def test_normal_means(text, exact):
    assert_near(means(), text, exact)


def test_a_near_certainty_has_an_accurate_complement():
    result = assert_near(bp.fit(means(), "smc", random_seed=0), "mu[2] > 0", np.log(2))
    assert result.log_bayes_factor_complement == pytest.approx(-HIGH.logcdf(0), abs=0.15)


def test_a_density_is_in_the_parameter_as_written():
    result = assert_near(bp.models.beta_binomial(7, 10), "p == 0.2", stats.beta.logpdf(0.2, 8, 4))
    assert (result.prior, result.posterior) == pytest.approx((1, stats.beta.pdf(0.2, 8, 4)), 0.03)


def test_a_point_on_the_edge_and_one_on_a_kink():
    edge = assert_near(bp.models.beta_binomial(0, 10), "p == 0", np.log(11))
    assert (edge.prior, edge.posterior) == pytest.approx((1, 11), rel=0.1)
    with pm.Model() as lasso:
        pm.Normal("y", pm.Laplace("b", 0, 0.3), observed=2.0)
    total = integrate.quad(
        lambda b: stats.laplace.pdf(b, 0, 0.3) * PRIOR.pdf(2 - b), -9, 9, points=[0]
    )
    assert_near(lasso, "b == 0", PRIOR.logpdf(2) - np.log(total[0]))


def test_a_count_has_a_probability():
    with pm.Model() as model:
        pm.Normal("y", pm.Poisson("k", 3), observed=4.2)
    likelihood = PRIOR.pdf(4.2 - np.arange(50))
    factors = likelihood / (likelihood @ stats.poisson.pmf(range(50), 3))
    assert_near(model, "k == 8", np.log(factors[8]))


def test_an_ordered_prior_is_normalised():
    with pm.Model() as model:
        v = pm.Normal("v", shape=2, transform=pm.distributions.transforms.ordered, initval=[-1, 1])
        pm.Normal("y", v, observed=[0.0, 0.0])
    assert assert_near(model, "v[0] > 0", 0).prior == pytest.approx(0.25, abs=0.03)


def test_default_priors_allow_what_does_not_depend_on_the_units():
    model, null = (bp.models.regression(f"y ~ {terms}", FIELD) for terms in ("site", "1"))
    assert_near(model, "site[north] == 0", bp.compare([null, model]).log_bayes_factor(0, 1))
    with pytest.raises(bp.ModelError, match="units of sigma"):
        bp.hypothesis(model, "site[north] > 1")


def test_what_the_data_rule_out_is_in_doubt():
    with pm.Model() as model:
        pm.Uniform("y", 0, pm.Uniform("top", 0, 10), observed=5)
    with pytest.warns(bp.InferenceWarning):
        result = bp.hypothesis(model, "top < 4", random_seed=0)
    assert (result.posterior, "tolerance" in codes(result, "doubt")) == (0, True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rate[0] < 0", "rules out"),
        ("mu[3] > 0", "no element 3"),
        ("nu > 0", "no parameter 'nu'"),
        ("mu[0] = 0", "=="),
        ("mu[0] > 0 or mu[1] > 0", "joined by `and`"),
        ("mu[:2] < mu", "do not match"),
        ("__import__('os').getpid() > mu", "no function"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(bp.ModelError, match=message):
        bp.hypothesis(means(), text, random_seed=0)


def test_a_point_fit_is_refused():
    with pytest.raises(bp.ModelError, match="whole posterior"):
        bp.hypothesis(bp.fit(means(), "map"), "mu[0] > 0")


def test_a_cut_prior_reweighs_its_parent():
    with pm.Model() as model:
        size = pm.Normal(
            "size", pm.Normal("mu"), transform=pm.distributions.transforms.log, initval=1
        )
        pm.Normal("y", size, 1e3, observed=0.0)
    assert assert_near(model, "mu > 0", 0).prior == pytest.approx(0.75, abs=0.03)


def test_a_bambi_model_by_its_own_names():
    model = bambi.Model("y ~ dose + site", FIELD)
    result = bp.hypothesis(model, "dose > 0 and site[south] < 9", random_seed=0)
    assert (result.posterior, result.reliable) == (pytest.approx(1), True)
    assert "automatic-priors" in codes(result)


@pytest.mark.parametrize(
    "labels", [[1, 2, 3], [2, 1, 0], ["3.1", "3.10", "a b"], ["x=1", "2", "no"]]
)
def test_a_name_means_the_row_that_the_table_prints(labels):
    with pm.Model(coords={"site": labels}) as model:
        pm.Normal("y", pm.Normal("mu", 0, 1, dims="site"), 1, observed=[-1, 0, 1])
    fit = bp.fit(model, "smc")
    for name, mean in zip(fit.table.index, (-0.5, 0, 0.5), strict=True):
        expected = stats.norm.sf(0, mean, 0.5**0.5)
        assert bp.hypothesis(fit, f"{name} > 0").posterior == pytest.approx(expected, abs=0.04)
    if labels[0] != "3.1":
        with pytest.raises(bp.ModelError, match="no element -1"):
            bp.hypothesis(fit, "mu[-1] > 0")
