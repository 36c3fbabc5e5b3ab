"""The settings of the SMC sampler and of the bridge.

`benchmarks/devices.py` switches each device off in turn, to show what it is worth.
"""

from dataclasses import dataclass, replace
from math import inf


@dataclass(frozen=True)
class Validity:
    """Settings that decide whether the estimate, its error and its verdict can be trusted."""

    # Each rise in temperature keeps this share of the effective sample size.
    target_ess_fraction: float = 0.6
    # At each temperature, particles move until their autocorrelation falls to this.
    max_autocorrelation: float = 0.2
    # They give up after this many moves, counted in Crank-Nicolson steps.
    max_moves: int = 60
    # The autocorrelation to reach between the rounds that test whether the estimate has settled.
    settling_autocorrelation: float = 0.1
    # The same between the bridge's rounds. Its error allows for what remains.
    round_autocorrelation: float = 0.4
    # The same after a new mode is added, so that nearly every particle has had a chance to cross.
    new_mode_autocorrelation: float = 0.001
    # The rank correlation of the log likelihood may exceed each of those by this much.
    rank_correlation_slack: float = 0.1
    # A population is not yet stationary if its median log likelihood moves by this many errors.
    stationarity_z: float = 5.0
    # The estimate has settled once its earlier and later rounds agree to this many errors.
    settling_z: float = 2.5
    # An estimate that has not settled after this many rounds is in doubt.
    max_settling_rounds: int = 32
    # The tempering sum and the bridge may differ by `gap_floor` nats plus `gap_z` errors.
    gap_floor: float = 0.1
    gap_z: float = 3.5
    # A tempering sum that is this many nats out points to a lost mode, not to noise.
    gap_that_matters: float = 1.0
    # Below this overlap, annealing steps go between the proposal and the posterior.
    wanted_overlap: float = 0.15
    # There are never more annealing steps than this.
    max_annealing_steps: int = 256
    # A bridge with fewer effective draws than this in the overlap is in doubt.
    min_effective_overlap: float = 100.0
    # After tempering, search up to this many times for modes that it missed.
    max_mode_searches: int = 4
    # A mode is new if its density is this many nats above what the proposal expects there.
    new_mode_nats: float = 4.0
    # A new mode with less than this share of the mass found so far is ignored.
    min_mode_share: float = 0.003
    # Search from the side of the data, as well as from draws of the prior.
    data_side: bool = True
    # A prior is relaxed by tempering if the posterior lies this far out in its tail.
    strained_tail: float = 0.01
    # Where a proposal shows several modes, add particles so that none dies out in resampling.
    grow_with_modes: bool = True
    # Run once more, with more care, if the first pass is in doubt and the budget allows.
    second_pass: bool = True


@dataclass(frozen=True)
class Speed:
    """Settings that only shape proposals. Any choice leaves every kernel and estimator valid."""

    # Fit a mixture component to each cluster, rather than one to all the particles.
    clustering: bool = True
    # Partly non-centre the variables whose prior scale is a parameter.
    non_centering: bool = True
    # Divide out a spread that depends on a few coordinates, such as the noise of a regression.
    conditional_scale: bool = True
    # Map each integer coordinate to a standard normal.
    normal_scores: bool = True
    # Put long tails, and integers that range over orders of magnitude, on a log scale.
    tail_compression: bool = True
    # From `many_dimensions` on, sharpen the covariance with that of the gradients.
    gradient_covariance: bool = True
    # Make Hamiltonian moves wherever they decorrelate more for their cost.
    hamiltonian: bool = True
    # Make random-walk moves in the coordinates that set the scale of others.
    scale_walk: bool = True
    # From this dimension on, a sample is too small to estimate its own covariance well.
    many_dimensions: int = 20
    # Above this dimension, clusters are not looked for unless a search has found another mode.
    max_clustered_dimensions: int = 64
    # The proposals are fitted again after this many moves.
    moves_per_fit: int = 12


@dataclass(frozen=True)
class Shortcuts:
    """When to do other than temper every parameter from its prior."""

    # Integrate out a Gaussian block of at least this many parameters.
    gaussian_block: float = 3
    # The same for groups that are independent given the rest.
    groups: float = 3
    # The same for a log-concave field.
    field: float = 40
    # Try quadrature once the work in one evaluation, in array elements, exceeds this.
    quadrature: float = 2e5


NO_SHORTCUTS = Shortcuts(inf, inf, inf, inf)


@dataclass(frozen=True)
class SMCSettings:
    validity: Validity = Validity()
    speed: Speed = Speed()
    shortcuts: Shortcuts = Shortcuts()

    def with_more_care(self) -> "SMCSettings":
        """The settings of a second pass: smaller steps, and longer mixing at each."""
        careful = replace(
            self.validity, target_ess_fraction=0.85, max_autocorrelation=0.1, max_moves=120
        )
        return replace(self, validity=careful)


DEFAULTS = SMCSettings()


@dataclass(frozen=True)
class Budget:
    """The size of a run, which depends on how much one evaluation of the density costs."""

    particles: int  # in each run, at the start
    max_particles: int  # in each run, when there are many modes
    search_starts: int  # for the mode search
    evaluations: float  # for bringing the bridge's error down to the tolerance
    tempering_evaluations: float = inf  # after these, tempering jumps to its end
    pilot: int = 1000  # draws to which a proposal for importance sampling is fitted
    effective: float = 1200  # the draws that importance sampling must be worth
    attempts: int = 2  # of importance sampling, each of which learns from the last
    limit: float = inf  # on all the evaluations of importance sampling

    def doubled(self) -> "Budget":
        return replace(self, particles=2 * self.particles, max_particles=2 * self.max_particles)
