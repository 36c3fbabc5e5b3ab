import numpy as np
import pandas as pd
import pytest
from catalogue import KINDS, TABLE, X, Y
from scipy import stats
from sklearn.linear_model import LogisticRegression

import bayespp as bp

PROBS = pd.DataFrame({"well": [0.99, 0.8, 0.5, 0.1], "ill": [0.01, 0.2, 0.5, 0.9]})
LOSS = {"ill": {"home": 20, "test": 2, "treat": 0}, "well": {"home": 0, "test": 1, "treat": 5}}


@pytest.mark.parametrize("loss", [LOSS, pd.DataFrame.from_dict(LOSS, orient="index")])
def test_actions_need_not_be_classes(loss):
    decision = bp.decide(PROBS, loss)
    assert list(decision.actions) == ["home", "test", "test", "treat"]
    assert decision.risk == pytest.approx([0.2, 1.2, 1.5, 0.5])
    assert "truly ill 20 2 0" in " ".join(repr(decision).split())
    assert bp.decide(PROBS[::-1], loss).table.loc[0, "action"] == "home"


def test_ties_go_to_the_first_action_and_acting_wins_over_rejecting():
    assert list(bp.decide(PROBS).actions) == ["well", "well", "well", "ill"]
    decision = bp.decide(PROBS, reject_cost=0.2)
    assert list(decision.actions) == ["well", "well", None, "ill"]
    assert decision.risk == pytest.approx([0.01, 0.2, 0.2, 0.1])
    curve = decision.rejection_curve
    assert list(curve["rejected"]) == [0, 0.25, 0.5, 0.75]
    assert list(curve["risk"]) == pytest.approx([0.81 / 4, 0.31 / 3, 0.055, 0.01])


def test_probabilities_from_scikit_learn():
    classifier = LogisticRegression().fit(TABLE[["dose"]], KINDS)
    decision = bp.decide(classifier.predict_proba(TABLE[["dose"]]), classes=classifier.classes_)
    assert list(decision.actions) == list(classifier.predict(TABLE[["dose"]]))


def test_an_infinite_loss_counts_only_where_its_class_is_possible():
    assert list(bp.decide([[1, 0], [0.99, 0.01]], [[0, 1], [np.inf, 0]]).actions) == [0, 1]


@pytest.mark.parametrize(
    ("model", "truth"),
    [
        (bp.models.normal_known_variance([0.0], 2), stats.norm(0, np.sqrt(8))),
        (bp.models.gamma_poisson([3, 4], 2, 1), stats.nbinom(9, 3 / 4)),
    ],
)
def test_losses_for_a_number_give_the_mean_the_median_and_a_quantile(model, truth):
    prediction = bp.fit(model).predict()
    for loss, action, cost in (
        ("squared", truth.mean(), np.square),
        ("absolute", truth.median(), np.abs),
        ({"under": 1, "over": 9}, truth.ppf(0.1), lambda error: np.maximum(error, -9 * error)),
        ({"under": 9999, "over": 1}, truth.ppf(0.9999), lambda e: np.maximum(9999 * e, -e)),
    ):
        decision = bp.decide(prediction, loss)
        assert decision.actions == pytest.approx([action])
        risk = truth.expect(lambda y, action=action, cost=cost: cost(y - action))
        assert decision.risk == pytest.approx([risk], rel=1e-5)


def test_a_wide_row_does_not_disturb_a_narrow_one():
    posterior, loss = bp.fit(bp.models.gamma_poisson([3])), {"under": 99, "over": 1}
    alone, together = (bp.decide(posterior.predict(t), loss).risk[0] for t in ([1], [1, 1000]))
    assert alone == pytest.approx(together)


def test_classes_that_are_numbers_count_as_those_numbers():
    prediction = bp.fit(bp.models.dirichlet_categorical({10: 1, 20: 3})).predict()
    assert bp.decide(prediction, "squared").actions == pytest.approx([10 / 3 + 40 / 3])
    assert bp.decide(prediction, "absolute").actions == [20]


def test_the_calibration_plot_shows_overconfidence():
    stated = np.repeat([0.05, 0.95], 100)
    y = np.repeat([0, 1, 0, 1], [70, 30, 30, 70])
    points = bp.plots.calibration(np.c_[1 - stated, stated], y).axes[0].lines[1].get_xydata()
    assert points == pytest.approx(np.array([[0.05, 0.3], [0.95, 0.7]]))


@pytest.mark.parametrize(
    ("probs", "loss", "message"),
    [
        ([[1.2, -0.2]], "zero_one", "negative"),
        ([[0.5, 0.5], [0.5, 0.4]], "zero_one", "sum to one in row 1"),
        ([[np.nan, 1]], "zero_one", "missing"),
        ([0.2, 0.9, 0.4], "zero_one", "column for each class"),
        (PROBS, {"well": LOSS["well"]}, "no row for the class 'ill'"),
        (PROBS, {"well": {"home": 0}, "ill": {"test": 1}}, "lacks the action"),
        (PROBS, np.ones((3, 3)), "row for each"),
        (PROBS, "squared", "numerical target"),
        (bp.fit(bp.models.polynomial(X, Y, 1)).predict(), "zero_one", "squared"),
    ],
)
def test_bad_input(probs, loss, message):
    with pytest.raises(bp.ModelError, match=message):
        bp.decide(probs, loss)


def test_a_loss_function_of_a_number_finds_the_quantile_and_states_its_error():
    prediction = bp.fit(bp.models.polynomial(X, Y, 1)).predict([0, 1])
    exact = bp.decide(prediction, {"under": 3, "over": 1})

    def pinball(y, stated):
        return np.maximum(3 * (y - stated), stated - y)

    found = bp.decide(prediction, pinball, actions=np.arange(-9, 9, 0.02), random_seed=0)
    assert found.actions == pytest.approx(exact.actions, abs=0.03)
    assert found.risk == pytest.approx(exact.risk, rel=0.02)
    assert "simulated outcomes" in str(found)


def test_a_loss_function_of_classes_is_exact():
    function = np.vectorize(lambda truth, action: LOSS[truth][action])
    found, expected = (
        bp.decide(PROBS, function, actions=["home", "test", "treat"]),
        bp.decide(PROBS, LOSS),
    )
    assert list(found.actions) == list(expected.actions)
    assert found.risk == pytest.approx(expected.risk)


@pytest.mark.parametrize(
    ("loss", "actions", "message"),
    [
        (np.subtract, None, "needs the actions"),
        ("squared", [1, 2], "goes with a loss that is a function"),
        (lambda y, action: np.nan * y, [1], "NaN"),
        (lambda y, action: [1, 2, 3], [1, 2], "a number for each pair"),
    ],
)
def test_a_bad_loss_function_is_refused(loss, actions, message):
    with pytest.raises(bp.ModelError, match=message):
        bp.decide(bp.fit(bp.models.polynomial(X, Y, 1)).predict([0]), loss, actions=actions)
