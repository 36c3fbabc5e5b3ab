"""Importance sampling from a Student-t mixture that is fitted a few times, and then frozen."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bayespp._numerics.importance.estimator import (
    Sample,
    concluded,
    enough,
    flattened,
    joined,
    unevenness,
)
from bayespp._numerics.proposals.mixture import Mixture
from bayespp._numerics.proposals.mixture_fit import fit_mixture
from bayespp._numerics.settings import Budget
from bayespp._numerics.target import Target
from bayespp._numerics.weighed import DeclinedError, Weighed

_FROM_THE_PRIOR = 0.03  # the share of draws that bound the weights (Hesterberg 1995)
_WIDENED, _WIDER, _WIDENING = 0.12, 0.6, 1.8
_GOOD_SHARE, _LEAST_GAIN, _MOST_ROUNDS = 0.6, 1.1, 6
_MOST_DOF = 12.0  # plus the dimension


@dataclass(frozen=True)
class Proposal:
    """The `core`, with a share of its draws widened, and a few from the target's reference."""

    target: Target
    core: Mixture
    widened: float = _WIDENED

    def sample(self, rng: np.random.Generator, count: int) -> Sample:
        core = self.core
        mixture = Mixture(
            np.r_[(1 - self.widened) * core.weights, self.widened * core.weights],
            np.vstack([core.means] * 2),
            np.vstack([core.factors, _WIDENING * core.factors]),
            min(core.dof, _MOST_DOF + core.dimension),
        )
        x, from_prior = mixture.draw(rng, count), rng.random(count) < _FROM_THE_PRIOR
        if from_prior.any():
            x[:, from_prior] = self.target.draw(rng, int(from_prior.sum()))
        log_reference, log_target = self.target.densities(x)
        log_proposal = np.logaddexp(
            np.log(_FROM_THE_PRIOR) + log_reference,
            np.log1p(-_FROM_THE_PRIOR) + np.nan_to_num(mixture.log_density(x), nan=-np.inf),
        )
        return Sample(x, np.where(log_target > -np.inf, log_target - log_proposal, -np.inf))


def _refitted(sample: Sample) -> Mixture:
    weights = flattened(sample.log_weights, min(8 * len(sample.points) + 20, sample.size / 4))
    matter = weights > 1e-6 * weights.max()
    return fit_mixture(sample.points.compress(matter, axis=1), weights[matter], iterations=3)


def _adapted(proposal: Proposal, rng: np.random.Generator, pilot: int) -> Proposal:
    """Refit while that makes the weights more even. A better pilot has more say in the next fit."""
    best, best_share, pilots = proposal, 0.0, list[Sample]()
    for _ in range(_MOST_ROUNDS):
        share = (sample := proposal.sample(rng, pilot)).share
        has_gained = share > _LEAST_GAIN * best_share
        if share > best_share:
            best, best_share = proposal, share
        if share > _GOOD_SHARE or not (has_gained or best_share < _GOOD_SHARE / 3):
            break
        pilots.append(Sample(sample.points, sample.log_weights - sample.log_z + np.log(share)))
        proposal = replace(proposal, core=_refitted(joined(pilots)))
    return best


def by_importance(
    target: Target,
    start: Mixture,
    rng: np.random.Generator,
    budget: Budget,
    tolerance: float,
    report: Callable[[str], None],
) -> Weighed:
    """The draws that shaped the proposal play no part in the estimate, which is so unbiased."""
    report("fitting a proposal")
    proposal = _adapted(Proposal(target, start), rng, budget.pilot)
    for _ in range(2):
        sampler = partial(proposal.sample, rng)
        sample = enough(sampler, tolerance, budget.effective, report, budget.evaluations)
        if not (fault := unevenness(sample)):
            return concluded(sample, partial(replace(proposal, widened=_WIDER).sample, rng), rng)
        proposal = Proposal(target, _refitted(sample), 2 * _WIDENED)
    raise DeclinedError(fault)
