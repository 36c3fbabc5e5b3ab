"""Which subsets are models, and the prior over them."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse, special

from bayespp._core.arrays import Array
from bayespp._core.errors import ModelError

_MOST_PARENT_SETS = 2**18


def _log_choose(count: Array, chosen: Array) -> Array:
    possible, gammaln = (chosen >= 0) & (chosen <= count), special.gammaln
    chosen = np.where(possible, chosen, 0)
    ways = gammaln(count + 1) - gammaln(chosen + 1) - gammaln(count - chosen + 1)
    return np.where(possible, ways, -np.inf)


class ModelSpace:
    """A model has up to `most` terms, and with each the earlier terms that it `needs`.

    The prior gives each model the same weight or, `by_size`, each size.
    """

    def __init__(self, needs: Sequence[Sequence[int]], most: int, *, by_size: bool) -> None:
        self.needs, self.size, self.most = [list(each) for each in needs], len(needs), most
        pairs = [(term, other) for term, each in enumerate(needs) for other in each]
        places = tuple(np.array(pairs, dtype=int).reshape(-1, 2).T)
        self._needs = sparse.csr_array((np.ones(len(pairs)), places), (self.size, self.size))
        self._needed_by = sparse.csr_array(self._needs.T)
        self._weigh(sorted({other for _, other in pairs}), by_size)

    def _parent_sets(self, parents: list[int]) -> Array:
        """Every allowed subset of the terms that others need."""
        sets, place = np.zeros((1, len(parents)), bool), {term: i for i, term in enumerate(parents)}
        for term in parents:
            complete = sets[:, [place[other] for other in self.needs[term]]].all(axis=1)
            grown = sets[complete & (sets.sum(axis=1) < self.most)]
            grown[:, place[term]] = True
            if len(sets := np.vstack([sets, grown])) > _MOST_PARENT_SETS:
                raise ModelError(
                    f"{len(parents):,} terms are parts of interactions, too many to count the "
                    "models. Keep some of them in every model, or try fewer interactions."
                )
        return sets

    def _weigh(self, parents: list[int], by_size: bool) -> None:
        """Given its parents, a model picks freely among the other terms that these allow."""
        sets, others = self._parent_sets(parents), np.setdiff1d(np.arange(self.size), parents)
        allowed = np.ones((len(sets), len(others)), dtype=bool)
        for place, term in enumerate(others):
            allowed[:, place] = sets[:, np.searchsorted(parents, self.needs[term])].all(axis=1)
        kinds = np.c_[sets.sum(axis=1), allowed.sum(axis=1)]
        kinds, kind, repeats = np.unique(kinds, False, True, True, axis=0)
        picked = np.arange(self.most + 1) - kinds[:, :1]
        log_ways = _log_choose(kinds[:, 1:], picked)
        log_counts = special.logsumexp(log_ways, b=repeats[:, None], axis=0)
        self.log_count = float(special.logsumexp(log_counts))
        each = -log_counts - np.log(self.most + 1) if by_size else -self.log_count
        self.log_priors = np.broadcast_to(each, self.most + 1)  # of one model, by its size
        masses = np.exp(log_ways + self.log_priors)
        shares = np.sum(masses * picked, axis=1) / kinds[:, 1].clip(1)
        self.prior_inclusion = np.zeros(self.size)
        self.prior_inclusion[parents] = np.einsum("i,ij->j", masses.sum(axis=1)[kind], sets)
        self.prior_inclusion[others] = np.einsum("i,ij->j", shares[kind], allowed)

    def matched(self, masks: Array, log_weights: Array, log_odds: Array) -> Array:
        """For each term, the mean Bayes factor of adding it to a model that can take it.

        The mean is weighted by the posterior of those models. `log_odds` are those of plain
        inclusion, and these models only say how each side of the odds divides.
        """
        found, sizes = log_odds.copy(), masks.sum(axis=1)
        steps = np.r_[0, np.diff(self.log_priors), 0]  # the log prior odds of growing to each size
        as_if_without = log_weights - steps[sizes]
        for term, needs in enumerate(self.needs):
            has, above = masks[:, term], self._needed_by[[term]].indices
            with np.errstate(invalid="ignore"):
                if has.any():
                    is_paired = has & ~masks[:, above].any(axis=1)
                    shift = log_sum(as_if_without[is_paired]) - log_sum(log_weights[has])
                else:  # a search never took it in
                    shift = log_sum(log_weights) - log_sum(log_weights + steps[sizes + 1])
                if needs or (self.most < self.size and not has.all()):
                    is_paired = ~has & masks[:, needs].all(axis=1) & (sizes < self.most)
                    shift -= log_sum(log_weights[is_paired]) - log_sum(log_weights[~has])
            found[term] += shift if np.isfinite(shift) else np.nan
        return found

    def log_prior(self, masks: Array) -> Array:
        return self.log_priors[masks.sum(axis=-1)]

    def holds(self, mask: Array) -> bool:
        return bool(mask.sum() <= self.most and not (self._needs @ ~mask)[mask].any())

    def movable(self, mask: Array) -> Array:
        """The terms whose addition or removal gives another model."""
        free = mask | (mask.sum() < self.most)
        if not self._needs.nnz:
            return free
        return free & (np.where(mask, self._needed_by @ mask, self._needs @ ~mask) == 0)

    def every_model(self) -> Array:
        masks = np.zeros((1, self.size), dtype=bool)
        for term, needs in enumerate(self.needs):
            grown = masks[masks[:, needs].all(axis=1) & (masks.sum(axis=1) < self.most)]
            grown[:, term] = True
            masks = np.vstack([masks, grown])
        return masks


def log_sum(logs: Array) -> Array:
    """Along the first axis. On large arrays it takes a fifth of the time of SciPy's logsumexp."""
    top = logs.max(axis=0, initial=-1e300)
    with np.errstate(divide="ignore"):
        return top + np.log(np.exp(logs - top).sum(axis=0))


def log_inclusion_odds(masks: Array, log_weights: Array) -> Array:
    """Each side is summed on its own, so that a decisive term keeps its digits."""
    return np.array([log_sum(log_weights[has]) - log_sum(log_weights[~has]) for has in masks.T])
