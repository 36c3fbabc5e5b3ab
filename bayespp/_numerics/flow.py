"""Hamiltonian dynamics under a potential that changes slowly from a standard normal's.

The flow keeps volume, so the change in energy gives an unbiased weight (Jarzynski 1997), whose
variance falls as the change is made slower.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bayespp._core.arrays import Array


def _rotated(position: Array, momentum: Array, angle: float) -> tuple[Array, Array]:
    """The exact flow under a standard normal."""
    cos, sin = np.cos(angle), np.sin(angle)
    return cos * position + sin * momentum, cos * momentum - sin * position


class Flow(NamedTuple):
    steps: int
    angle: float  # the time of each step

    def run(
        self, force: Callable[[Array], Array], e: Array, momentum: Array, *, backwards: bool = False
    ) -> tuple[Array, Array]:
        """`force` is the gradient of the target's log density, less that of a standard normal."""
        # The force sets in smoothly, since a sudden change would leave an oscillation.
        strengths = np.sin(np.pi / 2 * np.arange(1, self.steps + 1) / (self.steps + 0.5)) ** 2
        e, momentum = _rotated(e, momentum, self.angle / 2)
        for strength in strengths[::-1] if backwards else strengths:
            momentum += self.angle * strength * force(e)
            e, momentum = _rotated(e, momentum, self.angle)
        return _rotated(e, momentum, -self.angle / 2)


FLOWS = [Flow(0, 0.0), Flow(6, 0.9), Flow(16, 0.6), Flow(32, 0.4), Flow(64, 0.25)]
