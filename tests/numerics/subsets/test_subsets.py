import itertools

import numpy as np
import pytest
from scipy import special

from bayespp._numerics.subsets.scores import WeightedModels
from bayespp._numerics.subsets.space import ModelSpace, log_inclusion_odds
from bayespp._numerics.subsets.squares import Squares
from bayespp._numerics.weights import thin
from bayespp._selection.terms.correction import correct

NEEDS = [[], [], [], [], [0, 1], [0, 2], [1, 2], [0, 1, 2, 4, 5, 6]]


@pytest.mark.parametrize("most", [8, 4])
@pytest.mark.parametrize("by_size", [True, False])
def test_the_counted_prior_is_the_listed_one(most, by_size):
    space = ModelSpace(NEEDS, most, by_size=by_size)
    masks = np.array(
        [m for m in itertools.product([False, True], repeat=8) if space.holds(np.array(m))]
    )
    assert len(masks) == len(space.every_model()) == round(np.exp(space.log_count))
    prior = np.exp(space.log_prior(masks))
    assert prior @ masks == pytest.approx(space.prior_inclusion)
    if by_size:
        assert np.bincount(masks.sum(axis=1), prior) == pytest.approx(1 / (most + 1))


def test_every_sum_of_squares_is_that_of_least_squares():
    widths, space = [1, 2, 1, 3, 1, 1, 2, 1], ModelSpace(NEEDS, 8, by_size=True)
    columns = np.random.default_rng(0).normal(size=(30, 13)) / 30**0.5
    squares = Squares(columns.T @ columns, widths)

    def direct(mask):
        used = columns[:, :-1][:, np.repeat(mask, widths)]
        return np.sum((columns[:, -1] - used @ np.linalg.lstsq(used, columns[:, -1])[0]) ** 2)

    for masks, found in squares.of_all(space):
        assert found == pytest.approx(list(map(direct, masks)))
        for mask in masks:
            neighbours = [*(mask ^ np.eye(8, dtype=bool)), mask]
            assert squares.around(mask) == pytest.approx(list(map(direct, neighbours)))


def test_thinning_keeps_the_heavy_weights_and_the_total():
    weights = np.r_[0.3, 0.2, np.full(1000, 0.0005)]
    kept, new = thin(weights, 12)
    assert list(kept[:2]) == [0, 1]
    assert new == pytest.approx([0.3, 0.2, *[0.05] * 10])


def test_the_correction_of_a_poor_screen_has_an_honest_error():
    masks, scores = ModelSpace([[]] * 10, 10, by_size=False).every_model(), []
    stated = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        true = masks @ rng.normal(0, 1.5, 10)
        gaps = masks @ rng.normal(0, 1, 10) + rng.normal(0, 0.4, len(masks))
        found = correct(
            WeightedModels(masks, true - gaps), lambda r, g=gaps: (g[r], 0.0 * r), 48, rng
        )
        errors = special.expit(found.log_odds) - special.expit(log_inclusion_odds(masks, true))
        scores.append(errors / found.mcse)
        stated.append(found.mcse)
    assert np.mean(stated) < 0.04
    assert 0.5 < np.sqrt(np.mean(np.square(scores))) < 1.3
