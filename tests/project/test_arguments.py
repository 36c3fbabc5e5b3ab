"""Every public keyword takes effect or is refused, whatever kind of subject it comes with."""

import inspect
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from catalogue import COUNTS, DAYS, FIELD, KINDS, RULES, SICK, TABLE, X, Y
from helpers import mean_model
from scipy import stats

import bayespp as bp
from bayespp import models

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::bayespp.InferenceWarning")]

# These say only how to work, so they are accepted even where no work needs them.
HOW_TO_WORK = {"random_seed", "tolerance", "progressbar", "executor", "checkpoint"}
LINES = [models.polynomial(X, Y, degree) for degree in (1, 2)]
GROUPED = models.regression("y ~ dose + (1 | plot)", FIELD)
NEW_GROUP = {"dose": 0.5, "plot": "unseen"}
CHANCES = [[0.9, 0.1], [0.45, 0.55], [0.2, 0.8]]
COIN = models.beta_binomial(7, 10)


@cache
def sampled():
    return bp.fit(mean_model(), "smc")


def with_roles():
    with pm.Model() as model:
        mean = pm.Flat("a") + pm.Data("x", X)
        pm.Normal("y", mean, observed=Y)
        pm.Potential("pull", -(mean.sum() ** 2))
    return model


def known_noise(sd):
    return models.normal_known_variance(Y, 1, 0, sd)


def of_functions(**given):
    return partial(models.hypotheses, "uniform", RULES, examples=[2, 4], **given)


# For each public function, a call of it on each kind of subject.
CALLS = {
    "Model": lambda: [partial(bp.Model, with_roles())],
    "check": lambda: [partial(bp.check, bp.fit(COIN, "smc"))],
    "compare": lambda: [
        partial(bp.compare, LINES),
        partial(bp.compare, LINES, by="cv"),
        partial(bp.compare, list(map(bp.evidence, LINES))),
        partial(bp.compare, list(map(bp.cross_validate, LINES)), by="cv"),
    ],
    "cross_validate": lambda: [partial(bp.cross_validate, x) for x in (LINES[0], sampled())],
    "decide": lambda: [
        partial(bp.decide, CHANCES),
        partial(bp.decide, bp.fit(LINES[0]).predict([0]), loss="squared"),
    ],
    "learning_curve": lambda: [partial(bp.learning_curve, LINES[0], random_seed=0)],
    "load": lambda: [partial(bp.load, Path(__file__).parents[1] / "storage/format_1/degrees.nc")],
    "evidence": lambda: [partial(bp.evidence, x) for x in (COIN, mean_model(), sampled())],
    "fit": lambda: [partial(bp.fit, COIN), partial(bp.fit, mean_model(), method="map")],
    "map_vs_posterior": lambda: [partial(bp.map_vs_posterior, sampled())],
    "mdl": lambda: [partial(bp.mdl, x) for x in (COIN, sampled())],
    "prior_sensitivity": lambda: [
        partial(bp.prior_sensitivity, known_noise, settings=[1, 2], rival=known_noise(0.1)),
        partial(bp.prior_sensitivity, bp.t_test(Y), settings=[1, 2]),
    ],
    "select_polynomial": lambda: [
        partial(bp.select_polynomial, X, Y, max_degree=1, by=by) for by in ("evidence", "cv")
    ],
    "select_terms": lambda: [partial(bp.select_terms, "count ~ dose + y", FIELD)],
    "t_test": lambda: [partial(bp.t_test, Y), partial(bp.t_test, Y, y=X)],
    "correlation_test": lambda: [partial(bp.correlation_test, X, Y)],
    "proportion_test": lambda: [partial(bp.proportion_test, 7, 10)],
    "contingency_test": lambda: [partial(bp.contingency_test, [[3, 9], [8, 5]])],
    "marginal_means": lambda: [
        partial(bp.marginal_means, bp.fit(models.regression("y ~ site * dose", FIELD)), "site")
    ],
    "curve": lambda: [partial(models.curve, "a + x", X, COUNTS, {"a": (1, 9)})],
    "from_likelihood": lambda: [partial(models.from_likelihood, lambda a: -a, {"a": (1, 9)})],
    "Fit.summary": lambda: [bp.fit(COIN).summary],
    "Fit.predict": lambda: [
        partial(bp.fit(GROUPED).predict, inputs=x, random_seed=0) for x in (NEW_GROUP, FIELD[:2])
    ],
    "Fit.forecast": lambda: [
        partial(bp.fit(GROUPED).forecast, 1, inputs=x, random_seed=0)
        for x in (NEW_GROUP, FIELD[:1])
    ],
    "Fit.interval": lambda: [bp.fit(COIN).interval],
    "TermSelection.summary": lambda: [bp.select_terms("y ~ x", {"x": X, "y": Y}).summary],
    "Comparison.predict": lambda: [
        partial(bp.compare([GROUPED] * 2).predict, inputs=x) for x in (NEW_GROUP, FIELD[:2])
    ],
    "Comparison.forecast": lambda: [
        partial(bp.compare([GROUPED] * 2).forecast, 1, inputs=x) for x in (NEW_GROUP, FIELD[:1])
    ],
    "Prediction.interval": lambda: [bp.fit(LINES[0]).predict([0]).interval],
    "Prediction.sample": lambda: [partial(bp.fit(COIN).predict().sample, random_seed=0)],
    "beta_binomial": lambda: [
        partial(models.beta_binomial, 7, 10, **x) for x in ({}, {"alpha": 2, "beta": 2})
    ],
    "dirichlet_categorical": lambda: [partial(models.dirichlet_categorical, KINDS)],
    "gamma_poisson": lambda: [
        partial(models.gamma_poisson, COUNTS, **x) for x in ({}, {"alpha": 2, "beta": 2})
    ],
    "hypotheses": lambda: [
        partial(models.hypotheses, "uniform", {"a": 0.5, "b": 0.1}),
        of_functions(labels=[True, True]),
        of_functions(domain=range(12)),
    ],
    "linear_regression": lambda: [partial(models.linear_regression, TABLE, COUNTS)],
    "logistic_regression": lambda: [partial(models.logistic_regression, TABLE, SICK)],
    "normal_known_variance": lambda: [
        partial(models.normal_known_variance, Y, 1, **x)
        for x in ({}, {"prior_mean": 1, "prior_sd": 1})
    ],
    "normal_unknown_variance": lambda: [
        partial(models.normal_unknown_variance, Y, **x)
        for x in (
            {},
            dict.fromkeys(
                list(inspect.signature(models.normal_unknown_variance).parameters)[1:-1], 1
            ),
        )
    ],
    "polynomial": lambda: [partial(models.polynomial, X, COUNTS, 1)],
    "regression": lambda: [partial(models.regression, "count ~ dose", FIELD)],
    "softmax_regression": lambda: [partial(models.softmax_regression, TABLE, KINDS)],
    "version_space": lambda: [partial(models.version_space, DAYS, [1, 1, 0, 0, 1])],
    "calibration": lambda: [partial(bp.plots.calibration, CHANCES, [0, 0, 1])],
    "occam": lambda: [
        partial(bp.plots.occam, {"any": lambda k: models.beta_binomial(k, 3)}, range(4))
    ],
    "prediction": lambda: [partial(bp.plots.prediction, bp.fit(LINES[0]).predict([0, 1]))],
}
# Another value than any that the calls have, by keyword or by function and keyword.
VALUES = {
    **dict.fromkeys(["alpha", "beta", "prior_mean", "prior_sd", "prior_count", "prior_shape"], 3),
    **dict.fromkeys(["exposure", "noise_sd", "prior_scale", "mu", "draws", "folds"], 3),
    **dict.fromkeys(["bins", "horizon", "max_degree", "observed"], 2),
    **dict.fromkeys(
        ["joint", "log", "new_groups", "paired", "search", "splines", "stratify"], True
    ),
    **dict.fromkeys(["noise", "prob", "reject_cost"], 0.3),
    "actions": [0, 1],
    "sizes": [5],
    "model": COIN,
    "variable": "sigma",
    "variables": "q",
    "alternative": "less",
    "at": {"dose": 0.5},
    "equal_variance": False,
    "fixed": "rows",
    "marginal_means.by": "dose",
    "p": 0.2,
    "vectorized": True,
    "beside": "mdl",
    "by": "mdl",
    "classes": [1, 0],
    "cross_check": False,
    "dirichlet_categorical.classes": list("abcd"),
    "domain": range(20),
    "domains": {"sky": list("srcx")},
    "examples": [6, 10],
    "future": 4,
    "groups": FIELD["plot"],
    "held_out": (None, [0.5]),
    "improper": "a",
    "inputs": FIELD[5:6],
    "Model.inputs": "x",
    "keep": "dose",
    "labels": [True, False],
    "likelihood": "poisson",
    "select_polynomial.likelihood": "student-t",
    "loss": "absolute",
    "method": "smc",
    "cross_validate.method": "nuts",
    "model_prior": [1, 3],
    "select_terms.model_prior": "uniform",
    "of": "mean",
    "options": {"particels": 200},
    "potentials": {"pull": "prior"},
    "predictions": {"a": "up", "b": "down"},
    "prior": "haldane",
    "normal_known_variance.prior": "no such prior",
    "normal_unknown_variance.prior": "no such prior",
    "reference": {"p": stats.beta(2, 2)},
    "rival": known_noise(0.5),
    "rule": "gibbs",
    "settings": [1, 3],
    "target": "y",
    "using": "best",
    "x": [5, 9],
    "y": Y[::-1],
}


def keywords():
    functions = {name: getattr(x, name) for x in (bp, models) for name in x.__all__}
    for name, value in [*functions.items(), *((x, getattr(bp.plots, x)) for x in bp.plots.__all__)]:
        own = {name: value} if inspect.isfunction(value) or value is bp.Model else {}
        if inspect.isclass(value):
            methods = inspect.getmembers(value, inspect.isfunction)
            own |= {f"{name}.{k}": x for k, x in methods if k[0] != "_" and k in vars(value)}
        for key, function in own.items():
            for p in inspect.signature(function).parameters.values():
                if p.default is not p.empty and p.name not in HOW_TO_WORK:
                    yield key, p.name


def outcome(call):
    """All that a user could see of what the call gives."""
    try:
        found = call()
    except bp.ModelError:
        return None
    if isinstance(found, bp.Model):
        roles = found.target, found.inputs, dict(found.potentials), found.improper
        fit = bp.fit(found) if found._family.closed_form else None
        return str((found, roles, fit, fit and outcome(fit.predict)))
    if hasattr(found, "savefig"):
        found.canvas.draw()
        return bytes(found.canvas.buffer_rgba())
    with pd.option_context("display.max_rows", None), np.printoptions(threshold=10**6):
        return str((found, found.to_dict() if hasattr(found, "to_dict") else None))


@cache
def plain_calls(function):
    return [(call, outcome(call)) for call in CALLS[function]()]


@pytest.mark.parametrize(("function", "keyword"), sorted(keywords()))
def test_it_takes_effect_or_is_refused(function, keyword):
    value = VALUES.get(f"{function}.{keyword}", VALUES[keyword])
    calls = plain_calls(function)
    outcomes = [outcome(partial(call, **{keyword: value})) for call, _ in calls]
    for (call, plain), changed in zip(calls, outcomes, strict=True):
        is_needless = keyword == "new_groups" and plain and function != "map_vs_posterior"
        is_same_route = changed and f"'method': '{value}'" in str(plain)
        assert changed is None or changed != plain or is_needless or is_same_route, call
    assert outcomes != [plain for _, plain in calls]


def test_a_finished_score_follows_the_groups_that_are_asked_for():
    finished = [bp.cross_validate(model) for model in LINES]
    found, expected = (bp.compare(x, by="cv", groups=FIELD["plot"]) for x in (finished, LINES))
    assert found.table.equals(expected.table)


def test_the_method_that_is_named_is_the_one_that_runs():
    assert bp.cross_validate(sampled(), method="nuts").fit.method == "nuts"
    with pm.Model() as model:
        pm.Normal("y", pm.Poisson("k", 2), observed=[1.0, 2.0])
    with pytest.raises(bp.ModelError, match="NUTS needs"):
        bp.cross_validate(model, method="nuts")


@pytest.mark.parametrize("model", [models.polynomial(X, Y, 1, noise_sd=1.0), GROUPED])
def test_error_bars_in_a_query_need_a_model_that_has_them(model):
    with pytest.raises(bp.ModelError, match="no error bar for each point"):
        bp.fit(model).predict({"x": [2], "dose": [2], "plot": ["a"], "noise_sd": [100]})
