import bambi
import numpy as np
import pandas as pd
import pytest
from helpers import codes
from scipy import special

import bayespp as bp

_rng = np.random.default_rng(3)
# The cells are far from equal in size, so that marginal means differ from plain ones.
DATA = pd.DataFrame(
    {
        "a": np.repeat(list("pqrpqr"), [60, 20, 30, 20, 70, 40]),
        "b": np.repeat(["u", "v"], [110, 130]),
        "x": _rng.normal(5, 2, 240),
    }
)
_eta = DATA.a.map({"p": 0, "q": 1, "r": 1}) + 0.8 * (DATA.b == "v") + 0.2 * (DATA.x - 5)
DATA["y"] = _eta + _rng.normal(0, 0.2, 240)
DATA["count"] = _rng.poisson(3 * np.exp(_eta - 0.2 * (DATA.x - 5)))


def fitted(formula, **settings):
    return bp.fit(bp.models.regression(formula, DATA, **settings))


def test_other_levels_count_equally_and_numbers_stand_at_their_mean():
    design = np.c_[pd.get_dummies(DATA.a), (DATA.b == "v") - 0.5, DATA.x - DATA.x.mean()]
    values, (squares,), *_ = np.linalg.lstsq(design.astype(float), DATA.y)
    errors = np.sqrt(np.diag(np.linalg.inv(design.T @ design.astype(float))) * squares / 235)
    fit = fitted("y ~ a + b + x")
    table = bp.marginal_means(fit, "a", prob=0.95).table
    assert table["mean"].to_numpy() == pytest.approx(values[:3], abs=3e-3)
    assert (table.upper - table.lower).to_numpy() == pytest.approx(3.94 * errors[:3], rel=0.03)
    moved = bp.marginal_means(fit, "a", at={"x": DATA.x.mean() + 1, "b": "v"}).table
    assert moved["mean"].to_numpy() == pytest.approx(
        values[:3] + values[3] / 2 + values[4], abs=5e-3
    )


def test_contrasts_within_levels():
    means = bp.marginal_means(fitted("y ~ a * b + x"), "a", by="b")
    table, contrasts = means.table["mean"], means.contrasts()
    assert contrasts.loc[("p - r", "v"), "mean"] == pytest.approx(
        table["p", "v"] - table["r", "v"], abs=1e-3
    )
    assert (contrasts.loc["p - q", "probability"] > 0.99).all()
    assert (contrasts.loc["q - r", "probability"] < 0.2).all()
    assert len(means.to_dict()["contrasts"]) == 6
    assert bp.plots.marginal_means(means).legends[0].get_title().get_text() == "b"


def test_the_one_contrast_of_two_levels_has_the_bayes_factor_of_the_term():
    some = DATA[DATA.a != "p"]
    terms = bp.select_terms("y ~ a", some)
    expected = terms.inclusion.loc["a", "log_bayes_factor"]
    for source in (terms, bp.fit(bp.models.regression("y ~ a", some))):
        row = bp.marginal_means(source, "a").contrasts().iloc[0]
        assert abs(row["log_bayes_factor"] - expected) < 4 * row["mcse"] + 1e-3


def test_an_average_over_models_weighs_their_means():
    some = DATA[DATA.a == "q"].assign(c=lambda t: np.where(np.arange(len(t)) % 3, "k", "l"))
    terms = bp.select_terms("y ~ c", some)
    alone = bp.marginal_means(bp.fit(bp.models.regression("y ~ c", some)), "c").contrasts()
    share = terms.inclusion.loc["c", "posterior"]
    found = bp.marginal_means(terms, "c").contrasts()
    assert found["mean"].item() == pytest.approx(share * alone["mean"].item(), abs=3e-3)


def test_counts_are_averaged_on_the_log_scale_and_compared_by_ratios():
    fit = fitted("count ~ a * b", likelihood="poisson")
    cells = DATA.groupby(["a", "b"])["count"].mean().unstack()
    means = bp.marginal_means(fit, "a")
    expected = np.exp(np.log(cells).mean(axis=1))
    assert means.table["mean"].to_numpy() == pytest.approx(expected.to_numpy(), rel=0.02)
    ratio = means.contrasts().loc["p - q", "rate_ratio"]
    assert ratio == pytest.approx(expected["p"] / expected["q"], rel=0.03)


@pytest.mark.parametrize(
    ("terms", "inner"), [("a / s", "s"), ("a + s", "s"), ("a / k", "k"), ("a + s + x", "s")]
)
def test_a_nested_factor_counts_within_its_own_level(terms, inner):
    data = DATA[:100].assign(a=np.repeat(list("ppqqq"), 20), k=np.repeat(list("vwvwz"), 20))
    data["s"] = data.a + data.k
    data["y"] = np.repeat([0, 1, 5, 6, 10], 20) + np.cos(np.arange(100) ** 2) / 20
    fit = bp.fit(bp.models.regression(f"y ~ {terms}", data))
    means = bp.marginal_means(fit, "a")
    assert means.table["mean"].to_numpy() == pytest.approx([0.5, 7], abs=0.03)
    assert means.table["sd"].max() < 0.02
    assert "empty-cells" not in codes(means)
    expected = [0, 1, 5, 6, 10] if inner == "s" else [2, 3, 10]
    own = bp.marginal_means(fit, inner).table["mean"]
    assert own.to_numpy() == pytest.approx(expected, abs=0.03)
    within = bp.marginal_means(fit, inner, by="a").table["mean"].sort_values()
    assert within.to_numpy() == pytest.approx([0, 1, 5, 6, 10], abs=0.03)


def test_an_offset_stands_at_its_mean():
    data = DATA.assign(days=np.resize([1, 100], 240), y=np.resize([2, 200], 240))
    fit = bp.fit(bp.models.regression("y ~ b + offset(log(days))", data, likelihood="poisson"))
    for at, expected in ((None, 20), ({"days": 1}, 2)):
        means = bp.marginal_means(fit, "b", at=at).table["mean"]
        assert means.to_numpy() == pytest.approx(expected, rel=0.01)


def test_a_bambi_fit_gives_the_same_means():
    fit = bp.evidence(bambi.Model("y ~ a * b + x", DATA)).fit
    theirs, ours = (bp.marginal_means(each, "a").table for each in (fit, fitted("y ~ a * b + x")))
    assert theirs["mean"].to_numpy() == pytest.approx(ours["mean"].to_numpy(), abs=0.01)


def test_a_number_gives_a_line():
    means = bp.marginal_means(fitted("y ~ a + b + x"), "x", by="b")
    line = means.table["mean"].xs("u", level="b")
    assert np.polyfit(line.index, line, 1)[0] == pytest.approx(0.2, abs=0.02)
    assert "extrapolation" in codes(bp.marginal_means(fitted("y ~ x"), "x", at={"x": [0, 99]}))


def test_matched_bayes_factors_leave_out_the_models_with_an_interaction():
    terms = bp.select_terms("count ~ a * b", DATA[::9], model_prior="uniform")
    log = terms.table["log_evidence"]
    with_a, without = (special.logsumexp(log[x]) for x in (["a", "a + b"], ["1", "b"]))
    found = terms.inclusion["matched_log_bayes_factor"]
    assert found["a"] == pytest.approx(with_a - without, abs=1e-6)
    assert found["a:b"] == pytest.approx(log["a + b + a:b"] - log["a + b"], abs=1e-6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bp.marginal_means(fitted("y ~ a"), "b"), "b"),
        (lambda: bp.marginal_means(fitted("y ~ a + b"), "a", at={"b": "w"}), "w"),
        (lambda: bp.marginal_means(bp.fit(fitted("y ~ a").model, "map"), "a"), "whole posterior"),
        (lambda: bp.marginal_means(bp.fit(bp.models.beta_binomial(1, 4)), "a"), "regression"),
    ],
)
def test_what_is_refused(call, message):
    with pytest.raises(bp.ModelError, match=message):
        call()


def means_of(formula, rows, variable, likelihood="normal", **more):
    fit = bp.fit(bp.models.regression(formula, rows, likelihood=likelihood), random_seed=0)
    return bp.marginal_means(fit, variable, random_seed=0, **more)


NOISE = np.random.default_rng(4).normal(0, 0.05, 240)


def test_a_class_counts_as_its_number_or_its_declared_rank():
    ranks = np.r_[np.repeat([2, 3, 5], [60, 40, 20]), np.repeat([2, 3, 5], [20, 40, 60])]
    rows, scale = pd.DataFrame({"g": np.repeat(["a", "b"], 120)}), list("vwxyz")
    words = pd.Categorical.from_codes(ranks - 1, scale, ordered=True)
    for y, shift in ((words, 0), ((ranks - 2).astype(str), -2)):
        found = means_of("y ~ g", rows.assign(y=y), "g", "ordinal").table["mean"]
        assert list(found) == pytest.approx(ranks.reshape(2, -1).mean(axis=1) + shift, abs=0.1)


def test_the_two_values_of_a_number_count_equally():
    rows = DATA.assign(old=(np.arange(240) % 10 == 0) * 1)
    rows["y"] = (rows.b == "v") * (4 * rows.old - 1) + NOISE
    assert list(means_of("y ~ b * old", rows, "b").table["mean"]) == pytest.approx([0, 1], abs=0.05)


def test_at_holds_for_a_label_that_only_a_comparison_reads():
    rows = DATA.assign(y=5 * (DATA.a == "q") + NOISE)
    for level, mean in (("q", 5), ("p", 0)):
        table = means_of("y ~ b + I(a == 'q')", rows, "b", at={"a": level}).table
        assert list(table["mean"]) == pytest.approx([mean, mean], abs=0.05)


def test_a_bambi_term_that_reads_all_rows_is_not_recomputed_on_the_grid():
    fit = bp.fit(bambi.Model("y ~ b + I(x - np.mean(x))", DATA), "smc", random_seed=0)
    with pytest.raises(bp.ModelError, match="reads all the rows"):
        bp.marginal_means(fit, "b", at={"x": 8})


def test_a_nested_factor_is_compared_within_its_group():
    rows = pd.DataFrame(
        {"g": list("gghhh") * 48, "s": list("abcde") * 48, "t": np.arange(240) // 120}
    )
    rows["y"] = np.tile([1, 2, 11, 12, 14], 48) + NOISE
    found = means_of("y ~ g / s", rows, "s", by="g")
    assert list(found.table["mean"]) == pytest.approx([1, 2, 11, 12, 14], abs=0.05)
    expected = {("a - b", "g"): -1, ("c - d", "h"): -1, ("c - e", "h"): -3, ("d - e", "h"): -2}
    assert found.contrasts()["mean"].to_dict() == pytest.approx(expected, abs=0.05)
    assert len(bp.plots.marginal_means(found).legends[0].texts) == 2
    assert "empty-cells" not in codes(means_of("y ~ g / s * C(t)", rows, "g"))
    gapped = means_of("y ~ g / s * C(t)", rows[(rows.s != "d") | (rows.t == 0)], "g")
    assert "t = 1, s = d" in str(gapped)


@pytest.mark.parametrize("log", ["log", "log10"])
def test_the_means_of_a_log_come_back_with_ratios(log):
    rows = DATA.assign(y=np.where(DATA.b == "u", 30, 10) * np.exp(NOISE))
    found = means_of(f"{log}(y) ~ b", rows, "b", prob=0.995)
    assert list(found.table["geometric_mean"]) == pytest.approx([30, 10], rel=0.02)
    assert found.contrasts()["ratio"].item() == pytest.approx(3, rel=0.02)
    assert "geometric means of y was 2.9" in found._findings()[0]
    assert "99.5% credible" in found._findings()[0]


@pytest.mark.parametrize("model_prior", ["uniform", "beta-binomial"])
def test_a_matched_bayes_factor_is_a_mean_of_its_pairs(model_prior):
    rows = DATA.iloc[::6].assign(z=NOISE[:40])
    terms = bp.select_terms("y ~ b * x + z", rows, model_prior=model_prior, random_seed=0)
    models = {frozenset(label.split(" + ")) - {"1"}: label for label in terms.weights}
    for term, value in terms.inclusion["matched_log_bayes_factor"].items():
        pairs = [
            (models[x | {term}], models[x])
            for x in models
            if term not in x and x | {term} in models
        ]
        factors = [np.exp(terms.log_bayes_factor(*pair)) for pair in pairs]
        mean = np.average(factors, weights=[terms.weights[without] for _, without in pairs])
        assert value == pytest.approx(np.log(mean), abs=1e-6)


def test_a_bayes_factor_near_one_is_called_inconclusive():
    rows = pd.DataFrame({"x": [1, 2, 3, 4, 5, 6], "y": [1, 3, 2, 2, 4, 3]})
    terms = bp.select_terms("y ~ x", rows)
    assert abs(terms.log_bayes_factor("x", "1")) < np.log(3)
    assert "inconclusive evidence on an effect of x" in terms._findings()[0]
    assert "which is inconclusive." in str(terms)


def test_a_decisive_contrast_with_groups_has_the_bayes_factor_of_its_term():
    site, rng = np.arange(120) // 4, np.random.default_rng(1)
    rows = pd.DataFrame({"site": site, "g": np.where(site % 2, "a", "b")})
    rows["y"] = rng.poisson(np.exp(3 - 2 * (site % 2) + rng.normal(0, 0.3, 30)[site]))
    terms = bp.select_terms("y ~ g + (1 | site)", rows, likelihood="poisson", random_seed=0)
    contrast = bp.marginal_means(terms, "g", random_seed=0).contrasts().iloc[0]
    assert contrast["log_bayes_factor"] == pytest.approx(terms.log_bayes_factor("g", "1"), abs=0.3)
