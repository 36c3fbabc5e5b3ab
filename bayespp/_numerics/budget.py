"""The size of a run."""

from dataclasses import dataclass, replace
from math import inf


@dataclass(frozen=True)
class Budget:
    """It depends on how much one evaluation of the density costs."""

    particles: int  # in each run, at the start
    max_particles: int  # in each run, when there are many modes
    search_starts: int  # for the mode search
    evaluations: float  # for bringing the bridge's error down to the tolerance
    tempering_evaluations: float = inf  # after these, tempering jumps to its end
    pilot: int = 1000  # draws to which a proposal for importance sampling is fitted
    effective: float = 1200  # the draws that importance sampling must be worth
    attempts: int = 2  # of importance sampling, each of which learns from the last
    limit: float = inf  # on all the evaluations of importance sampling
    ess_fraction: float = 0.6  # the share of effective particles that a rise in temperature keeps
    autocorrelation: float = 0.2  # to which particles mix at each temperature
    moves: int = 60  # after which they give up, counted in Crank-Nicolson steps

    def with_more_care(self) -> "Budget":
        """For a second pass: more particles, smaller steps, and longer mixing at each."""
        doubled = replace(self, particles=2 * self.particles, max_particles=2 * self.max_particles)
        return replace(doubled, ess_fraction=0.85, autocorrelation=0.1, moves=2 * self.moves)
