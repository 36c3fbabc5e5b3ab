import numpy as np
import pytest
from scipy import stats

from bayespp._selection.comparison.stacking import stacking_weights


@pytest.mark.parametrize(("rows", "count"), [(3, 8), (200, 2), (20_000, 5), (500, 60)])
@pytest.mark.parametrize("seed", range(3))
def test_the_weights_meet_the_condition_of_the_optimum(rows, count, seed):
    rng = np.random.default_rng(seed)
    y, (centres, sds) = rng.standard_t(2, rows), rng.uniform(0.05, 2, (2, count, 1))
    pointwise = stats.norm.logpdf(y, centres - 1, sds)
    weights, densities = stacking_weights(pointwise), np.exp(pointwise - pointwise.max(axis=0))
    slopes = np.mean(densities / (weights @ densities), axis=1)
    assert weights.sum() == pytest.approx(1)
    assert rows * np.log(slopes.max()) < 1e-3
    assert np.all(weights[slopes < 0.99] < 1e-6)


def test_twins_share_a_weight_and_impossible_rows_count_for_the_others():
    pointwise = np.log([[1, 1, 1, 1e-300], [1, 1, 1, 1e-300], [1e-300] * 3 + [1]])
    pointwise[:2, 3] = -np.inf
    assert stacking_weights(pointwise) == pytest.approx([0.375, 0.375, 0.25])
