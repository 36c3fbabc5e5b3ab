"""`check`."""

import pytest
from helpers import Y, mean_draws, mean_evidence, mean_model
from scipy import stats

import bayespp as bp

EXACT = {"mu": stats.norm(Y.sum() / 6, 6**-0.5)}


def test_every_engine_is_checked_on_a_catalogue_model():
    result = bp.check(bp.models.normal_known_variance(Y, 1, 0, 2), random_seed=1)
    assert result.passed
    assert set(result.table["engine"]) == {"ml", "map", "nuts", "smc", "bridge"}
    assert {"median", "sd", "predictive mean", "log evidence"} <= set(result.table["statistic"])
    assert bp.plots.check(result).axes[0].get_title() == "Passed"


@pytest.mark.filterwarnings("ignore::bayespp.InferenceWarning")
def test_false_alarms_are_rare():
    model = mean_model()
    fits = (bp.from_idata(model, mean_draws(seed, (4, 250))) for seed in range(60))
    assert sum(not bp.check(fit, reference=EXACT).passed for fit in fits) <= 1


@pytest.mark.parametrize(
    ("draws", "code"),
    [
        ({"shift": 0.12}, "mismatch"),
        ({"stretch": 1.1}, "mismatch"),
        ({"shape": (2, 100)}, "too-few-draws"),
    ],
)
def test_what_does_not_pass(draws, code):
    fit = bp.from_idata(mean_model(), mean_draws(**draws))
    with pytest.warns(bp.InferenceWarning, match=code):
        assert not bp.check(fit, reference=EXACT).passed


def test_numbers_as_the_reference():
    model = mean_model()
    assert bp.check(bp.fit(model, "ml"), reference={"mu": Y.mean()}).passed
    score = bp.evidence(model, random_seed=1)
    assert bp.check(score, reference={"mu": Y.sum() / 6, "log_evidence": mean_evidence()}).passed
    with pytest.warns(bp.InferenceWarning, match="log evidence"):
        assert not bp.check(score, reference=mean_evidence() + 0.05).passed


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        (None, "no closed form"),
        ({"nu": 1}, "no variable"),
        ({"mu": [1, 2]}, "shape"),
        ({}, "no finite"),
        ({"mu": stats.beta}, "its parameters"),
    ],
)
def test_bad_references(reference, message):
    with pytest.raises(bp.ModelError, match=message):
        bp.check(bp.from_idata(mean_model(), mean_draws()), reference=reference)
