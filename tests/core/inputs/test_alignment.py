"""pandas labels bind, in every argument that has a value for each row."""

import numpy as np
import pandas as pd
import pytest
from catalogue import FIELD, SICK
from hypothesis import given, settings
from hypothesis import strategies as st

import bayespp as bp
from bayespp import models

ROWS = FIELD.assign(sd=np.linspace(0.2, 0.9, 24), trials=FIELD["count"] + np.arange(24), sick=SICK)
ROWS["after"] = ROWS.y + np.cos(np.arange(24))
ROWS.index = np.arange(24)  # labels of its own, and no fresh range
LINE = models.linear_regression(ROWS[["dose", "sd"]], ROWS.y)
QUICK = settings(max_examples=4, deadline=None, derandomize=True, database=None)


def evidence(model):
    return bp.evidence(model).log_evidence


def gapped():
    return models.regression("y ~ dose", ROWS.assign(y=ROWS.y.mask(ROWS.index == 3)))


def chances(other):
    low = ROWS.sd / 2
    return {"no": 1 - low, "yes": other.sd / 2}


# Each takes some columns from `other`, which has the same rows in any order.
CALLS = {
    "x": lambda other: evidence(models.polynomial(other.dose, ROWS.y, 2)),
    "error bars": lambda other: evidence(
        models.polynomial(ROWS.dose, ROWS.y, 2, noise_sd=other.sd)
    ),
    "a table": lambda other: evidence(models.linear_regression(other[["dose", "site"]], ROWS.y)),
    "columns": lambda other: evidence(
        models.linear_regression({"a": ROWS.sd, "b": other.dose}, ROWS.y)
    ),
    "a formula": lambda other: evidence(models.regression("y ~ x", {"y": ROWS.y, "x": other.dose})),
    "all the rows": lambda other: evidence(models.regression("y ~ dose + (1 | plot)", other)),
    "trials": lambda other: evidence(models.beta_binomial(ROWS["count"], other.trials)),
    "exposure": lambda other: evidence(
        models.gamma_poisson(ROWS["count"], 1, 1, exposure=other.sd)
    ),
    "examples": lambda other: evidence(models.version_space(ROWS[["site"]], other.sick, noise=0.2)),
    "pairs": lambda other: bp.t_test(ROWS.y, other.after, paired=True).weights["effect"],
    "groups": lambda other: bp.cross_validate(LINE, groups=other["plot"]).elpd,
    "folds": lambda other: bp.cross_validate(LINE, folds=other["plot"]).elpd,
    "strata": lambda other: bp.cross_validate(LINE, folds=3, stratify=other.site).elpd,
    "groups of dropped rows": lambda other: bp.cross_validate(gapped(), groups=other["plot"]).elpd,
    "degrees": lambda other: (
        bp.select_polynomial(ROWS.dose, ROWS.y, 2, by="cv", groups=other["plot"]).scores[2].elpd
    ),
    "a query": lambda other: bp.fit(LINE).predict({"dose": ROWS.dose, "sd": other.sd}).mean,
    "held-out targets": lambda other: bp.fit(LINE).predict(ROWS).log_prob(other.y),
    "training targets": lambda other: bp.fit(LINE).predict().log_prob(other.y),
    "probabilities": lambda other: bp.decide(chances(other)).risk,
    "calibration": lambda other: (
        bp.plots.calibration(chances(ROWS), other.sick).axes[0].lines[1].get_ydata()
    ),
}


@pytest.mark.filterwarnings("ignore::bayespp.InferenceWarning")
@pytest.mark.parametrize("name", CALLS)
@QUICK
@given(order=st.permutations(range(24)))
def test_shuffling_labelled_rows_changes_nothing(name, order):
    assert CALLS[name](ROWS.iloc[order]) == pytest.approx(CALLS[name](ROWS), rel=1e-6)


def test_slices_with_no_label_in_common_pair_by_position():
    first, second = ROWS.y[:12], ROWS.y[12:]
    by_position = bp.t_test(first.to_numpy() - second.to_numpy())
    assert bp.t_test(first, second, paired=True).weights == by_position.weights


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bp.t_test(ROWS.y.drop(2), ROWS.after.drop(9), paired=True), "lacks the label 9"),
        (lambda: models.polynomial(ROWS.y[:-1], ROWS.y[1:], 1), "lacks the label 23"),
        (
            lambda: models.polynomial(
                ROWS.dose.set_axis([0, 1] * 12), ROWS.y.set_axis([1, 0] * 12), 1
            ),
            "repeat",
        ),
        (
            lambda: models.polynomial(ROWS.dose[::-1], ROWS.y, 1, noise_sd=ROWS.sd.to_numpy()),
            "either",
        ),
    ],
)
def test_what_cannot_be_matched_is_refused(call, message):
    with pytest.raises(bp.ModelError, match=message):
        call()


@pytest.mark.parametrize("dtype", [float, np.float32])
@pytest.mark.parametrize("shift", [0, 0.3])
def test_rounding_error_is_no_effect(dtype, shift):
    mm = np.random.default_rng(1).normal(72, 9, 30).round(1).astype(dtype)
    with pytest.raises(bp.ModelError, match="rounding error"):
        bp.t_test(mm * 0.1 + shift, mm / 10, paired=True)


def test_nor_is_it_a_predictor():
    table = pd.DataFrame({"y": ROWS.y, "a": ROWS.y * 0.1, "b": ROWS.y / 10})
    for term in ("I(a - b)", "I(a / b)"):
        with pytest.raises(bp.ModelError, match="constant"):
            models.regression(f"y ~ {term}", table)


def test_one_row_as_a_series_goes_by_its_labels():
    fit = bp.fit(
        models.linear_regression({"u": [1, 2, 4, 3, 7], "v": [2, 1, 1, 5, 3]}, [1, 3, 4, 2, 8])
    )
    assert fit.predict(pd.Series({"v": 1, "u": 6})).mean == pytest.approx(
        fit.predict([[6, 1]]).mean
    )
    with pytest.raises(bp.ModelError, match="no column 'u'"):
        fit.predict(pd.Series({"v": 1, "w": 6}))


SHUFFLED = pd.DataFrame(
    {"u": np.arange(20.0), "y": np.arange(20.0) + np.cos(np.arange(20))}
).sample(frac=1, random_state=0)


def test_a_fresh_index_beside_a_shuffle_is_refused():
    fresh = SHUFFLED.reset_index(drop=True)
    for x, y in ((fresh, SHUFFLED), (SHUFFLED, fresh)):
        with pytest.raises(bp.ModelError, match="fresh"):
            bp.models.linear_regression(x[["u"]], y["y"])


def test_a_table_for_each_row_keeps_the_index_of_its_query():
    fit = bp.fit(bp.models.regression("y ~ u", SHUFFLED))
    for prediction in (fit.predict(), fit.predict(SHUFFLED)):
        assert prediction.table["mean"].sort_index().is_monotonic_increasing
        assert bp.decide(prediction, "squared").table.index.equals(SHUFFLED.index)


@pytest.mark.parametrize("kind", [tuple, list])
def test_a_mask_holds_inside_a_sequence(kind):
    x = kind([np.ma.masked_equal(SHUFFLED.u.to_numpy(), 3), np.ones(20)])
    with pytest.raises(bp.ModelError, match="is nan"):
        bp.models.curve("a * x[0] + x[1]", x, SHUFFLED.y.to_numpy(), {"a": (0, 2)})
