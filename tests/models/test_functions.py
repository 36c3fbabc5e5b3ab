"""A user's own curve or likelihood."""

import math
import re
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from helpers import assert_right, codes
from scipy import integrate, special, stats

import bayespp as bp

pytestmark = pytest.mark.slow

X = np.linspace(0, 5, 20)
Y = 4 * np.exp(-X / 2) + np.random.default_rng(0).normal(0, 0.2, 20)
PRIORS = {"a": (0, 20), "t": (0.1, 50, "log")}
SQUARE = {"u": (-10, 10), "v": (-10, 10)}


def decay(x, a, t):
    return a * np.exp(-x / t)


def opaque_decay(x, a, t):
    return [a * math.exp(-each / t) for each in x]


def decay_evidence(log_likelihood):
    a, log_t = np.linspace(2, 7, 400), np.linspace(-0.5, 2.5, 400)
    logs = log_likelihood(decay(X, a[:, None, None], np.exp(log_t)[:, None]))
    return special.logsumexp(logs) + np.log(np.ptp(a) * np.ptp(log_t) / 399**2 / 20 / np.log(500))


def banana(u, v):
    """Its integral is 2 pi times 0.3."""
    return -0.5 * (u**2 + ((v - u**2 / 4) / 0.3) ** 2)


class Counted:
    def __init__(self, function=banana, fails_after=np.inf):
        self.function, self.fails_after, self.calls = function, fails_after, []

    def __call__(self, u, v):
        if len(self.calls) >= self.fails_after:
            raise KeyboardInterrupt
        self.calls.append((u, v))
        return self.function(u, v)


@pytest.mark.parametrize("function", ["a * exp(-x / t)", decay, opaque_decay])
def test_a_curve_has_one_evidence_however_it_is_given(function):
    found = bp.evidence(bp.models.curve(function, X, Y, PRIORS, noise_sd=0.2))
    assert_right(found, decay_evidence(lambda mean: stats.norm.logpdf(Y, mean, 0.2).sum(axis=-1)))
    a, t = (found.fit.idata.posterior[name].values for name in PRIORS)
    assert found.fit.predict([1.5]).mean == pytest.approx([decay(1.5, a, t).mean()], rel=1e-3)


def test_the_curve_is_the_mean_of_counts():
    counts = np.random.default_rng(0).poisson(10 * decay(X, 4, 2))
    model = bp.models.curve("10 * a * exp(-x / t)", X, counts, PRIORS, likelihood="poisson")
    exact = decay_evidence(lambda mean: stats.poisson.logpmf(counts, 10 * mean).sum(axis=-1))
    assert_right(bp.evidence(model), exact)


def test_a_chance_outside_zero_and_one_has_no_likelihood():
    model = bp.models.curve("p", X[:3], [1, 1, 0], {"p": (-1, 3)}, likelihood="bernoulli")
    assert_right(bp.evidence(model), np.log(special.beta(3, 2) / 4))


def test_a_function_that_only_looks_like_arithmetic_is_not_traced():
    def clipped(x, a, t):
        return decay(x, a, t) if isinstance(a, float) else 2 * decay(x, a, t)

    found, plain = (bp.fit(bp.models.curve(f, X, Y, PRIORS), "ml") for f in (clipped, decay))
    assert found.point == pytest.approx(plain.point, rel=1e-5)


@pytest.mark.parametrize(
    ("function", "shape"),
    [
        ("a * near + t * far", pd.DataFrame),
        (lambda x, a, t: a * x["near"] + t * x["far"], pd.DataFrame),
        ("a * x[0] + t * x[1]", lambda x: np.array(list(x.values()))),
        (lambda x, a, t: np.dot([a, t], x), lambda x: np.array(list(x.values()))),
    ],
)
def test_several_predictors(function, shape):
    x, y = {"near": X, "far": np.cos(X)}, Y + X + 2 * np.cos(X)
    fit = bp.fit(bp.models.curve(function, shape(x), y, PRIORS), "ml")
    a, t = np.linalg.lstsq(np.c_[X, np.cos(X)], y)[0]
    assert (fit.point["a"], fit.point["t"]) == pytest.approx((a, t), rel=1e-6)
    new = shape({"near": [1.0, 2, 3], "far": [0.0, 1, 0]})
    assert fit.predict(new).mean == pytest.approx([a, 2 * a + t, 3 * a], rel=1e-6)


@pytest.mark.parametrize("function", ["a + b * x", lambda x, a, b: np.polyval([b, a], x)])
def test_standard_errors_of_a_line(function):
    model = bp.models.curve(function, X, Y, {"a": (-9, 9), "b": (-9, 9)}, noise_sd=0.5)
    fit, design = bp.fit(model, "ml"), np.c_[np.ones(20), X]
    covariance = 0.25 * np.linalg.inv(design.T @ design)
    errors = np.sqrt(np.diag(covariance))
    assert [fit.standard_errors[name] for name in "ab"] == pytest.approx(errors, rel=1e-4)
    assert fit.table["standard_error"].to_numpy() == pytest.approx(errors, rel=1e-4)
    assert fit.correlations.loc["a", "b"] == pytest.approx(covariance[0, 1] / errors.prod(), 1e-4)


def test_standard_errors_are_on_the_users_scale_and_missing_on_a_boundary():
    with pm.Model() as model:
        pm.Binomial("y", 40, pm.Beta("p", 1, 1), observed=10)
        pm.Binomial("z", 40, pm.Beta("q", 1, 1), observed=0)
    errors = bp.fit(model, "ml").standard_errors
    assert errors["p"] == pytest.approx(np.sqrt(0.25 * 0.75 / 40), rel=1e-4)
    assert np.isnan(errors["q"])


@pytest.mark.parametrize("method", ["ml", "auto", "nuts"])
def test_the_units_do_not_matter(method):
    def fitted(height, length):
        priors = {"a": pm.Normal.dist(0, 9 * height), "t": pm.HalfNormal.dist(9 * length)}
        model = bp.models.curve(decay, X * length, Y * height, priors, noise_sd=0.2 * height)
        fit = bp.fit(model, method, options={"cores": 1, "chains": 2} if method == "nuts" else None)
        assert fit.reliable
        values = fit.point if method == "ml" else fit.mean
        return np.array([values["a"] / height, values["t"] / length])

    assert fitted(1e-12, 1e23) == pytest.approx(fitted(1, 1), rel=1e-6 if method == "ml" else 0.01)


def test_a_dose_of_zero_changes_nothing():
    y = np.array([0, 4, 5, 10, 11, 16])
    for text, priors, likelihood in [("a * x", {}, "poisson"), ("a * x^t", PRIORS, "normal")]:
        settings = {"noise_sd": 1} if priors else {"likelihood": likelihood}
        with_it, without = (
            bp.fit(bp.models.curve(text, X[k:6], y[k:], priors or {"a": (1, 99)}, **settings), "ml")
            for k in (0, 1)
        )
        assert with_it.table.to_numpy() == pytest.approx(without.table.to_numpy(), rel=1e-4)


@pytest.mark.filterwarnings("ignore::bayespp.InferenceWarning")
def test_a_black_box_whose_parameters_enter_only_as_a_product():
    priors = PRIORS | {"b": (0, 5)}
    model = bp.models.curve(lambda x, a, b, t: opaque_decay(x, a * b, t), X, Y, priors)
    fit = bp.fit(model, "ml")
    assert codes(fit, "doubt") == {"undetermined"}
    assert np.isnan(fit.standard_errors["a"])


@pytest.mark.filterwarnings("ignore::bayespp.InferenceWarning")
@pytest.mark.parametrize("limit", range(100, 340, 25))
def test_far_too_few_calls_give_a_doubt_or_a_refusal(limit):
    model = bp.models.from_likelihood(banana, SQUARE)
    with suppress(bp.ModelError):
        assert not bp.evidence(model, options={"max_evaluations": limit}).reliable


def test_calls_are_few_counted_and_inside_the_priors():
    function = Counted()
    model = bp.models.from_likelihood(function, SQUARE)
    function.calls.clear()
    found = bp.evidence(model)
    assert_right(found, np.log(2 * np.pi * 0.3 / 400))
    assert found.evaluations == len(function.calls) < 12_000
    assert np.abs(function.calls).max() <= 10


@pytest.mark.parametrize("verb", [bp.evidence, lambda model, **rest: bp.fit(model, "map", **rest)])
@pytest.mark.filterwarnings("ignore::bayespp.InferenceWarning")
def test_the_limit_on_calls_is_hard_and_is_owned_up_to(verb):
    function = Counted()
    found = verb(bp.models.from_likelihood(function, SQUARE), options={"max_evaluations": 400})
    assert len(function.calls) <= 400
    assert codes(found) & {"out-of-budget", "unsearched"}


def test_a_black_box_with_two_modes_and_a_forbidden_region():
    def two_peaks(u, v):
        return np.where(v < 0, -np.inf, np.logaddexp(-50 * (u - 6) ** 2, -2 * (u + 4) ** 2) - v**2)

    found = bp.evidence(bp.models.from_likelihood(two_peaks, SQUARE, vectorized=True))
    assert_right(found, np.log((50**-0.5 + 2**-0.5) * np.pi / 2 / 400))
    assert np.mean(found.fit.idata.posterior["u"].values > 0) == pytest.approx(1 / 6, abs=0.03)


@pytest.mark.parametrize("is_a_graph", [False, True])
def test_few_calls_still_find_the_mode_in_which_the_data_overrule_the_prior(is_a_graph):
    far, m = 300 + np.cos(np.arange(10)), np.linspace(-100, 400, 50_001)
    model = bp.models.from_likelihood(
        lambda m: -np.log(np.pi * (1 + (far - m) ** 2)).sum(), {"m": pm.StudentT.dist(20)}
    )
    if is_a_graph:
        with pm.Model() as model:
            pm.Cauchy("y", pm.StudentT("m", 20), 1, observed=far)
    logs = stats.t.logpdf(m, 20) + stats.cauchy.logpdf(far[:, None], m).sum(axis=0)
    options = {"max_evaluations": 20_000}
    assert_right(bp.evidence(model, options=options), special.logsumexp(logs) + np.log(0.01))
    assert bp.fit(model, "map", options=options).point["m"] == pytest.approx(m[logs.argmax()], 1e-4)


def test_a_black_box_with_very_many_peaks():
    rng = np.random.default_rng(0)
    t, w = np.sort(rng.uniform(0, 30, 25)), np.linspace(0.1, 12, 100_001)
    y = np.sin(7 * t) + rng.normal(0, 0.4, 25)

    def log_likelihood(w):
        return -np.sum((y - np.sin(np.multiply.outer(w, t))) ** 2, axis=-1) / 0.32

    model = bp.models.from_likelihood(log_likelihood, {"w": (0.1, 12)})
    assert_right(bp.evidence(model), special.logsumexp(log_likelihood(w)) - np.log(len(w)))


def test_priors_of_arrays_and_of_whole_numbers():
    priors = {"m": pm.Normal.dist(0, 1, shape=2), "k": pm.DiscreteUniform.dist(0, 2)}
    model = bp.models.from_likelihood(lambda m, k: stats.norm.logpdf(k, m).sum(), priors)
    assert_right(bp.evidence(model), np.log(np.mean(stats.norm.pdf([0, 1, 2], 0, 2**0.5) ** 2)))


def test_a_log_uniform_prior():
    model = bp.models.from_likelihood(lambda s: -s * 1e12, {"s": (1e-15, 1e-9, "log")})
    area = integrate.quad(lambda power: np.exp(-np.exp(power)), -np.log(1e3), np.log(1e3))[0]
    assert_right(bp.evidence(model), np.log(area / np.log(1e6)))


@pytest.mark.parametrize("pool", [ThreadPoolExecutor, ProcessPoolExecutor])
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_an_executor_changes_nothing(pool):
    model = bp.models.from_likelihood(lambda u, v: -u * u - v * v, SQUARE)
    with pool(2) as executor:
        spread, alone = (bp.evidence(model, executor=x, random_seed=1) for x in (executor, None))
    assert (spread.log_evidence, spread.evaluations) == (alone.log_evidence, alone.evaluations)


def test_a_run_resumes_from_its_calls(tmp_path):
    function = Counted(fails_after=2000)
    model = bp.models.from_likelihood(function, SQUARE)
    with pytest.raises(KeyboardInterrupt):
        bp.evidence(model, checkpoint=tmp_path, random_seed=1)
    (journal,) = tmp_path.rglob("*.calls")
    journal.write_bytes(journal.read_bytes()[:-5])  # as if it was killed while writing
    function.fails_after, function.calls = np.inf, []
    resumed, calls = bp.evidence(model, checkpoint=tmp_path, random_seed=1), len(function.calls)
    whole = bp.evidence(model, random_seed=1)
    assert resumed.log_evidence == whole.log_evidence
    assert calls < whole.evaluations - 1700  # a tenth of the stored calls are made again


def test_a_checkpoint_is_not_used_once_the_function_has_other_data(tmp_path):
    data = {"width": 1.0}
    model = bp.models.from_likelihood(lambda u: -((u / data["width"]) ** 2), {"u": (-10, 10)})
    for data["width"] in (1.0, 2.0):
        found = bp.evidence(model, checkpoint=tmp_path, random_seed=1)
        assert_right(found, np.log(data["width"] * np.pi**0.5 / 20))


@pytest.mark.parametrize("failure", [lambda: np.nan, lambda: 1 / 0])
def test_a_failure_names_its_values(failure):
    model = bp.models.from_likelihood(lambda u, v: failure() if u > 7 else -u * u, SQUARE)
    with pytest.raises(bp.ModelError, match=r"NaN|division") as caught:
        bp.evidence(model)
    assert float(re.search(r"u ?= ?([\d.]+)", str(caught.value))[1]) > 7


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bp.models.curve("a * x + b", X, Y, {"a": (0, 1)}), "b"),
        (lambda: bp.models.curve("a * x", X, Y, PRIORS), "t"),
        (lambda: bp.models.curve("__import__('os').getcwd()", X, Y, PRIORS), "."),
        (lambda: bp.models.curve(decay, X, Y, PRIORS | {"t": (0, 1, "log")}), "log"),
        (lambda: bp.models.curve(decay, X, Y, PRIORS | {"t": (2, 1)}), "t"),
        (lambda: bp.models.curve(decay, X[1:], Y, PRIORS), "19"),
        (lambda: bp.evidence(bp.models.from_likelihood(lambda u, v: X * u, SQUARE)), "Add up"),
        (lambda: bp.fit(bp.models.from_likelihood(banana, SQUARE), "nuts"), "gradient"),
        (
            lambda: bp.evidence(
                bp.models.from_likelihood(lambda u, v: np.random.default_rng().normal(), SQUARE)
            ),
            "two results",
        ),
    ],
)
def test_what_is_refused(call, message):
    with pytest.raises(bp.ModelError, match=message):
        call()
