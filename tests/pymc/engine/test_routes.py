"""Evidence with a block integrated out, and the choice of a route."""

from functools import cache, partial

import numpy as np
import pymc as pm
import pytest
from helpers import as_idata, assert_right
from problems.generated import generate
from problems.integrals import gaussian_marginal, log_half_normal, log_integral
from problems.real_size import fields, mixed, regressions
from scipy import special, stats

import bayespp as bp
from bayespp._core.model import as_model
from bayespp._core.runtime import threads
from bayespp._numerics.smc.tempering import Pace
from bayespp._pymc.model.graph import ModelGraph

pytestmark = pytest.mark.slow

SMALL = {
    "crossed": (partial(mixed.linear, partial(mixed.crossed, 20, 6, 100), nodes=15), "gaussian"),
    "logistic": (partial(mixed.logistic_groups, 20, 200, centred=True), "quadrature"),
    "classes": (partial(mixed.latent_classes, 100), "enumeration"),
    "volatility": (partial(fields.volatility, 100), "field"),
    "field alone": (partial(fields.cox_process, 100), "field"),
    "spatial": (partial(fields.spatial, 11), "gaussian"),
}


@cache
def solved(name):
    model, exact = SMALL[name][0]()
    return bp.evidence(model, "smc", random_seed=1), exact()


@pytest.mark.parametrize("name", SMALL)
def test_known_evidence_from_the_model_and_from_its_draws(name):
    result, exact = solved(name)
    assert_right(result, exact)
    assert set(result.integrated.values()) == {SMALL[name][1]}
    assert set(result.estimates) == {"bridge", "tempering"}
    assert result.to_dict()["integrated"] == dict(result.integrated)
    assert "Integrated out" in str(result)
    bridged = bp.evidence(result.fit, cross_check=False, random_seed=1)
    assert_right(bridged, exact, most_mcse=0.04)
    assert bridged.integrated == result.integrated


@pytest.mark.parametrize("name", SMALL)
def test_a_quick_route_gives_the_same(name):
    result, (by_smc, exact) = bp.evidence(SMALL[name][0]()[0], random_seed=1), solved(name)
    assert_right(result, exact)
    assert result.method == "importance" or result.declined["importance"]
    for variable, mean in by_smc.fit.mean.items():
        assert np.all(
            np.abs(result.fit.mean[variable] - mean) <= 0.3 * result.fit.sd[variable] + 0.01
        )


def test_a_costly_density_of_few_parameters():
    y = np.random.default_rng(0).normal(1, 2, 100_000)
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 0, 3), pm.HalfNormal("sigma", 3), observed=y)

    def log_joint(t):
        spread = stats.norm.logpdf(y.mean(), 0, np.sqrt(9 + np.exp(2 * t) / len(y)))
        rest = (len(y) - 1) * (t + np.log(2 * np.pi) / 2) + len(y) * y.var() / np.exp(2 * t) / 2
        return spread - rest - np.log(len(y)) / 2 + log_half_normal(t, 3)

    result = bp.evidence(model, random_seed=1)
    assert_right(result, log_integral(log_joint, 0.6, 0.8))
    assert result.method == result.fit.method == "importance"
    assert result.fit.sd["mu"] == pytest.approx(2 / len(y) ** 0.5, rel=0.1)


def test_tempering_from_the_prior_can_be_forced():
    model, exact = mixed.linear(partial(mixed.crossed, 6, 4, 60), nodes=15)
    result = bp.evidence(model, random_seed=1, options={"start": "prior"})
    assert_right(result, exact())
    assert not result.integrated
    with pytest.raises(bp.ModelError, match="start"):
        bp.evidence(model, options={"start": "peak"})


def gaussian(count=600):
    y = np.random.default_rng(0).normal(0, 2, count)
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("a") + pm.Normal("u", 0, 2, shape=count), 1, observed=y)
    covariance = np.linalg.inv(
        np.diag([1] + [0.25] * count) + (z := np.c_[1 + 0 * y, np.eye(count)]).T @ z
    )
    return model, gaussian_marginal(y, 1 + 5 * np.eye(count)), covariance @ z.T @ y, covariance


def test_integrated_variables_get_draws():
    model, exact, mean, covariance = gaussian()
    result = bp.evidence(model, random_seed=1)
    assert_right(result, exact)
    sd = np.sqrt(np.diag(covariance))[1:]
    assert np.abs((result.fit.mean["u"] - mean[1:]) / sd).max() < 0.15
    assert result.fit.sd["u"] == pytest.approx(sd, rel=0.1)


def test_a_trace_needs_no_more_draws_for_what_is_integrated_out():
    model, exact, mean, covariance = gaussian()
    draws = np.random.default_rng(1).multivariate_normal(
        mean, covariance, (4, 250), method="cholesky"
    )
    fit = bp.from_idata(model, as_idata(a=draws[..., 0], u=draws[..., 1:]))
    assert_right(bp.evidence(fit, random_seed=1), exact)
    with pytest.raises(bp.ModelError, match="too few"):
        bp.evidence(fit, options={"start": "prior"})


def test_too_few_draws_are_refused_before_sampling(monkeypatch):
    monkeypatch.delattr(pm, "sample")
    with pytest.raises(bp.ModelError, match="too few"):
        bp.evidence(gaussian()[0], "bridge", options={"start": "prior", "draws": 200})


def test_a_shelf_towards_a_scale_of_zero_is_not_lost():
    """The curvature at the peak shows nothing of the mass at which the groups are all alike."""
    y = np.random.default_rng(0).normal(size=5000)
    y *= np.sqrt(1.05 / np.mean(y**2))
    with pm.Model() as model:
        pm.Normal("y", pm.HalfNormal("sd") * pm.Normal("z", shape=len(y)), 1, observed=y)

    def log_joint(t):
        return stats.norm.logpdf(y[:, None], 0, np.hypot(1, np.exp(t))).sum(0) + log_half_normal(
            t, 1
        )

    result = bp.evidence(model, random_seed=1)
    assert result.method == "importance"
    assert_right(result, log_integral(log_joint, -15, 1, 500))


def test_a_far_mode_of_the_block_is_found():
    y = 30 + np.random.default_rng(0).normal(size=200)
    with pm.Model() as model:
        mean = pm.Normal("mu") + pm.Normal("u", 0, 0.1, shape=20)[np.arange(200) % 20]
        pm.Normal("y", mean, pm.HalfCauchy("sigma", 5), observed=y)
    variances, modes = np.linalg.eigh(1 + 0.01 * np.tile(np.eye(20), (10, 10)))

    def log_joint(t):
        spreads = np.sqrt(variances.clip(0)[:, None] + np.exp(2 * t))
        prior = stats.halfcauchy.logpdf(np.exp(t), scale=5) + t
        return stats.norm.logpdf((modes.T @ y)[:, None], 0, spreads).sum(axis=0) + prior

    result = bp.evidence(model, random_seed=1)
    assert result.integrated
    assert_right(result, log_integral(log_joint, -2, 5, 2000))


# A centred hierarchy whose mean is far out in its prior, more coefficients than rows, and a
# change point whose means must jump with it.
@pytest.mark.parametrize("seed", [500_370, 500_144, 600_111])
def test_a_small_block_is_integrated_out_too(seed):
    problem = generate(seed)
    assert_right(bp.evidence(problem.model, "smc", random_seed=0), problem.log_evidence)


def test_groups_with_two_modes_are_not_integrated_around_one():
    with pm.Model() as model:
        pm.Normal(
            "y", abs(pm.Normal("u", 0, 3, shape=8)), [0.1] + [9] * 7, observed=np.full(8, 3.0)
        )
    exact = sum(
        log_integral(
            lambda u, sd=sd: stats.norm.logpdf(3, abs(u), sd) + stats.norm.logpdf(u, 0, 3), -30, 30
        )
        for sd in [0.1] + [9] * 7
    )
    assert_right(bp.evidence(model, random_seed=1), exact)


def test_a_costly_model_with_two_modes_goes_to_smc():
    x = np.linspace(0, 1, 8000)
    y = 2 * x + np.random.default_rng(0).normal(size=len(x))
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("a", 0.3, 2) ** 2 * x, 1, observed=y)

    def log_joint(a):
        squares = y @ y - 2 * a**2 * (x @ y) + a**4 * (x @ x)
        return stats.norm.logpdf(a, 0.3, 2) - (squares + len(y) * np.log(2 * np.pi)) / 2

    result = bp.evidence(model, random_seed=1)
    assert (result.method, result.declined["importance"]) == (
        "smc",
        "the search found another peak",
    )
    assert_right(result, log_integral(log_joint, -3, 3))


def test_the_number_of_cores_changes_nothing(monkeypatch):
    monkeypatch.setattr(threads, "_cores", lambda: 1 if len(values) else 3)
    values = []
    for _ in range(2):
        result = bp.evidence(regressions.many_coefficients(60, 100)[0], random_seed=1)
        values.append((result.log_evidence, result.fit.mean["b"].tolist()))
    assert values[0] == values[1]


@pytest.mark.parametrize(("tie", "rows"), [(lambda logit: logit, 8), (pm.math.cumsum, 1000)])
def test_rows_that_repeat_are_evaluated_once_unless_they_are_tied(tie, rows):
    x, y = np.arange(1000) % 4 / 1000, np.arange(1000) % 3 == 0
    with pm.Model() as model:
        pm.Bernoulli("y", logit_p=tie(pm.Normal("b") * x), observed=y)
    graph = ModelGraph(as_model(model))
    density, logit = graph.density(["y"]), tie(pm.math.constant(0.7 * x)).eval(mode="FAST_COMPILE")
    assert graph.shape_of(density.elementwise["y"]) == (rows,)
    assert density.value(np.array([[0.7]])) == pytest.approx(
        stats.bernoulli.logpmf(y, special.expit(logit)).sum()
    )


def test_the_time_left_follows_the_rise_in_temperature(monkeypatch):
    clock = iter([0.0, 10.0])
    monkeypatch.setattr("bayespp._numerics.smc.tempering.monotonic", lambda: next(clock))
    pace = Pace()
    assert [pace.remaining(2.0**-5), pace.remaining(2.0**-4.6)] == [
        "",
        ", about 2 min of tempering left",
    ]
