"""Bambi's models and traces, against Bambi's own predictions."""

import inspect
import pickle
import subprocess
import sys
import threading

import bambi as bmb
import cloudpickle
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from helpers import codes

import bayespp as bp

pytestmark = pytest.mark.slow
NEEDS_HSGP = pytest.mark.skipif(
    "drop_first" not in inspect.signature(pm.gp.HSGP).parameters,
    reason="Bambi 0.21 cannot build hsgp() with this PyMC",
)

rng = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        "x": rng.uniform(1, 5, 60),
        "kind": np.resize(["b", "a", "c"], 60),
        "site": np.repeat([11, 12, 13, 14, 15], 12),
        "n": rng.integers(8, 20, 60),
        "status": np.resize(["none", "none", "right", "none"], 60),
    }
)
DATA["y"] = 3 + DATA.x + (DATA.site - 13) + rng.normal(0, 0.5, 60)
DATA["k"] = rng.binomial(DATA.n, DATA.x / 7)
DATA["rest"] = DATA.n - DATA.k
DATA["share"] = (DATA.k + 1) / (DATA.n + 2)
DATA["answer"] = np.where(rng.random(60) < DATA.x / 6, "yes", "no")
DATA["grade"] = pd.cut(DATA.y, 3, labels=["low", "mid", "high"])
NEW = DATA.iloc[[40, 3, 17]].assign(x=[1.5, 4.0, 2.2], n=[5, 50, 9])


def bambis(model, fit, name):
    """What Bambi makes of our draws."""
    result = model.predict(fit.idata, data=NEW, inplace=False)
    group = next(
        result[g] for g in ("predictions", "posterior") if g in result and name in result[g]
    )
    return group[name].mean(("chain", "draw")).values


@pytest.mark.parametrize(
    ("formula", "family", "name", "factor"),
    [
        ("y ~ scale(x) * kind + bs(x, df=4):n", "gaussian", "mu", 1),
        ("y ~ 0 + kind + np.log(x)", "t", "mu", 1),
        ("y ~ x", "gamma", "mu", 1),
        pytest.param("y ~ hsgp(x, m=8, c=2)", "gaussian", "mu", 1, marks=NEEDS_HSGP),
        (bmb.Formula("y ~ x", "sigma ~ x"), "gaussian", "mu", 1),
        ("k ~ x + offset(np.log(n))", "poisson", "mu", 1),
        ("k ~ kind", "negativebinomial", "mu", 1),
        ("share ~ x", "beta", "mu", 1),
        ("p(k, n) ~ x", "binomial", "p", NEW.n.values),
        ("answer['yes'] ~ x", "bernoulli", "p", 1),
        ("c(k, rest) ~ x", "multinomial", "p", (NEW.k + NEW.rest).values[:, None]),
    ],
    ids=str,
)
def test_means_at_new_rows(formula, family, name, factor):
    link = {"gamma": "log"}.get(family)
    model = bmb.Model(formula, DATA, family=family, link=link)
    fit = bp.fit(model, "smc" if "hsgp" in str(formula) else "map", random_seed=0)
    assert not model.built
    model.build()
    assert fit.predict(NEW).mean == pytest.approx(factor * bambis(model, fit, name), rel=1e-6)


@pytest.mark.parametrize("family", ["categorical", "cumulative", "sratio"])
def test_classes_have_their_labels(family):
    model = bmb.Model("grade ~ x", DATA, family=family)
    fit = bp.fit(model, "map", random_seed=0)
    model.build()
    prediction = fit.predict(NEW)
    assert prediction.classes == ("low", "mid", "high")
    assert prediction.probs == pytest.approx(bambis(model, fit, "p"))


def test_yes_is_yes_whichever_level_bambi_models():
    prediction = bp.fit(bmb.Model("answer ~ 1", DATA, family="bernoulli"), "ml").predict(NEW)
    assert prediction.mean == pytest.approx(np.full(3, np.mean(DATA.answer == "yes")), abs=1e-5)


def test_a_new_observation_is_not_censored():
    fit = bp.fit(bmb.Model("censored(y, status) ~ x", DATA), "map")
    upper = fit.point["Intercept"] + fit.point["x"] * NEW.x.values + 1.6449 * fit.point["sigma"]
    assert fit.predict(NEW).interval().upper == pytest.approx(upper, abs=1e-3)


@pytest.fixture(scope="module")
def sampled():
    model = bmb.Model("y ~ x + (1 | site) + (0 + kind | site)", DATA)
    idata = model.fit(
        500, 300, chains=2, cores=1, random_seed=1, progressbar=False, target_accept=0.97
    )
    return model, idata, bp.from_idata(model, idata)


def test_the_default_trace(sampled):
    model, idata, fit = sampled
    assert "1|site_offset" not in idata.posterior
    assert fit.mean["Intercept"] == pytest.approx(float(idata.posterior["Intercept"].mean()))
    assert fit.predict(NEW).mean == pytest.approx(bambis(model, fit, "mu"))
    assert list(fit.table.index[:2]) == ["Intercept", "sigma"]
    assert bp.from_idata(model, fit.idata).mean["Intercept"] == fit.mean["Intercept"]
    bridge, smc = (bp.evidence(source, random_seed=0) for source in (fit, model))
    assert abs(bridge.log_evidence - smc.log_evidence) < 4 * np.hypot(bridge.mcse, smc.mcse) < 0.1
    assert "automatic-priors" in codes(bridge) & codes(smc)


def test_a_new_group(sampled):
    fit, query = sampled[2], {"x": 2, "kind": "b", "site": 99}
    with pytest.raises(bp.ModelError, match="new_groups"):
        fit.predict(query)
    draws = sampled[1].posterior
    curve = draws["Intercept"] + 2 * draws["x"]
    spreads = (
        draws["sigma"] ** 2 + draws["1|site_sigma"] ** 2 + draws["kind|site_sigma"][..., 0] ** 2
    )
    prediction = fit.predict(query, new_groups=True)
    assert prediction.mean[0] == pytest.approx(float(curve.mean()))
    assert prediction.sd[0] ** 2 == pytest.approx(float(curve.var() + spreads.mean()))


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (NEW.drop(columns="x"), "no column 'x'"),
        (NEW.assign(kind="z"), "not present in the original"),
        (NEW.assign(x=np.nan), "'x' has a missing value"),
        ([1, 2], "must be a DataFrame"),
    ],
)
def test_bad_inputs(sampled, inputs, message):
    with pytest.raises(bp.ModelError, match=message):
        sampled[2].predict(inputs)


def test_priors_of_ones_own_get_no_note():
    priors = {
        "Intercept": bmb.Prior("Normal", mu=0, sigma=9),
        "sigma": bmb.Prior("HalfNormal", sigma=3),
    }
    assert "automatic-priors" not in codes(
        bp.evidence(bmb.Model("y ~ 1", DATA, priors=priors), random_seed=0)
    )


def test_a_fit_can_go_to_a_worker_whatever_else_is_in_scope():
    scope = {"half": lambda x: x / 2, "lock": threading.Lock()}
    fit = bp.fit(bmb.Model("y ~ half(x)", DATA, extra_namespace=scope), "map")
    assert pickle.loads(cloudpickle.dumps(fit)).predict(NEW).mean == pytest.approx(
        fit.predict(NEW).mean
    )


def test_what_was_added_to_the_backend_is_not_dropped():
    model = bmb.Model("y ~ x", DATA)
    model.build()
    pm.Potential("extra", -(model.backend.model["x"] ** 2), model=model.backend.model)
    with pytest.raises(bp.ModelError, match="backend"):
        bp.fit(model, "map")


def test_bambi_is_not_imported_unasked():
    program = (
        "import sys, pymc as pm, bayespp as bp\n"
        "with pm.Model() as m: pm.Normal('y', pm.Normal('a'), observed=[1.0])\n"
        "bp.fit(m, 'map').predict(); assert 'bambi' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True).returncode == 0


SPREAD = {"1|site": bmb.Prior("Normal", mu=0, sigma=bmb.Prior("LogNormal", mu=0, sigma=0.3))}


@pytest.mark.parametrize("noncentered", [True, False])
def test_a_fitted_group_is_known_in_any_spelling(noncentered):
    data = DATA.astype({"site": float})
    fit = bp.fit(
        bmb.Model("y ~ x + (1 | site)", data, noncentered=noncentered, priors=SPREAD), "map"
    )
    line = fit.point["Intercept"] + 2 * fit.point["x"]
    found = fit.predict({"x": [2, 2, 2], "site": [11, "11", 99]}, new_groups=True).mean
    assert found == pytest.approx(line + fit.point["1|site"][0] * np.array([1, 1, 0]))


def test_a_transform_never_depends_on_the_query():
    fit = bp.fit(bmb.Model("y ~ I(x - np.mean(x))", DATA), "map")
    with pytest.raises(bp.ModelError, match="center"):
        fit.predict({"x": [5.0]})
    fit = bp.fit(bmb.Model("y ~ I(x - np.max(x))", DATA), "map")
    assert fit.predict(DATA[:2]).mean == pytest.approx(fit.predict().mean[:2])


def test_censored_training_rows_predict_as_they_do_in_a_query():
    fit = bp.fit(bmb.Model("censored(y, status) ~ x", DATA), "map")
    assert fit.predict().mean == pytest.approx(fit.predict(DATA).mean)


def test_sparse_dot_changes_nothing(monkeypatch):
    def predicted():
        fit = bp.fit(bmb.Model("y ~ x + (1 | site)", DATA, priors=SPREAD), "map")
        return fit.predict(NEW.assign(site=[11, 15, 99]), new_groups=True).table.to_numpy()

    usual = predicted()
    monkeypatch.setattr(bmb.config, "SPARSE_DOT", True)
    assert predicted() == pytest.approx(usual)
    assert bmb.config["SPARSE_DOT"]


def test_groups_are_matched_to_the_rows_that_bambi_kept():
    data = DATA.assign(x=DATA.x.mask(DATA.index == 7))
    fit = bp.fit(bmb.Model("y ~ x", data, dropna=True), "smc")
    assert fit.predict().log_prob(data.y.drop(7)[::-1]) == pytest.approx(
        fit.predict(data.drop(7)).log_prob(data.y.drop(7).to_numpy())
    )


def test_a_pymc_whose_hsgp_bambi_cannot_build(monkeypatch):
    monkeypatch.setattr(pm.gp, "HSGP", lambda m, L, cov_func: None)  # as from PyMC 6.5.1 on
    with pytest.raises(bp.ModelError, match=r"cannot build hsgp\(\) with PyMC"):
        bp.Model(bmb.Model("y ~ hsgp(x, m=8, c=2)", DATA))


def test_nuts_takes_a_term_with_a_comma():
    rows = pd.DataFrame({"x": np.linspace(0, 4, 30)}).assign(
        y=lambda t: t.x**2 + np.sin(9 * t.x) / 9
    )
    fit = bp.fit(bmb.Model("y ~ poly(x, 2)", rows), options={"chains": 2, "cores": 1})
    assert fit.idata["posterior"]["poly(x, 2)"].dims[-1] == "poly(x, 2)_dim"
    assert fit.predict(pd.DataFrame({"x": [1.0, 3]})).mean == pytest.approx([1, 9], abs=0.1)
