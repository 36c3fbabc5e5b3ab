"""What one run of the sampler found."""

from dataclasses import dataclass

import numpy as np

from bayespp._core.arrays import Array
from bayespp._numerics.bridge.estimator import Bridge
from bayespp._numerics.settings import Validity


def allowed_gap(tempering_mcse: float, bridge: Bridge, validity: Validity) -> float:
    """How far the tempering sum and the bridge estimate may differ by chance."""
    return validity.gap_floor + validity.gap_z * float(np.hypot(tempering_mcse, bridge.mcse))


@dataclass(frozen=True)
class SmcRun:
    """Both estimates, and the final particles with shape (dimension, runs, particles).

    `late_mode_gain` is what modes found after tempering added to the bridge estimate. `mixed` says
    that the final particles decorrelated, and `settled` that the estimate stopped changing. A
    second pass keeps the one that it replaces.
    """

    tempering: float
    tempering_mcse: float
    bridge: Bridge
    points: Array
    log_target: Array
    modes: int
    mixed: bool
    settled: bool
    late_mode_gain: float
    searched_from_the_prior: bool
    unweighed: int  # possible modes whose mass could not be weighed
    evaluations: float
    validity: Validity
    first_pass: "SmcRun | None" = None
    from_peak: bool = False  # rather than from the prior
    jumped_from: float | None = None  # the temperature at which the budget ran out

    @property
    def gap(self) -> float:
        """How far the tempering sum lies above the bridge estimate of the same modes."""
        return self.tempering - self.bridge.log_z + self.late_mode_gain

    @property
    def allowed_gap(self) -> float:
        return allowed_gap(self.tempering_mcse, self.bridge, self.validity)

    @property
    def lags_far(self) -> bool:
        return -self.gap > max(self.allowed_gap, self.validity.gap_that_matters)

    @property
    def may_lack_modes(self) -> bool:
        """Particles that lag far behind reach their modes late, and by luck."""
        return self.lags_far and (self.modes > 1 or not self.searched_from_the_prior)

    @property
    def in_doubt(self) -> bool:
        return self.gap > self.allowed_gap or self.may_lack_modes or not self.settled
