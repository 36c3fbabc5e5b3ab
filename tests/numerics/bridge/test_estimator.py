"""The bridge equation, on exact draws."""

import numpy as np
import pytest
from scipy import stats

from bayespp._numerics.bridge.estimator import solve_bridge
from bayespp._numerics.target import SamplingError


def test_draws_without_any_overlap_are_refused():
    with pytest.raises(SamplingError, match="floating point"):
        solve_bridge(np.zeros(9), np.full(9, np.nan), np.var)


def test_the_stated_error_of_the_bridge_matches_its_spread():
    rng, scores = np.random.default_rng(0), []

    def log_ratio(x):
        return 2 + stats.norm.logpdf(x) - stats.norm.logpdf(x, 1, 1.5)

    for _ in range(200):
        proposed, drawn = log_ratio(rng.normal(1, 1.5, 500)), log_ratio(rng.normal(size=500))
        bridge = solve_bridge(proposed, drawn, lambda terms: terms.var() / terms.size)
        scores.append((bridge.log_z - 2) / bridge.mcse)
    assert np.std(scores) == pytest.approx(1, abs=0.15)
    assert abs(np.mean(scores)) < 0.25
