"""Leaving one row or group out by Pareto-smoothed importance sampling."""

from collections.abc import Iterable, Mapping

import numpy as np
from arviz_stats.base import array_stats
from scipy import special

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError
from bayespp._core.results.diagnostics import graded
from bayespp._inference.convergence import mcmc_ess, mcse_of_mean
from bayespp._inference.draws import Draws
from bayespp._numerics.weights import kish_ess
from bayespp._pymc.model.pointwise import Pointwise
from bayespp._pymc.structure.own_effects import OwnEffects, own_effects
from bayespp._selection.cv.integrated import integrated_likelihoods
from bayespp._selection.cv.mending import Mender, Suspect, can_afford
from bayespp._selection.cv.result import MAX_PARETO_K
from bayespp._selection.cv.split import Scored
from bayespp._selection.cv.support_probe import ruling_entries
from bayespp._selection.schemes import OneOut

_FEWEST_DRAWS = 100
_FINITE_VARIANCE_K = 0.5
_SHORTEST_TAIL = 20  # this many ties at the largest weight make a bounded tail


def smoothed(log_likelihood: Array, efficiency: float) -> tuple[Array, float]:
    """One row's normalised log weights, and Pareto's k: infinite if it cannot be estimated."""
    if not np.isfinite(log_likelihood).all():
        return special.log_softmax(np.zeros(len(log_likelihood))), np.inf
    raw = special.log_softmax(-log_likelihood)
    if len(np.unique(raw)) < _FEWEST_DRAWS:  # as from discrete variables: there is no tail to fit
        return raw, 0.0 if raw.max() < -np.log(_FEWEST_DRAWS) else np.inf
    try:
        log_weights, shape = array_stats.psislw(log_likelihood.copy(), r_eff=efficiency)
    except ValueError:
        # A tail whose weights are all equal is bounded. Any other failure leaves k unknown.
        bounded = np.sum(raw == raw.max()) >= _SHORTEST_TAIL
        return raw, 0.0 if bounded else np.inf
    return log_weights, float(np.nan_to_num(shape, nan=np.inf))


def most_pareto_k(draws: int) -> float:
    return min(1 - 1 / np.log10(draws), MAX_PARETO_K)


def _reweighted(blocks: Iterable[Array], draws: Draws) -> tuple[Array, Array, float]:
    """Each entry's score and Pareto k, and the Monte Carlo error of the sum of good scores."""
    scores, shapes, influence, unseen = [], [], np.zeros(draws.count), 0.0
    with np.errstate(all="ignore"):
        for block in blocks:
            size = mcmc_ess(block.sum(axis=0).reshape(draws.chains, -1))
            efficiency = float(np.clip(np.nan_to_num(size / draws.count, nan=1), 0.01, 1))
            for values in block:
                log_weights, shape = smoothed(values, efficiency)
                scores.append(top := np.logaddexp.reduce(log_weights + values))
                shapes.append(shape)
                if shape <= most_pareto_k(draws.count):
                    change = np.exp(log_weights + values - top) - np.exp(log_weights)
                    influence += np.nan_to_num(change)
                if _FINITE_VARIANCE_K < shape <= most_pareto_k(draws.count):
                    # The mass of a Pareto tail past its largest draw. It raises every such score.
                    unseen += np.exp(log_weights.max()) * shape / (1 - shape)
    error = np.hypot(mcse_of_mean(influence * draws.count, draws.chains), unseen)
    return np.array(scores), np.array(shapes), float(error)


def _by_weights(
    pointwise: Pointwise, draws: Draws, scheme: OneOut, rng: np.random.Generator
) -> Scored:
    """Single rows have their own effects integrated out only if they need that."""
    rows, entries, points = np.arange(pointwise.rows), scheme.entries, draws.points

    def attempt(effects: OwnEffects | None) -> Scored:
        blocks = (
            effects.held_out(points) if effects else pointwise.held_out(points, rows, entries, None)
        )
        scores, shapes, error = _reweighted(blocks, draws)
        shapes[ruling_entries(pointwise, draws, entries, effects, rng)] = np.inf
        return Scored(scores, error, (), shapes)

    plain = None if scheme.is_joint else attempt(None)
    if plain and np.max(np.asarray(plain.pareto_k)) <= _FINITE_VARIANCE_K:
        return plain
    effects = own_effects(pointwise, rows, entries, points, rng)
    return attempt(effects) if effects or not plain else plain


def _with_effects_integrated(
    scored: Scored, suspects: Mapping[int, Suspect], draws: Draws, mender: Mender
) -> tuple[Scored, dict[int, Suspect]]:
    """Also the suspects that are left."""
    scores, shapes, left = scored.pointwise.copy(), np.array(scored.pareto_k), dict(suspects)
    influences = []
    # An infinite k may stand for a state that the draws lack, which no weights can supply.
    finite = {entry: each for entry, each in suspects.items() if shapes[entry] < np.inf}
    for entry, values in integrated_likelihoods(draws, finite, mender).items():
        log_weights, shape = smoothed(values, 1.0)
        weights = np.exp(log_weights)
        if shape <= _FINITE_VARIANCE_K and kish_ess(weights) >= _FEWEST_DRAWS:
            scores[entry], shapes[entry] = np.logaddexp.reduce(log_weights + values), shape
            influences.append(len(weights) * weights)
            del left[entry]
    error = mcse_of_mean(np.sum(influences, axis=0), 1) if influences else 0
    return Scored(scores, float(np.hypot(scored.mcse, error)), scored.diagnostics, shapes), left


def leave_one_out(draws: Draws, scheme: OneOut, mender: Mender) -> Scored:
    """Pareto-smoothed importance sampling (Vehtari, Gelman and Gabry 2017), and then mending."""
    if draws.count < _FEWEST_DRAWS:
        raise ModelError(f"{draws.count} draws are too few to leave one out. Sample more.")
    scored = _by_weights(mender.pointwise, draws, scheme, mender.rng)
    limit = most_pareto_k(draws.count)
    shapes = np.asarray(scored.pareto_k)
    bad = np.flatnonzero(shapes > limit).tolist()
    failures = dict.fromkeys(bad, "They are too many to fit again singly. Use folds=10.")
    if can_afford(len(bad), joint=scheme.is_joint):
        suspects = {
            k: Suspect(np.flatnonzero(scheme.entries == k), scheme.entries != k) for k in bad
        }
        scored, suspects = _with_effects_integrated(scored, suspects, draws, mender)
        scored, failures = mender.mend(scored, suspects)
        shapes = np.asarray(scored.pareto_k)
        shapes[[entry for entry in suspects if entry not in failures]] = 0
    if not failures:
        return scored
    noun, worst = "group" if scheme.is_joint else "row", int(shapes.argmax())
    message = (
        f"{len(failures)} of {len(shapes):,} {noun}s move the posterior too far to be left out by "
        f"reweighting. The worst is {noun} {worst}, with Pareto k {shapes[worst]:.2f}. "
        f"{failures[worst]}"
    )
    doubt = graded("pareto-k", message, shapes[worst], limit, bad=True)
    return scored._replace(diagnostics=[*scored.diagnostics, doubt])
