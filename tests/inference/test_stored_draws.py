from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray
from catalogue import EVERY, FIELD, FINITE, KINDS, PROPER, SICK, STORED, X, Y
from helpers import assert_right, codes, mean_evidence, mean_model

import bayespp as bp

pytestmark = pytest.mark.slow

FORMAT_1 = Path(__file__).with_name("format_1")
SHORT = {"options": {"draws": 150, "tune": 200, "chains": 2}}


@pytest.fixture
def restored(tmp_path):
    def through_a_file(fit, model):
        fit.idata.to_netcdf(tmp_path / "draws.nc")
        return bp.from_idata(model, tmp_path / "draws.nc")

    return through_a_file


@pytest.mark.parametrize("method", ["ml", "map", "laplace", "nuts", "smc"])
def test_every_fit_comes_back_for_prediction_and_evidence(restored, method):
    fit = bp.fit(mean_model(), method, random_seed=0)
    back = restored(fit, mean_model())
    assert back.predict().rule == fit.predict().rule
    assert np.allclose(back.predict().interval(), fit.predict().interval())
    assert codes(back) == codes(fit)
    assert_right(bp.evidence(back, random_seed=0), mean_evidence())
    if method not in ("nuts", "smc"):
        assert (back.method, back.point["mu"]) == (method, pytest.approx(fit.point["mu"]))


@pytest.mark.parametrize(
    "build", [*PROPER.values(), FINITE["version_space"], lambda: bp.models.polynomial(X, Y, 2)]
)
def test_closed_forms_come_back(restored, build):
    fit, point = (bp.fit(build(), method, random_seed=0) for method in ("exact", "ml"))
    for old, new, tolerance in (
        (fit, restored(fit, build()), 0.05),
        (point, restored(point, build()), 1e-9),
    ):
        before, after = old.predict(), new.predict()
        summary = "probs" if before.classes else "mean"
        assert getattr(after, summary) == pytest.approx(getattr(before, summary), abs=tolerance)


def test_a_doubt_survives_storage_and_other_data_are_refused(restored):
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("a") + pm.Normal("b") + 0 * pm.Normal("c"), observed=Y)
    with pytest.warns(bp.InferenceWarning):
        fit = bp.fit(model, "ml", random_seed=0)
    with pytest.warns(bp.InferenceWarning, match="undetermined"):
        assert not restored(fit, model).reliable
    with pytest.warns(bp.InferenceWarning, match="stale-mode"):
        bp.from_idata(mean_model(prior_sd=0.1), FORMAT_1 / "map.nc")
    with pytest.raises(bp.ModelError, match="other values"):
        restored(bp.fit(mean_model(), "map"), mean_model(y=np.zeros(5)))


@pytest.mark.filterwarnings("ignore::bayespp.InferenceWarning")
@pytest.mark.parametrize(
    ("name", "method", "draws", "reliable"),
    [("map", "map", 1, True), ("smc", "idata", 600, True), ("nuts", "idata", 80, False)],
)
def test_files_of_format_1_open_whole(name, method, draws, reliable):
    """Commit b70b2b3 wrote these, from fits of `mean_model()`."""
    path = FORMAT_1 / f"{name}.nc"
    fit, stored = bp.from_idata(mean_model(), path), xarray.load_datatree(path)
    assert (fit.method, fit.idata.posterior["mu"].size, fit.reliable) == (method, draws, reliable)
    assert fit.mean["mu"] == pytest.approx(stored.posterior["mu"].mean().item())
    assert set(fit.idata.children) == set(stored.children)


@pytest.mark.filterwarnings("ignore::bayespp.InferenceWarning")
@pytest.mark.parametrize(
    ("name", "formula", "change"),
    [
        ("groups", "y ~ x + a + (1 | id)", None),
        ("slopes", "y ~ x + (center(x) || id)", None),
        ("slopes", "y ~ x + (x | id)", r"\(center\(x\) \|\| id\)"),
        ("nested", "y ~ a / x", "a:x held the interaction alone"),
        ("knots", "y ~ bs(x, knots=[5, 3])", "other knots"),
        ("classes", "out ~ x", "the event was 'control'"),
    ],
)
def test_draws_of_a_formula_open_unless_it_was_misread(name, formula, change):
    """Commit 2daa59c wrote these."""
    path, likelihood = FORMAT_1 / f"{name}.nc", "bernoulli" if name == "classes" else "normal"
    model, stored = (
        bp.models.regression(formula, STORED, likelihood=likelihood),
        xarray.load_datatree(path),
    )
    if change:
        with pytest.raises(bp.ModelError, match=change):
            bp.from_idata(model, path)
        return
    means = bp.from_idata(model, path).mean
    for key in model._family.reported:
        draws = stored.posterior[key.replace("center(x)", "x")]
        assert means[key] == pytest.approx(draws.mean(("chain", "draw")).values)


@pytest.mark.parametrize("method", ["map", "laplace", "smc"])
def test_draws_of_a_slightly_other_prior_are_refused(restored, method):
    fit = bp.fit(mean_model(), method)
    with pytest.raises(bp.ModelError, match="not this model's"):
        restored(fit, mean_model(prior_sd=1.01))


def test_so_are_those_of_a_closed_form_however_they_are_thinned():
    idata = bp.fit(bp.models.polynomial(X, Y, 1, noise_sd=0.5)).idata.isel(draw=slice(500, None))
    assert bp.from_idata(bp.models.polynomial(X, Y, 1, noise_sd=0.5), idata).reliable
    with pytest.raises(bp.ModelError, match="not this model's"):
        bp.from_idata(bp.models.polynomial(X, Y, 1, noise_sd=0.51), idata)


def test_an_ml_estimate_does_not_depend_on_the_prior(restored):
    fit = bp.fit(mean_model(), "ml")
    assert restored(fit, mean_model(prior_sd=9)).point == pytest.approx(fit.point)


DAYS = pd.date_range("2024-02-28", periods=3)
LABELS = {
    "dates": list(DAYS.date),
    "time zone": DAYS.tz_localize("Asia/Tokyo"),
    "periods": DAYS.to_period("D"),
    "intervals": pd.interval_range(0, 3),
    "pairs": pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 1)]),
}


@pytest.mark.parametrize("method", ["smc", "nuts"])
def test_draws_with_any_kind_of_label_can_be_stored(restored, method):
    with pm.Model(coords=LABELS) as model:
        for name in LABELS:
            pm.Normal(
                f"y of {name}", pm.Normal(f"by {name}", dims=name), observed=[0, 2, 4], dims=name
            )
    back = restored(bp.fit(model, method, random_seed=0), model)
    assert back.mean["by pairs"] == pytest.approx([0, 1, 2], abs=0.1)
    assert back.idata.posterior["by dates"].sel(dates="2024-02-29").mean() == pytest.approx(
        1, abs=0.1
    )
    assert list(back.idata.posterior["periods"].values) == [
        "2024-02-28",
        "2024-02-29",
        "2024-03-01",
    ]


@pytest.mark.filterwarnings("ignore::bayespp.InferenceWarning")
def test_ordinal_draws_of_version_0_1_open():
    """Commit 08e83be wrote these, with the density of its variables in the wrong order."""
    rows, path = STORED.assign(rank=np.digitize(STORED.y, [1.2, 2.8])), FORMAT_1 / "ordinal.nc"
    fit = bp.from_idata(bp.models.regression("rank ~ x", rows, likelihood="ordinal"), path)
    assert fit.mean["x"] == pytest.approx(xarray.load_datatree(path).posterior["x"].mean().item())
    other = bp.models.regression("rank ~ x", rows, likelihood="ordinal", prior_scale=0.3)
    with pytest.raises(bp.ModelError, match="not this model's"):
        bp.from_idata(other, path)


def every_likelihood():
    rows = FIELD.assign(rank=np.unique(KINDS, return_inverse=True)[1], sick=SICK, trials=12)
    responses = {"normal": "y", "student-t": "y", "poisson": "count", "bernoulli": "sick"}
    priors = {"a": (0, 0.5), "b": (0.01, 0.5)}
    for likelihood, y in responses.items():
        own = {"likelihood": likelihood}
        yield f"polynomial, {likelihood}", partial(bp.models.polynomial, X, rows[y], 1, **own)
        yield (
            f"curve, {likelihood}",
            partial(bp.models.curve, "a + b * x**2", X, rows[y], priors, **own),
        )
    responses |= {"negative-binomial": "count", "binomial": "p(count, trials)", "ordinal": "rank"}
    for likelihood, y in responses.items():
        formula = f"{y} ~ dose + site + (1 | plot)"
        yield (
            f"groups, {likelihood}",
            partial(bp.models.regression, formula, rows, likelihood=likelihood),
        )
    yield (
        "from_likelihood",
        partial(bp.models.from_likelihood, lambda a, b: -((a - b) ** 2), priors),
    )


MODELS = EVERY | dict(every_likelihood())


@pytest.mark.filterwarnings("ignore::bayespp.InferenceWarning")
@pytest.mark.parametrize("name", MODELS)
def test_every_model_is_stored_and_opened_under_every_method(restored, name, monkeypatch):
    # The search for missed modes is the slow part, and has tests of its own.
    monkeypatch.setattr("bayespp._inference.imported.check_posterior", lambda *_: [])
    opened = []
    # NUTS stores every model in the same way, and must compile each.
    for method in ["auto", "ml", "map", "laplace", "smc", *["nuts"] * ("ordinal" in name)]:
        try:
            fit = bp.fit(MODELS[name](), method, random_seed=0, **{"nuts": SHORT}.get(method, {}))
        except bp.ModelError:  # such as Laplace's method on a discrete variable
            continue
        stored, back = fit.idata.posterior, restored(fit, MODELS[name]()).idata.posterior
        for key in set(stored) & set(fit.mean):
            np.testing.assert_array_equal(back[key], stored[key])
        opened.append(method)
    assert {"auto", "map"} <= set(opened)
    assert len(opened) >= (3 if name in FINITE else 4)


@pytest.mark.parametrize("name", ["draw", "chain"])
def test_a_name_that_the_draws_would_lose_is_refused(name):
    with pytest.raises(bp.ModelError, match="axis of the draws"):
        bp.models.curve(f"{name} * x", X, Y, {name: (0, 1)})
