"""Slopes that vary by group have lme4's meanings. The reference is dense linear algebra."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_right
from scipy import linalg, special, stats

import bayespp as bp
from bayespp._exact.g_priors import conditional
from bayespp.models import regression

RNG, ROWS = np.random.default_rng(5), 36
DATA = pd.DataFrame(RNG.normal([5, 1], [2, 1], (ROWS, 2)), columns=["x", "z"])
DATA["id"], DATA["lot"] = np.arange(ROWS) % 6, RNG.permutation(ROWS) % 12
OWN = RNG.normal(size=6)[DATA.id]
DATA["y"] = 2 * OWN + OWN * (DATA.x - 5) + RNG.normal(size=ROWS)
DATA["count"] = RNG.poisson(np.exp(1 + OWN * (DATA.x - 4) / 4))
ID, LOT = np.eye(6)[DATA.id], np.eye(12)[DATA.lot]
X, Z = (ID * stats.zscore(DATA[[name]].to_numpy()) for name in "xz")
FROM_ZERO = ID * DATA[["x"]].to_numpy() / np.sqrt(np.mean(DATA.x**2))


def by_brute_force(blocks, correlated, count=2**15):
    """The log Bayes factor against the intercept alone, and its error. The first are correlated."""
    size, (i, j) = len(blocks), np.tril_indices(correlated, -1)
    levels = stats.qmc.Sobol(size + len(i), seed=0).random(count)
    matrices = np.tile(np.eye(size), (count, 1, 1))
    matrices[:, i, j] = matrices[:, j, i] = 2 * levels[:, size:] - 1
    valid = np.linalg.eigvalsh(matrices)[:, 0] > 0  # which leaves them uniform, as LKJ(1) is
    sds = stats.chi2.ppf(levels[valid, :size], 1).clip(1e-9) ** -0.5
    covariances = matrices[valid] * sds[:, None] * sds[:, :, None]
    basis = linalg.null_space(np.ones((1, ROWS)))
    y, blocks = DATA.y.to_numpy() @ basis, [basis.T @ block for block in blocks]
    kernels = [[a @ b.T if a.shape == b.shape else 0 * a @ a.T for b in blocks] for a in blocks]
    factors = np.linalg.cholesky(np.eye(ROWS - 1) + np.tensordot(covariances, kernels, 2))
    squares = np.sum(np.linalg.solve(factors, y) ** 2, axis=1) / (y @ y)
    terms = -np.log(np.diagonal(factors, 0, 1, 2)).sum(axis=1) - (ROWS - 1) / 2 * np.log(squares)
    return special.logsumexp(terms) - np.log(len(terms)), np.linalg.norm(special.softmax(terms))


@pytest.mark.parametrize(
    ("terms", "blocks", "correlated"),
    [
        ("(x | id)", [ID, X], 2),
        ("(x || id)", [ID, FROM_ZERO], 0),
        ("(1 | id) + (0 + x | id)", [ID, FROM_ZERO], 0),
        ("(center(x) || id)", [ID, X], 0),
        ("(x + z | id)", [ID, X, Z], 3),
        ("(x | id) + (1 | lot)", [ID, X, LOT], 2),
    ],
)
def test_the_evidence_is_the_average_over_the_prior(terms, blocks, correlated):
    found, null = (bp.evidence(regression(f"y ~ {x}", DATA), random_seed=0) for x in (terms, 1))
    expected, error = by_brute_force(blocks, correlated)
    assert found.reliable
    assert found.log_evidence - null.log_evidence == pytest.approx(
        expected, abs=3 * np.hypot(error, found.mcse)
    )


def test_a_single_bar_does_not_depend_on_the_origin():
    near, far = (
        bp.fit(regression("y ~ x + (x | id)", DATA.assign(x=DATA.x + shift)), random_seed=0)
        for shift in (-5, 1000)
    )
    assert far.predict().mean == pytest.approx(near.predict().mean, abs=1e-6)
    assert near.mean["cor(id)"][0] > 0.3
    assert far.mean["cor(id)"][0] < -0.99  # it is reported at x = 0


@pytest.mark.parametrize("bar", ["|", "||"])
def test_a_groups_effects_add_to_the_common_ones(bar):
    fit = bp.fit(regression(f"y ~ x + (x {bar} id)", DATA), random_seed=0)
    m = fit.mean
    by_hand = m["Intercept"] + m["1|id"][2] + 9 * (m["x"] + m["x|id"][2])
    assert fit.predict({"x": 9, "id": 2}).mean == pytest.approx([by_hand])


@pytest.mark.slow
def test_the_twin_agrees_on_the_evidence_and_on_new_groups():
    model = regression("y ~ x + (x | id)", DATA)
    exact, twin = (bp.evidence(model, how, random_seed=0) for how in ("auto", "smc"))
    assert_right(twin, exact.log_evidence)
    for name in ("sd(1|id)", "sd(x|id)", "cor(id)"):
        assert twin.fit.mean[name] == pytest.approx(exact.fit.mean[name], rel=0.1)
    query = {"x": [0, 9], "id": "new"}
    one, other = (
        stats.spearmanr(x.fit.predict(query, new_groups=True).sample(20_000, random_seed=0))[0]
        for x in (exact, twin)
    )
    assert one == pytest.approx(other, abs=0.05)


@pytest.mark.slow
def test_counts_have_correlated_slopes_too():
    rng = np.random.default_rng(0)
    b, sds = rng.normal(1, 1, 10**6), np.abs(rng.normal(size=(2, 10**6)))
    rho, few = rng.uniform(-1, 1, 10**6), DATA[DATA.id < 2].head(6)
    logs = stats.norm.logpdf(b, 0, 10) - stats.norm.logpdf(b, 1, 1)
    for _, rows in few.assign(x=stats.zscore(few.x)).groupby("id"):
        first, second = rng.normal(size=(2, 10**6))
        level, slope = sds * [first, rho * first + np.sqrt(1 - rho**2) * second]
        for x, count in zip(rows.x, rows["count"], strict=True):
            logs += stats.poisson.logpmf(count, np.exp(b + level + slope * x))
    found = bp.evidence(regression("count ~ (x | id)", few, likelihood="poisson"), random_seed=0)
    error = np.hypot(found.mcse, np.linalg.norm(special.softmax(logs)))
    assert found.log_evidence == pytest.approx(special.logsumexp(logs, b=1e-6), abs=3 * error)


@pytest.mark.parametrize("groups", ["(1 | id) + (1 | item)", "(x | id) + (x | item)"])
def test_large_crossed_groupings_give_what_dense_algebra_does(monkeypatch, groups):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.integers([300, 160, 3], size=(900, 3)), columns=["id", "item", "a"])
    data["x"], data["y"] = rng.normal(size=(2, 900)) + rng.normal(size=160)[data.item]

    def solved():
        return regression(f"y ~ x + C(a) + {groups}", data)._family.closed_form.solution.given

    quick = solved()
    assert quick.products is not None
    assert len(quick._small_blocks) == 2
    monkeypatch.setattr(conditional, "_SPARSE_SHARE", 0)
    monkeypatch.setattr(conditional, "_MOST_SMALL", 10**6)
    hyper = rng.normal(size=(4, quick.blocks.dimension))
    hyper[1, 2:] = hyper[0, 2:]
    assert quick.log_likelihood(hyper) == pytest.approx(solved().log_likelihood(hyper), abs=1e-7)


def test_two_terms_may_not_share_a_correlated_effect():
    with pytest.raises(bp.ModelError, match=r"\(x \+ z \| id\)"):
        regression("y ~ (x | id) + (z | id)", DATA)
