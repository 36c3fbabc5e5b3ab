import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets, model_selection, pipeline, preprocessing
from sklearn.utils.estimator_checks import check_estimator

import bayespp as bp
from bayespp.sklearn import BayesianClassifier, BayesianRegressor

RNG = np.random.default_rng(0)
X = RNG.uniform(-2, 2, (1200, 3))
CURVE = np.sin(2 * X[:, 0]) + X[:, 1]
Y, KIND = RNG.normal(CURVE, 0.3), np.where(RNG.logistic(size=1200) < 3 * CURVE, "ill", "well")
SEEN, NEW = slice(200), slice(200, None)


@pytest.mark.slow
@pytest.mark.filterwarnings(
    "ignore::bayespp.InferenceWarning", "ignore::sklearn.exceptions.SkipTestWarning"
)
@pytest.mark.parametrize("kind", [BayesianRegressor, BayesianClassifier])
def test_they_keep_the_contract_of_scikit_learn(kind):
    results = check_estimator(kind(random_state=0))
    assert {each["status"] for each in results} <= {"passed", "skipped"}


def test_the_evidence_finds_the_curve_and_the_intervals_cover():
    table = pd.DataFrame(X, columns=["dose", "age", "noise"])
    learner = BayesianRegressor(random_state=0).fit(table[SEEN], Y[SEEN])
    assert learner.result_.weights["smooth"] > 0.99
    assert "s(dose)" in learner.result_.scores["smooth"].fit.mean
    mean, sd = learner.predict(table[NEW], return_std=True)
    assert np.std(mean - CURVE[NEW]) < 0.12
    assert np.mean(((mean - Y[NEW]) / sd) ** 2) == pytest.approx(1, abs=0.25)
    lower, upper = learner.predict_interval(table[NEW], 0.8)
    assert np.mean((lower < Y[NEW]) & (Y[NEW] < upper)) == pytest.approx(0.8, abs=0.06)


@pytest.mark.filterwarnings("ignore::bayespp.InferenceWarning")
def test_any_table_of_numbers_will_do():
    wide = np.c_[RNG.normal(size=(20, 40)), np.ones(20), np.eye(2)[np.arange(20) % 2]]
    assert np.isfinite(
        BayesianRegressor(random_state=0).fit(wide, wide[:, 0]).predict(wide, True)
    ).all()
    for y in (X @ [1, 2, 3], np.full(1200, 7.0)):
        assert BayesianRegressor().fit(X[:30], y[:30]).predict(X[NEW]) == pytest.approx(
            y[NEW], abs=1e-3
        )


def test_a_doubt_warns_once_and_stays_on_the_result():
    with pytest.warns(bp.InferenceWarning, match="outlier"):
        learner = BayesianRegressor("linear").fit(X[SEEN], np.r_[500, Y[1:200]])
    assert not learner.result_.reliable
    assert len(learner.predict(X[:2])) == 2  # a warning would be an error here


@pytest.mark.slow
def test_the_three_rules():
    means = {
        rule: BayesianRegressor(rule=rule, random_state=0)
        .fit(X[:60], Y[:60])
        .predict(np.tile(X[-1], (4000, 1)))
        for rule in ("bayes", "gibbs", "map")
    }
    assert means["gibbs"].std() > 0.05 > np.ptp(means["bayes"])
    assert means["gibbs"].mean() == pytest.approx(means["bayes"][0], abs=0.02)
    assert means["map"][0] == pytest.approx(means["bayes"][0], abs=0.2)


def test_costs_move_the_boundary_and_survive_a_pickle():
    loss = {"ill": {"ill": 0, "well": 9}, "well": {"ill": 1, "well": 0}}
    learner = BayesianClassifier("linear", loss=loss, random_state=0).fit(X[SEEN], KIND[SEEN])
    chances = learner.predict_proba(X[NEW])[:, 0]
    assert list(pickle.loads(pickle.dumps(learner)).predict(X[NEW])) == list(
        np.where(chances > 0.1, "ill", "well")
    )
    risks = np.minimum(1 - chances, 9 * chances)
    assert list(learner.decide(X[NEW], reject_cost=0.5).rejected) == list(risks > 0.5)
    with pytest.raises(bp.ModelError, match="no row for the class 'well'"):
        BayesianClassifier(loss={"ill": loss["ill"]}).fit(X, KIND)


@pytest.mark.slow
def test_separated_classes_with_a_learned_scale_have_the_evidence_of_their_twin():
    x, y = datasets.load_iris(return_X_y=True)
    model = BayesianClassifier("linear", random_state=0).fit(x[::3, 2:], y[::3]).result_.model
    quick, twin = (bp.evidence(model, method, random_seed=0) for method in ("auto", "smc"))
    assert quick.declined["importance"]
    assert abs(quick.log_evidence - twin.log_evidence) < 4 * np.hypot(quick.mcse, twin.mcse) < 0.15
    assert quick.fit.predict(x[:, 2:]).probs == pytest.approx(
        twin.fit.predict(x[:, 2:]).probs, abs=0.04
    )


@pytest.mark.filterwarnings("ignore::bayespp.InferenceWarning")
def test_in_a_pipeline_and_a_grid_search():
    steps = pipeline.make_pipeline(preprocessing.MinMaxScaler(), BayesianRegressor(random_state=0))
    search = model_selection.GridSearchCV(
        steps, {"bayesianregressor__terms": ["linear", "smooth"]}, cv=2
    )
    assert search.fit(X[SEEN], Y[SEEN]).best_params_ == {"bayesianregressor__terms": "smooth"}


def test_importing_bayespp_does_not_load_scikit_learn():
    code = "import sys, bayespp; assert 'sklearn' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
