import numpy as np
import pandas as pd
import pytest
from helpers import codes
from scipy import integrate

import bayespp as bp
from bayespp.models._designs.penalised import PenalisedSpline

RNG = np.random.default_rng(0)
DATA = pd.DataFrame({"x": RNG.uniform(size=150), "z": RNG.gamma(2, size=150), "id": range(150)})
DATA["id"] //= 15
CURVE = np.sin(6 * DATA.x)
DATA["y"], DATA["k"] = RNG.normal(CURVE + DATA.z / 2, 0.4), RNG.poisson(np.exp(1 + CURVE))


def test_the_columns_have_no_line_in_them_and_equal_independent_penalties():
    x = DATA.z.to_numpy()
    spline, grid = PenalisedSpline(x), np.linspace(x.min(), x.max(), 20_001)
    assert np.c_[x**0, x].T @ spline(x) == pytest.approx(0, abs=1e-9)
    assert np.sum(spline(x) ** 2) / len(x) == pytest.approx(1)
    bends = np.diff(spline(grid), 2, axis=0)
    penalty = integrate.trapezoid(bends[:, :, None] * bends[:, None], axis=0)
    assert penalty / penalty[0, 0] == pytest.approx(np.eye(10), abs=2e-3)
    assert np.diff(spline(x.max() + np.arange(3.0)), 2, axis=0) == pytest.approx(0, abs=1e-9)


def test_absent_linear_or_curved():
    terms = bp.select_terms("y ~ s(x) + s(z)", DATA)
    assert len(terms.weights) == 9
    assert terms.inclusion.posterior[["x", "s(x)", "z"]].min() > 0.99
    assert terms.log_bayes_factor("x + s(x) + z + s(z)", "x + s(x) + z") < 0
    curve = bp.marginal_means(terms, "x", at={"x": [0.25, 0.8], "z": 0}).table
    assert curve["mean"].to_numpy() == pytest.approx(np.sin([1.5, 4.8]), abs=0.25)
    with pytest.raises(bp.ModelError, match="s\\(x\\) the term x"):
        terms.log_bayes_factor("s(x)", "x")


def test_the_units_and_the_number_of_knots_hardly_matter():
    def evidence(formula, data=DATA):
        return bp.evidence(bp.models.regression(formula, data)).log_evidence

    usual = evidence("y ~ z + s(x)")
    assert evidence("y ~ z + s(x)", DATA.assign(x=2000 - 1e4 * DATA.x)) == pytest.approx(usual)
    assert evidence("y ~ z + s(x, k=40)") == pytest.approx(usual, abs=0.5)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("formula", "likelihood"),
    [("y ~ z + s(x)", "normal"), ("k ~ s(x)", "poisson"), ("k ~ s(x, k=5) + (1 | id)", "poisson")],
)
def test_a_smooth_has_the_evidence_of_its_twin(formula, likelihood):
    model = bp.models.regression(formula, DATA, likelihood=likelihood)
    quick, twin = (bp.evidence(model, method, random_seed=0) for method in ("auto", "smc"))
    assert quick.method != "smc"
    assert abs(quick.log_evidence - twin.log_evidence) < 4 * np.hypot(quick.mcse, twin.mcse) < 0.15
    (curve,) = (name for name in quick.fit.mean if name.startswith("s("))
    assert quick.fit.mean[curve] == pytest.approx(twin.fit.mean[curve], abs=0.04)


@pytest.mark.filterwarnings("ignore::bayespp.InferenceWarning")
def test_too_few_knots_get_a_note():
    data = DATA.assign(y=np.sin(34 * DATA.x) + DATA.y - CURVE)
    few, enough = (bp.fit(bp.models.regression(f"y ~ z + s(x, k={k})", data)) for k in (12, 40))
    assert "few-knots" in codes(few, "note")
    assert "few-knots" not in codes(enough) | codes(
        bp.fit(bp.models.regression("y ~ z + s(x)", DATA))
    )


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("te(x, z)", "For a surface write"),
        ("s(x, z)", "For a surface write"),
        ("s(x, by=id)", "A smooth is s"),
        ("s(x):z", "can only be added"),
        ("(s(x) | id)", "can only be added"),
        ("s(x > 0.5)", "three different values"),
        ("s(x, k=2)", "k in"),
        ("poly(x, z)", "can take one column"),
    ],
)
def test_what_is_refused_says_what_to_write(term, message):
    with pytest.raises(bp.ModelError, match=message):
        bp.models.regression(f"y ~ {term}", DATA)


@pytest.mark.parametrize("effect", [0.1, 0.9], ids=["from the draws", "from two evidences"])
def test_a_contrast_beside_a_smooth_has_the_bayes_factor_of_its_term(effect):
    rng = np.random.default_rng(0)
    x, arm = rng.uniform(-2, 2, 120), np.arange(120) % 2
    data = {
        "x": x,
        "arm": arm.astype(str),
        "y": rng.poisson(np.exp(1 + np.sin(2 * x) + effect * arm)),
    }
    full, without = (
        bp.evidence(bp.models.regression(formula, data, likelihood="poisson"), random_seed=1)
        for formula in ("y ~ arm + s(x)", "y ~ s(x)")
    )
    contrast = bp.marginal_means(full.fit, "arm", random_seed=1).contrasts().iloc[0]
    expected = full.log_evidence - without.log_evidence
    assert contrast.log_bayes_factor == pytest.approx(expected, abs=0.2)
