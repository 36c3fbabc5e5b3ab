"""Curves whose posteriors are long, bent ridges, against answers that need no sampler of ours."""

from functools import cache

import numpy as np
import pymc as pm
import pytest
from helpers import assert_right
from problems.generated import curves
from scipy import special, stats

import bayespp as bp

X = np.linspace(0, 10, 25)
NOISE = np.random.default_rng(0).normal(size=25)
CURVES = {
    # A falling exponential has a twin ridge, on which both the amplitude and the rate change sign.
    "exponential": curves.Curve(
        {"c": "1", "a": "exp(k * x)"},
        X,
        1 + 3 * np.exp(-0.05 * X) + 0.15 * NOISE,
        {"k": (-2, 2), "c": (-80, 80), "a": (-80, 80)},
        None,
    ),
    "growth": curves.Curve(
        {"c": "1", "a": "1 / (1 + exp((m - x) / s))"},
        X,
        1 + 10 * special.expit((X - 7) / 1.3) + 0.7 * NOISE,
        {"m": (0, 30), "s": (0.1, 10), "c": (-10, 10), "a": (0, 100)},
        None,
    ),
}


@cache
def answer(name):
    return curves.answer(CURVES[name], np.random.default_rng(0))


@pytest.mark.parametrize(
    ("name", "form", "method"),
    [
        ("growth", "graph", "auto"),
        ("exponential", "black box", "auto"),
        pytest.param("growth", "log likelihood", "auto", marks=pytest.mark.slow),
        pytest.param("exponential", "graph", "smc", marks=pytest.mark.slow),
    ],
)
def test_the_evidence_and_the_tails_keep_the_whole_ridge(name, form, method):
    found, (exact, marginals) = bp.evidence(CURVES[name].model(form), method), answer(name)
    assert found.reliable
    assert found.mcse <= 0.02
    assert abs(found.log_evidence - exact) < 4 * np.hypot(found.mcse, curves.REFERENCE_ERROR)
    for parameter, marginal in marginals.items():
        lower, upper = (marginal.below(end)[0] for end in found.fit.interval(0.95)[parameter])
        assert (lower, 1 - upper) == pytest.approx((0.025, 0.025), abs=0.02)


def test_the_reference_agrees_with_a_plain_grid():
    y, priors = 2 * np.exp(-X / 9) + 0.3 * NOISE, {"t": (1, 99, "log"), "a": (0, 2.1)}
    curve = curves.Curve({"a": "exp(-x / t)"}, X, y, priors, 0.3)
    middles = (np.arange(300) + 0.5) / 300
    means = 2.1 * middles[:, None, None] * np.exp(-X / 99 ** middles[:, None])
    logs = stats.norm.logpdf(y, means, 0.3).sum(axis=-1)
    log_evidence, marginals = curves.answer(curve, np.random.default_rng(0))
    assert log_evidence == pytest.approx(special.logsumexp(logs) - np.log(logs.size), abs=0.005)
    below = special.softmax(logs)[:270].sum()
    assert marginals["a"].below(0.9 * 2.1)[0] == pytest.approx(below, abs=0.005)


@pytest.mark.parametrize("seed", range(4))
def test_a_narrow_mode_in_a_heavy_tail_is_not_taken_for_a_part_of_the_ridge(seed):
    with pm.Model() as model:
        pm.Cauchy("y", pm.Cauchy("mu", 0, 1), 0.2, observed=3e3)
    assert_right(bp.evidence(model, random_seed=seed), stats.cauchy.logpdf(3e3, 0, 1.2))
