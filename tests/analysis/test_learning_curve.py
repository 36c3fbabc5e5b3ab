import numpy as np
import pymc as pm
import pytest
from helpers import codes

import bayespp as bp
from bayespp._analysis.subsets import SubsetScorer

RNG = np.random.default_rng(0)
X = RNG.uniform(size=200)
Y = RNG.normal(np.sin(6 * X), 0.3)
TABLE = {"x": X, "y": Y, "a": list("pq") * 100, "se": 0.3 + X / 9}


def test_the_map_catches_up():
    curve = bp.learning_curve(bp.models.polynomial(X, Y, 3), [4, 10, 150], random_seed=0)
    table = curve.table
    assert (table["bayes"] > table["gibbs"]).all()
    assert table["map_loss"][10] > 5 * table["map_loss_se"][150] + abs(table["map_loss"][150])
    assert curve.map_suffices_from == 150
    assert list(table["ml"].isna()) == [True, False, False]
    assert "no-mode" in codes(curve, "note")
    assert [len(ax.lines) for ax in bp.plots.learning_curve(curve).axes] == [4, 5]


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    [
        bp.models.polynomial(X, Y, 3),
        bp.models.polynomial(X, Y, 2, prior_sd=3),
        bp.models.regression("y ~ x + a", TABLE, noise_sd="se"),
    ],
)
def test_the_closed_form_scores_each_rule_as_its_twin_does(model):
    train, test = np.arange(25), np.arange(25, 200)
    exact = model._family.closed_form.scores_by_rule(train, test)
    sampled = SubsetScorer(model, np.random.default_rng(0))(train, test)[0]
    for rule, error in {"ml": 1e-5, "map": 1e-5, "gibbs": 0.04, "bayes": 0.02}.items():
        assert sampled[rule] == pytest.approx(exact[rule], abs=error), rule


def test_sizes_and_series_are_checked():
    with pytest.raises(bp.ModelError, match="Each size"):
        bp.learning_curve(bp.models.polynomial(X, Y, 1), [200])
    with pm.Model() as series:
        pm.AR("y", pm.Normal("rho", shape=1), init_dist=pm.Normal.dist(), observed=Y)
    with pytest.raises(bp.ModelError, match="future"):
        bp.learning_curve(series)
