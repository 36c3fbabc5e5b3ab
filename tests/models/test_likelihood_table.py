"""A likelihood is one record, and every spelling of a regression is one family."""

import re
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from helpers import codes
from scipy import special

import bayespp as bp
from bayespp.models._likelihoods.readers import real_numbers
from bayespp.models._likelihoods.record import LIKELIHOODS, LOG, Likelihood, Scales

RNG = np.random.default_rng(0)
DATA = pd.DataFrame({"x": RNG.normal(size=60), "a": list("pqr") * 20, "id": np.arange(60) // 6})
DATA["y"] = RNG.normal(DATA.x + (DATA.a == "p"))
DATA["k"], DATA["wait"] = RNG.poisson(np.exp(1 + DATA.x / 2)), RNG.exponential(np.exp(DATA.x))
DATA["yes"], DATA["rank"] = DATA.y > 0, np.digitize(DATA.y, [-0.5, 1])
RESPONSES = {"counts": "k", "classes": "yes", "ranks": "rank", "numbers": "wait"}

EXPONENTIAL = Likelihood(
    name="exponential",
    line="Exponential, with the mean {}",
    link=LOG,
    read=real_numbers,
    scales=Scales(1, 1, 1),
    intercept_sd=10.0,
    observe=lambda pm, name, mean, _, y: pm.Exponential(name, scale=mean, observed=y),
    simulate=lambda rng, mean, _: rng.exponential(mean),
    score=lambda y, mean, _: (y / mean - 1, np.ones(mean.shape)),
)


@pytest.mark.parametrize("name", [name for name, record in LIKELIHOODS.items() if record.kernel])
def test_each_kernel_has_the_evidence_of_its_twin(name):
    record = LIKELIHOODS[name]
    response = "cbind(k, id)" if record.second_column else RESPONSES[record.holds]
    response = "rank" if record.contrasts else response
    model = bp.models.regression(f"{response} ~ x + a", DATA, likelihood=name)
    quick, twin = (bp.evidence(model, method, random_seed=0) for method in ("auto", "smc"))
    assert (type(quick.fit._posterior).__name__, twin.method) == ("MatrixDraws", "smc")
    assert max(quick.mcse, twin.mcse) < 0.03
    assert abs(quick.log_evidence - twin.log_evidence) < 4 * np.hypot(quick.mcse, twin.mcse)


@pytest.mark.slow
@mock.patch.dict(LIKELIHOODS, exponential=EXPONENTIAL)
def test_a_new_record_works_in_every_verb(tmp_path):
    given = {"likelihood": "exponential"}
    model = bp.models.regression("wait ~ x", DATA, **given)
    found, z = bp.evidence(model, random_seed=0), (DATA.x - DATA.x.mean()) / DATA.x.std(ddof=0)
    a, b = np.meshgrid(*[np.linspace(-3, 3, 301)] * 2)
    eta = a[..., None] + b[..., None] * z.to_numpy()
    heights = np.sum(-eta - DATA.wait.to_numpy() * np.exp(-eta), -1) - (a**2 / 100 + b**2) / 2
    exact = special.logsumexp(heights) + np.log(0.02**2 / (20 * np.pi))
    for result in (
        found,
        bp.evidence(bp.models.polynomial(DATA.x, DATA.wait, 1, **given), random_seed=0),
    ):
        assert abs(result.log_evidence - exact) < 4 * result.mcse < 0.1
    fit, terms = found.fit, bp.select_terms("wait ~ x + a", DATA, random_seed=0, **given)
    assert terms.best == "x"
    assert bp.fit(model, "map", random_seed=0).point["x"] == pytest.approx(fit.mean["x"], abs=0.05)
    assert bp.marginal_means(fit, "x").table["mean"].is_monotonic_increasing
    assert bp.hypothesis(fit, "x > 0", random_seed=0).posterior > 0.99
    assert bp.fit(bp.models.curve("exp(b * x)", DATA.x, DATA.wait, {"b": (0, 3)}, **given)).reliable
    verbs = (bp.cross_validate, bp.mdl, bp.map_vs_posterior, bp.predictive_check)
    results = [fit.predict({"x": [0]}), terms, *(verb(fit, random_seed=0) for verb in verbs)]
    assert all(result.reliable for result in results)
    assert "exponential" in bp.report(fit, path=tmp_path / "page.html").read_text()


def test_no_other_code_tests_the_name_of_a_likelihood():
    names = "|".join(LIKELIHOODS)
    pattern = re.compile(rf"""(==|!=|\bin \()\s*"({names})\"""")
    files = Path(bp.__file__).parent.rglob("*.py")
    assert [path.name for path in files if pattern.search(path.read_text())] == []


@pytest.mark.parametrize("scale", [0.2, 3.0])
def test_arrays_take_the_prior_scale_of_a_formula(scale):
    arrays = bp.models.polynomial(DATA.x, DATA.y, 2, prior_scale=scale)
    # With a group term the formula takes the other closed form. So small a one does nothing.
    scales = {"continuous": scale, "random": 1e-4}
    formula = bp.models.regression("y ~ x + I(x^2) + (1 | id)", DATA, prior_scale=scales)
    assert bp.evidence(arrays).log_evidence == pytest.approx(
        bp.evidence(formula).log_evidence, abs=0.01
    )
    found = bp.fit(arrays, "map", random_seed=0).point["coefficients"]
    assert found == pytest.approx(arrays._family.closed_form.point("map")["coefficients"], abs=1e-6)
    laplace = bp.evidence(arrays, "laplace", random_seed=0).log_evidence
    assert laplace == pytest.approx(arrays._family.closed_form.mode().log_mass, abs=1e-5)
    with pytest.raises(bp.ModelError, match="Give one"):
        bp.models.polynomial(DATA.x, DATA.y, 2, prior_scale=scale, prior_sd=1)


@pytest.mark.parametrize("given", [{}, {"prior_sd": 2.0}, {"noise_sd": 1 + DATA.x.abs()}])
def test_arrays_have_marginal_means(given):
    fit = bp.fit(bp.models.linear_regression(DATA[["x", "a"]], DATA.y, **given))
    means = bp.marginal_means(fit, "a", random_seed=0)
    expected = fit.predict({"x": [DATA.x.mean()] * 3, "a": list("pqr")}).mean
    assert means.table["mean"].to_numpy() == pytest.approx(expected)
    curve = bp.fit(bp.models.polynomial(DATA.x, DATA.y, 3, **given))
    along = bp.marginal_means(curve, "x", at={"x": [-1, 2]}).table["mean"]
    assert along.to_numpy() == pytest.approx(curve.predict([-1, 2]).mean)


def test_a_contrast_of_arrays_has_the_bayes_factor_of_its_column():
    table = pd.DataFrame({"a": np.where(DATA.a == "p", "p", "other")})
    for given in ({}, {"prior_sd": 2.0, "noise_sd": 1.0}):
        model = bp.models.linear_regression(table, DATA.y, **given)
        null = bp.models.polynomial(DATA.x, DATA.y, 0, **given)
        expected = bp.evidence(model).log_evidence - bp.evidence(null).log_evidence
        found = bp.marginal_means(bp.fit(model), "a").contrasts()["log_bayes_factor"].item()
        assert found == pytest.approx(expected, abs=1e-6)


def test_the_sensitivity_of_arrays_is_that_of_their_formula():
    models = bp.models.polynomial(DATA.x, DATA.y, 1), bp.models.regression("y ~ x", DATA)
    first, second = (bp.prior_sensitivity(model, [0.5, 2]).table for model in models)
    assert first["log_bayes_factor"].to_numpy() == pytest.approx(second["log_bayes_factor"])


@pytest.mark.filterwarnings("ignore::bayespp.InferenceWarning")
def test_a_comparison_that_mixes_the_default_scales_says_so():
    def ranking(**given):
        formula = bp.models.regression("y ~ x + I(x^2)", DATA, **given)
        return bp.compare([bp.models.polynomial(DATA.x, DATA.y, 1), formula])

    assert "mixed-scales" in codes(ranking(), "doubt")
    assert "mixed-scales" not in codes(ranking(prior_scale=1))
