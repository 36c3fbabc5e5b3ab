"""What could make a user's function mean something else, or give an answer in silence."""

import math
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pymc as pm
import pytest
from helpers import assert_right, codes
from scipy import optimize

import bayespp as bp

X = np.linspace(0, 10, 30)
NOISE = np.random.default_rng(1).normal(size=30)
SQUARE = {"u": (-10, 10), "v": (-10, 10)}


@pytest.mark.parametrize(
    ("shape", "is_traced"),
    [
        (lambda x: (x > 2) + (x > 6), True),
        (lambda x: 1 * (x > 2) + (x > 6), True),
        (lambda x: np.exp(x > 2), False),  # which NumPy takes in half precision
    ],
)
def test_true_and_false_mean_what_they_do_in_numpy(shape, is_traced):
    y = 3 * shape(X).astype(float) + 0.01 * NOISE
    model = bp.models.curve(lambda x, a: a * shape(x), X, y, {"a": (0, 9)})
    assert ("black box" not in repr(model)) == is_traced
    assert bp.fit(model, "ml").point["a"] == pytest.approx(3, abs=0.01)


DOSES = np.repeat([0, 0.03, 0.1, 0.3, 1, 3], 5)


def hill(x, top, k, h):
    return top / (1 + (np.maximum(x, 1e-200) / k) ** h)


@pytest.mark.parametrize("text", ["(x / k)^h", "(k / x)^(-h)", "exp(h * log(x / k))"])
def test_a_dose_of_zero_leaves_the_standard_errors(text):
    y = hill(DOSES, 10, 0.3, 0.7) + 0.1 * NOISE
    covariance = optimize.curve_fit(hill, DOSES, y, [10, 0.3, 0.7], 0.1 + 0 * y, True)[1]
    priors = {"top": (0, 20), "k": (0.01, 9, "log"), "h": (0.2, 5)}
    fit = bp.fit(bp.models.curve(f"top / (1 + {text})", DOSES, y, priors, noise_sd=0.1), "ml")
    assert not fit.diagnostics
    assert fit.table["standard_error"].values == pytest.approx(covariance.diagonal() ** 0.5, 0.03)


@pytest.mark.slow
def test_nuts_takes_a_dose_of_zero_in_a_pymc_model():
    with pm.Model() as model:
        mean = 10 / (1 + (pm.Data("x", DOSES) / pm.LogNormal("k")) ** pm.Uniform("h", 0.2, 1))
        pm.Normal("y", mean, 0.1, observed=hill(DOSES, 10, 0.3, 0.7) + 0.1 * NOISE)
    fit = bp.fit(model, options={"chains": 2, "cores": 1})
    assert fit.mean["h"] == pytest.approx(0.7, abs=0.03)
    assert fit.predict({"x": [0, 0.3]}).mean == pytest.approx([10, 5], abs=0.1)


def test_a_rate_on_its_bound_is_no_kink():
    y = 2 + 0.05 * X + 0.1 * NOISE
    fit = bp.fit(bp.models.curve("a * exp(-k * x)", X, y, {"a": (0, 9), "k": (0, 1)}), "ml")
    assert codes(fit) == {"on-boundary"}
    assert fit.standard_errors["a"] == pytest.approx(y.std() / 30**0.5, rel=0.01)


@pytest.mark.filterwarnings("ignore::bayespp.InferenceWarning")
@pytest.mark.parametrize("seed", range(3))
def test_the_factors_of_a_product_are_undetermined(seed):
    priors = {"a": (0, 10), "t": (0.1, 20, "log"), "b": (0.1, 10)}
    model = bp.models.curve("a * b * exp(-x / t)", X, 3 * np.exp(-X / 2) + 0.1 * NOISE, priors)
    (doubt,) = bp.fit(model, "ml", random_seed=seed).diagnostics
    assert (doubt.code, re.findall(r"'(\w+)'", doubt.message)) == ("undetermined", ["a", "b"])


def test_zero_over_zero_where_two_parameters_are_equal():
    def log_likelihood(u, v):
        return -(u * u + v * v) / 2 * float(u - v) / float(u - v)

    found = bp.evidence(bp.models.from_likelihood(log_likelihood, SQUARE))
    assert_right(found, np.log(2 * np.pi / 400))


def test_noise_is_seen_although_the_centre_is_forbidden():
    rng = np.random.default_rng(0)
    model = bp.models.from_likelihood(lambda u, v: -np.inf if u >= v else rng.normal(), SQUARE)
    with pytest.raises(bp.ModelError, match="two results"):
        bp.evidence(model)


def test_a_masked_value_is_refused():
    model = bp.models.from_likelihood(lambda u: np.ma.log(np.ma.array([u])).sum(), {"u": (-1, 9)})
    with pytest.raises(bp.ModelError, match="masked"):
        bp.evidence(model)


def test_a_function_that_races_on_threads_is_refused():
    shared = {}

    def log_likelihood(u):
        shared["u"] = u
        time.sleep(1e-4)
        return -(shared["u"] ** 2)

    with ThreadPoolExecutor(4) as pool, pytest.raises(bp.ModelError, match="threads"):
        bp.evidence(bp.models.from_likelihood(log_likelihood, {"u": (-9, 9)}), executor=pool)


def test_a_checkpoint_is_confirmed_where_the_posterior_is(tmp_path):
    band = {}

    def banded(u, v):
        return -np.inf if 1 < u < band["end"] else -(u * u + v * v) / 2

    for band["end"] in (1, 1.2, 1):
        found = bp.evidence(bp.models.from_likelihood(banded, SQUARE), checkpoint=tmp_path)
        u = found.fit.idata["posterior"]["u"].values
        assert ((u > 1) & (u < 1.2)).any() == (band["end"] == 1)


def test_too_many_parameters_are_refused_before_any_is_drawn():
    with pytest.raises(bp.ModelError, match="300,000 parameters"):
        bp.models.from_likelihood(lambda w: 0.0, {"w": pm.Normal.dist(shape=300_000)})


ON_THREADS = """
import warnings
from concurrent.futures import ThreadPoolExecutor
import bayespp as bp, numpy as np, pymc, pytensor, threadpoolctl

def job(seed):
    if seed % 2:
        return bp.evidence(bp.models.from_likelihood(lambda u: -u * u, {"u": (-9, 9)}))
    return bp.evidence(bp.models.curve("exp(-x / t)", [1, 2, 3], [0.6, 0.4, 0.2], {"t": (1, 9)}))

def state():
    pools = [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]
    return list(warnings.filters), pytensor.config.cxx, str(pytensor.config.mode), pools

job(0), job(1), threadpoolctl.threadpool_limits(2)
before = state()
with ThreadPoolExecutor(3) as pool:
    list(pool.map(job, range(9)))
assert state() == before
"""


@pytest.mark.slow
def test_calls_from_threads_leave_the_process_as_it_was():
    done = subprocess.run([sys.executable, "-c", ON_THREADS], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_sigma_with_a_default_is_not_taken_for_the_noise():
    def line(x, a=1.0, sigma=1.0):
        return a * x / sigma

    with pytest.raises(bp.ModelError, match="another name"):
        bp.models.curve(line, [1, 2, 3, 4], [2, 4, 5, 8], {"a": (0, 5), "sigma": (0.1, 5)})


@pytest.mark.parametrize(("least", "advice"), [(9, "fault is in the function"), (2, "Narrow the")])
def test_the_priors_are_blamed_only_if_the_function_works_somewhere(least, advice):
    model = bp.models.from_likelihood(lambda a: math.log(a - least), {"a": (0, 5)})
    with pytest.raises(bp.ModelError, match=advice):
        bp.evidence(model, random_seed=0)
