"""MCMC over subsets, by weighted tempered Gibbs sampling (Zanella and Roberts 2019).

Each step changes one term, and prefers one that is likely to matter. The states carry
importance weights. Inclusion is averaged from each term's probability given the others.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from bayespp._core.arrays import Array
from bayespp._numerics.subsets.scores import SubsetScores, WeightedModels
from bayespp._numerics.subsets.space import log_sum

CHAINS = 4
_STEPS_IN_A_BATCH, _FEWEST_BATCHES, _MOST_BATCHES = 250, 8, 256
_BLOCKS = 4  # of each chain, for the errors
# A term's attention may be any function of the others. Most goes to those that are in doubt, some
# to the certain ones, so that they can be swapped for a rival, and a little to all the rest.
_FOR_SWAPS, _EXPLORATION = 0.2, 0.2
_MOST_REMEMBERED, _MOST_WORK = 4_000_000, 1.2e11  # array elements


class SubsetSearch(NamedTuple):
    """`visited` weighs models by the time spent in them, and `log_weights` has their scores.

    `leading` has the posterior probability of every model that was met.
    """

    log_odds: Array
    mcse: Array
    by_chain: Array  # the inclusion probabilities
    within_error: Array  # that of one chain's, judged from that chain alone
    visited: WeightedModels
    log_weights: Array
    by_block: Array  # the time in each of them, in each of several stretches of the chains
    leading: WeightedModels
    steps: int


class _Chain:
    def __init__(self, scores: SubsetScores, start: Array, rng: np.random.Generator) -> None:
        self.scores, self.mask, self.rng = scores, start.copy(), rng
        self.sums: list[Array] = []  # for each batch, the log weight with and without each term
        self.visits: list[list[tuple[bytes, float]]] = []
        self.log_weights: dict[bytes, float] = {}
        self._known: dict[bytes, tuple[Array, Array, float]] = {}
        self.work = 0

    def _look_around(self, key: bytes) -> tuple[Array, Array, float]:
        """The state's weight split by each term, the cumulative chances to move, and the weight."""
        self.log_weights[key], gains = self.scores.around(self.mask)
        self.work += (int(self.scores.squares.widths @ self.mask) ** 2 + 1000) * len(gains)
        log_stay = -np.maximum(gains, 0) - np.log1p(np.exp(-np.abs(gains)))
        log_move = log_stay + gains
        sides = np.where(self.mask, [log_stay, log_move], [log_move, log_stay])
        inside = np.exp(sides[0])
        attention = inside**2 * (1 + _FOR_SWAPS - inside) + _EXPLORATION / len(gains)
        rates = np.log(attention) - log_stay
        rates[gains == -np.inf] = -np.inf
        chances = np.cumsum(np.exp(rates - (top := rates.max())))
        log_weight = -top - np.log(chances[-1])
        return sides + log_weight, chances / chances[-1], log_weight

    def run_batch(self) -> None:
        parts, visits = [], []
        for level in self.rng.random(_STEPS_IN_A_BATCH):
            if (key := np.packbits(self.mask).tobytes()) not in self._known:
                if len(self._known) * len(self.mask) * CHAINS > _MOST_REMEMBERED:
                    self._known.clear()
                self._known[key] = self._look_around(key)
            sides, chances, log_weight = self._known[key]
            parts.append(sides)
            visits.append((key, log_weight))
            self.mask[np.searchsorted(chances, level, "right")] ^= True
        self.sums.append(log_sum(np.array(parts)))
        self.visits.append(visits)

    def after_warmup[T](self, batches: list[T]) -> list[T]:
        return batches[-(len(batches) * 4 // 5 // _BLOCKS * _BLOCKS) :]

    def time_in(self, block: int | None = None) -> dict[bytes, float]:
        visits = [visit for batch in self.after_warmup(self.visits) for visit in batch]
        if block is not None:
            visits = visits[block * (size := len(visits) // _BLOCKS) :][:size]
        shares: dict[bytes, float] = defaultdict(float)
        for (key, _), share in zip(visits, special.softmax([w for _, w in visits]), strict=True):
            shares[key] += share
        return shares


def _random_model(scores: SubsetScores, size: int, rng: np.random.Generator) -> Array:
    mask = np.zeros(scores.space.size, dtype=bool)
    for _ in range(size):
        if len(choices := np.flatnonzero(~mask & (scores.around(mask)[1] > -np.inf))):
            mask[rng.choice(choices)] = True
    return mask


def _inclusion(chains: list[_Chain]) -> tuple[Array, Array, Array, Array]:
    """The first four fields of a `SubsetSearch`."""
    sums = np.array([chain.after_warmup(chain.sums) for chain in chains])
    blocks = special.logsumexp(sums.reshape(CHAINS, _BLOCKS, -1, *sums.shape[2:]), axis=2)
    whole = special.logsumexp(blocks, axis=1)
    by_block, by_chain = (special.expit(x[..., 0, :] - x[..., 1, :]) for x in (blocks, whole))
    within = np.sqrt(by_block.var(axis=1, ddof=1).mean(axis=0) / _BLOCKS)
    mcse = np.maximum(within, by_chain.std(axis=0, ddof=1)) / np.sqrt(CHAINS)
    inside, outside = special.logsumexp(whole - np.logaddexp(whole[:, :1], whole[:, 1:]), axis=0)
    return inside - outside, mcse, by_chain, within


def _models(chains: list[_Chain]) -> tuple[WeightedModels, Array, Array, WeightedModels]:
    """The next four fields of a `SubsetSearch`.

    The models that one half of the chains found have known weights. The time that the other half
    spent in them gives their probability (George and McCulloch 1997).
    """

    def weighed(values: dict[bytes, float]) -> WeightedModels:
        packed = np.frombuffer(b"".join(values), np.uint8).reshape(len(values), -1)
        masks = np.unpackbits(packed, axis=1, count=len(chains[0].mask)).view(bool)
        return WeightedModels(masks, np.array(list(values.values())))

    times, known = [chain.time_in() for chain in chains], dict[bytes, float]()
    total: dict[bytes, float] = defaultdict(float)
    for chain, own in zip(chains, times, strict=True):
        known |= chain.log_weights
        for key, share in own.items():
            total[key] += share / CHAINS
    masses, shares = [], []
    for finders, judges in ((times[::2], times[1::2]), (times[1::2], times[::2])):
        found = dict.fromkeys(key for own in finders for key in own)
        masses.append(special.logsumexp([known[key] for key in found]))
        shares.append(np.mean([sum(own.get(key, 0) for key in found) for own in judges]))
    log_total = np.logaddexp(*masses) - np.log(max(sum(shares), 1 / len(total)))
    log_total = max(log_total, special.logsumexp(list(known.values())))
    visited = {key: np.log(share) for key, share in total.items() if share > 1e-12}
    leading = {key: value - log_total for key, value in known.items()}
    blocks = [chain.time_in(block) for chain in chains for block in range(_BLOCKS)]
    by_block = np.array([[own.get(key, 0) for key in visited] for own in blocks])
    return weighed(visited), np.array([known[key] for key in visited]), by_block, weighed(leading)


def search(
    scores: SubsetScores, mcse: float, rng: np.random.Generator, report: Callable[[str], None]
) -> SubsetSearch:
    """Run chains from scattered starts, until each inclusion probability is within `mcse`."""
    space, empty = scores.space, np.zeros(scores.space.size, dtype=bool)
    large = min(space.most, 30) if space.most == space.size else min(space.most // 3, 30)
    scattered = (_random_model(scores, size, rng) for size in (large // 2, large))
    starts = [empty, scores.climb(empty), *scattered]
    chains = [_Chain(scores, *pair) for pair in zip(starts, rng.spawn(CHAINS), strict=True)]
    next_look: float = _FEWEST_BATCHES
    for batches in range(1, _MOST_BATCHES + 1):
        for chain in chains:
            chain.run_batch()
        if batches >= next_look:
            error, next_look = _inclusion(chains)[1].max(), 1.25 * batches
            report(f"searching, with errors in inclusion of up to {error:.3f}")
            if error <= mcse or sum(chain.work for chain in chains) > _MOST_WORK:
                break
    return SubsetSearch(*_inclusion(chains), *_models(chains), CHAINS * batches * _STEPS_IN_A_BATCH)
