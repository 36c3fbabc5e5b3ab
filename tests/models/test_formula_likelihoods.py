"""Counts with extra spread, ordered ratings, and the doubts that ask for another model."""

import numpy as np
import pandas as pd
import pytest
from helpers import codes
from scipy import special, stats

import bayespp as bp

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::bayespp.InferenceWarning")]

_rng = np.random.default_rng(1)
GRADES = ["poor", "fair", "good"]
DATA = pd.DataFrame(
    {"x": _rng.normal(size=240), "id": np.arange(240) // 12, "task": list("pq") * 120}
)
_eta = 0.6 * DATA.x + _rng.normal(0, 0.5, 20)[DATA.id]
DATA["even"] = _rng.poisson(4 * np.exp(_eta))
DATA["spread"] = _rng.poisson(4 * np.exp(_eta) * _rng.gamma(2, 0.5, 240))
DATA["grade"] = pd.Categorical.from_codes(np.digitize(_rng.logistic(_eta), [-1, 1]), GRADES, True)
DATA["time"] = _eta + (DATA.task == "p") * _rng.normal(0, 1, 20)[DATA.id] + _rng.normal(0, 0.4, 240)
TARGETS = {"negative-binomial": "spread", "ordinal": "grade"}


def fitted(formula, likelihood="normal", method="auto", data=DATA):
    return bp.fit(bp.models.regression(formula, data, likelihood=likelihood), method)


@pytest.mark.parametrize("likelihood", TARGETS)
@pytest.mark.parametrize("terms", ["x", "x + (1 | id)"])
def test_the_quick_route_agrees_with_the_twin(likelihood, terms):
    formula = f"{TARGETS[likelihood]} ~ {terms}"
    model = bp.models.regression(formula, DATA[:96], likelihood=likelihood)
    quick, twin = bp.evidence(model), bp.evidence(model.to_pymc())
    assert quick.reliable
    assert abs(quick.log_evidence - twin.log_evidence) < 4 * np.hypot(quick.mcse, twin.mcse) < 0.15


def test_the_negative_binomial_is_the_one_documented():
    fit = fitted("spread ~ 1", "negative-binomial", "ml")
    mean, size = DATA.spread.mean(), fit.point["dispersion"] ** -2

    def total(size):
        return stats.nbinom.logpmf(DATA.spread, size, size / (size + mean)).sum()

    assert total(size) > max(total(1.01 * size), total(0.99 * size))
    variance = fit.predict(DATA[:1]).sd ** 2
    assert variance == pytest.approx([mean + mean**2 / size], rel=1e-4)


def test_cutpoints_alone_give_the_shares_of_the_classes():
    fit = fitted("grade ~ 1", "ordinal", "ml")
    shares = DATA.grade.value_counts(normalize=True)[GRADES].to_numpy()
    assert fit.point["cutpoints"] == pytest.approx(special.logit(shares.cumsum()[:2]), abs=1e-5)
    prediction = fit.predict(DATA[:1])
    assert list(prediction.classes) == GRADES
    assert prediction.probs[0] == pytest.approx(shares, abs=1e-5)


def test_words_with_no_stated_order_are_refused():
    with pytest.raises(bp.ModelError, match="order"):
        fitted("grade ~ x", "ordinal", data=DATA.astype({"grade": str}))


@pytest.mark.parametrize("likelihood", TARGETS)
def test_terms_are_selected_with_their_ratios(likelihood):
    terms = bp.select_terms(f"{TARGETS[likelihood]} ~ x + task", DATA, likelihood=likelihood)
    assert terms.best == "x"
    row = terms.coefficients.loc["x"]
    assert row["lower"] < 0.6 < row["upper"] + 0.1
    assert row.filter(regex="_ratio$").item() == pytest.approx(np.exp(row["mean"]), rel=0.02)


@pytest.mark.parametrize(
    ("code", "wrong", "advice", "right"),
    [
        (
            "overdispersion",
            ("spread ~ x + (1 | id)", "poisson"),
            "negative-binomial",
            ("spread ~ x + (1 | id)", "negative-binomial"),
        ),
        (
            "missing-slope",
            ("time ~ x + task + (1 | id)",),
            "(task | id)",
            ("time ~ x + task + (task | id)",),
        ),
    ],
)
def test_a_doubt_names_the_change_that_removes_it(code, wrong, advice, right):
    doubts = {x.code: x.message for x in fitted(*wrong).diagnostics if x.level == "doubt"}
    assert code in doubts
    assert all(advice in message for message in doubts.values())
    assert fitted(*right).reliable


def test_the_doubts_reach_a_selection_and_its_means_and_spare_a_right_model():
    terms = bp.select_terms("spread ~ x + task", DATA, likelihood="poisson")
    assert "overdispersion" in codes(terms) & codes(bp.marginal_means(terms, "task"))
    assert fitted("even ~ x + task + (1 | id)", "poisson").reliable


def test_a_printout_leaves_the_groups_to_the_table():
    fit = fitted("time ~ x + task + (task | id)")
    assert len(fit.table) > 40
    assert len(repr(fit).splitlines()) < 20
    assert list(fit.summary(0.5).columns) == ["mean", "sd", "lower", "upper"]


def test_a_factor_of_many_levels_is_the_same_in_sparse_columns(monkeypatch):
    levels = np.arange(400) % 130
    data = {"g": [f"g{level}" for level in levels], "x": np.cos(np.arange(400))}
    data["y"] = np.sin(levels) + np.random.default_rng(0).normal(size=400)
    quick = bp.evidence(bp.models.regression("y ~ g + x", data))
    monkeypatch.setattr("bayespp.models._regression.layout._LARGE_FACTOR", 1000)
    dense = bp.evidence(bp.models.regression("y ~ g + x", data))
    assert quick.log_evidence == pytest.approx(dense.log_evidence, abs=1e-4)
    assert quick.fit.summary().to_numpy() == pytest.approx(dense.fit.summary().to_numpy(), abs=0.02)
