"""Looking beside the draws for states that they lack, and on which a held-out score depends.

Weights reveal a long tail, but not a jump: another value of a discrete variable, or a region
that one row rules out.
"""

from typing import NamedTuple

import numpy as np

from bayespp._core.arrays import Array
from bayespp._inference.draws import Draws
from bayespp._pymc.model.pointwise import Pointwise, membership
from bayespp._pymc.structure.own_effects import OwnEffects
from bayespp._selection.schemes import Fold

_FEWEST_PROBES, _MOST_ELEMENTS = 200, 4_000_000
_SELDOM_DRAWN = np.log(0.005)
_MATTERS = np.log(0.2)


class _Probes(NamedTuple):
    """Draws and their neighbours, which differ in one coordinate."""

    before: Array  # log likelihoods, with shape (rows, probes)
    after: Array
    prior_change: Array
    discrete: Array


def _probe(pointwise: Pointwise, draws: Draws, movable: Array, rng: np.random.Generator) -> _Probes:
    graph, layout = pointwise.graph, pointwise.graph.layout
    count = max(min(_FEWEST_PROBES + 12 * len(movable), _MOST_ELEMENTS // pointwise.rows), 8)
    start = draws.points[:, rng.integers(draws.count, size=count)]
    moved = rng.permutation(np.resize(rng.permutation(movable), count))
    discrete, steps = np.isin(moved, layout.integers), rng.standard_normal(count)
    steps *= 2 * np.maximum(draws.points.std(axis=1)[moved], 1e-100)
    # An integer moves by at least one. Half of its steps are short, whatever its spread.
    short = rng.random(count) < 0.5
    whole = np.ceil(np.where(short, rng.standard_normal(count) ** 2, np.abs(steps) / 2))
    steps = np.where(discrete, np.where(steps < 0, -1, 1) * whole, steps)
    end = start.copy()
    end[moved, np.arange(count)] += steps
    prior = graph.density(name for name in graph.terms if name not in pointwise.names)
    before, after = pointwise.at(start), pointwise.at(end)
    after = np.where(after < np.inf, after, -np.inf)
    return _Probes(before, after, prior.value(end) - prior.value(start), discrete)


def _movable(pointwise: Pointwise, effects: OwnEffects | None) -> Array:
    """The coordinates to probe. What was integrated out has no states that the draws could lack."""
    every = np.arange(pointwise.graph.layout.dimension if pointwise.is_additive else 0)
    return np.setdiff1d(every, effects.integrated_rows) if effects else every


def ruling_entries(
    pointwise: Pointwise,
    draws: Draws,
    entries: Array,
    effects: OwnEffects | None,
    rng: np.random.Generator,
) -> Array:
    """Which entries, all alone, keep the posterior from a state that it would otherwise visit."""
    sums = membership(np.arange(pointwise.rows), entries, pointwise.rows)
    if not len(movable := _movable(pointwise, effects)):
        return np.zeros(sums.shape[0], dtype=bool)
    with np.errstate(all="ignore"):
        probes = _probe(pointwise, draws, movable, rng)
        before, after = sums @ probes.before, sums @ probes.after
        barred = after == -np.inf
        changes = np.where(barred, 0, after - before)
        total, bars = probes.prior_change + changes.sum(axis=0), barred.sum(axis=0)
        missed = (bars > 0) | (probes.discrete & (total < _SELDOM_DRAWN))
        return np.any(missed & (bars == barred) & (total - changes > _MATTERS), axis=1)


def helped_by_a_rare_state(
    pointwise: Pointwise,
    draws: Draws,
    fold: Fold,
    scores: Array,
    effects: OwnEffects | None,
    rng: np.random.Generator,
) -> Array:
    """Which entries of a fold are predicted far better by a discrete state that is seldom drawn."""
    movable = _movable(pointwise, effects)
    if not np.isin(movable, pointwise.graph.layout.integers).any():
        return np.zeros(len(scores), dtype=bool)
    sums = membership(fold.test, fold.entries, pointwise.rows)
    with np.errstate(all="ignore"):
        probes = _probe(pointwise, draws, movable, rng)
        changes = (probes.after - probes.before)[fold.kept(pointwise.rows)]
        total = probes.prior_change + changes.sum(axis=0)
        gains = sums @ probes.after - np.maximum(sums @ probes.before, scores[:, None])
        return np.any(
            probes.discrete & (total < _SELDOM_DRAWN) & (total + gains > _MATTERS), axis=1
        )
