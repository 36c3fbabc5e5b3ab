"""`models.regression`, against dense linear algebra and against the other regressions."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_right, codes
from scipy import linalg, special, stats

import bayespp as bp
from bayespp.models import regression

RNG = np.random.default_rng(3)
DATA = pd.DataFrame(
    {
        "x": RNG.normal(5, 2, 40),
        "z": RNG.uniform(1, 2, 40),
        "a": RNG.choice(list("pqr"), 40),
        "b": RNG.choice(["u", "v"], 40),
        "id": RNG.integers(8, size=40),
    }
)
DATA["y"] = DATA.x / 2 + (DATA.a == "p") + RNG.normal(size=8)[DATA.id] + RNG.normal(size=40)
ID = np.eye(8)[DATA.id]
X = ((DATA.x - DATA.x.mean()) / DATA.x.std(ddof=0)).to_numpy()[:, None]
A, B = (linalg.helmert(DATA[k].nunique()).T[pd.factorize(DATA[k])[0]] for k in "ab")


def evidence(formula, data=DATA, **settings):
    return bp.evidence(regression(formula, data, **settings), random_seed=0)


def by_brute_force(blocks, count=2**15):
    """The log Bayes factor against the intercept alone, averaged over the prior of the g's."""
    basis = linalg.null_space(np.ones((1, 40)))
    y, kernels = DATA.y.to_numpy() @ basis, [(basis.T @ z) @ (z.T @ basis) for z, _ in blocks]
    levels = stats.qmc.Sobol(len(blocks), seed=0).random(count)
    g = np.array([r**2 for _, r in blocks]) / stats.chi2.ppf(levels, 1).clip(1e-9)
    factors = np.linalg.cholesky(np.eye(39) + np.tensordot(g, kernels, 1))
    squares = np.sum(np.linalg.solve(factors, y) ** 2, axis=1)
    terms = -np.log(np.diagonal(factors, 0, 1, 2)).sum(axis=1) - 19.5 * np.log(squares / (y @ y))
    return special.logsumexp(terms) - np.log(count)


@pytest.mark.parametrize(
    ("terms", "blocks"),
    [
        ("a", [(A, 0.5)]),
        ("x + (1 | id)", [(X, 8**-0.5), (ID, 1)]),
        ("a * b", [(A, 0.5), (B, 0.5), (A * B, 0.5)]),
        (
            "(center(x) || id) + (1 | a)",
            [(ID, 1), (ID * X, 1), (pd.get_dummies(DATA.a).to_numpy(float), 1)],
        ),
        ("x + a + (center(x) || id)", [(X, 8**-0.5), (A, 0.5), (ID, 1), (ID * X, 1)]),
    ],
)
def test_the_evidence_is_the_average_over_the_prior(terms, blocks):
    found = evidence(f"y ~ {terms}")
    assert (found.mcse > 0, found.method) == (
        (True, "importance") if len(blocks) > 3 else (False, "exact")
    )
    gap = found.log_evidence - evidence("y ~ 1").log_evidence
    assert gap == pytest.approx(by_brute_force(blocks), abs=0.004 + 3 * found.mcse)
    assert found.mcse <= 0.01


def test_the_error_of_sampled_gs_matches_their_spread():
    model = regression("y ~ x + a * b + (x | id)", DATA)
    runs = [bp.evidence(model, random_seed=seed) for seed in range(25)]
    spread = np.std([run.log_evidence for run in runs], ddof=1)
    assert 0.6 < spread / np.mean([run.mcse for run in runs]) < 1.5
    assert 0 < bp.cross_validate(model, folds=2, random_seed=0).mcse < 0.1


def test_a_unit_scale_gives_the_polynomial():
    ours = regression("y ~ x + I(x^2) + I(x^3)", DATA, prior_scale=1)
    theirs = bp.models.polynomial(DATA.x, DATA.y, 3)
    assert bp.compare([ours, theirs]).log_bayes_factor(0, 1) == pytest.approx(0, abs=1e-8)
    ours_, theirs_ = bp.fit(ours), bp.fit(theirs)
    sigma_first = ours_.table.sort_index(key=lambda names: names != "sigma", kind="stable")
    assert sigma_first.to_numpy() == pytest.approx(theirs_.table.to_numpy(), rel=1e-6)
    assert ours_.predict({"x": [0, 9]}).table.to_numpy() == pytest.approx(
        theirs_.predict([0, 9]).table.to_numpy(), rel=1e-6
    )
    for folds in (None, 4):
        first, second = (bp.cross_validate(m, folds=folds, random_seed=0) for m in (ours, theirs))
        assert first.pointwise == pytest.approx(second.pointwise, abs=1e-6)


def test_effects_in_the_units_of_the_data_add_up_to_the_prediction():
    fit = bp.fit(regression("y ~ x * z + x * a + a:b + b", DATA), random_seed=0)
    m, (x, z) = fit.mean, (11.0, -2.0)
    by_hand = m["Intercept"] + x * (m["x"] + m["x:a"][2] + z * m["x:z"]) + z * m["z"]
    by_hand += m["a"][2] + m["b"][0] + m["a:b"][2, 0]
    assert fit.predict({"x": x, "z": z, "a": "r", "b": "u"}).mean == pytest.approx([by_hand])
    assert m["a:b"].sum(axis=0) == pytest.approx([0, 0], abs=1e-12)
    assert "a:b[r, u]" in fit.table.index


def test_units_origins_and_the_order_of_levels_do_not_matter():
    other = DATA.assign(x=1e4 * DATA.x + 2e6, a=DATA.a.map({"p": "z", "q": "y", "r": "x"}))
    formula = "y ~ x * a + (0 + a | id)"
    assert evidence(formula, other).log_evidence == pytest.approx(evidence(formula).log_evidence)


def test_leaving_one_out_equals_fitting_again():
    model = regression("y ~ a + (1 | id)", DATA)
    quick, slow = bp.cross_validate(model), bp.cross_validate(model, folds=np.arange(40))
    assert quick.pointwise == pytest.approx(slow.pointwise, abs=1e-5)


def test_a_new_group_adds_its_variance_and_its_rows_share_it():
    fit = bp.fit(regression("y ~ x + (1 | id)", DATA))
    query = {"x": 5, "id": ["new", "new", "other", 3]}
    with pytest.raises(bp.ModelError, match="new_groups=True"):
        fit.predict(query)
    predicted = fit.predict(query, new_groups=True)
    cov = np.cov(predicted.sample(60_000, random_seed=0).T)
    assert np.diag(cov) == pytest.approx(predicted.sd**2, rel=0.05)
    between = fit.mean["sd(1|id)"] ** 2 + fit.sd["sd(1|id)"] ** 2
    assert cov[0, 1] - cov[0, 2] == pytest.approx(between, rel=0.1)


def test_missing_values_are_counted_in_the_columns_that_are_used():
    gaps = DATA.assign(x=DATA.x.mask(DATA.index < 3), z=np.nan, a=DATA.a.mask(DATA.index == 9, " "))
    found = evidence("y ~ x + a", gaps)
    assert [d.value for d in found.diagnostics if d.code == "dropped-rows"] == [4]
    assert found.log_evidence == evidence("y ~ x + a", DATA.drop([0, 1, 2, 9])).log_evidence
    with pytest.raises(bp.ModelError, match="drop those rows for every model"):
        bp.compare([regression(formula, gaps) for formula in ("y ~ x", "y ~ 1")])


@pytest.mark.parametrize(
    "name", ["class", "Sepal.Length", "dose (mg/l)", "sigma", "a + b", "I", "\u00b5", "print(1)"]
)
def test_any_name_will_do(name, tmp_path):
    data = DATA[["y", "z"]].rename(columns={"z": name})
    for formula, plain in ((f"y ~ log(`{name}`)", "y ~ log(z)"), ("y ~ .", "y ~ z")):
        assert evidence(formula, data).log_evidence == evidence(plain).log_evidence
    assert bp.select_terms("y ~ .", data).log_bayes_factor(name, "1") < 0


def test_splines_keep_their_knots_for_new_rows():
    fit = bp.fit(regression("y ~ bs(x, df=5) + ns(z, 3)", DATA))
    assert fit.predict(DATA[:2]).mean == pytest.approx(fit.predict().mean[:2])
    assert "extrapolation" in codes(fit.predict({"x": 99, "z": 1.5}))


def test_a_power_keeps_its_brackets():
    made = DATA.assign(w=(DATA.x + 9) ** 2)
    assert evidence("y ~ I((x + 9)^2)").log_evidence == evidence("y ~ w", made).log_evidence


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x + I(2 * x)", "collinear"),
        ("y ~ C(0 * x)", "one level"),
        ("y ~ I(0 * x)", "constant"),
        ("y ~ 0 + x", "intercept"),
        ("y ~ log(x - 5)", "not a finite number in the row"),
        ("y ~ w", "no column 'w'"),
        ("y ~ x | id", "brackets"),
        ("y ~ x +", "cannot be read"),
        ("a ~ x", "bernoulli"),
        ("I(2 * x) ~ x", "exact"),
        ("y ~ I(__import__('os').getpid() * x)", "no function"),
        ("y ~ I([x][0])", "Cannot take"),
        ("y ~ I({x})", "not arithmetic"),
        ("y ~ (x + z + a + b + id)^30", "too many terms"),
    ],
)
def test_a_bad_formula_is_explained(formula, message):
    with pytest.raises(bp.ModelError, match=message):
        evidence(formula)


@pytest.mark.slow
def test_the_twin_of_a_design_with_an_empty_cell_and_slopes():
    model = regression("y ~ a * b + (x | id)", DATA.query("a != 'p' or b != 'u'"))
    exact = bp.evidence(model, tolerance=0.002, random_seed=0)
    assert_right(bp.evidence(model, "smc", random_seed=0), exact.log_evidence)
    assert bp.from_idata(model, exact.fit.idata).reliable


@pytest.mark.slow
def test_counts_out_of_trials_equal_their_single_trials():
    counts = pd.DataFrame({"x": [0, 1, 2, 3], "hits": [1, 2, 4, 4], "misses": [4, 3, 1, 1]})
    flags = [[1] * hits + [0] * (5 - hits) for hits in counts.hits]
    single = pd.DataFrame({"x": np.repeat(counts.x, 5), "hit": np.ravel(flags)})
    pooled = evidence("cbind(hits, misses) ~ x", counts, likelihood="binomial")
    reference = bp.evidence(
        bp.models.logistic_regression(single[["x"]], single.hit), tolerance=0.002
    )
    assert_right(pooled, reference.log_evidence + np.log(special.comb(5, counts.hits)).sum())
    one, ten = ({"x": 1, **more} for more in ({}, {"hits": 0, "misses": 10}))
    assert pooled.fit.predict(ten).mean == pytest.approx(10 * pooled.fit.predict(one).mean)


@pytest.mark.slow
def test_counts_with_an_offset_and_a_new_group():
    data = DATA.assign(k=np.random.default_rng(0).poisson(3 * DATA.z))
    fit = evidence("k ~ offset(log(z)) + (1 | id)", data, likelihood="poisson").fit
    means = fit.predict({"z": [1, 2, 1], "id": [0, 0, 99]}, new_groups=True, random_seed=0).mean
    assert means[1] == pytest.approx(2 * means[0], rel=0.02)
    assert means[2] == pytest.approx(3, rel=0.25)
