"""`prior_sensitivity`."""

import numpy as np
import pymc as pm
import pytest
from helpers import Y, mean_evidence, mean_model, null_model
from scipy import optimize, stats

import bayespp as bp


def test_widening_the_prior_hands_the_verdict_to_the_simpler_model():
    """Lindley's paradox."""
    settings = np.geomspace(0.5, 200, 9)
    result = bp.prior_sensitivity(mean_model, settings, null_model(), random_seed=1)

    def exact(sd):
        return mean_evidence(sd) - stats.norm.logpdf(Y).sum()

    table = result.table
    assert np.all(
        np.abs(table["log_bayes_factor"] - list(map(exact, settings))) < 4 * table["mcse"] + 1e-3
    )
    assert table["mcse"].max() < 0.02
    assert "reweighted" in set(table["method"])
    assert result.flips == pytest.approx([optimize.brentq(exact, 1, 200)], rel=0.02)
    assert bp.plots.prior_sensitivity(result).axes[0].get_xscale() == "log"


def test_draws_are_not_reused_for_a_support_that_they_lack():
    def bounded(width):
        with pm.Model() as model:
            pm.Normal("y", pm.Uniform("mu", -width, width), 1, observed=Y)
        return model

    table = bp.prior_sensitivity(bounded, [0.8, 1.5, 5], null_model(), random_seed=1).table
    assert list(table["method"]) == ["importance"] * 3
