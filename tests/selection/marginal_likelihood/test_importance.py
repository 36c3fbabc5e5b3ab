"""Regressions of counts and classes by importance sampling, against quadrature and their twins."""

import pickle

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from catalogue import EVERY
from helpers import assert_right, codes
from scipy import special, stats

import bayespp as bp
from bayespp._inference.draws import Draws, MatrixDraws
from bayespp._inference.engines import graph_of
from bayespp._numerics.glm import importance, short_groups
from bayespp._numerics.glm.theta import ScalesAndPartials, ThetaProposal
from bayespp._numerics.importance import estimator
from bayespp._pymc.engine.problem import Problem
from bayespp.models import regression

RNG = np.random.default_rng(6)
DATA = pd.DataFrame(
    {"x": RNG.normal(2, 1, 60), "z": RNG.normal(size=60), "t": RNG.uniform(1, 3, 60)}
)
DATA = DATA.assign(id=np.arange(60) % 15, item=np.arange(60) % 4, a=RNG.choice(list("pqr"), 60))
ETA = RNG.normal(0, 1.2, 15)[DATA.id] + DATA.x / 2 - 1.5
DATA["sick"], DATA["count"] = RNG.binomial(1, special.expit(ETA)), RNG.poisson(DATA.t * np.exp(ETA))
DATA["hits"] = RNG.binomial(5, special.expit(ETA))
CASES = {
    "bernoulli": (
        "sick ~ 1",
        2.5,
        lambda eta: stats.bernoulli.logpmf(DATA.sick, special.expit(eta)),
    ),
    "binomial": (
        "p(hits, 5) ~ 1",
        2.5,
        lambda eta: stats.binom.logpmf(DATA.hits, 5, special.expit(eta)),
    ),
    "poisson": (
        "count ~ offset(log(t))",
        10,
        lambda eta: stats.poisson.logpmf(DATA["count"], DATA.t.to_numpy() * np.exp(eta)),
    ),
}


def by_quadrature(likelihood):
    """The log evidence with an intercept for each id, and the posterior mean of their sd."""
    _, prior_sd, log_likelihood = CASES[likelihood]
    levels, intercepts, sds = (
        np.arange(-16, 16, 0.02),
        np.arange(-4, 3, 0.05),
        np.arange(0.02, 5, 0.04),
    )
    groups = np.exp(log_likelihood(levels[:, None]) @ np.eye(15)[DATA.id])
    given = [0.02 * stats.norm.pdf(levels, intercepts[:, None], sd) @ groups for sd in sds]
    logs = np.log(given).sum(axis=2) + stats.norm.logpdf(intercepts, 0, prior_sd)
    logs = special.logsumexp(logs, axis=1) + stats.halfnorm.logpdf(sds) + np.log(0.05 * 0.04)
    return special.logsumexp(logs), special.softmax(logs) @ sds


def with_groups(likelihood):
    return regression(f"{CASES[likelihood][0]} + (1 | id)", DATA, likelihood=likelihood)


@pytest.mark.parametrize("likelihood", CASES)
def test_the_evidence_and_the_posterior_match_quadrature(likelihood):
    model, (expected, sd) = with_groups(likelihood), by_quadrature(likelihood)
    assert_right(found := bp.evidence(model, random_seed=0), expected)
    for fit in (found.fit, bp.fit(model, random_seed=0)):
        assert fit.method == found.method == "importance"
        assert fit.mean["sd(1|id)"] == pytest.approx(sd, abs=0.1 * fit.sd["sd(1|id)"])
    assert "_twin" not in vars(model)  # no graph was built
    assert pickle.loads(pickle.dumps(found)).fit.table.equals(found.fit.table)


@pytest.mark.slow
def test_the_error_is_honest():
    model, expected = with_groups("bernoulli"), by_quadrature("bernoulli")[0]
    runs = [bp.evidence(model, random_seed=seed) for seed in range(30)]
    scores = [(run.log_evidence - expected) / run.mcse for run in runs]
    assert abs(np.mean(scores)) < 3 / np.sqrt(30)
    assert 0.6 < np.std(scores) < 1.4
    assert bp.evidence(model, tolerance=0.005, random_seed=0).mcse <= 0.005


@pytest.mark.parametrize(
    "build",
    [
        lambda: regression(
            "sick ~ x * a + (x + z | id) + (a | item)", DATA, likelihood="bernoulli"
        ),
        lambda: regression(
            "count ~ z + (poly(x, 2) | item) + (z || id)", DATA, likelihood="poisson"
        ),
        lambda: bp.models.logistic_regression(DATA[["x", "z"]], DATA.sick),
        lambda: bp.models.polynomial(DATA.x, DATA["count"], 2, likelihood="poisson", prior_sd=2),
        EVERY["regression, negative binomial"],
        EVERY["regression, ordinal"],
    ],
)
def test_the_matrices_are_the_twin(build):
    """They have one likelihood, and the same value of every variable."""
    model, rng = build(), np.random.default_rng(0)
    latent = importance.Latent(model._family.matrices)
    proposal = ThetaProposal.wide(latent.varying.prior)
    theta, u = proposal.draw(rng, 4) / 3, rng.normal(0, 0.1, (latent.size, 4))
    u[:2].sort(axis=0)  # two cutpoints must be in order
    draws = MatrixDraws(model, np.vstack([theta, u]), 1)
    twin = Draws.at(draws.graph, draws.points).variables
    assert twin.keys() == draws.variables.keys()
    for name, values in twin.items():
        assert draws.variables[name] == pytest.approx(values), name
    loadings = latent.loadings(theta)
    ours = latent.log_likelihood(latent.predictor(loadings, u), loadings)
    ours -= np.log(2) * ("cutpoints" in twin)  # their prior's constant, which rides with the rows
    assert ours == pytest.approx(
        draws.graph.density(draws.graph.likelihood_names).value(draws.points)
    )


def test_the_proposal_for_theta_has_the_density_that_it_states():
    wide = ThetaProposal.wide(ScalesAndPartials(np.array([1, 0.5]), np.array([1.5]), np.zeros(0)))
    weights = np.exp(wide.log_weight(theta := wide.draw(np.random.default_rng(0), 200_000)))
    theta[2] = np.tanh(theta[2])
    assert np.vstack([weights**0, theta**2]) @ weights / 200_000 == pytest.approx(
        [1, 1, 0.25, 0.25], rel=0.02
    )


@pytest.mark.slow
def test_its_fit_serves_the_other_verbs(tmp_path):
    model = with_groups("poisson")
    found, expected = bp.evidence(model, random_seed=0), by_quadrature("poisson")[0]
    assert_right(bp.evidence(found.fit, cross_check=False, random_seed=0), expected)
    found.fit.idata.to_netcdf(tmp_path / "draws.nc")
    back = bp.from_idata(model, tmp_path / "draws.nc")
    assert back.reliable
    assert back.predict().mean == pytest.approx(found.fit.predict().mean)
    assert bp.fit(model, options={"draws": 500}, random_seed=0).method == "nuts"


@pytest.mark.slow
@pytest.mark.parametrize(("terms", "method"), [("x", "importance"), ("x + (1 | g)", "smc")])
def test_a_conflict_with_the_prior_is_noted_and_needs_smc_if_a_scale_could_swell(terms, method):
    rows = {"x": [-1, 1, -1, 1], "g": list("aabb"), "count": [0, 9000, 1, 9100]}
    model = regression(f"count ~ {terms}", rows, likelihood="poisson", prior_scale=0.5)
    found = bp.evidence(model, random_seed=0)
    assert (found.method, "prior-conflict" in codes(found)) == (method, True)
    assert ("far out in the prior" in str(found)) == (method == "smc")


@pytest.mark.parametrize(
    ("limit", "value", "reason"),
    [
        ("MOST_THETA", 0, "over 0 scales"),
        ("_MOST_PAIRS", 1, "too dense"),
        ("_MOST_ROUNDS", 2, "did not settle"),
        ("_MOST_VARIANCE", 0, "far from Gaussian"),
        ("_VALLEY", -1, "second peak"),
        ("_LEAST_SHARE", 0.99, "most of the weight"),
    ],
)
def test_each_check_can_decline(monkeypatch, limit, value, reason):
    monkeypatch.setattr(importance if hasattr(importance, limit) else estimator, limit, value)
    with pytest.raises(importance.DeclinedError, match=reason):
        importance.weigh(with_groups("poisson")._family.matrices, RNG, 0.1, 200, lambda text: None)


def short_test(people):
    """Three items of one ease, so that there are four patterns of answers."""
    rng = np.random.default_rng(3)
    chances = special.expit(rng.normal(0.5, 1.5, people)).repeat(3)
    return pd.DataFrame({"id": np.arange(people).repeat(3), "y": rng.binomial(1, chances)})


def test_identical_groups_are_integrated_once():
    rows = short_test(1500)
    scores = rows.groupby("id").y.sum().to_numpy()
    u, a, sd = np.arange(-8, 8, 0.05), np.arange(0, 1, 0.005), np.arange(0.8, 2.3, 0.01)
    eta = a[:, None, None] + sd[:, None] * u
    joint = [np.exp(k * eta - 3 * np.logaddexp(0, eta)) * stats.norm.pdf(u) for k in range(4)]
    logs = np.tensordot(np.bincount(scores), np.log(0.05 * np.sum(joint, axis=-1)), 1)
    logs += stats.norm.logpdf(a[:, None], 0, 2.5) + stats.halfnorm.logpdf(sd) + np.log(0.005 * 0.01)

    model = regression("y ~ 1 + (1 | id)", rows, likelihood="bernoulli")
    assert len(short_groups.Patterns(model._family.matrices).fixed) == 4 * 3
    found = bp.evidence(model, random_seed=0)
    assert_right(found, special.logsumexp(logs))
    assert "groups integrated out" in str(found)
    for score, own in enumerate(joint):
        weights = special.softmax(logs)[..., None] * own / own.sum(axis=-1, keepdims=True)
        mean, square = ((weights * (sd[:, None] * u) ** k).sum() for k in (1, 2))
        assert found.fit.mean["1|id"][scores == score].mean() == pytest.approx(mean, abs=0.01)
        spread = found.fit.sd["1|id"][scores == score].mean()
        assert spread == pytest.approx((square - mean**2) ** 0.5, rel=0.01)


@pytest.mark.parametrize("likelihood", ["poisson", "negative-binomial", "ordinal"])
def test_short_groups_give_the_evidence_of_the_flow(monkeypatch, likelihood):
    rows = DATA.assign(y=DATA["count"].clip(0, 3), x=np.where(DATA.z > -1, DATA.t / 2, 0))
    model = regression("y ~ z + (0 + x | id)", rows, likelihood=likelihood)
    by_flow = bp.evidence(model, random_seed=0)
    monkeypatch.setattr(short_groups, "_LEAST_GROUPS", 1)
    monkeypatch.setattr(importance, "_MOST_VARIANCE", -1)
    found = bp.evidence(model, random_seed=0)
    assert "groups integrated out" in str(found)
    gap = found.log_evidence - by_flow.log_evidence
    assert abs(gap) < 4 * np.hypot(found.mcse, by_flow.mcse)


def test_groups_that_need_too_many_nodes_are_left_to_the_flow(monkeypatch):
    monkeypatch.setattr(short_groups, "_MOST_WORK", 0)
    model = regression("y ~ 1 + (1 | id)", short_test(200), likelihood="bernoulli")
    found = bp.evidence(model, random_seed=0)
    assert (found.method, found.reliable) == ("importance", True)
    assert "integrated out" not in str(found)


def as_a_graph(effects):
    with pm.Model() as model:
        eta = effects(pm.Normal("intercept", 0, 2.5))[DATA.id.to_numpy()]
        pm.Bernoulli("sick", logit_p=eta, observed=DATA.sick)
    return model


@pytest.mark.parametrize(
    "effects",
    [
        lambda a: a + pm.HalfNormal("sd") * pm.Normal("z", shape=15),
        lambda a: pm.Normal("u", a, pm.HalfNormal("sd"), shape=15),
        lambda a: a + pm.Normal("u", 0, pm.Gamma("variance", 0.5, 0.5) ** 0.5, shape=15),
    ],
)
def test_the_matrices_are_read_from_a_graph_in_any_form(effects):
    found = bp.evidence(as_a_graph(effects), random_seed=0)
    assert_right(found, by_quadrature("bernoulli")[0])
    assert (found.method, found.integrated) == ("importance", {})


@pytest.mark.parametrize(
    "effects",
    [
        lambda a: a + pm.math.tanh(pm.HalfNormal("sd") * pm.Normal("z", shape=15)),
        lambda a: a + pm.StudentT("u", 3, sigma=pm.HalfNormal("sd"), shape=15),
        lambda a: a + pm.math.sin(pm.HalfNormal("sd", 3)) * pm.Normal("z", shape=15),
        lambda a: a + pm.Normal("sd", 0.5) * pm.Normal("z", shape=15),
    ],
)
def test_a_graph_that_only_looks_like_a_mixed_model_is_not_read(effects):
    assert Problem(graph_of(as_a_graph(effects)), RNG).matrices is None


def test_every_logistic_model_of_six_terms_gets_its_own_evidence():
    rows = DATA[["sick", "x", "z", "t", "a", "id", "item"]]
    terms = bp.select_terms("sick ~ .", rows, likelihood="bernoulli", random_seed=0)
    assert len(terms.weights) == 64
    assert "screened" not in codes(terms)
