"""Comparisons, and what all results share."""

import dataclasses
import json

import numpy as np
import pymc as pm
import pytest
from helpers import Y, codes, mean_evidence, mean_model, null_model

import bayespp as bp
from bayespp._selection.marginal_likelihood.estimators import Estimator


def flat_model(name="mu", distribution=pm.Flat):
    with pm.Model() as model:
        pm.Normal("y", distribution(name), 1, observed=Y)
    return bp.Model(model, improper=[name])


def test_models_and_finished_results_compare():
    done = bp.evidence(mean_model(30), random_seed=1)
    ranking = bp.compare({"narrow": mean_model(1), "wide": done}, random_seed=1)
    assert ranking.scores["wide"] is done
    factor = mean_evidence(1) - mean_evidence(30)
    assert ranking.log_bayes_factor("narrow", "wide") == pytest.approx(factor, abs=0.02)
    assert ranking.table.loc["narrow", "weight"] == pytest.approx(
        1 / (1 + np.exp(-factor)), abs=0.01
    )


def test_a_tie_and_a_weak_lead_are_named():
    score = bp.evidence(mean_model(), random_seed=1)
    with pytest.warns(bp.InferenceWarning, match="within Monte Carlo error"):
        bp.compare([score, score])
    assert codes(bp.compare([score, mean_model(3)], random_seed=1)) == {"weak-lead"}


@pytest.mark.parametrize(
    ("y", "message"), [(np.log(Y), "log y"), (Y[1:], "5 and 4"), (Y[::-1], "different rows")]
)
def test_different_data_are_refused(y, message):
    with pytest.raises(bp.ModelError, match=message):
        bp.compare([mean_model(), mean_model(y=y)])


def test_a_covariate_that_only_one_model_imputes_is_named_as_the_cause():
    with pm.Model() as imputing:
        x = pm.Normal("x", observed=np.ma.masked_invalid(np.r_[np.nan, np.ones(len(Y) - 1)]))
        pm.Normal("y", pm.Normal("b") * x, observed=Y)
    with pytest.raises(bp.ModelError, match="imputes a covariate"):
        bp.compare([mean_model(), imputing])


def test_the_same_data_in_two_groups_compare():
    with pm.Model() as split:
        pm.Normal("first", pm.Normal("a"), 1, observed=Y[:2])
        pm.Normal("second", pm.Normal("b"), 1, observed=Y[2:])
    assert "unverified-data" in codes(bp.compare([mean_model(), split], random_seed=1))


@pytest.mark.parametrize(
    "rival", [mean_model, lambda: flat_model("nu"), lambda: flat_model("mu", pm.HalfFlat)]
)
def test_an_improper_prior_must_be_shared(rival):
    with pytest.raises(bp.ModelError, match="mu ~ Flat"):
        bp.compare([flat_model(), rival()])


def test_a_failure_keeps_the_rest_and_gives_no_weights():
    with pm.Model() as broken:
        pm.Normal("y", pm.math.log(pm.Normal("a")), 1, observed=Y)
    with pytest.warns(bp.InferenceWarning, match="bad did not finish.*NaN"):
        ranking = bp.compare({"a": mean_model(), "bad": broken, "b": null_model()}, random_seed=1)
    assert (list(ranking.scores), list(ranking.failures)) == (["a", "b"], ["bad"])
    with pytest.raises(bp.ModelError, match="incomplete"):
        _ = ranking.weights
    assert [row["weight"] for row in ranking.to_dict()["models"]] == [None] * 3
    assert "unfinished" in str(ranking)
    assert bp.compare(ranking.scores).best == "a"


def test_an_interrupt_keeps_what_was_finished(monkeypatch):
    run, calls = Estimator.estimate, []

    def interrupted(estimator, problem, report):
        calls.append(problem)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return run(estimator, problem, report)

    monkeypatch.setattr(Estimator, "estimate", interrupted)
    with pytest.warns(bp.InferenceWarning, match="interrupted"):
        ranking = bp.compare([null_model(), mean_model(), mean_model(2)], method="smc")
    assert (list(ranking.scores), list(ranking.failures)) == ([0], [1, 2])


def test_results_are_immutable_and_safe_to_show():
    label = "<b>$x_\x1b[31m$"
    ranking = bp.compare({label: mean_model(), "none": null_model()}, method="laplace")
    score = ranking.scores[label]
    for result in (ranking, score, score.fit, score.fit.predict()):
        assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["reliable"]
        assert "\x1b" not in str(result)
        assert "<b>" not in result._repr_html_()
        with pytest.raises(dataclasses.FrozenInstanceError):
            result.diagnostics = ()
    with pytest.raises(TypeError):
        ranking.weights["none"] = 1
    with pytest.raises(ValueError, match="read-only"):
        score.fit.predict().mean[0] = 0
    assert score.to_dict()["mcse"] is None
    bp.plots.comparison(ranking).canvas.draw()


def test_a_winner_that_could_not_be_checked_says_why(monkeypatch):
    monkeypatch.setattr("bayespp._selection.ppc._shape", lambda _: 1 / 0)
    ranking = bp.compare([null_model(), mean_model()], random_seed=1)
    assert ranking.predictive_check is None
    assert "[not-checked] Model 1, the best: Its fit was not checked. ZeroDivision" in str(ranking)
