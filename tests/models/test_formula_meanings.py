"""R's syntax has R's meaning, or is refused. The reference is formulaic's own matrices."""

import itertools

import formulaic
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import interpolate, linalg

import bayespp as bp
from bayespp.models import regression

RNG = np.random.default_rng(4)
DATA = pd.DataFrame(list(itertools.product("pqr", "uv", "kl", range(8))), columns=[*"abc", "id"])
DATA[["x", "z"]] = RNG.normal(3, 1, (len(DATA), 2))
DATA["y"] = DATA.x * (DATA.a == "p") + DATA.id + RNG.normal(size=len(DATA))


def columns(formula, data=DATA):
    design = regression(formula, data)._family.design
    return np.c_[np.ones(len(data)), design.columns(design.table)]


def assert_same_span(ours, theirs):
    first, second = linalg.orth(ours, 1e-9), linalg.orth(np.asarray(theirs, float), 1e-9)
    assert first.shape == second.shape == ours.shape
    assert first @ (first.T @ second) == pytest.approx(second, abs=1e-7)


def generated(rng, depth):
    if not depth:
        return rng.choice(list("abcxz"))
    left, right = (generated(rng, rng.integers(depth)) for _ in range(2))
    return f"({left} {rng.choice(list('++:*/'))} {right})"


def test_generated_formulas_span_what_formulaic_does():
    rng, refused = np.random.default_rng(0), 0
    for _ in range(200):
        terms = f"{generated(rng, 3)} + {generated(rng, 1)}"
        try:
            ours = columns(f"y ~ {terms}")
        except bp.ModelError as error:
            refused += 1
            if "as a term of its own" not in str(error):
                raise
            continue
        assert_same_span(ours, formulaic.model_matrix(terms, DATA))
    assert refused < 40


@pytest.mark.parametrize("terms", ["a / x", "a / b / x", "a:b + a:b:x", "a:x", "x + a:x:z + a * z"])
def test_the_effects_add_up_to_the_prediction(terms):
    fit, row = bp.fit(regression(f"y ~ {terms}", DATA)), {"a": "q", "b": "v", "x": 7.0, "z": -2.0}
    total = fit.mean["Intercept"]
    for name in set(fit.mean) - {"Intercept", "sigma"}:
        factors, numbers = ([v for v in name.split(":") if v in kind] for kind in ("ab", "xz"))
        effect = np.asarray(fit.mean[name])[(1,) * len(factors)]
        total += effect * np.prod([row[v] for v in numbers])
    assert fit.predict(row).mean == pytest.approx([total])


def test_a_slash_gives_each_level_its_own_slope():
    slopes = [np.polyfit(part.x, part.y - part.id, 1)[0] for _, part in DATA.groupby("a")]
    fit = bp.fit(regression("I(y - id) ~ a / x", DATA))
    shrinkage = fit.mean["a:x"][0] / slopes[0]  # which the g-prior shares among the slopes
    assert 0.8 < shrinkage < 1
    assert fit.mean["a:x"] == pytest.approx(shrinkage * np.array(slopes), abs=0.01)
    assert set(bp.select_terms("y ~ a / x", DATA).weights) == {"1", "a", "a + a:x"}
    assert_same_span(columns("y ~ x %in% a"), formulaic.model_matrix("x:a", DATA))


def test_a_factor_by_group_keeps_the_levels_of_the_groups():
    with_zero, plain = (regression(f"y ~ b + ({t} | id)", DATA) for t in ("0 + b", "b"))
    assert bp.evidence(with_zero).log_evidence == bp.evidence(plain).log_evidence
    assert "repeated-measures" in repr(plain)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ 0 + x + (1 | id)", "intercept"),
        ("y ~ x - 1 + (1 | id)", "intercept"),
        ("y ~ x + (0 | id)", "needs an effect"),
        ("y ~ x:z + a:x", "needs x as a term"),
        ("y ~ I(z > 3):x", "could be a factor"),
        ("y ~ x %in% (a + b)", "a:b:c"),
        ("y ~ a:b + a:c", "overlap"),
        ("y ~ x - offset(z)", "only be added"),
    ],
)
def test_what_would_mean_something_else_is_refused(formula, message):
    with pytest.raises(bp.ModelError, match=message):
        bp.select_terms(formula, DATA)


def test_the_knots_of_splines():
    assert_same_span(columns("y ~ bs(x, knots=[4, 2.5])"), columns("y ~ bs(x, knots=[2.5, 4])"))
    assert_same_span(columns("y ~ bs(x, knots=c(2.5, 4))"), columns("y ~ bs(x, knots=[2.5, 4])"))
    assert_same_span(columns("y ~ poly(x, 2, raw=TRUE)"), columns("y ~ x + I(x^2)"))
    tied = DATA.assign(x=DATA.x.round(1))
    knots = np.quantile(tied.x, np.linspace(0, 1, 5))  # as in R's ns
    natural = interpolate.CubicSpline(knots, np.eye(5), bc_type="natural")(tied.x)
    assert_same_span(columns("y ~ ns(x, df=4)", tied), natural)
    from_zero = np.c_[np.ones(len(tied)), natural[:, 1:] * tied[["z"]].to_numpy()]
    assert_same_span(columns("y ~ ns(x, df=4):z", tied), from_zero)


@pytest.mark.parametrize(
    "build",
    [
        lambda y: regression("y ~ x", {"y": y, "x": DATA.x}, likelihood="bernoulli"),
        lambda y: bp.models.logistic_regression(DATA.x, y),
    ],
)
def test_the_event_is_the_last_declared_class(build):
    labels = np.where(DATA.x + RNG.normal(size=len(DATA)) > 3, "case", "control")
    for order, sign in ((["control", "case"], 1), (["case", "control", "unused"], -1)):
        fit = bp.fit(build(pd.Series(pd.Categorical(labels, order))), "map")
        assert np.sign(fit.table["estimate"].iloc[1]) == sign
        assert f"event: {order[1]}" in str(fit).splitlines()[0]
        assert fit.to_dict()["event"] == order[1]


@pytest.mark.slow
def test_a_hypothesis_names_a_term_as_the_table_does():
    fit = bp.fit(regression("y ~ x + log(x) + C(id)", DATA), random_seed=0)
    for printed, quoted in (("log(x)", "`log(x)`"), ("C(id)[3]", "`C(id)`[3]")):
        one, other = (bp.hypothesis(fit, f"{x} > 0", random_seed=0) for x in (printed, quoted))
        assert one.posterior == other.posterior


def test_arms_as_binomial_rows():
    short = pd.DataFrame({"g": ["drug", "placebo"], "yes": [15, 7], "no": [15, 23]})
    long = pd.DataFrame(
        {"g": np.repeat(short.g, 30), "y": np.repeat([1, 0, 1, 0], [15, 15, 7, 23])}
    )
    found = bp.select_terms("cbind(yes, no) ~ g", short, likelihood="binomial")
    expected = bp.select_terms("y ~ g", long, likelihood="bernoulli")
    assert found.log_bayes_factor("g", "1") == pytest.approx(
        expected.log_bayes_factor("g", "1"), abs=0.03
    )
    assert "event: 1" in str(expected)


def test_long_numbers_keep_their_digits():
    long = DATA.assign(id=DATA.id + 10**18)
    assert len(bp.fit(regression("y ~ C(id)", long)).mean["C(id)"]) == 8
    with pytest.raises(bp.ModelError, match="dtype=str"):
        regression("y ~ (1 | id)", long.astype({"id": float}))


def test_groups_whose_joined_labels_look_alike():
    renamed = DATA.replace({"b": {"u": "1", "v": "1:2"}, "c": {"k": "2:3", "l": "3"}})
    assert len(bp.fit(regression("y ~ (1 | b:c)", renamed)).mean["1|b:c"]) == 4


NAMES = st.sampled_from(
    ["3.1", "3.10", "Aa", "aa", "NA", "None", "Total", "a:b", "1,5", "007", "7"]
)


@settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(st.lists(NAMES, min_size=8, max_size=8, unique=True))
def test_names_of_levels_and_unused_columns_do_not_matter(names):
    other = DATA.assign(
        id=[names[i] for i in DATA.id], a=DATA.a.map(dict(zip("pqr", names, strict=False)))
    )
    other = {**other, "unused": pd.Series([None] * 5)}
    for formula in ("y ~ a / b", "y ~ a / x + (1 | id)"):
        expected = bp.evidence(regression(formula, DATA)).log_evidence
        assert bp.evidence(regression(formula, other)).log_evidence == pytest.approx(
            expected, abs=1e-4
        )
