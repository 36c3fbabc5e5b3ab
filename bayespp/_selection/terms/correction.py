"""Turning screened weights into true ones, from the true evidence of a few models.

The screen's error is regressed on the terms. The models that then lead get their true evidence. A
random sample of the others corrects their share without bias, and gives the error of that.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from bayespp._core.arrays import Array
from bayespp._numerics.subsets.scores import WeightedModels
from bayespp._numerics.subsets.space import log_inclusion_odds

# For some rows of the masks: the true log weight minus the screened one, and its error.
type Gaps = Callable[[Array], tuple[Array, Array]]

_NEGLIGIBLE = 1e-3
_BATCH, _FEWEST_SAMPLED = 8, 4
_RIDGE = 0.1


class Corrected(NamedTuple):
    """`evaluated` has true probabilities. `stand_ins` has the same models, carrying all the weight.

    `sampled_share` is the probability of the models that were only sampled.
    """

    log_odds: Array
    mcse: Array
    evaluated: WeightedModels
    stand_ins: Array
    sampled_share: float
    factors: Array  # by which each model's screened weight was multiplied, up to a constant
    every: WeightedModels


def _predicted(masks: Array, rows: Array, gaps: Array, relevance: Array) -> Array:
    """The gap of every model, by ridge regression on its size and its terms."""
    known = masks[rows]
    varies = np.flatnonzero(known.any(axis=0) & ~known.all(axis=0))
    features = np.c_[known.sum(axis=1), known[:, varies]].astype(float)
    centre, middle = np.average(features, 0, relevance), np.average(gaps, 0, relevance)
    weighted = (features - centre).T * relevance
    system = weighted @ (features - centre) + _RIDGE * np.eye(len(centre))
    slopes = np.linalg.solve(system, weighted @ (gaps - middle))
    by_term = np.full(masks.shape[1], slopes[0])
    by_term[varies] += slopes[1:]
    return np.einsum("ij,j->i", masks, by_term) + middle - centre @ slopes


def _raked(masks: Array, weights: Array, inclusion: Array) -> Array:
    """Scale the weights until they give these inclusion probabilities, as far as they can."""
    for _ in range(20):
        for term in np.flatnonzero((inclusion > 1e-3) & (inclusion < 1 - 1e-3)):
            has, wanted = masks[:, term], inclusion[term]
            if 0.2 * wanted < (share := weights @ has) < 1 - 0.2 * (1 - wanted):
                weights = weights * np.where(has, wanted / share, (1 - wanted) / (1 - share))
    return weights


class _Correction:
    def __init__(self, screened: WeightedModels, gaps_of: Gaps) -> None:
        self.masks, self.screened, self.gaps_of = *screened, gaps_of
        self.log_weights, self.errors = self.screened.copy(), np.zeros(len(self.masks))
        self.known = np.zeros(len(self.masks), dtype=bool)

    def evaluate(self, rows: Array) -> None:
        if len(rows := np.unique(rows[~self.known[rows]])):
            gaps, self.errors[rows] = self.gaps_of(rows)
            self.log_weights[rows], self.known[rows] = self.screened[rows] + gaps, True

    def predict(self) -> None:
        rows = np.flatnonzero(self.known)
        true = self.log_weights[rows]
        relevance = 1 / (1 + ((true.max() - true) / 8) ** 2)  # far below, the screen is far off
        gaps = _predicted(self.masks, rows, true - self.screened[rows], relevance)
        self.log_weights = np.where(self.known, self.log_weights, self.screened + gaps)

    def rivals(self, most: int) -> Array:
        """The best model and, for each term, the best that differs from it in that term."""
        best, found = np.argmax(self.log_weights), []
        for has in self.masks.T:
            if (others := np.flatnonzero(has != has[best])).size:
                found.append(others[np.argmax(self.log_weights[others])])
        return np.array([best, *sorted(found, key=lambda row: -self.log_weights[row])[:most]])

    def leading(self, budget: int) -> None:
        while (room := min(budget - int(self.known.sum()), _BATCH)) > 0:
            unknown = np.where(self.known, 0, special.softmax(self.log_weights))
            if unknown.sum() < _NEGLIGIBLE:
                break
            rows = np.argsort(-unknown, kind="stable")[:room]
            self.evaluate(rows[unknown[rows] > 0])
            self.predict()


def correct(
    screened: WeightedModels, gaps_of: Gaps, budget: int, rng: np.random.Generator
) -> Corrected:
    """Evaluate about `budget` models, or all if they are no more."""
    work, masks = _Correction(screened, gaps_of), screened.masks
    if len(masks) <= budget:
        work.evaluate(np.arange(len(masks)))
    for _ in range(2 * (len(masks) > budget)):
        work.evaluate(work.rivals(budget // 4))
        work.predict()
    work.leading(budget * 2 // 3)

    guessed, leaders = special.softmax(work.log_weights), work.known.copy()
    log_total, tail = special.logsumexp(work.log_weights), np.where(leaders, 0, guessed)
    drawn, share = np.zeros(0, dtype=int), tail.sum()
    if share > 1e-12:
        count = budget // 3 if share > _NEGLIGIBLE else _FEWEST_SAMPLED
        work.evaluate(drawn := rng.choice(len(masks), count, p=tail / share))
    ratios = np.exp(work.log_weights[drawn] - log_total - np.log(guessed[drawn]))
    factor = ratios.mean() if len(drawn) else 1.0
    log_guessed = work.log_weights - log_total
    log_guessed[drawn] = np.log(guessed[drawn])
    total = 1 - share + share * factor
    log_weights = log_guessed + np.where(leaders, 0, np.log(factor)) - np.log(total)

    # The sample moves each term's inclusion by the mean of these. In odds, that stays in range.
    log_odds = log_inclusion_odds(masks, log_weights)
    inclusion, variance = special.expit(log_odds), np.zeros(masks.shape[1])
    if len(drawn):
        moves = share / total * (ratios - factor)[:, None] * (masks[drawn] - inclusion)
        spread = inclusion * (1 - inclusion)
        log_odds += np.clip(moves.mean(axis=0) / spread.clip(1e-3), -1, 1)
        in_tail = np.einsum("i,ij->j", tail / share, masks)
        # What the sample shows of the misfit also holds for the terms that it happens to lack.
        apart = in_tail * (1 - inclusion) ** 2 + (1 - in_tail) * inclusion**2
        typical = (share / total) ** 2 * ratios.var(ddof=1) * apart
        variance = np.maximum(moves.var(axis=0, ddof=1), typical) / len(drawn)
    rows = np.flatnonzero(work.known)
    true = work.log_weights[rows] - log_total - np.log(total)
    variance += (np.exp(true) * work.errors[rows]) ** 2 @ (masks[rows] - inclusion) ** 2
    carried = np.where(leaders, guessed, 0)
    np.add.at(carried, drawn, share * ratios / max(len(drawn), 1))
    stand_ins = carried[rows] / total
    if share > _NEGLIGIBLE:
        stand_ins = _raked(masks[rows], stand_ins, special.expit(log_odds))
    evaluated = WeightedModels(masks[rows], true - max(special.logsumexp(true), 0))
    factors = np.exp((log_weights - special.log_softmax(screened.log_weights)).clip(-700, 700))
    every, share = WeightedModels(masks, log_weights), share * factor / total
    return Corrected(log_odds, variance**0.5, evaluated, stand_ins, share, factors, every)
