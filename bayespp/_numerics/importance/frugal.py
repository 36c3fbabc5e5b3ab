"""Adaptive importance sampling that wastes no value of a costly density.

Every value so far shapes the next proposal, weighted against the mixture of all the proposals
(Cornuet et al. 2012). A part of each proposal is fitted to a heated density, and so explores ahead
of the rest. Once the fit has settled, each draw also counts towards the estimate, against its own
proposal alone, which keeps that unbiased.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import special

from bayespp._core.arrays import Array
from bayespp._numerics.importance.estimator import (
    Sample,
    concluded,
    flattened,
    joined,
    normalised,
    unevenness,
)
from bayespp._numerics.modes.frugal import Summit
from bayespp._numerics.proposals.mixture import Mixture, lower_factor
from bayespp._numerics.proposals.mixture_fit import fit_mixture
from bayespp._numerics.proposals.shear import NO_SHEAR, Shear, fit_shear
from bayespp._numerics.target import Particles, Target, join
from bayespp._numerics.weighed import Weighed
from bayespp._numerics.weights import kish_ess

_FROM_THE_PRIOR, _FOR_EACH_MODE = 0.02, 0.05
_MOST_DOF = 12.0  # plus the dimension
_EXPLORING, _GUARDING = 0.5, 0.15  # the heated share, before and after the fit has settled
_LEAST_EFFECTIVE, _LEAST_SHARE = 1000, 0.02
_MOST_ROUNDS, _MOST_RESTARTS, _MOST_CALLS = 30, 3, 20_000  # the last for each dimension
_MOST_STAGES, _COOLING = 10, 0.85
_MOST_FITTED = 6000


class _BentPart(NamedTuple):
    """A share of a proposal: a mixture, in coordinates that are then bent."""

    share: float
    mixture: Mixture
    shear: Shear = NO_SHEAR


type _Parts = list[_BentPart]


def _log_density(proposal: _Parts, at: Particles) -> Array:
    own = [
        np.log(s) + each.log_density(shear.straightened(at.points)) for s, each, shear in proposal
    ]
    own.append(np.log(_FROM_THE_PRIOR) + at.log_reference)
    return np.logaddexp.reduce(np.nan_to_num(own, nan=-np.inf, neginf=-np.inf))


@dataclass(frozen=True)
class _Pool:
    """All the draws. `log_drawn` is the log density of their proposals, times their counts."""

    drawn: Particles
    log_drawn: Array
    from_the_prior: int
    proposals: tuple[tuple[_Parts, int], ...] = ()

    def with_more(self, proposal: _Parts, more: Particles) -> "_Pool":
        before = [np.log(count) + _log_density(each, more) for each, count in self.proposals]
        before.append(np.log(self.from_the_prior) + more.log_reference)
        drawn, log_drawn = join([self.drawn, more]), special.logsumexp(before, axis=0)
        own = np.log(more.size) + _log_density(proposal, drawn)
        log_drawn = np.logaddexp(np.r_[self.log_drawn, log_drawn], own)
        proposals = (*self.proposals, (proposal, more.size))
        return _Pool(drawn, log_drawn, self.from_the_prior, proposals)

    def sample(self, beta: float = 1.0) -> Sample:
        """Heating must not lift the plain around a narrow peak, which the prior's draws cover."""
        heights = self.drawn.log_target
        depth = np.inf if beta == 1 else (10 + 2 * len(self.drawn.points)) / beta
        is_near = heights > heights.max() - depth
        log_weights = self.drawn.tempered(beta) - self.log_drawn + np.log(self.drawn.size)
        return Sample(self.drawn.points, np.where(is_near, log_weights, -np.inf))


def _fitted(sample: Sample, homes: Mixture, rng: np.random.Generator) -> _Parts:
    """Each mode is fitted on its own, and keeps a share, so that none is merged away or starved."""
    size, shares = homes.dimension, normalised(sample.log_weights)
    nearest, parts = homes.locate(sample.points).shares.argmax(axis=0), []
    for k in range(homes.size):
        own = (nearest == k) & (sample.log_weights > -np.inf)
        share = (1 - _FOR_EACH_MODE) * shares[own].sum() + _FOR_EACH_MODE / homes.size
        if own.sum() <= 4 * (least := 6 * size + 12):
            alone = Mixture(np.ones(1), homes.means[[k]], homes.factors[[k]], homes.dof)
            parts.append(_BentPart(share, alone))
            continue
        weights = flattened(sample.log_weights[own], least)
        # Light points stand for each other, in proportion to their weights.
        chances = np.minimum(1, _MOST_FITTED * weights)
        kept = rng.random(len(chances)) < chances
        points, weights = sample.points[:, own].compress(kept, 1), weights[kept] / chances[kept]
        shear = fit_shear(points, weights)
        found = fit_mixture(shear.straightened(points), weights, iterations=4, patience=1)
        found.dof = min(found.dof, _MOST_DOF + size)
        parts.append(_BentPart(share, found, shear))
    return parts


class _PoolingSampler:
    def __init__(
        self, target: Target, prior: Particles, summits: Sequence[Summit], rng: np.random.Generator
    ) -> None:
        self.target, self.rng, size = target, rng, target.dimension
        self.pool = _Pool(prior, np.log(prior.size) + prior.log_reference, prior.size)
        masses = [mode.value + np.linalg.slogdet(axes)[1] for mode, axes in summits]
        self.homes = Mixture(
            special.softmax(masses) + 1 / len(masses),
            np.array([mode.point for mode, _ in summits]),
            np.array([lower_factor(axes) for _, axes in summits]),
            4.0 + size,
        )
        self.beta = 1 / (1 + 1.5 / np.sqrt(size))
        self.core, self.heated = ([_BentPart(1, self._around_homes(b))] for b in (1, self.beta))

    def draw(self, count: int, heated: float) -> Sample:
        proposal = [
            part._replace(share=(1 - _FROM_THE_PRIOR) * share * part.share)
            for share, parts in ((1 - heated, self.core), (heated, self.heated))
            for part in parts
        ]
        *counts, rest = self.rng.multinomial(count, [*(p.share for p in proposal), _FROM_THE_PRIOR])
        each = [
            p.shear.bent(p.mixture.draw(self.rng, n)) for p, n in zip(proposal, counts, strict=True)
        ]
        x = np.hstack([*each, self.target.draw(self.rng, max(rest, 1))[:, :rest]])
        more = Particles(x, *self.target.densities(x))
        self.pool = self.pool.with_more(proposal, more)
        log_weights = more.log_target - _log_density(proposal, more)
        return Sample(x, np.where(more.log_target > -np.inf, log_weights, -np.inf))

    def refit(self) -> None:
        self.core, self.heated = (
            _fitted(self.pool.sample(beta), self.homes, self.rng) for beta in (1.0, self.beta)
        )

    def cool(self, count: int, most: float) -> None:
        """Come down from the prior, since a proposal shrinks onto a long ridge more surely than it
        grows along one."""
        ratios = np.sort(self.pool.drawn.log_ratio)[::-1]
        ratios = ratios[np.isfinite(ratios)][: 10 * self.target.dimension + 20]
        first = 2 / max(ratios[0] - ratios[-1], 2 / self.beta)
        ratio = 1 + 2.5 / np.sqrt(self.target.dimension)
        stages = min(
            np.ceil(np.log(self.beta / first) / np.log(ratio)), _MOST_STAGES, most // count
        )
        for beta in np.geomspace(first, self.beta, int(stages) + 1)[:-1]:
            homes = self._around_homes(beta)
            self.core = [_BentPart(1, homes)]
            self.heated = _fitted(self.pool.sample(beta), homes, self.rng)
            self.draw(count, _COOLING)
        if stages:
            self.refit()

    def _around_homes(self, beta: float) -> Mixture:
        homes = self.homes
        return Mixture(homes.weights, homes.means, homes.factors / np.sqrt(beta), homes.dof)

    def settle(self, count: int, most: float) -> None:
        """Until the heated mass stops growing, and no few draws hold most of it."""
        last, most = -np.inf, most + self.pool.drawn.size
        for _ in range(_MOST_ROUNDS):
            if self.pool.drawn.size + count > most:
                return
            self.draw(count, _EXPLORING)
            heated = self.pool.sample(self.beta)
            self.refit()
            is_even = kish_ess(normalised(heated.log_weights)) > count / 2
            if is_even and heated.log_z < last + 2 * heated.mcse:
                return
            last, count = heated.log_z, int(1.15 * count)


def by_frugal_importance(
    target: Target,
    prior: Particles,
    summits: Sequence[Summit],
    rng: np.random.Generator,
    tolerance: float,
    most: float = np.inf,
) -> tuple[Weighed, str | None]:
    """The result from at most `most` values, and why its error is in doubt if it is."""
    sampler, size = _PoolingSampler(target, prior, summits, rng), target.dimension
    end, count = prior.size + min(most, _MOST_CALLS * size), 70 * size + 100

    def left() -> int:
        return int(end - sampler.pool.drawn.size)

    sampler.cool(count, left() / 4)
    for restart in range(_MOST_RESTARTS + 1):
        sampler.settle(count, left() / 2)
        sample = sampler.draw(min(3 * count, left()), _GUARDING)
        while left() and sample.share > _LEAST_SHARE:
            wanted = max(_LEAST_EFFECTIVE / sample.share, (1 / sample.share - 1) / tolerance**2)
            if sample.size >= wanted:
                break
            sampler.refit()
            more = int(min(wanted - sample.size + count / 4, sample.size, left()))
            sample = joined([sample, sampler.draw(more, _GUARDING)])
        fault, whole = unevenness(sample, _LEAST_SHARE), sampler.pool.sample()
        if (gap := whole.log_z - sample.log_z) > 4 * sample.mcse:
            fault = f"the earlier draws held {gap:.2f} nats more"
        if not fault or left() < 6 * count or restart == _MOST_RESTARTS:
            break
        sampler.refit()
    found = concluded(sample, None, rng)
    return replace(found, estimates={**found.estimates, "all draws": whole.log_z}), fault
