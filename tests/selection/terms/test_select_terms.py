"""`select_terms`, against `compare` on the same models."""

import itertools
import pickle
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from helpers import codes

import bayespp as bp

RNG = np.random.default_rng(8)
DATA = pd.DataFrame(RNG.normal(size=(50, 9)) + RNG.normal(size=(50, 1))).add_prefix("x")
DATA["y"] = DATA.x0 + 0.4 * DATA.x1 + 0.2 * DATA.x0 * DATA.x1 + RNG.normal(size=50)
MIXED = DATA.assign(a=RNG.choice(list("pqr"), 50), id=np.arange(50) % 10)


def one_by_one(result, data, extra="", **settings):
    models = {k: bp.models.regression(f"y ~ {k}{extra}", data, **settings) for k in result.weights}
    return bp.compare(models, model_prior=dict(result.model_prior), random_seed=0)


@pytest.mark.parametrize("keep", [(), "x2"])
def test_enumeration_equals_a_comparison_of_the_models(keep):
    result = bp.select_terms("y ~ x0 * x1 + x2 + poly(x3, 2)", DATA, keep=keep)
    slow = one_by_one(result, DATA)
    assert len(result.weights) == (10 if keep else 20)
    assert dict(result.weights) == pytest.approx(dict(slow.weights), rel=1e-6)
    assert result.table.to_dict("list").keys() == slow.table.to_dict("list").keys()
    assert list(result.table.log_evidence) == pytest.approx(list(slow.table.log_evidence))
    for term, row in result.inclusion.iterrows():
        having = [w for label, w in slow.weights.items() if term in label.split(" + ")]
        assert row.posterior == pytest.approx(sum(having))
    ours, theirs = (each.predict(DATA[:3] * 2) for each in (result, slow))
    assert ours.table.to_numpy() == pytest.approx(theirs.table.to_numpy(), rel=1e-5)
    fits = [(slow.weights[k], score.fit) for k, score in slow.scores.items()]
    for name in ("Intercept", "x1", "x0:x1"):
        mean = sum(w * fit.mean.get(name, 0) for w, fit in fits)
        square = sum(w * (fit.mean.get(name, 0) ** 2 + fit.sd.get(name, 0) ** 2) for w, fit in fits)
        found = result.coefficients.loc[name]
        assert (found["mean"], found.sd) == pytest.approx((mean, (square - mean**2) ** 0.5), 1e-5)


def test_labels_may_be_spelled_as_a_formula_allows():
    result = bp.select_terms("y ~ x0 * x1 + I(x2^2 + x3)", DATA)
    assert result.weights["x1*x0"] == result.weights["x0 + x1 + x0:x1"]
    assert result.log_bayes_factor("I(x2**2+x3)", "1") < 3
    assert "x0:x1" not in result.weights
    with pytest.raises(bp.ModelError, match="main effects"):
        result.log_bayes_factor("x0:x1", "1")
    assert pickle.loads(pickle.dumps(result)).best == result.best


def test_a_search_agrees_with_enumeration_and_its_errors_are_honest():
    formula, scores = "y ~ . + x0:x1 + x1:x2", []
    exact = bp.select_terms(formula, DATA)
    for seed in range(6):
        found = bp.select_terms(formula, DATA, search=True, tolerance=0.08, random_seed=seed)
        errors = found.inclusion.posterior - exact.inclusion.posterior
        scores += list((errors / found.inclusion.mcse)[1:])
        assert found.inclusion.mcse.max() <= 0.02
        assert found.weights[exact.best] == pytest.approx(exact.weights[exact.best], rel=0.05)
    assert 0.5 < np.sqrt(np.mean(np.square(scores))) < 1.4


def test_more_columns_than_rows():
    data = pd.DataFrame(np.random.default_rng(1).normal(size=(30, 80))).add_prefix("x")
    data["y"] = 3 * data.x5 - 3 * data.x70 + np.random.default_rng(2).normal(size=30)
    result = bp.select_terms("y ~ .", data, tolerance=0.05, random_seed=0)
    assert result.best == "x5 + x70"
    assert "sizes-left-out" in codes(result)
    assert len(str(result).splitlines()) < 50


@pytest.mark.parametrize("search", [False, True])
@pytest.mark.slow
def test_a_screen_is_corrected_to_the_true_evidence(search):
    formula = "y ~ a + x0 + x1 + x2 + x3 + x4 + x5 + (1 | id)"
    exact = bp.select_terms(formula, MIXED, model_prior="uniform")
    with mock.patch("bayespp._selection.terms.weighing._MANY", 36):
        found = bp.select_terms(formula, MIXED, model_prior="uniform", search=search, random_seed=0)
    assert "screened" in codes(found)
    errors = (found.inclusion.posterior - exact.inclusion.posterior).abs()
    assert (errors <= 4 * found.inclusion.mcse + 1e-6).all()
    assert found.inclusion.mcse.max() < 0.015
    gaps = (found.coefficients["mean"] - exact.coefficients["mean"]) / exact.coefficients.sd
    assert gaps.abs().max() < 0.1


@pytest.mark.slow
def test_another_likelihood():
    data, settings = DATA.assign(y=DATA.y > 0), {"likelihood": "bernoulli"}
    with mock.patch("bayespp._selection.terms.weighing._MANY", 6):
        found = bp.select_terms("y ~ x0 + x1 + x2", data, random_seed=0, **settings)
    exact = bp.select_terms("y ~ x0 + x1 + x2", data, random_seed=0, **settings)
    assert list(found.inclusion.posterior) == pytest.approx(
        list(exact.inclusion.posterior), abs=0.02
    )
    assert exact.predict({"x0": [-3, 3], "x1": 0, "x2": 0}).mean.round().tolist() == [0, 1]


def test_all_the_models_use_the_same_rows():
    result = bp.select_terms("y ~ x0 + x1", DATA.assign(x1=DATA.x1.mask(DATA.index < 4)))
    assert [item.value for item in result.diagnostics if item.code == "dropped-rows"] == [4]
    assert dict(result.weights) == dict(bp.select_terms("y ~ x0 + x1", DATA[4:]).weights)


def test_nearly_collinear_columns_lose_no_digits():
    data = DATA.assign(x2=DATA.x0 + 1e-7 * DATA.x2)
    result = bp.select_terms("y ~ x0 + x1 + x2", data)
    assert dict(result.weights) == pytest.approx(dict(one_by_one(result, data).weights), rel=1e-4)


@pytest.mark.parametrize(
    ("formula", "settings", "message"),
    [
        ("y ~ 1", {}, "no term"),
        ("y ~ x0", {"keep": ["x9"]}, "not a term"),
        ("y ~ x0 + I(x0 * 2)", {}, "collinear"),
        ("y ~ x0 + I(y + x0)", {}, "exact"),
        ("y ~ .^2", {"search": False}, "search=True"),
        ("y ~ x0", {"model_prior": "flat"}, "model_prior"),
    ],
)
def test_refusals(formula, settings, message):
    with pytest.raises(bp.ModelError, match=message):
        bp.select_terms(formula, DATA, **settings)


def test_any_comparison_of_many_models_is_short_and_sorted():
    subsets = [c for k in range(1, 7) for c in itertools.combinations(DATA.columns[:6], k)]
    ranking = bp.compare(
        {"+".join(c): bp.models.linear_regression(DATA[list(c)], DATA.y) for c in subsets}
    )
    lines = str(ranking).splitlines()
    assert len(lines) < 20
    assert lines[2].split()[0] == ranking.best
    assert len(bp.plots.comparison(ranking).axes[1].patches) == 10
