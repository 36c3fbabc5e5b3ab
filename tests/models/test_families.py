"""What is particular to each model, against independent arithmetic."""

import itertools

import numpy as np
import pandas as pd
import pytest
from catalogue import DAYS, KINDS, RULES, SICK, TABLE, X, Y
from scipy import stats

import bayespp as bp
from bayespp import models


def test_bayes_rule_works_far_below_the_smallest_float():
    model = models.hypotheses({"a": 1, "b": 3}, {"a": -5000, "b": -5001}, log=True)
    assert bp.fit(model).probs["a"] == pytest.approx(1 / (1 + 3 / np.e))


def test_the_size_principle_prefers_the_smaller_concept():
    model = models.hypotheses("uniform", RULES, examples=[2, 4, 8], domain=range(20))
    heights = np.array([10.0, 9, 20]) ** -3
    assert list(bp.fit(model).probs.values()) == pytest.approx(heights / heights.sum())
    assert bp.fit(model).predict([3]).mean == pytest.approx(heights[1:].sum() / heights.sum())


@pytest.mark.parametrize("noise", [0, 0.1])
def test_a_version_space_matches_enumeration(noise):
    labels = np.array([1, 1, 0, 1, 0], dtype=bool)
    concepts = itertools.product(*([*dict.fromkeys(DAYS[name]), "?"] for name in DAYS))
    covers = [((np.array(c) == "?") | (DAYS.to_numpy() == c)).all(axis=1) for c in concepts]
    covers = np.array([*covers, np.zeros(5, dtype=bool)])
    likelihoods = np.where(covers == labels, 1 - noise, noise).prod(axis=1)
    model = models.version_space(DAYS, labels, noise=noise)
    assert bp.evidence(model).log_evidence == pytest.approx(np.log(likelihoods.mean()))
    assert bp.fit(model).predict(DAYS).mean == pytest.approx(
        likelihoods @ np.where(covers, 1 - noise, noise) / likelihoods.sum()
    )


def test_a_million_hypotheses():
    examples = np.random.default_rng(0).integers(3, size=(40, 10))
    model = models.version_space(examples, examples[:, 0] == 1)
    assert bp.fit(model, "map").point["hypothesis"] == (1, *"?" * 9)
    assert bp.evidence(model).log_evidence == pytest.approx(-np.log(4**10 + 1))


def test_evidence_is_the_product_of_sequential_predictions():
    def model(rows):
        return models.normal_unknown_variance(Y[:rows], 0, 0.5, 3, 2)

    steps = sum(bp.fit(model(i)).predict().log_prob([Y[i]])[0] for i in range(1, len(Y)))
    first = stats.t.logpdf(Y[0], 6, 0, np.sqrt(2 / 3 * (1 + 1 / 0.5)))
    assert bp.evidence(model(len(Y))).log_evidence == pytest.approx(first + steps)


def test_noninformative_priors_give_the_textbook_answers():
    for prior, mean in (("uniform", 8 / 12), ("jeffreys", 7.5 / 11), ("haldane", 0.7)):
        assert bp.fit(models.beta_binomial(7, 10, prior=prior)).mean["p"] == pytest.approx(mean)
    interval = bp.fit(models.normal_unknown_variance(Y, prior="jeffreys")).interval(0.95)["mu"]
    assert interval == pytest.approx(stats.ttest_1samp(Y, 0).confidence_interval())


def test_value_counts_are_counts():
    table = bp.fit(models.dirichlet_categorical(pd.Series(list("aab")).value_counts())).table
    assert dict(table["mean"]) == pytest.approx({"p[a]": 0.6, "p[b]": 0.4})


def test_a_table_is_read_by_name_with_indicators_for_text():
    posterior = bp.fit(models.linear_regression(TABLE, Y))
    plain = np.column_stack([X, TABLE["site"] == "south"])
    expected = bp.fit(models.linear_regression(plain, Y)).predict(plain).mean
    assert posterior.predict(TABLE[["site", "dose"]]).mean == pytest.approx(expected)
    assert "site=south" in repr(posterior)


def test_a_polynomial_is_a_linear_regression_on_powers():
    evidences = [
        bp.evidence(model).log_evidence
        for model in (models.polynomial(X, Y, 2), models.linear_regression(np.c_[X, X**2], Y))
    ]
    assert evidences[0] == pytest.approx(evidences[1])


def test_labels_of_any_type_come_back():
    labels = pd.Series(KINDS).map({"a": (1, 2), "b": "two", "c": 3})
    prediction = bp.fit(models.softmax_regression(X[:, None], labels), "map").predict([[-9], [9]])
    assert list(bp.decide(prediction).actions) == [(1, 2), 3]


@pytest.mark.parametrize(
    ("likelihood", "y"), [("student-t", Y), ("poisson", np.exp(Y).round()), ("bernoulli", SICK)]
)
@pytest.mark.slow
def test_default_priors_ignore_the_units_of_x(likelihood, y):
    first, second = (
        bp.evidence(models.polynomial(x, y, 2, likelihood=likelihood), "laplace", random_seed=0)
        for x in (X, 1e6 + 1e3 * X)
    )
    assert first.log_evidence == pytest.approx(second.log_evidence, abs=1e-6)


@pytest.mark.slow
def test_the_robust_model_finds_the_degree_where_outliers_mislead_the_normal_one():
    x = np.linspace(-1, 1, 40)
    y = x**2 + np.random.default_rng(0).normal(0, 0.1, 40)
    y[[18, 22]] += 6
    with pytest.warns(bp.InferenceWarning) as caught:
        assert bp.select_polynomial(x, y, 3, random_seed=0).best == 0
    assert any("student-t" in str(each.message) for each in caught)
    assert bp.select_polynomial(x, y, 3, likelihood="student-t", random_seed=0).best == 2


def test_dates_are_days():
    days = np.arange(24) ** 2
    dates = np.datetime64("2020-01-01") + days
    dated, plain = bp.select_polynomial(dates, Y, 2), bp.select_polynomial(days, Y, 2)
    assert dated.predict(dates[:2]).mean == pytest.approx(plain.predict(days[:2]).mean)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: models.hypotheses({"a": 1}, {"a": 0}), "No hypothesis"),
        (lambda: models.hypotheses({"a": 0.5, "b": 0.2}, {"a": 1, "b": 1}), "sum to one"),
        (lambda: models.hypotheses({"a": 1}, {"b": 1}), "same hypotheses"),
        (lambda: models.version_space(DAYS, [1, 0, 1, 0, 1]), "noise="),
        (lambda: models.version_space(np.eye(30), np.arange(30) == 0), "limit"),
        (lambda: models.beta_binomial(0, 5, prior="haldane"), "posterior is improper"),
        (lambda: models.gamma_poisson([0, 0], prior="haldane"), "posterior is improper"),
        (lambda: models.normal_unknown_variance([1.0]), "posterior is improper"),
        (lambda: models.version_space(DAYS, list("ppsps")), "yes or no"),
        (
            lambda: models.hypotheses("uniform", RULES, examples=[1], labels=["in"]),
            "functions return",
        ),
        (lambda: models.dirichlet_categorical([10, 5, 3]), "counts or labels"),
        (lambda: models.polynomial(pd.Series([1, np.nan], [7, 8]), [1, 2], 0), r"x\[8\] is nan"),
        (lambda: models.beta_binomial(6, 5), "6 successes in 5"),
        (lambda: models.linear_regression(np.c_[X, 2 * X], Y), "depend on each other"),
        (lambda: models.logistic_regression(X, KINDS), "softmax_regression"),
        (lambda: models.polynomial(X, Y, 1, likelihood="poisson"), "whole numbers"),
    ],
)
def test_refusals(build, message):
    with pytest.raises(bp.ModelError, match=message):
        build()


def test_a_softmax_on_rows_that_repeat():
    group, y = np.arange(600) % 2, np.arange(600) // 2 % 5 // 2
    fit = bp.fit(bp.models.softmax_regression(group[:, None], y), "ml")
    assert fit.predict([[0]]).probs[0] == pytest.approx([0.4, 0.4, 0.2], abs=1e-4)
