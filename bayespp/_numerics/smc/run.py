"""What one run of the sampler found, and when it deserves a note or a doubt."""

from dataclasses import dataclass

import numpy as np

from bayespp._core.arrays import Array
from bayespp._core.results.diagnostics import Diagnostic, doubt, graded, note
from bayespp._numerics.bridge.estimator import Bridge, diagnose_bridge

# The tempering sum is skewed, and its error comes from only four runs.
_GAP_FLOOR, _GAP_Z = 0.1, 3.5  # nats, and errors
_GAP_THAT_MATTERS = 1.0  # nats, which point to a lost mode and not to noise
_MORE = 'Try options={"particles": 4000}, or narrower priors.'


def allowed_gap(tempering_mcse: float, bridge: Bridge) -> float:
    """How far the tempering sum and the bridge estimate may differ by chance."""
    return _GAP_FLOOR + _GAP_Z * float(np.hypot(tempering_mcse, bridge.mcse))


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
    first_pass: "SmcRun | None" = None
    has_ridges: bool = False
    jumped_from: float | None = None  # the temperature at which the budget ran out

    @property
    def gap(self) -> float:
        """How far the tempering sum lies above the bridge estimate of the same modes."""
        return self.tempering - self.bridge.log_z + self.late_mode_gain

    @property
    def allowed_gap(self) -> float:
        return allowed_gap(self.tempering_mcse, self.bridge)

    @property
    def lags_far(self) -> bool:
        return -self.gap > max(self.allowed_gap, _GAP_THAT_MATTERS)

    @property
    def may_lack_modes(self) -> bool:
        """Particles that lag far behind reach modes and the ends of ridges late, and by luck."""
        is_simple = self.modes == 1 and self.searched_from_the_prior and not self.has_ridges
        return self.lags_far and not is_simple

    @property
    def in_doubt(self) -> bool:
        return self.gap > self.allowed_gap or self.may_lack_modes or not self.settled


def _lost_since_first_pass(run: SmcRun) -> list[Diagnostic]:
    """A quiet second pass does not explain mass that the first one saw."""
    if (first := run.first_pass) is None:
        return []
    for name, log_z, mcse in (
        ("bridge estimate", first.bridge.log_z, first.bridge.mcse),
        ("tempering sum", first.tempering, first.tempering_mcse),
    ):
        excess, limit = log_z - run.bridge.log_z, allowed_gap(mcse, run.bridge)
        if excess > limit:
            message = (
                f"The {name} of a first pass was {excess:.2f} nats above the final estimate, so "
                f"the second pass may have lost a mode. {_MORE}"
            )
            return [graded("missed-mass", message, excess, limit, bad=True)]
    return []


def diagnose_smc(run: SmcRun) -> list[Diagnostic]:
    if run.jumped_from:
        message = (
            f"Tempering had reached only {run.jumped_from:.2g} when its budget ran out, so neither "
            "the estimate nor the draws can be used. Narrow the priors, give the many parameters "
            "normal priors so that they can be integrated out, or allow more with "
            'options={"particles": ...}, which also raises the budget.'
        )
        return [doubt("out-of-budget", message)]
    found = diagnose_bridge(run.bridge)
    if run.gap > run.allowed_gap:
        message = (
            f"The tempering sum is {run.gap:.2f} nats above the bridge estimate, so the final "
            f"particles may have lost a mode. {_MORE}"
        )
        found.append(graded("missed-mass", message, run.gap, run.allowed_gap, bad=True))
    else:
        found += _lost_since_first_pass(run)
    if -run.gap > run.allowed_gap:
        message = (
            f"The tempering sum is {-run.gap:.2f} nats below the bridge estimate, so the particles "
            "lagged on the way. "
        )
        bad = run.may_lack_modes
        message += f"They may have missed a mode. {_MORE}" if bad else "The bridge corrects that."
        found.append(graded("poor-mixing", message, -run.gap, _GAP_THAT_MATTERS, bad=bad))
    if not run.settled:
        message = f"The estimate was still changing when the run ended. {_MORE}"
        found.append(doubt("not-settled", message))
    if run.late_mode_gain:
        message = (
            "A search after tempering found another mode, which changed the estimate by "
            f"{run.late_mode_gain:+.2f} nats. The tempering sum leaves it out."
        )
        found.append(note("late-mode", message, run.late_mode_gain))
    if run.unweighed:
        message = "A search for other modes used up its budget before it could weigh what it found."
        found.append(note("not-checked", message, run.unweighed))
    if not run.mixed:
        message = "The final particles move slowly, so the draws are not independent."
        # Slow particles that are also behind can look settled long before they are.
        found.append((doubt if run.lags_far else note)("slow-moves", message))
    return found
