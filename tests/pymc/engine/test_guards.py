"""Models that have no evidence are refused, by the name of the variable."""

from unittest import mock

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from helpers import Y, assert_right, codes, mean_evidence, mean_model

import bayespp as bp
from bayespp._inference.engines import problem_of
from bayespp._pymc.engine.guards import check_densities


def observe(mean):
    return pm.Normal("y", mean, 1, observed=Y)


def shaped(variable, log_density):
    pm.Potential("shape", log_density(variable))
    return variable


PRIOR = {"potentials": {"shape": "prior"}}
REFUSED = {
    "flat": (lambda: observe(pm.Flat("a", initval=1.0)), {}, "'a' is improper.*improper="),
    "ridge": (lambda: observe(pm.Flat("a") + pm.Flat("b")), {"improper": ["a", "b"]}, "'a', 'b'"),
    "separable": (
        lambda: pm.Bernoulli("y", logit_p=pm.Flat("a") * Y, observed=Y > 0),
        {"improper": "a"},
        "posterior is improper",
    ),
    "flat log of a hierarchy's scale": (
        lambda: observe(pm.Normal("t", 0, 0.1 * pt.exp(pm.Flat("a")), shape=5)),
        {"improper": "a"},
        "posterior is improper",
    ),
    "proper but declared": (lambda: observe(pm.Normal("a")), {"improper": "a"}, "has a proper"),
    "no role": (lambda: observe(shaped(pm.Normal("a"), pt.neg)), {}, "'shape'.*potentials="),
    "not integrable": (
        lambda: observe(shaped(pm.Flat("a"), lambda a: -pt.softplus(a))),
        PRIOR,
        "'a' is improper|cannot draw from the prior of .'a'",
    ),
    "nan": (lambda: observe(pt.sqrt(pm.Normal("a"))), {}, "'y' is NaN.*'a'"),
    "infinite": (
        lambda: pm.Potential("y", pt.switch(pm.Normal("a") > 0, np.inf, 0)),
        {},
        r"'y' is \+inf",
    ),
    "impossible": (lambda: pm.Exponential("y", pm.HalfNormal("a"), observed=-Y), {}, "'y' is zero"),
    "fractional": (
        lambda: pm.Poisson("y", pm.HalfNormal("a"), observed=pm.Data("d", Y)),
        {},
        "'y'.*0.9",
    ),
    "atoms": (lambda: observe(pm.Censored("a", pm.Normal.dist(), 0, None)), {}, "'a' mixes"),
    "nothing observed": (lambda: pm.Normal("a"), {}, "observes nothing"),
    "unknown name": (lambda: observe(pm.Flat("a")), {"improper": "b"}, "'b'"),
    "too large": (lambda: observe(pm.Laplace("a", 0, 1, shape=2001).sum()), {}, "2,000"),
    "far too large": (lambda: observe(pm.Normal("a", shape=100_001).sum()), {}, "100,000"),
}


@pytest.mark.parametrize("method", ["smc", "laplace", "pymc-smc"])
@pytest.mark.parametrize("name", REFUSED)
def test_refusal(name, method):
    build, declared, message = REFUSED[name]
    with pm.Model() as model:
        build()
    with pytest.raises(bp.ModelError, match=message):
        bp.evidence(bp.Model(model, **declared), method, random_seed=1)


@pytest.mark.parametrize(
    ("build", "declared"),
    [
        (lambda: shaped(pm.Flat("a"), lambda a: -(a**2) / 2), PRIOR),
        (lambda: pm.CustomDist("a", logp=lambda a: 7 - a**2 / 2), {}),
    ],
)
def test_a_prior_of_the_users_own_is_normalised(build, declared):
    with pm.Model() as model:
        observe(build())
    result = bp.evidence(bp.Model(model, **declared), random_seed=1)
    assert_right(result, mean_evidence())
    assert "prior-normalised" in codes(result)


def test_overflow_in_a_vague_prior_is_not_an_error():
    with pm.Model() as model:
        pm.Poisson("y", pt.exp(90 * pm.Normal("b", 0, 100)), observed=[1, 3, 9])
    assert bp.evidence(model, random_seed=1).reliable


def test_mass_beyond_floating_point_is_flagged():
    with pm.Model() as model:
        pm.Binomial("y", 10, pm.Beta("p", 0.05, 0.05), observed=10)
    with pytest.warns(bp.InferenceWarning, match="rounded-away.*'p'"):
        assert not bp.evidence(model, random_seed=1).reliable


def test_a_spread_too_small_to_add_to_its_centre_is_flagged():
    with pm.Model() as model:
        theta = pm.Normal("theta", pm.Normal("mu", 5), pm.LogNormal("tau", -25, 3), shape=3)
        pm.Normal("y", theta, 1, observed=[4, 5, 6])
    with pytest.warns(bp.InferenceWarning, match="rounded-away.*'theta'"):
        assert not bp.evidence(model, random_seed=1).reliable


@pytest.mark.parametrize(
    "arguments",
    [
        {"method": "guess"},
        {"tolerance": 0},
        {"random_seed": -1},
        {"options": {"draws": 5}},
        {"options": {"particles": 10**9}},
        {"method": "exact"},
    ],
)
def test_bad_arguments(arguments):
    with pytest.raises(bp.ModelError):
        bp.evidence(mean_model(), **arguments)


@pytest.mark.parametrize("inside", [False, True])
def test_an_underflow_elsewhere_does_not_excuse_a_nan(inside):
    x = np.linspace(0, 100, 20)
    with pm.Model() as model:
        bump, size = pm.math.exp(-((x - pm.Normal("c", 50)) ** 2)), pm.Normal("size")
        mean = pm.math.sqrt(size + bump) if inside else pm.math.sqrt(size) * bump
        pm.Normal("y", mean, observed=0 * x)
    with pytest.raises(bp.ModelError, match="NaN"):
        bp.evidence(model)


def test_a_frozen_model():
    from pymc.model.transform.optimization import freeze_model

    assert_right(bp.evidence(freeze_model(mean_model())), mean_evidence())


def test_the_evaluations_of_a_block_are_counted_and_limited():
    with pm.Model() as model:
        effects = pm.Normal("u", 0, pm.HalfNormal("sd"), shape=40)
        pm.Normal("y", effects, observed=np.linspace(-3, 3, 40))
    found = bp.evidence(model)
    assert found.integrated
    assert found.evaluations > found.fit.idata["posterior"]["sd"].size
    with pytest.raises(bp.ModelError, match="max_evaluations"):
        bp.evidence(model, options={"max_evaluations": found.evaluations // 10})


def test_one_undefined_draw_of_the_prior_is_no_cause_for_refusal():
    with pm.Model() as model:
        observe(pt.sqrt(pm.Normal("a", 10)))
    integral, rng = problem_of(model, np.random.default_rng(0)).whole, np.random.default_rng(0)
    x = np.full((1, 250), 10.0)
    with mock.patch.object(integral, "draw", return_value=x):
        x[0, 0] = -1
        assert check_densities(integral, rng, 250) == ([], True)
        x[0, 1] = -1
        with pytest.raises(bp.ModelError, match="NaN"):
            check_densities(integral, rng, 250)
