"""For every code in docs/diagnostics.md, a call through the public API that fires it."""

import contextlib
import io
import json
import re
import tempfile
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import bambi
import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import pytest
from catalogue import FIELD, X, Y
from helpers import Y as FIVE
from helpers import as_idata, codes, mean_draws, mean_model, null_model, wave
from problems import PROBLEMS, hard

import bayespp as bp
from bayespp._cli.commands import main

pytestmark = pytest.mark.filterwarnings("ignore::bayespp.InferenceWarning")


def built(build):
    with pm.Model() as model:
        build()
    return model


def on_a_small_budget(problem):
    """No scan, the fewest particles, and few evaluations, so that a hard problem fails soon."""
    with (
        mock.patch("bayespp._pymc.engine.request._MOST_EVALUATIONS", 2e5),
        mock.patch("bayespp._pymc.engine.problem.probe", return_value=None),
    ):
        return bp.evidence(problem[0], options={"particles": 100})


def out_of_time():
    with mock.patch("bayespp._pymc.engine.request._TEMPERING_WORK", 1e7):
        return known("sine, degree 3")


def known(name, method="smc"):
    return bp.evidence(PROBLEMS[name]()[0], method)


def point(method, build):
    return bp.fit(built(build), method)


def coin(wins, alpha):
    return lambda: pm.Binomial("y", 10, pm.Beta("p", alpha, alpha), observed=wins)


def imported(**draws):
    return bp.from_idata(mean_model(), mean_draws(**draws))


def with_statistic(name, count):
    idata = mean_draws()
    flags = idata.posterior["mu"].copy(data=np.arange(4000).reshape(4, -1) < count)
    idata["sample_stats"] = flags.to_dataset(name=name)
    return bp.from_idata(mean_model(), idata)


def never_settling():
    """One round has none to agree with."""
    with mock.patch("bayespp._numerics.smc.bridging._MOST_ROUNDS", 1):
        return bp.evidence(mean_model(), "smc")


def on_the_side_of_the_prior():
    """The draws take the data for noise, though a mode that believes them is far heavier."""
    y = 100 + np.resize(FIVE, 40)
    model = built(lambda: pm.Cauchy("y", pm.Normal("a", 0, 5), 1, observed=y))
    return bp.from_idata(model, as_idata(a=np.random.default_rng(0).normal(27.5, 6.3, (4, 1000))))


def one_of_two_modes():
    model = built(lambda: pm.Normal("y", abs(pm.Normal("a", 0, 10)), 0.1, observed=3.0))
    return bp.from_idata(model, as_idata(a=np.random.default_rng(0).normal(3, 0.1, (4, 1000))))


def select(extra_lines, header="id,x,y", x=X):
    rows = "".join(f"a,{x},{y}\n" for x, y in zip(x, Y, strict=True))
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()) as out:
        (path := Path(folder, "data.csv")).write_text(f"{header}\n" + rows + extra_lines)
        main(["select", str(path), "--x=x", "--y=y", "--json"])
    answer = json.loads(out.getvalue())
    diagnostics = [SimpleNamespace(**item) for item in answer["diagnostics"]]
    return SimpleNamespace(diagnostics=diagnostics, reliable=answer["reliable"])


def rare_state():
    pm.Normal("y", 0, 1 + 2 * pm.Bernoulli("h", 0.5), observed=np.r_[np.zeros(9), 12])


def close_walk():
    """Each of many rows pins its own level, and the levels are not independent."""
    level = pm.GaussianRandomWalk("level", init_dist=pm.Normal.dist(), shape=60)
    pm.Normal("y", level, 0.01, observed=np.zeros(60))


def outliers():
    pm.Normal("y", pm.Normal("mu"), 1, observed=np.repeat([0, 60], 30))


def basis():
    gp = pm.gp.HSGP(m=[5], c=2, cov_func=pm.gp.cov.ExpQuad(1, 1))
    pm.Normal("y", gp.prior("f", pm.Data("x", X[:, None])), observed=Y)


def sites():
    pm.modelcontext(None).add_coord("site", [1, 2])
    pm.Normal("y", pm.Normal("a", dims="site")[pm.Data("index", [0, 1, 1, 0, 1])], observed=FIVE)


def many_steps():
    model = built(lambda: pm.Poisson("y", pm.Gamma("a", 2, 1, shape=3), observed=[1, 2, 0]))
    return bp.fit(model, "smc", options={"particles": 1000}).forecast(10_000)


def centred_hierarchy():
    theta = pm.Normal("theta", pm.Normal("mu"), pm.HalfNormal("tau"), shape=5)
    pm.Normal("y", theta, 0.1, observed=FIVE)


def cliff():
    """The density rises to a point at which it drops, so that it has no highest value."""
    x = pm.Normal("x", 3, initval=0.0)
    pm.Potential("drop", pt.switch(x < 1, 0, -10))


def counts_and_numbers():
    y = [1, 0, 2]
    as_counts = built(lambda: pm.Poisson("y", 1, observed=y))
    return bp.compare([as_counts, built(lambda: pm.Normal("y", 9, observed=y))])


def known_variance(sd):
    return bp.models.normal_known_variance(FIVE, 1, 0, sd)


def coins(*chances):
    return [bp.models.hypotheses({"h": 1}, {"h": chance}) for chance in chances]


def rival_sets():
    """Either set of columns explains y, and a part of a set explains nothing."""
    rng = np.random.default_rng(0)
    y, table = rng.normal(size=300), {}
    for name in "ab":
        parts = 300 * rng.normal(size=(4, 300))
        parts[-1] = y + rng.normal(0, 1e-3, 300) - parts[:-1].sum(axis=0)
        table |= {f"{name}{i}": part for i, part in enumerate(parts)}
    return table | {"y": y}


def wide_table(rows, columns):
    values = np.random.default_rng(0).normal(size=(rows, columns))
    return pd.DataFrame(values[:, 1:]).add_prefix("x").assign(y=9 * values[:, 1] + values[:, 0])


def crossed_slopes():
    person, task = np.arange(96) // 8, np.arange(96) % 2
    y = np.sin(person) * (task - 0.5) + np.resize(Y, 96) / 20
    return {"id": person, "task": task.astype(str), "y": y}


WAVE = np.linspace(0, 1, 100)
DOUBTS = {
    # The sampler's own, on real models
    "missed-mass": on_the_side_of_the_prior,
    "poor-overlap": lambda: on_a_small_budget(hard.comb()),
    "tolerance": lambda: on_a_small_budget(hard.comb()),
    "poor-mixing": lambda: on_a_small_budget(hard.password(30, 60)),
    "not-settled": never_settling,
    "unsearched": lambda: bp.fit(
        wave(prior=pm.Flat)[0], "map", options={"start": {"frequency": 7}}
    ),
    "out-of-budget": out_of_time,
    "cross-check": lambda: bp.evidence(one_of_two_modes()),
    "rounded-away": lambda: bp.evidence(built(coin(10, 0.05))),
    "not-gaussian": lambda: known("eight schools", "laplace"),
    "lead-within-error": lambda: bp.compare([bp.evidence(mean_model())] * 2),
    "misfit": lambda: bp.select_polynomial(WAVE, np.sin(9 * WAVE), 1),
    "pareto-k": lambda: bp.cross_validate(built(close_walk), method="smc"),
    "far-in-tail": lambda: bp.cross_validate(
        built(outliers), folds=[0] * 30 + [1] * 30, method="smc"
    ),
    "basis-boundary": lambda: point("map", basis).predict([[9.0]]),
    "incomplete": lambda: bp.compare(
        [null_model(), built(lambda: pm.Normal("y", pt.log(pm.Normal("a")), observed=FIVE))]
    ),
    "chains-disagree": lambda: bp.select_terms("y ~ .", rival_sets(), search=True, tolerance=1),
    "better-degree": lambda: bp.select_polynomial(WAVE, np.sin(40 * WAVE) + np.resize(Y, 100) / 9),
    "fill-value": lambda: select("b,0.5,-999\n"),
    "excess-zeros": lambda: bp.fit(
        bp.models.regression("y ~ 1", {"y": [0, 4, 5, 6] * 20}, likelihood="poisson")
    ),
    "overdispersion": lambda: bp.fit(
        bp.models.regression("y ~ 1", {"y": [0, 30] * 10}, likelihood="poisson")
    ),
    "error-bars": lambda: bp.fit(bp.models.polynomial(np.arange(len(Y)), Y, 0, noise_sd=0.01)),
    "outlier": lambda: bp.t_test(np.r_[Y, 1000]),
    "mixed-scales": lambda: bp.compare(
        [bp.models.polynomial(np.sin(Y), Y, 1), bp.models.regression("y ~ x", {"x": Y**2, "y": Y})]
    ),
    "tied-values": lambda: bp.evidence(
        built(
            lambda: pm.Normal("y", pm.Normal("mu"), [0.001, 0.001, 1, 1], observed=[1.0, 1, 2, 3])
        )
    ),
    "missing-slope": lambda: bp.select_terms("y ~ task + (1 | id)", crossed_slopes()),
    "unequal-spreads": lambda: bp.t_test(20 * Y[:6], Y),
    "header-width": lambda: select("", "id,x,y,z"),
    "r-hat": lambda: imported(shift=np.array([[-0.7], [0.7], [0], [0]]), stretch=0.85),
    "low-ess": lambda: imported(shape=(2, 20)),
    "divergences": lambda: with_statistic("diverging", 100),
    "tree-depth": lambda: with_statistic("maxdepth_reached", 1000),
    "no-mode": lambda: point("map", coin(0, 0.5)),
    "undetermined": lambda: point(
        "ml", lambda: pm.Normal("y", pm.Normal("a") + pm.Normal("b"), observed=FIVE)
    ),
    "not-converged": lambda: point("map", cliff),
    "point-mass": lambda: point(
        "map", lambda: pm.Normal("y", pm.HurdleGamma("a", 0.5, 2, 2), observed=FIVE)
    ),
    "exact-fit": lambda: bp.fit(bp.models.polynomial(X, 1 + X, 1), "ml"),
    "stale-mode": lambda: bp.from_idata(
        mean_model(0.1), Path(__file__).parents[1] / "inference/format_1/map.nc"
    ),
    "mismatch": lambda: bp.check(imported(), reference={"mu": 2}),
    "too-few-draws": lambda: bp.check(imported(shape=(2, 100)), reference={"mu": 0.95}),
}
NOTES = {
    "slow-moves": lambda: on_a_small_budget(hard.comb()),
    "labellings": lambda: bp.evidence(hard.comb(2, 30, 0.3)[0]),
    "late-mode": lambda: bp.evidence(hard.needle()[0]),
    "unchecked": lambda: bp.evidence(imported(), cross_check=False),
    "zero-likelihood": lambda: known("upper limit"),
    "prior-normalised": lambda: known("prior potential"),
    "improper-prior": lambda: bp.evidence(bp.models.polynomial(X, Y, 1)),
    "approximation": lambda: bp.evidence(mean_model(), "bic"),
    "not-batched": lambda: known("black box"),
    "no-gradient": lambda: known("black box"),
    "weak-lead": lambda: bp.compare(coins(0.4, 0.5)),
    "not-shown": lambda: bp.compare(coins(0.1, 0.5), beside="cv"),
    "not-checked": lambda: imported(shape=(2, 100)),
    "impossible-rows": lambda: bp.cross_validate(
        built(lambda: pm.Uniform("y", 0, 1.5, observed=FIVE))
    ),
    "unverified-data": lambda: bp.compare(coins(0.1, 0.5)),
    "mixed-measures": counts_and_numbers,
    "highest-degree": lambda: bp.select_polynomial(X, Y, 2),
    "degrees-left-out": lambda: bp.select_polynomial(np.arange(24) % 3, Y),
    "dropped-rows": lambda: select("b,0.5,\n"),
    "skipped-lines": lambda: select("# the end\n"),
    "missing-main-effect": lambda: bp.fit(bp.models.regression("y ~ dose:site", FIELD)),
    "empty-cells": lambda: bp.marginal_means(
        bp.fit(bp.models.regression("y ~ site * kind", FIELD.assign(kind=list("aaab") * 6))), "site"
    ),
    "one-trial": lambda: bp.fit(
        bp.models.regression("p(count, n) ~ dose", FIELD.assign(n=30), likelihood="binomial"), "map"
    ).predict([0]),
    "sizes-left-out": lambda: bp.select_terms("y ~ .", wide_table(8, 10)),
    "screened": lambda: bp.select_terms("y ~ .", wide_table(24, 9).assign(site=FIELD.site)),
    "typical-error": lambda: bp.fit(bp.models.polynomial(X, Y, 1, noise_sd=X + 2)).predict([0]),
    "verdict-flips": lambda: bp.prior_sensitivity(known_variance, [1, 1e4], known_variance(1e-6)),
    "local-mode": lambda: point("map", centred_hierarchy),
    "several-modes": lambda: bp.fit(PROBLEMS["signs"]()[0], "map"),
    "find-map-stopped": lambda: bp.fit(
        mean_model(), "map", options={"maxeval": 1, "initvals": {"mu": 30}}
    ),
    "elapsed-times": lambda: select("", x=[f"0:{k:02}:10" for k in range(24)]),
    "on-boundary": lambda: point("ml", coin(0, 2)),
    "kink": lambda: point("map", lambda: pm.Normal("y", pm.Laplace("p", 0, 0.1), observed=FIVE)),
    "not-in-likelihood": lambda: point("ml", centred_hierarchy),
    "simulated-moments": lambda: point(
        "map", lambda: pm.TruncatedNormal("y", pm.Normal("mu"), lower=0, observed=FIVE)
    ).predict(),
    "prior-conflict": lambda: bp.evidence(mean_model(0.1, FIVE + 20)),
    "unstable-moments": lambda: point(
        "map", lambda: pm.Cauchy("y", pm.Normal("m"), 1, observed=FIVE)
    ).predict(),
    "refitted": lambda: bp.cross_validate(built(rare_state)),
    "position-not-label": lambda: point("map", sites).predict({"index": [1]}),
    "thinned-draws": many_steps,
    "automatic-priors": lambda: bp.evidence(bambi.Model("y ~ 1", pd.DataFrame({"y": Y}))),
    "extrapolation": lambda: bp.fit(bp.models.polynomial(X, Y, 2)).predict([9]),
    "few-knots": lambda: bp.fit(
        bp.models.regression("y ~ s(x, k=8)", {"x": X, "y": np.sin(10 * X) + Y / 99})
    ),
    "no-prediction": lambda: bp.map_vs_posterior(bp.fit(PROBLEMS["potential only"]()[0], "smc")),
}


@pytest.mark.parametrize("code", DOUBTS)
@pytest.mark.slow
def test_a_doubt_fires(code):
    result = DOUBTS[code]()
    assert code in codes(result, "doubt")
    assert not result.reliable


@pytest.mark.parametrize("code", NOTES)
@pytest.mark.slow
def test_a_note_fires(code):
    assert code in codes(NOTES[code](), "note")


def test_the_codes_that_are_documented_raised_and_fired_are_the_same():
    root = Path(__file__).parents[2]
    source = "".join(path.read_text() for path in root.glob("bayespp/**/*.py"))
    raised = set(re.findall(r'(?:note|doubt|graded)\)?\(\s*"([a-z-]+)"', source))
    lines = (root / "docs/diagnostics.md").read_text().splitlines()
    cells = "".join(line.split("|")[1] for line in lines if line.startswith("| `"))
    assert set(re.findall(r"`([a-z-]+)`", cells)) == raised == {*DOUBTS, *NOTES}
