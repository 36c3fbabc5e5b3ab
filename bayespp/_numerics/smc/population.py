"""Several runs of particles that are moved together."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from bayespp._core.arrays import Array
from bayespp._numerics.budget import Budget
from bayespp._numerics.kernels.mutation import MutationKernel
from bayespp._numerics.kernels.state import ChainState
from bayespp._numerics.proposals.adaptation import fit_proposal
from bayespp._numerics.proposals.mixture import Mixture, Proposal
from bayespp._numerics.proposals.transforms import Reparameterization
from bayespp._numerics.target import Particles, Target, join
from bayespp._numerics.weights import systematic_resample

RUNS = 4
LEAST_MODE_SHARE = 0.003  # of the mass, which moves the evidence by a seventh of its usual error
_NEW_MODE_AUTOCORRELATION = 0.001  # so that nearly every particle has had a chance to cross
_RANK_SLACK = 0.1  # for the noise in a rank correlation of a few hundred particles
_STATIONARITY_Z = 5.0  # errors, since the test is repeated at every temperature
_FIRST_JUMPS, _JUMPS, _MOVES_PER_FIT = 20, 3, 12
_POOR_FIT, _GOOD_FIT = 0.3, 0.6  # acceptance rates of independent draws from a proposal


class FittedProposal(NamedTuple):
    """A change of variable, and a mixture in the new variables, for one half of the runs."""

    members: slice
    transform: Reparameterization
    mixture: Mixture


class WeighedMode(NamedTuple):
    """Draws of one mode, with the runs side by side, and the log of its mass."""

    points: Array
    log_z: float


class Population:
    """The runs lie side by side in `particles`, and never exchange members.

    Proposals are cross-fitted: each half of the runs moves by a fit to the other half. A proposal
    fitted to the very particles that it moves biases the evidence, more so in many dimensions.
    """

    def __init__(
        self, target: Target, particles: Particles, rng: np.random.Generator, budget: Budget
    ) -> None:
        self.target, self.particles, self.rng, self.budget = target, particles, rng, budget
        self.kernel = MutationKernel()
        self.evaluations = 0.0
        self.proposals: list[FittedProposal] = []
        self.modes = 1  # the number of clusters, if they lie apart
        self.ridges: Proposal | None = None

    def members(self, proposal: FittedProposal) -> Particles:
        """The particles that this proposal moves, in its coordinates."""
        return proposal.transform.forward(self.particles.take(proposal.members))

    def refit(self, beta: float, weights: Array | None = None, iterations: int = 1) -> None:
        """Fit new proposals to the particles as weighted."""
        weights = np.ones(self.particles.size) if weights is None else weights
        # The worse the last proposals did, the harder to look for clusters.
        acceptance = self.kernel.crank_nicolson.independent_acceptance
        patience: int | None = 3 if acceptance < _POOR_FIT else 0
        if acceptance > _GOOD_FIT and beta < 1 and all(g.mixture.size == 1 for g in self.proposals):
            patience = None
        fits = [
            fit_proposal(
                self.target,
                self.particles.take(half),
                weights[half],
                beta,
                one_mode=self.modes == 1,
                iterations=iterations,
                patience=patience,
            )
            for half in reversed(self._halves)
        ]
        self.proposals = [
            FittedProposal(half, *fit[:2]) for half, fit in zip(self._halves, fits, strict=True)
        ]
        self.modes = max(fit[2] for fit in fits)

    def spread_along(self, ridges: Proposal) -> None:
        """At the target, take the particles out to the far ends of thin ridges, from now on."""
        self.ridges = ridges
        self._jump(ridges, _FIRST_JUMPS)

    def _jump(self, proposal: Proposal, moves: int) -> None:
        """Metropolis-Hastings with independent proposals (Tierney 1994)."""
        count = self.particles.size
        log_weights = self.particles.log_target - proposal.log_density(self.particles.points)
        for _ in range(moves):
            x = self.rng.permutation(proposal.draw(self.rng, count), axis=1)
            new = Particles(x, *self.target.densities(x))
            new_log_weights = new.log_target - proposal.log_density(x)
            is_taken = np.log(self.rng.random(count)) < new_log_weights - log_weights
            self.particles = self.particles.replaced(is_taken, new)
            log_weights = np.where(is_taken, new_log_weights, log_weights)
        self.evaluations += moves * count

    @property
    def _halves(self) -> tuple[slice, slice]:
        return slice(self.particles.size // 2), slice(self.particles.size // 2, None)

    def absorb(self, modes: Sequence[WeighedMode]) -> None:
        """Become a sample of these modes, each in proportion to its mass."""
        shares = special.softmax([mode.log_z for mode in modes])
        self.modes += int(np.sum(shares > LEAST_MODE_SHARE)) - 1
        per_run = self.wanted_per_run
        runs = [mode.points.reshape(len(mode.points), RUNS, -1) for mode in modes]
        sizes = [run.shape[-1] for run in runs]
        x = np.concatenate(runs, axis=-1).reshape(self.target.dimension, -1)
        self.particles = Particles(x, *self.target.densities(x))
        self.resample(np.tile(np.repeat(shares / sizes, sizes), RUNS), per_run)
        self.kernel = MutationKernel()
        self.refit(1.0, iterations=3)
        self.mix(1.0, _NEW_MODE_AUTOCORRELATION, self.budget.moves, refit=False)

    @property
    def wanted_per_run(self) -> int:
        """Every mode needs enough members to be fitted, and to survive resampling."""
        needed = (self.modes > 1) * self.modes * (30 + 8 * self.target.dimension)
        return max(self.particles.size // RUNS, min(needed, self.budget.max_particles))

    def resample(self, weights: Array, per_run: int) -> None:
        runs = weights.reshape(RUNS, -1)
        chosen = [
            index * runs.shape[1] + systematic_resample(self.rng, run, per_run)
            for index, run in enumerate(runs)
        ]
        self.particles = self.particles.take(np.concatenate(chosen))
        self.proposals = [
            g._replace(members=h) for g, h in zip(self.proposals, self._halves, strict=True)
        ]

    def mix(
        self, beta: float, max_autocorrelation: float, most_moves: float, *, refit: bool = True
    ) -> bool:
        """Move until the autocorrelation falls this low, and say whether it did.

        With `refit`, the population must also be stationary: one whose log likelihood is still
        shifting has not reached equilibrium, however freely it moves.
        """
        if self.ridges:
            self._jump(self.ridges, _JUMPS)
        before, autocorrelation = self.particles.log_ratio, np.ones(self.particles.size)
        limit = self.evaluations + most_moves * self.particles.size
        while True:
            autocorrelation, mixed = self._move(
                beta, before, autocorrelation, max_autocorrelation, limit
            )
            after = self.particles.log_ratio
            if mixed and refit and _median_shift(before, after) > _STATIONARITY_Z:
                before, autocorrelation, mixed = after, np.ones_like(autocorrelation), False
            if mixed or self.evaluations >= limit:
                return mixed
            if refit:
                self.refit(beta)

    def _move(
        self, beta: float, before: Array, so_far: Array, max_autocorrelation: float, limit: float
    ) -> tuple[Array, bool]:
        """Move with the present proposals. Return each particle's autocorrelation, and if mixed."""
        states = [ChainState(p.transform, self.members(p), p.mixture) for p in self.proposals]
        for _ in range(_MOVES_PER_FIT):
            for state in states:
                cost = self.kernel.move(state, self.rng, beta, adapt=True)
                self.evaluations += cost * state.particles.size
            autocorrelation = so_far * np.concatenate([state.autocorrelation for state in states])
            mixed = bool(autocorrelation.mean() <= max_autocorrelation)
            if mixed:
                # Step sizes cannot reveal one slow direction, and the likelihood's matters most.
                after = np.concatenate([state.particles.log_ratio for state in states])
                mixed = bool(_ranks(before) @ _ranks(after) <= max_autocorrelation + _RANK_SLACK)
            if mixed or self.evaluations >= limit:
                break
        pairs = zip(self.proposals, states, strict=True)
        moved = join([p.transform.inverse(state.particles) for p, state in pairs])
        # A particle so far out that the change of variable overflows could not move, and stays.
        finite = np.isfinite(moved.log_ratio) & np.isfinite(moved.points).all(axis=0)
        self.particles = self.particles.replaced(finite, moved)
        return autocorrelation, mixed


def _median_shift(before: Array, after: Array) -> float:
    """The z score of a sign test about the earlier median, allowing for resampling's copies."""
    middle = np.median(before)
    signs = [np.sign(np.round(values - middle, 8)).mean() for values in (before, after)]
    return float(abs(signs[1] - signs[0]) * np.sqrt(len(before)))


def _ranks(values: Array) -> Array:
    """Centred ranks of unit length, so that a dot product is a rank correlation."""
    # Rounding must not order values that are equal.
    values = np.round(values, 8)
    ranks = np.empty(len(values))
    order = np.argsort(values)
    ranks[order] = np.searchsorted(values[order], values[order])
    ranks -= ranks.mean()
    return ranks / (np.linalg.norm(ranks) + 1e-300)
